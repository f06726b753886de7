"""Finds where a result holds the outputs."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from rnnspec.balls import Ball
from rnnspec.cases import SIZES
from rnnspec.precisions import Array
from rnnspec.recognition import schemes
from rnnspec.targets.bindings import Binding
from rnnspec.targets.containers import to_array
from rnnspec.targets.subjects import evaluate
from rnnspec.variants import variant

Places = dict[str, str | None]


def _arrays_in(result: Any, place: str = "result") -> dict[str, Array]:
    """Every array in a result, by place. A short tuple or list may be several outputs, and a long one the steps."""
    found = {}
    several = isinstance(result, dict) or (isinstance(result, tuple) and len(result) < SIZES["T"])
    if not several:
        with suppress(TypeError, ValueError, RuntimeError):
            found[place] = to_array(result)
    if isinstance(result, list):
        several = not found or len(result) == 2
    if (several or isinstance(result, tuple)) and place.count("[") < 2:
        for key in islice(result if isinstance(result, dict) else range(len(result)), 8):
            found |= _arrays_in(result[key], f"{place}[{key!r}]") if isinstance(key, int | str) else {}
    return found


def possible(binding: Binding, result: Any) -> list[tuple[str, str, str, Array]]:
    """Each place, output and layout whose shapes agree, with the array there."""
    layouts = schemes.output_layouts(binding.variant, binding.cell, binding.single)
    arrays = _arrays_in(result).items()
    return [(place, name, layout, array) for place, array in arrays for name, layout in layouts.get(array.shape, ())]


def _settled(binding: Binding, result: Any, matches: list[tuple[str, str, str]]) -> Places | None:
    """One place for each output, and the rest of the result marked as not judged; None if too little was found."""
    spec, gives, found = variant(binding.variant), Places(), set()
    for place, name, layout in matches:
        if name not in found and place not in gives:
            gives[place] = layout
            found.add(name)
    if not (found if "T" in spec.page.largest else found >= {operand.name for operand in spec.outputs("")}):
        return None
    for at in range(len(result)) if isinstance(result, tuple) and "result" not in gives else ():
        if not any(place.startswith(f"result[{at}]") for place in gives):
            gives[f"result[{at}]"] = None
    return dict(sorted(gives.items()))


def by_value(binding: Binding, result: Any, balls: Mapping[str, Ball]) -> Places | None:
    def holds(name: str, layout: str, array: Array) -> bool:
        mid, radius = (evaluate(layout, {name: part[0]}) for part in (balls[name].mid, balls[name].radius))
        return bool((np.abs(array - mid) <= radius).all())

    found = [each[:3] for each in possible(binding, result) if each[1] in balls and holds(*each[1:])]
    return _settled(binding, result, found)


def by_shape(binding: Binding, result: Any) -> Places | None:
    own = [operand.name for operand in variant(binding.variant).outputs("")]
    found = [each[:3] for each in possible(binding, result) if each[1] in own]
    # Beside a sequence's states, an array shaped like the last of them could be anything.
    return _settled(
        binding,
        result,
        [each for each in found if each[1] == "y"]
        if own[1:2] == ["h_n"] and any(each[1] == "y" for each in found)
        else found,
    )
