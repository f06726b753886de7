"""Finds the cause of a subject's failures, and confirms on fresh inputs that it explains them all."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rnnspec.cases import Case
from rnnspec.diagnosis.near_misses import HALVES, Altered, NearMiss, near_misses
from rnnspec.inputs import Source
from rnnspec.precisions import PRECISIONS
from rnnspec.regimes import HUGE, ORDINARY
from rnnspec.rules import RULES
from rnnspec.trials import Broken, Trial
from rnnspec.variants import Outputs, Variant

Evidence = list[tuple[Case, Outputs]]
STATEFUL = ("no-history", "inputs-unchanged", "result-kept")
EXTREME = ("saturation", "large-logits")
OVERFLOW = "It overflows at large magnitudes, as `exp` does, although the true result is finite there."
INTEGERS = "It is right for floats, and wrong when the same numbers come as Python integers."
FEW_CALLS, SMALL = 6, 4000


@dataclass(frozen=True)
class Finding:
    cause: str | None
    rule: str | None = None
    """The rule that the cause breaks most directly."""
    partial: str | None = None
    """A cause that explains some of the failures, and so is not the diagnosis."""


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


def _outside(trial: Trial, variant: Variant, evidence: Evidence) -> Iterator[str]:
    for case, outputs in evidence:
        for name, ball in variant.expected(case, trial.precision, outputs).items():
            if name in outputs and (ball.mid.shape != outputs[name].shape or ball.excludes(outputs[name]).any()):
                yield name


def _fits(trial: Trial, altered: Altered, evidence: Evidence) -> bool:
    """It holds what the subject returned, and not because its balls are wide enough to hold the truth as well."""
    try:
        if next(_outside(trial, altered, evidence), None):
            return False
        truths = [(case, {**outputs, **_mids(trial, case, outputs)}) for case, outputs in evidence]
        return next(_outside(trial, altered, truths), None) is not None
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return False  # The near miss has no meaning at these shapes.


def _mids(trial: Trial, case: Case, outputs: Outputs) -> Outputs:
    return {name: ball.mid for name, ball in trial.balls(case, outputs).items()}


def matching(trial: Trial, evidence: Evidence) -> Iterator[Altered]:
    """The near misses that account for the evidence."""
    variant, subject = trial.variant, trial.subject
    wrong = frozenset(_outside(trial, variant, evidence))
    order = re.search(r"gates\(weight_ih, '(\w{3,})'\)", subject.description)
    for miss in near_misses(variant, evidence[0][0], subject.options, order and order[1]) if wrong else ():
        altered = Altered(variant.page, variant.code, miss, wrong)
        if _fits(trial, altered, evidence):
            yield altered


def _fresh(source: Source, like: Case) -> Case:
    options = like.options.differences(source.subject.options)
    part = next((operand.part for operand in like.operands if operand.role == "upstream"), "")
    return source.case([ORDINARY], 2 * FEW_CALLS, {"T": 3, "N": 4, "D": 2, "H": 5}, part, **options)


def _remaining(trial: Trial, source: Source, rules: list[str]) -> dict[str, Broken]:
    """What still fails when `trial`'s formula is taken as the truth."""
    found = {}
    for rule in rules:
        source.start(f"confirm {rule}")
        for case in RULES[rule].cases(source):
            try:
                broken = trial.attempt(case)
            except (ArithmeticError, LookupError, TypeError, ValueError):
                continue
            if broken:
                found[rule] = broken
                break
        if found and rule not in EXTREME:
            break
    return found


def _overflows(trial: Trial, source: Source, broken: Broken) -> bool:
    def shows(each: Broken | None) -> bool:
        if each is None or each.got is None or each.expected is None:
            return (
                each is not None and isinstance(each.error, ArithmeticError | ValueError) and "math" in str(each.error)
            )
        return not np.isfinite(each.got[each.expected.excludes(each.got)]).all()

    source.start("overflow")
    return shows(broken) and shows(trial.attempt(source.case(HUGE, 16)))


def _lesser_cause(trial: Trial, source: Source, rule: str, broken: Broken) -> str | None:
    """The cause of a failure that only special inputs show."""
    if rule in EXTREME and _overflows(trial, source, broken):
        return OVERFLOW
    if broken.case.options.integers:
        as_floats = replace(broken.case, options=replace(broken.case.options, integers=False))
        return None if trial.attempt(as_floats) else INTEGERS
    return None


def _sentence(altered: Altered, trial: Trial) -> str:
    subject, wrong = trial.subject, sorted(altered.wrong or ())
    cause = altered.miss.cause
    if (
        any(name.startswith("grad_") for name in wrong)
        or len(wrong) < len(subject.abilities.outputs)
        and altered.miss.after
    ):
        names = [f"`{name}`" for name in trial.variant.named("output") if name in wrong]
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        cause = f"{listed} {'is' if len(names) == 1 else 'are'} wrong. {cause}"
    return re.sub(r"`(\w+)`", lambda name: f"`{subject.names.get(name[1], name[1])}`", cause)


def _half_precision(trial: Trial, source: Source, evidence: Evidence) -> str | None:
    for dtype in HALVES:
        half = PRECISIONS[dtype]
        values = [
            outputs[name] for _, outputs in evidence for name in trial.subject.abilities.outputs if name in outputs
        ]
        if all(np.array_equal(each.astype(half.dtype).astype(float), each) for each in values):
            narrow = replace(source, precision=half)
            if not _remaining(replace(trial, precision=half), narrow, ["formula"]):
                return (
                    f"Precision is lost: the result is only as good as {dtype}. If that is meant, pass --dtype {dtype}."
                )
    return None


def _formula_cause(trial: Trial, source: Source, failures: Mapping[str, Broken], ran: list[str]) -> Finding:
    first = next(iter(failures.values()))
    source.start("diagnosis")
    evidence = gather(trial, [_fresh(source, first.case)])
    if not evidence:
        source = replace(source, square=True)
        evidence = gather(trial, [_fresh(source, first.case)])
    elif first.kind == "value" and first.case.elements < SMALL and first.case.sizes.get("T", 1) < 20:
        evidence += gather(trial, [first.case.call(first.index)])
    partial = None
    for altered in matching(trial, evidence) if evidence else ():
        near = replace(trial, variant=altered, judged=set())
        # A failure at a size or option that the quick cases lack must be explained too.
        unexplained = [] if source.square else [each for each in failures.values() if _unexplained(near, each)]
        remaining = _remaining(near, source, ran)
        causes = [_lesser_cause(near, source, rule, broken) for rule, broken in remaining.items()]
        if all(causes) and (remaining or not unexplained):
            return Finding(" ".join([_sentence(altered, trial), *map(str, causes)]), altered.miss.rule)
        partial = partial or _sentence(altered, trial)
    if evidence and not partial and trial.precision.name not in HALVES:
        return Finding(_half_precision(trial, source, evidence))
    return Finding(None, partial=partial)


def _unexplained(near: Trial, broken: Broken) -> bool:
    try:
        return near.attempt(broken.case.call(broken.index)) is not None
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return True


def diagnose(trial: Trial, source: Source, failures: Mapping[str, Broken], applicable: list[str]) -> Finding:
    """A cause is given only if, with the others given, it accounts for every failure."""
    trial, source = replace(trial, judged=set()), replace(source, quick=True)
    causes = [failures[rule].message for rule in STATEFUL if rule in failures]
    stateful = next((rule for rule in STATEFUL if rule in failures), None)
    rest = {rule: broken for rule, broken in failures.items() if rule not in STATEFUL}
    if not rest or stateful == "no-history":
        return Finding(" ".join(causes), stateful)
    lesser = {rule: _lesser_cause(trial, source, rule, broken) for rule, broken in rest.items()}
    if all(lesser.values()):
        return Finding(" ".join([*dict.fromkeys(map(str, lesser.values())), *causes]), next(reversed(lesser)))
    confirming = [
        rule for rule in applicable if RULES[rule].refines_formula and rule not in ("chunks", "combined-options")
    ]
    finding = _formula_cause(trial, source, {rule: rest[rule] for rule in rest if not lesser[rule]}, confirming)
    if finding.cause:
        return replace(finding, cause=" ".join([finding.cause, *causes]))
    return finding
