"""Says what went wrong in the user's code."""

import dis
import os
import re
import sysconfig
import traceback
from pathlib import Path

OWN = (str(Path(__file__).parents[1]) + os.sep, "<binding", "<frozen")
LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


class Unloadable(Exception):
    """The code could not be read or loaded."""

    def __init__(self, message: str, verdict: str = "error") -> None:
        super().__init__(message)
        self.verdict = verdict


def exception_text(error: BaseException) -> str:
    """The exception, and the user's own line that raised it."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(OWN)]
    own = [frame for frame in frames if not frame.filename.startswith(LIBRARIES)] or frames
    # An object's address would make two runs' reports differ.
    text = re.sub(r" at 0x[0-9A-Fa-f]+>", ">", f"{type(error).__name__}: {error}".removesuffix(": "))[:500]
    where = f"\n{Path(own[-1].filename).name}, line {own[-1].lineno}: {(own[-1].line or '')[:200]}" if own else ""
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
