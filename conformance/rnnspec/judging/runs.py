"""Takes a subject through a variant's rules, at one precision."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.calling import blanks
from rnnspec.calling.refusals import is_clear_refusal
from rnnspec.calling.subjects import Subject
from rnnspec.cases import option_cases
from rnnspec.cases.abilities import OPTION_RULES
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import ORDINARY
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.results import RuleResult
from rnnspec.judging.rules import RULES
from rnnspec.judging.settings import Settings
from rnnspec.judging.trials import Trial
from rnnspec.loading.errors import exception_text
from rnnspec.standard.case import Case
from rnnspec.standard.cells import Slot
from rnnspec.standard.variants import MEANINGLESS

THOROUGH_ROUNDS = 10
MAY_DECLINE = ("activations", "combined-options")
"""An implementation may say outright that it lacks some values of an option, or some combinations."""


@dataclass
class Run:
    trial: Trial
    maker: CaseMaker
    rounds: int
    results: dict[str, RuleResult] = field(default_factory=dict)
    failures: dict[str, tuple[Case, Broken]] = field(default_factory=dict)
    obstacles: dict[str, Obstacle] = field(default_factory=dict)
    """Of the rules that were skipped."""
    refusals: dict[str, Broken] = field(default_factory=dict)
    """Of the rules that are unsupported."""
    declined: dict[str, Broken] = field(default_factory=dict)
    """The first refusal under each rule of which only some cases were refused."""
    applicable: list[str] = field(default_factory=list)
    basics_fail: bool = False
    stub: str | None = None
    """How it gave up, if it is unfinished."""
    notes: list[str] = field(default_factory=list)

    @property
    def ended(self) -> bool:
        return bool(self.stub) or any(broken.kind == "fatal" for _, broken in self.failures.values())

    def stopped_by(self, obstacle: Obstacle) -> list[str]:
        return [rule for rule in RULES if self.obstacles.get(rule) is obstacle]

    def skip(self, rule: str, obstacle: Obstacle) -> None:
        self.obstacles[rule] = obstacle
        self.results[rule] = RuleResult(rule, "skipped", note=obstacle.value)

    def _refuse(self, rule: str, refusal: Broken) -> None:
        self.failures.pop(rule, None)
        self.obstacles.pop(rule, None)
        self.refusals[rule] = refusal
        self.results[rule] = RuleResult(rule, "unsupported", note=_message(refusal))

    def _fail(self, rule: str, case: Case, broken: Broken, cases: int = 0) -> None:
        self.obstacles.pop(rule, None)
        self.failures[rule] = case, broken
        self.results[rule] = RuleResult(rule, "fail", cases)

    def consider(self, rule: str) -> None:
        if self.ended:
            return self.skip(rule, Obstacle.ENDED)
        if obstacle := RULES[rule].obstacle(self.maker):
            return self.skip(rule, obstacle)
        blocked = self.basics_fail or (rule in ("any-size", "combined-options") and "formula" in self.failures)
        if blocked and RULES[rule].refines_formula:
            self.skip(rule, Obstacle.BLOCKED)
        elif rule in OPTION_RULES:
            self._run_option(rule)
        else:
            self.run(rule)
        if rule not in OPTION_RULES or not (blocked or rule in self.refusals):
            self.applicable.append(rule)

    def _error_on(self, case: Case) -> Broken | None:
        """What keeps the subject from giving a result of the right shape, if anything does."""
        try:
            self.trial.run(case)
        except Broken as broken:
            return broken
        return None

    def _run_option(self, rule: str) -> None:
        """To refuse an option is to refuse it at ordinary sizes. An error at some sizes only is a failure."""
        maker, subject = self.maker, self.trial.subject

        def is_refused(broken: Broken | None) -> bool:
            return broken is not None and broken.kind == "raise" and subject.refuses(broken.error, rule)

        def raises_at_ordinary_sizes() -> bool:
            broken = self._error_on(option_cases.in_effect(maker, rule, {}))
            return broken is not None and broken.kind == "raise"

        maker.start(f"smallest {rule}")
        smallest = self._error_on(option_cases.smallest(maker, rule))
        if smallest and is_refused(smallest) and raises_at_ordinary_sizes():
            return self._refuse(rule, smallest)
        self.run(rule)
        if rule == "clip":
            self._settle_clip()
        if smallest and rule not in self.failures:
            maker.supported[:] = [each for each in maker.supported if each != rule]
            return self._fail(rule, smallest.case, smallest)
        _, first = self.failures.get(rule, (None, None))
        if first and first.kind == "raise":
            late = self._error_on(option_cases.in_effect(maker, rule, option_cases.LEAST_WITH_EFFECT))
            if late and is_clear_refusal(late.error) and raises_at_ordinary_sizes():
                self._refuse(rule, late)

    def _settle_clip(self) -> None:
        """ONNX's `clip` may or may not cover a cell state. A subject that does not say is held to what it does."""
        subject = self.trial.subject
        undeclared = subject.options
        if Slot.OUTPUT not in subject.variant.cell.slots or undeclared.clip_cell is not None or self.ended:
            return
        if failure := self.failures.pop("clip", None):
            subject.options = replace(undeclared, clip_cell=True)
            self.run("clip")
            if "clip" in self.failures and not self.ended:
                subject.options = undeclared
                self._fail("clip", *failure, self.results["clip"].cases)
        if self.results["clip"].status == "pass":
            reading = "also covers" if subject.options.clip_cell else "does not cover"
            self.notes.append(f"Its clip {reading} the cell state; ONNX's text allows either.")

    def run(self, rule: str) -> None:
        self.trial.subject.heartbeat.announce(f"rule {rule}")
        before, seed = len(self.trial.judged), self.maker.seed
        for round_number in range(self.rounds):
            self.maker.seed = seed + round_number * 2**32
            self.maker.start(rule)
            if failure := RULES[rule].first_failure(self.maker, partial(self._holds_or_is_declined, rule)):
                break
        self.maker.seed = seed
        cases = len(self.trial.judged) - before
        if failure:
            self._fail(rule, *failure, cases)
            if rule == "formula" and not self.ended:
                self._try_basics(failure[1])
            return
        if rule in OPTION_RULES:
            self.maker.supported.append(rule)
        declined = self.declined.get(rule)
        if cases:
            self.obstacles.pop(rule, None)
            self.results[rule] = RuleResult(rule, "pass", cases, note=_message(declined) if declined else None)
        elif declined:
            self._refuse(rule, declined)
        else:
            self.skip(rule, Obstacle.NO_EVIDENCE)

    def _try_basics(self, first: Broken) -> None:
        """Once the formula has failed: is it unfinished, or wrong even on ordinary numbers?"""
        self.stub = _stub(self.trial, first)
        if not self.stub:
            self.maker.start("basics")
            with suppress(Broken):
                self.basics_fail = bool(self.trial.attempt(self.maker.case([ORDINARY], 16)))

    def holds(self, rule: str, case: Case) -> None:
        """Raises Broken if the rule does not hold. A near miss is not held to cases at which it has no meaning."""
        meaningless = MEANINGLESS if self.trial.variant is not self.trial.subject.variant else ()
        with suppress(*meaningless):
            RULES[rule].holds(self.trial, case)

    def _holds_or_is_declined(self, rule: str, case: Case) -> None:
        try:
            self.holds(rule, case)
        except Broken as broken:
            combines = rule == "autograd" and len(case.options.differences(self.maker.subject.options)) > 1
            if not (rule in MAY_DECLINE or combines) or broken.kind != "raise" or not is_clear_refusal(broken.error):
                raise
            self.declined.setdefault(rule, broken)

    def everything(self, rules: list[str]) -> None:
        for rule in rules:
            self.consider(rule)
            if rule == "no-history" and self.failures and self.failures[rule][1].kind != "property":
                # It runs first, so it is the first to meet code that does not work at all.
                first = self.failures.pop(rule)
                self.skip(rule, Obstacle.BLOCKED)
                if first[1].kind == "fatal":
                    self.failures["formula"] = first
        if "formula" in self.failures:
            self._fail("formula", *self.failures["formula"], self.results["formula"].cases)
        # A rule that only met the same exception or shape as another has not been broken itself.
        others = [rule for rule, (_, broken) in self.failures.items() if not _is_own(rule, broken)]
        for rule in others if len(others) < len(self.failures) else ():
            del self.failures[rule]
            self.skip(rule, Obstacle.BLOCKED)


def _message(refusal: Broken) -> str:
    return " ".join(f"{type(refusal.error).__name__}: {refusal.error}".split())[:400]


def _stub(trial: Trial, first: Broken) -> str | None:
    """How the formula's first failure shows that the code is unfinished, if it does."""
    code = getattr(trial.subject, "target", None)
    if first.got is not None and np.isnan(first.got).any() and blanks.stores_blank(code):
        return "A blank is still None, which is stored as NaN."
    if trial.judged:
        return None
    if first.kind == "stub":
        return first.message if not first.gave_others or blanks.returns_blank(code) else None
    if isinstance(first.error, NotImplementedError):
        return "It raises NotImplementedError."
    if first.error and blanks.raised_at_blank(first.error):
        return f"A blank is still None. {exception_text(first.error)}"
    return None


def _is_own(rule: str, broken: Broken) -> bool:
    specific = (rule, broken.kind) in (("output-shape", "shape"), ("published-cases", "value"))
    return specific or broken.kind in ("property", "fatal") or RULES[rule].refines_formula


def start(subject: Subject, settings: Settings, dtype: str, quick: bool) -> Run:
    precision = replace(PRECISIONS[dtype], activation_error=settings.activation_error)
    rounds = THOROUGH_ROUNDS if settings.profile == "thorough" and not quick else 1
    return Run(Trial(subject, subject.variant, precision), CaseMaker(subject, precision, settings.seed, quick), rounds)
