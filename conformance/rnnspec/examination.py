"""Checks everything in one target: finds its symbols, recognises them and judges them."""

import difflib
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, replace
from os import devnull
from pathlib import Path
from typing import Any

import numpy as np

from rnnspec.judge import judge
from rnnspec.recognition import Candidate, Unrecognised, recognise
from rnnspec.recognition.probing import PROBED
from rnnspec.report import LEFT_OUT, Result, RuleResult
from rnnspec.settings import Settings, UsageError
from rnnspec.targets import command
from rnnspec.targets.bindings import Binding
from rnnspec.targets.bound import Bound
from rnnspec.targets.conventions import forward_names
from rnnspec.targets.errors import Unloadable
from rnnspec.targets.pulse import Fatal, Pulse
from rnnspec.targets.subjects import Subject
from rnnspec.targets.symbols import Symbol
from rnnspec.unrecognised import LOOKS_RECURRENT, unrecognised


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
class Examination:
    target: str
    settings: Settings
    pulse: Pulse
    dry: bool = False
    """Only recognise: each result lists its rules, and none is run."""
    bindings: dict[str, Binding | None] = field(default_factory=dict)
    """Of each symbol that was recognised, for holding submissions to."""
    seen: dict[str, str] = field(default_factory=dict)
    """What each symbol that was not recognised did."""
    any_known: bool = False

    def error(self, message: str, symbol: str | None = None, verdict: str = "error") -> Result:
        return Result(self.target, symbol, self.settings.variant, verdict, message=message)

    def _judge(self, subject: Subject, imports: tuple[str, ...], dead: str | None) -> Result:
        if self.dry:
            rules = tuple(RuleResult(rule, "skipped") for rule in subject.variant.page.rules)
            return Result(self.target, subject.symbol, subject.variant.name, "pass", rules=rules)
        self.pulse.begin(f"checking {subject.symbol}", dead)
        with quietly():
            result = judge(subject, self.settings, self.target, list(imports))
        forward = subject.forward if isinstance(subject, Bound) else None
        if forward and result.verdict == "fail" and (not self.pulse.dead or dead):
            with quietly():
                before = judge(forward, replace(self.settings, profile="default", rules=None), self.target, [])
            if {rule.id for rule in before.broken} - {"inputs-unchanged", "result-kept"}:
                message = f"It cannot be judged until {forward.symbol}, which makes its cache, is right."
                return replace(
                    self.error(f"{message} {before.diagnosis or ''}".strip(), subject.symbol), variant=result.variant
                )
        return result

    def symbol(self, symbol: Symbol, named: bool, held: Binding | None = None) -> list[Result]:
        try:
            return self._symbol(symbol, named, held)
        except Exception as error:
            # Code can be strange in ways that rnnspec did not foresee, and that must not cost the other symbols.
            trace = "".join(traceback.format_exception(error, limit=-3))
            return [self.error(f"rnnspec itself failed on this symbol. Please report it.\n{trace}", symbol.name)]

    def _symbol(self, symbol: Symbol, named: bool, held: Binding | None) -> list[Result]:
        self.pulse.begin(f"recognising {symbol.name}")
        try:
            with quietly():
                candidate = Candidate(symbol.name, symbol.load(), self.settings, self.pulse, symbol.sibling)
                subjects = recognise(candidate, named, held)
        except Unloadable as error:
            if symbol.known or named:
                self.any_known = True
                return [replace(self.error(str(error), symbol.name, error.verdict), file=symbol.file, line=symbol.line)]
            self.seen[symbol.name] = str(error)
            return []
        except Unrecognised as error:
            self.seen[symbol.name] = str(error)
            return []
        binding = self.bindings[symbol.name] = subjects[0].binding if isinstance(subjects[0], Bound) else None
        self.any_known |= not binding or binding.family != PROBED
        dead = self.pulse.dead
        return [
            replace(self._judge(each, symbol.imports, dead), file=symbol.file, line=symbol.line) for each in subjects
        ]

    def symbols(self, symbols: Mapping[str, Symbol], wanted: str | None) -> list[Result]:
        if wanted:
            if wanted not in symbols:
                hint = "".join(
                    f" Did you mean {name!r}?"
                    for name in difflib.get_close_matches(wanted.partition(".")[0], symbols, n=1)
                )
                return [self.error(f"It defines no {wanted!r}.{hint}", wanted)]
            return self.symbol(symbols[wanted], named=True) or [self.unrecognised(wanted)]
        results = [result for each in symbols.values() if each.known for result in self.symbol(each, named=False)]
        if not self.any_known:
            others = [each for each in symbols.values() if each.plausible and not each.known]
            results += [result for each in others for result in self.symbol(each, named=False)]
        judged = {(result.symbol or "").partition("[")[0] for result in results}
        left = [name for name, each in symbols.items() if name not in judged and each.plausible]
        left = [name for name in left if LOOKS_RECURRENT.search(name) or judged.intersection(forward_names(name))]
        if results and left and not self.settings.variant:
            results[-1] = replace(results[-1], notes=(*results[-1].notes, f"{LEFT_OUT}{', '.join(left)}."))
        return results or [self.unrecognised(None)]

    def unrecognised(self, symbol: str | None) -> Result:
        return unrecognised(self.error("", symbol), self.seen)

    def submission(
        self, files: Sequence[Mapping[str, Symbol]], unreadable: list[str], like: list[dict[str, Any]]
    ) -> list[Result]:
        """`like` has the name, variant, parameters and binding of each of a solution's symbols."""
        symbols = {name: symbol for each in reversed(files) for name, symbol in each.items()}
        # A file that only imports a name does not supply it.
        symbols |= {name: symbol for each in reversed(files) for name, symbol in each.items() if symbol.plausible}
        spare = {name: each for name, each in symbols.items() if name not in [wanted["name"] for wanted in like]}
        results = []
        for wanted in like:
            name, held = wanted["name"], wanted["binding"] and Binding(**wanted["binding"])
            if name in symbols:
                copies = [each[name] for each in files if name in each and each[name].plausible]
                found = self._first_finished(copies or [symbols[name]], held)
                results += found or [replace(self.unrecognised(name), variant=wanted["variant"])]
            elif found := self._renamed(spare, wanted, held):
                results += found
            else:
                verdict, message = ("error", unreadable[0]) if unreadable else ("unfinished", f"{name} is missing.")
                results.append(replace(self.error(message, name, verdict), variant=wanted["variant"]))
        return results

    def _first_finished(self, copies: list[Symbol], held: Binding | None) -> list[Result]:
        """A starter file is often handed in beside the work, so a stub gives way to the next file's symbol."""
        for at, symbol in enumerate(copies):
            found = self.symbol(symbol, named=True, held=held)
            if not found or any(result.verdict != "unfinished" for result in found):
                own, *others = (Path(each.file or "").name for each in copies[at:])
                notes = [f"Taken from {own}; it is also in {', '.join(others)}."] if others else []
                return [replace(result, notes=(*notes, *result.notes)) for result in found]
        return found

    def _renamed(self, spare: dict[str, Symbol], wanted: dict[str, Any], held: Binding | None) -> list[Result]:
        for name, each in sorted(spare.items(), key=lambda item: list(item[1].parameters) != wanted["parameters"]):
            if each.plausible and len(each.parameters) == len(wanted["parameters"]):
                found = self.symbol(each, named=False, held=held)
                returned = any(result.cases for result in found)
                if (
                    found
                    and found[0].variant == wanted["variant"]
                    and (returned or (each.parameters and list(each.parameters) == wanted["parameters"]))
                ):
                    del spare[name]
                    note = f"Renamed: it is called {name}, not {wanted['name']}."
                    return [replace(result, symbol=wanted["name"], notes=(note, *result.notes)) for result in found]
        return []

    def program(self) -> list[Result]:
        results = []
        try:
            program, greeting = self._greeted()
            try:
                for make in command.offers(greeting, self.settings.variant):
                    if self.pulse.dead:
                        program.close()
                        program, _ = self._greeted()
                    results.append(self._judge(make(program, self.pulse), (), None))
            finally:
                program.close()
        except (UsageError, Fatal) as error:
            results.append(self.error(str(error)))
        return results

    def _greeted(self) -> tuple[command.Program, dict[str, Any]]:
        program = command.Program(self.target, self.settings.timeout)
        return program, program.exchange(None)
