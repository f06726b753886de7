"""Turns targets, as typed, into jobs."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rnnspec import registry
from rnnspec.jobs import Job
from rnnspec.reports.feedback import is_feedback
from rnnspec.settings import UsageError

SUFFIXES = (".py", ".ipynb")
ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".tar.gz", ".tgz")
IGNORED = re.compile(r"\..*|__pycache__|__MACOSX|node_modules|site-packages|venv")
SUPPORT = re.compile(r"__init__|conftest|setup|test_.*|.*_test")
IMPORT = re.compile(rb'(?:^|"|\\n)[ \t]*(?:from +\.*([\w.]*) +)?import +([\w.]+(?:, *[\w.]+)*|[*(])', re.M)
"""At the start of a line, in a Python file or in a notebook's JSON."""
HANDED_IN = (*SUFFIXES, ".py.txt", *ARCHIVES)
MOST_FILES = 20_000


def code_files(folder: Path) -> list[Path]:
    found: list[Path] = []
    # A folder that cannot be read is listed too, so that it gets an error.
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        folders[:] = [name for name in folders if not IGNORED.fullmatch(name)]
        found.extend(Path(parent, name) for name in names if name.endswith(SUFFIXES) and not name.startswith("."))
        if len(found) > MOST_FILES:
            raise UsageError(f"{folder} holds more than {MOST_FILES:,} Python files. Name a smaller folder.")
    return sorted(found)


def _imported(files: list[Path]) -> set[str]:
    """The names that these files import, apart from libraries."""
    names: set[str] = set()
    for path in filter(os.path.isfile, files):
        with suppress(OSError), path.open("rb") as file:
            for found in IMPORT.findall(file.read(2**22)):
                names.update(re.findall(r"\w+", b" ".join(found).decode()))
    return names - registry.LIBRARIES


def _absolute(*paths: Path) -> tuple[str, ...]:
    return tuple(map(os.path.abspath, paths))


def jobs_for(target: str, base: Path) -> list[Job]:
    """Relative paths start from `base`."""
    name, colon, symbol = target.rpartition(":")
    is_symbol = symbol.replace(".", "_").isidentifier() and not symbol.endswith(SUFFIXES)
    if not (colon and name and is_symbol) or os.path.exists(base / target):
        name, symbol = target, ""
    path, roots = base / name, _absolute(base)
    dotted = all(part.isidentifier() for part in name.split(".")) and not name.endswith(SUFFIXES)
    if not name:
        raise UsageError("A target cannot be empty.")
    if not name.endswith(SUFFIXES) and name in registry.registered():
        return [Job(target, "module", (name,), symbol or None)]
    if os.path.isdir(path) and not symbol:
        files = code_files(path)
        imported, roots = _imported(files), _absolute(path, base)
        return [
            Job(_shown(name, file, path), "file", _absolute(file), roots=roots, optional=_supports(file, imported))
            for file in files
        ]
    local = base.joinpath(*name.split(".")).with_suffix(".py") if dotted else path
    if dotted and not os.path.isfile(path) and not os.path.isfile(local):
        return [Job(target, "module", (name,), symbol or None, roots)]
    return [Job(target, "file", _absolute(path if os.path.isfile(path) else local), symbol or None, roots)]


def _shown(typed: str, path: Path, folder: Path) -> str:
    return (Path(typed) / path.relative_to(folder)).as_posix()


def _supports(path: Path, imported: set[str]) -> bool:
    return path.stem in imported or bool(SUPPORT.fullmatch(path.stem))


def _is_copy(path: Path, original: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and not path.samefile(original) and path.read_bytes() == original.read_bytes()
    return False


def submissions(typed: str, base: Path, solution: Path, like: list[dict[str, Any]]) -> Iterator[Job]:
    """One job for each file and each subfolder."""
    folder, solution = base / typed, Path(os.path.abspath(solution))
    if not os.path.exists(folder):
        raise UsageError(f"There is no folder {typed!r}.")
    entries = sorted(folder.iterdir()) if folder.is_dir() else [folder]
    imported = _imported([solution, *(code_files(folder) if folder.is_dir() else [])])
    for entry in entries:
        is_code = entry.is_dir() or entry.name.lower().endswith(HANDED_IN) or entry == folder
        ignored = IGNORED.fullmatch(entry.name) or solution.is_relative_to(os.path.abspath(entry))
        if is_code and not ignored and not is_feedback(entry):
            files = sorted(code_files(entry), key=lambda file: len(file.parts)) if entry.is_dir() else [entry]
            optional = _supports(entry, imported) or _is_copy(entry, solution.parent / entry.name)
            shown, roots = _shown(typed, entry, folder), _absolute(entry, folder, solution.parent)
            yield Job(shown, "submission", _absolute(*files), None, roots, like, str(solution), optional=optional)
