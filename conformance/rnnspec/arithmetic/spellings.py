"""NumPy's names for what a formula can do, so that a page may write `np.tanh(a)`."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from rnnspec.arithmetic import functions
from rnnspec.arithmetic.expressions import Expression


def _maximum(a: Expression | float, b: Expression | float) -> Expression:
    array, low = (a, b) if isinstance(a, Expression) else (b, a)
    if isinstance(low, Expression) or not isinstance(array, Expression):
        raise TypeError("a formula can take the maximum only of an array and a number")
    return functions.relu(array) if low == 0 else functions.clamp(array, low, None)


def _split(z: Expression, count: int, axis: int = 0) -> list[Expression]:
    return functions.split(z, count, axis)


def _concatenate(parts: Sequence[Expression], axis: int = 0) -> Expression:
    return functions.join(*parts, axis=axis)


NUMPY: dict[str, Callable[..., Any]] = {
    "tanh": functions.tanh,
    "exp": functions.exp,
    "maximum": _maximum,
    "clip": functions.clamp,
    "split": _split,
    "hsplit": functions.split,
    "concatenate": _concatenate,
    "hstack": functions.join,
    "dot": operator.matmul,
    "matmul": operator.matmul,
    # These are also what a NumPy number calls when it meets an array.
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
