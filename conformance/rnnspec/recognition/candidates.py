"""A function or class that may be a cell, and the choice among the bindings that it might have."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property, partial
from typing import Any

from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.calling import conventions
from rnnspec.calling.bindings import Binding
from rnnspec.calling.containers import JAX_ARRAYS, is_tensor
from rnnspec.calling.conventions import Row
from rnnspec.calling.jax_functions import Compiled
from rnnspec.calling.keras_cells import Built, KerasCell
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.signatures import is_autograd_function, is_keras_layer, is_module
from rnnspec.calling.subjects import Subject
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import ORDINARY
from rnnspec.diagnosis.evidence import gather, matching
from rnnspec.diagnosis.near_misses import NearMiss, Tag
from rnnspec.judging.settings import Settings
from rnnspec.judging.trials import Trial
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.recognition import libraries, outputs, slots
from rnnspec.standard.case import SIZES, Case

CONTAINERS = [("arrays", None), ("lists", None), ("tensors", None), ("arrays", "float32"), ("tensors", "float64")]
LONGEST_UNROLLED = 17
"""Steps. JAX compiles a Python loop's body once for each."""


class Unrecognised(Exception):
    """The message says what was seen."""


class Doubt(Unrecognised):
    """It gives the formula's values, but its names or its other results speak against it. It must not pass."""


class Fit(IntEnum):
    WRONG_TYPE = 0
    RAISES = 1
    WRONG_SHAPE = 2
    FITS = 3
    """It returns the right shapes, or fails in a way that no other binding would mend."""
    RIGHT = 4


def probe_case(subject: Subject, calls: int = 1, square: bool = False) -> tuple[Trial, Case]:
    precision = PRECISIONS["float32"]
    case = CaseMaker(subject, precision, 0, square=square).case([ORDINARY], calls, SIZES)
    return Trial(subject, subject.variant, precision), case


def result_of(subject: Subject) -> Any:
    trial, case = probe_case(subject)
    return next(trial.calls(case, trial.saved(case)))[2]


def fit_of(subject: Subject) -> Fit:
    trial, case = probe_case(subject, calls=2)
    try:
        broken = trial.attempt(case)
    except Broken:
        return Fit.FITS  # It hung or crashed, which the judge will report.
    if broken is None:
        return Fit.RIGHT
    if broken.kind in ("value", "stub") or isinstance(broken.error, NameError | ImportError | NotImplementedError):
        return Fit.FITS
    if broken.kind == "shape":
        return Fit.WRONG_SHAPE
    return Fit.WRONG_TYPE if isinstance(broken.error, TypeError | AttributeError) else Fit.RAISES


def near_misses_of(subject: Subject) -> Iterator[NearMiss]:
    """Those that account for what it returns, the likeliest first."""
    trial, case = probe_case(subject, calls=8)
    if evidence := gather(trial, [case]):
        yield from (each.miss for each in matching(trial, evidence))


def is_near_miss(subject: Subject) -> bool:
    trial, case = probe_case(subject, calls=4)
    try:
        evidence = gather(trial, [case]) or gather(trial, [probe_case(subject, 4, square=True)[1]])
    except Broken:
        return False
    found = next(matching(trial, evidence), None) if evidence else None
    # A near miss that only turns one convention into another does not tell them apart.
    return found is not None and Tag.OTHER_CONVENTION not in found.miss.tags


@dataclass
class Candidate:
    symbol: str
    code: Any
    settings: Settings
    heartbeat: Heartbeat
    sibling: Callable[[str], Any] = lambda name: None
    """Gives another symbol of the same file, or None."""
    like: Binding | None = None
    """A solution's binding, which it is held to."""
    methods: tuple[str, ...] = ()
    """Of a class: those that do recurrent arithmetic."""
    only: str | None = None
    """The one method to try."""
    is_last_resort: bool = False
    """Watching it run cannot give a verdict, so a guess under which it is a near miss is worth the search."""

    @cached_property
    def libraries(self) -> set[str]:
        packages = libraries.named_by(self.code)
        return packages | {"torch"} if self.takes_only_tensors else packages

    @property
    def takes_only_tensors(self) -> bool:
        return is_module(self.code) or is_autograd_function(self.code)

    @cached_property
    def only_container(self) -> str | None:
        """Of code in a library that compiles, where trying the others would be slow."""
        if is_keras_layer(self.code):
            return "arrays"
        return JAX_ARRAYS if libraries.uses_jax(self.code) else None

    @cached_property
    def _compiled(self) -> Compiled:
        return Compiled(self.code)

    @cached_property
    def _keras_cells(self) -> Built:
        return {}

    @cached_property
    def _has_python_loop(self) -> Callable[[str | None], bool]:
        return cache(partial(slots.has_python_loop, self.code))

    def callable_on(self, container: str) -> Any:
        return self._compiled if container == JAX_ARRAYS and not isinstance(self.code, type) else self.code

    def allowed(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if self.settings.variant in (None, row.binding.variant)]

    def bind(self, binding: Binding, forward: PythonSubject | None = None) -> PythonSubject:
        given = (self.symbol, self.code, binding, self.heartbeat, self.settings.dtype is not None)
        if is_keras_layer(self.code):
            cell = KerasCell(*given)
            cell.built = self._keras_cells
            return cell
        subject = PythonSubject(*given, forward, self.callable_on(binding.container))
        if binding.container == JAX_ARRAYS and subject.variant.has_steps and self._has_python_loop(binding.method):
            subject.abilities = replace(subject.abilities, largest={"T": LONGEST_UNROLLED, **subject.abilities.largest})
        return subject

    def _bind_in(self, binding: Binding, container: str, dtype: str | None) -> PythonSubject:
        return self.bind(replace(binding, container=container, dtype=dtype))

    def in_best_container(self, make: Callable[[str, str | None], Subject], usual: str) -> tuple[Fit, Subject]:
        if self.only_container:
            subject = make(self.only_container, None)
            return fit_of(subject), subject
        first = "tensors" if "torch" in self.libraries and usual != "lists" else usual
        tried: list[tuple[Fit, Subject]] = []
        for container, dtype in sorted(CONTAINERS, key=lambda each: each != (first, None)):
            if container != "tensors" or "torch" in sys.modules:
                subject = make(container, dtype)
                tried.append((fit_of(subject), subject))
                if tried[-1][0] == Fit.RIGHT or self.heartbeat.dead:
                    break
        fit, subject = max(tried, key=lambda each: each[0])
        # Code is spoken to as it answers: `row[:]` copies a list, and does not copy an array.
        own = self._answers_in(subject) if fit >= Fit.FITS and usual != "lists" else None
        return (fit, other) if own and fit_of(other := make(own, None)) >= fit else (fit, subject)

    def _answers_in(self, subject: Subject) -> str | None:
        try:
            first_place = next(iter(subject.places(probe_case(subject)[1])))
            value = first_place.get(result_of(subject))
        except (Broken, LookupError, TypeError):
            return None
        while isinstance(value, list) and value and not isinstance(value[0], int | float):
            value = value[0]
        if is_tensor(value):
            return "tensors"
        return "lists" if isinstance(value, list) and "numpy" not in self.libraries else None

    def fitted(self, binding: Binding) -> tuple[Fit, Subject]:
        return self.in_best_container(partial(self._bind_in, binding), binding.container)

    def choose(self, bindings: Iterable[Binding]) -> tuple[Fit, Subject]:
        """The first binding that is right; or else, of the nearest, the first under which a near miss fits."""
        tried = []
        if not self.like:
            bindings = [each for given in bindings for each in conventions.alternatives(given)]
        for binding in bindings:
            tried.append(self.fitted(binding))
            if tried[-1][0] == Fit.RIGHT:
                return tried[-1]
        best = max(fit for fit, _ in tried)
        nearest = [each for each in tried if each[0] == best or best <= Fit.RAISES]
        if len(nearest) == 1:
            return nearest[0]
        return next((each for each in nearest if is_near_miss(each[1])), nearest[0])

    def under_signature(self, bindings: list[Binding]) -> Subject:
        """The subject under a known signature. It may return more values than the convention does, or fewer extras."""
        fit, subject = self.choose(bindings)
        if fit == Fit.WRONG_SHAPE and isinstance(subject, PythonSubject):
            result, binding = result_of(subject), subject.binding
            if (len(result) if isinstance(result, tuple) else 1) != len(binding.gives):
                found = outputs.by_shape(binding, result)
                if found and set(found.values()) <= {*binding.gives.values(), None}:
                    return self.bind(replace(binding, gives=found))
        return subject
