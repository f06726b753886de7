"""Writes feedback, and tells it from other files. What a teacher has edited is kept."""

import re
from contextlib import suppress
from pathlib import Path

from rnnspec.reports import files, ownership, seals

HEADING = re.compile(r"(PASS|FAIL|UNFINISHED|ERROR|KNOWN|STALE)  \S")
LONGEST = 2**22


def _text(path: Path) -> str:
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
            text = _text(path)
            return bool(HEADING.match(text) or seals.SEAL.search(text))
    return False


def deliver(path: Path, report: str) -> bool:
    """Write the report, unless that would lose someone's words. The result is whether the file is now up to date."""
    if ownership.may_write(path, ownership.SEALED) or _text(path) == seals.plain(report):
        files.write(path, seals.sealed(report))
        return True
    # A teacher's comments on this very report need no renewing.
    return seals.seal_for(report) in _text(path)
