"""Stands in for IPython's shell. Magics that change what code computes are followed; shell escapes never run."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def display(*objects: Any, **options: Any) -> None:
    """A notebook has this without importing it."""


@dataclass(repr=False)
class Shell:
    namespace: dict[str, Any]
    run_file: Callable[[Path], None]

    def system(self, command: str) -> None:
        """`!command`."""

    def getoutput(self, command: str, split: bool = True) -> list[str]:
        """`lines = !command`."""
        raise PermissionError("rnnspec runs no shell escape")

    def run_line_magic(self, name: str, line: str) -> Any:
        if name == "run":
            self._run(self._expanded(line))
        elif name == "pylab":
            exec("import numpy, numpy as np\nfrom numpy import *\nfrom numpy.random import *", self.namespace)
        elif name == "cd":
            os.chdir(self._path(line))
        elif name == "mkdir":
            self._make_folders(line)
        elif name in ("env", "set_env"):
            self._set_variable(self._expanded(line))
        elif name == "time":
            return self._evaluate(line)
        return None

    def magic(self, line: str) -> Any:
        """How notebooks that were exported long ago say it."""
        name, _, rest = line.lstrip("%").partition(" ")
        return self.run_line_magic(name, rest)

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name in ("writefile", "file"):
            *flags, path = shlex.split(self._expanded(line))
            with open(path, "a" if flags else "w", encoding="utf-8") as file:
                file.write(cell)
        elif name in ("time", "capture", "prun"):
            exec(cell, self.namespace)

    def _expanded(self, line: str) -> str:
        """With the values of `$name` and `{expression}`. IPython leaves a line as it is if one has no value."""
        from IPython.utils.text import DollarFormatter

        try:
            return DollarFormatter().vformat(line, (), dict(self.namespace))
        except Exception:
            return line

    def _path(self, line: str) -> str:
        return os.path.expanduser(self._expanded(line).removeprefix("-q ").strip("'\" "))

    def _make_folders(self, line: str) -> None:
        for word in shlex.split(self._expanded(line)):
            if not word.startswith("-"):
                os.makedirs(os.path.expanduser(word), exist_ok=True)

    def _set_variable(self, line: str) -> None:
        """`NAME=value` or `NAME value`. A name alone only asks for its value."""
        match line.replace("=", " ", 1).split(maxsplit=1):
            case [name, value]:
                os.environ[name] = value

    def _run(self, line: str) -> None:
        path = Path(next(word for word in shlex.split(line) if not word.startswith("-")))
        self.run_file(path if path.suffix else path.with_suffix(".py"))

    def _evaluate(self, line: str) -> Any:
        try:
            code = compile(line, "<magic>", "eval")
        except SyntaxError:
            code = compile(line, "<magic>", "exec")
        return eval(code, self.namespace)
