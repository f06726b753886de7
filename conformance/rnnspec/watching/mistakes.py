"""Holds one unit's formula to the standard's, and tells a mistake from a departure that may be meant."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from rnnspec.diagnosis.near_misses import Tag
from rnnspec.recording.graph import Node, in_order
from rnnspec.watching import matching
from rnnspec.watching.standards import Standard
from rnnspec.watching.terms import Atom, Drive, Function, Offset, Recall, States, atoms_in
from rnnspec.watching.units import Unit

MIXED = "A unit is given the old state of another unit, row or step."
BROADCAST = "The recurrent product is one number, which all units share; each should have its own row of weights."
LOST = "The cell state is not carried from step to step: every step starts from zeros."
EXCHANGED = "The two states change places between one step and the next."


class Fit(IntEnum):
    RIGHT = 0
    WRONG = 1
    DEPARTS = 2
    """It is no standard cell, and may be meant so."""


@dataclass(frozen=True)
class Match:
    fit: Fit
    standard: Standard
    """The one that it is, or is nearest to."""
    cause: str | None = None
    """What differs, if that is a known mistake."""
    node: Node | None = None
    """Where it differs."""
    rule: str = "formula"
    is_of_the_loop: bool = False
    """The fault is in how steps are chained, so it lies where the loop calls the step."""


def _kinds(states: States) -> Counter[object]:
    counted = (atom for atom in atoms_in(states) if not isinstance(atom, Offset | Drive))
    return Counter(atom.label if isinstance(atom, Function) else type(atom) for atom in counted)


def _gates(states: States) -> set[Atom]:
    return {atom for atom in atoms_in(states) if atom.label == "sigmoid"}


def _distance(states: States, standard: Standard) -> tuple[int, int]:
    own, theirs = _kinds(states), _kinds(standard.states)
    shared = set(map(matching.kind, atoms_in(states))) & set(map(matching.kind, atoms_in(standard.states)))
    return (own - theirs).total() + (theirs - own).total(), -len(shared)


def _exchanged(states: States) -> States:
    return dict(zip(states, reversed(list(states.values()))))


def _weights_in(gate: Function) -> set[Atom]:
    atoms = {atom for argument in gate.arguments for factors in argument.terms for atom in factors}
    return {atom for atom in atoms if isinstance(atom, Recall | Drive | Offset)}


@dataclass
class Matcher:
    unit: Unit
    standards: Sequence[Standard]
    unused: Mapping[Node, str]
    """The arrays that nothing reads, with their names."""

    @property
    def _has_spare_gate(self) -> bool:
        """The step computes more from the state than goes into the new one."""
        return self.unit.blocks > len(self.unit.rows)

    def _unused_like(self, weight: Atom) -> str | None:
        assert weight.node
        arrays = weight.node.operands if weight.node.is_product else [weight.node]
        shapes = {each.original.shape for each in arrays}
        return next((name for node, name in self.unused.items() if node.shape in shapes), None)

    def _of_shared_weights(self, standard: Standard) -> Match | None:
        """Each gate must have weights of its own. One bias may serve all, unless another lies unused."""
        users: dict[object, list[tuple[Atom, Function]]] = defaultdict(list)
        for gate in (atom for atom in atoms_in(self.unit.states) if isinstance(atom, Function)):
            for weight in sorted(_weights_in(gate), key=lambda each: each.name):
                users[weight.label].append((weight, gate))
        for uses in (each for each in users.values() if each[1:]):
            weight, spare = uses[0][0], self._unused_like(uses[0][0])
            if spare or not isinstance(weight, Offset):
                cause = f"Two gates use the same weights, {weight.name}" + (
                    f", and {spare} is unused." if spare else "."
                )
                later = in_order(filter(None, (gate.arguments[0].node for _, gate in uses)))[-1]
                return Match(Fit.WRONG if spare or self._has_spare_gate else Fit.DEPARTS, standard, cause, later)
        return None

    def _of_standard(self, standard: Standard, roles: matching.Roles) -> Match:
        if self.unit.is_mixed:
            return Match(Fit.WRONG, standard, MIXED)
        if self.unit.shares_its_rows:
            return Match(Fit.WRONG, standard, BROADCAST, self.unit.product)
        if shared := self._of_shared_weights(standard):
            return shared
        if len(set(roles.values())) < len(roles):
            fit = Fit.WRONG if self._has_spare_gate else Fit.DEPARTS
            return Match(fit, standard, "One gate is used where two different ones belong.", self.unit.repeated)
        return Match(Fit.RIGHT, standard)

    def _may_be_meant(self, near: Standard, standard: Standard) -> bool:
        assert near.miss
        if Tag.ANOTHER_ACTIVATION in near.miss.tags:
            return _gates(standard.states) <= _gates(near.states)  # A gate must lie between 0 and 1.
        has_no_input = not any(map(matching.is_input, atoms_in(self.unit.states)))
        lacks_a_gate = len(_gates(near.states)) < len(_gates(standard.states)) and not self._has_spare_gate
        return near.miss.could_be_meant or has_no_input or lacks_a_gate

    def match(self) -> Match:
        states = self.unit.states
        for standard in self.standards:
            if roles := matching.roles(states, standard.states):
                return self._of_standard(standard, roles)
        nearest = min(self.standards, key=lambda standard: _distance(states, standard))
        usual = [each for each in self.standards if each.activation == "tanh"]
        for standard in dict.fromkeys([*sorted(usual, key=lambda each: each is not nearest), nearest]):
            for near in standard.near_misses:
                if near.miss and matching.roles(states, near.states):
                    fit = Fit.DEPARTS if self._may_be_meant(near, standard) else Fit.WRONG
                    node = matching.differing_node(states, standard.states)
                    if self.unit.loses_a_state and len(states) < len(standard.states):
                        return Match(Fit.WRONG, standard, LOST, node, is_of_the_loop=True)
                    return Match(fit, standard, near.miss.cause, node, near.miss.rule)
        for standard in usual:
            if matching.roles(_exchanged(states), standard.states):
                return Match(Fit.WRONG, standard, EXCHANGED)
        found = Match(Fit.DEPARTS, nearest)
        if self._has_spare_gate and _kinds(states)[Recall] > 1:
            return replace(found, fit=Fit.WRONG, cause="A gate is computed and never used.")
        return found
