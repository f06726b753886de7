"""Finds the cause of wrong gradients, and its line."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from rnnspec.recording.graph import Node, ancestors, in_order, latest
from rnnspec.recording.operations import SUMS
from rnnspec.watching.comparison import Outcome, factor
from rnnspec.watching.evidence import Evidence
from rnnspec.watching.false_values import Trail
from rnnspec.watching.lessons import Claim, Lesson
from rnnspec.watching.pointing import Blame, Pointer, at_loop_around, own_lines


def _listed(claims: Sequence[Claim]) -> str:
    return ", ".join(claim.name for claim in claims) if len(claims) < 4 else "the weights"


def _goes_forward(lesson: Lesson, forward: set[Node]) -> Blame | None:
    """Whether each carry is made from a later step's values than the one before."""

    def step_read(before: Node, carry: Node) -> int:
        made = ancestors([carry], lambda node: node.index > before.index)
        read = [source for node in made for each in node.operands for source in each.sources if source in forward]
        return max((lesson.steps.get(each, 0) for each in read), default=0)

    for loop in lesson.loops:
        steps = [step_read(*pair) for pair in pairwise(loop.products[:4])]
        if len(steps) > 1 and all(0 < earlier < later for earlier, later in pairwise(steps)):
            cause = "The backward pass goes from the first step to the last; it should go from the last to the first."
            return Blame(cause, at_loop_around(loop.products[0]))
    return None


class _Inquiry:
    def __init__(self, outcome: Outcome, names: Mapping[Node, str]) -> None:
        self.outcome, self.names, self.evidence = outcome, names, Evidence(outcome.comparison)
        self.lesson, self.pointer = self.evidence.lesson, Pointer(self.evidence)

    def _region(self, claims: Sequence[Claim]) -> set[Node]:
        return ancestors((self.lesson.gradient(claim).node for claim in claims), self.evidence.is_false)

    def of_wrong(self) -> Blame:
        """A fault on the way to a cell's own matrix spoils most of the rest, so it is looked for first."""
        evidence, wrong = self.evidence, self.outcome.wrong
        matrices = {cell.matrix.original for cell in self.lesson.cells}
        if found := _goes_forward(self.lesson, evidence.forward):
            return found
        for region in map(self._region, ([claim for claim in wrong if claim.of.original in matrices], wrong)):
            if carrying := in_order(region & evidence.carrying):
                return Trail(evidence, region, self.names).blame(carrying[0])
        return self._of_start(region) if region and not evidence.meanings else self._of_true_value(wrong[0])

    def _of_start(self, region: set[Node]) -> Blame:
        """Nothing on the way is true."""
        given = [
            node for node in in_order(region) if node.function and not self.lesson.active.issuperset(node.operands)
        ]
        loss = self.outcome.comparison.loss
        where = f" on line {loss.start.site.spots[0].line}" if loss.start and not loss.name else ""
        lines = tuple(map(self.pointer.at, given[:1])) if loss.start else ()
        return Blame(f"The backward pass does not start from the gradient of the loss{where}.", lines)

    def _of_true_value(self, claim: Claim) -> Blame:
        """Its gradient is made of true values, but not of the right ones."""
        evidence, true, offer = self.evidence, self.outcome.comparison.true[claim], self.lesson.gradient(claim)
        value, own = offer.value({offer.node: evidence.replay.value(offer.node)}), {claim.of, *claim.of.sources}
        made, applied = own_lines(latest(offer.node)), own_lines(latest(claim.result))
        if not true.any():
            return Blame(f"{claim.name} is given a gradient, but the loss does not depend on it.")
        if value.size == true.size and factor(value, np.ravel(true.reshape(claim.of.shape).T)):
            return Blame(f"The gradient of {claim.name} is transposed.", made if offer.positions is None else applied)

        # If the right gradient was worked out, the fault is in what is done with it.
        truths = (truth for found in evidence.found.values() for truth in found)
        is_computed = any(truth.of in own and truth.use is None for truth in truths)
        meaning = evidence.meanings.get(offer.node, {})
        others = [each.name for each in self.lesson.claims if each.of in meaning and own.isdisjoint(meaning)]
        if others:
            return Blame(f"{claim.name} is given the gradient of {others[0]}.", applied if is_computed else made)
        if is_computed and claim.is_applied:
            return Blame(f"The gradient of {claim.name} is worked out rightly, but something else is applied.", applied)
        return self._of_sum(claim, is_of_its_shares=not own.isdisjoint(meaning))

    def _of_sum(self, claim: Claim, is_of_its_shares: bool) -> Blame:
        evidence, total, subject = self.evidence, self.lesson.gradient(claim).node, f"The gradient of {claim.name}"
        sums = ancestors([total], lambda each: each in evidence.backward and (each.function in SUMS or each.is_gather))
        is_one_term = sum(not each.is_gather for each in sums) < 2 and latest(total) in evidence.backward
        if is_one_term and (is_of_its_shares or total in evidence.zero):
            cause = f"{subject} holds one step's share; the shares of all steps should be added up."
            return Blame(cause, own_lines(latest(total)))
        if not evidence.replay.value(total).any():
            return Blame(f"{subject} is always zero.")
        if not is_of_its_shares:
            return Blame(f"{subject} is added up from the wrong values.", own_lines(latest(total)))
        # One short gradient may have lost a step by an `if`, but several share their loop's fault.
        lines = at_loop_around(latest(total)) if self.outcome.wrong[1:] else ()
        return Blame(f"{subject} leaves out some of its uses, as when a loop misses a step.", lines)

    def of_scale(self) -> Blame:
        """They are the gradients, but for their sign or a factor."""
        evidence, claims = self.evidence, self.outcome.backwards or self.outcome.rescaled
        gradient, lines = self.lesson.gradient(claims[0]).node, own_lines(*(latest(each.result) for each in claims))
        rest = [self.lesson.gradient(each).node for each in self.outcome.right]
        usual = next((evidence.scale(each) for each in rest if each in evidence.meanings), 1.0)
        if gradient in evidence.meanings and (evidence.scale(gradient) * usual < 0 or not self.outcome.backwards):
            lines = (self.pointer.at(latest(evidence.first_at_scale(gradient, evidence.scale(gradient)))),)
        cause = f"The gradient of {_listed(claims)} is multiplied by a number that the others are not."
        if self.outcome.backwards and claims[0].is_applied:
            cause = f"The update of {_listed(claims)} goes up the gradient, so it raises the loss. A sign is wrong."
        elif self.outcome.backwards:
            cause = f"The gradient of {_listed(claims)} has the wrong sign."
        return Blame(cause, lines if len(lines) == 1 else ())


def blame(outcome: Outcome, names: Mapping[Node, str]) -> Blame:
    inquiry, start = _Inquiry(outcome, names), outcome.comparison.loss.start
    if outcome.fits and outcome.fits.start and start:
        cause = f"The backward pass does not start from the gradient of the loss on line {start.site.spots[0].line}."
        cause += f" It starts from that of {outcome.fits.name}, with the targets that are used here."
        return Blame(cause, (inquiry.pointer.at(outcome.fits.start),))
    return inquiry.of_wrong() if outcome.wrong else inquiry.of_scale()
