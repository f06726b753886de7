"""A user's folder, sample code to put in it, and the command line run there."""

import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
RNNSPEC = [sys.executable, "-P", "-m", "rnnspec"]
SIGNATURE = "def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):\n"
SUM = "x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh"


def cell(body=f"return np.tanh({SUM})", above="import numpy as np"):
    return f"{above}\n\n{SIGNATURE}{textwrap.indent(body, '    ')}\n"


RIGHT = cell()
WRONG = RIGHT.replace(" + bias_hh", "")
STUB = cell("pass")
MUTATES = cell(f"h = np.tanh({SUM})\nx += 1\nreturn h")
"""It breaks one rule, inputs-unchanged."""


def notebook(*sources):
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": each.splitlines(True)} for each in sources]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}, indent=1)


def until(condition):
    """The limit only keeps a broken test from hanging."""
    limit = time.monotonic() + 120
    while not (value := condition()) and time.monotonic() < limit:
        time.sleep(0.05)
    return value


@dataclass
class Checked:
    status: int
    out: str
    err: str
    report: dict | None

    @property
    def verdicts(self):
        return {result["target"]: result["verdict"] for result in self.report["results"]}

    def __getitem__(self, target):
        (result,) = [result for result in self.report["results"] if result["target"] == target]
        return result


class Workspace:
    def __init__(self, parent):
        self.folder, self.temporary, self.report = parent / "work", parent / "temporary", parent / "report.json"
        self.folder.mkdir()
        self.temporary.mkdir()
        unwanted = ("NO_COLOR", "GITHUB_", "PYTEST_", "PYTHONDONTWRITEBYTECODE")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        self.environment |= {"TMPDIR": str(self.temporary), "TERM": "xterm", "PYTHONIOENCODING": "utf-8"}
        self.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def write(self, files):
        for name, content in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def files(self):
        return sorted(path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*"))

    def start(self, words, inside=".", env=None, **streams):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        environment = self.environment | (env or {})
        return subprocess.Popen(words, cwd=self.folder / inside, env=environment, encoding="utf-8", **streams)

    def run(self, words, **how):
        self.report.unlink(missing_ok=True)
        with self.start(words, **how) as process:
            out, err = process.communicate()
        report = json.loads(self.report.read_bytes()) if self.report.exists() else None
        return Checked(process.returncode, out, err, report)

    def rnnspec(self, *words, **how):
        return self.run([*RNNSPEC, *words], **how)

    def check(self, *words, **how):
        return self.rnnspec("check", "--profile", "quick", "--json", str(self.report), *words, **how)
