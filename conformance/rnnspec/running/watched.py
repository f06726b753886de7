"""Watches the recurrent code that no binding fits: in its own program, or else in calls that are found for it."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

from rnnspec.calling import conventions
from rnnspec.judging.results import Result, SourceLine
from rnnspec.loading import errors, guard
from rnnspec.loading.definitions import Place
from rnnspec.loading.heartbeat import Fatal
from rnnspec.loading.loader import Loader
from rnnspec.loading.randomness import seeded
from rnnspec.recognition.reading import method_around
from rnnspec.recognition.symbols import Symbol
from rnnspec.rehearsing.finding import Uncallable, rehearsals
from rnnspec.running.examination import Examination, Examined, quietly
from rnnspec.running.reach import Reach
from rnnspec.watching import calls, programs
from rnnspec.watching.findings import Finding, merged


def _quotable_lines(result: Result) -> tuple[SourceLine, ...]:
    return tuple(each for each in result.faulty_lines if errors.may_quote(each.file))


@dataclass
class Watcher:
    examination: Examination
    symbols: Mapping[str, Symbol]
    reach: Reach
    example: tuple[Any, ...] | None = None
    findings: list[Finding] = field(default_factory=list)
    troubles: dict[str | None, str] = field(default_factory=dict)
    """What stood in the way of a symbol, or for None of the program."""
    in_program: set[str | None] = field(default_factory=set)
    """The names of the results that came from running the program."""

    def __post_init__(self) -> None:
        watchable = [each for each in self.reach.examined if each.symbol.is_watchable]
        self.wanted = {function.place for each in watchable for function in self.reach.missed(each)}
        self.doubted = {function.place for each in watchable if each.is_doubted for function in each.owed}
        owed = {function.place for symbol in self.symbols.values() for function in symbol.recurrent}
        judged = {place for each in self.reach.examined if each.passes for place in each.own}
        self.unwanted = (owed | judged) - self.wanted

    @contextmanager
    def _watching(self, name: str | None) -> Iterator[None]:
        self.examination.heartbeat.raised = lambda error: None
        try:
            with quietly(), seeded(self.examination.settings.seed), guard.vouching(False):
                yield
        except (Uncallable, Fatal) as error:
            lead = "No call of it was found that runs." if name else "The program did not get that far."
            self.troubles.setdefault(name, f"{lead} {error}")
        except Exception as error:
            # Code can be strange in ways that rnnspec did not foresee, and that must not cost the other symbols.
            trace = "".join(traceback.format_exception(error, limit=-3))
            self.troubles[name] = f"rnnspec itself failed while it watched this. Please report it.\n{trace}"

    def _keep(self, findings: list[Finding]) -> None:
        """A pass does not count for code that probing has thrown doubt on."""
        for finding in findings:
            doubted = self.doubted if finding.result.verdict == "pass" else set()
            is_asked_for = finding.place not in self.unwanted and (finding.covers & self.wanted or not self.wanted)
            if is_asked_for and finding.place not in doubted:
                self.findings.append(finding)
                self.reach.watched |= finding.covers - doubted

    def program(self, path: Path, loader: Loader) -> None:
        examination = self.examination
        with self._watching(None):
            watch = programs.watch(path, loader, examination.target, self.wanted, self.wanted, examination.settings)
            self._keep(watch.findings)
            self.in_program = {each.result.symbol for each in watch.findings}
            self.troubles |= {None: watch.trouble} if watch.trouble else {}

    def _in_calls(
        self, examined: Examined, method: str | None, homes: set[Place], most: int | None = None
    ) -> list[Finding]:
        """Each finding is named after one of `homes`, where it can be. `most` limits the calls that are tried."""
        examination, heartbeat, symbol = self.examination, self.examination.heartbeat, examined.symbol
        code = symbol.code if examined.instance is None else examined.instance
        heartbeat.begin(f"watching {symbol.name} {method or ''}".strip())
        with self._watching(symbol.name):
            found = rehearsals(code, heartbeat, method, symbol.namespace.get, list(symbol.namespace), self.example)
            findings, problem = calls.judge_calls(
                code, islice(found, most), heartbeat, examination.target, homes, examination.settings.seed
            )
            if problem:
                raised = errors.exception_text(problem)
                self.troubles[symbol.name] = f"No call of its backward pass was found that runs. {raised}"
            return findings
        return []

    def rehearse(self, examined: Examined, method: str | None = None) -> None:
        """An inherited method may compute something else in each class, so its result bears the heir's name."""
        symbol, unseen = examined.symbol, self.wanted - self.reach.watched
        inherited = {each.place: method_around(each).name for each in symbol.recurrent if symbol.inherits(each)}
        for finding in self._in_calls(examined, method, unseen | self.wanted & inherited.keys()):
            if name := inherited.get(finding.place):
                self._keep([replace(finding, result=replace(finding.result, symbol=f"{symbol.name}.{name}"))])
            elif finding.covers & unseen or not self.wanted:
                self._keep([finding])

    def _forward_of(self, examined: Examined) -> Examined:
        """A backward function is reached through its forward one."""
        names = [] if isinstance(examined.symbol.code, type) else conventions.forward_names(examined.symbol.name)
        forwards = [self.symbols[name] for name in names if name in self.symbols and callable(self.symbols[name].code)]
        return Examined(forwards[0]) if forwards else examined

    def rehearse_the_rest(self) -> None:
        done: set[str] = set()
        for examined in self.reach.examined:
            symbol, called = examined.symbol, self._forward_of(examined)
            is_owed = self.reach.missed(examined) or any(map(symbol.inherits, self.reach.unbound(examined)))
            if not is_owed or called.symbol.code is None or not symbol.is_watchable or examined.lacks_a_value:
                continue
            if called.name not in done:
                done.add(called.name)
                self.rehearse(called, None if conventions.GRADIENTS_WORD.search(called.method or "") else called.method)
            for name in symbol.recurrent_methods if not examined.method else ():
                further = replace(examined, method=name)
                if self.reach.missed(further) and not conventions.GRADIENTS_WORD.search(name):
                    self.rehearse(further, name)

    def faulty_lines(self, examined: Examined) -> tuple[SourceLine, ...]:
        """Of code that fails under a binding, if watching finds it wrong too."""
        is_backward = examined.subject is not None and examined.subject.variant.is_backward
        most = len(examined.subject.variant.cell.states) if examined.subject else 1  # Two states may be fed either way.
        for finding in self._in_calls(self._forward_of(examined), examined.method, examined.own, most):
            if finding.result.verdict == "fail" and finding.is_of_gradients == is_backward:
                return _quotable_lines(finding.result) if finding.place in examined.own else ()
        return ()

    def _is_only_a_part(self, finding: Finding) -> bool:
        """A helper that does part of a step is no cell, so it does not depart from the standard if the whole is one."""
        wholes = [each for each in self.findings if each.result.verdict == "pass" and not each.is_of_gradients]
        departs = finding.result.verdict == "error" and bool(finding.result.formulas)
        return departs and any(finding.place in whole.covers - {whole.place} for whole in wholes)

    def _is_cleared(self, line: SourceLine) -> bool:
        """A step that has passed by itself goes wrong only through what a loop feeds it."""
        passed = [function for each in self.reach.examined if each.passes for function in each.owed]
        return any(
            function.file == line.file and function.place[1] <= line.line <= getattr(function.node, "end_lineno", 0)
            for function in passed
            if function.place not in self.wanted
        )

    def results(self) -> list[Result]:
        found = [each.result for each in merged(each for each in self.findings if not self._is_only_a_part(each))]
        return [
            replace(each, faulty_lines=tuple(filterfalse(self._is_cleared, _quotable_lines(each)))) for each in found
        ]

    def troubles_of(self, name: str | None) -> list[str]:
        return [self.troubles[each] for each in dict.fromkeys((None, name)) if each in self.troubles]
