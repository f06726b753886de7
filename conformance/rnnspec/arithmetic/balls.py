"""Midpoint-radius arithmetic: a value together with its rounding error. `spec/numerics.md` derives each bound."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnspec.arithmetic.precisions import Array, Precision

GRID_SLACK = 4 * 2.0**-24


@dataclass(eq=False)
class Ball:
    """Every value that floating point could give for `mid`.

    A sum stays open until something other than an addition needs its radius. That is what makes `a + b + c` cover
    every order of summation.

    A ball is never changed. It is not frozen only because that makes one four times as slow to build.
    """

    precision: Precision
    mid: Array
    error: Array
    """The error inherited from operands."""
    open_sum: tuple[Array, Array] | None = None
    """The sum of the terms' magnitudes, and how many of them are not zero."""
    step: float = 0.0
    """If not zero, the ball holds only multiples of this."""

    @classmethod
    def exact(cls, precision: Precision, values: Array) -> Ball:
        return cls(precision, values, np.zeros(values.shape))

    @classmethod
    def stored(cls, precision: Precision, values: Array) -> Ball:
        """Values that may have been rounded on their way into or out of the implementation."""
        return cls(precision, values, precision.u * np.abs(values) + precision.smallest)

    @classmethod
    def number(cls, precision: Precision, value: float) -> Ball:
        """A constant in a formula, which the implementation may have had to round."""
        values = np.array(value)
        return cls.exact(precision, values) if precision.nearest(values) == value else cls.stored(precision, values)

    @cached_property
    def radius(self) -> Array:
        if self.open_sum is None:
            return self.error
        mass, terms = self.open_sum
        growth = np.expm1(terms * math.log1p(self.precision.u))
        radius = self.error + growth * mass + terms * self.precision.smallest
        return np.where(mass + radius < self.precision.largest, radius, np.nan)

    @cached_property
    def is_exact(self) -> bool:
        return self.open_sum is None and not np.count_nonzero(self.error)

    @cached_property
    def reach(self) -> Array:
        """The largest magnitude in the ball."""
        return np.abs(self.mid) if self.is_exact else np.abs(self.mid) + self.radius

    @cached_property
    def occupied(self) -> Array:
        """1 where the ball holds anything but zero."""
        return np.sign(self.reach)

    @property
    def as_sum(self) -> tuple[Array, Array]:
        return self.open_sum or (self.reach, self.occupied)

    def rearranged(self, move: Callable[[Array], Array]) -> Ball:
        """The ball after `move`, which selects or reorders elements and does no arithmetic."""
        open_sum = self.open_sum and (move(self.open_sum[0]), move(self.open_sum[1]))
        return Ball(self.precision, move(self.mid), move(self.error), open_sum, self.step)

    def __getitem__(self, index: int | slice) -> Ball:
        return self.rearranged(lambda values: values[index])

    def __len__(self) -> int:
        return len(self.mid)

    def __iter__(self) -> Iterator[Ball]:
        return (self[index] for index in range(len(self)))

    @cached_property
    def T(self) -> Ball:
        return self.rearranged(lambda values: values.swapaxes(-1, -2))

    def __neg__(self) -> Ball:
        return Ball(self.precision, -self.mid, self.error, self.open_sum)

    def __add__(self, other: Ball) -> Ball:
        (mass, terms), (other_mass, other_terms) = self.as_sum, other.as_sum
        open_sum = (mass + other_mass, terms + other_terms)
        return Ball(self.precision, self.mid + other.mid, self.error + other.error, open_sum)

    def __sub__(self, other: Ball) -> Ball:
        return self + -other

    def __rsub__(self, number: float) -> Ball:
        return self.constant(number) - self

    def __mul__(self, other: Ball) -> Ball:
        return self._product(other, np.multiply)

    def __rmul__(self, number: float) -> Ball:
        return self.constant(number) * self

    def __matmul__(self, other: Ball) -> Ball:
        return self._product(other, np.matmul)

    def _product(self, other: Ball, times: Callable[[Array, Array], Array]) -> Ball:
        mid = times(self.mid, other.mid)
        error = np.zeros(mid.shape) if self.is_exact else times(self.radius, other.reach)
        if not other.is_exact:
            error = error + times(np.abs(self.mid), other.radius)
        return Ball(self.precision, mid, error, (times(self.reach, other.reach), times(self.occupied, other.occupied)))

    def constant(self, number: float) -> Ball:
        return Ball.exact(self.precision, np.full(self.mid.shape, float(number)))

    def excludes(self, values: Array) -> Array:
        """Where `values` are certainly wrong. A non-finite radius excludes nothing; any other excludes NaN."""
        inside = np.abs(values - self.mid) <= self.radius
        if self.step:
            inside &= on_grid(values, self.step)
        outside: Array = ~inside & np.isfinite(self.radius)
        return outside


def on_grid(values: Array, step: float) -> Array:
    """Where a value is a multiple of `step`, as nearly as float32 can hold one."""
    near: Array = np.abs(values - np.rint(values / step) * step) <= GRID_SLACK * np.abs(values)
    return near


def total(ball: Ball, axis: int) -> Ball:
    """The sum along `axis`, which stays as an axis of length 1."""
    mid, error, mass, terms = (part.sum(axis, keepdims=True) for part in (ball.mid, ball.error, *ball.as_sum))
    return Ball(ball.precision, mid, error, (mass, terms))


def join(*balls: Ball, axis: int = -1) -> Ball:
    mid = np.concatenate([ball.mid for ball in balls], axis)
    return Ball(balls[0].precision, mid, np.concatenate([ball.radius for ball in balls], axis))


def stack(balls: Sequence[Ball]) -> Ball:
    return Ball(balls[0].precision, np.array([ball.mid for ball in balls]), np.array([ball.radius for ball in balls]))


def block(ball: Ball, index: int, count: int) -> Ball:
    """One of `count` blocks of columns."""
    width, left_over = divmod(ball.mid.shape[-1], count)
    if left_over:
        raise ValueError("the blocks are not of equal width")
    return ball.rearranged(lambda values: values[..., index * width : (index + 1) * width])


def split(ball: Ball, count: int) -> list[Ball]:
    return [block(ball, index, count) for index in range(count)]


def where(condition: Array, chosen: Ball, other: Ball) -> Ball:
    radius = np.where(condition, chosen.radius, other.radius)
    return Ball(chosen.precision, np.where(condition, chosen.mid, other.mid), radius)


def tanh(z: Ball) -> Ball:
    # tanh is steepest at 0, so the end of the ball that is nearer to 0 moves furthest.
    mid = np.tanh(z.mid)
    moved = np.abs(mid) - np.tanh(np.abs(z.mid) - z.radius)
    return Ball(z.precision, mid, moved + (z.precision.allowance + z.precision.activation_error))


def sigmoid(z: Ball) -> Ball:
    half = np.tanh(z.mid / 2)
    moved = (np.abs(half) - np.tanh((np.abs(z.mid) - z.radius) / 2)) / 2
    return Ball(z.precision, (1 + half) / 2, moved + (z.precision.allowance + z.precision.activation_error))


def clamp(z: Ball, low: float, high: float) -> Ball:
    mid = np.clip(z.mid, low, high)
    beyond = np.abs(z.mid - mid)
    return Ball(z.precision, mid, np.maximum(z.radius - beyond, 0))


def relu(z: Ball) -> Ball:
    return clamp(z, 0, math.inf)


def tanh_slope(h: Ball) -> Ball:
    """The slope of tanh where its value is `h`."""
    return Ball(h.precision, 1 - h.mid**2, h.radius * (np.abs(h.mid) + h.reach) + h.precision.allowance)


def sigmoid_slope(s: Ball) -> Ball:
    """The slope of the sigmoid where its value is `s`."""
    return Ball(s.precision, s.mid * (1 - s.mid), s.radius * (np.abs(1 - 2 * s.mid) + s.radius) + s.precision.allowance)


def between(z: Ball, low: float, high: float) -> Ball:
    """The slope of `clamp`: 1 between its limits and 0 beyond. At a limit it may be either, or anything between."""
    inside = (z.mid - z.radius > low) & (z.mid + z.radius < high)
    outside = (z.mid + z.radius < low) | (z.mid - z.radius > high)
    unsure = ~inside & ~outside
    return Ball(z.precision, inside + unsure / 2, unsure / 2)


def softplus(z: Ball) -> Ball:
    """log(1 + exp(z)), whose slope is at most 1."""
    mid = np.logaddexp(0, z.mid)
    return Ball(z.precision, mid, z.radius + z.precision.allowance * np.maximum(mid, 1))


def log_softmax(logits: Ball) -> Ball:
    precision, classes = logits.precision, logits.mid.shape[-1]
    top = logits.mid.max(-1, keepdims=True)
    log_sum = top + np.log(np.exp(logits.mid - top).sum(-1, keepdims=True))
    mid = logits.mid - log_sum
    inherited = logits.radius + logits.radius.max(-1, keepdims=True)
    summed = classes * precision.u + precision.allowance * (1 + math.log(classes))
    return Ball(precision, mid, inherited + summed + 2 * precision.u * (np.abs(mid) + np.abs(log_sum)))


def exp(z: Ball) -> Ball:
    mid = np.exp(z.mid)
    radius = mid * np.expm1(z.radius) + z.precision.allowance * np.maximum(mid, 1)
    return Ball(z.precision, mid, np.where(mid + radius < z.precision.largest, radius, np.nan))


def rounded(ball: Ball, decimals: int, way: Callable[[Array], Array] = np.rint) -> Ball:
    """Every rounding of a value in the ball, which is first widened by the error of scaling so ties go both ways."""
    scale = 10.0**decimals
    radius = ball.radius + 2 * ball.precision.u * ball.reach
    low, high = way((ball.mid - radius) * scale) / scale, way((ball.mid + radius) * scale) / scale
    error = (high - low) / 2 + GRID_SLACK * np.maximum(-low, high)
    return Ball(ball.precision, (low + high) / 2, error, step=1 / scale)
