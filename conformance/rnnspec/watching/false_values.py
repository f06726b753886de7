"""Explains the first value of a backward pass that is made from true gradients and is not one itself."""

import ast
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnspec.recording.graph import Node, ancestors, in_order, latest
from rnnspec.recording.operations import SUMS, Gather
from rnnspec.watching import naming
from rnnspec.watching.comparison import factor
from rnnspec.watching.evidence import Evidence
from rnnspec.watching.pointing import Blame, Pointer, own_lines
from rnnspec.watching.repairs import Fault, Repair, Workshop


def _statement(node: Node) -> tuple[object, ...]:
    spots = node.site.spots
    return (naming.statement_at(spots[0]), *spots[1:]) if spots else ()


@dataclass
class Trail:
    evidence: Evidence
    region: set[Node]
    """The false values that reach a wrong gradient through no true one."""
    names: Mapping[Node, str]

    def __post_init__(self) -> None:
        self.lesson, self.pointer = self.evidence.lesson, Pointer(self.evidence)

    @cached_property
    def users(self) -> dict[Node, list[Node]]:
        """Gathers are looked through."""
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in in_order(self.lesson.claimed):
            for each in {one for operand in node.operands for one in (operand, *operand.sources)}:
                users[each] += [] if node.is_gather else [node]
        return users

    def _next_on_the_way(self, node: Node) -> Node | None:
        """A value that is only on its way to a gradient is used by one statement, element by element."""
        users = [each for each in self.users[node] if each in self.region and node in each.operands]
        if not users or len(set(map(_statement, self.users[node]))) > 1 or node.is_product or node.is_gather:
            return None
        is_same_statement = _statement(users[-1]) == _statement(node)
        return users[-1] if users[-1].function and (is_same_statement or users[-1].function not in SUMS) else None

    def _chain(self, first: Node) -> list[Node]:
        last = first
        while following := self._next_on_the_way(last):
            last = following
        carrying = self.region & self.evidence.carrying
        return in_order(ancestors([last], lambda each: each in carrying and each.index >= first.index))

    def blame(self, first: Node) -> Blame:
        workshop = Workshop(self.evidence, self._chain(first), self.names)
        if first.function is np.add and (found := self._of_terms(first)):
            return found
        for each in (workshop, *(Workshop(self.evidence, self._chain(node), self.names) for node in self._like(first))):
            if repair := each.repair():
                return self._of_part(repair, each) if repair.fault is Fault.PART else self._of_repair(repair)
        if first.is_gather:
            return self._of_join(first, workshop) if first.operands[1:] else self._of_slice(first)
        return self._of_unknown(workshop)

    def _like(self, first: Node) -> list[Node]:
        """The same fault at other steps. At one of them a repair may show nothing, as where the state is zero."""
        same = [node for node in in_order(self.region) if node.site is first.site and node.function is first.function]
        fresh = [
            node
            for node in same
            if not any(self.evidence.is_false(each) and each in self.evidence.carrying for each in node.operands)
        ]
        return [
            node
            for node in fresh
            if node is not first and node.is_product == first.is_product and node in self.evidence.carrying
        ][:2]

    def _of_unknown(self, workshop: Workshop) -> Blame:
        """No small change mends it. The fault is on one of its own lines, or in a factor that they use."""
        chain, unsure = workshop.chain, self.region - self.evidence.carrying
        slopes = [(each, node) for node in chain for each in node.operands if each in unsure and each.function]
        in_helpers = [self.pointer.at_helper(*each) for each in slopes]
        own = [*map(self.pointer.at, chain), *(self.pointer.at_factor(*each) for each in slopes)]
        lines = tuple(dict.fromkeys(filter(None, in_helpers))) or tuple(dict.fromkeys(own))
        where = "this line" if len(lines) == 1 else "one of these lines"
        return Blame(f"The gradient first goes wrong on {where}.", lines)

    def _of_slice(self, part: Node) -> Blame:
        users = [each for each in self.users[part] if part in each.operands][:1]
        lines = tuple(self.pointer.at_origin(user, user.operands.index(part)) for user in users)
        return Blame("It takes the wrong part of a gradient.", lines)

    def _of_join(self, joined: Node, workshop: Workshop) -> Blame:
        """Of the gates' gradients, side by side. If all but one are as they should be, that one is at fault."""
        assert isinstance(joined.operation, Gather)
        value, places = np.ravel(self.evidence.replay.value(joined)), joined.operation.put
        for whole in (np.ravel(each) for each in self.evidence.wholes.values() if each.shape == joined.shape):
            factors = [factor(value[each], whole[each]) for each in places]
            usual = max(factors, key=lambda one: sum(bool(one and each and np.isclose(one, each)) for each in factors))
            odd = [
                part for part, each in zip(joined.operands, factors) if not (usual and each and np.isclose(each, usual))
            ]
            if len(odd) == 1 and len(places) > 2 and joined.operands.count(odd[0]) == 1:
                name = workshop.name(odd[0]) or "One part"
                is_elsewhere_right = any(
                    user in self.evidence.meanings for user in self.users[odd[0]] if user.is_product
                )
                line = self.pointer.at(joined if is_elsewhere_right else odd[0])
                return Blame(f"{name} is not the gradient of its gate's sum.", (line,))
        return Blame("These are not the gradients that belong together, or not in their order.", own_lines(joined))

    def _of_terms(self, total: Node) -> Blame | None:
        """Both terms are true gradients, and their sum is not."""
        evidence, terms = self.evidence, total.operands
        if any(term not in evidence.meanings for term in terms):
            return None
        if shared := in_order(evidence.meanings[terms[0]].keys() & evidence.meanings[terms[1]].keys()):
            scales = [evidence.meanings[term][shared[0]] for term in terms]
            odd = in_order(map(evidence.first_at_scale, terms, scales))[-1]
            how = "has the wrong sign" if scales[0] * scales[1] < 0 else "is scaled differently from the rest"
            return Blame(f"This part of the gradient {how}.", (self.pointer.at(odd),))
        steps = [evidence.step(term) for term in terms]
        at = int(steps[1] > steps[0])
        if min(steps) and steps[0] != steps[1] and naming.is_carried(total, at):
            cause = f"{naming.operand_text(total, at)} is the gradient of a later step's value, not of this one's."
            return Blame(cause, (self.pointer.at_origin(total, at),))
        return None

    def _of_repair(self, repair: Repair) -> Blame:
        node, line = repair.node, self.pointer.at(repair.node)
        if repair.at is not None and repair.fault is Fault.FACTOR:
            line = self.pointer.at_factor(node.operands[repair.at], node)
        if repair.at is not None and repair.fault is Fault.UNFINISHED and self._is_always_misused(node, repair.at):
            line = self.pointer.at_origin(node, repair.at)
        return Blame(repair.cause, (line,))

    def _is_always_misused(self, node: Node, at: int) -> bool:
        """Then its variable is at fault. If only one statement scales it, the slope may as well belong there."""
        name = naming.operand_text(node, at)
        users = self.users[latest(node.operands[at])]
        alike = [each for each in users if name in (naming.operand_text(each, side) for side in (0, -1))]
        if any(each in self.evidence.meanings and each.function not in SUMS for each in alike):
            return False
        return node.is_product or len(set(map(_statement, alike))) > 1

    def _of_part(self, repair: Repair, workshop: Workshop) -> Blame:
        assert repair.of
        assert repair.at is not None
        evidence, whole, part = self.evidence, repair.of, repair.node.operands[repair.at]
        terms = in_order(ancestors([part], lambda each: whole in evidence.meanings.get(each, ())))
        dropped = [node for node, meaning in evidence.meanings.items() if whole in meaning and node not in terms]
        lost = {naming.variable_of(node) for node in dropped if node.index < part.index} - {None}
        subject = f"The gradient of {workshop.name(whole) or 'a value'} lacks"
        for term in terms:
            is_plain = term.site.spots and isinstance(naming.statement_at(term.site.spots[0]), ast.Assign)
            if is_plain and naming.variable_of(term) in lost and term.index > dropped[0].index:
                cause = f"{subject} a part: this line overwrites {naming.variable_of(term)}, and should add to it."
                return Blame(cause, (self.pointer.at(term),))
        carried = [term for term in terms if self._is_from_the_next_step(term, whole)]
        if not carried and whole in self.lesson.in_cell and not any(map(evidence.is_whole, dropped)):
            return Blame(f"{subject} the part that comes back from the next step.", (self.pointer.at(latest(part)),))
        culprit = self._sum_of(carried, terms) if carried and not lost else latest(part)
        user = next((each for each in self.users[culprit] if culprit in each.operands), None)
        is_carried = user and naming.is_carried(user, user.operands.index(culprit))
        line = (
            self.pointer.at_origin(user, user.operands.index(culprit))
            if user and is_carried
            else self.pointer.at(culprit)
        )
        return Blame(f"{subject} a part: one path back to it is left out.", (line,))

    def _sum_of(self, carried: list[Node], terms: list[Node]) -> Node:
        """The last of the terms that holds nothing but what is carried."""
        found = set(carried)
        for term in terms:
            parts = set(terms).intersection(term.operands)
            if parts and parts <= found:
                found.add(term)
        return in_order(found)[-1]

    def _is_from_the_next_step(self, term: Node, whole: Node) -> bool:
        steps = self.lesson.steps
        uses = [truth.use for truth in self.evidence.found[term] if truth.of is whole and truth.use]
        return any(use in self.lesson.in_cell and steps[use] > steps.get(whole, 0) for use in uses)
