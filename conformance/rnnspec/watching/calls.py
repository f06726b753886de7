"""Records a rehearsed call of a function or class, and judges it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rnnspec.loading.definitions import Place, function_in
from rnnspec.loading.heartbeat import Fatal, Heartbeat
from rnnspec.recording.graph import Node, ancestors, descendants
from rnnspec.recording.holders import Attribute, variables
from rnnspec.recording.operations import Given
from rnnspec.recording.recorder import Held, Recorder, recording
from rnnspec.recording.rewriting import rewritten_functions
from rnnspec.rehearsing.rehearsal import Rehearsal
from rnnspec.rehearsing.stage import Performed
from rnnspec.watching import losses
from rnnspec.watching.comparison import Outcome, Unjudgeable, check
from rnnspec.watching.findings import Finding, Reporter, names_in
from rnnspec.watching.forward import Fit, Reading, read_cells
from rnnspec.watching.handovers import given_claims, given_losses
from rnnspec.watching.lessons import Lesson
from rnnspec.watching.updates import applied_claims

SECONDS = 5.0
SELF = Attribute("self")


@dataclass
class _Scene:
    """A recording of some calls, with what could be reached before the first."""

    recorder: Recorder
    owner: Any
    shared: Mapping[str, Any]
    """The global variables."""
    arguments: dict[str, Any] = field(default_factory=dict)
    before: Held = field(default_factory=dict)

    def held(self) -> Held:
        return self.recorder.held_in(variables({**self.shared, **self.arguments, "self": self.owner}))

    def begin(self, arguments: dict[str, Any]) -> None:
        if not self.before:
            self.arguments = arguments
            self.before = self.held()

    def lesson(self, weights: Iterable[Node] = ()) -> Lesson:
        cells = self.recorder.episodes[0].cells
        carries = [each for each in self.recorder.loops.series.values() if each.is_recurrent and not each.is_forward]
        end = self.recorder.episodes[0].end or len(self.recorder.tape.nodes)
        return Lesson(self.recorder.tape, end, [*(each.matrix for each in cells), *weights], cells, carries)


def _is_of_zeros_and_ones(node: Node) -> bool:
    """Such as a one-hot input or an initial state, which the code may rely on."""
    return isinstance(node.operation, Given) and bool(np.isin(node.operation.value, (0, 1)).all())


@dataclass
class Take:
    """What one rehearsal showed."""

    rehearsal: Rehearsal
    readings: list[Reading]
    forward: Lesson
    backward: Lesson | None = None
    outcome: Outcome | Unjudgeable | None = None
    names: Mapping[Node, str] = field(default_factory=dict)

    @property
    def fit(self) -> Fit:
        return max(reading.fit for reading in self.readings)

    @property
    def shortfall(self) -> float:
        """The share of its gradients that are not right."""
        if isinstance(self.outcome, Outcome):
            return len(self.outcome.faulty) / len([*self.outcome.faulty, *self.outcome.right])
        return 2.0 if self.outcome or self.rehearsal.backward_function else 0.0


@dataclass
class _Studio:
    heartbeat: Heartbeat
    shared: Mapping[str, Any]
    seed: int

    def read(self, rehearsal: Rehearsal) -> Take:
        owner = self.heartbeat.enter(rehearsal.owner)
        with recording(SECONDS) as recorder:
            scene = _Scene(recorder, owner, self.shared)
            self.heartbeat.enter(rehearsal.chain, owner, scene.begin)
        weights = [node for node in scene.before.values() if not _is_of_zeros_and_ones(node)]
        lesson, used = scene.lesson(weights), {each for node in recorder.tape.nodes for each in node.operands}
        names = names_in(scene.before)
        unused = {
            node: names[node] for path, node in scene.before.items() if node not in used and path[0] not in self.shared
        }
        return Take(rehearsal, read_cells(lesson, names, unused), lesson)

    def differentiate(self, take: Take) -> None:
        rehearsal, owner = take.rehearsal, self.heartbeat.enter(take.rehearsal.owner)
        with recording(SECONDS) as recorder:
            scene = _Scene(recorder, owner, self.shared)
            forward: Performed = self.heartbeat.enter(rehearsal.forward, owner, scene.begin)
            outputs, between, turn = recorder.held_in(forward.result), scene.held(), len(recorder.tape.nodes)
            upstreams: list[Held] = []
            invented: list[dict[str, Held]] = []

            def note(arguments: dict[str, Any]) -> None:
                invented.append({name: recorder.held_in(value) for name, value in arguments.items()})

            calls: list[Performed] = self.heartbeat.enter(rehearsal.backward, owner, forward, note)
            results, after = recorder.held_in(calls[-1].result) if calls else outputs, scene.held()
        upstreams = [held[name] for held, call in zip(invented, calls) for name in call.made_up if held.get(name)]
        everything = scene.lesson(scene.before.values())
        if calls:
            backward = set(recorder.tape.nodes[turn:])
            made = [node for node in recorder.tape.nodes[:turn] if node.is_computed]
        else:
            errors = losses.errors_in(replace(everything, weights=[each.matrix for each in everything.cells]))
            backward = descendants(errors, recorder.tape.nodes)
            made = [*everything.products, *(output for output, _ in errors.values())]
        in_forward = ancestors(made)
        shown = ancestors(
            [
                *(node for node in made if node.is_product),
                *(node for node in outputs.values() if node.size > 1 and node not in backward),
            ]
        )
        arrays = {
            path: node
            for path, node in scene.before.items()
            if not (shown if path[0] in scene.arguments and calls else in_forward).isdisjoint(node.sources)
        }
        lesson = replace(scene.lesson(arrays.values()), kept=set(filter(_is_of_zeros_and_ones, arrays.values())))
        applied = applied_claims(lesson, scene.before, after, backward)
        rest = {path: node for path, node in arrays.items() if all(node is not claim.of for claim in applied)}

        def gradients_in(held: Held) -> Held:
            return {
                path: node
                for path, node in held.items()
                if node.shape
                and not backward.isdisjoint(node.sources)
                and all(node is not claim.result for claim in applied)
            }

        claims = [*applied, *given_claims(lesson, rest, gradients_in(results), {} if applied else gradients_in(after))]
        if not any(claim.of.size > max(claim.of.shape) for claim in claims):
            return
        take.backward = replace(lesson, weights=[*lesson.weights, *(claim.of for claim in applied)], claims=claims)
        take.names = names_in(scene.before)
        live = {path: node for path, node in outputs.items() if node in lesson.live}
        live |= {(SELF, *path): node for path, node in reversed(between.items()) if node in lesson.live}
        try:
            take.outcome = check(take.backward, self.seed, list(given_losses(upstreams, live)))
        except Unjudgeable as reason:
            take.outcome = reason

    def takes(self, rehearsals: Iterable[Rehearsal]) -> Iterator[Take]:
        for rehearsal in rehearsals:
            with rewritten_functions(), suppress(*SETBACKS):
                take = self.read(rehearsal)
                if take.readings:
                    self.differentiate(take)
                    yield take


SETBACKS = (Fatal,)


def _best(takes: Iterable[Take]) -> Take | None:
    """A call with other shapes does not excuse gradients of which some are right, since it may only hide the fault."""
    best: Take | None = None
    for take in takes:
        is_settled = (
            best and best.fit is Fit.RIGHT and best.shortfall < 1 and take.rehearsal.text != best.rehearsal.text
        )
        if not best or (not is_settled and (take.fit, take.shortfall) < (best.fit, best.shortfall)):
            best = take
        if is_settled or (best.fit is Fit.RIGHT and not best.shortfall):
            break
    return best


def judge_calls(
    code: Any, rehearsals: Iterable[Rehearsal], heartbeat: Heartbeat, target: str, owed: Collection[Place], seed: int
) -> tuple[list[Finding], BaseException | None]:
    """With what a backward pass raises, if none of its calls ran."""
    kind = code if isinstance(code, type) else type(code)
    functions = filter(None, map(function_in, [code, *vars(kind).values()]))
    shared: Mapping[str, Any] = next((function.__globals__ for function in functions), {})
    take = _best(_Studio(heartbeat, shared, seed).takes(rehearsals))
    if not take:
        return [], None
    reporter = Reporter(target, owed, f"watched in the call {take.rehearsal.text}")
    gradients = (
        take.outcome and take.backward and reporter.gradients(take.outcome, take.backward, take.readings, take.names)
    )
    return list(reporter.findings(take.readings, take.forward, gradients or None)), take.rehearsal.backward_problem
