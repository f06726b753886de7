"""Finds and ends a job's processes.

A worker cannot be relied on for that: code that holds Python's lock keeps its other threads from running.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

MARK = "RNNSPEC_JOB"
"""A variable that holds a job's folder, and that most of the job's descendants inherit.

The system shows the value that a program started with, so a process that was only forked shows its launcher's folder.
"""
LOG = "log"
"""The file, in a job's or a launcher's folder, that has its standard error."""


def family_of(pid: int) -> list[Any]:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        has_ended = process.status() == psutil.STATUS_ZOMBIE  # Its children have then passed to another parent.
        return [process] if has_ended else [process, *process.children(recursive=True)]
    return []


def marked(since: float) -> dict[Any, Path]:
    """The processes of any job that have started since a time, each with the folder that it shows."""
    import psutil

    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            # The system's times of starting can be a second or so out.
            if process.create_time() > since - 2 and (folder := process.environ().get(MARK)):
                found[process] = Path(folder)
    return found


def descends_from(process: Any, pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        while process and process.pid != pid:
            process = process.parent()
        return process is not None
    return True  # It, or an ancestor, has just ended. What is left is ended with the launcher.


def end_families(processes: Iterable[Any]) -> None:
    """These processes and their descendants, apart from this one."""
    import psutil

    for process in [each for head in processes if head.is_running() for each in family_of(head.pid)]:
        with suppress(psutil.Error):
            if process.pid != os.getpid():
                process.kill()


def end_processes(folder: Path, since: float = 0) -> None:
    """Those of the jobs in `folder`, even if their parent has gone."""
    end_families(process for process, shown in marked(since).items() if shown.is_relative_to(folder))
