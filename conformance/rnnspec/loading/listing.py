"""Finds the code in a folder, and passes over litter."""

import os
import re
from contextlib import suppress
from pathlib import Path

from rnnspec.standard.choices import UsageError

CODE = (".py", ".ipynb")
LITTER = re.compile(
    r"\..*|__pycache__|__MACOSX|node_modules|site-packages|venv|.*\.py[co]|~\$.*|.*~|(?i:thumbs\.db|desktop\.ini)|Icon\r"
)
"""What systems and editors leave behind."""
MOST_FILES = 20_000
START = 2**22
"""How many bytes of a file are searched for its imports and definitions."""


def files_in(folder: Path, suffixes: tuple[str, ...] = CODE) -> list[Path]:
    """Links to folders are followed, and each folder is visited once."""
    found: list[Path] = []
    visited = {folder.resolve()}

    def list_unreadable(error: OSError) -> None:
        found.append(Path(error.filename))  # So that it gets an error.

    for parent, folders, names in os.walk(folder, onerror=list_unreadable, followlinks=True):
        entered = []
        for name in sorted(name for name in folders if not LITTER.fullmatch(name)):
            path = Path(parent, name)
            leads_back = path.is_symlink() and any(path.resolve().is_relative_to(each) for each in visited)
            leads_above = folder.resolve().is_relative_to(path.resolve())
            if not (leads_back or leads_above or (path / "pyvenv.cfg").exists()):
                entered.append(name)
                visited |= {path.resolve()} if path.is_symlink() else set()
        folders[:] = entered
        found.extend(Path(parent, name) for name in names if name.lower().endswith(suffixes) and name[0] != ".")
        if len(found) > MOST_FILES:
            raise UsageError(f"{folder} holds more than {MOST_FILES:,} Python files. Name a smaller folder.")
    return sorted(found)


def start_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(START)
    return b""
