"""Finds where a result holds the outputs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.bindings import Binding, Gives
from rnnspec.calling.containers import to_array
from rnnspec.calling.layouts import Layout
from rnnspec.calling.places import RESULT, AfterFirst, Place
from rnnspec.recognition import schemes
from rnnspec.standard.case import SIZES
from rnnspec.standard.variants import variant

NOT_AN_ARRAY = (TypeError, ValueError, RuntimeError)
DEEPEST, WIDEST = 2, 8
"""How far into a result outputs are looked for."""


@dataclass(frozen=True)
class Match:
    """The array at a place has the shape of an output in a layout."""

    place: Place
    layout: Layout
    array: Array

    @property
    def output(self) -> str:
        return self.layout.arrays[0]

    def holds(self, balls: Mapping[str, Ball]) -> bool:
        names = self.layout.arrays
        mid = self.layout.apply({name: balls[name].mid[0] for name in names})
        radius = self.layout.apply({name: balls[name].radius[0] for name in names})
        return bool((np.abs(self.array - mid) <= radius).all())


def _arrays_in(value: Any, place: Place, steps: bool) -> dict[Place, Array]:
    """Every array in a result, by place. With `steps`, a collection as long as the sequence is never taken apart."""
    found = {}
    is_collection = isinstance(value, dict | tuple | list)
    is_as_long = is_collection and len(value) - SIZES["T"] in (0, 1)
    if not is_collection or isinstance(value, list) or len(value) >= SIZES["T"]:
        with suppress(*NOT_AN_ARRAY):
            found[place] = array = to_array(value)
            if steps and array.ndim and not isinstance(value, dict):
                found[place.then(AfterFirst(0))] = array[1:]
            if steps and array.ndim == 3 and not is_collection:
                found[place.then(AfterFirst(1))] = array[:, 1:]
    is_one_array = bool(found) and ((steps and is_as_long) or (isinstance(value, list) and len(value) != 2))
    if is_collection and not is_one_array and len(place.moves) < DEEPEST:
        for key in islice(value if isinstance(value, dict) else range(len(value)), WIDEST):
            if isinstance(key, int | str):
                found |= _arrays_in(value[key], place.at(key), steps)
    return found


def possible(binding: Binding, result: Any) -> list[Match]:
    spec = variant(binding.variant, binding.cell)
    layouts = schemes.output_layouts(spec, binding.single)
    return [
        Match(place, layout, array)
        for place, array in _arrays_in(result, RESULT, spec.has_steps).items()
        for layout in layouts.get(array.shape, ())
        if not place.skips_first or "T" in spec.operand(layout.arrays[0]).shape
    ]


def _settled(binding: Binding, result: Any, matches: list[Match]) -> Gives | None:
    """One place for each output, and the rest of the result marked as not judged; None if too little was found."""
    spec = variant(binding.variant, binding.cell)
    gives: dict[Place, Layout | None] = {}
    found = set()
    for match in matches:
        if match.output not in found and match.place not in gives:
            gives[match.place] = match.layout
            found.add(match.output)
    has_enough = bool(found) if spec.has_steps else found >= {operand.name for operand in spec.outputs("")}
    if not has_enough:
        return None
    if isinstance(result, tuple) and RESULT not in gives:
        for item in map(RESULT.at, range(len(result))):
            if not any(place.is_within(item) for place in gives):
                gives[item] = None
    return {place: gives[place] for place in sorted(gives, key=str)}


def by_value(binding: Binding, result: Any, balls: Mapping[str, Ball]) -> Gives | None:
    matches = [match for match in possible(binding, result) if match.output in balls and match.holds(balls)]
    return _settled(binding, result, matches)


def _repeats_last(matches: list[Match]) -> list[Match]:
    """A step may return its state twice, as in `h, (h, c)`, and the repeat is no second state."""

    def is_repeat(match: Match) -> bool:
        first = next(each for each in matches if np.array_equal(each.array, match.array, equal_nan=True))
        return first.place != match.place

    return sorted(matches, key=is_repeat)


def by_shape(binding: Binding, result: Any) -> Gives | None:
    spec = variant(binding.variant, binding.cell)
    own = [operand.name for operand in spec.outputs("")]
    matches = [match for match in possible(binding, result) if match.output in own]
    # Beside a sequence's states, an array shaped like the last of them could be anything.
    sequences = [match for match in matches if "T" in spec.operand(match.output).shape]
    return _settled(binding, result, _repeats_last(sequences or matches))


def one_each(matches: list[Match], balls: Mapping[str, Ball]) -> dict[Place, Layout]:
    """A different layout for each place: by value where that agrees, or else by shape."""
    chosen: dict[Place, Layout] = {}
    for match in sorted(matches, key=lambda match: not match.holds(balls)):
        if match.layout not in chosen.values():
            chosen.setdefault(match.place, match.layout)
    return chosen
