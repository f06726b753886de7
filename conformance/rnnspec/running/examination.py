"""Examines one symbol: recognises it, judges it, and notes what ran."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, replace
from os import devnull
from typing import Any

import numpy as np

from rnnspec.calling.bindings import Binding
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.subjects import Subject
from rnnspec.diagnosis.verdicts import judge
from rnnspec.judging.results import Result, RuleResult
from rnnspec.judging.settings import Settings
from rnnspec.loading import guard
from rnnspec.loading.definitions import Definition, Place
from rnnspec.loading.errors import Unloadable, exception_text, missing_package
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.loading.randomness import seeded
from rnnspec.loading.setbacks import Setback, Setbacks
from rnnspec.recognition import Candidate, Doubt, Unrecognised, instances, recognise
from rnnspec.recognition.candidates import Fit, fit_of
from rnnspec.recognition.reading import method_around
from rnnspec.recognition.recurrence import Recurrence
from rnnspec.recognition.symbols import Symbol
from rnnspec.running.backward import apart_from_forward
from rnnspec.running.coverage import Coverage

USUAL_IMPORTS = ("np", "numpy", "torch", "nn", "F", "math")
"""Lacking one of these is a fault. Another name may be set by a part of a script that never runs."""


class NeedsPatience(BaseException):
    """A cell depends on a top-level statement that was stopped for being slow. The argument names it."""


@contextmanager
def quietly() -> Iterator[None]:
    """Overflow on the way to a right answer is allowed, and thousands of calls must not print."""
    with (
        open(devnull, "w", encoding="utf-8", errors="replace") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


@dataclass
class Examined:
    """What came of a function, a class, or one method of a class."""

    symbol: Symbol
    method: str | None = None
    is_named: bool = False
    """The user chose it."""
    results: list[Result] = field(default_factory=list)
    subject: Subject | None = None
    instance: Any = None
    """The user's own, if that is what was given. `symbol` then stands for its class."""
    seen: str = ""
    """If there are no results: what it did when it was called."""
    is_doubted: bool = False
    """What was seen rules out a pass, whatever watching it shows."""
    own: set[Place] = field(default_factory=set)
    """The function or method that was called."""
    ran: set[Place] = field(default_factory=set)
    classes: set[type] = field(default_factory=set)
    """Those whose instances ran."""
    obstacle: Setback | None = None
    """What kept it from running."""
    is_plainly_wrong: bool = False
    """It does not give the formula even on ordinary input."""

    @property
    def name(self) -> str:
        return f"{self.symbol.name}.{self.method}" if self.method else self.symbol.name

    @property
    def owed(self) -> list[Definition]:
        """The recurrent functions that it answers for."""
        return [each for each in self.symbol.recurrent if self.method in (None, method_around(each).name)]

    def has_run(self, function: Definition, symbol: Symbol) -> bool:
        """Whether a function of a symbol ran here. An inherited method may compute something else in each class."""
        ran_in_that_class = symbol is self.symbol or any(symbol.code in each.__mro__ for each in self.classes)
        if symbol.inherits(function) and not ran_in_that_class:
            return False
        return function.place in self.ran

    @property
    def is_stopped(self) -> bool:
        """It could not run under a binding, through no fault of its own."""
        return self.obstacle is not None and all(result.verdict == "error" for result in self.results)

    @property
    def lacks_a_value(self) -> bool:
        """It ran, but reads what a failed statement was making, so no call of it shows what it was meant to do."""
        return self.subject is not None and self.obstacle is not None and not self.obstacle.hurried

    @property
    def has_a_line_to_find(self) -> bool:
        """It gives wrong values on ordinary input, in source that can be watched. A rounded cell cannot be."""
        fails = [result.verdict for result in self.results] == ["fail"]
        is_rounded = self.subject is not None and "four-decimals" in self.subject.variant.rules
        return fails and not is_rounded and self.is_plainly_wrong and bool(self.own) and self.symbol.is_watchable

    @property
    def passes(self) -> bool:
        return bool(self.results) and all(result.verdict == "pass" for result in self.results)


@dataclass
class Examination:
    target: str
    settings: Settings
    heartbeat: Heartbeat
    dry: bool = False
    """Only recognise: each result lists its rules, and none is run."""
    setbacks: Setbacks = field(default_factory=Setbacks)
    obstacle: Setback | None = None
    """What kept the symbol that is being examined from running, through no fault in its arithmetic."""
    has_watched: bool = False

    @property
    def may_watch(self) -> bool:
        """Watching cannot hold code to a variant or a precision, and is not done twice."""
        return not (self.has_watched or self.settings.variant or self.settings.dtype)

    def error(self, message: str, symbol: str | None = None, verdict: str = "error") -> Result:
        return Result(self.target, symbol, self.settings.variant, verdict, message=message)

    def judge(self, subject: Subject, imports: tuple[str, ...] = (), dead: str | None = None) -> Result:
        if self.dry:
            rules = tuple(RuleResult(rule, "skipped") for rule in subject.variant.rules)
            variant = subject.variant
            return Result(self.target, subject.symbol, variant.name, "pass", rules=rules, cell=variant.cell.name)
        self.heartbeat.begin(f"checking {subject.symbol} {getattr(subject, 'method', '')}".strip(), dead)
        result = judge(subject, self.settings, self.target, list(imports))
        may_be_forward_s = result.verdict == "fail" and (not self.heartbeat.dead or dead)
        if may_be_forward_s and isinstance(subject, PythonSubject) and subject.forward:
            return apart_from_forward(subject, self.settings, result, list(imports))
        return result

    def examine(self, symbol: Symbol, named: bool, method: str | None = None, like: Binding | None = None) -> Examined:
        """`named` is whether the user chose it. `like` is a solution's binding."""
        examined = Examined(symbol, method, named)
        self.obstacle, self.heartbeat.raised = symbol.setback, self._hear
        try:
            with quietly(), seeded(self.settings.seed), guard.vouching(named or symbol.known):
                self._examine(examined, named, like)
        except Unloadable as error:
            self.obstacle = self.obstacle or Setback(error)
        except Unrecognised as error:
            examined.seen, examined.is_doubted = str(error), isinstance(error, Doubt)
        except Exception as error:
            # Code can be strange in ways that rnnspec did not foresee, and that must not cost the other symbols.
            trace = "".join(traceback.format_exception(error, limit=-3))
            examined.results = [self.error(f"rnnspec itself failed on this symbol. Please report it.\n{trace}")]
        if self.obstacle:
            self._give_up(examined, self.obstacle)
        examined.results = [self._placed(result, examined) for result in examined.results]
        return examined

    def _examine(self, examined: Examined, named: bool, like: Binding | None) -> None:
        symbol, method, coverage = examined.symbol, examined.method, Coverage()
        if symbol.setback:
            return
        self.heartbeat.begin(f"recognising {examined.name}")
        if is_instance := instances.is_instance(symbol.code):
            examined.instance = symbol.code
            symbol = examined.symbol = instances.as_its_class(symbol, self.heartbeat)
        if not callable(symbol.code):
            raise Unloadable(f"{symbol.name} is not a function or a class.")
        methods = [method] if method else [each.name for each in symbol.recurrent]
        candidate = Candidate(symbol.name, symbol.code, self.settings, self.heartbeat, symbol.namespace.get, like)
        is_last_resort = not (self.may_watch and symbol.is_watchable)
        candidate = replace(candidate, methods=tuple(methods), only=method, is_last_resort=is_last_resort)
        subjects = recognise(candidate, named)
        examined.subject, dead = subjects[0], self.heartbeat.dead
        self.obstacle = None  # A wrong guess may have led anywhere.
        for subject in subjects:
            coverage.watch(subject)
            examined.is_plainly_wrong = not dead and len(subjects) == 1 and fit_of(subject) != Fit.RIGHT
            with guard.vouching(True):
                examined.results.append(
                    self.judge(subject, symbol.imports, self.heartbeat.dead if len(subjects) == 1 else dead)
                )
        if examined.passes:
            self.obstacle = None
        self.obstacle = self.setbacks.behind(coverage.ran, symbol.code) or self.obstacle
        self._note_what_ran(examined, coverage.places)
        examined.classes = coverage.classes
        if is_instance:
            uncovered = ("this instance's own weights",)
            examined.results = [replace(each, uncovered=each.uncovered + uncovered) for each in examined.results]

    def _note_what_ran(self, examined: Examined, ran: set[Place]) -> None:
        """Compiled code runs no Python, so it is taken to run all that it calls."""
        called = examined.symbol.definition
        if called and called.is_class:
            method = getattr(examined.subject, "method", None) or "__call__"
            called = called.members.get(method) or called.members.get("forward")
        examined.ran = ran
        if called:
            examined.own = {called.place}
            if called.place not in ran:
                inside = [*called.descendants(), *Recurrence().findings(called).called]
                examined.ran |= {each.place for each in inside}

    def _hear(self, error: BaseException) -> None:
        if self.obstacle:
            return
        if isinstance(error, guard.Refused):
            self.obstacle = Setback(Unloadable(exception_text(error)))
        elif isinstance(error, ModuleNotFoundError):
            self.obstacle = Setback(Unloadable(missing_package(error)))
        elif setback := self.setbacks.cause_of(error):
            self.obstacle = setback
        elif isinstance(error, NameError) and error.name in USUAL_IMPORTS:
            self.obstacle = Setback(Unloadable(exception_text(error), "fail"))

    def _give_up(self, examined: Examined, obstacle: Setback) -> None:
        examined.obstacle = obstacle
        variant = next((result.variant for result in examined.results), self.settings.variant)
        result = self.error(str(obstacle.error), examined.name, obstacle.error.verdict)
        examined.results, examined.is_plainly_wrong = [replace(result, variant=variant)], False
        examined.own = examined.ran = {each.place for each in examined.symbol.recurrent}

    def _placed(self, result: Result, examined: Examined) -> Result:
        symbol, method = examined.symbol, examined.method
        member = symbol.definition.members.get(method) if method and symbol.definition else None
        line = member.place[1] if member and symbol.line else symbol.line
        name = examined.name if method or not result.symbol else result.symbol
        return replace(result, symbol=name, file=symbol.file, line=line)
