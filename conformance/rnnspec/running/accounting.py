"""Sees that all the recurrent code in a target gets a result: under a binding, by being watched, or else an error."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnnspec.judging.results import Result
from rnnspec.judging.uncovered import with_gradients_covered
from rnnspec.loading.definitions import Definition
from rnnspec.loading.loader import Loader
from rnnspec.recognition import hunches
from rnnspec.recognition.reading import method_around
from rnnspec.recognition.symbols import Symbol
from rnnspec.running import unjudged
from rnnspec.running.examination import Examination, Examined, NeedsPatience
from rnnspec.running.reach import Reach

if TYPE_CHECKING:
    from rnnspec.running.watched import Watcher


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
    reach: Reach = field(default_factory=Reach)
    left_out: list[str] = field(default_factory=list)
    watcher: "Watcher | None" = None

    def results(self, wanted: str | None = None) -> list[Result]:
        """Of one symbol, or of all."""
        return self._results_of_one(wanted) if wanted else self._results_of_all()

    def results_of(self, symbols: Iterable[Symbol]) -> list[Result]:
        for symbol in symbols:
            self._examine(symbol, named=False)
        self._watch_the_rest()
        return self._settled()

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
        if not self.reach.examined[0].owed and not self.reach.examined[0].subject:
            self._watch_on_a_hunch(self.reach.examined)
        return self._settled() or [self._unjudged(self.reach.examined[0], wanted)]

    def _results_of_all(self) -> list[Result]:
        cells = [each for each in self.symbols.values() if each.known or each.recurrent or each.is_unwritten_cell]
        if (results := self.results_of(each for each in cells if not self._is_ignored(each.name))) or self.left_out:
            return results
        others = [each for each in self.symbols.values() if each.definition and not (each.known or each.recurrent)]
        self.reach.examined += [self.examination.examine(each, named=False) for each in others if each.may_hold_a_cell]
        if not self._settled():
            suspects = [each for each in others if hunches.may_be_a_cell(each) and not self._is_ignored(each.name)]
            if suspects and self.program and self.examination.may_watch:
                self._watcher().program(*self.program)
            self._watch_on_a_hunch([Examined(each) for each in suspects])
        else:
            self._watch_for_gradients()
        return self._settled()

    def _examine(self, symbol: Symbol, named: bool, method: str | None = None) -> None:
        """A class's first result bears its name. Each further method that has not run is then tried."""
        first = self.examination.examine(symbol, named, method)
        if not first.results and not named and self._is_another_variant(symbol):
            self.left_out.append(symbol.name)
            return
        self.reach.examined.append(first)
        for name in first.symbol.recurrent_methods if first.subject and not method else ():
            further = Examined(first.symbol, name)
            if self.reach.missed(further) and not self._is_ignored(further.name):
                self.reach.examined.append(self.examination.examine(first.symbol, named, name))

    def _is_another_variant(self, symbol: Symbol) -> bool:
        asked = self.examination.settings
        if not asked.variant:
            return False
        freely = replace(self.examination, settings=replace(asked, variant=None), dry=True, has_watched=True)
        subject = freely.examine(symbol, named=False).subject
        return subject is not None and subject.variant.name != asked.variant

    def _is_ignored(self, name: str) -> bool:
        is_ignored = any(fnmatchcase(name, pattern) for pattern in self.ignored)
        if is_ignored and name not in self.left_out:
            self.left_out.append(name)
        return is_ignored

    def _watcher(self) -> "Watcher":
        from rnnspec.running.watched import Watcher  # Most checks need none of this.

        self.watcher = self.watcher or Watcher(self.examination, self.symbols, self.reach, self.example)
        return self.watcher

    def _watch_the_rest(self) -> None:
        reach = self.reach
        if self.examination.may_watch and any(
            reach.missed(each) and each.symbol.is_watchable for each in reach.examined
        ):
            if self.program:
                self._watcher().program(*self.program)
            self._watcher().rehearse_the_rest()
            self._guess_at_the_rest()
        self._watch_for_gradients()
        for examined in reach.examined:
            if examined.obstacle and examined.obstacle.hurried and (reach.missed(examined) or not examined.owed):
                raise NeedsPatience(examined.obstacle.hurried)
        for examined in reach.examined:
            if examined.has_a_line_to_find and not reach.is_only_a_part(examined):
                lines = self._watcher().faulty_lines(examined)
                examined.results = [replace(result, faulty_lines=lines) for result in examined.results]

    def _guess_at_the_rest(self) -> None:
        """Watching sees no cell where the state is never carried, or in code that it cannot record."""
        last_resort, reach = replace(self.examination, has_watched=True), self.reach
        for at, examined in enumerate(reach.examined):
            is_unseen = reach.missed(examined) and reach.missed(examined) == reach.unbound(examined)
            if is_unseen and not examined.results and examined.symbol.is_watchable:
                symbol = self.symbols[examined.symbol.name]
                reach.examined[at] = last_resort.examine(symbol, examined.is_named, examined.method)

    def _watch_for_gradients(self) -> None:
        """Where reading has missed a cell that passes, it has missed that cell's backward pass too."""
        unread = [each for each in self.reach.examined if each.passes and not each.symbol.recurrent]
        ran = {place for each in self.reach.examined for place in each.ran}
        if unread and any(hunches.backward_passes(symbol) - ran for symbol in self.symbols.values()):
            self._watch_on_a_hunch(unread)

    def _watch_on_a_hunch(self, suspects: Iterable[Examined]) -> None:
        """Reading the source can miss a cell, as when its activations are objects."""
        for each in suspects:
            is_callable = callable(each.symbol.code) and each.symbol.is_watchable and not each.is_doubted
            if is_callable and self.examination.may_watch and not self._watcher().in_program:
                self._watcher().rehearse(each, each.method)

    def kept(self) -> Iterator[tuple[Examined, list[Result]]]:
        """Each that gets results of its own, with them."""
        reported: set[tuple[Definition | None, str | None]] = set()  # Two names may stand for one function.
        for examined in self.reach.examined:
            missed, code = self.reach.missed(examined), (examined.symbol.definition, examined.method)
            if examined.is_stopped:
                was_watched = not missed and (examined.owed or (examined.is_named and self.watched()))
                if not was_watched:
                    yield examined, [self._with_troubles(result) for result in examined.results]
            elif examined.results:
                if not self.reach.is_only_a_part(examined):
                    yield examined, examined.results + self._nested(examined, missed)
            elif examined.symbol.is_unwritten_cell:
                yield examined, [unjudged.stub(self.examination, examined)]
            elif missed and code not in reported:
                reported.add(code)
                yield examined, self._of_missed(examined, missed)

    def _troubles(self, name: str | None = None) -> list[str]:
        return self.watcher.troubles_of(name) if self.watcher else []

    def _with_troubles(self, result: Result) -> Result:
        return replace(result, observed=(*result.observed, *self._troubles()))

    def _unjudged(self, examined: Examined, name: str) -> Result:
        return unjudged.whole(self.examination, examined, name, self._troubles(examined.symbol.name))

    def _of_missed(self, examined: Examined, missed: list[Definition]) -> list[Result]:
        """Where a part of it has a verdict, only the rest gets an error."""
        symbol, troubles = examined.symbol, self._troubles(examined.symbol.name)
        if examined.method:
            observed = unjudged.what_was_seen(examined, troubles)
            return [unjudged.part(self.examination, symbol, examined.name, missed[0], observed)]
        if missed == self.reach.unbound(examined) or not symbol.recurrent_methods:
            return [self._unjudged(examined, examined.name)]
        methods = {f"{symbol.name}.{method_around(each).name}": each for each in missed}
        wanted = [name for name in methods if not self._is_ignored(name)]
        return [unjudged.part(self.examination, symbol, name, methods[name], troubles) for name in wanted]

    def _nested(self, examined: Examined, missed: list[Definition]) -> list[Result]:
        """Of the functions inside a judged one that never ran. A class's other methods are examined by themselves."""
        if isinstance(examined.symbol.code, type) and not examined.method:
            return []
        return [
            unjudged.part(self.examination, examined.symbol, f"{examined.name}.{each.name}", each) for each in missed
        ]

    def watched(self) -> list[Result]:
        results = self.watcher.results() if self.watcher else []
        return [each for each in results if not self._is_ignored(str(each.symbol))]

    def _settled(self) -> list[Result]:
        results = with_gradients_covered([result for _, found in self.kept() for result in found] + self.watched())
        left_out = (", ".join(self.left_out),) if self.left_out else ()
        return [replace(result, uncovered=result.uncovered + left_out) for result in results]

    @property
    def uses_a_cell(self) -> bool:
        return any(symbol.calls_a_cell for symbol in self.symbols.values())

    def nothing(self) -> Result:
        tried = self.reach.examined
        seen = [f"{each.name}: {each.seen}" for each in tried[:3]]
        seen += [f"Left out: {', '.join(self.left_out)}."] if self.left_out else []
        return unjudged.nothing(self.examination, tried[0].symbol if tried else None, [*seen, *self._troubles()])
