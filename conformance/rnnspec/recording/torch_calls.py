"""What torch computes, as nodes. Its dispatcher shows every operation, also those inside `nn.Linear`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from rnnspec.recording.graph import Node
from rnnspec.recording.hooks import MISFITS
from rnnspec.recording.memory import Memory, array_of
from rnnspec.recording.operations import sigmoid
from rnnspec.recording.tape import Axis, NotUnderstood

ELEMENTWISE: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("tanh", "exp", "log", "log1p", "sqrt", "sign", "reciprocal", "where")},
    **{name: getattr(np, name) for name in ("maximum", "minimum", "logical_not", "sin", "cos", "sinh", "cosh")},
    **{"mul": np.multiply, "div": np.divide, "neg": np.negative, "pow": np.power, "abs": np.absolute},
    **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "eq": np.equal},
    **{"ne": np.not_equal, "bitwise_not": np.logical_not, "bitwise_and": np.logical_and, "sigmoid": sigmoid},
    **{"clamp_min": np.maximum, "clamp_max": np.minimum},
}
MOVES: Mapping[str, Sequence[int]] = {
    **dict.fromkeys(("cat", "stack", "index", "index_select", "embedding", "gather", "repeat", "flip", "roll"), (0,)),
    "index_put": (0, 2),
}
"""The operations that only move elements about, and which of each one's arguments hold those elements."""
UNRELATED = ("zeros_like", "ones_like", "empty_like", "full_like", "rand_like", "randn_like", "bernoulli", "uniform")
"""Their results do not depend on the values that they are given. Nor do those of the `new_` family."""


class Calls:
    """A method for each other operation, with its name and its parameters. Tensors arrive as nodes."""

    def __init__(self, memory: Memory) -> None:
        self.tape, self.each = memory.tape, memory.tape.each

    def _scaled(self, node: Node, factor: float) -> Node:
        return node if factor == 1 else self.each(np.multiply, node, factor)

    def _node(self, value: Node | float) -> Node:
        return value if isinstance(value, Node) else self.tape.number(value)

    def clone(self, a: Node, **layout: Any) -> Node:
        return a

    to_copy = lift_fresh_copy = nan_to_num = clone

    def copy(self, target: Node, source: Node | float, blocking: bool = False) -> Node:
        return self._node(source)

    fill = copy

    def zero(self, target: Node) -> Node:
        return self.tape.number(0)

    def add(self, a: Node, b: Node, alpha: float = 1) -> Node:
        return self.each(np.add, a, self._scaled(b, alpha))

    def sub(self, a: Node, b: Node, alpha: float = 1) -> Node:
        return self.each(np.subtract, a, self._scaled(b, alpha))

    def rsub(self, a: Node, b: Node, alpha: float = 1) -> Node:
        return self.sub(b, a, alpha)

    def addcmul(self, a: Node, b: Node, c: Node, value: float = 1) -> Node:
        return self.add(a, self.each(np.multiply, b, c), value)

    def addcdiv(self, a: Node, b: Node, c: Node, value: float = 1) -> Node:
        return self.add(a, self.each(np.divide, b, c), value)

    def lerp(self, a: Node, b: Node, weight: Node) -> Node:
        return self.addcmul(a, weight, self.sub(b, a))

    def mm(self, a: Node, b: Node) -> Node:
        return self.tape.matmul(a, b)

    bmm = mv = dot = mm

    def addmm(self, bias: Node, a: Node, b: Node, beta: float = 1, alpha: float = 1) -> Node:
        return self.add(self._scaled(bias, beta), self.mm(a, b), alpha)

    addmv = baddbmm = addmm

    def index_add(self, a: Node, dim: int, index: Node, source: Node, alpha: float = 1) -> Node:
        chosen = index.operation.apply(())[:, None] == np.arange(a.shape[dim])
        if dim != 0 or index.operands:
            raise NotUnderstood
        return self.add(a, self.tape.tensordot(self.tape.given(chosen), source, [0], [0]), alpha)

    def relu(self, a: Node) -> Node:
        return self.each(np.maximum, a, 0)

    def leaky_relu(self, a: Node, slope: float = 0.01) -> Node:
        return self.each(np.where, self.each(np.greater, a, 0), a, self._scaled(a, slope))

    def softplus(self, a: Node) -> Node:
        return self.each(np.logaddexp, 0, a)

    def rsqrt(self, a: Node) -> Node:
        return self.each(np.power, a, -0.5)

    def clamp(self, a: Node, min: Node | float | None = None, max: Node | float | None = None) -> Node:
        return self.tape.clip(a, *(None if limit is None else self._node(limit) for limit in (min, max)))

    def hardtanh(self, a: Node, low: float = -1, high: float = 1) -> Node:
        return self.clamp(a, low, high)

    def masked_fill(self, a: Node, mask: Node, value: float) -> Node:
        return self.each(np.where, mask, value, a)

    def sum(self, a: Node, dim: Axis = None, keepdim: bool = False, dtype: Any = None) -> Node:
        return self.tape.reduce(np.sum, a, dim or None, keepdim)

    def mean(self, a: Node, dim: Axis = None, keepdim: bool = False, dtype: Any = None) -> Node:
        return self.tape.mean(a, dim or None, keepdim)

    def var(self, a: Node, dim: Axis = None, correction: float = 1, keepdim: bool = False) -> Node:
        return self.tape.variance(a, dim, keepdim, correction)

    def std(self, *arguments: Any, **keywords: Any) -> Node:
        return self.each(np.sqrt, self.var(*arguments, **keywords))

    def max(self, a: Node, dim: Axis = None, keepdim: bool = False) -> Node:
        return self.tape.reduce(np.max, a, None if dim == [] else dim, keepdim)

    amax = max

    def linalg_vector_norm(self, a: Node, order: float = 2, dim: Axis = None, keepdim: bool = False) -> Node:
        if order != 2:
            raise NotUnderstood
        return self.tape.norm(a, dim, keepdim)

    def softmax(self, a: Node, dim: int, to_float: bool) -> Node:
        return self.tape.softmax(a, dim)

    def log_softmax(self, a: Node, dim: int, to_float: bool) -> Node:
        return self.tape.log_softmax(a, dim)

    def logsumexp(self, a: Node, dim: Axis, keepdim: bool = False) -> Node:
        return self.tape.log_sum_exp(a, dim, keepdim)

    def _reduced(self, losses: Node, reduction: int) -> Node:
        return (losses, self.mean(losses), self.sum(losses))[reduction]

    def mse_loss(self, a: Node, target: Node, reduction: int = 1) -> Node:
        return self._reduced(self.each(np.square, self.sub(a, target)), reduction)

    def nll_loss_forward(self, a: Node, target: Node, weight: None, reduction: int, ignored: int) -> Node:
        classes = target.operation.apply(()) if not target.operands else None
        if weight or classes is None or (classes == ignored).any():
            raise NotUnderstood
        picked = np.take_along_axis(self.tape.labels(a), classes.astype(int)[..., None], -1)[..., 0]
        return self._reduced(self.each(np.negative, self.tape.gather(picked)), reduction)


class TorchRecording(TorchDispatchMode):
    def __init__(self, memory: Memory) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.memory = memory

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or torch would import its compiler, which takes seconds."""
        return False

    def _read(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        array = array_of(value)
        is_index = array.dtype.kind in "iu" and not self.memory.is_computed(array)
        return self.memory.tape.given(array) if is_index else self.memory.read(array)

    def _labels(self, tensor: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(np.array(self.memory.labels(array_of(tensor))))

    def _node(self, operation: Any, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Node:
        if name == "index_put":
            return self._index_put(*arguments)
        if name in MOVES:
            return self.memory.tape.gather(self._moved(operation, name, arguments, keywords))
        nodes, named = tree_map(self._read, (arguments, keywords))
        if name in ELEMENTWISE and not named:
            return self.memory.tape.each(ELEMENTWISE[name], *nodes)
        node: Node = getattr(Calls(self.memory), name)(*nodes, **named)
        if name in ("mm", "mv", "addmm", "addmv") and self._is_cut_off(*arguments[-2:]):
            self.memory.tape.detached |= {each for each in (node, *node.operands) if each.is_product}
        return node

    def _is_cut_off(self, *factors: torch.Tensor) -> bool:
        states = [each for each in factors if self.memory.is_computed(array_of(each)) and not each.requires_grad]
        return torch.is_grad_enabled() and bool(states) and any(each.requires_grad for each in factors)

    def _moved(self, operation: Any, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        moved = [tree_map(self._labels, each) if at in MOVES[name] else each for at, each in enumerate(arguments)]
        indices = (
            [each for each in tree_leaves(arguments[1]) if isinstance(each, torch.Tensor)] if arguments[1:] else []
        )
        self.memory.tape.decisions += any(self.memory.is_computed(array_of(each)) for each in indices)
        return operation(*moved, **keywords).numpy()

    def _index_put(self, target: Any, indices: Any, values: Any, accumulate: bool = False) -> Node:
        first = array_of(indices[0]) if indices[0] is not None else None
        if accumulate:
            return Calls(self.memory).index_add(
                self._read(target), len(indices) - 1, *map(self._read, (indices[0], values))
            )
        if first is not None and self.memory.is_computed(first) and first.shape == target.shape and not values.ndim:
            return self.memory.tape.each(np.where, *map(self._read, (indices[0], values, target)))
        return self.memory.tape.gather(
            self._moved(torch.ops.aten.index_put, "index_put", (target, indices, values), {})
        )

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords, name = keywords or {}, operation.overloadpacket.__name__.strip("_")
        if operation.is_view or name in ("unsafe_view", "unsafe_split") or torch.Tag.inplace_view in operation.tags:
            return operation(*arguments, **keywords)
        node, sources = None, []
        with suppress(*MISFITS, RuntimeError):
            given = [array_of(each) for each in tree_leaves((arguments, keywords)) if isinstance(each, torch.Tensor)]
            if name not in UNRELATED and not name.startswith("new_"):
                sources = [self.memory.read(each) for each in given if self.memory.is_computed(each)]
                if sources or any(each.dtype.kind == "f" for each in given):
                    node = self._node(operation, name, arguments, {k: v for k, v in keywords.items() if k != "out"})
        result = operation(*arguments, **keywords)
        with suppress(*MISFITS, RuntimeError):
            outputs = [array_of(each) for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
            for output in outputs:
                if node and output is outputs[0]:
                    self.memory.write(output, node)
                elif sources and output.dtype.kind in "fb":
                    self.memory.write(output, self.memory.tape.opaque(name, output, sources))
                else:
                    self.memory.forget(output)
        return result
