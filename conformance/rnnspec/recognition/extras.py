"""Accounts for the arrays that code returns beside the outputs that are judged."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import to_array
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.judging.trials import Trial
from rnnspec.recognition.candidates import probe_case
from rnnspec.standard.case import SIZES, Case

CLOSE = 2e-4
"""These arrays get no verdict, and only need telling apart from wrong ones. Some code rounds to 4 decimals."""
SQUASHES = (np.tanh, lambda z: 1 / (1 + np.exp(-z)), lambda z: np.maximum(z, 0))
"""What a readout may end in, besides a softmax."""


def _items(result: Any) -> dict[str, Any]:
    if isinstance(result, dict):
        return {f"result[{key!r}]": value for key, value in result.items() if isinstance(key, str)}
    return {f"result[{at}]": value for at, value in enumerate(result)} if isinstance(result, tuple | list) else {}


def _unjudged(result: Any, judged: list[str], state_size: int) -> Iterator[tuple[str, Array]]:
    """A pair of states is taken apart. Any other collection that is not an array is a private cache."""
    for place, value in _items(result).items() if "result" not in judged and "result[1:]" not in judged else ():
        parts = {place: value}
        if isinstance(value, tuple | list) and len(value) == 2:
            parts = {f"{place}[{at}]": each for at, each in enumerate(value)}
        with suppress(TypeError, ValueError, RuntimeError):
            arrays = {inner: to_array(each) for inner, each in parts.items()}
            if len(arrays) == 1 or all(array.size == state_size for array in arrays.values()):
                for inner, array in arrays.items():
                    if not any(each.startswith(inner) or inner.startswith(each) for each in judged):
                        yield inner, array


def _expected(trial: Trial, case: Case) -> list[Array]:
    """All that right code computes on the way: its sums, gates, states and readouts, at each step and at the last."""
    outputs = {name: ball.mid[0] for name, ball in trial.variant.expected(case, trial.precision, {}).items()}
    steps, found = case.sizes.get("T", 1), trial.variant.intermediates(case, trial.precision)
    found += outputs.values()
    found += [squash(outputs["logits"]) for squash in SQUASHES] if "logits" in outputs else []
    return found + [array[-1] for array in found if len(array) == steps]


def _is_among(array: Array, expected: list[Array]) -> bool:
    """In any layout."""
    values = np.sort(array, axis=None)
    return any(each.size == array.size and np.allclose(np.sort(each, axis=None), values, 0, CLOSE) for each in expected)


def unexplained(subject: PythonSubject) -> dict[str, str]:
    """What each such array is shaped like, if that is an output and it holds nothing that right code computes."""
    if subject.variant.named("saved"):
        return {}  # All that a backward pass returns is judged.
    trial, case = probe_case(subject)
    result = next(trial.calls(case, {}))[2]
    steps, rows, units = case.sizes.get("T", 1), case.sizes.get("N", 1), case.sizes["H"]
    classes = case.sizes.get("O", SIZES["O"])
    looks = {steps * rows * classes: "a readout", rows * classes: "a readout", steps * rows * units: "the states"}
    looks |= {(steps + 1) * rows * units: "the states"} if steps > 1 else {}
    looks |= {rows * units: "a final state" if steps > 1 else "the state"}
    extras = dict(_unjudged(result, list(subject.places(case)), rows * units))
    if not (suspects := {place: array for place, array in extras.items() if array.size in looks}):
        return {}
    expected = _expected(trial, case)
    initial = [case.arrays[name][0] for name in case.named("state", "memory")]
    expected += [np.append(first, each) for first in (*initial, 0 * initial[0]) for each in expected]
    inputs = [case.arrays[name][0] for name in case.named("input")]
    if any(_is_among(array, inputs) for array in extras.values()):
        expected += [array[0] for array in case.arrays.values()]  # It hands back its arguments, for a backward pass.
    return {place: looks[array.size] for place, array in suspects.items() if not _is_among(array, expected)}


def doubt(subject: PythonSubject) -> str | None:
    """Why code whose outputs are right still cannot pass."""
    for place, look in unexplained(subject).items():
        called = subject.description
        return f"{place} is shaped like {look}, and holds other values than the formula's.\nIt was called as {called}."
    return None
