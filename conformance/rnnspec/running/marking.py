"""Holds a submission to all that a solution fixes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rnnspec.calling import transport
from rnnspec.calling.declarations import stated_by
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.cases.abilities import CONVENTIONS, OPTION_RULES
from rnnspec.judging.results import Result, reason
from rnnspec.judging.uncovered import with_gradients_covered
from rnnspec.loading.loader import Loader
from rnnspec.recognition.symbols import Symbol
from rnnspec.running import unjudged, watched_tasks
from rnnspec.running.accounting import Account
from rnnspec.running.examination import Examination, Examined, NeedsPatience
from rnnspec.running.jobs import Task


def tasks_of(solution: Account) -> Iterator[Task]:
    """What a submission must supply."""
    for examined, results in solution.kept():
        symbol, subject = examined.symbol, examined.subject
        judged = [result for result in results if result.verdict == "pass"]
        if subject and judged:
            declared = stated_by(symbol.code)
            declared |= {
                name: getattr(subject.options, name) for name in subject.variant.cell.keywords if name in CONVENTIONS
            }
            rules = [rule for result in judged for rule in result.rules if rule.id in OPTION_RULES]
            options = {rule.id for rule in rules if rule.status == "pass"}
            yield Task(
                examined.name,
                symbol.parameters,
                subject.variant.name,
                transport.to_json(subject.binding) if isinstance(subject, PythonSubject) else None,
                declared,
                sorted(options - {rule.id for rule in rules if rule.status == "unsupported"}),
                [str(result.symbol) for result in judged],
                [list(place) for place in examined.own],
            )
        for result in results:
            if not result.marked:
                yield Task(str(result.symbol), symbol.parameters, unmarked=reason(result))
    yield from watched_tasks.tasks_of(solution)


@dataclass
class Marker:
    examination: Examination
    files: Sequence[Mapping[str, Symbol]]
    unreadable: list[str]
    tasks: Sequence[Task]
    programs: Sequence[tuple[Path, Loader]]
    """One for each of `files`."""

    def __post_init__(self) -> None:
        required = {task.name.partition(".")[0] for task in self.tasks}
        self.spare = {name: each for file in self.files for name, each in file.items() if name not in required}
        self.watched = watched_tasks.WatchedMarker(self.examination, self.files, self.programs, self.tasks)

    def results(self) -> list[Result]:
        # Watching comes first, since holding a symbol to a binding gives it the solution's declarations.
        found = {task.name: self._mark(task) for task in sorted(self.tasks, key=lambda task: not task.watched)}
        return with_gradients_covered([result for task in self.tasks for result in found[task.name]])

    def _copies(self, name: str) -> list[Symbol]:
        """A file that only imports a name supplies it only if no file defines it."""
        found = [file[name] for file in self.files if name in file]
        return [each for each in found if each.definition and not each.imported] or found[:1]

    def _mark(self, task: Task) -> list[Result]:
        copies = self._copies(task.name.partition(".")[0])
        if task.unmarked:
            blank = self.examination.error("Not marked: rnnspec cannot judge the solution's own.", task.name)
            return [self._unwritten(task, copies) or replace(blank, marked=False, file=copies[0].file)]
        if task.watched:
            return [self._watched(task, copies)]
        found = self._first_finished(copies, task) if copies else self._renamed(task)
        supplied = {result.symbol for result in found}
        if any(result.symbol == task.name for result in found):
            return found
        return found + [self._missing(task, column) for column in task.columns if column not in supplied]

    def _watched(self, task: Task, copies: list[Symbol]) -> Result:
        unwritten = self._unwritten(task, copies)
        is_stub = unwritten is not None and unwritten.message == unjudged.STUB
        found = self.watched.mark(task, copies[0]) if copies and not is_stub else None
        return found or unwritten or self.examination.error(unjudged.NEVER_RAN, task.name)

    def _missing(self, task: Task, name: str) -> Result:
        verdict, message = ("error", self.unreadable[0]) if self.unreadable else ("unfinished", f"{name} is missing.")
        return replace(self.examination.error(message, name, verdict), variant=task.variant)

    def _unwritten(self, task: Task, copies: list[Symbol]) -> Result | None:
        """The result of a function that is missing, or is a stub."""
        method = task.name.partition(".")[2]
        written = [each.definition for each in copies if each.definition]
        if method:
            written = [each.members[method] for each in written if method in each.members]
        if not written and (method or not copies):
            return self._missing(task, task.name)
        if written and all(Symbol(task.name, None, definition=each).is_stub for each in written):
            return replace(self.examination.error(unjudged.STUB, task.name, "unfinished"), file=copies[0].file)
        return None

    def _examine(self, symbol: Symbol, task: Task, named: bool) -> Examined:
        # The solution's declarations stand in for the submission's, which could otherwise narrow its own check.
        with suppress(AttributeError, TypeError):
            symbol.code.rnnspec = task.declared
        settings = replace(self.examination.settings, variant=task.variant)
        held = replace(self.examination, settings=replace(settings, require=[*settings.require, *task.options]))
        method = task.name.partition(".")[2] or None
        examined = held.examine(symbol, named, method, transport.from_json(task.binding))
        if examined.obstacle and examined.obstacle.hurried:
            raise NeedsPatience(examined.obstacle.hurried)
        teachers = {tuple(place) for each in self.tasks for place in each.places}
        if teachers & examined.ran:
            error = held.error("It runs the solution's own cell, which a submission cannot use.", examined.name)
            examined.results = [replace(error, file=symbol.file)]
        if named and not examined.results:
            examined.results = [replace(unjudged.whole(held, examined, task.name), marked=True)]
        return examined

    def _first_finished(self, copies: list[Symbol], task: Task) -> list[Result]:
        """A starter file is often handed in beside the work, so a stub gives way to the next file's symbol."""
        for at, symbol in enumerate(copies):
            found = self._examine(symbol, task, named=True).results
            if any(result.verdict != "unfinished" for result in found):
                own, *others = (Path(each.file or "").name for each in copies[at:])
                note = f"Taken from {own}; it is also in {', '.join(others)}."
                return [result.flagged(note) for result in found] if others else found
        return found

    def _renamed(self, task: Task) -> list[Result]:
        for name, each in sorted(self.spare.items(), key=lambda item: item[1].parameters != task.parameters):
            has_its_names = bool(each.parameters) and each.parameters == task.parameters
            is_own_cell = not each.imported and (each.recurrent or each.calls_a_cell or each.known or has_its_names)
            if is_own_cell and len(each.parameters) == len(task.parameters) and "." not in task.name:
                found = self._examine(each, task, named=False).results
                if found and (has_its_names or any(result.cases for result in found)):
                    del self.spare[name]
                    note = f"Renamed: it is called {name}, not {task.name}."
                    return [
                        replace(result.flagged(note), symbol=str(result.symbol).replace(name, task.name, 1))
                        for result in found
                    ]
        return []
