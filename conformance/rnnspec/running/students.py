"""Reads the names that Canvas and Moodle give to files: whose each one is, and what the student called it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from rnnspec.loading.archives import Member, is_zip
from rnnspec.loading.listing import CODE

_WHO = r"(?:(?P<person>[^\s.]+?)_)??(?:(?P<late>LATE|late)_)?(?P<user>anon_[A-Za-z0-9]+|[1-9]\d*)"
CANVAS_FILE = re.compile(rf"(?!\d+_){_WHO}_(?P<number>[1-9]\d*)_(?P<name>.+)", re.S)
"""`lastfirst_LATE_123_456_rnn-1.py`: 123 is the student, and 456 the upload. `anon_x1Y2z` may stand for the student."""
CANVAS_PAGE = re.compile(rf"{_WHO}_(?P<name>(?:text|link)\.html)")
"""What a student typed in, in place of a file."""
MOODLE = re.compile(r"(?P<student>.+?)_assignsubmission_[a-z]+(?:_(?P<name>.*))?", re.S)
"""The folder `First Last_123_assignsubmission_file_`, or a file whose own name follows that."""
COPY = re.compile(r"(?P<stem>.+?)(?P<marks>(?:-\d{1,2}|-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}| ?\(\d{1,3}\))+)")
"""Canvas adds `-1` to a name that the student has used before, and in the end a UUID. A browser adds ` (1)`."""
MOST_OF_ONE_STUDENT = 6
"""Files, in a download that has no other student."""
DEFINITION = re.compile(rb"(?:def|class) +(\w+)")


@dataclass(frozen=True)
class Upload:
    """A file or folder at the top of a download."""

    entry: str
    """Its name there."""
    student: str
    name: str
    """Without the prefix. Empty for a folder that holds the student's files."""
    number: int = 0
    """It grows with time."""
    late: bool = False


def _upload(entry: str, is_folder: bool) -> Upload | None:
    if found := MOODLE.fullmatch(entry):
        return Upload(entry, found["student"], found["name"] or ("" if is_folder else entry))
    if found := CANVAS_PAGE.fullmatch(entry) or CANVAS_FILE.fullmatch(entry):
        student = "_".join(filter(None, [found["person"], found["user"]]))
        return Upload(entry, student, found["name"], int(found.groupdict().get("number", 0)), bool(found["late"]))
    return None


def _could_be_from_canvas(uploads: list[Upload], folders: Collection[str], is_alone: bool) -> bool:
    """A teacher's own names, such as hw_3_1001_ada.py and hw_3_1002_bo.py, must not make one student of a class.

    Canvas gives each file a number of its own, which only the folder that a zip was unpacked into shares.
    """
    numbers = [(each.number, each.entry in folders) for each in uploads if each.number]
    return len(set(numbers)) == len(numbers) and not (is_alone and len(numbers) > MOST_OF_ONE_STUDENT)


def uploads_among(entries: Iterable[str], folders: Collection[str] = ()) -> dict[str, list[Upload]]:
    """Each student's. `folders` are those of the entries that are folders."""
    by_student: dict[str, list[Upload]] = {}
    for entry in entries:
        if upload := _upload(entry, entry in folders):
            by_student.setdefault(upload.student, []).append(upload)
    is_alone = len(by_student) == 1
    return {student: own for student, own in by_student.items() if _could_be_from_canvas(own, folders, is_alone)}


def definitions_in(code: bytes) -> set[str]:
    """The names of the functions and classes in a Python file or a notebook, even one that does not parse."""
    return {name.decode() for name in DEFINITION.findall(code)}


@dataclass(frozen=True)
class HandedIn:
    """A file, at its path in the student's own folder."""

    member: Member
    number: int
    """Its upload's."""

    @property
    def _copy(self) -> re.Match[str] | None:
        stem = self.member.name.partition(".")[0]
        return COPY.fullmatch(stem) if len(self.member.parts) == 1 and self.member.open else None

    @property
    def first_name(self) -> str:
        """What it was called before a mark such as `-1` was added."""
        name, copy = self.member.name, self._copy
        return copy["stem"] + name[copy.end() :] if copy else name

    @property
    def recency(self) -> tuple[int, list[int]]:
        counters = re.findall(r"\d+", self._copy["marks"]) if self._copy else []
        return self.number, list(map(int, counters))

    def definitions(self) -> set[str]:
        return definitions_in(self.member.start()) if self.member.name.lower().endswith(CODE) else set()


def handed_in(upload: Upload, members: Iterable[Member]) -> list[HandedIn]:
    """`members` are the upload itself and all that is in it."""
    top = [upload.name] if upload.name else []
    moved = [member.at(*top, *member.parts[1:]) for member in members]
    return [HandedIn(member, upload.number) for member in moved if member.parts and not member.is_litter]


def _is_another_part(earlier: HandedIn, later: HandedIn, wanted: Collection[str]) -> bool:
    """`part-1.py` and `part-2.py` are no two attempts at `part.py`, if each does its own share of the work."""
    own, others = earlier.definitions(), later.definitions()
    share = own.intersection(wanted) if wanted else own
    return bool(share) and bool(others) and share.isdisjoint(others)


def _still_standing(versions: Sequence[HandedIn], wanted: Collection[str]) -> list[HandedIn]:
    """Of the files that share a first name, the latest first: those that no later one replaces."""
    standing: list[HandedIn] = []
    for file in versions:
        if all(_is_another_part(file, later, wanted) for later in standing):
            standing.append(file)
    return standing


def latest_attempt(files: Sequence[HandedIn], wanted: Collection[str]) -> tuple[list[Member], list[str]]:
    """The latest version of each file, under its first name, and notes on the work that it replaced.

    `wanted` are the names that a submission must define, if they are known. The latest file comes first.
    """
    by_first_name: dict[str, list[HandedIn]] = {}
    for file in sorted(files, key=lambda file: file.recency, reverse=True):
        by_first_name.setdefault(file.first_name, []).append(file)
    members, notes = [], []
    for first_name, versions in by_first_name.items():
        latest = versions[0].member
        restored = latest.at(*first_name.split("/"))
        if first_name.lower().endswith(CODE) or is_zip(first_name):
            standing = _still_standing(versions, wanted)
            members += [restored] if len(standing) == 1 else [each.member for each in standing]
            if replaced := [each.member.name for each in versions if each not in standing]:
                notes.append(f"The latest attempt, {latest.name}, is marked, and not {', '.join(replaced)}.")
        else:
            # Code may open data-1.npy by that very name.
            members += [restored, *(each.member for each in versions if each.member.name != first_name)]
    return members, notes
