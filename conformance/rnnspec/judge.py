"""Runs a variant's rules on a subject, and gives the verdict."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import metadata

from rnnspec import option_cases
from rnnspec.cases import Case
from rnnspec.counterexamples import describe
from rnnspec.diagnosis.causes import Failure, Finding, diagnose
from rnnspec.inputs import Source
from rnnspec.precisions import PRECISIONS
from rnnspec.regimes import ORDINARY
from rnnspec.report import Result, RuleResult
from rnnspec.rules import RULES
from rnnspec.settings import Settings
from rnnspec.shrinking import shrink
from rnnspec.targets.errors import missing_package
from rnnspec.targets.subjects import OPTION_RULES, Subject
from rnnspec.trials import Broken, Trial

THOROUGH_ROUNDS = 10
BLOCKED = "the formula fails already"


@dataclass
class _Run:
    """The rules of one variant, at one precision."""

    trial: Trial
    source: Source
    rounds: int
    results: dict[str, RuleResult] = field(default_factory=dict)
    failures: dict[str, tuple[Case, Broken]] = field(default_factory=dict)
    refusals: dict[str, Broken] = field(default_factory=dict)
    applicable: list[str] = field(default_factory=list)
    basics_fail: bool = False

    def skip(self, rule: str, why: str, status: str = "skipped") -> None:
        self.results[rule] = RuleResult(rule, status, note=why)

    @property
    def stub(self) -> Broken | None:
        """How it gave up, if it has never returned a result."""
        _, first = self.failures.get("formula", (None, None))
        gave_up = first and (first.kind == "stub" or isinstance(first.error, NotImplementedError))
        return first if gave_up and not self.trial.judged else None

    @property
    def ended(self) -> bool:
        return bool(self.stub) or any(broken.kind == "fatal" for _, broken in self.failures.values())

    def consider(self, rule: str) -> None:
        if self.ended:
            return self.skip(rule, "the check ended early")
        if obstacle := RULES[rule].obstacle(self.source):
            return self.skip(rule, obstacle)
        if rule in OPTION_RULES and not self.basics_fail and (refusal := self._refusal(rule)):
            self.refusals[rule] = refusal
            why = " ".join(f"{type(refusal.error).__name__}: {refusal.error}".split())[:200]
            return self.skip(rule, why, "unsupported")
        blocked = self.basics_fail or (rule in ("any-size", "combined-options") and "formula" in self.failures)
        if rule not in OPTION_RULES or not blocked:
            self.applicable.append(rule)
        return self.skip(rule, BLOCKED) if blocked and RULES[rule].refines_formula else self.run(rule)

    def _refusal(self, rule: str) -> Broken | None:
        self.source.start(f"smallest {rule}")
        try:
            self.trial.run(option_cases.smallest(self.source, rule))
        except Broken as broken:
            return broken if broken.kind == "raise" and self.trial.subject.refuses(broken.error) else None
        return None

    def run(self, rule: str) -> None:
        before, seed = len(self.trial.judged), self.source.seed
        for round_number in range(self.rounds):
            self.source.seed = seed + round_number * 2**32
            self.source.start(rule)
            if failure := self._first_failure(rule):
                break
        self.source.seed = seed
        cases = len(self.trial.judged) - before
        if failure is None:
            self.results[rule] = RuleResult(rule, "pass", cases)
            self.source.supported += [rule] * (rule in OPTION_RULES)
            return None if cases else self.skip(rule, "no case that it can take is able to tell right from wrong")
        self.failures[rule] = failure
        self.results[rule] = RuleResult(rule, "fail", cases)
        if rule == "formula" and not self.ended:
            self.source.start("basics")
            with suppress(Broken):
                self.basics_fail = bool(self.trial.attempt(self.source.case([ORDINARY], 16)))

    def _first_failure(self, rule: str) -> tuple[Case, Broken] | None:
        for case in RULES[rule].cases(self.source):
            try:
                RULES[rule].holds(self.trial, case)
            except Broken as broken:
                # An implementation may say outright that it lacks some values of an option, or some combinations.
                if rule not in ("activations", "combined-options") or not isinstance(broken.error, NotImplementedError):
                    return case, broken
        return None

    def everything(self, rules: list[str]) -> None:
        for rule in rules:
            self.consider(rule)
            if rule == "no-history" and self.failures and self.failures[rule][1].kind != "property":
                # It runs first, so it is the first to meet code that does not work at all.
                first = self.failures.pop(rule)
                self.skip(rule, BLOCKED)
                if first[1].kind == "fatal":
                    self.failures["formula"] = first
        if "formula" in self.failures:
            self.results["formula"] = replace(self.results["formula"], status="fail", note=None)
        # A rule that only met the same exception or shape as another has not been broken itself.
        others = [rule for rule, (_, broken) in self.failures.items() if not _is_own(rule, broken)]
        for rule in others if len(others) < len(self.failures) else ():
            del self.failures[rule]
            self.skip(rule, BLOCKED)


def _is_own(rule: str, broken: Broken) -> bool:
    specific = (rule, broken.kind) in (("output-shape", "shape"), ("published-cases", "value"))
    return specific or broken.kind in ("property", "fatal") or RULES[rule].refines_formula


def _start(subject: Subject, settings: Settings, dtype: str, quick: bool) -> _Run:
    precision = replace(PRECISIONS[dtype], activation_error=settings.activation_error)
    rounds = THOROUGH_ROUNDS if settings.profile == "thorough" and not quick else 1
    return _Run(Trial(subject, subject.variant, precision), Source(subject, precision, settings.seed, quick), rounds)


def _highest_precision(subject: Subject, settings: Settings, rules: list[str]) -> tuple[str, int]:
    """The precision of a subject that has met float32, and the number of cases that it took to tell."""
    if settings.activation_error or (subject.abilities.dtypes and "float64" not in subject.abilities.dtypes):
        return "float32", 0
    run = _start(subject, settings, "float64", quick=True)
    for rule in ("formula", "any-size", "saturation", "large-logits"):
        if rule in rules and not run.failures:
            run.run(rule)
    return "float32" if run.failures else "float64", len(run.trial.judged)


def _notes(subject: Subject) -> tuple[str, ...]:
    abilities = subject.abilities
    limits = [f"{size} = {value}" for size, value in abilities.fixed.items()]
    limits += [f"{size} ≤ {value}" for size, value in abilities.largest.items()]
    limits += [f"{name} = 0" for name in abilities.zeros if abilities.dtypes]
    return (*subject.notes, *([f"Checked with {', '.join(limits)}."] if limits else []))


def _explain(run: _Run, imports: list[str]) -> Finding:
    """Shrink, diagnose and describe the failures, and put the most telling first."""
    trial, finding = replace(run.trial, judged=set()), Finding()
    failures: dict[str, Failure] = {}

    def shrink_the_rest() -> None:
        for rule, (case, broken) in run.failures.items():
            if rule not in failures:
                shrinks = RULES[rule].shrinks and not run.ended and not (failures and run.source.sparing)
                shrunk = shrink(partial(RULES[rule].holds, trial), case, broken, run.source) if shrinks else broken
                failures[rule] = Failure(broken, shrunk)

    shrink_the_rest()
    if not run.ended:
        with suppress(Broken):
            finding = diagnose(trial, run.source, failures, run.applicable)
    if finding.rule in run.results and run.results[finding.rule].note == BLOCKED and not run.trial.subject.pulse.dead:
        run.run(finding.rule)
        shrink_the_rest()
    order = sorted(failures, key=lambda rule: (failures[rule].shrunk.kind != "fatal", rule != finding.rule))
    for rule in order:
        run.results[rule] = replace(run.results[rule], counterexample=describe(trial, failures[rule].shrunk, imports))
    run.results = {rule: run.results[rule] for rule in [*order, *run.results]}
    return finding


def judge(subject: Subject, settings: Settings, target: str, imports: list[str]) -> Result:
    """`imports` are the lines with which a snippet reaches the implementation."""
    page, dtypes = subject.variant.page, subject.abilities.dtypes
    versions = {package: metadata.version(package) for package in subject.abilities.packages}
    result = Result(target, subject.symbol, page.name, "error", binding=subject.description, versions=versions)
    dtype = settings.dtype or "float32"
    if dtypes and dtype not in dtypes and "float64" not in dtypes[: len(dtypes) * (not settings.dtype)]:
        return replace(result, message=f"It does not offer {dtype}. Pass --dtype with one of: {', '.join(dtypes)}.")
    rules = [rule for rule in RULES if rule in page.rules and rule in (settings.rules or RULES)]
    run = _start(subject, settings, dtype, quick=settings.profile == "quick")
    run.everything(rules)
    run.results = {rule: run.results[rule] for rule in page.rules if rule in rules}
    for rule, refusal in run.refusals.items():
        if not isinstance(refusal.error, NotImplementedError):
            run.results[rule] = replace(run.results[rule], counterexample=describe(run.trial, refusal, imports))
    for rule in settings.require:
        if rule in rules and run.results[rule].status in ("unsupported", "skipped"):
            run.results[rule] = replace(
                run.results[rule], status="fail", note=f"required, but {run.results[rule].note}"
            )
    result = replace(result, notes=_notes(subject), activation_error=settings.activation_error or None)
    errors = [broken.error for _, broken in run.failures.values()]
    if missing := next((error for error in errors if isinstance(error, ModuleNotFoundError)), None):
        return replace(result, message=missing_package(missing))
    if run.failures:
        finding = _explain(run, imports)
        result = replace(result, verdict="fail", diagnosis=finding.cause, observed=finding.observed)
        if stub := run.stub:
            result = replace(result, verdict="unfinished", message=stub.message or "It raises NotImplementedError.")
    elif any(each.status == "fail" for each in run.results.values()):
        result = replace(result, verdict="fail")
    elif not run.trial.judged:
        result = replace(result, message="No case was able to tell right from wrong.")
    else:
        precision, more = (dtype, 0) if settings.dtype else _highest_precision(subject, settings, rules)
        result = replace(
            result, verdict="pass", precision=None if "four-decimals" in page.rules else precision, cases=more
        )
    largest = float(run.trial.largest_error) if settings.activation_error else None
    return replace(
        result, cases=result.cases + len(run.trial.judged), rules=tuple(run.results.values()), largest_error=largest
    )
