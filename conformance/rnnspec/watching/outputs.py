"""Checks that what a watched call returns is made from its last step, and from each step once."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rnnspec.recording.graph import Node, ancestors, descendants
from rnnspec.recording.holders import MOST_ITEMS, Path, name_of
from rnnspec.rehearsing.recipes import FORWARD, Plan
from rnnspec.watching.findings import Objection
from rnnspec.watching.forward import Reading
from rnnspec.watching.lessons import Lesson


@dataclass(frozen=True)
class Output:
    """One array of a result, or a list with an array for each step."""

    name: str
    arrays: list[Node]

    @property
    def sources(self) -> set[Node]:
        return {source for array in self.arrays for source in array.sources}

    @property
    def size(self) -> int:
        return sum(array.size for array in self.arrays)


def _paths(result: Any) -> Iterator[Path]:
    """A pair of states is taken apart."""
    if not isinstance(result, tuple) or hasattr(result, "_fields"):
        yield ()
        return
    for at, item in enumerate(result):
        is_pair = isinstance(item, tuple) and len(item) == 2
        yield from [(at, 0), (at, 1)] if is_pair else [(at,)]


def _outputs_in(result: Any, held: Mapping[Path, Node]) -> Iterator[Output]:
    """A collection of unlike arrays is a private cache. `held` has the result's arrays."""
    for start in _paths(result):
        inside = {path[len(start) :]: node for path, node in held.items() if path[: len(start)] == start}
        is_flat = all(not path or (len(path) == 1 and isinstance(path[0], int)) for path in inside)
        if is_flat and len({node.shape for node in inside.values()}) == 1 and len(inside) < MOST_ITEMS:
            yield Output(f"result{name_of(start)}" if start else "The result", list(inside.values()))


@dataclass(frozen=True)
class Returned:
    """What the last recorded call gave back, and what it was given."""

    outputs: Sequence[Output]
    held: Collection[Node]
    """Every array in the result, private ones too."""
    inputs: Collection[Node]
    initial_states: Collection[Node]
    is_sequence: bool


def returned_by(result: Any, held: Mapping[Path, Node], given: Mapping[Path, Node], plan: Plan) -> Returned:
    """`held` has the result's arrays, and `given` those of the arguments, by the parameters' names."""
    roles = {slot.name: recipe.role for slot, recipe in plan.recipes.items() if slot.parent == FORWARD}
    inputs, states = (
        {node.original for path, node in given.items() if roles.get(path[0]) == role} for role in ("input", "state")
    )
    return Returned(list(_outputs_in(result, held)), list(held.values()), inputs, states, plan.is_sequence)


@dataclass
class _Steps:
    """The steps of the one cell in a recording."""

    reading: Reading
    lesson: Lesson

    @cached_property
    def after_first(self) -> set[Node]:
        return descendants([each.products[0] for each in self.reading.loop.series], self.lesson.tape.nodes)

    @cached_property
    def after_last(self) -> set[Node]:
        return descendants([each.products[-1] for each in self.reading.loop.series], self.lesson.tape.nodes)

    @cached_property
    def states(self) -> set[Node]:
        """The new value of each state, at every step."""
        assert self.reading.unit
        models = [total.node for total in self.reading.unit.states.values() if total.node]
        kinds = {(each.site, each.function, each.shape) for each in models}
        return {node for node in self.after_first if (node.site, node.function, node.shape) in kinds}

    @property
    def state_size(self) -> int:
        return max(node.size for node in self.states)

    def is_stale(self, output: Output) -> bool:
        return not self.after_first.isdisjoint(output.sources) and self.after_last.isdisjoint(output.sources)

    def is_readout_of_states(self, output: Output) -> bool:
        """Of them alone. The name tutorial reads out the old state joined to the input, and means to."""
        since = ancestors(output.sources, lambda node: node in self.after_first and node not in self.states)
        vectors = [each for node in since if node.is_product for each in node.operands if each in self.after_first]
        return bool(vectors) and all(self.after_first.issuperset(each.sources) for each in vectors)


def _objections(returned: Returned, steps: _Steps) -> Iterator[Objection]:
    hands_back_arguments = any(node.original in returned.inputs for node in returned.held)
    for output in returned.outputs:
        are_states = output.sources <= steps.states
        is_one_state = output.size <= steps.state_size
        if steps.is_stale(output) and output.size > 1 and steps.is_readout_of_states(output):
            yield Objection(f"{output.name} is read out from earlier states, and does not depend on the last step.")
        if not returned.is_sequence:
            continue  # Its new state was fed back, and it may return the old one too.
        if are_states and len(output.sources) == 1 and output.size > 2 * steps.state_size:
            yield Objection(f"{output.name} repeats the state of one step, in place of each step's own.")
        if are_states and steps.is_stale(output) and is_one_state:
            yield Objection(f"{output.name} is the state of an earlier step, and not of the last.")
        if {each.original for each in output.sources} <= set(returned.initial_states) and not hands_back_arguments:
            yield Objection(f"{output.name} is an initial state, and not a final one.")


def objection_to(returned: Returned, readings: Sequence[Reading], lesson: Lesson) -> Objection | None:
    """With several cells, as in a decoder or two directions, a result need not come from the last step of each."""
    if len(readings) != 1 or not readings[0].unit:
        return None
    steps = _Steps(readings[0], lesson)
    if not steps.states:
        return None
    sources = {source for node in returned.held for source in node.sources}
    returns_states = any(output.sources & steps.states for output in returned.outputs)
    is_whole = len(returned.held) < MOST_ITEMS
    if returned.is_sequence and returns_states and is_whole and steps.after_last.isdisjoint(sources):
        return Objection("The last step is computed and thrown away: only earlier states are returned.", "every-step")
    return next(_objections(returned, steps), None)
