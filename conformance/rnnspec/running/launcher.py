"""The process that starts workers, and ends them all once the supervisor has gone, even if that was killed.

It runs none of the user's code and reads no job, so a worker that is forked from it finds nothing of any other job.
It answers each line of JSON on standard input with a number. `nursery.py` is the other end.
"""

import gc
import json
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module, util
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import NoReturn

from rnnspec.running.janitor import LOG, MARK, end_processes

SWITCH = "RNNSPEC_FORK"
"""A variable. If it is 0, each worker is a new Python."""
GROUP = None if sys.platform == "win32" else os.getpgid(os.getppid())
"""Workers join the supervisor's process group, so that they share its terminal, and its Ctrl-Z."""


class IsWorker(Exception):
    """Takes a forked process out of the launcher's loop. The argument is its job's folder."""


def _import(libraries: Sequence[str] = ()) -> None:
    """Imports make no garbage, so the collector rests through them and then leaves their objects be."""
    gc.disable()
    import_module("rnnspec.running.worker").prepare()
    for name in libraries:
        if util.find_spec(name.partition(".")[0]):
            import_module(name)
    gc.freeze()
    gc.enable()


class Forking:
    """Imports once, for all workers."""

    def __init__(self) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Were it ignored, the system would keep no exit status.
        _import()

    def start(self, folder: str, libraries: Sequence[str]) -> int:
        _import(libraries)
        sys.stdout.flush()
        if pid := os.fork():
            return pid
        os.setpgid(0, GROUP or 0)
        os.environ[MARK] = folder
        with open(Path(folder, LOG), "wb") as log:
            os.dup2(log.fileno(), 2)
        raise IsWorker(folder)

    def end(self, pid: int) -> int:
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


class Spawning:
    """For Windows, which has no fork, and macOS, whose libraries do not survive one."""

    def __init__(self) -> None:
        self.workers: dict[int, Popen[bytes]] = {}

    def start(self, folder: str, libraries: Sequence[str]) -> int:
        words = [sys.executable, "-P", "-m", "rnnspec.running.launcher", "--worker", folder]
        environment = {**os.environ, MARK: folder}
        with open(Path(folder, LOG), "wb") as log:
            worker = Popen(words, stdin=DEVNULL, stdout=DEVNULL, stderr=log, env=environment, process_group=GROUP)
        self.workers[worker.pid] = worker
        return worker.pid

    def end(self, pid: int) -> int:
        worker = self.workers.pop(pid)
        worker.kill()
        return worker.wait()


def _answer_requests() -> None:
    """Until the supervisor's end of a pipe closes. Workers inherit neither pipe, and read and print nothing."""
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb", buffering=0) as replies:
        with open(os.devnull, "r+b") as nothing:
            os.dup2(nothing.fileno(), 0)
            os.dup2(nothing.fileno(), 1)
        forks = sys.platform == "linux" and os.environ.get(SWITCH) != "0"
        workers = Forking() if forks else Spawning()
        for line in requests:
            action, *arguments = json.loads(line)
            number = workers.start(*arguments) if action == "start" else workers.end(*arguments)
            replies.write(b"%d\n" % number)


def _serve(home: Path) -> Path:
    """Only a forked worker returns, with its job's folder."""
    try:
        with suppress(BrokenPipeError):
            _answer_requests()
    except IsWorker as worker:
        return Path(worker.args[0])
    _tidy_and_exit(home)


def _tidy_and_exit(home: Path) -> NoReturn:
    end_processes(home)
    shutil.rmtree(home, ignore_errors=True)
    os._exit(0)


def main(arguments: Sequence[str]) -> None:
    if arguments[0] == "--worker":
        _import()
        folder = Path(arguments[1])
    else:
        folder = _serve(Path(arguments[0]))
    from rnnspec.running import worker

    worker.main(folder)


if __name__ == "__main__":
    main(sys.argv[1:])
