"""Says what went wrong in the user's code."""

import dis
import os
import re
import site
import sysconfig
import traceback
from pathlib import Path
from types import FrameType

OWN = (str(Path(__file__).parents[1]) + os.sep, "<binding", "<frozen")
INSTALLED = {*site.getsitepackages(), site.getusersitepackages(), *map(sysconfig.get_path, ("stdlib", "purelib"))}
LIBRARIES = tuple(folder + os.sep for folder in INSTALLED)

quotable: list[str] = []
"""While a submission is marked: its own files. No line of any other is shown, since it may be the teacher's."""


def is_library(file: str) -> bool:
    return file.startswith((*LIBRARIES, *OWN)) or f"{os.sep}site-packages{os.sep}" in file


def is_importing_library(frame: FrameType | None) -> bool:
    """Whether the innermost module that is being run, at this frame, is a library that is being imported."""
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if not frame or not frame.f_back:
        return False
    # The main program, such as pytest or our own worker, is a library too, but nothing imports it.
    is_imported = frame.f_back.f_globals.get("__name__", "").endswith(("_bootstrap", "_frozen_importlib"))
    return is_imported and is_library(frame.f_code.co_filename)


def may_quote(file: str) -> bool:
    return not quotable or file.startswith(tuple(quotable))


def quoted(file: str, line: str) -> str:
    """A line of code, to follow its place."""
    return f": {line.strip()[:200]}" if may_quote(file) else "."


class Unloadable(Exception):
    """The code could not be read or loaded."""

    def __init__(self, message: str, verdict: str = "error") -> None:
        super().__init__(message)
        self.verdict = verdict


def exception_text(error: BaseException) -> str:
    """The exception, and the user's own line that raised it."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(OWN)]
    own = [frame for frame in frames if not is_library(frame.filename)] or frames
    own = [frame for frame in own if frame.filename.startswith(tuple(quotable))] or own
    # An object's address would make two runs' reports differ.
    text = re.sub(r" at 0x[0-9A-Fa-f]+>", ">", f"{type(error).__name__}: {error}".removesuffix(": "))[:500]
    where = ""
    for frame in own[-1:]:
        where = f"\n{Path(frame.filename).name}, line {frame.lineno}{quoted(frame.filename, frame.line or '')}"
    return f"It raises {text}{where}"


def missing_package(error: ModuleNotFoundError) -> str:
    return f"It needs the package {error.name!r}, which is not installed." if error.name else str(error)


def is_deliberate(error: BaseException) -> bool:
    """Whether an exception says "I do not do that", and is not an accident in the arithmetic."""
    frame, trace = None, error.__traceback__
    while trace:
        frame, at, trace = trace.tb_frame, trace.tb_lasti, trace.tb_next
    raised = frame is not None and dis.opname[frame.f_code.co_code[at]] == "RAISE_VARARGS"
    by_numpy = frame is not None and frame.f_globals.get("__name__", "").startswith("numpy.")
    return (raised and not by_numpy) or isinstance(error, KeyError) or "keyword argument" in str(error)
