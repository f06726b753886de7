"""Judges a function or class by the rehearsal that makes most sense of it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from rnnspec.loading.definitions import Place, function_in
from rnnspec.loading.heartbeat import Fatal, Heartbeat
from rnnspec.recording.graph import Node
from rnnspec.recording.holders import names_in
from rnnspec.recording.rewriting import functions_around, rewritten_functions
from rnnspec.rehearsing.rehearsal import Rehearsal
from rnnspec.watching import intentions, outputs
from rnnspec.watching.comparison import Outcome, Unjudgeable, check
from rnnspec.watching.findings import Finding, Objection, Reporter
from rnnspec.watching.forward import Reading, read_cells
from rnnspec.watching.lessons import Lesson
from rnnspec.watching.mistakes import Fit
from rnnspec.watching.scenes import filming, is_of_zeros_and_ones, round_trip

NO_VERDICT = 2.0
"""A shortfall that is worse than any share of wrong gradients."""


@dataclass
class Take:
    """What one rehearsal showed."""

    rehearsal: Rehearsal
    readings: list[Reading]
    forward: Lesson
    backward: Lesson | None = None
    outcome: Outcome | Unjudgeable | None = None
    names: Mapping[Node, str] = field(default_factory=dict)
    objection: Objection | None = None

    @property
    def fit(self) -> Fit:
        return max(reading.fit for reading in self.readings)

    @property
    def is_plainly_wrong(self) -> bool:
        """Its one state's formula is a near miss, which no other way of calling it can mend."""
        first = self.readings[0]
        return (
            first.fit is Fit.WRONG
            and bool(first.match.node and first.unit and len(first.unit.states) == 1)
            and len(self.rehearsal.feeds) < 2
        )

    @property
    def shortfall(self) -> float:
        """The share of its gradients that are not right."""
        if isinstance(self.outcome, Outcome):
            return len(self.outcome.faulty) / len(self.outcome.claims)
        return NO_VERDICT if self.outcome or self.rehearsal.backward_function else 0.0


@dataclass
class _Studio:
    heartbeat: Heartbeat
    shared: Mapping[str, Any]
    functions: list[FunctionType]
    """Those that a call may reach."""
    seed: int

    def _read(self, rehearsal: Rehearsal) -> Take:
        with filming(rehearsal, self.heartbeat, self.shared) as scene:
            calls = self.heartbeat.enter(rehearsal.chain, scene.owner, scene.begin)
            result = calls[-1].result
            returned = outputs.returned_by(result, scene.recorder.held_in(result), scene.before, rehearsal.plan)
            if not scene.recorder.episodes[0].cells and len(calls) == 1:
                # A backward pass shows which matrix was meant to carry a state.
                self.heartbeat.enter(rehearsal.backward, scene.owner, calls[0])
        lesson = scene.lesson(node for node in scene.before.values() if not is_of_zeros_and_ones(node))
        names, used = names_in(scene.before), {each for node in lesson.tape.nodes for each in node.operands}
        own = [node for path, node in scene.before.items() if path[0] not in self.shared]
        unused = {node: names[node] for node in own if node not in used}
        take = Take(rehearsal, read_cells(lesson, names, unused), lesson)
        if take.readings and take.fit is Fit.RIGHT:
            by_names = intentions.objection_to(take.readings, unused)
            take.objection = by_names or outputs.objection_to(returned, take.readings, lesson)
        return take

    def _differentiate(self, take: Take) -> None:
        trip = round_trip(take.rehearsal, self.heartbeat, self.shared)
        take.backward, take.names = trip.lesson(), names_in(trip.scene.before)
        if take.backward:
            take.outcome = check(take.backward, self.seed, trip.losses(take.backward))

    def takes(self, rehearsals: Iterable[Rehearsal]) -> Iterator[Take]:
        for rehearsal in rehearsals:
            take = None
            with rewritten_functions(self.functions), suppress(Fatal):
                take = self._read(rehearsal)
                if take.readings:
                    self._differentiate(take)
            if take and take.readings:
                yield take


def _best(takes: Iterable[Take]) -> Take | None:
    """A call with other shapes does not excuse gradients of which some are right, since it may only hide the fault."""
    best: Take | None = None
    for take in takes:
        if best and best.fit is Fit.RIGHT and best.shortfall < 1 and take.rehearsal.text != best.rehearsal.text:
            break
        is_shorter = best and best.backward and take.backward and take.backward.length < best.backward.length
        if is_shorter:
            continue  # One step alone shows no fault in what is carried.
        if not best or (take.fit, take.shortfall) < (best.fit, best.shortfall):
            best = take
        if best.is_plainly_wrong or (best.fit is Fit.RIGHT and not best.shortfall):
            break
    return best


def judge_calls(
    code: Any, rehearsals: Iterable[Rehearsal], heartbeat: Heartbeat, target: str, owed: Collection[Place], seed: int
) -> tuple[list[Finding], BaseException | None]:
    """With what a backward pass raises, if none of its calls ran."""
    kind = code if isinstance(code, type) else type(code)
    functions = filter(None, map(function_in, [code, *vars(kind).values()]))
    shared: Mapping[str, Any] = next((function.__globals__ for function in functions), {})
    take = _best(
        _Studio(heartbeat, shared, functions_around(code, *getattr(code, "__dict__", {}).values()), seed).takes(
            rehearsals
        )
    )
    if not take:
        return [], None
    reporter, gradients = Reporter(target, owed, f"watched in the call {take.rehearsal.text}"), None
    if take.outcome and take.backward:
        gradients = reporter.gradients(take.outcome, take.backward, take.readings, take.names)
    findings = list(reporter.findings(take.readings, take.forward, gradients))
    if take.objection:
        findings.append(reporter.objected(take.objection, take.readings[0], take.forward))
    return findings, take.rehearsal.backward_problem
