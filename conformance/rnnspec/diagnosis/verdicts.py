"""Gives the verdict on a subject."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import metadata

from rnnspec.calling.subjects import Subject
from rnnspec.cases.failures import Broken
from rnnspec.cases.shrinking import shrink
from rnnspec.diagnosis.causes import Failure, Finding, diagnose
from rnnspec.diagnosis.excuses import run_the_rest
from rnnspec.diagnosis.randomness import RANDOM
from rnnspec.judging.counterexamples import describe
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.results import Result
from rnnspec.judging.rules import RULES
from rnnspec.judging.runs import Run, start
from rnnspec.judging.settings import Settings
from rnnspec.judging.uncovered import uncovered
from rnnspec.loading.errors import missing_package


def _meets_float64(run: Run, settings: Settings) -> bool:
    """Of a subject that has met float32. Missing the higher precision is no failure, but a hang or crash is."""
    subject = run.trial.subject
    if settings.activation_error or "float64" not in (subject.abilities.dtypes or ["float64"]):
        return False
    higher = start(subject, settings, "float64", quick=True)
    for rule in ("formula", "any-size", "saturation", "large-logits"):
        if rule in run.results and not higher.failures:
            higher.run(rule)
    run.trial.judged |= higher.trial.judged
    if subject.heartbeat.dead:
        run.failures |= higher.failures
        run.results |= {rule: higher.results[rule] for rule in higher.failures}
    return not higher.failures


def _require(run: Run, required: Sequence[str]) -> list[str]:
    """Fail each required rule that did not run, and return those."""
    not_run = [rule for rule, result in run.results.items() if result.status in ("unsupported", "skipped")]
    unmet = [rule for rule in not_run if rule in required and run.obstacles.get(rule) is not Obstacle.OTHER_CELL]
    for rule in unmet:
        run.results[rule] = replace(run.results[rule], status="fail", note=f"required, but {run.results[rule].note}")
    return unmet


def _notes(subject: Subject) -> tuple[str, ...]:
    abilities = subject.abilities
    limits = [f"{size} = {value}" for size, value in abilities.fixed.items()]
    limits += [f"{size} ≤ {value}" for size, value in abilities.largest.items()]
    limits += [f"{name} = 0" for name in abilities.zeros if abilities.dtypes]
    return (*subject.notes, *([f"Checked with {', '.join(limits)}."] if limits else []))


def _explain(run: Run, imports: list[str]) -> Finding:
    """Shrink, diagnose and describe the failures, and put the most telling first."""
    trial, finding = replace(run.trial, judged=set()), Finding()
    failures: dict[str, Failure] = {}

    def shrink_the_rest() -> None:
        for rule, (case, broken) in run.failures.items():
            if rule not in failures:
                shrinks = RULES[rule].shrinks and not run.ended and not (failures and run.maker.sparing)
                shrunk = shrink(partial(RULES[rule].holds, trial), case, broken, run.maker) if shrinks else broken
                failures[rule] = Failure(broken, shrunk)

    trial.subject.heartbeat.announce("finding a small input that fails")
    shrink_the_rest()
    if not run.ended:
        trial.subject.heartbeat.announce("finding the cause")
        with suppress(Broken):
            finding = diagnose(trial, run.maker, failures, run.applicable)
    if finding.rule and finding.rule in run.stopped_by(Obstacle.BLOCKED) and not run.trial.subject.heartbeat.dead:
        run.run(finding.rule)
        shrink_the_rest()
    order = sorted(failures, key=lambda rule: (failures[rule].shrunk.kind != "fatal", rule != finding.rule))
    for rule in order:
        broken = failures[rule].shrunk
        if finding.random and broken.got is not None:
            # A property's own sentence would blame earlier calls, or other rows.
            broken = replace(broken, message=RANDOM)
        run.results[rule] = replace(run.results[rule], counterexample=describe(trial, broken, imports))
    run.results = {rule: run.results[rule] for rule in [*order, *run.results]}
    return finding


def judge(subject: Subject, settings: Settings, target: str, imports: list[str]) -> Result:
    """`imports` are the lines with which a snippet reaches the implementation."""
    page, dtypes = subject.variant.page, subject.abilities.dtypes
    versions = {package: metadata.version(package) for package in subject.abilities.packages}
    result = Result(target, subject.symbol, page.name, "error", binding=subject.description, versions=versions)
    result = replace(result, cell=subject.variant.cell.name, standard_binding=subject.has_standard_binding)
    dtype = settings.dtype or "float32"
    if dtypes and not {dtype, settings.dtype or "float64"} & set(dtypes):
        message = f"It does not offer {dtype}. Pass --dtype with one of: {', '.join(dtypes)}."
        return replace(result, message=message, offers_precision=False)
    run = start(subject, settings, dtype, quick=settings.profile == "quick")
    run.everything([rule for rule in RULES if rule in page.rules and rule in (settings.rules or RULES)])
    errors = [broken.error for _, broken in run.failures.values()]
    if missing := next((error for error in errors if isinstance(error, ModuleNotFoundError)), None):
        return replace(result, message=missing_package(missing))
    if not run.failures and not run.trial.judged:
        return replace(result, message="No case was able to tell right from wrong.")
    if not run.failures and not settings.dtype and _meets_float64(run, settings):
        dtype = "float64"

    run.results = {rule: run.results[rule] for rule in page.rules if rule in run.results}
    for rule, refusal in run.refusals.items():
        if not isinstance(refusal.error, NotImplementedError):
            run.results[rule] = replace(run.results[rule], counterexample=describe(run.trial, refusal, imports))
    finding = _explain(run, imports) if run.failures else Finding()
    if run.failures.keys() & set(settings.known):
        result = replace(result, inexcusable=run_the_rest(run, finding.near_miss, imports))
    if unmet := _require(run, settings.require):
        result = replace(result, inexcusable=result.inexcusable or f"the required rule {unmet[0]} did not run")
    result = replace(result, diagnosis=finding.cause, observed=finding.observed)
    result = replace(result, notes=(*_notes(subject), *run.notes), uncovered=() if run.ended else uncovered(run))
    result = replace(result, cases=len(run.trial.judged), rules=tuple(run.results.values()))
    if allowed := settings.activation_error:
        result = replace(result, activation_error=allowed, largest_error=float(run.trial.largest_error))
    if run.stub:
        return replace(result, verdict="unfinished", message=run.stub)
    if result.broken:
        return replace(result, verdict="fail")
    return replace(result, verdict="pass", precision=None if "four-decimals" in page.rules else dtype)
