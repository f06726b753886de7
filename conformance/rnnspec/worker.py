"""The child process: runs one job, and writes its outcome."""

import json
import mmap
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rnnspec.examination import Examination, quietly
from rnnspec.jobs import JOB, OUTCOME, PULSE, Job
from rnnspec.loading import landlock
from rnnspec.loading.errors import Unloadable
from rnnspec.loading.guard import Guard, guarding
from rnnspec.loading.pulse import Pulse
from rnnspec.loading.shadow import Shadow
from rnnspec.report import Result
from rnnspec.settings import Settings
from rnnspec.targets import symbols

TEMPORARY = ("TMPDIR", "TEMP", "TMP", "TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR", "NUMBA_CACHE_DIR")
"""Variables that tell compilers and other programs where they may write."""


def _submission(job: Job, examination: Examination, roots: list[Path]) -> list[Result]:
    files, unreadable = [], []
    for path in map(Path, job.where):
        try:
            files.append(symbols.in_file(path, examination.pulse, roots, Path(job.solution)))
        except Unloadable as error:
            if len(job.where) == 1 or str(error) != symbols.EMPTY:
                unreadable.append(f"{path.name}: {error}")
    results = examination.submission(files, unreadable, job.like)
    return [] if job.optional and not any(result.file for result in results) else results


def run(job: Job, settings: Settings, pulse: Pulse) -> dict[str, Any]:
    examination, roots = Examination(job.target, settings, pulse, job.dry), list(map(Path, job.roots))
    found: dict[str, symbols.Symbol] = {}
    pulse.begin("loading")
    try:
        if job.kind == "command":
            results = examination.program()
        elif job.kind == "submission":
            results = _submission(job, examination, roots)
        else:
            if job.kind == "file":
                found = symbols.in_file(Path(job.where[0]), pulse, roots)
            else:
                sys.path += job.roots
                with quietly():
                    found = symbols.in_module(job.where[0], job.symbol, pulse)
            results = examination.symbols(found, job.symbol)
    except Unloadable as error:
        results = [examination.error(str(error), job.symbol, error.verdict)]
    if job.optional and job.kind == "file" and not any(result.symbol for result in results):
        results = [each for each in results if not each.adapter and each.message != symbols.EMPTY]
    variants = {(result.symbol or "").partition("[")[0]: result.variant for result in results}
    solution = [
        {
            "name": name,
            "variant": variants.get(name),
            "parameters": found[name].parameters,
            "binding": binding and asdict(binding),
        }
        for name, binding in examination.bindings.items()
        if name in found
    ]
    return {"results": list(map(asdict, results)), "solution": solution}


def _guard(folder: Path, job: Job) -> AbstractContextManager[object]:
    """From here on the process runs in a copy of its working folder, and can change nothing outside `folder`."""
    if job.kind == "command":
        return nullcontext()  # A program is the user's own to run.
    confined = landlock.confine(str(folder), job.network)
    shadow = Shadow(folder, links=confined)
    os.chdir(shadow.working_copy(Path.cwd()))
    os.environ.update(dict.fromkeys(TEMPORARY, str(shadow.temporary)))
    return guarding(Guard(shadow, confined, job.network))


def main(folder: Path) -> None:
    given = json.loads((folder / JOB).read_bytes())
    job, settings = Job(**given["job"]), Settings(**given["settings"])
    sys.argv[1:] = []
    log = os.dup(2)
    os.dup2(1, 2)
    try:
        with open(folder / PULSE, "r+b") as file:
            pulse = Pulse(mmap.mmap(file.fileno(), 0), given["deaths"])
        # Set only now, so that rnnspec's own modules are still cached.
        sys.dont_write_bytecode = True
        with _guard(folder, job):
            outcome = run(job, settings, pulse)
    finally:
        os.dup2(log, 2)
    (folder / OUTCOME).write_text(json.dumps(outcome))
    # The user's threads and exit handlers must not hold the process.
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
