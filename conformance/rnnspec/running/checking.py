"""From targets to their results: in child processes, or for a live object in this one."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnnspec.judging.results import Result, reason
from rnnspec.judging.settings import Settings
from rnnspec.running import planning
from rnnspec.running.janitor import MARK
from rnnspec.running.jobs import Job, Task
from rnnspec.running.places import Place
from rnnspec.running.supervisor import Supervisor
from rnnspec.standard import pages
from rnnspec.standard.choices import UsageError


def proofread(spec: str | None) -> None:
    """A mistake in the user's own page is told once, before any target is loaded."""
    if spec:
        from rnnspec.standard.catalogue import cells  # It loads NumPy.

        with pages.including(spec):
            cells()


def check_targets(
    supervisor: Supervisor,
    targets: Sequence[str],
    command: str | None = None,
    like: str | None = None,
    workers: int | None = None,
    dry: bool = False,
    tell: Callable[[str], None] = lambda notice: None,
    ignored: Sequence[Place] = (),
) -> list[Result]:
    """Each target in a process of its own. `tell` hears what `like` leaves out."""
    base = supervisor.folder
    proofread(supervisor.settings.spec)
    if like:
        if os.path.isdir(base / like):
            raise UsageError("--like takes one file, the solution.")
        (solution,) = planning.narrowed(planning.jobs_for(like, base), ignored, base)
        tasks = _tasks(supervisor, solution, tell)
        jobs = {each: list(planning.submissions(each, base, Path(solution.where[0]), tasks)) for each in targets}
    else:
        jobs = {each: list(planning.narrowed(planning.jobs_for(each, base), ignored, base)) for each in targets}
    if command:
        jobs[command] = [Job(command, "command")]
    outcomes = iter(supervisor.all([replace(job, dry=dry) for each in jobs.values() for job in each], workers))
    results = []
    for target, each in jobs.items():
        nothing = Result(
            target, None, supervisor.settings.variant, "error", message="The folder holds nothing to check."
        )
        found = {job.target: next(outcomes).results for job in each}
        results += [result for row in found.values() for result in row] or [nothing]
        if like and (helpers := [name for name, row in found.items() if not row]):
            tell(f"Taken for the course's files, and given no row: {', '.join(helpers)}.")
    return results


def _tasks(supervisor: Supervisor, solution: Job, tell: Callable[[str], None]) -> list[Task]:
    (outcome,) = supervisor.all([solution])
    judged = [result for result in outcome.results if result.marked] or outcome.results
    for result in judged:
        if result.verdict != "pass":
            why = reason(result) or f"Run: rnnspec check {solution.target}"
            raise UsageError(f"The solution must pass, but {result.name} gets the verdict {result.verdict}. {why}")
    for task in outcome.tasks:
        if task.unmarked:
            tell(f"The solution's {task.name} is not marked in any submission. {task.unmarked}")
    return outcome.tasks


def results_of(target: Any, settings: Settings, dry: bool = False) -> list[Result]:
    if MARK in os.environ:
        raise UsageError("This code is being checked already, so its own call of rnnspec is not run.")
    if isinstance(target, str | os.PathLike):
        with Supervisor(settings) as supervisor:
            return check_targets(supervisor, [os.fspath(target)], dry=dry)
    # Imported only now, so that a process which only supervises does not load NumPy.
    from rnnspec.running.live import check_object

    proofread(settings.spec)
    with pages.including(settings.spec):
        return check_object(target, settings, dry)
