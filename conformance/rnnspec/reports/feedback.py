"""Tells feedback that rnnspec wrote from other files."""

import re
from contextlib import suppress
from pathlib import Path

FEEDBACK = re.compile(rb"(PASS|FAIL|UNFINISHED|ERROR|KNOWN|STALE)  \S")


def is_feedback(path: Path) -> bool:
    """Whether an earlier run wrote this file, or every file in this folder."""
    with suppress(OSError):
        if path.is_dir():
            inside = [each for each in path.iterdir() if not each.name.startswith(".")]
            return bool(inside) and all(each.is_file() and is_feedback(each) for each in inside)
        if path.suffix == ".txt" and path.is_file():
            with path.open("rb") as file:
                return bool(FEEDBACK.match(file.read(16)))
    return False
