"""Finds the binding of code that matches no known convention, by calling it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product
from typing import Any

from rnnspec.calling import containers, conventions
from rnnspec.calling.bindings import Binding, invoke, is_module, keyword_only, parameters
from rnnspec.calling.subjects import Subject, evaluate
from rnnspec.cases.abilities import CONVENTIONS
from rnnspec.cases.failures import Broken
from rnnspec.diagnosis.evidence import gather
from rnnspec.diagnosis.near_misses import NearMiss, Tag
from rnnspec.loading.errors import exception_text
from rnnspec.recognition import extras, names, outputs, schemes
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, near_misses_of, probe_case
from rnnspec.recognition.slots import Slot, has_loop
from rnnspec.standard.catalogue import gate_orders

PROBED = "found by probing"
EFFORT = 200_000
"""In bare calls. One that is also judged counts as JUDGED of them."""
JUDGED = 25
NEAR_MISS_SEARCHES = 40
MOST_BLIND = 7
"""With more places than this, there are too many orders to try without the help of their names."""
Approach = tuple[Binding, list[Slot]]


def settled(function: Any, sizes: dict[str, str], slots: list[Slot]) -> Binding:
    """What is known before probing: the parameters' order, and which of them take sizes."""
    given = {*sizes, *(slot.within[0] if slot.within else slot.name for slot in slots)}
    takes = {each.name: sizes.get(each.name, "") for each in parameters(function) if each.name in given}
    return Binding("", PROBED, takes, {})


def is_certain(error: BaseException | None) -> bool:
    """No other way of calling the code would avoid this error."""
    return isinstance(error, NameError | ImportError) or bool(re.match("module |.*unexpected keyword", str(error)))


def _orders(binding: Binding) -> Iterator[Binding]:
    """Packed gates may come in any order, when no known signature says which."""
    yield binding
    layouts = " ".join(binding.layouts.values())
    if "'rz'" in layouts:
        yield _rewritten(binding, "'rz'", "'zr'")
    elif "gates(" not in layouts:
        for order in list(map("".join, permutations(gate_orders()[binding.cell])))[1:]:
            yield _rewritten(binding, r"join\(\w+, \w+\)|(weight|bias)_(ih|hh)", rf"gates(\g<0>, '{order}')")


def _rewritten(binding: Binding, pattern: str, written: str) -> Binding:
    takes, built, sets = (
        {name: re.sub(pattern, written, layout) for name, layout in each.items()}
        for each in (binding.takes, binding.built, binding.sets)
    )
    return replace(binding, takes=takes, built=built, sets=sets)


def _conventions(binding: Binding) -> list[Binding]:
    chosen = product(CONVENTIONS["update"], CONVENTIONS["reset"])
    grus = [replace(binding, options={"cell": "gru", "reset": reset, "update": update}) for update, reset in chosen]
    if binding.variant == "concat-cell":
        return [binding, conventions.with_tanh(binding)]
    return grus if binding.cell == "gru" else [binding]


def ambiguous(subject: Subject, miss: NearMiss) -> Unrecognised:
    return Unrecognised(
        f"It is {subject.variant.name} but for this: {miss.cause} "
        "That may be a fault or its own convention, so the binding is ambiguous.\n"
        f"It was called as {subject.description}."
    )


class _Prober:
    def __init__(self, candidate: Candidate) -> None:
        self.candidate, self.effort = candidate, EFFORT
        self.by_keyword = keyword_only(candidate.code)
        self.blanks: dict[tuple[Any, ...], Any] = {}
        self.fitting: list[Binding] = []
        self.shaped: Binding | None = None
        self.error: BaseException | None = None
        self.messages: set[str] = set()
        self.certain = False
        self.doubt: str | None = None
        self.doubted: list[Binding] = []
        """Those that give some of the formula's values. Under any other, a near miss is then a coincidence."""

    def _note(self, error: BaseException | None) -> None:
        """Keep an error that is certain, or that every binding meets."""
        if is_certain(error):
            self.error, self.messages, self.certain = error, {""}, True
        elif not self.certain:
            self.error = error
            self.messages.add(str(error))

    def _blank(self, layout: str, binding: Binding) -> Any:
        if (key := (layout, binding.container, binding.variant, binding.cell, binding.single)) not in self.blanks:
            arrays = evaluate(layout, schemes.blanks(binding.variant, binding.cell, binding.single))
            self.blanks[key] = containers.mapped(arrays, containers.converter(binding.container, "float32", False))
        return self.blanks[key]

    def _runs(self, binding: Binding) -> bool:
        """A cheap first test for a function: shapes alone decide most calls, so they can share their arguments."""
        self.effort -= 1
        arguments = {name: self._blank(layout, binding) for name, layout in binding.takes.items()}
        try:
            result = self.candidate.heartbeat.enter(invoke, self.candidate.code, arguments, self.by_keyword)
        except Exception as error:
            self._note(error)
            return False
        return bool(outputs.possible(binding, result))

    def _located(self, binding: Binding) -> tuple[outputs.Places | None, outputs.Places | None]:
        """Where the outputs are by value, and by shape."""
        self.effort -= JUDGED
        trial, case = probe_case(self.candidate.bind(binding))
        try:
            _, _, result = next(trial.calls(case, {}))
        except Broken as broken:
            if broken.kind == "fatal":
                raise
            self._note(broken.error)
            return None, None
        balls = trial.variant.expected(case, trial.precision, {})
        return outputs.by_value(binding, result, balls), outputs.by_shape(binding, result)

    def exact(self, bindings: Iterator[Binding]) -> Binding | None:
        """The first under which the code computes the formula."""
        for listed in bindings:
            if self.effort < 0:
                break
            for ordered in _orders(listed) if listed.method or self._runs(listed) else ():
                for binding in _conventions(ordered):
                    by_value, by_shape = self._located(binding)
                    if by_value and self._is_beyond_doubt(replace(binding, gives=by_value)):
                        return self._batched(replace(binding, gives=by_value))
                    self.doubted += [replace(binding, gives=by_shape)] if by_value and by_shape else []
                    self.fitting += [replace(binding, gives=by_shape)] if by_shape and ordered is listed else []
                if not by_shape:
                    break
        return None

    def _is_beyond_doubt(self, binding: Binding) -> bool:
        """The formula's values were found. They are no pass if the code's names or its other results say otherwise."""
        doubt = names.contradiction(binding) or extras.doubt(self.candidate.bind(binding))
        self.doubt = self.doubt or doubt
        return not doubt

    def _batched(self, binding: Binding) -> Binding:
        """Code that takes a batch without complaint is held to it, even if it is right only for one row."""
        layouts = [*binding.layouts.values(), *binding.gives.values()]
        if binding.single and not any("row(" in layout for layout in layouts if layout):
            trial, case = probe_case(self.candidate.bind(replace(binding, single=False)))
            return replace(binding, single=not gather(trial, [case]))
        return binding

    def near_misses(self, bindings: list[Binding]) -> Iterator[tuple[Binding, NearMiss]]:
        for binding in bindings[:NEAR_MISS_SEARCHES]:
            if miss := next(near_misses_of(self.candidate.bind(binding)), None):
                yield binding, miss

    def decide(self, bindings: Iterator[Binding]) -> Binding | None:
        """The binding under which the code is the formula, or a near miss that nobody would write on purpose."""
        self.fitting = []
        if found := self.exact(bindings):
            # On one row a vector is its own transpose, so a transposed matrix can pass as another order of arguments.
            for binding, miss in self.near_misses([each for each in self.fitting if found.single and not each.single]):
                if Tag.ORIENTATION in miss.tags:
                    raise ambiguous(self.candidate.bind(binding), miss)
            return found
        doubts = []
        # If a call that follows the names had the right shapes, a near miss that defies them is a coincidence.
        for binding, miss in self.near_misses(self.doubted if self.doubt or self.shaped else self.fitting):
            reverses = miss.rule == "step-order" and re.search("back|rev", self.candidate.symbol, re.I)
            if not miss.could_be_meant and not reverses:
                return binding
            doubts.append(ambiguous(self.candidate.bind(binding), miss))
        if self.doubt:
            raise Unrecognised(self.doubt)
        if doubts:
            raise doubts[0]
        self.shaped = self.shaped or next(iter(self.fitting), None)
        return None

    def uncarried(self, layers: Iterator[Binding]) -> Binding | None:
        self.fitting, self.doubted, self.doubt = [], [], None
        if exact := self.exact(layers):
            return exact
        if self.doubt:
            for binding, _ in self.near_misses(self.doubted):
                return binding
            raise Unrecognised(self.doubt)
        return next((binding for binding, miss in self.near_misses(self.fitting) if Tag.NOT_CARRIED in miss.tags), None)

    def nothing(self) -> Unrecognised:
        if self.shaped:
            called = self.candidate.bind(self.shaped).description
            return Unrecognised(
                f"It returns the right shapes, but no known formula's values.\nIt was called as {called}."
            )
        if self.effort == EFFORT:
            return Unrecognised("Its parameters and attributes could not be matched with a cell's arrays.")
        # Most errors come of a wrong guess, and say nothing about the code.
        raised = f" {exception_text(self.error)}" if self.error and len(self.messages) == 1 else ""
        return Unrecognised(f"Called in each of the usual ways, it returns no state that was recognised.{raised}")


def _containers(candidate: Candidate) -> list[str]:
    if "torch" in candidate.libraries:
        return ["tensors"] if is_module(candidate.code) else ["tensors", "arrays"]
    return ["arrays"] if "numpy" in candidate.libraries else ["arrays", "lists"]


def exactly(candidate: Candidate, way: Approach) -> Binding | None:
    listed = schemes.bindings(*way, None)
    return _Prober(candidate).exact(replace(each, container=_containers(candidate)[0]) for each in listed)


def probe(candidate: Candidate, ways: list[Approach]) -> Subject:
    """Names guide the search, and never decide it: if they lead nowhere, it starts again without them."""
    prober, kinds = _Prober(candidate), _containers(candidate)

    def listed(chosen: list[Approach], only: str | None) -> Iterator[Binding]:
        bindings = (each for base, slots in chosen for each in schemes.bindings(base, slots, only))
        return (replace(binding, container=kind) for binding in bindings for kind in kinds)

    blind = [(base, [replace(slot, kind=None) for slot in slots]) for base, slots in ways if len(slots) <= MOST_BLIND]
    for attempt in (ways, [way for way in blind if way not in ways]):
        if found := prober.decide(listed(attempt, candidate.settings.variant)):
            fit, subject = candidate.fitted(found)
            # A loop that never carries its state can look like a step, with time read as the batch.
            doubtful = (
                found.variant != "layer" and (found.single or fit != Fit.RIGHT) and not candidate.settings.variant
            )
            if doubtful and has_loop(candidate.code, found.method):
                own = [way for way in attempt if way[0].method == found.method]
                if layer := prober.uncarried(each for each in listed(own, "layer") if not each.single):
                    return candidate.fitted(layer)[1]
            return subject
    raise prober.nothing()
