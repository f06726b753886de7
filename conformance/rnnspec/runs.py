"""Takes a subject through a variant's rules, at one precision."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from rnnspec import option_cases
from rnnspec.cases import Case
from rnnspec.inputs import Source
from rnnspec.precisions import PRECISIONS
from rnnspec.regimes import ORDINARY
from rnnspec.report import RuleResult
from rnnspec.rules import RULES
from rnnspec.settings import Settings
from rnnspec.targets.subjects import OPTION_RULES, Subject
from rnnspec.trials import Broken, Trial

THOROUGH_ROUNDS = 10
BLOCKED = "the formula fails already"


@dataclass
class Run:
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
            return broken if broken.kind == "raise" and self.trial.subject.refuses(broken.error, rule) else None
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


def start(subject: Subject, settings: Settings, dtype: str, quick: bool) -> Run:
    precision = replace(PRECISIONS[dtype], activation_error=settings.activation_error)
    rounds = THOROUGH_ROUNDS if settings.profile == "thorough" and not quick else 1
    return Run(Trial(subject, subject.variant, precision), Source(subject, precision, settings.seed, quick), rounds)
