"""Records the calls of a rehearsal, and finds in them the lessons to judge."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.recording.graph import Node, ancestors, descendants
from rnnspec.recording.holders import Attribute, variables
from rnnspec.recording.operations import Given
from rnnspec.recording.recorder import Held, Recorder, recording
from rnnspec.rehearsing.rehearsal import Rehearsal
from rnnspec.rehearsing.stage import Performed
from rnnspec.watching import losses
from rnnspec.watching.handovers import given_claims, given_losses
from rnnspec.watching.lessons import Claim, Lesson
from rnnspec.watching.losses import Loss
from rnnspec.watching.updates import applied_claims

SECONDS = 5.0


def is_of_zeros_and_ones(node: Node) -> bool:
    """Such as a one-hot input or an initial state, which the code may rely on."""
    return isinstance(node.operation, Given) and bool(np.isin(node.operation.value, (0, 1)).all())


@dataclass
class Scene:
    """A recording of some calls, with what could be reached before the first."""

    recorder: Recorder
    owner: Any
    shared: Mapping[str, Any]
    """The global variables."""
    arguments: dict[str, Any] = field(default_factory=dict)
    before: Held = field(default_factory=dict)

    def held(self) -> Held:
        return self.recorder.held_in(variables({"self": self.owner, **self.arguments}, self.shared))

    def begin(self, arguments: dict[str, Any]) -> None:
        if not self.before:
            self.arguments = arguments
            self.before = self.held()

    def lesson(self, weights: Iterable[Node] = ()) -> Lesson:
        return Lesson.of(self.recorder, self.recorder.episodes[0], weights)


@contextmanager
def filming(rehearsal: Rehearsal, heartbeat: Heartbeat, shared: Mapping[str, Any]) -> Iterator[Scene]:
    owner = heartbeat.enter(rehearsal.owner)
    with recording(SECONDS) as recorder:
        yield Scene(recorder, owner, shared)


@dataclass
class RoundTrip:
    """A forward call and then the backward ones, or one call that does both."""

    scene: Scene
    outputs: Held
    """What the forward call returned, and then what it stored."""
    turn: int | None
    """The index of the backward calls' first node, if there are any."""
    invented: list[Held]
    """The arguments that were made up for the backward calls."""
    results: Held
    after: Held

    def _passes(self) -> tuple[list[Node], set[Node], set[Node]]:
        """The ends of the forward pass, the targets, and all of the backward pass."""
        lesson, nodes = self.scene.lesson(), self.scene.recorder.tape.nodes
        errors = losses.errors_in(lesson)
        targets = {source for _, target in errors.values() for source in target.sources}
        if self.turn is not None:
            return [node for node in nodes[: self.turn] if node.is_computed], targets, set(nodes[self.turn :])
        return [*lesson.products, *(output for output, _ in errors.values())], targets, descendants(errors, nodes)

    def _applied(self, lesson: Lesson) -> list[Claim]:
        """A call that trains may make its own weights, and may take more than one step."""
        episode = self.scene.recorder.episodes[0]
        found = [] if episode.end else applied_claims(lesson, self.scene.before, self.after, self.turn or 0)
        if not found and not episode.end:
            self.scene.recorder.end_episode()
        return found or applied_claims(lesson, episode.before, episode.after, self.turn or 0)

    def lesson(self) -> Lesson | None:
        """None unless it gives the gradient of a matrix."""
        ends, targets, backward = self._passes()
        forward = ancestors(ends) - (targets - ancestors(node for node in ends if node.is_product))
        arrays = {path: node for path, node in self.scene.before.items() if not forward.isdisjoint(node.sources)}
        lesson = replace(self.scene.lesson(arrays.values()), kept=set(filter(is_of_zeros_and_ones, arrays.values())))
        applied = self._applied(lesson)
        updated = {node for claim in applied for node in (claim.of, claim.result)}

        def gradients_in(held: Held) -> Held:
            made = {path: node for path, node in held.items() if not backward.isdisjoint(node.sources)}
            return {path: node for path, node in made.items() if node.shape and node not in updated}

        others = {path: node for path, node in arrays.items() if node not in updated}
        claims = applied + given_claims(others, gradients_in(self.results), {} if applied else gradients_in(self.after))
        if not any(claim.of.is_matrix for claim in claims):
            return None
        return replace(lesson, weights=[*lesson.weights, *(claim.of for claim in applied)], claims=claims)

    def losses(self, lesson: Lesson) -> list[Loss]:
        used = ancestors(claim.result for claim in lesson.claims)
        outputs = {path: node for path, node in self.outputs.items() if node in lesson.live}
        return list(given_losses(self.invented, used, outputs, lesson.tape))


def round_trip(rehearsal: Rehearsal, heartbeat: Heartbeat, shared: Mapping[str, Any]) -> RoundTrip:
    given: list[dict[str, Held]] = []
    with filming(rehearsal, heartbeat, shared) as scene:
        recorder = scene.recorder

        def note(arguments: dict[str, Any]) -> None:
            given.append({name: recorder.held_in(value) for name, value in arguments.items()})

        forward: Performed = heartbeat.enter(rehearsal.forward, scene.owner, scene.begin)
        returned = recorder.held_in(forward.result)
        latest_first = sorted(scene.held().items(), key=lambda item: -item[1].sources[-1].index)
        stored = {(Attribute("self"), *path): node for path, node in latest_first}
        turn = len(recorder.tape.nodes)
        calls: list[Performed] = heartbeat.enter(rehearsal.backward, scene.owner, forward, note)
        results, after = recorder.held_in(calls[-1].result) if calls else returned, scene.held()
    invented = [held[name] for held, call in zip(given, calls) for name in call.made_up if name in held]
    return RoundTrip(scene, returned | stored, turn if calls else None, invented, results, after)
