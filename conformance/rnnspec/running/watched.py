"""Watches the recurrent code that no binding fits: in its own program, or else in calls that are found for it."""

import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rnnspec.loading import guard
from rnnspec.loading.definitions import Place
from rnnspec.loading.errors import exception_text
from rnnspec.loading.heartbeat import Fatal
from rnnspec.loading.loader import Loader
from rnnspec.loading.randomness import seeded
from rnnspec.recognition.symbols import Symbol
from rnnspec.rehearsing.finding import Uncallable, rehearsals
from rnnspec.running.examination import Examination, quietly
from rnnspec.watching import calls, programs
from rnnspec.watching.findings import Finding


@dataclass
class Watcher:
    examination: Examination
    symbols: Mapping[str, Symbol]
    findings: list[Finding] = field(default_factory=list)
    troubles: dict[str | None, str] = field(default_factory=dict)
    """What stood in the way of a symbol, or for None of the program."""

    @property
    def owed(self) -> set[Place]:
        return {each.place for symbol in self.symbols.values() for each in symbol.recurrent}

    @property
    def covered(self) -> set[Place]:
        return {place for finding in self.findings for place in finding.covers}

    @contextmanager
    def _watching(self, name: str | None) -> Iterator[None]:
        self.examination.heartbeat.raised = lambda error: None
        try:
            with quietly(), seeded(self.examination.settings.seed), guard.vouching(False):
                yield
        except (Uncallable, Fatal) as error:
            self.troubles.setdefault(name, f"No call of it was found that runs. {error}")
        except Exception as error:
            # Code can be strange in ways that rnnspec did not foresee, and that must not cost the other symbols.
            trace = "".join(traceback.format_exception(error, limit=-3))
            self.troubles[name] = f"rnnspec itself failed while it watched this. Please report it.\n{trace}"

    def program(self, path: Path, loader: Loader, wanted: Collection[Place]) -> None:
        with self._watching(None):
            watch = programs.watch(path, loader, self.examination.target, self.owed, wanted, self.examination.settings)
            self.findings += watch.findings
            self.troubles |= {None: watch.trouble} if watch.trouble else {}

    def calls(self, symbol: Symbol, code: Any, method: str | None, example: tuple[Any, ...] | None = None) -> None:
        examination, heartbeat = self.examination, self.examination.heartbeat
        heartbeat.begin(f"watching {symbol.name} {method or ''}".strip())
        lookup: Callable[[str], Any] = symbol.namespace.get
        with self._watching(symbol.name):
            found = rehearsals(code, heartbeat, method, lookup, list(symbol.namespace), example)
            findings, problem = calls.judge_calls(
                code, found, heartbeat, examination.target, self.owed, examination.settings.seed
            )
            covered = self.covered
            self.findings += [each for each in findings if not each.covers & self.owed <= covered or not self.owed]
            if problem:
                self.troubles[symbol.name] = (
                    f"No call of its backward pass was found that runs. {exception_text(problem)}"
                )
