"""A case: the arrays and options of a call. Many calls of one shape travel together."""

from __future__ import annotations

import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand

Sizes = Mapping[str, int]
SIZES = {"T": 4, "N": 2, "D": 3, "H": 5, "O": 7}
"""Small and all different, so that a shape tells which axis is which."""


@cache
def segments(axis: str, directions: int, layers: int) -> tuple[str, ...]:
    """The sizes that lie end to end along an axis: `3H` is H, H, H, and `D+H` is D, H."""
    found: list[str] = []
    for term in axis.split("+"):
        letters = term.lstrip(string.digits)
        repeats = int(term.removesuffix(letters) or 1)
        repeats *= directions ** letters.count("R") * layers ** letters.count("L")
        found += [letters.lstrip("LR") or "1"] * repeats
    return tuple(found)


def segments_of(axis: str, options: Options) -> tuple[str, ...]:
    return segments(axis, options.directions, options.layers)


def _length(axis: str, sizes: Sizes, options: Options) -> int:
    return sum(sizes.get(size, 1) for size in segments_of(axis, options))


def shape_of(operand: Operand, sizes: Sizes, options: Options) -> tuple[int, ...]:
    return tuple([sizes[axis] if axis in sizes else _length(axis, sizes, options) for axis in operand.shape])


@dataclass(frozen=True, eq=False)
class Case:
    operands: tuple[Operand, ...]
    sizes: Sizes
    options: Options
    arrays: Mapping[str, Array]
    """float64, each with one more axis in front than its operand: one entry for each call."""
    published: Mapping[str, Array] = field(default_factory=dict)
    """The outputs that a source prints for these arrays."""

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    @property
    def elements(self) -> int:
        return sum(array[0].size for array in self.arrays.values())

    def named(self, *roles: str) -> list[str]:
        return [operand.name for operand in self.operands if operand.role in roles]

    def call(self, index: int) -> Case:
        return replace(self, arrays={name: array[index : index + 1] for name, array in self.arrays.items()})

    def changed(self, arrays: Mapping[str, Array]) -> Case:
        return replace(self, arrays={**self.arrays, **arrays})

    def keep(self, size: str, indices: Sequence[int]) -> Case:
        """The smaller case that has only these rows, steps, features or units."""
        arrays = {
            operand.name: select(self.arrays[operand.name], operand, self, size, indices) for operand in self.operands
        }
        lengths = self.options.lengths
        if lengths and size == "N":
            lengths = tuple(lengths[row] for row in indices)
        if lengths and size == "T":
            lengths = tuple(sum(step < length for step in indices) for length in lengths)
        return Case(self.operands, {**self.sizes, size: len(indices)}, replace(self.options, lengths=lengths), arrays)


def select(array: Array, operand: Operand, case: Case, size: str, indices: Sequence[int]) -> Array:
    """`array`, which is shaped as `operand` is in `case`, with only `indices` of `size`."""
    for position, axis in enumerate(operand.shape, start=1):
        parts = segments_of(axis, case.options)
        if size in parts:
            start, kept = 0, []
            for part in parts:
                length = case.sizes.get(part, 1)
                kept += [start + index for index in (indices if part == size else range(length))]
                start += length
            array = np.take(array, kept, position)
    return array
