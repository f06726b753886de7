"""Follows single elements through a recording, and knows an activation by its values, however it is spelt."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node
from rnnspec.recording.loops import clipped_by
from rnnspec.recording.operations import Gather, Product, sigmoid
from rnnspec.recording.tape import POSITION_BITS, Tape

GRID = np.linspace(-7.3, 7.1, 37)
CURVES: Mapping[str, Array] = {"": GRID, "tanh": np.tanh(GRID), "sigmoid": sigmoid(GRID), "relu": np.maximum(GRID, 0)}
"""The first is no activation at all."""


class Slope(NamedTuple):
    activation: str
    """As it is spoken of."""
    text: str
    of_result: Callable[[Array], Array]


SLOPES = {
    "tanh": Slope("tanh", "1 - {0}**2", lambda y: 1 - y * y),
    "sigmoid": Slope("the sigmoid", "{0} * (1 - {0})", lambda y: y * (1 - y)),
    "relu": Slope("ReLU", "{0} > 0", lambda y: 1.0 * (y > 0)),
}
DECIMALS = 3
"""To which a curve must fit. A small guard is then no departure."""
WIDE_CLIP = 3
"""A clip from here out is a guard against overflow. A narrower one is an activation."""
LONGEST_SPELLING = 24


class Element(NamedTuple):
    node: Node
    """Never a gather."""
    position: int

    def operands(self) -> list[Element]:
        """Of a function of each element."""
        index = np.unravel_index(self.position, self.node.shape)
        found = []
        for operand in self.node.operands:
            own = [at * (size > 1) for at, size in zip(index[len(index) - len(operand.shape) :], operand.shape)]
            found.append(element(operand, int(np.ravel_multi_index(own, operand.shape)) if own else 0))
        return found

    def factors(self, tape: Tape) -> list[list[Element]]:
        """Of a product: the row of each operand that is summed over."""
        product = self.node.operation
        assert isinstance(product, Product)
        index = dict(zip(product.result, np.unravel_index(self.position, self.node.shape)))
        rows = []
        for letters, operand in zip(product.axes, self.node.operands):
            chosen = tuple(
                index[each] * (size > 1) if each in index else slice(None) for each, size in zip(letters, operand.shape)
            )
            labels = np.ravel(tape.labels(operand)[chosen]).tolist()
            rows.append([Element(tape.nodes[each >> POSITION_BITS], each % 2**POSITION_BITS) for each in labels])
        return rows


def element(node: Node, position: int) -> Element:
    if isinstance(node.operation, Gather):
        at, position = node.operation.origin(position)
        return Element(node.operands[at], position)
    return Element(node, position)


class Curve(NamedTuple):
    """An element is `scale * activation(of) + shift`."""

    activation: str
    of: Element
    scale: float
    shift: float

    @property
    def is_plain_activation(self) -> bool:
        return bool(self.activation) and (self.scale, self.shift) == (1, 0)


def bottlenecks(top: Element, stops: Callable[[Element], bool]) -> Iterator[Element]:
    """The elements that `top` is a function of alone, the nearest first."""
    waiting = {top}
    for _ in range(LONGEST_SPELLING):
        latest = max(waiting, key=lambda each: each.node.index)
        if not latest.node.function or stops(latest):
            return
        waiting = waiting - {latest} | {each for each in latest.operands() if each.node.number is None}
        if len(waiting) <= 1:
            yield from waiting
        if not waiting:
            return


def along(top: Element, root: Element, grid: Array) -> Array:
    """The values of `top` as `root` takes these."""
    if top == root:
        return grid
    if (value := top.node.number) is not None:
        return np.full_like(grid, value)
    operands = [along(each, root, grid) for each in top.operands()]
    if (kept := clipped_by(top.node)) and all(abs(each.number or WIDE_CLIP) >= WIDE_CLIP for each in top.node.operands):
        return operands[top.node.operands.index(kept)]
    return top.node.operation.apply(operands)


def curve_of(top: Element, stops: Callable[[Element], bool] = lambda each: False) -> Curve | None:
    for root in reversed(list(bottlenecks(top, stops))):
        values = along(top, root, GRID)
        for name, curve in CURVES.items() if np.isfinite(values).all() else ():
            scale, shift = np.polyfit(curve, values, 1)
            if np.abs(scale * curve + shift - values).max() < 10**-DECIMALS * min(1, abs(scale) + 0.1):
                return Curve(name, root, round(float(scale), DECIMALS + 3), round(float(shift), DECIMALS))
    return None
