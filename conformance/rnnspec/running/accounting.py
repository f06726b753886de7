"""Sees that all the recurrent code in a target gets a result."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from rnnspec.calling import conventions
from rnnspec.calling.signatures import parameter_names
from rnnspec.judging.results import Result
from rnnspec.loading.definitions import Definition, Place
from rnnspec.recognition.symbols import Symbol
from rnnspec.running.examination import Examination, Examined
from rnnspec.standard.starters import adapter

UNJUDGED = "It does recurrent arithmetic, and could not be judged."


def _method_around(function: Definition) -> Definition:
    """The method, or the top-level function, that a function is or is nested in."""
    while function.parent and function.parent.parent and not function.parent.is_class:
        function = function.parent
    return function


def _has_name_and_signature(symbol: Symbol) -> bool:
    names, required = parameter_names(symbol.code)
    return any(row.name == symbol.name for row in conventions.by_parameters(symbol.name, required, names))


@dataclass
class Account:
    examination: Examination
    symbols: Mapping[str, Symbol]
    ignored: Sequence[str] = ()
    """Patterns for the names that the user has left out."""
    examined: list[Examined] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def results(self, wanted: str | None = None) -> list[Result]:
        """Of one symbol, or of all."""
        if wanted:
            name, _, method = wanted.partition(".")
            symbol = self.symbols.get(name)
            if not symbol or (method and not hasattr(symbol.code, method)):
                nearest = "".join(
                    f" Did you mean {each!r}?" for each in difflib.get_close_matches(name, self.symbols, 1)
                )
                return [self.examination.error(f"It defines no {wanted!r}.{nearest}", wanted)]
            self._examine(symbol, named=True, method=method or None)
            return self._settled() or [self.unjudged(self.examined[0], wanted)]
        for symbol in self.symbols.values():
            if (symbol.known or symbol.recurrent or symbol.is_unwritten_cell) and not self._is_ignored(symbol.name):
                self._examine(symbol, named=False)
        if not self._settled() and not self.left_out:
            for symbol in self.symbols.values():
                if symbol.may_hold_a_cell and symbol.definition and not (symbol.known or symbol.recurrent):
                    self.examined.append(self.examination.examine(symbol, named=False))
        return self._settled()

    @property
    def uses_a_cell(self) -> bool:
        return any(symbol.calls_a_cell for symbol in self.symbols.values())

    def _is_ignored(self, name: str) -> bool:
        is_ignored = any(fnmatchcase(name, pattern) for pattern in self.ignored)
        if is_ignored and name not in self.left_out:
            self.left_out.append(name)
        return is_ignored

    def _examine(self, symbol: Symbol, named: bool, method: str | None = None) -> None:
        """A class's first result bears its name. Each further method that has not run is then tried."""
        first = self.examination.examine(symbol, named, method)
        if not first.results and not named and self._is_another_variant(symbol):
            self.left_out.append(symbol.name)
            return
        self.examined.append(first)
        symbol = first.symbol
        if method or not first.subject or not isinstance(symbol.code, type):
            return
        for name in dict.fromkeys(_method_around(each).name for each in symbol.recurrent):
            places = {each.place for each in symbol.recurrent if _method_around(each).name == name}
            if places - self._ran() and not self._is_ignored(f"{symbol.name}.{name}"):
                self.examined.append(self.examination.examine(symbol, named, name))

    def _is_another_variant(self, symbol: Symbol) -> bool:
        asked = self.examination.settings
        if not asked.variant:
            return False
        freely = replace(self.examination, settings=replace(asked, variant=None), dry=True)
        subject = freely.examine(symbol, named=False).subject
        return subject is not None and subject.variant.name != asked.variant

    def _ran(self) -> set[Place]:
        return {place for each in self.examined for place in each.ran}

    def _is_only_a_part(self, examined: Examined) -> bool:
        """A helper that does part of a step is no cell, so it is not wrong when the whole step is right."""
        inside = any(examined.own <= other.ran for other in self.examined if other.passes and other is not examined)
        may_be_part = examined.is_plainly_wrong and bool(examined.own) and not _has_name_and_signature(examined.symbol)
        return inside and may_be_part

    def kept(self) -> Iterator[tuple[Examined, list[Result]]]:
        """Each that gets results, with them."""
        accounted = self._ran()
        for examined in self.examined:
            symbol = examined.symbol
            method = examined.name.partition(".")[2]
            owed = [each for each in symbol.recurrent if method in ("", _method_around(each).name)]
            if examined.results and self._is_only_a_part(examined):
                continue
            results = list(examined.results)
            if examined.results and (method or not isinstance(symbol.code, type)):
                for nested in (each for each in owed if each.place not in accounted):
                    results.append(self.unjudged(examined, f"{examined.name}.{nested.name}", nested))
            elif not examined.results and symbol.is_unwritten_cell:
                results = [
                    replace(
                        self.unjudged(examined, examined.name),
                        verdict="unfinished",
                        message="It is a stub.",
                        marked=True,
                        observed=(),
                        adapter=None,
                    )
                ]
            elif not examined.results and (missed := [each for each in owed if each.place not in accounted]):
                results = [self.unjudged(examined, examined.name, missed[0] if method else None)]
                accounted |= {each.place for each in missed}
            if results:
                yield examined, results

    def _settled(self) -> list[Result]:
        results = [result for _, found in self.kept() for result in found]
        left_out = (", ".join(self.left_out),) if self.left_out else ()
        return [replace(result, uncovered=result.uncovered + left_out) for result in results]

    def unjudged(self, examined: Examined, name: str, function: Definition | None = None) -> Result:
        symbol = examined.symbol
        seen = examined.seen or "It did not run in any call that was judged."
        message = f"{UNJUDGED if symbol.recurrent else 'It was not recognised as a recurrent cell.'}"
        line = function.place[1] if function and symbol.line else symbol.line
        blank = self.examination.error(message, name)
        return replace(blank, observed=(seen,), adapter=self._adapter(name), file=symbol.file, line=line, marked=False)

    def _adapter(self, name: str) -> str | None:
        if "." in name:
            return None
        cell = next((f"{cell}-cell" for cell in ("lstm", "gru") if cell in name.lower()), "two-bias-cell")
        guess = "cell-backward" if conventions.forward_names(name) else cell
        return adapter(self.examination.settings.variant or guess, name)

    def nothing(self) -> Result:
        asked = self.examination.settings.variant
        seen = [f"{each.name}: {each.seen}" for each in self.examined[:3]]
        seen += [f"Left out: {', '.join(self.left_out)}."] if self.left_out else []
        blank = self.examination.error(f"Nothing in it was recognised as {asked or 'a recurrent cell'}.")
        return replace(blank, observed=tuple(seen), adapter=self._adapter(next((e.name for e in self.examined), "")))
