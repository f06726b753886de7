"""Makes the nodes of a recording."""

import math
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node
from rnnspec.recording.operations import Elementwise, Gather, Given, Opaque, Operation, Product, Reduction, Shape
from rnnspec.recording.sites import NOWHERE, Sites

POSITION_BITS = 32
Axis = int | Sequence[int] | None


class NotUnderstood(Exception):
    """A call has a form that cannot be recorded, so its result is opaque."""


class Tape:
    """Every element of every node has a label: the node's index and the element's position, in one integer.

    Code that only moves elements about is run again on their labels, which shows where each one went.
    """

    def __init__(self, sites: Sites, made: Callable[[Node], None]) -> None:
        self.sites, self.made = sites, made
        self.nodes: list[Node] = []
        self.numbers: dict[float, Node] = {}
        self.detached: set[Node] = set()
        """Products of a matrix that torch differentiates and a computed vector that it does not."""
        self.decisions = 0
        """How often the code chose elements, or a branch, by a computed value. A replay cannot choose again."""
        self.number(0.0)  # The label 0 then stands for the zeros that NumPy pads with.

    def _add(self, operation: Operation, operands: Sequence[Node], shape: Shape) -> Node:
        site = NOWHERE if type(operation) is Given else self.sites.here()
        node = Node(len(self.nodes), operation, tuple(operands), shape, site, isinstance(operation, Product))
        for operand in operands:
            node.is_computed |= operand.is_computed
            node.upstream |= operand.upstream
        self.nodes.append(node)
        self.made(node)
        return node

    def given(self, value: Array) -> Node:
        return self._add(Given(np.array(value)), (), value.shape)

    def number(self, value: float) -> Node:
        if value not in self.numbers:
            self.numbers[value] = self.given(np.asarray(float(value)))
        return self.numbers[value]

    def opaque(self, name: str, value: Array, operands: Sequence[Node]) -> Node:
        return self._add(Opaque(np.array(value), name), operands, np.shape(value))

    def labels(self, node: Node) -> Array:
        if not isinstance(gather := node.operation, Gather):
            return np.arange(node.index << POSITION_BITS, (node.index << POSITION_BITS) + node.size).reshape(node.shape)
        labels = np.empty(node.size, np.int64)
        for operand, taken, put in zip(node.operands, gather.taken, gather.put or (np.arange(node.size),)):
            labels[put] = taken.astype(np.int64) + (operand.index << POSITION_BITS)
        return labels.reshape(node.shape)

    def gather(self, labels: Array) -> Node:
        if not labels.size:
            return self.given(np.zeros(labels.shape))
        flat = labels.ravel()
        owners, positions = flat >> POSITION_BITS, flat.astype(np.uint32)
        first = self.nodes[int(owners[0])]
        if (owners == first.index).all():
            if labels.shape == first.shape and np.array_equal(positions, np.arange(first.size)):
                return first
            return self._add(Gather(labels.shape, (positions,), ()), [first], labels.shape)
        order = np.argsort(owners, kind="stable").astype(np.uint32)
        put = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
        operands = [self.nodes[owners[each[0]]] for each in put]
        return self._add(
            Gather(labels.shape, tuple(positions[each] for each in put), tuple(put)), operands, labels.shape
        )

    def reshaped(self, node: Node, shape: Shape) -> Node:
        return node if node.shape == shape else self.gather(self.labels(node).reshape(shape))

    def each(self, function: Callable[..., Any], *operands: Node | float) -> Node:
        """A function of each element."""
        nodes = [each if isinstance(each, Node) else self.number(each) for each in operands]
        shapes = {node.shape for node in nodes if node.shape}
        shape = next(iter(shapes)) if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        return self._add(Elementwise(function), nodes, shape)

    def product(self, axes: tuple[str, str], result: str, a: Node, b: Node) -> Node:
        sizes: dict[str, int] = {}
        for letters, node in zip(axes, (a, b)):
            if len(set(letters)) != len(node.shape):
                raise NotUnderstood
            for letter, size in zip(letters, node.shape):
                sizes[letter] = max(size, sizes.get(letter, 0))
        return self._add(Product(axes, result), (a, b), tuple(sizes[letter] for letter in result))

    def matmul(self, a: Node, b: Node) -> Node:
        batches = [string.ascii_uppercase[: max(len(node.shape) - 2, 0)][::-1] for node in (a, b)]
        row, column = "i" if len(a.shape) > 1 else "", "j" if len(b.shape) > 1 else ""
        axes = (batches[0] + row + "k", batches[1] + "k" + column)
        return self.product(axes, max(batches, key=len) + row + column, a, b)

    def tensordot(self, a: Node, b: Node, left: Sequence[int], right: Sequence[int]) -> Node:
        """Sums over these axes of each."""
        first, second = list(string.ascii_lowercase[: len(a.shape)]), list(string.ascii_uppercase[: len(b.shape)])
        for in_first, in_second in zip(left, right):
            second[in_second] = first[in_first]
        kept = [letter for letter in first + second if (letter in first) != (letter in second)]
        return self.product(("".join(first), "".join(second)), "".join(kept), a, b)

    def reduce(self, function: Callable[..., Any], node: Node, axis: Axis = None, keepdims: bool = False) -> Node:
        every = range(len(node.shape))
        axes = tuple(every if axis is None or not node.shape else (every[each] for each in np.atleast_1d(axis)))
        sizes = [1 if at in axes else size for at, size in enumerate(node.shape) if keepdims or at not in axes]
        if function is np.sum and _is_spelt_out_product(node):
            letters = string.ascii_lowercase[: len(node.shape)]
            a, b = node.operands
            kept = "".join(letter for at, letter in enumerate(letters) if at not in axes)
            product = self.product((letters[-len(a.shape) :], letters[-len(b.shape) :]), kept, a, b)
            return self.reshaped(product, tuple(sizes))
        return self._add(Reduction(function, axes, bool(keepdims)), [node], tuple(sizes))

    def mean(self, node: Node, axis: Axis = None, keepdims: bool = False) -> Node:
        total = self.reduce(np.sum, node, axis, keepdims)
        return self.each(np.divide, total, node.size / total.size)

    def variance(self, node: Node, axis: Axis = None, keepdims: bool = False, ddof: float = 0) -> Node:
        centred = self.each(np.subtract, node, self.mean(node, axis, True))
        total = self.reduce(np.sum, self.each(np.square, centred), axis, keepdims)
        return self.each(np.divide, total, node.size / total.size - ddof)

    def norm(self, node: Node, axis: Axis = None, keepdims: bool = False) -> Node:
        return self.each(np.sqrt, self.reduce(np.sum, self.each(np.square, node), axis, keepdims))

    def clip(self, node: Node, low: Node | None, high: Node | None) -> Node:
        raised = self.each(np.maximum, node, low) if low else node
        return self.each(np.minimum, raised, high) if high else raised

    def softmax(self, node: Node, axis: Axis) -> Node:
        powers = self.each(np.exp, self.each(np.subtract, node, self.reduce(np.max, node, axis, True)))
        return self.each(np.divide, powers, self.reduce(np.sum, powers, axis, True))

    def log_sum_exp(self, node: Node, axis: Axis, keepdims: bool) -> Node:
        return self.each(np.log, self.reduce(np.sum, self.each(np.exp, node), axis, keepdims))

    def log_softmax(self, node: Node, axis: Axis) -> Node:
        return self.each(np.log, self.softmax(node, axis))


def _is_spelt_out_product(node: Node) -> bool:
    """As `W * h` is in `(W * h).sum(1)`."""
    sizes = [math.prod(each.shape) for each in node.operands]
    return node.function is np.multiply and min(sizes) > 1 and sizes[0] != sizes[1]
