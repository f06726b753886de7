"""What a subject returned on a few cases, and the near misses that account for it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from rnnspec.arithmetic.balls import Ball
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import CONTRACTIVE, LOSSLESS, ORDINARY, SPARSE
from rnnspec.diagnosis.collection import near_misses
from rnnspec.diagnosis.near_misses import Altered, NearMiss, Tag, altered
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case, Sizes
from rnnspec.standard.cells import gradient_of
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


def _excluded(balls: Mapping[str, Ball], outputs: Outputs) -> Iterator[str]:
    for name, ball in balls.items():
        if name in outputs and (ball.mid.shape != outputs[name].shape or ball.excludes(outputs[name]).any()):
            yield name


def outside(trial: Trial, variant: Variant, evidence: Evidence) -> Iterator[str]:
    """The outputs that `variant` excludes, with every state carried from the start."""
    for case, outputs in evidence:
        saved = {name: outputs[name] for name in variant.named("saved") if name in outputs}
        yield from _excluded(variant.expected(case, trial.precision, saved), outputs)


def _holds(near: Altered, trial: Trial, evidence: Evidence) -> bool:
    return not any(any(_excluded(near.changed(case, trial.precision, got), got)) for case, got in evidence)


def matching(trial: Trial, evidence: Evidence) -> Iterator[Altered]:
    """Each holds what the subject returned, and not because its balls are wide enough to hold the truth as well."""
    variant, subject = trial.variant, trial.subject
    wrong = frozenset(outside(trial, variant, evidence))
    if not wrong:
        return
    carries = {gradient_of(name) for name in variant.named("state", "memory")} & set(evidence[0][1])
    truths: Evidence = []
    for case, outputs in evidence:
        balls = variant.expected(case, trial.precision, trial.saved(case))
        truths.append((case, {**outputs, **{name: ball.mid for name, ball in balls.items() if name in outputs}}))
    misses: Iterable[NearMiss] = near_misses(variant, evidence[0][0], subject.options, subject.gate_order)
    if len(wrong) == 1 and variant.is_backward:
        # A slip that several gradients share is the less likely reading when only one is wrong.
        misses = sorted(misses, key=lambda miss: Tag.OF_THE_RESULT not in miss.tags)
    for miss in misses:
        near = replace(altered(variant, miss, wrong), carries_are_right=bool(carries) and not carries & wrong)
        try:
            fits = _holds(near, trial, evidence) and not _holds(near, trial, truths)
        except MEANINGLESS:
            continue
        if fits:
            yield near
