"""Turns targets, as typed, into jobs."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rnnspec.loading import registry
from rnnspec.loading.listing import CODE, files_in, start_of
from rnnspec.running.gathering import Gathered
from rnnspec.running.jobs import Job
from rnnspec.running.places import Place
from rnnspec.standard.choices import UsageError

SUPPORT = re.compile(r"__init__|conftest|setup|test_.*|.*_test")
IMPORT = re.compile(rb'(?:^|"|\\n)[ \t]*(?:from +\.*([\w.]*) +)?import +([\w.]+(?:, *[\w.]+)*|[*(])', re.M)
"""At the start of a line, in a Python file or in a notebook's JSON."""
RUN = re.compile(rb"""%run +(?:-\w+ +)*(?:\\?["'])?(?:[^\s"']*/)?([\w -]+?)\.(?:py|ipynb)""")
"""The stem of a file that a notebook runs."""
NOTHING = "The folder holds nothing to check."


def imported_by(files: list[Path]) -> set[str]:
    """The names that these files import or run, apart from libraries."""
    names: set[str] = set()
    for path in files:
        text = start_of(path)
        names.update(stem.decode() for stem in RUN.findall(text))
        for found in IMPORT.findall(text):
            names.update(re.findall(r"\w+", b" ".join(found).decode()))
    return names - registry.LIBRARIES


def absolute(*paths: Path) -> tuple[str, ...]:
    return tuple(map(os.path.abspath, paths))


def _split(target: str, base: Path) -> tuple[str, str]:
    """A target's name, and the symbol in it if it names one."""
    name, colon, symbol = target.rpartition(":")
    is_symbol = symbol.replace(".", "_").isidentifier() and not symbol.endswith(CODE)
    return (name, symbol) if colon and name and is_symbol and not os.path.exists(base / target) else (target, "")


def folder_jobs(typed: str, folder: Path, files: list[Path], base: Path) -> Iterator[Job]:
    """One for each of these files. `typed` is what the folder is called."""
    imported = imported_by(files)
    for file in files:
        yield Job(
            _shown(typed, file, folder),
            "file",
            absolute(file),
            roots=absolute(folder, base),
            folder=os.path.abspath(folder),
            optional=supports(file, imported),
        )


def jobs_for(target: str, base: Path) -> list[Job]:
    """Relative paths start from `base`."""
    name, symbol = _split(target, base)
    path, roots = base / name, absolute(base)
    dotted = all(part.isidentifier() for part in name.split(".")) and not name.endswith(CODE)
    if not name:
        raise UsageError("A target cannot be empty.")
    if not name.endswith(CODE) and name in registry.registered():
        if os.path.exists(path):
            module = registry.registered()[name]
            raise UsageError(f"{name} is both a path here and a registered name. Write ./{name} or {module}.")
        return [Job(target, "module", (name,), symbol or None)]
    if os.path.isdir(path) and not symbol:
        return list(folder_jobs(name, path, files_in(path), base))
    local = base.joinpath(*name.split(".")).with_suffix(".py") if dotted else path
    if dotted and not os.path.isfile(path) and not os.path.isfile(local):
        return [Job(target, "module", (name,), symbol or None, roots)]
    return [Job(target, "file", absolute(path if os.path.isfile(path) else local), symbol or None, roots)]


def archive_jobs(typed: str, gathered: Gathered, base: Path) -> Iterator[Job]:
    """A zip is checked as the folder that it would make."""
    owners = {file: each for each in gathered.submissions for file in each.files if file.name.lower().endswith(CODE)}
    for job in folder_jobs(typed, gathered.staged, sorted(owners), base):
        own = owners[Path(job.where[0])].roots
        yield replace(job, roots=(*absolute(*own, gathered.folder), *job.roots))


def narrowed(jobs: Sequence[Job], ignored: Sequence[Place], base: Path) -> Iterator[Job]:
    """Without the files and symbols that are ignored. What is named on its own is checked all the same."""
    for job in jobs:
        own = Place(job.where[0], base)
        if not (job.folder and any(place.contains(own) for place in ignored)):
            entries = [(place.name.rpartition(":"), place.folder) for place in ignored]
            symbols = [symbol for (file, _, symbol), folder in entries if file and Place(file, folder).contains(own)]
            yield replace(job, ignored=tuple(symbols))


def _shown(typed: str, path: Path, folder: Path) -> str:
    return (Path(typed) / path.relative_to(folder)).as_posix()


def supports(path: Path, imported: set[str]) -> bool:
    return path.stem in imported or bool(SUPPORT.fullmatch(path.stem))
