"""Finds the binding of code that matches no known convention, by calling it."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, permutations
from typing import Any

import numpy as np

from rnnspec.balls import Ball
from rnnspec.cases import SIZES, Case
from rnnspec.diagnosis.evidence import gather, matching
from rnnspec.inputs import Source
from rnnspec.options import GATES
from rnnspec.precisions import PRECISIONS, Array
from rnnspec.regimes import ORDINARY
from rnnspec.targets import containers, schemes
from rnnspec.targets.bindings import Binding, Bound
from rnnspec.targets.errors import exception_text
from rnnspec.targets.subjects import Subject, evaluate
from rnnspec.trials import Broken, Trial

FLOAT32 = PRECISIONS["float32"]
EFFORT = 200_000
"""In bare calls. One that is also judged counts as JUDGED of them."""
JUDGED = 25
NEAR_MISS_SEARCHES = 40
Leaves = dict[str, Array]


class Unrecognised(Exception):
    """The message says what was seen."""


def probe_case(subject: Subject, calls: int = 1, square: bool = False) -> tuple[Trial, Case]:
    source = Source(subject, FLOAT32, 0, square=square)
    return Trial(subject, subject.variant, FLOAT32), source.case([ORDINARY], calls, SIZES)


def arrays_in(result: Any, place: str = "result") -> Leaves:
    """Every array in a result, by place. A list of equal arrays counts as one, and a tuple does not."""
    found = {}
    if not isinstance(result, dict) and not (isinstance(result, tuple) and len(result) < SIZES["T"]):
        try:
            found[place] = containers.to_array(result)
        except (TypeError, ValueError, RuntimeError):
            found = {}
    if (
        isinstance(result, dict | tuple | list)
        and place.count("[") < 2
        and (not found or isinstance(result, tuple) or len(result) == 2)
    ):
        for key in islice(result if isinstance(result, dict) else range(len(result)), 8):
            found |= arrays_in(result[key], f"{place}[{key!r}]") if isinstance(key, int | str) else {}
    return found


def _with_unjudged(gives: Mapping[str, str | None], result: Any) -> dict[str, str | None]:
    places = (
        [f"result[{at}]" for at in range(len(result))] if isinstance(result, tuple) and "result" not in gives else []
    )
    rest = {place: None for place in places if not any(each.startswith(place) for each in gives)}
    return dict(sorted({**gives, **rest}.items()))


def _candidates(binding: Binding, leaves: Leaves) -> list[tuple[str, str, str]]:
    layouts = schemes.output_layouts(binding.variant, binding.options.get("cell", "rnn"), binding.single)
    return [(place, name, layout) for place, leaf in leaves.items() for name, layout in layouts.get(leaf.shape, ())]


def _enough(subject: Subject, names: set[str]) -> bool:
    own = [operand.name for operand in subject.variant.outputs("")]
    return set(own) <= names or ("T" in subject.variant.page.largest and bool(names))


def by_value(subject: Bound, result: Any, balls: Mapping[str, Ball]) -> dict[str, str | None] | None:
    """Where the result holds the formula's outputs, if it does."""
    leaves, gives, found = arrays_in(result), {}, set()
    for place, name, layout in _candidates(subject.binding, leaves):
        if name in balls and name not in found and place not in gives:
            mid, radius = (evaluate(layout, {name: part[0]}) for part in (balls[name].mid, balls[name].radius))
            if (np.abs(leaves[place] - mid) <= radius).all():
                gives[place] = layout
                found.add(name)
    return _with_unjudged(gives, result) if _enough(subject, found) else None


def by_shape(subject: Bound, result: Any) -> dict[str, str | None] | None:
    """Where the result holds arrays shaped as the variant's own outputs."""
    own, gives, found = [operand.name for operand in subject.variant.outputs("")], {}, set()
    for place, name, layout in _candidates(subject.binding, arrays_in(result)):
        if name in own and name not in found and place not in gives and not ("y" in found and name.endswith("_n")):
            gives[place] = layout
            found.add(name)
    return _with_unjudged(gives, result) if _enough(subject, found) else None


def _conventions(binding: Binding, orders: bool) -> Iterator[Binding]:
    """The binding under each GRU convention and, for packed gates, each order."""
    cell = binding.options.get("cell", "rnn")
    packed = orders and not any("gates(" in layout for layout in binding.layouts.values())
    for order in map("".join, permutations(GATES[cell]) if packed else [GATES[cell]]):
        ordered = binding
        if order != GATES[cell]:
            pattern, written = r"join\(\w+, \w+\)|(weight|bias)_(ih|hh)", rf"gates(\g<0>, '{order}')"
            takes, built, sets = (
                {name: re.sub(pattern, written, layout) for name, layout in each.items()}
                for each in (binding.takes, binding.built, binding.sets)
            )
            ordered = replace(binding, takes=takes, built=built, sets=sets)
        for reset, update in (
            [(r, u) for u in ("keeps-old", "takes-new") for r in ("after", "before")] if cell == "gru" else ()
        ):
            yield replace(ordered, options={"cell": cell, "reset": reset, "update": update})
        yield from [ordered] * (cell != "gru")


class Prober:
    def __init__(self, bind: Callable[[Binding], Bound]) -> None:
        self.bind, self.effort = bind, EFFORT
        self.blanks: dict[tuple[Any, ...], Any] = {}
        self.fitting: list[Binding] = []
        self.errors: list[BaseException] = []
        self.stubs = 0

    def _runs(self, function: Any, binding: Binding, enter: Callable[..., Any]) -> bool:
        """A cheap first test: shapes alone decide most calls, so they can share their arguments."""
        key = (binding.variant, binding.options.get("cell", "rnn"), binding.single)
        arguments = []
        for layout in binding.takes.values():
            if (layout, binding.container, key) not in self.blanks:
                convert = containers.converter(binding.container, "float32", integers=False)
                self.blanks[layout, binding.container, key] = containers.mapped(
                    evaluate(layout, schemes.blanks(*key)), convert
                )
            arguments.append(self.blanks[layout, binding.container, key])
        self.effort -= 1
        try:
            result = enter(function, *arguments)
        except Exception as error:
            self._note(error)
            return False
        return bool(_candidates(binding, arrays_in(result)))

    def _note(self, error: BaseException | None) -> None:
        if error and (not self.errors or isinstance(error, NameError | ImportError)):
            self.errors[:] = [error]

    def _judged(self, binding: Binding) -> tuple[Binding | None, Binding | None]:
        """The binding with its outputs located by value, and failing that by shape."""
        self.effort -= JUDGED
        subject = self.bind(binding)
        trial, case = probe_case(subject)
        try:
            _, _, result = next(trial.calls(case, {}))
        except Broken as broken:
            if broken.kind == "fatal":
                raise
            self._note(broken.error)
            return None, None
        exact = by_value(subject, result, subject.variant.expected(case, FLOAT32, {}))
        shaped = None if exact else by_shape(subject, result)
        return (replace(binding, gives=exact) if exact else None), (replace(binding, gives=shaped) if shaped else None)

    def exact(self, candidates: Iterator[Binding], function: Any, enter: Callable[..., Any]) -> Binding | None:
        """The first candidate under which the code computes the formula."""
        for candidate in candidates:
            if self.effort < 0:
                break
            if not candidate.method and not self._runs(function, candidate, enter):
                continue
            for at, binding in enumerate(_conventions(candidate, orders=True)):
                found, shaped = self._judged(binding)
                if found:
                    return self._batched(found)
                if not shaped and not at:
                    break
                self.fitting += [shaped] if shaped and (at < 4 if "reset" in binding.options else not at) else []
        return None

    def _batched(self, binding: Binding) -> Binding:
        """Code that takes a batch without complaint is held to it, even if it is right only for one row."""
        layouts = [*binding.layouts.values(), *binding.gives.values()]
        if binding.single and not any("row(" in layout for layout in layouts if layout):
            trial, case = probe_case(self.bind(replace(binding, single=False)))
            if gather(trial, [case]):
                return replace(binding, single=False)
        return binding

    def near_miss(self) -> Binding:
        """A binding under which the code is a confirmed near miss that nobody would write on purpose."""
        seen = None
        for binding in self.fitting[:NEAR_MISS_SEARCHES]:
            trial, case = probe_case(self.bind(binding), calls=8)
            evidence = gather(trial, [case])
            if altered := next(matching(trial, evidence), None) if evidence else None:
                if not altered.miss.could_be_meant:
                    return binding
                seen = (
                    seen
                    or f"Called as {trial.subject.description}, it is {binding.variant} but for this: {altered.miss.cause}"
                )
        if seen:
            raise Unrecognised(f"{seen} That may be a fault or its own convention, so the binding is ambiguous.")
        if self.fitting:
            called = self.bind(self.fitting[0]).description
            raise Unrecognised(
                f"Called as {called}, it returns the right shapes, but not the values of any formula here."
            )
        raised = f" {exception_text(self.errors[0])}" if self.errors else ""
        raise Unrecognised(f"No way of passing it a recurrent cell's arrays gives a state back.{raised}")
