"""Sorts a class's folder or zip into submissions. Only what must be unpacked or renamed is copied."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from rnnspec.loading.archives import (
    DEEPEST_FOLDER,
    OTHER_ARCHIVES,
    Member,
    Unpacker,
    is_zip,
    members_of_zip,
    members_on_disk,
)
from rnnspec.loading.listing import CODE, LITTER, files_in
from rnnspec.running import students
from rnnspec.running.staging import Stage
from rnnspec.running.students import Upload
from rnnspec.standard.choices import UsageError

Progress = Callable[[int, int, str], None]
LARGEST_CLASS = 4 * 2**30
MOST_SUBMISSIONS = 5000
NAMED = 3
"""How many files are named, of those that were left out for one reason."""


@dataclass(frozen=True)
class Submission:
    name: str
    """Its path from the top of the class's folder or zip."""
    path: Path
    files: list[Path]
    """Its code. Where several files define a name, the earlier in this list is preferred."""
    notes: list[str] = field(default_factory=list)
    """What the teacher must know about how its files were chosen."""
    losses: list[str] = field(default_factory=list)
    """Why some of its code may be absent."""
    is_named: bool = False
    """Canvas or Moodle has said that it is a student's."""
    is_staged: bool = False

    @property
    def roots(self) -> list[Path]:
        """Where its imports are looked for. A file beside a zip may import from inside it."""
        return [self.path, *(file.parent for file in self.files if self.path in file.parents)]


@dataclass(frozen=True)
class Gathered:
    folder: Path
    """Where the course's own files are."""
    staged: Path
    submissions: list[Submission]


def is_archive(path: Path) -> bool:
    return is_zip(path.name) and os.path.isfile(path)


def _code_in(path: Path) -> list[Path]:
    if os.path.isdir(path):
        return sorted(files_in(path), key=lambda file: len(file.parts))
    return [path] if os.path.lexists(path) else []


def _told(left_out: Iterable[tuple[str, str]]) -> list[str]:
    """A sentence for each reason, given the name and the reason of each file."""
    by_reason: dict[str, list[str]] = {}
    for name, why in left_out:
        by_reason.setdefault(why, []).append(name)
    sentences = []
    for why, names in by_reason.items():
        more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
        sentences.append(f"Not unpacked: {', '.join(name[-200:] for name in names[:NAMED])}{more}. {why}")
    return sentences


def _may_hold_code(name: str) -> bool:
    return name.lower().endswith((*CODE, ".zip", *OTHER_ARCHIVES))


@dataclass
class _Gatherer:
    staged: Path
    wanted: Collection[str]
    """The names that a submission must define."""
    progress: Progress
    bytes_written: int = 0

    def unpacked(self, name: str, members: Iterable[Member]) -> Submission:
        """The members' paths are from the top of the class."""
        self.progress(0, 0, f"unpacking {name}")
        unpacker = Unpacker(self.staged)
        unpacker.unpack(members)
        self.bytes_written += unpacker.bytes_written
        if self.bytes_written > LARGEST_CLASS:
            raise UsageError(f"The class takes more than {LARGEST_CLASS >> 30} GB once unpacked. Mark it in parts.")
        path = self.staged / name
        left_out = [("/".join(parts).removeprefix(f"{name}/"), why) for parts, why in unpacker.left_out.items()]
        files = _code_in(path) if unpacker.files_written else []
        losses = _told((file, why) for file, why in left_out if _may_hold_code(file))
        notes = _told((file, why) for file, why in left_out if not _may_hold_code(file))
        return Submission(name, path, files, notes, losses, is_staged=True)

    def of_student(self, name: str, uploads: list[Upload], members: Callable[[str], Iterable[Member]]) -> Submission:
        """`members` gives those of an entry."""
        handed_in = [file for upload in uploads for file in students.handed_in(upload, members(upload.entry))]
        latest, notes = students.latest_attempt(handed_in, self.wanted)
        found = self.unpacked(name, [each.at(*name.split("/"), *each.parts) for each in latest])
        order = list(dict.fromkeys(each.parts[0] for each in latest))
        files = sorted(found.files, key=lambda file: order.index(file.relative_to(found.path).parts[0]))
        if max(uploads, key=lambda upload: upload.number).late:
            notes.insert(0, "It was handed in late.")
        losses = found.losses
        if not files and not losses:
            losses = [f"It holds no Python file or notebook{', only ' if order else ''}{', '.join(order[:NAMED])}."]
        return replace(found, files=files, notes=notes + found.notes, losses=losses, is_named=True)

    def of_path(self, name: str, path: Path) -> Submission:
        """A file or folder stays where it is. Only the zips in it are unpacked."""
        if is_archive(path):
            return self.unpacked(name, members_on_disk(path, tuple(name.split("/"))))
        zips = [file for file in files_in(path, (".zip",)) if is_archive(file)] if path.is_dir() else []
        places = {file: (*name.split("/"), *file.relative_to(path).parts) for file in zips}
        found = self.unpacked(name, [each for file in zips for each in members_on_disk(file, places[file])])
        return replace(found, path=path, files=_code_in(path) + found.files, is_staged=False)

    def of_folder(self, folder: Path, top: str = "") -> Iterator[Submission]:
        """`top` is the path to the folder, if it lies inside the target."""
        entries = {path.name: path for path in sorted(folder.iterdir()) if not LITTER.fullmatch(path.name)}
        folders = {name for name, path in entries.items() if path.is_dir()}
        uploads = students.uploads_among(entries, folders)
        for student, own in uploads.items():
            yield self.of_student(top + student, own, lambda entry: members_on_disk(entries[entry], (entry,)))
        for name in _unclaimed(entries, uploads):
            if len(entries) == 1 and name in folders and _holds_students(entries[name]):
                yield from self.of_folder(entries[name], f"{top}{name}/")
            else:
                yield self.of_path(top + name, entries[name])

    def of_members(self, members: list[Member], top: tuple[str, ...]) -> Iterator[Submission]:
        """`top` is the folder in the zip that holds everything."""
        entries: dict[str, list[Member]] = {}
        for member in sorted(members, key=lambda member: member.parts):
            if inner := member.parts[len(top) :]:
                entries.setdefault(inner[0], []).append(member.at(*inner))
        if len(entries) > MOST_SUBMISSIONS:
            raise UsageError(f"The zip has more than {MOST_SUBMISSIONS:,} entries at its top. Mark it in parts.")
        folders = {name for name, inside in entries.items() if _is_folder(inside)}
        uploads = students.uploads_among(entries, folders)
        for student, own in uploads.items():
            yield self.of_student("/".join([*top, student]), own, entries.__getitem__)
        for name in _unclaimed(entries, uploads):
            yield self.unpacked("/".join([*top, name]), [each.at(*top, *each.parts) for each in entries[name]])


def _unclaimed(entries: Iterable[str], uploads: dict[str, list[Upload]]) -> list[str]:
    claimed = {upload.entry for own in uploads.values() for upload in own}
    return [name for name in entries if name not in claimed]


def _is_folder(members: list[Member]) -> bool:
    """Of the entry that these members make up."""
    return all(len(each.parts) > 1 or not each.open for each in members)


def _holds_students(folder: Path) -> bool:
    return len(students.uploads_among(path.name for path in folder.glob("*"))) > 1


def _wrapping(members: list[Member]) -> tuple[str, ...]:
    """The folders that hold everything, as when a class's folder is zipped."""
    top: tuple[str, ...] = ()
    for depth in range(DEEPEST_FOLDER):
        inside = [each.at(*each.parts[depth:]) for each in members if len(each.parts) > depth]
        names = {each.parts[0] for each in inside}
        if len(names) != 1 or ".." in names or not _is_folder(inside) or students.uploads_among(names, names):
            break
        top = (*top, *names)
    return top


def _unless_a_class(submission: Submission) -> Submission:
    """One student's mark must not stand for a whole download that lies among the submissions."""
    inside = (file.relative_to(submission.path) for file in submission.files if file.is_relative_to(submission.path))
    if len(students.uploads_among({part for path in inside for part in path.parts})) < 2:
        return submission
    return replace(submission, files=[], losses=["It holds the files of several students. Check it as a class."])


def gather(source: Path, stage: Stage, wanted: Collection[str], progress: Progress, single: bool = False) -> Gathered:
    """With `single`, all of it is one submission. Raises Unloadable for a zip that cannot be opened."""
    if single or not (source.is_dir() or is_archive(source)):
        gatherer = _Gatherer(stage.folder_for(source.parent), wanted, progress)
        only = _unless_a_class(gatherer.of_path(source.name, source))
        return Gathered(only.path, gatherer.staged, [replace(only, name="")])
    gatherer = _Gatherer(stage.folder_for(source), wanted, progress)
    if source.is_dir():
        folder, found = source, list(gatherer.of_folder(source))
    else:
        with members_of_zip(source) as members:
            top = _wrapping(members)
            folder, found = gatherer.staged.joinpath(*top), list(gatherer.of_members(members, top))
    return Gathered(folder, gatherer.staged, sorted(map(_unless_a_class, found), key=lambda each: each.name))
