"""Turns targets, as typed, into jobs."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rnnspec.loading import registry
from rnnspec.running.feedback_files import is_feedback
from rnnspec.running.jobs import Job, Task
from rnnspec.running.places import Place
from rnnspec.standard.choices import UsageError

SUFFIXES = (".py", ".ipynb")
LITTER = re.compile(
    r"\..*|__pycache__|__MACOSX|node_modules|site-packages|venv|.*\.py[co]|~\$.*|.*~|(?i:thumbs\.db|desktop\.ini)|Icon\r"
)
"""What systems and editors leave behind."""
SUPPORT = re.compile(r"__init__|conftest|setup|test_.*|.*_test")
COURSE_FILE = re.compile(r"(?i:readme|licen[cs]e|requirements|index)(\.\w+)?|.*\.(csv|json|xml|toml|npy|npz|pt|pkl)")
"""In a class's folder, these are the course's notes and data, or our own reports."""
IMPORT = re.compile(rb'(?:^|"|\\n)[ \t]*(?:from +\.*([\w.]*) +)?import +([\w.]+(?:, *[\w.]+)*|[*(])', re.M)
"""At the start of a line, in a Python file or in a notebook's JSON."""
RUN = re.compile(rb"""%run +(?:-\w+ +)*(?:\\?["'])?(?:[^\s"']*/)?([\w -]+?)\.(?:py|ipynb)""")
"""The stem of a file that a notebook runs."""
DATA_FILE = re.compile(rb"""['"](?:\./)?([\w-]+\.(?!py|ipynb|pdf)\w+|[\w-]+(?=/))""")
"""A file, or a folder, that code names in a string."""
MOST_FILES = 20_000


def code_files(folder: Path) -> list[Path]:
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
        found.extend(Path(parent, name) for name in names if name.lower().endswith(SUFFIXES) and name[0] != ".")
        if len(found) > MOST_FILES:
            raise UsageError(f"{folder} holds more than {MOST_FILES:,} Python files. Name a smaller folder.")
    return sorted(found)


def _start_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(2**22)
    return b""


def _imported(files: list[Path]) -> set[str]:
    """The names that these files import or run, apart from libraries."""
    names: set[str] = set()
    for path in files:
        text = _start_of(path)
        names.update(stem.decode() for stem in RUN.findall(text))
        for found in IMPORT.findall(text):
            names.update(re.findall(r"\w+", b" ".join(found).decode()))
    return names - registry.LIBRARIES


def _absolute(*paths: Path) -> tuple[str, ...]:
    return tuple(map(os.path.abspath, paths))


def _split(target: str, base: Path) -> tuple[str, str]:
    """A target's name, and the symbol in it if it names one."""
    name, colon, symbol = target.rpartition(":")
    is_symbol = symbol.replace(".", "_").isidentifier() and not symbol.endswith(SUFFIXES)
    return (name, symbol) if colon and name and is_symbol and not os.path.exists(base / target) else (target, "")


def _folder_jobs(typed: str, base: Path) -> Iterator[Job]:
    folder = base / typed
    files = code_files(folder)
    imported = _imported(files)
    for file in files:
        yield Job(
            _shown(typed, file, folder),
            "file",
            _absolute(file),
            roots=_absolute(folder, base),
            folder=os.path.abspath(folder),
            optional=_supports(file, imported),
        )


def jobs_for(target: str, base: Path) -> list[Job]:
    """Relative paths start from `base`."""
    name, symbol = _split(target, base)
    path, roots = base / name, _absolute(base)
    dotted = all(part.isidentifier() for part in name.split(".")) and not name.endswith(SUFFIXES)
    if not name:
        raise UsageError("A target cannot be empty.")
    if not name.endswith(SUFFIXES) and name in registry.registered():
        if os.path.exists(path):
            module = registry.registered()[name]
            raise UsageError(f"{name} is both a path here and a registered name. Write ./{name} or {module}.")
        return [Job(target, "module", (name,), symbol or None)]
    if os.path.isdir(path) and not symbol:
        return list(_folder_jobs(name, base))
    local = base.joinpath(*name.split(".")).with_suffix(".py") if dotted else path
    if dotted and not os.path.isfile(path) and not os.path.isfile(local):
        return [Job(target, "module", (name,), symbol or None, roots)]
    return [Job(target, "file", _absolute(path if os.path.isfile(path) else local), symbol or None, roots)]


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


def _supports(path: Path, imported: set[str]) -> bool:
    return path.stem in imported or bool(SUPPORT.fullmatch(path.stem))


def _is_copy(path: Path, original: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and not path.samefile(original) and _start_of(path) == _start_of(original)
    return False


def submissions(typed: str, base: Path, solution: Path, like: Sequence[Task]) -> Iterator[Job]:
    """One job for each file and each subfolder."""
    folder, solution = base / typed, Path(os.path.abspath(solution))
    if not os.path.exists(folder):
        raise UsageError(f"There is no folder {typed!r}.")
    entries = sorted(folder.iterdir()) if folder.is_dir() else [folder]
    code = [solution, *(code_files(folder) if folder.is_dir() else [])]
    imported, data = _imported(code), {name.decode() for file in code for name in DATA_FILE.findall(_start_of(file))}
    names = "|".join(re.escape(task.name.partition(".")[0]) for task in like)
    for entry in entries:
        holds_solution = Place(str(entry), Path()).contains(Place(str(solution), Path()))
        if LITTER.fullmatch(entry.name) or holds_solution or is_feedback(entry):
            continue
        files = sorted(code_files(entry), key=lambda file: len(file.parts)) if entry.is_dir() else [entry]
        is_course_s = (
            _is_copy(entry, solution.parent / entry.name) or COURSE_FILE.fullmatch(entry.name) or entry.name in data
        )
        yield Job(
            _shown(typed, entry, folder),
            "submission",
            _absolute(*files),
            roots=_absolute(entry, folder, solution.parent),
            like=tuple(like),
            solution=str(solution),
            optional=_supports(entry, imported) or bool(is_course_s),
            names_a_task=any(re.search(rf"(def|class) +({names})\b".encode(), _start_of(file)) for file in files),
        )
