"""Marks the parts of a solution that no binding fits, by watching each submission's in the same way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rnnspec.judging.results import Result, reason
from rnnspec.loading.definitions import Place
from rnnspec.loading.loader import Loader
from rnnspec.recognition.symbols import Symbol
from rnnspec.running.accounting import Account
from rnnspec.running.examination import Examination
from rnnspec.running.jobs import Task

PROGRAM, CALLS = "program", "calls"
BACKWARD = ("cell-backward", "layer-backward")


def _owner(name: str | None) -> str:
    """The function or class that a result or a task belongs to."""
    return str(name).partition(".")[0]


def tasks_of(solution: Account) -> Iterator[Task]:
    for result in solution.watched():
        name, symbol = str(result.symbol), solution.symbols.get(_owner(result.symbol))
        parameters = symbol.parameters if symbol and symbol.code else []
        if result.verdict == "pass":
            how = PROGRAM if solution.watcher and name in solution.watcher.in_program else CALLS
            places = [list(each.place) for each in symbol.recurrent] if symbol else []
            task = Task(name, parameters, result.variant, columns=[name], places=places, watched=how)
            yield replace(task, cell=result.cell, title=result.title)
        elif not result.marked:
            yield Task(name, parameters, unmarked=reason(result))


def _closest(task: Task, results: Sequence[Result]) -> Result | None:
    """A submission may divide its class into other methods, and may fit a binding. Its worst result then counts."""
    own = [each for each in results if _owner(each.symbol) == _owner(task.name)]
    same_way = [each for each in own if each.variant and (each.variant in BACKWARD) == (task.variant in BACKWARD)]
    not_passed = [each for each in own if each.verdict != "pass"]
    candidates = [each for each in own if each.symbol == task.name] or same_way or not_passed
    return max(candidates, key=lambda each: each.verdict != "pass", default=None)


def _held_to(task: Task, result: Result) -> Result:
    """A right cell of another kind is not what was asked for, nor is one without the gradients that were."""
    if result.verdict != "pass":
        return result
    if task.variant in BACKWARD and result.variant not in BACKWARD:
        message = "Its forward pass is right, but no gradients were seen."
        return replace(result, verdict="error", message=message, rules=(), cases=0)
    is_alike = result.title in (None, task.title) or task.variant in BACKWARD
    if result.cell not in (None, task.cell) or not is_alike:
        message = f"It is {result.kind}, and the solution's is {task.title}."
        return replace(result, verdict="fail", message=message, rules=())
    return result


@dataclass
class WatchedMarker:
    examination: Examination
    files: Sequence[Mapping[str, Symbol]]
    programs: Sequence[tuple[Path, Loader]]
    tasks: Sequence[Task]
    results: dict[int, list[Result]] = field(default_factory=dict)
    """Of each file that has been watched, by its position."""

    def _watch(self, at: int) -> list[Result]:
        watched = [task for task in self.tasks if task.watched]
        program = self.programs[at] if any(task.watched == PROGRAM for task in watched) else None
        account = Account(self.examination, self.files[at], program=program)
        names = {_owner(task.name) for task in watched}
        results = account.results_of(symbol for name, symbol in self.files[at].items() if name in names)
        ran: set[Place] = account.reach.watched.union(*(each.ran for each in account.reach.examined))
        if ran & {tuple(place) for task in self.tasks for place in task.places}:
            message = "It runs the solution's own cell, which a submission cannot use."
            return [self.examination.error(message, name) for name in names]
        return results

    def mark(self, task: Task, symbol: Symbol) -> Result | None:
        """`symbol` is the submission's, of the task's name."""
        at = next(at for at, file in enumerate(self.files) if file.get(symbol.name) is symbol)
        if at not in self.results:
            self.results[at] = self._watch(at)
        if found := _closest(task, self.results[at]):
            return replace(_held_to(task, found), symbol=task.name, marked=True, adapter=None)
        return None
