"""SQLite opens its files from C, so it is given the address of a copy."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rnnspec.loading.shadow import LARGEST_COPY, Shadow

SIDE_FILES = ("-wal", "-journal")
"""Suffixes of the files that hold a database's latest changes."""


@dataclass(frozen=True)
class Database:
    file: str
    options: str = ""
    """The query of a `file:` address."""

    @property
    def is_read_only(self) -> bool:
        return "mode=ro" in self.options


def named_by(address: Any) -> Database | None:
    """None for a database that is in no file."""
    database = Database(os.fsdecode(address))
    if database.file.startswith("file:"):
        from urllib.request import url2pathname

        parts = urlsplit(database.file)
        database = Database(url2pathname(parts.path), parts.query)
    in_memory = database.file in ("", ":memory:") or "mode=memory" in database.options
    return None if in_memory else database


def address_of_copy(shadow: Shadow, original: Path, options: str) -> str:
    """A database that is too large to copy can only be read."""
    source = shadow.to_read(original)
    if source.exists() and source.stat().st_size > LARGEST_COPY:
        return f"{source.as_uri()}?mode=ro&immutable=1"
    if source != shadow.copy_of(original):
        for suffix in SIDE_FILES:
            shadow.to_write(original.with_name(original.name + suffix), keep=True)
    return f"{shadow.to_write(original, keep=True).as_uri()}?{options}"
