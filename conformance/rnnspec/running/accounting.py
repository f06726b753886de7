"""Sees that all the recurrent code in a target gets a result."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnnspec.calling import conventions
from rnnspec.calling.signatures import parameter_names
from rnnspec.judging.results import Result
from rnnspec.loading.definitions import Definition, Place
from rnnspec.loading.loader import Loader
from rnnspec.recognition.adapters import adapter_for
from rnnspec.recognition.reading import method_around
from rnnspec.recognition.symbols import Symbol
from rnnspec.running.examination import Examination, Examined, NeedsPatience

if TYPE_CHECKING:
    from rnnspec.running.watched import Watcher

UNJUDGED = "It does recurrent arithmetic, and could not be judged."


def _has_name_and_signature(symbol: Symbol) -> bool:
    names, required = parameter_names(symbol.code)
    return any(row.name == symbol.name for row in conventions.by_parameters(symbol.name, required, names))


@dataclass
class Account:
    examination: Examination
    symbols: Mapping[str, Symbol]
    ignored: Sequence[str] = ()
    """Patterns for the names that the user has left out."""
    program: tuple[Path, Loader] | None = None
    """The file that the symbols are in, if it may be run, and what has loaded it."""
    example: tuple[Any, ...] | None = None
    """The arguments of a working call of the one symbol."""
    examined: list[Examined] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    watcher: "Watcher | None" = None
    wanted: set[Place] = field(default_factory=set)

    def results(self, wanted: str | None = None) -> list[Result]:
        """Of one symbol, or of all."""
        return self._results_of_one(wanted) if wanted else self._results_of_all()

    def _results_of_one(self, wanted: str) -> list[Result]:
        """`wanted` is as the user typed it: `name` or `Class.method`."""
        name, _, method = wanted.partition(".")
        symbol = self.symbols.get(name)
        if not symbol or (method and not hasattr(symbol.code, method)):
            nearest = difflib.get_close_matches(name, self.symbols, 1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            return [self.examination.error(f"It defines no {wanted!r}.{hint}", wanted)]
        self._examine(symbol, named=True, method=method or None)
        self._watch_the_rest()
        return self._settled() or [self.unjudged(self.examined[0], wanted)]

    def _results_of_all(self) -> list[Result]:
        for symbol in self.symbols.values():
            if (symbol.known or symbol.recurrent or symbol.is_unwritten_cell) and not self._is_ignored(symbol.name):
                self._examine(symbol, named=False)
        self._watch_the_rest()
        if not self._settled() and not self.left_out:
            for symbol in self.symbols.values():
                if symbol.may_hold_a_cell and symbol.definition and not (symbol.known or symbol.recurrent):
                    self.examined.append(self.examination.examine(symbol, named=False))
        return self._settled()

    def _unwatched(self, examined: Examined) -> list[Definition]:
        """The functions that no binding has reached, and that have not been watched either."""
        is_stopped = examined.obstacle is not None and all(each.verdict == "error" for each in examined.results)
        covered = self.watcher.covered if self.watcher else set()
        lacking = examined.owed if is_stopped else self._unreached(examined)
        return [
            each
            for each in lacking
            if each.place not in covered and not (each.is_module and any(file == each.file for file, _ in covered))
        ]

    def _watch_the_rest(self) -> None:
        if any(map(self._unwatched, self.examined)) and self.examination.may_watch:
            from rnnspec.running.watched import Watcher  # Most checks need none of this.

            self.watcher = Watcher(self.examination, self.symbols)
            self.wanted = {each.place for examined in self.examined for each in self._unwatched(examined)}
            if self.program:
                self.watcher.program(*self.program, self.wanted)
            self._rehearse(self.watcher)
            self._guess_at_the_rest()
        for examined in self.examined:
            if examined.obstacle and examined.obstacle.hurried and (self._unwatched(examined) or not examined.owed):
                raise NeedsPatience(examined.obstacle.hurried)

    def _guess_at_the_rest(self) -> None:
        """Watching sees no cell where the state is never carried, or in code that it cannot record."""
        last_resort = replace(self.examination, has_watched=True)
        for at, examined in enumerate(self.examined):
            is_unseen = self._unwatched(examined) == self._unreached(examined) != []
            if is_unseen and not examined.results:
                symbol = self.symbols[examined.symbol.name]
                self.examined[at] = last_resort.examine(symbol, examined.is_named, examined.method)

    def _rehearse(self, watcher: "Watcher") -> None:
        """A backward function is reached through its forward one, so that is called too, even if it has a verdict."""
        for examined in self.examined:
            symbol, is_class = examined.symbol, isinstance(examined.symbol.code, type)
            awaits_forward = any(
                symbol.name in conventions.forward_names(each.name) and self._unwatched(each) for each in self.examined
            )
            if symbol.code is None or not (self._unwatched(examined) or awaits_forward):
                continue
            watcher.calls(symbol, examined.instance or symbol.code, examined.method, self.example)
            for name in (
                dict.fromkeys(method_around(each).name for each in symbol.recurrent)
                if is_class and not examined.method
                else ()
            ):
                if self._unwatched(
                    Examined(symbol, name, obstacle=examined.obstacle)
                ) and not conventions.GRADIENTS_WORD.search(name):
                    watcher.calls(symbol, examined.instance or symbol.code, name)

    def _watched(self) -> list[Result]:
        """A pass is left out if all that it covers has a verdict already."""
        if not self.watcher:
            return []
        from rnnspec.watching.findings import merged

        judged = {place for examined in self.examined if examined.subject for place in examined.ran}
        findings = [
            each
            for each in merged(self.watcher.findings)
            if not self._is_ignored(str(each.result.symbol).partition(".")[0])
            and not self._is_ignored(str(each.result.symbol))
        ]
        return [
            each.result
            for each in findings
            if each.place not in judged or (each.is_of_gradients and each.covers & self.wanted)
        ]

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
        for name in dict.fromkeys(method_around(each).name for each in symbol.recurrent):
            further = Examined(symbol, name)
            if self._missed(further) and not self._is_ignored(further.name):
                self.examined.append(self.examination.examine(symbol, named, name))

    def _is_another_variant(self, symbol: Symbol) -> bool:
        asked = self.examination.settings
        if not asked.variant:
            return False
        freely = replace(self.examination, settings=replace(asked, variant=None), dry=True)
        subject = freely.examine(symbol, named=False).subject
        return subject is not None and subject.variant.name != asked.variant

    def _missed(self, examined: Examined) -> list[Definition]:
        return [each for each in self._unwatched(examined) if each in self._unreached(examined)]

    def _unreached(self, examined: Examined) -> list[Definition]:
        """The functions that it answers for, and that have run in nothing that was judged."""
        symbol = examined.symbol
        return [each for each in examined.owed if not any(other.has_run(each, symbol) for other in self.examined)]

    def _is_only_a_part(self, examined: Examined) -> bool:
        """A helper that does part of a step is no cell, so it is not wrong when the whole step is right."""
        if not examined.is_plainly_wrong or not examined.own or _has_name_and_signature(examined.symbol):
            return False
        used = [each for each in examined.owed if each.place in examined.ran]
        return any(
            examined.own <= whole.ran and all(whole.has_run(each, examined.symbol) for each in used)
            for whole in self.examined
            if whole.passes and whole is not examined
        )

    def kept(self) -> Iterator[tuple[Examined, list[Result]]]:
        """Each that gets results, with them."""
        reported: set[tuple[Definition | None, str | None]] = set()  # Two names may stand for one function.
        for examined in self.examined:
            missed, code = self._missed(examined), (examined.symbol.definition, examined.method)
            if (
                examined.obstacle
                and examined.owed
                and not self._unwatched(examined)
                and examined.results[0].verdict == "error"
            ):
                continue
            if examined.results:
                if not self._is_only_a_part(examined):
                    yield examined, examined.results + self._nested(examined, missed)
            elif examined.symbol.is_unwritten_cell:
                yield examined, [self._stub(examined)]
            elif missed and code not in reported:
                reported.add(code)
                yield examined, [self.unjudged(examined, examined.name, missed[0] if examined.method else None)]

    def _nested(self, examined: Examined, missed: list[Definition]) -> list[Result]:
        """Of the functions inside a judged one that never ran. A class's other methods are examined by themselves."""
        if isinstance(examined.symbol.code, type) and not examined.method:
            return []
        return [self.unjudged(examined, f"{examined.name}.{each.name}", each) for each in missed]

    def _stub(self, examined: Examined) -> Result:
        result = self.examination.error("It is a stub.", examined.name, "unfinished")
        return replace(result, file=examined.symbol.file, line=examined.symbol.line)

    def _settled(self) -> list[Result]:
        results = [result for _, found in self.kept() for result in found] + self._watched()
        left_out = (", ".join(self.left_out),) if self.left_out else ()
        return [replace(result, uncovered=result.uncovered + left_out) for result in results]

    def unjudged(self, examined: Examined, name: str, function: Definition | None = None) -> Result:
        symbol = examined.symbol
        troubles = self.watcher.troubles if self.watcher else {}
        seen = troubles.get(symbol.name) or examined.seen or "It did not run in any call that was judged."
        message = UNJUDGED if symbol.recurrent else "It was not recognised as a recurrent cell."
        line = function.place[1] if function and symbol.line else symbol.line
        starter = None if function or examined.method else self._adapter(name)
        blank = self.examination.error(message, name)
        return replace(
            blank,
            observed=tuple(filter(None, (troubles.get(None), seen))),
            adapter=starter,
            file=symbol.file,
            line=line,
            marked=False,
        )

    def _adapter(self, name: str) -> str:
        return adapter_for(self.symbols.get(name.partition(".")[0]), self.examination.settings.variant)

    def nothing(self) -> Result:
        asked = self.examination.settings.variant
        seen = [f"{each.name}: {each.seen}" for each in self.examined[:3]]
        seen += [f"Left out: {', '.join(self.left_out)}."] if self.left_out else []
        blank = self.examination.error(f"Nothing in it was recognised as {asked or 'a recurrent cell'}.")
        first = self.examined[0].symbol.name if self.examined else ""
        return replace(blank, observed=tuple(seen), adapter=self._adapter(first))
