"""Holds a recorded recurrence to the standard."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum

from rnnspec.diagnosis.near_misses import Tag
from rnnspec.judging.results import SourceLine
from rnnspec.recording.graph import Node
from rnnspec.watching import matching, printing, terms
from rnnspec.watching.lessons import Lesson
from rnnspec.watching.naming import source_line
from rnnspec.watching.replay import Replay
from rnnspec.watching.standards import Standard, standards
from rnnspec.watching.terms import Atom, Drive, Function, Offset, Recall, State, Sum
from rnnspec.watching.units import Loop, Unit, loops_among, units_of

MIXED = "A unit is given the old state of another unit, row or step."


class Fit(IntEnum):
    RIGHT = 0
    WRONG = 1
    DEPARTS = 2
    """It is no standard cell, and may be meant so."""


@dataclass(frozen=True)
class Reading:
    loop: Loop
    fit: Fit
    standard: Standard
    """The one that it is, or is nearest to."""
    unit: Unit | None = None
    cause: str | None = None
    """What differs, if that is a known mistake."""
    rule: str = "formula"
    line: SourceLine | None = None

    @property
    def formulas(self) -> tuple[str, ...]:
        if self.fit is Fit.RIGHT or not self.unit:
            return ()
        own, standard = printing.lines(self.unit.states), self.standard.lines()
        return (
            "It computes:",
            *(f"    {line}" for line in own),
            f"The standard for {self.standard.title} is:",
            *(f"    {line}" for line in standard),
        )


def _line(unit: Unit, node: Node | None, innermost: bool = False) -> SourceLine | None:
    """In the function that holds the whole step, and not in a helper such as `sigmoid`."""
    if not node or not node.site.spots:
        return None
    state = next(iter(unit.states.values())).node or node
    stacks = [each.site.spots[::-1] for each in (node, unit.product, state)]
    depth = next((at for at, spots in enumerate(zip(*stacks)) if len(set(spots)) > 1), min(map(len, stacks)) - 1)
    spot = node.site.spots[0] if innermost else stacks[0][min(depth, len(stacks[0]) - 1)]
    return source_line(spot.file, spot.line)


def _differing_line(unit: Unit, standard: Standard) -> SourceLine | None:
    parts = [
        matching.difference(own, theirs)
        for own, theirs in zip(unit.states.values(), standard.states.values())
        if not matching.roles({State(0): own}, {State(0): theirs}) or True
    ]
    parts = [
        part
        for part, own, theirs in zip(parts, unit.states.values(), standard.states.values())
        if matching.form(own) != matching.form(theirs)
    ] or parts
    nodes = {part.node for part in parts if part.node}
    return _line(unit, min(nodes, key=lambda node: node.index)) if nodes else None


def _kinds(states: Mapping[State, Sum]) -> Counter[object]:
    atoms = {atom for total in states.values() for atom in total.atoms()}
    return Counter(
        atom.label if isinstance(atom, Function) else type(atom)
        for atom in atoms
        if not isinstance(atom, Offset | Drive)
    )


def _nearest(unit: Unit, candidates: Sequence[Standard]) -> Standard:
    own = _kinds(unit.states)

    def distance(standard: Standard) -> tuple[int, int]:
        theirs = _kinds(standard.states)
        shared = {matching.kind(atom) for atom in unit.atoms()} & {
            matching.kind(atom) for total in standard.states.values() for atom in total.atoms()
        }
        return (own - theirs).total() + (theirs - own).total(), -len(shared)

    return min(candidates, key=distance)


def _gates(states: Mapping[State, Sum]) -> set[Atom]:
    return {atom for total in states.values() for atom in total.atoms() if atom.label == "sigmoid"}


@dataclass
class _Judge:
    loop: Loop
    unit: Unit
    candidates: Sequence[Standard]
    unused: Mapping[Node, str]

    @property
    def has_spare_gate(self) -> bool:
        """The step computes more from the state than goes into the new one."""
        return self.unit.blocks > len({atom.label for atom in self.unit.atoms() if isinstance(atom, Recall)})

    def _spare(self, like: Atom) -> str | None:
        """The name of an array of the same shape that nothing uses."""
        shapes = (
            {each.original.shape for each in (like.node.operands if like.node.is_product else [like.node])}
            if like.node
            else set()
        )
        return next((name for node, name in self.unused.items() if node.shape in shapes), None)

    def _shared(self, standard: Standard, roles: matching.Roles) -> Reading | None:
        """Each gate must have weights of its own."""
        users: dict[object, list[Function]] = defaultdict(list)
        first: dict[object, Atom] = {}
        for gate in (atom for atom in self.unit.atoms() if isinstance(atom, Function)):
            for atom in {
                atom
                for factors in gate.arguments[0].terms
                for atom in factors
                if isinstance(atom, Recall | Drive | Offset)
            }:
                users[atom.label].append(gate)
                first.setdefault(atom.label, atom)
        reading = Reading(self.loop, Fit.WRONG, standard, self.unit)
        for label, gates in sorted(users.items(), key=lambda item: first[item[0]].name):
            atom, spare = first[label], self._spare(first[label])
            if len(gates) > 1 and (spare or not isinstance(atom, Offset)):
                cause = f"Two gates use the same weights, {atom.name}" + (
                    f", and {spare} is never used." if spare else "."
                )
                later = max(
                    (gate.arguments[0].node for gate in gates if gate.arguments[0].node), key=lambda node: node.index
                )
                fit = Fit.WRONG if spare or self.has_spare_gate else Fit.DEPARTS
                return replace(reading, fit=fit, cause=cause, line=_line(self.unit, later))
        if len(set(roles.values())) < len(roles):
            fit = Fit.WRONG if self.has_spare_gate else Fit.DEPARTS
            return replace(
                reading,
                fit=fit,
                cause="One gate is used where two different ones belong.",
                line=_twice(self.unit, roles),
            )
        return None

    def _may_be_meant(self, near: Standard, standard: Standard) -> bool:
        assert near.miss
        if Tag.ANOTHER_ACTIVATION in near.miss.tags:
            return _gates(standard.states) <= _gates(near.states)  # A gate must lie between 0 and 1.
        has_no_input = not any(
            isinstance(atom, Drive) or getattr(atom, "is_entry", False) for atom in self.unit.atoms()
        )
        has_fewer_gates = _kinds(near.states)[Recall] < _kinds(standard.states)[Recall] and len(
            _gates(near.states)
        ) < len(_gates(standard.states))
        return near.miss.could_be_meant or has_no_input or (has_fewer_gates and not self.has_spare_gate)

    def reading(self) -> Reading:
        unit = self.unit
        for standard in self.candidates:
            if roles := matching.roles(unit.states, standard.states):
                if unit.is_mixed:
                    return Reading(self.loop, Fit.WRONG, standard, unit, MIXED)
                return self._shared(standard, roles) or Reading(self.loop, Fit.RIGHT, standard, unit)
        nearest = _nearest(unit, self.candidates)
        for standard in sorted(self.candidates, key=lambda each: (each.activation != "tanh", each is not nearest)):
            for near in standard.near_misses if standard.activation == "tanh" or standard is nearest else ():
                if near.miss and matching.roles(unit.states, near.states):
                    fit = Fit.DEPARTS if self._may_be_meant(near, standard) else Fit.WRONG
                    return Reading(
                        self.loop, fit, standard, unit, near.miss.cause, near.miss.rule, _differing_line(unit, standard)
                    )
        fit = Fit.WRONG if self.has_spare_gate and _kinds(unit.states)[Recall] > 1 else Fit.DEPARTS
        cause = "A gate is computed and never used." if fit is Fit.WRONG else None
        return Reading(self.loop, fit, nearest, unit, cause, line=_differing_line(unit, nearest))


def _twice(unit: Unit, roles: matching.Roles) -> SourceLine | None:
    """Two lines use the gate, and either may be the wrong one."""
    return None


def _readings(
    loop: Loop, replay: Replay, names: Mapping[Node, str], candidates: Sequence[Standard], unused: Mapping[Node, str]
) -> Iterator[Reading]:
    """The worst unit's, for each vector that may be the state."""
    for series in loop.series:
        with suppress(terms.TooLong, RecursionError):
            units = [
                unit
                for unit in units_of(loop, series, replay, names)
                if any(isinstance(atom, Recall) for atom in unit.atoms())
            ]
            readings = [_Judge(loop, unit, candidates, unused).reading() for unit in units]
            yield from sorted(readings, key=lambda each: each.fit)[-1:]


def read_cells(
    lesson: Lesson, names: Mapping[Node, str], unused: Mapping[Node, str], cells: Collection[str] = ()
) -> list[Reading]:
    """One for each loop. `cells` are the only ones that it may be, if any are given."""
    candidates = [each for each in standards() if not cells or each.cell.name in cells]
    replay, found = Replay(lesson, None), []
    for loop in loops_among(lesson.cells, lesson.tape.nodes):
        best = Reading(loop, Fit.DEPARTS, candidates[0])
        for reading in _readings(loop, replay, names, candidates, unused):
            if not best.unit or reading.fit < best.fit:
                best = reading
            if best.fit is Fit.RIGHT:
                break
        found.append(best)
    return found
