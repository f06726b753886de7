"""From targets to their results: in child processes, or for a live object in this one."""

import os
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.loading.errors import Unloadable
from rnnspec.running import planning
from rnnspec.running.gathering import gather, is_archive
from rnnspec.running.janitor import MARK
from rnnspec.running.jobs import Job
from rnnspec.running.places import Place
from rnnspec.running.staging import Stage, staging
from rnnspec.running.supervisor import Supervisor
from rnnspec.standard import pages
from rnnspec.standard.choices import UsageError


def proofread(spec: str | None) -> None:
    """A mistake in the user's own page is told once, before any target is loaded."""
    if spec:
        from rnnspec.standard.catalogue import cells  # It loads NumPy.

        with pages.including(spec):
            cells()


def _planned(target: str, supervisor: Supervisor, stage: Stage) -> tuple[list[Job], list[Result]]:
    """A target's jobs, and an error for each part of a zip that cannot be unpacked."""
    base, variant = supervisor.folder, supervisor.settings.variant
    if not is_archive(base / target):
        return planning.jobs_for(target, base), []
    try:
        gathered = gather(base / target, stage, (), supervisor.progress)
    except Unloadable as error:
        return [], [Result(target, None, variant, "error", message=str(error))]
    errors = [
        Result(f"{target}/{each.name}", None, variant, "error", message=" ".join(each.losses))
        for each in gathered.submissions
        if each.losses
    ]
    return list(planning.archive_jobs(target, gathered, base)), errors


def check_targets(
    supervisor: Supervisor,
    targets: Sequence[str],
    command: str | None = None,
    workers: int | None = None,
    dry: bool = False,
    ignored: Sequence[Place] = (),
) -> list[Result]:
    """Each target in a process of its own."""
    base, variant = supervisor.folder, supervisor.settings.variant
    proofread(supervisor.settings.spec)
    with staging(base, supervisor.scratch) as stage:
        plans = {target: _planned(target, supervisor, stage) for target in targets}
        jobs = {target: list(planning.narrowed(each, ignored, base)) for target, (each, _) in plans.items()}
        if command:
            jobs[command] = [Job(command, "command")]
        outcomes = iter(supervisor.all([replace(job, dry=dry) for each in jobs.values() for job in each], workers))
    results = []
    for target, each in jobs.items():
        found = [stage.hidden_in(result) for _ in each for result in next(outcomes).results]
        found += plans[target][1] if target in plans else []
        results += found or [Result(target, None, variant, "error", message=planning.NOTHING)]
    return results


def _refuse_unusable(example: Any, target: Any, settings: Settings) -> None:
    if not isinstance(example, tuple):
        raise UsageError(f"example takes a tuple of arguments, such as (x, h) or (x,), not a {type(example).__name__}.")
    if isinstance(target, str | os.PathLike | ModuleType):
        raise UsageError("example is a call of one function, class or instance. Pass that, and not a file or a module.")
    if settings.variant or settings.dtype:
        raise UsageError("example cannot be combined with variant or dtype, which need a binding or an adapter.")


def results_of(
    target: Any, settings: Settings, dry: bool = False, example: tuple[Any, ...] | None = None
) -> list[Result]:
    if example is not None:
        _refuse_unusable(example, target, settings)
    if MARK in os.environ:
        raise UsageError("This code is being checked already, so its own call of rnnspec is not run.")
    if isinstance(target, str | os.PathLike):
        with Supervisor(settings) as supervisor:
            return check_targets(supervisor, [os.fspath(target)], dry=dry)
    # Imported only now, so that a process which only supervises does not load NumPy.
    from rnnspec.running.live import check_object

    proofread(settings.spec)
    with pages.including(settings.spec):
        return check_object(target, settings, dry, example)
