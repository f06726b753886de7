"""Runs each job in a child process, and watches that it keeps moving. It does not fork."""

import json
import mmap
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.loading.heartbeat import BEAT, CALLING, IDLE, PHASE, phase_in
from rnnspec.running import janitor
from rnnspec.running.janitor import MARK, end_processes, family_of
from rnnspec.running.jobs import HEARTBEAT, JOB, LOG, OUTCOME, Job, Outcome

MEMORY = 4 * 2**30
PATIENCE = 120
"""Seconds allowed for an import, or for rnnspec's own work between two calls."""
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
DEFAULTS = dict.fromkeys(THREADS, "1") | {"ORT_DISABLE_TELEMETRY": "1"}
"""For a child's environment, where the user's does not say otherwise."""


@contextmanager
def _tidied_folder() -> Iterator[Path]:
    """A temporary folder for jobs. It goes, and their processes with it, even if this process is killed."""
    with tempfile.TemporaryDirectory(prefix="rnnspec-", ignore_cleanup_errors=True) as name:
        words = [sys.executable, "-P", janitor.__file__, name]
        with Popen(words, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True) as child:
            try:
                yield Path(name)
            finally:
                child.kill()


@dataclass
class Supervisor:
    settings: Settings
    progress: Callable[[int, int, str], None] = lambda done, total, doing: None
    folder: Path = Path()
    """Where relative paths start, and the children run."""
    stopping: threading.Event = field(default_factory=threading.Event)
    doing: str = ""

    def all(self, jobs: Sequence[Job], workers: int | None = None) -> list[Outcome]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with _tidied_folder() as parent, ThreadPoolExecutor(workers or cores) as pool:
            try:
                futures = [pool.submit(self._one, job, parent) for job in jobs]
                while waiting := wait(futures, 0.1).not_done:
                    self.progress(len(jobs) - len(waiting), len(jobs), self.doing)
                return [future.result() for future in futures]
            except BaseException:
                self.stopping.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _one(self, job: Job, parent: Path) -> Outcome:
        deaths: dict[str, tuple[int, str]] = {}
        while True:
            with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as name:
                folder = Path(name)
                (folder / JOB).write_text(
                    json.dumps({"job": asdict(job), "settings": asdict(self.settings), "deaths": deaths})
                )
                (folder / HEARTBEAT).write_bytes(bytes(BEAT.size + PHASE.size))
                with open(folder / HEARTBEAT, "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
                    how = self._child(job, folder, memory)
                    (entry, doing), phase = BEAT.unpack_from(memory), phase_in(memory)
                if (folder / OUTCOME).exists():
                    outcome = Outcome.from_dict(json.loads((folder / OUTCOME).read_bytes()))
                    if not outcome.again:
                        return outcome
                    job = outcome.again
                    continue
                log = (folder / LOG).read_text(errors="replace").strip()[-2000:]
            if self.stopping.is_set() or (doing == IDLE and (log or not entry)) or deaths.get(phase, (1,))[0] == 0:
                message = f"The check stopped while {phase or 'starting'}. {how}\n{log}".strip()
                return Outcome([Result(job.target, job.symbol, self.settings.variant, "error", message=message)])
            # Code that dies at a different call each time is not given a third chance.
            deaths[phase] = (0 if phase in deaths else entry, how)

    def _child(self, job: Job, folder: Path, memory: mmap.mmap) -> str:
        """Run the worker to its end, and say how it ended."""
        environment = {**DEFAULTS, **os.environ, "PYTHONHASHSEED": "0", "MPLBACKEND": "Agg", MARK: str(folder)}
        started = time.time()
        with open(folder / LOG, "wb") as log:
            # -P keeps a file called numpy.py in the working folder from hiding the library.
            words = [sys.executable, "-P", "-m", "rnnspec.running.launcher", str(folder)]
            child = Popen(words, stdin=DEVNULL, stdout=DEVNULL, stderr=log, env=environment, cwd=self.folder)
        family: list[Any] = []
        with child:
            try:
                return self._watch(job, child, memory, family)
            finally:
                family += family_of(child.pid) if child.poll() is None else []
                child.kill()
                end_processes(folder, family, started)

    def _watch(self, job: Job, child: Popen[bytes], memory: mmap.mmap, family: list[Any]) -> str:
        """`family` is kept up to date with the child and its descendants."""
        import psutil

        # A command's timeouts are kept by the child, which can say what was sent.
        timeout = self.settings.timeout + 10 * (job.kind == "command")
        last, since, counted = None, time.monotonic(), 0.0
        while child.poll() is None and not self.stopping.wait(0.01):
            now, (entry, doing), phase = time.monotonic(), BEAT.unpack_from(memory), phase_in(memory)
            if (entry, doing, phase) != last:
                last, since, self.doing = (entry, doing, phase), now, f"{job.target}: {phase}"
            elif now - since > (allowed := timeout if doing == CALLING else max(timeout, PATIENCE)):
                return f"It hangs: no result came within {allowed:g} seconds."
            if now - counted > 0.5:
                family[:], counted = family_of(child.pid), now
            with suppress(psutil.Error):
                if sum(each.memory_info().rss for each in family) > MEMORY:
                    return f"It runs out of memory: it took more than {MEMORY >> 30} GB."
        return f"It crashes or exits: the process ended with status {child.returncode}."
