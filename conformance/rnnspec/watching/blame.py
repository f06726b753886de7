"""Finds the statement at which a backward pass first goes wrong, and the cause."""

import ast
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnspec.judging.results import SourceLine
from rnnspec.recording.graph import Node, ancestors, in_order
from rnnspec.watching import naming
from rnnspec.watching.comparison import Outcome, factor
from rnnspec.watching.evidence import Evidence
from rnnspec.watching.lessons import Claim
from rnnspec.watching.pointing import Pointer, latest, own_lines
from rnnspec.watching.repairs import Fault, Repair, Workshop

SUMS = (np.add, np.subtract)


@dataclass(frozen=True)
class Blame:
    cause: str
    lines: tuple[SourceLine, ...] = ()


def _statement(node: Node) -> tuple[object, ...]:
    spots = node.site.spots
    return (naming.statement_at(spots[0]), *spots[1:]) if spots else ()


def _listed(claims: Sequence[Claim]) -> str:
    return ", ".join(claim.name for claim in claims) if len(claims) < 4 else "the weights"


class _Inquiry:
    def __init__(self, outcome: Outcome, names: Mapping[Node, str]) -> None:
        self.outcome, self.names, self.evidence = outcome, names, Evidence(outcome.comparison)
        self.lesson, self.pointer = self.evidence.lesson, Pointer(self.evidence)
        self.region = ancestors((self.lesson.gradient(claim).node for claim in outcome.wrong), self.evidence.is_false)
        """The false values that reach a wrong gradient through no true one."""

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

    def _of_false_value(self, first: Node) -> Blame:
        chain = self._chain(first)
        workshop = Workshop(self.evidence, chain, self.names)
        if first.function is np.add and (found := self._of_mismatched_terms(first)):
            return found
        if repair := workshop.repair():
            return self._of_part(repair, workshop) if repair.fault is Fault.PART else self._of_repair(repair)
        if first.is_gather and first.operands[1:]:
            return Blame("These are not the gradients that belong together, or not in their order.", own_lines(first))
        if first.is_gather and (user := next((each for each in self.users[first] if first in each.operands), None)):
            line = self.pointer.at_origin(user, user.operands.index(first))
            return Blame("It takes the wrong part of a gradient.", (line,))
        factors = [each for node in chain for each in node.operands if each in self.region - self.evidence.carrying]
        lines = [*map(self.pointer.at, chain), *(self.pointer.at_factor(each, first) for each in factors)]
        where = "this line" if len(set(lines)) == 1 else "these lines"
        return Blame(f"The gradient is right up to {where}, and wrong from there on.", tuple(dict.fromkeys(lines)))

    def _of_mismatched_terms(self, total: Node) -> Blame | None:
        """Both terms are true gradients, and their sum is not."""
        evidence, terms = self.evidence, total.operands
        if any(term not in evidence.meanings for term in terms):
            return None
        if evidence.meanings[terms[0]].keys() & evidence.meanings[terms[1]].keys():
            odd = max(map(evidence.first_at_its_scale, terms), key=lambda node: node.index)
            usual = next(
                evidence.scale(each)
                for each in terms
                if evidence.first_at_its_scale(each) is not odd or each is terms[-1]
            )
            how = (
                "has the wrong sign"
                if evidence.scale(odd) * usual < 0
                else "is multiplied by a number that the rest is not"
            )
            return Blame(f"This part of the gradient {how}.", (self.pointer.at(odd),))
        steps = [evidence.step(term) for term in terms]
        at = int(steps[1] > steps[0])
        if min(steps) and steps[0] != steps[1] and naming.is_carried(total, at):
            name = naming.operand_text(total, at) or "One term"
            return Blame(
                f"{name} is the gradient of a later step's value, not of this one's.",
                (self.pointer.at_origin(total, at),),
            )
        return None

    def _of_repair(self, repair: Repair) -> Blame:
        node, line = repair.node, self.pointer.at(repair.node)
        if repair.at is not None and repair.fault is Fault.FACTOR:
            line = self.pointer.at_factor(node.operands[repair.at], node)
        if repair.at is not None and repair.fault is Fault.UNFINISHED:
            # If only this statement uses the value, the slope may as well belong here.
            users = [each for each in self.users[latest(node.operands[repair.at])] if each.index >= node.index - 200]
            name = naming.operand_text(node, repair.at)
            alike = [
                each for each in users if name in (naming.operand_text(each, at) for at in range(len(each.operands)))
            ]
            is_used_rightly = any(each in self.evidence.meanings and each.function not in SUMS for each in alike)
            if not is_used_rightly and (len(set(map(_statement, alike))) > 1 or node.is_product):
                line = self.pointer.at_origin(node, repair.at)
        return Blame(repair.cause, (line,))

    def _of_part(self, repair: Repair, workshop: Workshop) -> Blame:
        assert repair.of
        assert repair.at is not None
        evidence, steps, part = self.evidence, self.lesson.steps, repair.node.operands[repair.at]
        terms = ancestors([part], lambda each: repair.of in evidence.meanings.get(each, ()))
        subject = f"The gradient of {workshop.name(repair.of) or 'a value'} lacks"
        dropped = [node for node, meaning in evidence.meanings.items() if repair.of in meaning and node not in terms]
        lost = {naming.variable_of(node) for node in dropped if node.index < part.index} - {None}
        for term in in_order(terms):
            is_plain = term.site.spots and isinstance(naming.statement_at(term.site.spots[0]), ast.Assign)
            if is_plain and naming.variable_of(term) in lost and term.index > dropped[0].index:
                cause = f"{subject} a part: this line overwrites {naming.variable_of(term)}, and should add to it."
                return Blame(cause, (self.pointer.at(term),))

        step = steps.get(repair.of, 0)

        def is_from_later(term: Node) -> bool:
            uses = [truth.use for truth in evidence.found[term] if truth.of is repair.of and truth.use]
            return any(use in self.lesson.in_cell and steps[use] > step for use in uses)

        carried = [term for term in in_order(terms) if is_from_later(term)]
        if not carried and repair.of in self.lesson.in_cell and not any(map(evidence.is_whole, dropped)):
            return Blame(f"{subject} the part that comes back from the next step.", (self.pointer.at(latest(part)),))
        culprit = carried[-1] if carried and not lost else latest(part)
        return Blame(f"{subject} a part: one path back to it is left out.", (self.pointer.at(culprit),))

    def _of_start(self) -> Blame:
        """Nothing on the way is true."""
        given = [
            node for node in in_order(self.region) if node.function and not self.lesson.active.issuperset(node.operands)
        ]
        start = self.outcome.comparison.loss.start
        where = f" on line {start.site.spots[0].line}" if start and not self.outcome.comparison.loss.name else ""
        lines = tuple(map(self.pointer.at, given[:1])) if start else ()
        return Blame(f"The backward pass does not start from the gradient of the loss{where}.", lines)

    def _of_true_value(self, claim: Claim) -> Blame:
        """Its gradient is made of true values, but not of the right ones."""
        evidence, true, offer = self.evidence, self.outcome.comparison.true[claim], self.lesson.gradient(claim)
        made, subject = latest(offer.node), f"The gradient of {claim.name}"
        value, own = offer.value({offer.node: evidence.replay.value(offer.node)}), {claim.of, *claim.of.sources}
        if not true.any():
            return Blame(f"{claim.name} is given a gradient, but the loss does not depend on it.")
        # If the right gradient was worked out, the fault is in what is done with it.
        is_computed = any(each.of in own and each.use is None for truths in evidence.found.values() for each in truths)
        if value.size == true.size and factor(value, np.ravel(true.reshape(claim.of.shape).T)):
            return Blame(
                f"{subject} is transposed.", own_lines(made if offer.positions is None else latest(claim.result))
            )
        meaning = evidence.meanings.get(offer.node, {})
        if other := next(
            (each.name for each in self.lesson.claims if each.of in meaning and own.isdisjoint(meaning)), None
        ):
            return Blame(
                f"{claim.name} is given the gradient of {other}.",
                own_lines(latest(claim.result) if is_computed else made),
            )
        terms = ancestors(
            [offer.node], lambda each: each in evidence.backward and (each.function in SUMS or each.is_gather)
        )
        is_one_term = sum(not each.is_gather for each in terms) < 2
        if is_one_term and made in evidence.backward and (offer.node in evidence.zero or not own.isdisjoint(meaning)):
            return Blame(
                f"{subject} holds one step's share; the shares of all steps should be added up.", own_lines(made)
            )
        if not value.any():
            return Blame(f"{subject} is always zero.")
        if own.isdisjoint(meaning):
            return Blame(f"{subject} is added up from the wrong values.", own_lines(made))
        # One short gradient may have lost a step by an `if`, but several share their loop's fault.
        lines = self.pointer.at_loop_around(made) if self.outcome.wrong[1:] else ()
        return Blame(f"{subject} leaves out some of its uses, as when a loop misses a step.", lines)

    def of_wrong(self) -> Blame:
        if carrying := in_order(self.region & self.evidence.carrying):
            return self._of_false_value(carrying[0])
        if self.region and not self.evidence.meanings:
            return self._of_start()
        return self._of_true_value(self.outcome.wrong[0])

    def of_scale(self) -> Blame:
        """They are the gradients, but for their sign or a factor."""
        evidence, claims = self.evidence, self.outcome.backwards or self.outcome.rescaled
        gradient, lines = self.lesson.gradient(claims[0]).node, own_lines(*(latest(each.result) for each in claims))
        rest = [self.lesson.gradient(each).node for each in self.outcome.right]
        usual = next((evidence.scale(each) for each in rest if each in evidence.meanings), 1.0)
        if gradient in evidence.meanings and (evidence.scale(gradient) * usual < 0 or not self.outcome.backwards):
            lines = (self.pointer.at(latest(evidence.first_at_its_scale(gradient))),)
        cause = f"The gradient of {_listed(claims)} is multiplied by a number that the others are not."
        if self.outcome.backwards and claims[0].is_applied:
            cause = f"The update of {_listed(claims)} goes up the gradient, so it raises the loss. A sign is wrong."
        elif self.outcome.backwards:
            cause = f"The gradient of {_listed(claims)} has the wrong sign."
        return Blame(cause, lines if len(lines) == 1 else ())


def blame(outcome: Outcome, names: Mapping[Node, str]) -> Blame:
    inquiry = _Inquiry(outcome, names)
    if not outcome.wrong:
        return inquiry.of_scale()
    found, start = inquiry.of_wrong(), outcome.comparison.loss.start
    if outcome.fits and outcome.fits.start and start:
        cause = f"The backward pass does not start from the gradient of the loss on line {start.site.spots[0].line}."
        cause += f" It starts from that of {outcome.fits.name}, with the targets that are used here."
        return Blame(cause, (inquiry.pointer.at(outcome.fits.start),))
    return found
