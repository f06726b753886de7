"""Names the cause when the right numbers come back in the wrong shape or place."""

from collections.abc import Callable, Iterator
from itertools import permutations

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import to_array
from rnnspec.cases.failures import Broken
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case
from rnnspec.standard.variants import MEANINGLESS

Fits = Callable[[Array, Array, Array], bool]
"""Of what came back, and of the expected midpoints and radii in the subject's layout."""


def _fits(on_expected: Callable[[Array], Array], on_got: Callable[[Array], Array] = np.asarray) -> Fits:
    def fits(got: Array, mid: Array, radius: Array) -> bool:
        got, mid, radius = on_got(got), on_expected(mid), on_expected(radius)
        return got.shape == mid.shape and bool((np.abs(got - mid) <= radius).all())

    return fits


def _causes(name: str, case: Case, shape: tuple[int, ...]) -> Iterator[tuple[str, Fits]]:
    yield f"Axes of length 1 are dropped from {name}, as by `squeeze`.", _fits(np.squeeze)
    for axis in (0, -1):
        yield f"{name} has an extra axis of length 1.", _fits(np.asarray, lambda got, axis=axis: got.squeeze(axis))  # type: ignore[misc]
    yield f"{name} is flattened.", _fits(np.ravel)
    for order in list(permutations(range(len(shape))))[1:]:
        cause = f"{name} is transposed." if len(shape) == 2 else f"The axes of {name} are in the wrong order."
        yield cause, _fits(lambda each, order=order: each.transpose(order))  # type: ignore[misc]
    for axis, length in enumerate(shape):
        for size, noun in (("T", "step"), ("N", "row")):
            for index, which in ((0, "first"), (-1, "last")) if length == case.sizes.get(size) else ():
                for taken in (index, [index]):
                    keep = _fits(lambda each, axis=axis, taken=taken: np.take(each, taken, axis))  # type: ignore[misc]
                    yield f"Only the {which} {noun} of {name} is returned.", keep
    if "T" in case.sizes and not case.named("upstream"):
        yield "Every state is returned; only the final one should be.", _fits(np.asarray, lambda got: got[-1])
        for axis in range(len(shape)):
            rest = _fits(np.asarray, lambda got, axis=axis: np.delete(got, 0, axis))  # type: ignore[misc]
            yield f"{name} also holds the initial state; it should start with the first step's.", rest
    if case.named("upstream"):
        for axis in (0, -1):
            summed = _fits(np.asarray, lambda got, axis=axis: got.sum(axis, keepdims=got.ndim == len(shape)))  # type: ignore[misc]
            yield f"{name} is not summed over the batch.", summed


def _holds(fits: Fits, *arrays: Array) -> bool:
    try:
        return fits(*arrays)
    except MEANINGLESS:
        return False


def _explanations(trial: Trial, case: Case) -> set[str] | None:
    """One sentence for each misshapen output, or None if any of them has no explanation."""
    saved, places = trial.saved(case), trial.subject.places(case)
    balls = trial.variant.expected(case, trial.precision, saved)
    result = next(trial.calls(case, saved))[2]
    wanted = {}
    for place, layout in places.items():
        if all(name in balls for name in layout.arrays):
            mid = layout.apply({**case.sizes, **{name: balls[name].mid[0] for name in layout.arrays}})
            radius = layout.apply({**case.sizes, **{name: balls[name].radius[0] for name in layout.arrays}})
            wanted[place] = layout.arrays[0], (mid, radius)
    found = set()
    for place, (name, expected) in wanted.items():
        got = to_array(place.get(result))
        if not _holds(_fits(np.asarray), got, *expected):
            others = [other for other, each in wanted.values() if _holds(_fits(np.asarray), got, *each)]
            causes = [
                cause for cause, fits in _causes(f"`{name}`", case, expected[0].shape) if _holds(fits, got, *expected)
            ]
            causes += [f"`{other}` is returned where `{name}` belongs." for other in others]
            if not causes:
                return None
            found.add(causes[0])
    return found


def shape_cause(trial: Trial, cases: list[Case]) -> str | None:
    """The cause, if it is the same on every call of `cases` that is wrong at all."""
    try:
        found = [_explanations(trial, case.call(index)) for case in cases for index in range(len(case))]
    except MEANINGLESS:
        return None
    except Broken as broken:
        if broken.kind == "fatal":
            raise
        return None
    shown = [each for each in found if each]
    return (
        " ".join(sorted(shown[0])) if shown and None not in found and all(each == shown[0] for each in shown) else None
    )
