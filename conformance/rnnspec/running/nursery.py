"""A temporary folder for jobs, and the launcher that starts their workers."""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from rnnspec.running import janitor
from rnnspec.running.janitor import LOG, MARK

PATIENCE = 120
"""Seconds allowed for an import, or for rnnspec's own work between two calls."""
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
KEEP_MEMORY = dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), str(2**25))
"""Otherwise glibc gives each freed array back to the system, which must then clear new pages for the next."""
DEFAULTS = dict.fromkeys(THREADS, "1") | KEEP_MEMORY | {"ORT_DISABLE_TELEMETRY": "1", "HYPOTHESIS_NO_PLUGINS": "1"}
"""For a worker's environment, where the user's does not say otherwise."""


class LauncherLost(Exception):
    """The launcher has died, or does not answer."""


def end_of_log(folder: Path) -> str:
    with suppress(FileNotFoundError):
        return (folder / LOG).read_text(errors="replace").strip()[-2000:]
    return ""


class Nursery:
    """Its folder goes, and its processes with it, even if this process is killed."""

    def __init__(self, working_folder: Path) -> None:
        self.working_folder = working_folder
        self.temporary = tempfile.TemporaryDirectory(prefix="rnnspec-", ignore_cleanup_errors=True)
        self.folder = Path(self.temporary.name).absolute()
        self.opened = time.time()
        self.turn = threading.Lock()
        self.unended: set[Path] = set()
        """The folders of the jobs that may still have processes."""
        environment = {**DEFAULTS, **os.environ, "PYTHONHASHSEED": "0", "MPLBACKEND": "Agg", MARK: str(self.folder)}
        # -P keeps a file called numpy.py in the working folder from hiding the library.
        words = [sys.executable, "-P", "-m", "rnnspec.running.launcher", str(self.folder)]
        with open(self.folder / LOG, "wb") as log:
            # In a process group of its own, it outlives a signal that ends the supervisor's whole group.
            self.launcher = Popen(
                words,
                bufsize=0,
                stdin=PIPE,
                stdout=PIPE,
                stderr=log,
                env=environment,
                cwd=working_folder,
                process_group=0,
            )

    def _ask(self, *request: Any) -> int:
        assert self.launcher.stdin and self.launcher.stdout
        with self.turn:
            alarm = threading.Timer(PATIENCE, self.interrupt)
            alarm.start()
            try:
                self.launcher.stdin.write(json.dumps(request).encode() + b"\n")
                return int(self.launcher.stdout.readline())
            except (OSError, ValueError):
                raise LauncherLost(end_of_log(self.folder)) from None
            finally:
                alarm.cancel()

    def start(self, folder: Path, libraries: Sequence[str]) -> int:
        """Start a worker on the job in a folder, and give its process id. `libraries` may be imported beforehand."""
        self.unended.add(folder)
        return self._ask("start", str(folder), libraries)

    def end(self, pid: int, folder: Path, seen: Sequence[Any]) -> int:
        """End a worker and all that it started, such as the processes `seen`, and give its exit status."""
        janitor.end_families(seen)
        try:
            status = self._ask("end", pid)
        finally:
            marked = janitor.marked(self.opened)
            janitor.end_families(process for process, shown in marked.items() if self._is_left(process, shown, folder))
        self.unended.remove(folder)
        return status

    def _is_left(self, process: Any, shown: Path, folder: Path) -> bool:
        """Whether a process is of the job in `folder`, or was forked in some job and has lost its parent."""
        return shown == folder or (shown == self.folder and not janitor.descends_from(process, self.launcher.pid))

    def interrupt(self) -> None:
        """Whoever is waiting for the launcher, as through a long import, waits no more."""
        self.launcher.kill()

    def close(self) -> None:
        with self.launcher:
            self.launcher.kill()
        if self.unended:
            janitor.end_processes(self.folder, self.opened)
        self.temporary.cleanup()
