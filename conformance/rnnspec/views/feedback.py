"""Writes feedback. What a teacher has edited is kept."""

from pathlib import Path

from rnnspec.running import seals
from rnnspec.running.feedback_files import text_of
from rnnspec.views import files, ownership


def deliver(path: Path, report: str) -> bool:
    """Write the report, unless that would lose someone's words. The result is whether the file is now up to date."""
    if ownership.may_write(path, ownership.SEALED) or text_of(path) == seals.plain(report):
        files.write(path, seals.sealed(report))
        return True
    # A teacher's comments on this very report need no renewing.
    return seals.seal_for(report) in text_of(path)
