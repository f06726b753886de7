"""Compares the gradients that code claims with the true ones."""

import linecache
import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import ancestors
from rnnspec.recording.loops import clipped_by
from rnnspec.watching import losses
from rnnspec.watching.derivatives import Cut, Derivation, Truncation, gradient_of
from rnnspec.watching.doubts import doubt
from rnnspec.watching.lessons import Claim, Lesson
from rnnspec.watching.losses import Loss, Origin
from rnnspec.watching.replay import Replay

TOLERANCE = 1e-7
"""Of a whole gradient's length. Both sides are computed in float64, where right code agrees to about 1e-14."""
NOISE = 1e-13
"""What is left of a difference of two weights of order 1, in each element."""
UPHILL = 0.1
"""The cosine between a step and the gradient, above which the step is plainly the wrong way."""
TRUNCATES = re.compile(r"trunc|bptt_?(step|len|depth|limit|window)", re.I)
"""Code that leaves out only the first step has lost it by mistake, unless it has such a word."""


class Unjudgeable(Exception):
    """The argument says why, in a sentence."""


def factor(claimed: Array, true: Array, noise: float = 0.0) -> float | None:
    """What the true gradient was multiplied by, or None if the claimed one is no multiple of it."""
    length, slack = float(np.linalg.norm(claimed)), noise * claimed.size**0.5
    if not true.any() or length <= slack:
        return 1.0 if length <= slack and not true.any() else None
    scale = float(claimed @ true / (true @ true))
    return scale if np.linalg.norm(claimed - scale * true) <= TOLERANCE * length + slack else None


def _factor_beside_decay(claimed: Array, true: Array, weights: Array, noise: float = 0.0) -> float | None:
    """Any multiple of the weights themselves may be added to their gradient."""
    if (found := factor(claimed, true, noise)) or claimed.size < 3 or not weights.any() or not true.any():
        return found
    along = weights / np.linalg.norm(weights)
    return factor(claimed - (claimed @ along) * along, true - (true @ along) * along, noise)


@dataclass
class Comparison:
    """Of all the claims, against one loss."""

    replay: Replay
    loss: Loss
    truncation: Truncation | None = None

    def derivation(self) -> Derivation:
        return Derivation(self.replay, self.loss.seeds(self.replay), self.truncation, within=self.loss.within)

    @cached_property
    def true(self) -> dict[Claim, Array]:
        gradients = self.derivation().gradients()
        return {claim: gradient_of(claim.of, gradients) for claim in self.replay.lesson.claims}

    def step(self, claim: Claim) -> Array:
        return np.ravel(np.nan_to_num(self.replay.value(claim.result) - self.replay.value(claim.of)))

    @cached_property
    def factors(self) -> dict[Claim, list[float | None]]:
        """For each of a claim's offers."""
        found = {}
        for claim, true in self.true.items():
            weights, offers = np.ravel(self.replay.value(claim.of)), self.replay.lesson.offers[claim]
            found[claim] = [
                _factor_beside_decay(each.value(self.replay.values), true[each.part], weights[each.part])
                for each in offers
            ]
            found[claim] += [_factor_beside_decay(self.step(claim), true, weights, NOISE)] if claim.is_applied else []
        return found

    def is_uphill(self, claim: Claim) -> bool:
        if not claim.is_applied:
            return False
        step, true = self.step(claim), self.true[claim]
        return bool(step @ true > UPHILL * np.linalg.norm(step) * np.linalg.norm(true))


@dataclass
class Outcome:
    comparison: Comparison
    claims: list[Claim]
    """Those that stand, of the guesses."""
    wrong: list[Claim]
    """They are not the gradient."""
    backwards: list[Claim] = field(default_factory=list)
    """They are the gradient, and are applied or given with the wrong sign."""
    rescaled: list[Claim] = field(default_factory=list)
    """They are given times a number that is not one of the sizes."""
    fits: Loss | None = None
    """Another loss than the one that the code computes, whose gradients these are."""

    @property
    def faulty(self) -> list[Claim]:
        return [*self.wrong, *self.backwards, *self.rescaled]

    @property
    def right(self) -> list[Claim]:
        return [claim for claim in self.claims if claim not in self.faulty]


def _settled(lesson: Lesson, right: Collection[Claim]) -> list[Claim]:
    """Pairs each gradient with one array: by its name, else by being right, else in order."""
    claims = [claim for claim in lesson.claims if not claim.is_guess]
    guesses = [claim for claim in lesson.claims if claim.is_guess]
    on_the_way = ancestors(
        (each for claim in lesson.claims for each in claim.result.operands), lesson.live.__contains__
    )
    for guess in sorted(guesses, key=lambda claim: claim not in right):
        is_free = all(guess.of is not claim.of and guess.result is not claim.result for claim in claims)
        is_right_elsewhere = any(guess.result is claim.result for claim in right)
        if is_free and (guess in right or not (is_right_elsewhere or guess.result in on_the_way)):
            claims.append(guess)
    return [claim for claim in lesson.claims if claim in claims]


def _replay(lesson: Lesson, seed: int | None) -> Replay:
    replay = Replay(lesson, seed)
    offers = [offer.node for claim in lesson.claims for offer in lesson.offers[claim]]
    replay.run([*offers, *(node for claim in lesson.claims for node in (claim.of, claim.result))], keep=lesson.in_cell)
    return replay


@dataclass
class Checker:
    lesson: Lesson
    seed: int | None
    given: Sequence[Loss] = ()

    @cached_property
    def replay(self) -> Replay:
        return _replay(self.lesson, self.seed)

    @cached_property
    def second_replay(self) -> Replay:
        return _replay(self.lesson, (self.seed or 0) + 1)

    def _truncations(self) -> Iterator[Truncation]:
        lesson = self.lesson
        reach, steps = lesson.reach, lesson.length
        files = {spot.file for loop in lesson.loops for spot in loop.site.spots}
        is_meant = any(TRUNCATES.search(line) for file in files for line in linecache.getlines(file))
        for length in (reach, reach + 1):
            if 2 <= length < steps - (not is_meant):
                yield from (Truncation(cut, length) for cut in Cut if cut is not Cut.PASSES)
        if lesson.joints:
            yield Truncation(Cut.PASSES, reach)

    def _outcome(self, loss: Loss, truncation: Truncation | None) -> Outcome:
        comparison = Comparison(self.replay, loss, truncation)
        again = (
            Comparison(self.second_replay, loss, truncation)
            if any(claim.of.size == 1 for claim in self.lesson.claims)
            else None
        )
        scales: dict[Claim, float] = {}
        for claim, factors in comparison.factors.items():
            # One number is a multiple of any other, so its factor must also be the same with other weights.
            others = again.factors[claim] if again and claim.of.size == 1 and self.seed is not None else factors
            for one, other in zip(factors, others):
                if one and other and np.isclose(one, other, rtol=1e3 * TOLERANCE, atol=0):
                    scales.setdefault(claim, one)
        claims = _settled(self.lesson, scales.keys())
        scales = {claim: scale for claim, scale in scales.items() if claim in claims}
        outcome = Outcome(comparison, claims, [claim for claim in claims if claim not in scales])
        uphill = [claim for claim in scales if comparison.is_uphill(claim)]
        # A caller who gives the error as target less output adds every step.
        outcome.backwards = [] if loss.origin is Origin.GIVEN and len(uphill) == len(scales) else uphill
        raw = {claim: self._raw_scale(comparison, claim) for claim in scales if comparison.true[claim].any()}
        self._compare_scales(outcome, {claim: scale for claim, scale in raw.items() if scale and claim.of.size > 1})
        return outcome

    def _raw_scale(self, comparison: Comparison, claim: Claim) -> float | None:
        """The factor on a gradient as it was worked out, before any learning rate."""
        offers = self.lesson.offers[claim]
        return comparison.factors[claim][len(offers) - 1] if offers else None

    def _compare_scales(self, outcome: Outcome, scales: dict[Claim, float]) -> None:
        """All gradients have one scale, except that some may be means over a size. Each update has its own sign."""
        values = list(scales.values())
        usual = max(values, key=lambda scale: (sum(np.isclose(scale, values)), np.isclose(scale, 1)), default=1.0)
        for claim, scale in scales.items():
            ratio = abs(scale / usual)
            if scale * usual < 0 and not claim.is_applied:
                outcome.backwards.append(claim)
            elif not np.isclose(max(ratio, 1 / ratio), self._counts).any() and self._is_scaled_wrongly(claim):
                outcome.rescaled.append(claim)

    def _is_scaled_wrongly(self, claim: Claim) -> bool:
        """A gradient may be clipped by its norm. One that is applied may hold its learning rate, but no term twice."""
        if not claim.is_applied:
            scaling = ancestors([claim.result], lambda node: node.function in (np.multiply, np.divide))
            is_clipped = any(each.size == 1 and each in self.lesson.live for node in scaling for each in node.operands)
            return not is_clipped
        sums = ancestors([self.lesson.gradient(claim).node], lambda node: node.function is np.add)
        terms = [each for node in sums for each in node.operands if each in self.lesson.live]
        return len(set(terms)) < len(terms)

    @cached_property
    def _counts(self) -> list[int]:
        """What a mean may be taken over: the steps, the axes of the outputs, and their products."""
        lesson = self.lesson
        of_weights = {claim.of.shape for claim in lesson.claims if claim.is_applied}
        shapes = {node.shape for node in lesson.claimed & lesson.live} - of_weights
        sizes = {1, *(size for shape in shapes for size in (*shape, math.prod(shape)))}
        return [size * steps for size in sizes for steps in (1, max(lesson.length, 1))]

    def _best(self, candidates: Sequence[Loss]) -> Outcome | None:
        """The first that leaves nothing wrong, or else the one that leaves least."""
        outcomes = []
        for loss in candidates:
            outcomes.append(self._outcome(loss, None))
            if outcomes[-1].right and not outcomes[-1].faulty:
                return outcomes[-1]
        if not outcomes:
            return None
        best = min(outcomes, key=lambda outcome: (len(outcome.wrong), -len(outcome.right)))
        likely = [each.comparison.loss for each in outcomes if len(each.wrong) == len(best.wrong)]
        for truncation in self._truncations() if best.wrong else ():
            for loss in likely if best.right else likely[:3]:
                outcome = self._outcome(loss, truncation)
                if not outcome.faulty:
                    return outcome
                outcomes.append(outcome)
        return min(outcomes, key=lambda outcome: (len(outcome.wrong), outcome.comparison.truncation is None))

    def _is_of_last_step(self, stated: Outcome) -> bool:
        """A program may print only its last step's loss."""
        lasts = (Comparison(self.replay, loss).true for loss in losses.implied(self.lesson, slice(-1, None)))
        return any(all(factor(last[claim], true) for claim, true in stated.comparison.true.items()) for last in lasts)

    def outcome(self) -> Outcome:
        computed = list(losses.computed(self.lesson))
        stated = self._best([*self.given, *computed])
        is_known = stated and stated.comparison.loss.origin is not Origin.GIVEN and len(stated.right) > 1
        if stated and (is_known or not stated.faulty):
            return stated
        implied = self._best(list(losses.implied(self.lesson)))
        if stated and stated.comparison.loss.origin is Origin.COMPUTED:
            if implied and not implied.wrong:
                return implied if self._is_of_last_step(stated) else replace(stated, fits=implied.comparison.loss)
            return stated
        if implied and len(implied.wrong) < len(stated.wrong if stated else implied.claims):
            return implied
        if stated and (stated.right or stated.comparison.loss.origin is Origin.GIVEN):
            return stated
        raise Unjudgeable("It computes no loss, and its gradients are not those of a usual one.")


def check(lesson: Lesson, seed: int, given: Sequence[Loss] = ()) -> Outcome | Unjudgeable:
    try:
        return _check(lesson, seed, given)
    except Unjudgeable as reason:
        return reason


def _clips_its_error(lesson: Lesson) -> bool:
    start = ancestors((loop.products[0] for loop in lesson.loops), lambda node: node not in lesson.in_cell)
    return any(map(clipped_by, start & lesson.live))


def _check(lesson: Lesson, seed: int, given: Sequence[Loss]) -> Outcome:
    outcome = Checker(lesson, seed, given).outcome()
    if outcome.faulty and _clips_its_error(lesson):
        with suppress(Unjudgeable):
            clipped = Checker(replace(lesson, keeps_clips=True), seed, given).outcome()
            outcome = min(outcome, clipped, key=lambda each: (len(each.wrong), len(each.faulty)))
    if not outcome.faulty:
        return outcome
    loss = outcome.comparison.loss
    if reason := doubt(lesson, outcome.faulty, loss.seeds(outcome.comparison.replay), loss.upstreams):
        raise Unjudgeable(reason)
    if not all(np.isfinite(true).all() for true in outcome.comparison.true.values()):
        raise Unjudgeable("Its forward pass overflows with weights of order 1.")
    # Choices that the code made by its values hold only for its own weights.
    if lesson.tape.decisions and not (own := Checker(lesson, None, given).outcome()).faulty:
        return own
    return outcome
