"""The functions that a formula may call."""

import math
from collections.abc import Callable, Mapping, Sequence

from rnnspec.arithmetic import balls
from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.expressions import Expression, Formula, Operation, applied, array

ITEM, RUNNING = "x", "h"
"""What the body of a loop calls the step's input, and the state so far."""


def _folded(items: Ball, state: Ball, body: Callable[[Mapping[str, Ball]], Ball]) -> Ball:
    for item in items:
        state = body({ITEM: item, RUNNING: state})
    return state


TANH = Operation("tanh({})", balls.tanh)
SIGMOID = Operation("sigmoid({})", balls.sigmoid)
RELU = Operation("relu({})", balls.relu)
SOFTPLUS = Operation("softplus({})", balls.softplus)
EXP = Operation("exp({})", balls.exp)
CLAMP = Operation("clamp({}, {:g}, {:g})", balls.clamp)
LOG_SOFTMAX = Operation("log_softmax({})", balls.log_softmax)
ROUNDED = Operation("rounded({}, {})", balls.rounded)
JOIN = Operation("join({all})", balls.join)
BLOCK = Operation("split({0}, {2})[{1}]", balls.block)
FOLD = Operation("reduce(step, {}, {})", _folded)

ACTIVATIONS = {"tanh": TANH, "sigmoid": SIGMOID, "relu": RELU}


def tanh(z: Expression) -> Expression:
    return applied(TANH, z)


def sigmoid(z: Expression) -> Expression:
    return applied(SIGMOID, z)


def relu(z: Expression) -> Expression:
    return applied(RELU, z)


def softplus(z: Expression) -> Expression:
    return applied(SOFTPLUS, z)


def exp(z: Expression) -> Expression:
    return applied(EXP, z)


def clamp(z: Expression, low: float | None, high: float | None) -> Expression:
    """None is no limit."""
    limits = (-math.inf if low is None else float(low), math.inf if high is None else float(high))
    if not limits[0] <= limits[1]:
        raise ValueError("clamp takes the lower limit first")
    return applied(CLAMP, z, constants=limits)


def log_softmax(logits: Expression) -> Expression:
    return applied(LOG_SOFTMAX, logits)


def rounded(z: Expression, decimals: int) -> Expression:
    return applied(ROUNDED, z, constants=(decimals,))


def _demand_last(axis: int) -> None:
    if axis not in (1, -1):
        raise ValueError("a formula splits and joins only along the last axis, axis=-1")


def join(*parts: Expression | Sequence[Expression], axis: int = -1) -> Expression:
    """Side by side, along the last axis. The parts may come in a list."""
    _demand_last(axis)
    return applied(JOIN, *(each for part in parts for each in (part if isinstance(part, Sequence) else [part])))


def split(z: Expression, count: int, axis: int = -1) -> list[Expression]:
    """Into blocks of equal width, along the last axis."""
    _demand_last(axis)
    return [applied(BLOCK, z, constants=(index, count)) for index in range(count)]


def reduce(step: Callable[[Expression, Expression], Expression], items: Expression, state: Expression) -> Expression:
    """As `functools.reduce`: the state after `state = step(state, item)` for each item."""
    body = Formula((step(array(RUNNING), array(ITEM)),))
    return applied(FOLD, items, state, constants=(body,))


FUNCTIONS = (tanh, sigmoid, relu, softplus, exp, clamp, log_softmax, rounded, join, split, reduce)
