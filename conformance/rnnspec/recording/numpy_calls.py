"""What NumPy's functions and methods compute, and those of `math` and `scipy.special`, as nodes."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from rnnspec.recording.graph import Node
from rnnspec.recording.memory import Memory
from rnnspec.recording.operations import sigmoid
from rnnspec.recording.tape import Axis, NotUnderstood

MOVES: Mapping[str, Sequence[int]] = {
    **dict.fromkeys(("array", "asarray", "asanyarray", "ascontiguousarray", "asmatrix", "matrix", "copy"), (0,)),
    **dict.fromkeys(("reshape", "ravel", "flatten", "squeeze", "expand_dims", "resize", "transpose"), (0,)),
    **dict.fromkeys(("concatenate", "concat", "stack", "vstack", "hstack", "dstack", "column_stack"), (0,)),
    **dict.fromkeys(("row_stack", "block", "tile", "repeat", "roll", "flip", "flipud", "fliplr", "delete"), (0,)),
    **dict.fromkeys(("take", "take_along_axis", "diag", "diagflat", "tril", "triu", "pad", "broadcast_to"), (0,)),
    **dict.fromkeys(("atleast_1d", "atleast_2d", "atleast_3d", "swapaxes", "moveaxis"), (0,)),
    "append": (0, 1),
    "insert": (0, 2),
}
"""The functions that only move elements about, and which of each one's arguments hold those elements."""
KEEPS = ("astype", "float", "float32", "float64", "float16", "double", "longdouble", "item", "nan_to_num", "positive")
"""In float64, and for finite numbers, these change nothing."""
UNRELATED = ("zeros_like", "ones_like", "empty_like", "full_like")
"""Their results do not depend on the values that they are given."""
CHOOSES = ("nonzero", "flatnonzero", "argwhere")
UFUNC_METHODS = {
    np.multiply.outer: "outer",
    np.add.reduce: "sum",
    np.maximum.reduce: "max",
    np.minimum.reduce: "min",
    np.logaddexp.reduce: "logsumexp",
}
SAME_FUNCTION: Mapping[str, Callable[..., Any]] = {
    "expit": sigmoid,
    "invert": np.logical_not,
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "fabs": np.absolute,
    "abs": np.absolute,
    "fmax": np.maximum,
    "fmin": np.minimum,
    "pow": np.power,
    "float_power": np.power,
    **{name: getattr(np, name) for name in ("exp", "log", "log2", "sqrt", "tanh")},
}
"""By name, so that `math.tanh` is `np.tanh`. Logic is done on numbers, since a replay holds only those."""


class Calls:
    """A method for each function, with its name and its parameters. A call that does not fit one is not understood."""

    def __init__(self, memory: Memory) -> None:
        self.tape, self.read = memory.tape, memory.read

    def matmul(self, a: Any, b: Any) -> Node:
        return self.tape.matmul(self.read(a), self.read(b))

    def dot(self, a: Any, b: Any) -> Node:
        left, right = self.read(a), self.read(b)
        if not left.shape or not right.shape:
            return self.tape.each(np.multiply, left, right)
        return self.tape.tensordot(left, right, [-1], [-2 if len(right.shape) > 1 else -1])

    def multi_dot(self, arrays: Sequence[Any]) -> Node:
        return reduce(self.tape.matmul, map(self.read, arrays))

    def inner(self, a: Any, b: Any) -> Node:
        return self.tape.tensordot(self.read(a), self.read(b), [-1], [-1])

    def _flat(self, a: Any) -> Node:
        return self.tape.reshaped(self.read(a), (np.size(a),))

    def vdot(self, a: Any, b: Any) -> Node:
        return self.tape.matmul(self._flat(a), self._flat(b))

    def outer(self, a: Any, b: Any) -> Node:
        return self.tape.tensordot(self._flat(a), self._flat(b), [], [])

    def tensordot(self, a: Any, b: Any, axes: Any = 2) -> Node:
        left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.atleast_1d, axes)
        return self.tape.tensordot(self.read(a), self.read(b), list(left), list(right))

    def einsum(self, subscripts: str, *arrays: Any, optimize: Any = False) -> Node:
        nodes = [self.read(array) for array in arrays]
        given, arrow, result = subscripts.replace(" ", "").partition("->")
        axes = [_without_ellipsis(letters, len(node.shape)) for letters, node in zip(given.split(","), nodes)]
        once = sorted(letter for letter in given if given.count(letter) == 1 and letter.isalpha())
        batch = "".join(letter for letter in _ELLIPSIS if letter in "".join(axes))
        result = (result if arrow else "..." + "".join(once)).replace("...", batch)
        node, letters = nodes[0], axes[0]
        if len(nodes) == 1:
            return self.tape.product((letters, ""), result, node, self.tape.number(1))
        for at in range(1, len(nodes)):
            later = "".join(axes[at + 1 :])
            kept = "".join(each for each in dict.fromkeys(letters + axes[at]) if each in later + result)
            node, letters = self.tape.product((letters, axes[at]), kept if later else result, node, nodes[at]), kept
        return node

    def sum(self, a: Any, axis: Axis = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
        return self.tape.reduce(np.sum, self.read(a), axis, keepdims)

    def max(self, a: Any, axis: Axis = None, *, keepdims: bool = False) -> Node:
        return self.tape.reduce(np.max, self.read(a), axis, keepdims)

    def min(self, a: Any, axis: Axis = None, *, keepdims: bool = False) -> Node:
        return self.tape.reduce(np.min, self.read(a), axis, keepdims)

    def mean(self, a: Any, axis: Axis = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
        return self.tape.mean(self.read(a), axis, keepdims)

    amax, amin, average, nansum, nanmean = max, min, mean, sum, mean

    def var(self, a: Any, axis: Axis = None, *, keepdims: bool = False, ddof: float = 0) -> Node:
        return self.tape.variance(self.read(a), axis, keepdims, ddof)

    def std(self, *arguments: Any, **keywords: Any) -> Node:
        return self.tape.each(np.sqrt, self.var(*arguments, **keywords))

    def norm(self, x: Any, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Node:
        if ord not in (None, "fro") and not (ord == 2 and (axis is not None or np.ndim(x) == 1)):
            raise NotUnderstood
        return self.tape.norm(self.read(x), axis, keepdims)

    def clip(self, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Node:
        limits = (min if a_min is None else a_min, max if a_max is None else a_max)
        low, high = (None if limit is None else self.read(limit) for limit in limits)
        return self.tape.clip(self.read(a), low, high)

    def where(self, condition: Any, *choices: Any) -> Node:
        if not choices:
            self.tape.decisions += self.read(condition).is_computed
            raise NotUnderstood
        return self.tape.each(np.where, self.read(condition), *map(self.read, choices))

    def softmax(self, x: Any, axis: Axis = None) -> Node:
        return self.tape.softmax(self.read(x), axis)

    def log_softmax(self, x: Any, axis: Axis = None) -> Node:
        return self.tape.log_softmax(self.read(x), axis)

    def logsumexp(self, a: Any, axis: Axis = None, *, keepdims: bool = False) -> Node:
        return self.tape.log_sum_exp(self.read(a), axis, keepdims)


_ELLIPSIS = "UVWXYZ"


def _without_ellipsis(letters: str, count: int) -> str:
    covered = count - len(letters.replace("...", ""))
    return letters.replace("...", _ELLIPSIS[len(_ELLIPSIS) - covered :])


def _moved(memory: Memory, function: Any, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Node:
    for at in MOVES[name]:
        arguments[at] = memory.labels(arguments[at])
    keywords = {key: value for key, value in keywords.items() if key not in ("dtype", "copy")}
    if keywords.get("constant_values", 0) != 0 or "values" in keywords:
        raise NotUnderstood
    if isinstance(getattr(function, "__self__", None), np.ndarray | np.generic):
        function = getattr(arguments.pop(0), name)
    elif "array" in name:
        arguments = arguments[:1]  # The second is a dtype.
    return memory.tape.gather(np.asarray(function(*arguments, **keywords), np.int64))


def node_of(memory: Memory, function: Any, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Node:
    """For a method, the first argument is its array."""
    if name in MOVES:
        return _moved(memory, function, name, list(arguments), keywords)
    if name in KEEPS and (name != "item" or len(arguments) == 1):
        return memory.read(arguments[0])
    if isinstance(getattr(function, "__self__", None), np.ufunc):
        name = UFUNC_METHODS[function]
        keywords = keywords if name == "outer" or arguments[1:] else {"axis": 0, **keywords}
    if hasattr(Calls, name):
        node: Node = getattr(Calls(memory), name)(*arguments, **keywords)
        return node
    if keywords.keys() - {"dtype", "casting"} or not (
        name in SAME_FUNCTION or isinstance(function, np.ufunc | np.vectorize)
    ):
        raise NotUnderstood
    function = SAME_FUNCTION.get(name, function)
    if len(arguments) != getattr(function, "nin", len(arguments)) or getattr(function, "signature", None):
        raise NotUnderstood
    return memory.tape.each(function, *map(memory.read, arguments))
