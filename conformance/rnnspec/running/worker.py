"""The child process: runs one job, and writes its outcome."""

import json
import mmap
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path

from rnnspec.calling import conventions
from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.loading import errors, landlock
from rnnspec.loading.errors import Unloadable
from rnnspec.loading.guard import Guard, guarding
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.loading.loader import Loader
from rnnspec.loading.randomness import seeded
from rnnspec.loading.setbacks import ANY_NAME
from rnnspec.loading.shadow import Shadow
from rnnspec.recognition import symbols
from rnnspec.running import marking
from rnnspec.running.accounting import Account
from rnnspec.running.examination import Examination, NeedsPatience, quietly
from rnnspec.running.jobs import HEARTBEAT, JOB, OUTCOME, Job, Outcome
from rnnspec.running.programs import check_program
from rnnspec.standard import pages

TEMPORARY = ("TMPDIR", "TEMP", "TMP", "TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR", "NUMBA_CACHE_DIR")
"""Variables that tell compilers and other programs where they may write."""


def _submission(job: Job, examination: Examination, loader: Loader, start: Path) -> list[Result]:
    errors.quotable[:] = job.where
    files, programs, unreadable = [], [], list(job.losses)
    for path in map(Path, job.where):
        try:
            files.append(symbols.in_file(path, loader, Path(job.home or start)))
        except Unloadable as error:
            if len(job.where) == 1 or not isinstance(error, symbols.Empty):
                unreadable.append(f"{path.name}: {error}")
        else:
            programs.append((path, loader))
            # A function that is missing may be one that a star import failed to bring.
            if setback := loader.setbacks.at(vars(loader.loaded[path].module), ANY_NAME):
                unreadable.append(f"{path.name}: {setback.error}")
    results = marking.Marker(examination, files, unreadable, job.like, programs).results()
    supplies_any = any(result.file in job.where for result in results)
    if job.optional and not supplies_any and (files or not job.names_a_task):
        return []
    return [_flagged_if_borrowed(result, job) for result in results]


def _flagged_if_borrowed(result: Result, job: Job) -> Result:
    """Submissions share a folder, so one can import another's work."""
    if not result.file or result.file in job.where:
        return result
    return result.flagged(f"Imported from {Path(result.file).name}, which is not part of this submission.")


def _target(job: Job, examination: Examination, loader: Loader, start: Path) -> Outcome:
    if job.kind == "file":
        found = symbols.in_file(Path(job.where[0]), loader, start)
    else:
        sys.path += job.roots
        found = symbols.in_module(job.where[0], job.symbol, examination.heartbeat)
    if not job.network and any(symbol.needs_network for symbol in found.values()):
        return Outcome([], again=replace(job, network=True))
    # In a folder, what a file imports is judged in the file that defines it.
    elsewhere = [
        name
        for name, each in found.items()
        if each.imported and Path(each.file or "").is_relative_to(job.folder or os.devnull)
    ]
    found |= {name: replace(found[name], recurrent=(), definition=None) for name in elsewhere if not found[name].known}
    account = Account(examination, found, job.ignored, (Path(job.where[0]), loader) if job.kind == "file" else None)
    results = account.results(job.symbol)
    needs_no_row = job.optional or (job.folder and (account.uses_a_cell or account.left_out))
    if not results and not needs_no_row:
        results = [account.nothing()]
    return Outcome(results, list(marking.tasks_of(account)))


def run(job: Job, settings: Settings, heartbeat: Heartbeat, start: Path) -> Outcome:
    """`start` is the user's working folder."""
    heartbeat.begin("loading")
    if job.kind == "command":
        return Outcome(check_program(Examination(job.target, settings, heartbeat, job.dry)))
    loader = Loader(heartbeat, list(map(Path, job.roots)), job.patient)
    examination = Examination(job.target, settings, heartbeat, job.dry, loader.setbacks)
    try:
        with quietly(), seeded(settings.seed):
            if job.kind == "submission":
                return Outcome(_submission(job, examination, loader, start))
            return _target(job, examination, loader, start)
    except NeedsPatience as statement:
        return Outcome([], again=replace(job, patient=(*job.patient, str(statement))))
    except Unloadable as error:
        needs_no_row = job.optional and isinstance(error, symbols.Empty)
        return Outcome([] if needs_no_row else [examination.error(str(error), job.symbol, error.verdict)])


def _guard(folder: Path, job: Job) -> AbstractContextManager[Guard | None]:
    """From here on the process runs in a copy of its working folder, and can change nothing outside `folder`."""
    if job.kind == "command":
        return nullcontext()  # A program is the user's own to run.
    confined = landlock.confine(str(folder), job.network)
    shadow = Shadow(folder, links=confined)
    os.chdir(shadow.working_copy(Path.cwd()))
    os.environ.update(dict.fromkeys(TEMPORARY, str(shadow.temporary)))
    unreadable = {Path(file).resolve() for file in job.solution}
    for path in unreadable:
        shadow.remove(path)
    return guarding(Guard(shadow, confined, job.network, unreadable=unreadable))


def _as_json(outcome: Outcome, guard: Guard | None, start: Path) -> str:
    """Code runs in a throwaway copy of its folder. Where a message has a path in that, the original stands instead."""
    text = json.dumps(asdict(outcome))
    if not guard:
        return text
    copy = str(guard.shadow.copy_of(Path(start.anchor))) + os.sep
    return text.replace(json.dumps(copy)[1:-1], json.dumps(start.anchor)[1:-1])


def prepare() -> None:
    """What every job would do first. It is done once, before workers are forked."""
    conventions.rows()
    # Set only now, so that rnnspec's own modules are still cached.
    sys.dont_write_bytecode = True


def main(folder: Path) -> None:
    given, start = json.loads((folder / JOB).read_bytes()), Path.cwd()
    job, settings = Job.from_dict(given["job"]), Settings(**given["settings"])
    sys.argv[1:] = []
    log = os.dup(2)
    os.dup2(1, 2)
    try:
        with open(folder / HEARTBEAT, "r+b") as file:
            heartbeat = Heartbeat(mmap.mmap(file.fileno(), 0), given["deaths"])
        if job.kind == "submission":
            sys.addaudithook(heartbeat.hear)
        with pages.including(settings.spec), _guard(folder, job) as guard:
            outcome = run(job, settings, heartbeat, start)
    finally:
        os.dup2(log, 2)
    (folder / OUTCOME).write_text(_as_json(outcome, guard, start))
    # The user's threads and exit handlers must not hold the process.
    os._exit(0)
