"""Operations that no formula has, and that mistakes do."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from rnnspec.arithmetic import balls
from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.expressions import Expression, Formula, Operation, applied
from rnnspec.arithmetic.precisions import PRECISIONS, Array, Precision

HALVES = ("float16", "bfloat16")


def _gentle(function: Callable[[Array], Array], z: Ball) -> Ball:
    """For a function whose slope is at most 1."""
    return Ball(z.precision, function(z.mid), z.radius + z.precision.allowance)


def _significant(ball: Ball, digits: int) -> Ball:
    step = 10.0 ** (np.floor(np.log10(ball.reach + 1e-300)) + 1 - digits)
    low, high = (np.rint((ball.mid + sign * ball.radius) / step) * step for sign in (-1, 1))
    return Ball(ball.precision, (low + high) / 2, (high - low) / 2 + 4 * ball.precision.u * ball.reach)


def _unit_by_unit(state: Ball, step: Callable[[Mapping[str, Ball]], Ball], name: str) -> Ball:
    units = state.mid.shape[-1]
    for unit in range(units):
        old, new = balls.split(state, units), balls.split(step({name: state}), units)
        state = balls.join(*old[:unit], new[unit], *old[unit + 1 :])
    return state


def _running_total(ball: Ball, axis: int) -> Ball:
    mid, error, mass, terms = (part.cumsum(axis) for part in (ball.mid, ball.error, *ball.as_sum))
    return Ball(ball.precision, mid, error, (mass, terms))


def _log_softmax_of_all(ball: Ball) -> Ball:
    flat = balls.log_softmax(ball.rearranged(lambda values: values.reshape(*values.shape[:-2], 1, -1)))
    return flat.rearranged(lambda values: values.reshape(ball.mid.shape))


def _nearest(values: Array, precision: Precision) -> Array:
    """Not by a cast, since importing bfloat16 takes longer than a whole diagnosis."""
    _, exponent = np.frexp(np.maximum(np.abs(values), precision.smallest))
    step = np.ldexp(precision.unit, exponent)
    nearest: Array = np.rint(values / step) * step
    return nearest


def narrowed(ball: Ball, dtype: str) -> Ball:
    """Every rounding of a value in the ball to a 16-bit type."""
    low, high = (_nearest(ball.mid + sign * ball.radius, PRECISIONS[dtype]) for sign in (-1, 1))
    return Ball(ball.precision, (low + high) / 2, (high - low) / 2)


def _one_row(ball: Ball, index: int) -> Ball:
    rows = ball.mid.shape[-2]
    return ball.rearranged(lambda values: np.where((np.arange(rows) == index % rows)[:, None], values, 0))


def blocks_transposed(values: Array, count: int) -> Array:
    """Of matrices that stand one above another."""
    blocks = values.reshape(*values.shape[:-2], count, -1, values.shape[-1])
    if blocks.shape[-2] != blocks.shape[-1]:
        raise ValueError("not square")
    return blocks.swapaxes(-1, -2).reshape(values.shape)


def _some_blocks(ball: Ball, kept: tuple[int, ...], count: int) -> Ball:
    """With zeros in the others."""
    blocks = balls.split(ball, count)
    return balls.join(*(each if at in kept else each.constant(0) for at, each in enumerate(blocks)))


SOFTSIGN = Operation("softsign({})", partial(_gentle, lambda z: z / (1 + np.abs(z))))
ARCTAN = Operation("arctan({})", partial(_gentle, np.arctan))
NARROWED = Operation("{}.astype({})", narrowed)
SIGNIFICANT = Operation("significant({}, {})", _significant)
RUNNING_TOTAL = Operation("{}.cumsum({})", _running_total)
LOG_SOFTMAX_OF_ALL = Operation("log_softmax({}.ravel())", _log_softmax_of_all)
ONE_ROW = Operation("{}[{}]", _one_row)
SOME_BLOCKS = Operation("blocks({}, {})", _some_blocks)
UNIT_BY_UNIT = Operation("in_place({})", _unit_by_unit)
BLOCKS_TRANSPOSED = Operation(
    "blocks_transposed({})", lambda ball, count: ball.rearranged(partial(blocks_transposed, count=count))
)


def in_place(state: Expression, step: Expression) -> Expression:
    """Each unit of `state` is written back before the next one is computed."""
    return applied(UNIT_BY_UNIT, state, constants=(Formula((step,)), *state.constants))
