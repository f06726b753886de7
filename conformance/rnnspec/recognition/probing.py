"""Finds the binding of code that matches no known convention, by calling it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

from rnnspec.calling import containers
from rnnspec.calling.bindings import Binding, Family, Gives
from rnnspec.calling.calls import call_function, passing
from rnnspec.calling.cells import gates_of, has_option
from rnnspec.calling.layouts import Constant, GateOrder, Gates, Joined, Layout, Named, OneRow
from rnnspec.calling.roles import contradiction
from rnnspec.calling.signatures import keyword_only, parameters
from rnnspec.calling.subjects import Subject
from rnnspec.cases.abilities import CONVENTIONS
from rnnspec.cases.failures import Broken
from rnnspec.diagnosis.evidence import gather
from rnnspec.diagnosis.near_misses import NearMiss
from rnnspec.loading.errors import exception_text
from rnnspec.loading.heartbeat import JUDGING
from rnnspec.recognition import extras, outputs, schemes
from rnnspec.recognition.candidates import Candidate, Doubt, Fit, Unrecognised, near_misses_of, probe_case
from rnnspec.recognition.slots import Slot, Where, has_loop, of_call
from rnnspec.standard.variants import variant

EFFORT, LAST_EFFORT = 8_000, 200_000
"""In bare calls. One that is also judged counts as JUDGED of them."""
JUDGED = 25
NEAR_MISS_SEARCHES = 40
MOST_BLIND = 7
"""With more places than this, there are too many orders to try without the help of their names."""
UNDECIDED = Constant("")
"""Keeps a parameter's place in the order until a scheme fills it."""


@dataclass(frozen=True)
class EntryPoint:
    """A way into the code: a function, or a method of an object that is built in a certain way."""

    settled: Binding
    """What is known before probing."""
    slots: list[Slot]

    def without_names(self) -> "EntryPoint":
        return replace(self, slots=[replace(slot, kind=None) for slot in self.slots])


def entry_point(function: Any) -> EntryPoint:
    """Its parameters' order is settled, and which of them take sizes."""
    slots, sizes = of_call(function, Where.PARAMETER)
    given = {*sizes, *(slot.within[0][0] if slot.within else slot.name for slot in slots)}
    takes = {each.name: sizes.get(each.name, UNDECIDED) for each in parameters(function) if each.name in given}
    return EntryPoint(Binding("", Family.PROBED, takes), slots)


def is_certain(error: BaseException | None) -> bool:
    """No other way of calling the code would avoid this error."""
    return isinstance(error, NameError | ImportError) or bool(re.match("module |.*unexpected keyword", str(error)))


def _orders(binding: Binding) -> Iterator[Binding]:
    """Packed gates may come in any order, when no known signature says which."""
    yield binding
    gates = gates_of(binding.cell)
    picked = [node for layout in binding.layouts.values() for node in layout.nodes() if isinstance(node, Gates)]
    if any(len(node.chosen) == 2 for node in picked):
        yield binding.with_inputs_rewritten(_pair_reversed)
    elif not picked:
        packed = variant(binding.variant, binding.cell).named("weights", "recurrent", "bias")
        for order in list(permutations(gates))[1:]:
            yield binding.with_inputs_rewritten(partial(_in_order, "".join(order), gates, packed))


def _pair_reversed(node: Layout) -> Layout | None:
    return replace(node, chosen=node.chosen[::-1]) if isinstance(node, Gates) else None


def _in_order(order: GateOrder, gates: GateOrder, packed: list[str], node: Layout) -> Layout | None:
    return Gates(node, order, gates) if isinstance(node, Joined | Named) and node.arrays[0] in packed else None


def _conventions(binding: Binding) -> list[Binding]:
    """The binding under each of the conventions that its cell leaves open."""
    if binding.variant == "concat-cell":
        return [binding, binding.with_options(state="tanh")]
    found = [binding]
    for option in ("reset", "update"):
        if has_option(binding.cell, option):
            found = [each.with_options(**{option: value}) for value in CONVENTIONS[option] for each in found]
    return found


def ambiguous(subject: Subject, miss: NearMiss) -> Unrecognised:
    return Unrecognised(
        f"It is {subject.variant.name} but for this: {miss.cause} "
        "That may be a fault or its own convention, so the binding is ambiguous.\n"
        f"It was called as {subject.description}."
    )


class _Prober:
    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        self.effort = self.whole_effort = LAST_EFFORT if candidate.is_last_resort else EFFORT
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

    def _blank(self, layout: Layout, binding: Binding) -> Any:
        key = (layout, binding.container, binding.variant, binding.cell, binding.single)
        if key not in self.blanks:
            arrays = layout.apply(schemes.blanks_for(binding))
            self.blanks[key] = containers.mapped(arrays, containers.converter(binding.container, "float32", False))
        return self.blanks[key]

    def _runs(self, binding: Binding) -> bool:
        """A cheap first test for a function: shapes alone decide most calls, so they can share their arguments."""
        self.effort -= 1
        arguments = {name: self._blank(layout, binding) for name, layout in binding.takes.items()}
        code = self.candidate.callable_on(binding.container)
        step = call_function(self.candidate.symbol, code, passing(binding.takes, self.by_keyword, {}))
        try:
            result = self.candidate.heartbeat.enter(step.passing.to, step.function, arguments, doing=JUDGING)
        except Exception as error:
            self._note(error)
            return False
        return bool(outputs.possible(binding, result))

    def _located(self, binding: Binding) -> tuple[Gives | None, Gives | None]:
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
                    if by_shape and by_value:
                        self.doubted.append(replace(binding, gives=by_shape))
                    if by_shape and ordered is listed:
                        self.fitting.append(replace(binding, gives=by_shape))
                if not by_shape:
                    break
        return None

    def _is_beyond_doubt(self, binding: Binding) -> bool:
        """The formula's values were found. They are no pass if the code's names or its other results say otherwise."""
        doubt = contradiction(binding) or extras.doubt(self.candidate.bind(binding))
        self.doubt = self.doubt or doubt
        return not doubt

    def _batched(self, binding: Binding) -> Binding:
        """Code that takes a batch without complaint is held to it, even if it is right only for one row."""
        layouts = [*binding.layouts.values(), *binding.outputs.values()]
        if binding.single and not any(layout.has(OneRow) for layout in layouts):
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
            return found
        if not self.candidate.is_last_resort:
            if self.doubt:
                raise Doubt(self.doubt)
            return None
        doubts = []
        # If a call that follows the names had the right shapes, a near miss that defies them is a coincidence.
        for binding, miss in self.near_misses(self.doubted if self.doubt or self.shaped else self.fitting):
            reverses = miss.rule == "step-order" and re.search("back|rev", self.candidate.symbol, re.I)
            if not miss.could_be_meant and not reverses:
                return binding
            doubts.append(ambiguous(self.candidate.bind(binding), miss))
        if self.doubt:
            raise Doubt(self.doubt)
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
            raise Doubt(self.doubt)
        misses = self.near_misses(self.fitting)
        return next((binding for binding, miss in misses if miss.rule == "every-step"), None)

    def nothing(self) -> Unrecognised:
        if self.shaped:
            called = self.candidate.bind(self.shaped).description
            return Unrecognised(
                f"It returns the right shapes, but no known formula's values.\nIt was called as {called}."
            )
        if self.effort == self.whole_effort:
            return Unrecognised("Its parameters and attributes could not be matched with a cell's arrays.")
        # Most errors come of a wrong guess, and say nothing about the code.
        raised = f" {exception_text(self.error)}" if self.error and len(self.messages) == 1 else ""
        return Unrecognised(f"Called in each of the usual ways, it returns no state that was recognised.{raised}")


def _containers(candidate: Candidate) -> list[str]:
    if candidate.only_container:
        return [candidate.only_container]
    if "torch" in candidate.libraries:
        return ["tensors"] if candidate.takes_only_tensors else ["tensors", "arrays"]
    return ["arrays"] if "numpy" in candidate.libraries else ["arrays", "lists"]


def exactly(candidate: Candidate) -> Binding | None:
    """The binding under which a function is right, if it has one."""
    entry, container = entry_point(candidate.code), _containers(candidate)[0]
    listed = schemes.bindings(replace(entry.settled, container=container), entry.slots, None)
    return _Prober(candidate).exact(listed)


def _listed(candidate: Candidate, entries: list[EntryPoint], only: str | None) -> Iterator[Binding]:
    kinds = _containers(candidate)
    for entry in entries:
        for binding in schemes.bindings(entry.settled, entry.slots, only):
            yield from (replace(binding, container=kind) for kind in kinds)


def probe(candidate: Candidate, entries: list[EntryPoint]) -> Subject:
    """Names guide the search, and never decide it: if they lead nowhere, it starts again without them."""
    prober, asked = _Prober(candidate), candidate.settings.variant
    blind = [entry.without_names() for entry in entries if candidate.is_last_resort and len(entry.slots) <= MOST_BLIND]
    for attempt in (entries, [entry for entry in blind if entry not in entries]):
        found = prober.decide(_listed(candidate, attempt, asked))
        if not found:
            continue
        fit, subject = candidate.fitted(found)
        # A loop that never carries its state, or that returns early, can look like a step, with time read as the batch.
        may_be_a_layer = found.variant != "layer" and (found.single or fit != Fit.RIGHT) and not asked
        if may_be_a_layer and has_loop(candidate.code, found.method):
            same_method = [entry for entry in attempt if entry.settled.method == found.method]
            batched = (each for each in _listed(candidate, same_method, "layer") if not each.single)
            if layer := prober.uncarried(batched):
                return candidate.fitted(layer)[1]
        return subject
    raise prober.nothing()
