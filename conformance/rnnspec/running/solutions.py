"""Checks a teacher's solution, a file or a folder, and lists what it asks of a submission."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rnnspec.judging.results import reason
from rnnspec.running import planning
from rnnspec.running.checking import proofread
from rnnspec.running.jobs import Job, Outcome, Task
from rnnspec.running.places import Place
from rnnspec.running.supervisor import Supervisor
from rnnspec.standard.choices import UsageError


@dataclass(frozen=True)
class Solution:
    folder: Path
    """Submissions may import the course's helpers from here."""
    files: list[Path]
    """Those that hold the answers, which no submission may read."""
    tasks: list[Task]

    @property
    def names(self) -> set[str]:
        """Of the functions and classes that a submission must define."""
        return {task.name.partition(".")[0] for task in self.tasks}

    @property
    def columns(self) -> list[str]:
        """The names of the results that can be marked."""
        return [column for task in self.tasks for column in task.columns]


def _jobs(like: str, base: Path, classes: Sequence[str], ignored: Sequence[Place]) -> list[Job]:
    jobs = list(planning.narrowed(planning.jobs_for(like, base), ignored, base))
    if not os.path.isdir(base / like):
        return jobs
    # A class's folder may lie inside the solution's. A file that holds no cell is one of the course's helpers.
    inside = [place for each in classes if not (place := Place(each, base)).contains(Place(like, base))]
    own = [job for job in jobs if not any(place.contains(Place(job.where[0], base)) for place in inside)]
    return [replace(job, optional=True) for job in own]


def _demand_a_pass(like: str, outcomes: Sequence[Outcome]) -> None:
    results = [result for outcome in outcomes for result in outcome.results]
    if not results:
        raise UsageError(f"The solution must pass, but nothing in {like} was recognised as a recurrent cell.")
    for result in [result for result in results if result.marked] or results:
        if result.verdict != "pass":
            why = reason(result) or f"Run: rnnspec check {result.target}"
            raise UsageError(f"The solution must pass, but {result.name} gets the verdict {result.verdict}. {why}")


def checked_solution(
    supervisor: Supervisor, like: str, classes: Sequence[str], ignored: Sequence[Place], tell: Callable[[str], None]
) -> Solution:
    """`like` and `classes` are as typed. `tell` hears what cannot be marked."""
    base = supervisor.folder
    proofread(supervisor.settings.spec)
    jobs = _jobs(like, base, classes, ignored)
    outcomes = supervisor.all(jobs) if jobs else []
    _demand_a_pass(like, outcomes)
    tasks: dict[str, Task] = {}
    for outcome in outcomes:
        tasks |= {task.name: task for task in outcome.tasks if task.name not in tasks}
    for task in tasks.values():
        if task.unmarked:
            tell(f"The solution's {task.name} is not marked in any submission. {task.unmarked}")
    files = [Path(os.path.abspath(job.where[0])) for job, outcome in zip(jobs, outcomes) if outcome.tasks]
    return Solution(Path(jobs[0].folder or files[0].parent), files, list(tasks.values()))
