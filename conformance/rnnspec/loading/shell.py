"""Stands in for IPython's shell. Magics that change what code computes are followed; shell escapes never run."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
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
            self._run(line)
        elif name == "pylab":
            exec("import numpy, numpy as np\nfrom numpy import *\nfrom numpy.random import *", self.namespace)
        elif name == "cd":
            os.chdir(os.path.expanduser(line.strip("'\" ")))
        elif name in ("env", "set_env") and len(words := line.replace("=", " ", 1).split(None, 1)) == 2:
            os.environ[words[0]] = words[1]
        elif name == "time":
            return self._evaluate(line)
        return None

    def magic(self, line: str) -> Any:
        """How notebooks that were exported long ago say it."""
        name, _, rest = line.lstrip("%").partition(" ")
        return self.run_line_magic(name, rest)

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name in ("writefile", "file"):
            *flags, path = shlex.split(line)
            with open(path, "a" if flags else "w", encoding="utf-8") as file:
                file.write(cell)
        elif name in ("time", "capture", "prun"):
            exec(cell, self.namespace)

    def _run(self, line: str) -> None:
        path = Path(next(word for word in shlex.split(line) if not word.startswith("-")))
        self.run_file(path if path.suffix else path.with_suffix(".py"))

    def _evaluate(self, line: str) -> Any:
        try:
            code = compile(line, "<magic>", "eval")
        except SyntaxError:
            code = compile(line, "<magic>", "exec")
        return eval(code, self.namespace)
