"""From targets to their results: in child processes, or for a live object in this one."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rnnspec import planning
from rnnspec.jobs import Job
from rnnspec.report import LEFT_OUT, Result
from rnnspec.settings import Settings, UsageError
from rnnspec.supervisor import Supervisor


def check_targets(
    supervisor: Supervisor,
    targets: Sequence[str],
    command: str | None = None,
    like: str | None = None,
    workers: int | None = None,
    dry: bool = False,
    tell: Callable[[str], None] = lambda notice: None,
) -> list[Result]:
    """Each target in a process of its own. `tell` hears what `like` leaves out."""
    base = supervisor.folder
    if like:
        wanted = _solution(supervisor, like, base, tell)
        path = Path(planning.jobs_for(like, base)[0].where[0])
        jobs = {target: list(planning.submissions(target, base, path, wanted)) for target in targets}
    else:
        jobs = {target: planning.jobs_for(target, base) for target in targets}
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


def _solution(supervisor: Supervisor, like: str, base: Path, tell: Callable[[str], None]) -> list[dict[str, Any]]:
    if os.path.isdir(base / like):
        raise UsageError("--like takes one file, the solution.")
    (outcome,) = supervisor.all(planning.jobs_for(like, base))
    for result in outcome.results:
        if result.verdict != "pass":
            why = result.diagnosis or result.message or f"Run: rnnspec check {like}"
            raise UsageError(f"The solution must pass, but {result.name} gets the verdict {result.verdict}. {why}")
        for note in [note for note in result.notes if note.startswith(LEFT_OUT)]:
            tell(f"Not recognised in the solution, so not marked in any submission: {note.removeprefix(LEFT_OUT)}")
    return outcome.solution


def results_of(target: Any, settings: Settings, dry: bool = False) -> list[Result]:
    if isinstance(target, str | os.PathLike):
        return check_targets(Supervisor(settings), [os.fspath(target)], dry=dry)

    from rnnspec.examination import Examination
    from rnnspec.loading.errors import Unloadable
    from rnnspec.loading.guard import Guard, guarding
    from rnnspec.loading.pulse import Pulse
    from rnnspec.loading.shadow import Shadow
    from rnnspec.targets import symbols

    name = getattr(target, "__name__", type(target).__name__)
    examination = Examination(name, settings, Pulse(), dry)
    try:
        found, wanted = symbols.of_live(name, target)
    except Unloadable as error:
        return [examination.error(str(error))]
    with (
        TemporaryDirectory(prefix="rnnspec-", ignore_cleanup_errors=True) as scratch,
        guarding(Guard(Shadow(Path(scratch), links=False))),
    ):
        return examination.symbols(found, wanted)
