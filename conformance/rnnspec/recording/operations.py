"""The few operations that all recorded arithmetic is reduced to. Each can be applied, and can pass a gradient back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array

Shape = tuple[int, ...]
LARGE_PRODUCT = 50_000
"""Elements in two operands, from which it pays to let einsum look for a matrix routine."""
NUDGE = 1e-6


class Operation:
    def apply(self, operands: Sequence[Array]) -> Array:
        raise NotImplementedError

    def pull(self, at: int, upstream: Array, operands: Sequence[Array], result: Array) -> Array | None:
        """The share of the result's gradient that goes to one operand."""
        return None


@dataclass(frozen=True, eq=False)
class Given(Operation):
    """A number, or an array that the code made out of sight."""

    value: Array

    def apply(self, operands: Sequence[Array]) -> Array:
        return np.asarray(self.value, float)


@dataclass(frozen=True, eq=False)
class Opaque(Given):
    """The result of a library's function that is not understood."""

    name: str


@dataclass(frozen=True, eq=False)
class Gather(Operation):
    """Moves elements about: a slice, a transpose, a join, a lookup, or an array that was filled in piece by piece."""

    shape: Shape
    taken: tuple[Array, ...]
    """Flat positions in each operand."""
    put: tuple[Array, ...]
    """Where those go in the result. Empty if there is only one operand."""

    def apply(self, operands: Sequence[Array]) -> Array:
        if not self.put:
            return np.take(operands[0], self.taken[0]).reshape(self.shape)
        result = np.empty(self.shape)
        for operand, taken, put in zip(operands, self.taken, self.put):
            result.reshape(-1)[put] = np.take(operand, taken)
        return result

    def pull(self, at: int, upstream: Array, operands: Sequence[Array], result: Array) -> Array:
        arriving = np.take(upstream, self.put[at]) if self.put else np.ravel(upstream)
        return np.bincount(self.taken[at], arriving, operands[at].size).reshape(operands[at].shape)

    def origin(self, position: int) -> tuple[int, int]:
        """The operand that an element comes from, and its position there."""
        for at, put in enumerate(self.put):
            found = min(int(np.searchsorted(put, position)), len(put) - 1)
            if put[found] == position:
                return at, int(self.taken[at][found])
        return 0, int(self.taken[0][position])


def summed_to(shape: Shape, gradient: Array) -> Array:
    """Undoes broadcasting."""
    if gradient.shape == shape:
        return gradient
    gradient = np.broadcast_to(gradient, np.broadcast_shapes(gradient.shape, shape))
    gradient = gradient.sum(tuple(range(gradient.ndim - len(shape))))
    return np.asarray(gradient.sum(tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True))


def sigmoid(z: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -z)))


SLOPES: dict[Any, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda y, a, b: 1.0, lambda y, a, b: 1.0),
    np.subtract: (lambda y, a, b: 1.0, lambda y, a, b: -1.0),
    np.multiply: (lambda y, a, b: b, lambda y, a, b: a),
    np.divide: (lambda y, a, b: 1 / b, lambda y, a, b: -y / b),
    np.power: (lambda y, a, b: b * a ** (b - 1), lambda y, a, b: y * np.log(a)),
    np.maximum: (lambda y, a, b: a > b, lambda y, a, b: a <= b),
    np.minimum: (lambda y, a, b: a < b, lambda y, a, b: a >= b),
    np.where: (lambda y, mask, a, b: 0.0, lambda y, mask, a, b: mask != 0, lambda y, mask, a, b: mask == 0),
    np.negative: (lambda y, a: -1.0,),
    np.absolute: (lambda y, a: np.sign(a),),
    np.square: (lambda y, a: 2 * a,),
    np.sqrt: (lambda y, a: 0.5 / y,),
    np.reciprocal: (lambda y, a: -y * y,),
    np.exp: (lambda y, a: y,),
    np.log: (lambda y, a: 1 / a,),
    np.log2: (lambda y, a: 1 / (a * np.log(2)),),
    np.log10: (lambda y, a: 1 / (a * np.log(10)),),
    np.tanh: (lambda y, a: 1 - y * y,),
    sigmoid: (lambda y, a: y * (1 - y),),
}
"""For each operand, from the result and the operands. Any other function's slope is measured."""
SUMS = (np.add, np.subtract)
COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
FLAT = (*COMPARISONS, np.sign, np.heaviside, np.logical_not, np.logical_and, np.logical_or, np.isnan, np.isfinite)


@dataclass(frozen=True, eq=False)
class Elementwise(Operation):
    function: Callable[..., Any]

    def apply(self, operands: Sequence[Array]) -> Array:
        return np.asarray(self.function(*operands), float)

    def pull(self, at: int, upstream: Array, operands: Sequence[Array], result: Array) -> Array | None:
        if self.function in FLAT:
            return None
        slope = (
            SLOPES[self.function][at](result, *operands) if self.function in SLOPES else self._measured(at, operands)
        )
        return summed_to(operands[at].shape, np.asarray(upstream * slope))

    def _measured(self, at: int, operands: Sequence[Array]) -> Array:
        above, below = ([*operands[:at], operands[at] + nudge, *operands[at + 1 :]] for nudge in (NUDGE, -NUDGE))
        return np.asarray((self.apply(above) - self.apply(below)) / (2 * NUDGE))


def _einsum(left: str, right: str, result: str, a: Array, b: Array) -> Array:
    return np.asarray(np.einsum(f"{left},{right}->{result}", a, b, optimize=a.size + b.size > LARGE_PRODUCT))


@dataclass(frozen=True, eq=False)
class Product(Operation):
    """Any product of two arrays, with a letter for each axis as in `np.einsum`."""

    axes: tuple[str, str]
    result: str

    @property
    def summed(self) -> list[str]:
        return [letter for letter in dict.fromkeys("".join(self.axes)) if letter not in self.result]

    def apply(self, operands: Sequence[Array]) -> Array:
        return _einsum(*self.axes, self.result, *operands)

    def pull(self, at: int, upstream: Array, operands: Sequence[Array], result: Array) -> Array:
        own, other = self.axes[at], self.axes[1 - at]
        shared = "".join(letter for letter in own if letter in other + self.result)
        gradient = _einsum(self.result, other, shared, upstream, operands[1 - at])
        absent = tuple(axis for axis, letter in enumerate(own) if letter not in shared)
        return summed_to(operands[at].shape, np.expand_dims(gradient, absent))


@dataclass(frozen=True, eq=False)
class Reduction(Operation):
    function: Callable[..., Any]
    """`np.sum`, `np.max` or `np.min`."""
    axes: tuple[int, ...]
    keepdims: bool

    def apply(self, operands: Sequence[Array]) -> Array:
        return np.asarray(self.function(operands[0], axis=self.axes, keepdims=self.keepdims))

    def pull(self, at: int, upstream: Array, operands: Sequence[Array], result: Array) -> Array:
        if not self.keepdims:
            upstream, result = np.expand_dims(upstream, self.axes), np.expand_dims(result, self.axes)
        if self.function is np.sum:
            return np.broadcast_to(upstream, operands[0].shape)
        chosen = operands[0] == result
        return np.asarray(upstream * chosen / chosen.sum(self.axes, keepdims=True))
