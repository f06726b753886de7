"""Runs each job in a worker process of its own, and again if the worker dies."""

import json
import mmap
import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.loading import heartbeat
from rnnspec.loading.heartbeat import BEAT, IDLE, Deaths, phase_in
from rnnspec.running.jobs import HEARTBEAT, JOB, OUTCOME, Job, Outcome
from rnnspec.running.libraries import libraries_of
from rnnspec.running.nursery import LauncherLost, Nursery, end_of_log
from rnnspec.running.vigil import Limits, Vigil

Libraries = tuple[str, ...]
LOOK = 0.005
"""Seconds between two looks at whether a worker has ended."""


@dataclass(frozen=True)
class Death:
    """Of a worker that left no outcome."""

    how: str
    phase: str
    entry: int
    is_in_users_code: bool
    log: str


@dataclass
class Supervisor:
    """Use it in a `with` statement. Its launchers serve all the jobs until that ends."""

    settings: Settings
    progress: Callable[[int, int, str], None] = lambda done, total, doing: None
    folder: Path = Path()
    """Where relative paths start, and the workers run."""
    timeout_is_chosen: bool = False
    """If it is not, a submission's calls are also held to the solution's pace."""
    spare: Nursery | None = None
    """A nursery that was opened early, and has had no job."""
    scratch: Path = field(init=False)
    """A folder that goes even if this process is killed."""
    pace: float = 0.0
    """The most processor time that a solution has needed for each of its tasks."""
    stopping: threading.Event = field(default_factory=threading.Event)
    doing: dict[str, str] = field(default_factory=dict)
    """For each target that is being checked, the oldest first."""
    nurseries: dict[Libraries, Nursery] = field(default_factory=dict)
    """By what each has imported. A worker finds no library loaded that it would not have imported itself."""

    def __enter__(self) -> Self:
        if self.spare and not self.spare.working_folder.samefile(self.folder):
            self.spare.close()
            self.spare = None
        self.spare = self.spare or Nursery(self.folder)
        self.scratch = self.spare.folder
        return self

    def __exit__(self, *error: object) -> None:
        for nursery in filter(None, [self.spare, *self.nurseries.values()]):
            nursery.close()

    def all(self, jobs: Sequence[Job], workers: int | None = None) -> list[Outcome]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with ThreadPoolExecutor(workers or cores) as pool:
            try:
                futures = [pool.submit(self._one, job, *self._nursery_for(job)) for job in jobs]
                while waiting := wait(futures, 0.1).not_done:
                    self.progress(len(jobs) - len(waiting), len(jobs), next(iter(self.doing.copy().values()), ""))
                return [future.result() for future in futures]
            except BaseException:
                self.stopping.set()
                for nursery in self.nurseries.values():
                    nursery.interrupt()
                pool.shutdown(cancel_futures=True)
                raise

    def _nursery_for(self, job: Job) -> tuple[Nursery, Libraries]:
        libraries = libraries_of(job)
        if libraries not in self.nurseries:
            self.nurseries[libraries], self.spare = self.spare or Nursery(self.folder), None
        return self.nurseries[libraries], libraries

    def _one(self, job: Job, shared: Nursery, libraries: Libraries) -> Outcome:
        """If the shared launcher is lost, another job or a library may be to blame. This job then gets its own."""
        self.doing[job.target] = f"{job.target}: starting"
        try:
            with suppress(LauncherLost):
                return self._until_done(job, shared, libraries)
            if self.stopping.is_set():
                return Outcome([])
            with closing(Nursery(self.folder)) as own:
                return self._until_done(job, own, ())
        except LauncherLost as log:
            return self._error(job, f"The check stopped: the process that starts it has ended.\n{log}")
        finally:
            self.doing.pop(job.target, None)

    def _until_done(self, job: Job, nursery: Nursery, libraries: Libraries) -> Outcome:
        deaths: dict[str, tuple[int, str]] = {}
        while True:
            ending = self._attempt(job, deaths, nursery, libraries)
            if isinstance(ending, Outcome):
                if not ending.again:
                    return ending
                job = ending.again
            elif self.stopping.is_set() or not ending.is_in_users_code or deaths.get(ending.phase, (1,))[0] == 0:
                where = ending.phase or "starting"
                return self._error(job, f"The check stopped while {where}. {ending.how}\n{ending.log}")
            else:
                # Code that dies at a different call each time is not given a third chance.
                deaths[ending.phase] = (0 if ending.phase in deaths else ending.entry, ending.how)

    def _error(self, job: Job, message: str) -> Outcome:
        return Outcome([Result(job.target, job.symbol, self.settings.variant, "error", message=message.strip())])

    def _attempt(self, job: Job, deaths: Deaths, nursery: Nursery, libraries: Libraries) -> Outcome | Death:
        with tempfile.TemporaryDirectory(dir=nursery.folder, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            given = {"job": asdict(job), "settings": asdict(self.settings), "deaths": deaths}
            (folder / JOB).write_text(json.dumps(given))
            (folder / HEARTBEAT).write_bytes(bytes(heartbeat.SIZE))
            with open(folder / HEARTBEAT, "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
                pid = nursery.start(folder, libraries)
                vigil = Vigil(pid, memory, self._limits(job))
                try:
                    trouble = self._watch(job, vigil)
                finally:
                    status = nursery.end(pid, folder, vigil.family)
                (entry, doing), phase = BEAT.unpack_from(memory), phase_in(memory)
            if (folder / OUTCOME).exists():
                outcome = Outcome.from_dict(json.loads((folder / OUTCOME).read_bytes()))
                if outcome.tasks:
                    self.pace = max(self.pace, vigil.processor_time / len(outcome.tasks))
                return outcome
            how, log = trouble or f"It crashes or exits: the process ended with status {status}.", end_of_log(folder)
            return Death(how, phase, entry, doing != IDLE or bool(entry and not log), log)

    def _limits(self, job: Job) -> Limits:
        if job.kind == "command":
            return Limits(self.settings.timeout + 10)  # The worker keeps its timeouts, and can say what was sent.
        is_paced = job.kind == "submission" and not self.timeout_is_chosen
        return Limits(self.settings.timeout, self.pace if is_paced else None)

    def _watch(self, job: Job, vigil: Vigil) -> str | None:
        """Until the worker ends, or must be stopped for the reason that this gives."""
        while not self.stopping.wait(LOOK) and vigil.is_running:
            if trouble := vigil.trouble():
                return trouble
            self.doing[job.target] = f"{job.target}: {vigil.doing}"
        return None
