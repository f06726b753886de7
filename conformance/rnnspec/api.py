"""`rnnspec.check`, and what the command line shares with it."""

import os
import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from rnnspec import planning
from rnnspec.jobs import Job
from rnnspec.report import LEFT_OUT, Report, Result
from rnnspec.settings import Settings, UsageError
from rnnspec.supervisor import Supervisor


def report_of(results: Sequence[Result], settings: Settings) -> Report:
    versions = {name: metadata.version(name) for name in ("rnnspec", "numpy", "hypothesis")}
    chosen = {name: value for name, value in asdict(settings).items() if name != "rules"}
    chosen["require"] = list(settings.require)
    return Report(tuple(results), chosen, {**versions, "python": platform.python_version()})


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


def unmet(results: Sequence[Result], required: Sequence[str]) -> list[Result]:
    """An error for each required rule that applies to nothing that was checked."""
    if not all(result.verdict == "pass" for result in results):
        return []
    ran = {rule.id for result in results for rule in result.rules if rule.status == "pass"}
    message = "This rule is required, and applies to nothing that was checked."
    return [Result(rule, None, None, "error", message=message) for rule in dict.fromkeys(required) if rule not in ran]


def results_of(target: Any, settings: Settings, dry: bool = False) -> list[Result]:
    if isinstance(target, str | os.PathLike):
        return check_targets(Supervisor(settings), [os.fspath(target)], dry=dry)

    from rnnspec.examination import Examination
    from rnnspec.targets import symbols
    from rnnspec.targets.errors import Unloadable
    from rnnspec.targets.pulse import Pulse

    name = getattr(target, "__name__", type(target).__name__)
    examination = Examination(name, settings, Pulse(), dry)
    try:
        found, wanted = symbols.of_live(name, target)
    except Unloadable as error:
        return [examination.error(str(error))]
    return examination.symbols(found, wanted)


def check(
    target: Any,
    *,
    variant: str | None = None,
    dtype: str | None = None,
    seed: int = 0,
    profile: str = "default",
    activation_error: float = 0.0,
    require: Sequence[str] = (),
    timeout: float = 30.0,
) -> Report:
    """Check an implementation against the standard.

    Args:
        target: A function, class or module, which is run in this process; or any target that the command line takes,
            which is run in a child process.
        variant: The variant to hold it to. By default that is recognised.
        dtype: The precision to demand. By default it must meet float32.
        seed: Chooses the cases.
        profile: `quick`, `default` or `thorough`.
        activation_error: An absolute error allowed in tanh and sigmoid.
        require: Rules that must run, such as `lengths`. Otherwise an unsupported option is only listed.
        timeout: Seconds allowed for each call, in a child process.

    Returns:
        The report. It is true if everything passed, prints as the command line does, and displays in a notebook.
    """
    settings = Settings(variant, dtype, seed, profile, timeout, activation_error, tuple(require))
    results = results_of(target, settings)
    return report_of(results + unmet(results, require), settings)
