"""What a subject returned on a few cases, and the near misses that account for it."""

from collections.abc import Iterator
from typing import Any

from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import CONTRACTIVE, LOSSLESS, ORDINARY, SPARSE
from rnnspec.diagnosis.collection import near_misses
from rnnspec.diagnosis.near_misses import Altered, altered
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case, Sizes
from rnnspec.standard.variants import MEANINGLESS, Outputs, Variant

Evidence = list[tuple[Case, Outputs]]


def fresh(maker: CaseMaker, like: Case, sizes: Sizes, calls: int = 12) -> Case:
    """New numbers, with the options of `like`."""
    options: dict[str, Any] = like.options.differences(maker.subject.options)
    part = next((operand.part for operand in like.operands if operand.role == "upstream"), "")
    kinds = [ORDINARY, SPARSE] if sizes.get("T", 1) < 9 else [ORDINARY, CONTRACTIVE, LOSSLESS]
    return maker.case(kinds, calls, sizes, part, **options)


def gather(trial: Trial, cases: list[Case]) -> Evidence:
    """The cases on which the subject returns something of the right shape."""
    evidence: Evidence = []
    for case in cases:
        try:
            evidence.append((case, trial.run(case)))
        except Broken as broken:
            if broken.kind == "fatal":
                raise
    return evidence


def outside(trial: Trial, variant: Variant, evidence: Evidence) -> Iterator[str]:
    """The outputs that `variant` excludes, with every state carried from the start."""
    for case, outputs in evidence:
        saved = {name: outputs[name] for name in variant.named("saved") if name in outputs}
        for name, ball in variant.expected(case, trial.precision, saved).items():
            if name in outputs and (ball.mid.shape != outputs[name].shape or ball.excludes(outputs[name]).any()):
                yield name


def matching(trial: Trial, evidence: Evidence) -> Iterator[Altered]:
    """Each holds what the subject returned, and not because its balls are wide enough to hold the truth as well."""
    variant, subject = trial.variant, trial.subject
    wrong = frozenset(outside(trial, variant, evidence))
    truths: Evidence = []
    for case, outputs in evidence:
        balls = variant.expected(case, trial.precision, trial.saved(case))
        truths.append((case, {**outputs, **{name: ball.mid for name, ball in balls.items() if name in outputs}}))
    for miss in near_misses(variant, evidence[0][0], subject.options, subject.gate_order) if wrong else ():
        near = altered(variant, miss, wrong)
        try:
            fits = not next(outside(trial, near, evidence), None) and next(outside(trial, near, truths), None)
        except MEANINGLESS:
            continue
        if fits:
            yield near
