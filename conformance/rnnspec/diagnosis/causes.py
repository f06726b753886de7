"""Finds the cause of a subject's failures, and confirms on fresh inputs that it explains them all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.cases.abilities import OPTION_RULES
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import HUGE, VARIED
from rnnspec.diagnosis.clues import UNEQUAL, Region, clues, region
from rnnspec.diagnosis.evidence import Evidence, fresh, gather, matching, outside
from rnnspec.diagnosis.near_misses import Altered
from rnnspec.diagnosis.odd_operations import HALVES
from rnnspec.diagnosis.randomness import RANDOM, is_random
from rnnspec.diagnosis.sentences import sentence
from rnnspec.diagnosis.shapes import shape_cause
from rnnspec.judging.rules import RULES
from rnnspec.judging.trials import Trial
from rnnspec.standard.pages import PLAIN
from rnnspec.standard.variants import MEANINGLESS

STATEFUL = ("no-history", "inputs-unchanged", "result-kept")
EXTREME = ("saturation", "large-logits")
OVERFLOW = "It overflows at large magnitudes, as `exp` does, although the true result is finite there."
INTEGERS = "It is right for floats, and wrong when the same numbers come as Python integers."
PARTIAL = "Some of the failures fit this, but not all: "
SMALL = 4000


@dataclass(frozen=True)
class Failure:
    original: Broken
    shrunk: Broken


@dataclass(frozen=True)
class Finding:
    cause: str | None = None
    rule: str | None = None
    """The rule that the cause breaks most directly."""
    observed: tuple[str, ...] = ()
    near_miss: Altered | None = None
    """The formula that the subject follows at every size, if the cause is one."""
    random: bool = False


def _remaining(trial: Trial, maker: CaseMaker, rules: list[str]) -> dict[str, Broken]:
    """What still fails when `trial`'s formula is taken as the truth."""
    found = {}
    for rule in rules:
        maker.start(f"confirm {rule}")
        for case in RULES[rule].cases(maker):
            try:
                broken = trial.attempt(case)
            except MEANINGLESS:
                continue
            if broken:
                found[rule] = broken
                break
        if rule in found and rule not in EXTREME:
            break
    return found


def _explains(near: Trial, broken: Broken) -> bool:
    try:
        return near.attempt(broken.case.call(broken.index)) is None
    except MEANINGLESS:
        return False


def _overflowed(broken: Broken | None) -> bool:
    if broken and broken.got is not None and broken.expected is not None:
        return not np.isfinite(broken.got[broken.expected.excludes(broken.got)]).all()
    return broken is not None and (isinstance(broken.error, ArithmeticError) or "math domain" in str(broken.error))


def _lesser_cause(trial: Trial, maker: CaseMaker, rule: str, broken: Broken) -> str | None:
    """The cause of a failure that only special inputs show."""
    maker.start("overflow")
    if rule in EXTREME and _overflowed(broken) and _overflowed(trial.attempt(maker.case(HUGE, 16))):
        return OVERFLOW
    if broken.case.options.integers:
        as_floats = replace(broken.case, options=replace(broken.case.options, integers=False))
        return None if trial.attempt(as_floats) else INTEGERS
    return None


@dataclass
class _Search:
    """For the cause of failures that are about values or shapes."""

    trial: Trial
    maker: CaseMaker
    failures: list[Failure]
    rules: list[str]
    """Those on which to confirm a cause."""
    partial: str | None = None
    """A cause that explains some of the failures, and so is not the diagnosis."""

    def confirmed(self, altered: Altered) -> tuple[Altered, dict[str, Broken]]:
        """With what still fails. Fresh cases may show the same mistake in outputs that the evidence did not."""
        remaining = _remaining(replace(self.trial, variant=altered), self.maker, self.rules)
        cases = [
            broken.case for broken in remaining.values() if broken.kind == "value" and broken.case.named("upstream")
        ]
        wrong = altered.wrong or frozenset()
        if more := set(outside(self.trial, self.trial.variant, gather(self.trial, cases))) - wrong:
            return self.confirmed(replace(altered, wrong=wrong | more))
        return altered, remaining

    def near_miss(self, evidence: Evidence) -> Finding | None:
        for match in matching(self.trial, evidence):
            altered, remaining = self.confirmed(match)
            near = replace(self.trial, variant=altered)
            lesser = [_lesser_cause(near, self.maker, rule, broken) for rule, broken in remaining.items()]
            # A failure at a size or with options that the confirming cases lack must be explained too.
            explained = remaining or self.maker.square or all(_explains(near, each.original) for each in self.failures)
            if all(lesser) and explained:
                cause = " ".join([sentence(altered, self.trial), *map(str, lesser)])
                return Finding(cause, altered.miss.rule, near_miss=None if self.maker.square else altered)
            self.partial = self.partial or sentence(altered, self.trial)
        return None

    def near_miss_in(self, where: Region) -> Finding | None:
        first, second = (fresh(self.maker, self.failures[0].shrunk.case, where.sizes) for _ in range(2))
        evidence = gather(self.trial, [first.call(0), first, second])
        for altered in matching(self.trial, evidence) if evidence and first.sizes.get("T", 1) < 9 else ():
            if all(_explains(replace(self.trial, variant=altered), each.original) for each in self.failures):
                said = sentence(altered, self.trial)
                return Finding(f"{where.condition}: {said[0].lower()}{said[1:]}", observed=(where.clue,))
        return None

    def half_precision(self, evidence: Evidence) -> Finding | None:
        values = [each[name] for _, each in evidence for name in self.trial.subject.abilities.outputs if name in each]
        for dtype in HALVES if self.trial.precision.name not in HALVES else ():
            half = PRECISIONS[dtype]
            held = all(np.array_equal(half.nearest(each), each) for each in values)
            if held and not _remaining(
                replace(self.trial, precision=half), replace(self.maker, precision=half), self.rules
            ):
                return Finding(f"Precision is lost: it computes in {dtype}. If that is meant, pass --dtype {dtype}.")
        return None

    def not_tanh(self) -> Finding | None:
        """If a sum gives the same wrong result when it all comes through the bias, the fault lies after the sum."""
        trial, state = self.trial, self.trial.variant.outputs("")[0].name
        case = self.maker.case(VARIED[:2], 64, {"T": 1, "N": 1})
        biases = [name for name in case.named("bias") if name not in trial.subject.abilities.zeros]
        plain = trial.variant.cell.name == PLAIN and case.named("recurrent") and not case.named("upstream")
        if not plain or not biases or state not in trial.subject.abilities.outputs or case.sizes.get("N", 1) > 1:
            return None
        sums = np.zeros_like(case.arrays[biases[0]])
        for name in case.named("bias"):
            sums = sums + case.arrays[name]
        for matrix, vector in zip(case.named("weights", "recurrent"), case.named("input", "state")):
            weights = case.arrays[matrix]
            by_column = trial.variant.operand(case.named("weights")[0]).shape[0] == "D"
            sums = sums + np.einsum(
                "bij,bj->bi",
                weights.swapaxes(1, 2) if by_column else weights,
                case.arrays[vector].reshape(len(case), -1),
            )
        alone = case.changed(
            {name: 0 * case.arrays[name] for name in case.named("input", "state", "bias")} | {biases[0]: sums}
        )
        if len(evidence := gather(trial, [case, alone])) < 2:
            return None
        got, again = (outputs[state].reshape(sums.shape) for _, outputs in evidence)
        error = float(np.abs(got - np.tanh(sums)).max())
        if not np.quantile(np.abs(got - again), 0.95) < min(error / 20, 1e-5) or error < 4e-6 + 6e-5 * (
            "four-decimals" in trial.variant.rules
        ):
            return None
        tolerant = replace(trial, precision=replace(trial.precision, activation_error=4 * error))
        if (error > 0.05 and "T" in case.sizes) or _remaining(tolerant, self.maker, self.rules):
            return None
        hint = " If that is meant, declare it with --activation-error." * (
            error < 0.02 and not trial.precision.activation_error
        )
        cause = "The right terms are added, but the result differs from tanh of their sum"
        return Finding(f"{cause}, by about {error:.1g}.{hint}")

    def run(self) -> Finding:
        trial, first = self.trial, self.failures[0]
        self.maker.start("diagnosis")
        usual = fresh(self.maker, first.shrunk.case, UNEQUAL)
        where = region(trial, self.maker, first.shrunk.case)
        shaped = [usual.call(0), *([fresh(self.maker, usual, where.sizes, 2)] if where else [usual.call(1)])]
        if cause := shape_cause(trial, shaped):
            return Finding(cause, "output-shape")
        if where:
            found = self.near_miss_in(where)
        elif evidence := gather(trial, [usual]):
            broken = first.original
            if broken.kind == "value" and broken.case.elements < SMALL and broken.case.sizes.get("T", 1) < 20:
                evidence += gather(trial, [broken.case.call(broken.index)])
            if trial.variant.is_layer and usual.named("upstream"):
                # One step rules out most near misses, at a third of the cost.
                evidence = gather(trial, [fresh(self.maker, usual, {**UNEQUAL, "T": 1}, 2)]) + evidence
            found = self.near_miss(evidence)
            if not found and not self.partial and next(outside(trial, trial.variant, evidence), None):
                found = self.half_precision(evidence) or self.not_tanh()
        else:
            self.maker = replace(self.maker, square=True)
            evidence = gather(trial, [fresh(self.maker, usual, UNEQUAL)])
            found = self.near_miss(evidence) if evidence else None
        observed = [where.clue] if where else []
        observed += [PARTIAL + self.partial] if self.partial else []
        maker = replace(self.maker, square=False)
        return found or Finding(observed=(*observed, *clues(trial, maker, first.original, first.shrunk)))


def diagnose(trial: Trial, maker: CaseMaker, failures: Mapping[str, Failure], applicable: list[str]) -> Finding:
    """A cause is given only if, with the others given, it accounts for every failure."""
    trial, maker = replace(trial, judged=set()), replace(maker, quick=True)
    first_rule, first = next(iter(failures.items()))
    if first.original.got is not None and is_random(trial, maker, first.original.case):
        return Finding(RANDOM, first_rule, random=True)
    stateful = [rule for rule in STATEFUL if rule in failures and failures[rule].shrunk.kind == "property"]
    causes = [failures[rule].shrunk.message for rule in stateful]
    rest = {rule: failure for rule, failure in failures.items() if rule not in stateful}
    if not rest or "no-history" in stateful:
        return Finding(" ".join(causes), stateful[0])
    lesser = {rule: _lesser_cause(trial, maker, rule, failure.original) for rule, failure in rest.items()}
    if all(lesser.values()):
        return Finding(" ".join([*dict.fromkeys(map(str, lesser.values())), *causes]), next(reversed(lesser)))
    apart = {"chunks", "combined-options", "autograd"} - (rest.keys() & {"autograd"})
    rules = [rule for rule in applicable if RULES[rule].refines_formula and rule not in apart]
    # The published cases add nothing to the other failures, and their inputs are not exact.
    unnamed = {rule: rest[rule] for rule in rest if not lesser[rule] and (rule != "published-cases" or len(rest) == 1)}
    if unnamed.keys() <= set(OPTION_RULES):
        # Each option has its own code, and so may have its own fault.
        findings = [_Search(trial, maker, [failure], [rule]).run() for rule, failure in unnamed.items()]
    else:
        findings = [_Search(trial, maker, list(unnamed.values()), rules).run()]
    named = [finding.cause for finding in findings if finding.cause]
    if len(named) < len(findings):
        partial = [f"{PARTIAL}{cause}" for cause in named]
        return Finding(observed=(*partial, *next(each.observed for each in findings if not each.cause)))
    named += [cause for cause in lesser.values() if cause and cause not in "".join(named)]
    return replace(findings[0] if findings else Finding(), cause=" ".join(dict.fromkeys([*named, *causes])))
