"""Ends a job's processes. Run as a script, it does so for every job once the process that started them has gone.

A worker cannot be relied on for that: code that holds Python's lock keeps its other threads from running.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

MARK = "RNNSPEC_JOB"
"""A variable that holds a job's folder, and that most of the job's descendants inherit."""


def family_of(pid: int) -> list[Any]:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


def end_processes(folder: Path, known: Sequence[Any] = (), started: float = 0) -> None:
    """Those that are `known`, and those of the jobs in `folder`, even if their parent has gone."""
    import psutil

    doomed = list(known)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.create_time() > started - 2 and Path(process.environ().get(MARK, "")).is_relative_to(folder):
                doomed += family_of(process.pid)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    os.read(0, 1)  # This returns when the parent's end of the pipe closes.
    end_processes(Path(sys.argv[1]))
    shutil.rmtree(sys.argv[1], ignore_errors=True)
