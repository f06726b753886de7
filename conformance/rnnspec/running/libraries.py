"""Tells which slow libraries a job is going to import, so that a launcher can import them once for many jobs."""

import re
from contextlib import suppress
from pathlib import Path

from rnnspec.running.jobs import Job

LINE_START = rb'(?:^|"|\\n)'
"""In a Python file, or in a notebook's JSON."""
SIGNS = {
    "torch": re.compile(LINE_START + rb"(?:import|from) +(?:[\w. ]+, *)*torch\b", re.M),
    # It reads the lines of a notebook that start with % or !.
    "IPython.core.inputtransformer2": re.compile(rb'(?:^|^ +"|\["|: *"|\\n)[%!]%?[a-z]', re.M),
}
MOST_READ = 2**22


def libraries_of(job: Job) -> tuple[str, ...]:
    texts = []
    for path in map(Path, job.where if job.kind in ("file", "submission") else ()):
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    texts.append(file.read(MOST_READ))
    return tuple(name for name, sign in SIGNS.items() if any(map(sign.search, texts)))
