"""Accounts for the arrays that code returns beside the outputs that are judged."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import to_array
from rnnspec.calling.places import RESULT, AfterFirst, Place
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.judging.trials import Trial
from rnnspec.recognition.candidates import probe_case
from rnnspec.recognition.outputs import NOT_AN_ARRAY
from rnnspec.standard.case import SIZES, Case

CLOSE = 2e-4
"""These arrays get no verdict, and only need telling apart from wrong ones. Some code rounds to 4 decimals."""
SQUASHES = (np.tanh, lambda z: 1 / (1 + np.exp(-z)), lambda z: np.maximum(z, 0))
"""What a readout may end in, besides a softmax."""


def _items(value: Any, place: Place) -> dict[Place, Any]:
    if isinstance(value, dict):
        return {place.at(key): item for key, item in value.items() if isinstance(key, str)}
    if isinstance(value, tuple | list):
        return {place.at(at): item for at, item in enumerate(value)}
    return {}


def _unjudged(result: Any, judged: list[Place], state_size: int) -> Iterator[tuple[Place, Array]]:
    """A pair of states is taken apart. Any other collection that is not an array is a private cache."""
    if RESULT in judged or RESULT.then(AfterFirst(0)) in judged:
        return
    for place, value in _items(result, RESULT).items():
        is_pair = isinstance(value, tuple | list) and len(value) == 2
        parts = _items(value, place) if is_pair else {place: value}
        with suppress(*NOT_AN_ARRAY):
            arrays = {inner: to_array(each) for inner, each in parts.items()}
            if not is_pair or all(array.size == state_size for array in arrays.values()):
                for inner, array in arrays.items():
                    if not any(each.is_within(inner) or inner.is_within(each) for each in judged):
                        yield inner, array


def _expected(trial: Trial, case: Case) -> list[Array]:
    """All that right code computes on the way: its sums, gates, states and readouts, at each step and at the last."""
    outputs = {name: ball.mid[0] for name, ball in trial.variant.expected(case, trial.precision, {}).items()}
    steps, found = case.sizes.get("T", 1), trial.variant.intermediates(case, trial.precision)
    found += outputs.values()
    found += [squash(outputs["logits"]) for squash in SQUASHES] if "logits" in outputs else []
    return found + [array[-1] for array in found if len(array) == steps]


def is_among(array: Array, expected: list[Array]) -> bool:
    """In any layout."""
    values = np.sort(array, axis=None)
    return any(each.size == array.size and np.allclose(np.sort(each, axis=None), values, 0, CLOSE) for each in expected)


def unexplained(subject: PythonSubject) -> dict[Place, str]:
    """What each such array is shaped like, if that is an output and it holds nothing that right code computes."""
    if subject.variant.is_backward:
        return {}  # All that a backward pass returns is judged.
    trial, case = probe_case(subject)
    result = next(trial.calls(case, {}))[2]
    steps, rows, units = case.sizes.get("T", 1), case.sizes.get("N", 1), case.sizes["H"]
    classes = case.sizes.get("O", SIZES["O"])
    looks = {steps * rows * classes: "a readout", rows * classes: "a readout", steps * rows * units: "the states"}
    if steps > 1:
        looks[(steps + 1) * rows * units] = "the states"
    looks[rows * units] = "a final state" if steps > 1 else "the state"
    extras = dict(_unjudged(result, list(subject.places(case)), rows * units))
    if not (suspects := {place: array for place, array in extras.items() if array.size in looks}):
        return {}
    expected = _expected(trial, case)
    initial = [case.arrays[name][0] for name in case.named("state", "memory")]
    expected += [np.append(first, each) for first in (*initial, 0 * initial[0]) for each in expected]
    inputs = [case.arrays[name][0] for name in case.named("input")]
    if any(is_among(array, inputs) for array in extras.values()):
        expected += [array[0] for array in case.arrays.values()]  # It hands back its arguments, for a backward pass.
    return {place: looks[array.size] for place, array in suspects.items() if not is_among(array, expected)}


def doubt(subject: PythonSubject) -> str | None:
    """Why code whose outputs are right still cannot pass."""
    for place, look in unexplained(subject).items():
        called = subject.description
        return f"{place} is shaped like {look}, and holds other values than the formula's.\nIt was called as {called}."
    return None
