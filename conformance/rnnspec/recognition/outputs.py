"""Finds where a result holds the outputs."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.bindings import Binding
from rnnspec.calling.containers import to_array
from rnnspec.calling.subjects import evaluate
from rnnspec.recognition import schemes
from rnnspec.standard.case import SIZES
from rnnspec.standard.variants import variant

Places = dict[str, str | None]


def _arrays_in(result: Any, place: str, steps: bool) -> dict[str, Array]:
    """Every array in a result, by place. With `steps`, a collection as long as the sequence is never taken apart."""
    found = {}
    several = isinstance(result, dict | tuple | list)
    as_long = several and len(result) - SIZES["T"] in (0, 1)
    if not several or as_long or isinstance(result, list) or len(result) >= SIZES["T"]:
        with suppress(TypeError, ValueError, RuntimeError):
            found[place] = array = to_array(result)
            # The initial state may come first.
            found |= {f"{place}[1:]": array[1:]} if steps and array.ndim and not isinstance(result, dict) else {}
            found |= {f"{place}[:, 1:]": array[:, 1:]} if steps and array.ndim == 3 and not several else {}
    whole = found and ((steps and as_long) or (isinstance(result, list) and len(result) != 2))
    if several and not whole and place.count("[") < 2:
        for key in islice(result if isinstance(result, dict) else range(len(result)), 8):
            found |= _arrays_in(result[key], f"{place}[{key!r}]", steps) if isinstance(key, int | str) else {}
    return found


def possible(binding: Binding, result: Any) -> list[tuple[str, str, str, Array]]:
    """Each place, output and layout whose shapes agree, with the array there."""
    layouts = schemes.output_layouts(binding.variant, binding.cell, binding.single)
    arrays = _arrays_in(result, "result", steps="T" in variant(binding.variant, binding.cell).largest).items()
    found = [(place, name, layout, array) for place, array in arrays for name, layout in layouts.get(array.shape, ())]
    return [
        each
        for each in found
        if ":]" not in each[0] or "T" in variant(binding.variant, binding.cell).operand(each[1]).shape
    ]


def _settled(binding: Binding, result: Any, matches: list[tuple[str, str, str]]) -> Places | None:
    """One place for each output, and the rest of the result marked as not judged; None if too little was found."""
    spec, gives, found = variant(binding.variant, binding.cell), Places(), set()
    for place, name, layout in matches:
        if name not in found and place not in gives:
            gives[place] = layout
            found.add(name)
    if not (found if "T" in spec.largest else found >= {operand.name for operand in spec.outputs("")}):
        return None
    for at in range(len(result)) if isinstance(result, tuple) and "result" not in gives else ():
        if not any(place.startswith(f"result[{at}]") for place in gives):
            gives[f"result[{at}]"] = None
    return dict(sorted(gives.items()))


def _holds(balls: Mapping[str, Ball], name: str, layout: str, array: Array) -> bool:
    mid, radius = (evaluate(layout, {name: part[0]}) for part in (balls[name].mid, balls[name].radius))
    return bool((np.abs(array - mid) <= radius).all())


def by_value(binding: Binding, result: Any, balls: Mapping[str, Ball]) -> Places | None:
    found = [each[:3] for each in possible(binding, result) if each[1] in balls and _holds(balls, *each[1:])]
    return _settled(binding, result, found)


def each_of(values: Mapping[str, Any], layouts: Mapping[str, str], balls: Mapping[str, Ball]) -> Places | None:
    """A different output for each of `values`: by value where that agrees, or else by shape."""
    try:
        arrays = {place: to_array(value) for place, value in values.items()}
    except (TypeError, ValueError, RuntimeError):
        return None
    shapes = {name: evaluate(layout, {name: balls[name].mid[0]}).shape for name, layout in layouts.items()}
    pairs = [(place, name) for place in arrays for name in layouts if arrays[place].shape == shapes[name]]
    chosen: dict[str, str] = {}
    for place, name in sorted(pairs, key=lambda pair: not _holds(balls, pair[1], layouts[pair[1]], arrays[pair[0]])):
        if name not in chosen.values():
            chosen.setdefault(place, name)
    return {place: layouts[chosen[place]] for place in arrays} if len(chosen) == len(arrays) else None


def by_shape(binding: Binding, result: Any) -> Places | None:
    own = [operand.name for operand in variant(binding.variant, binding.cell).outputs("")]
    found = [each[:3] for each in possible(binding, result) if each[1] in own]
    # Beside a sequence's states, an array shaped like the last of them could be anything.
    return _settled(
        binding,
        result,
        [each for each in found if each[1] == "y"]
        if own[1:2] == ["h_n"] and any(each[1] == "y" for each in found)
        else found,
    )
