"""Tells feedback that rnnspec wrote from submissions."""

import re
from contextlib import suppress
from pathlib import Path

from rnnspec.running import seals

HEADING = re.compile(r"(PASS|FAIL|UNFINISHED|ERROR|KNOWN|STALE)  \S")
LONGEST = 2**22


def text_of(path: Path) -> str:
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        return seals.plain(file.read(LONGEST))
    return ""


def is_feedback(path: Path) -> bool:
    """Whether this file, or every file in this folder, is feedback, edited or not."""
    with suppress(OSError):
        if path.is_dir():
            inside = [each for each in path.iterdir() if not each.name.startswith(".")]
            return bool(inside) and all(each.is_file() and is_feedback(each) for each in inside)
        if path.suffix == ".txt" and path.is_file():
            text = text_of(path)
            return bool(HEADING.match(text) or seals.SEAL.search(text))
    return False
