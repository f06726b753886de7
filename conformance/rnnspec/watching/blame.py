"""Finds the line at which a backward pass first goes wrong, and the cause."""

import ast
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnspec.judging.results import SourceLine
from rnnspec.recording.graph import Node, ancestors, in_order
from rnnspec.recording.sites import Spot
from rnnspec.watching.comparison import Outcome, factor
from rnnspec.watching.elements import GRID, Element, along, bottlenecks
from rnnspec.watching.evidence import Evidence
from rnnspec.watching.lessons import Claim
from rnnspec.watching.naming import assigned, loop_at, source_line, statement_at, statements_in
from rnnspec.watching.repairs import SLOPES, Repair, Workshop

FIRST_FALSE = "What goes into this line is right, and what comes out is not the gradient of anything."
_TANH, _SIGMOID = np.tanh(GRID), 1 / (1 + np.exp(-GRID))
SLOPE_CURVES = [slope(values) for _, slope in SLOPES.values() for values in (GRID, _TANH, _SIGMOID)]
"""What a right helper for a slope computes, from an activation's result or from its argument."""


@dataclass(frozen=True)
class Blame:
    cause: str
    lines: tuple[SourceLine, ...] = ()


def _line(spot: Spot) -> SourceLine:
    return source_line(spot.file, spot.line)


def _statement(node: Node) -> tuple[object, ...]:
    spots = node.site.spots
    return (statement_at(spots[0]), *spots[1:]) if spots else ()


def _latest(node: Node) -> Node:
    return max(node.sources, key=lambda each: each.index)


def _lines_of(*nodes: Node) -> tuple[SourceLine, ...]:
    return tuple(dict.fromkeys(_line(node.site.spots[0]) for node in nodes if node.site.spots))


@dataclass
class _Inquiry:
    outcome: Outcome
    names: Mapping[Node, str]

    def __post_init__(self) -> None:
        self.lesson = self.outcome.comparison.replay.lesson
        self.evidence = Evidence(self.outcome.comparison)

    @cached_property
    def users(self) -> dict[Node, list[Node]]:
        """Gathers are looked through."""
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in in_order(self.lesson.claimed):
            for operand in node.operands if not node.is_gather else ():
                for each in {operand, *operand.sources}:
                    users[each].append(node)
        return users

    def _gradient(self, claim: Claim) -> Node:
        """What the code took for the gradient, before any optimiser."""
        offers = self.lesson.offers(claim)
        return offers[-1].node if offers else claim.result

    def _must_be_true(self, node: Node) -> bool:
        """A value that is only on its way to a gradient has one use, in a function of each element."""
        users = self.users[node]
        return len(set(map(_statement, users))) != 1 or any(not user.function for user in users) or node.is_product

    def _chain(self, first: Node, region: set[Node]) -> list[Node]:
        chain = [first]
        while not self._must_be_true(chain[-1]) or (
            chain[-1].function and _statement(self.users[chain[-1]][0]) == _statement(chain[-1])
            if self.users[chain[-1]]
            else False
        ):
            following = [each for each in self.users[chain[-1]] if each in region and chain[-1] in each.operands]
            if not following or (
                following[-1].function in (np.add, np.subtract) and _statement(following[-1]) != _statement(chain[-1])
            ):
                break
            chain.append(following[-1])
        return in_order(
            ancestors(
                chain[-1:], lambda each: each in region and each in self.evidence.carrying and each.index >= first.index
            )
        )

    def _spot(self, node: Node) -> Spot:
        """A helper that gives true values to another caller is not at fault itself."""
        spots = node.site.spots
        right = {
            each.site.spots for each in self.evidence.meanings if each.site is not node.site and not each.is_gather
        }
        for depth, spot in enumerate(spots[:-1]):
            if not any(other[: depth + 1] == spots[: depth + 1] for other in right):
                return spot
        return spots[-1]

    def _alias(self, node: Node) -> SourceLine | None:
        """The line that only passes a value on, under a name that this node's statement uses."""
        spot = node.site.spots[0]
        used = {ast.unparse(each) for each in ast.walk(statement_at(spot) or ast.Pass()) if isinstance(each, ast.Name)}
        computing = {each.site.spots[0].line for each in self.lesson.claimed if each.site.spots and not each.is_gather}
        computing |= {other.line for each in self.lesson.claimed for other in each.site.spots[1:]}
        for statement in sorted(statements_in(spot.file), key=lambda each: -each.lineno):
            target = assigned(statement)
            if spot.code.co_firstlineno <= statement.lineno < spot.line and target and ast.unparse(target) in used:
                used.discard(ast.unparse(target))
                value = getattr(statement, "value", None)
                is_copy = isinstance(value, ast.Name) or (
                    isinstance(value, ast.Call) and "copy" in ast.unparse(value.func)
                )
                if is_copy and statement.lineno not in computing:
                    return source_line(spot.file, statement.lineno)
        return None

    def _line_of_factor(self, slope: Node, user: Node) -> SourceLine:
        """A slope's helper is at fault unless it is a right one, which was then given the wrong value."""
        spots, depth = slope.site.spots, len(slope.site.spots) - len(user.site.spots)
        if depth <= 0:
            return _line(spots[0])
        top = Element(slope, 0)
        roots = list(
            bottlenecks(
                top,
                lambda each: (
                    each.node.site.spots[-len(spots) + 1 :] != spots[1:] or len(each.node.site.spots) < len(spots)
                ),
            )
        )
        is_right = bool(roots) and any(np.allclose(along(top, roots[-1], GRID), curve) for curve in SLOPE_CURVES)
        return _line(spots[depth] if is_right else spots[0])

    def _line_of(self, repair: Repair) -> SourceLine:
        node, culprit = repair.node, repair.culprit and _latest(repair.culprit)
        if culprit and culprit.site.spots:
            if culprit not in self.evidence.carrying:
                return self._line_of_factor(culprit, node)
            if alias := self._alias(node):
                return alias
            users = self.users[culprit]
            is_used_rightly = any(user in self.evidence.meanings for user in users)
            if not is_used_rightly and (len(set(map(_statement, users))) > 1 or repair.is_of_culprit):
                return _line(self._spot(culprit))
        return _line(self._spot(node))

    def _of_false_value(self, region: set[Node]) -> Blame | None:
        carrying = in_order(region & self.evidence.carrying)
        if not carrying:
            return None
        chain = self._chain(carrying[0], region)
        if repair := Workshop(self.evidence, chain, self.names).repair():
            return Blame(repair.cause, (self._line_of(repair),))
        made = [node for node in chain if not node.is_gather] or chain
        factors = [
            each
            for node in made
            for each in node.operands
            if each in region and each not in self.evidence.carrying and each.function
        ]
        lines = tuple(
            dict.fromkeys(
                [
                    *(_line(self._spot(node)) for node in made),
                    *(self._line_of_factor(each, made[0]) for each in factors),
                ]
            )
        )
        return Blame(FIRST_FALSE if len(lines) == 1 else FIRST_FALSE.replace("this line", "these lines"), lines)

    def _of_seed(self, region: set[Node]) -> Blame:
        """Nothing on the way is true, so the backward pass is wrong from its start."""
        starts = [
            node
            for node in in_order(region)
            if node.function and any(each not in self.lesson.active for each in node.operands)
        ]
        loss = self.outcome.comparison.loss
        where = (
            f" on line {loss.start.site.spots[0].line}"
            if loss.start and loss.start.site.spots and not loss.name
            else ""
        )
        return Blame(f"The backward pass does not start from the gradient of the loss{where}.", _lines_of(*starts[:1]))

    def _of_true_value(self, claim: Claim) -> Blame:
        """Its gradient is made of true values, but not of the right ones."""
        gradient, comparison = self._gradient(claim), self.outcome.comparison
        value = np.ravel(comparison.replay.value(gradient))
        if not comparison.true[claim].any():
            return Blame(f"{claim.name} is given a gradient, but the loss does not depend on it.")
        if not value.any() or gradient not in self.lesson.live:
            return Blame(f"The gradient of {claim.name} is always zero.")
        if value.size == claim.of.size and factor(value, np.ravel(comparison.true[claim].reshape(claim.of.shape).T)):
            return Blame(f"The gradient of {claim.name} is transposed.", _lines_of(_latest(gradient)))
        meaning = self.evidence.meanings.get(gradient, {})
        own = [claim.of, *claim.of.sources]
        if any(each in meaning for each in own):
            terms = [
                node
                for node in ancestors([gradient], lambda each: each.function is np.add or each.is_gather)
                if node.function and node in self.lesson.live
            ]
            if len(terms) < 2:
                return Blame(
                    f"The gradient of {claim.name} holds one step's share; the shares of all steps should be added up.",
                    _lines_of(_latest(gradient)),
                )
            return Blame(
                f"The gradient of {claim.name} leaves out some of its uses, as when a loop misses a step.",
                self._loop_around(_latest(gradient)),
            )
        other = next((each.name for each in self.lesson.claims if each.of in meaning), None)
        if other:
            is_computed = any(of in own for each in self.evidence.meanings.values() for of in each)
            line = _lines_of(_latest(claim.result if is_computed else gradient))
            return Blame(f"{claim.name} is given the gradient of {other}.", line)
        return Blame(f"The gradient of {claim.name} is added up from the wrong values.", _lines_of(_latest(gradient)))

    def _loop_around(self, node: Node) -> tuple[SourceLine, ...]:
        """Only if every gradient that the loop adds up is short, so that the loop is at fault and not one line."""
        inside = [
            claim
            for claim in self.lesson.claims
            if _latest(self._gradient(claim)).site.spots[1:] == node.site.spots[1:]
        ]
        if len([claim for claim in inside if claim in self.outcome.wrong]) < 2:
            return ()
        for spot in node.site.spots:
            if loop := loop_at(spot):
                return (source_line(spot.file, loop.lineno),)
        return ()

    def blame(self) -> Blame:
        wrong = self.outcome.wrong
        region = ancestors(map(self._gradient, wrong), self.evidence.is_false)
        if found := self._of_false_value(region):
            return found
        if region and not self.evidence.meanings:
            return self._of_seed(region)
        return self._of_true_value(wrong[0])


def _listed(claims: Sequence[Claim]) -> str:
    return ", ".join(claim.name for claim in claims)


def blame(outcome: Outcome, names: Mapping[Node, str]) -> Blame:
    if outcome.wrong:
        found = _Inquiry(outcome, names).blame()
        if outcome.fits and (start := outcome.comparison.loss.start):
            cause = f"These are the gradients of {outcome.fits.name}, and not of the loss on line {start.site.spots[0].line}."
            return Blame(cause, found.lines)
        return found
    claims = outcome.backwards or outcome.rescaled
    lines = _lines_of(*(_latest(claim.result) for claim in claims))
    if outcome.rescaled and not outcome.backwards:
        return Blame(f"The gradient of {_listed(claims)} is multiplied by a number that the others are not.", lines[:1])
    if claims[0].is_applied:
        return Blame(
            f"The update of {_listed(claims)} goes up the gradient, so it raises the loss.",
            lines if len(lines) == 1 else (),
        )
    return Blame(f"The gradient of {_listed(claims)} has the wrong sign.", lines[:1])
