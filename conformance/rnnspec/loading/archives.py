"""Unpacks zip archives that nobody vouches for. What cannot be unpacked is told, and costs nothing else."""

import io
import os
import re
import shutil
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO

from rnnspec.loading.errors import Unloadable
from rnnspec.loading.listing import CODE, LITTER, START

MOST_BYTES, MOST_FILES = 200 * 2**20, 2000
"""For one submission, once unpacked."""
DEEPEST_ZIP, DEEPEST_FOLDER = 3, 30
LONGEST_LISTING = 8 * 2**20
"""In bytes: the list of a zip's files, which is read whole. It has room for about 50,000."""
OTHER_ARCHIVES = (".rar", ".7z", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
ENCRYPTED, NAME_IN_UTF8 = 0x1, 0x800
"""Flags of a zip's member."""
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""With these, zipfile unpacks no more than the size that a member states. With bzip2 and LZMA it may."""
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError)
ESCAPES = "Its path leads out of the archive."
LINK = "It is a link, and links are not followed."


@dataclass(frozen=True)
class Member:
    """A file or a folder, in a zip or on disk."""

    parts: tuple[str, ...]
    """Its path, from the top."""
    size: int = 0
    open: Callable[[], IO[bytes]] | None = None
    """None for a folder."""
    refusal: str | None = None
    """Why it must not be unpacked."""

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def is_litter(self) -> bool:
        return ".." not in self.parts and any(map(LITTER.fullmatch, self.parts))

    def at(self, *parts: str) -> "Member":
        return replace(self, parts=parts)

    def start(self) -> bytes:
        """Empty if it cannot be read."""
        with suppress(OSError, *DAMAGE):
            if self.open and not self.refusal:
                with self.open() as file:
                    return file.read(START)
        return b""


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


class _ZipOnDisk(io.BufferedReader):
    """zipfile reads the list of files in one piece, and millions of names would take minutes and gigabytes."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > LONGEST_LISTING:
            raise Unloadable(f"It holds too many files: their names alone take over {LONGEST_LISTING >> 20} MB.")
        return super().read(size)


def _name_of(info: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and with accents apart. PowerShell may write backslashes."""
    name = info.filename
    if not info.flag_bits & NAME_IN_UTF8:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def _refusal(info: zipfile.ZipInfo, name: str) -> str | None:
    if re.match(r"/|[A-Za-z]:/", name) or ".." in name.split("/"):
        return ESCAPES
    if stat.S_ISLNK(info.external_attr >> 16):
        return LINK
    if info.flag_bits & ENCRYPTED:
        return "It is locked with a password."
    if info.compress_type not in BOUNDED_METHODS:
        return "It is compressed in another way than zip's usual one, Deflate."
    return None


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    name = _name_of(info)
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    if name.endswith("/"):
        return Member(parts)
    return Member(parts, info.file_size, partial(archive.open, info), _refusal(info, name))


@contextmanager
def members_of_zip(path: Path) -> Iterator[list[Member]]:
    """Without litter. Of two with one name, the one that was added later stands. Raises Unloadable."""
    try:
        file = _ZipOnDisk(io.FileIO(path))
    except OSError as error:
        raise Unloadable(f"It cannot be read: {error.strerror}.") from None
    with file:
        try:
            archive = zipfile.ZipFile(file)
        except (OSError, *DAMAGE):
            raise Unloadable("It is damaged, or is no zip archive.") from None
        members = (_member(archive, info) for info in archive.infolist())
        yield list({each.parts: each for each in members if each.parts and not each.is_litter}.values())


def members_on_disk(path: Path, parts: tuple[str, ...]) -> Iterator[Member]:
    """A file, or a folder and all in it but litter. `parts` is what to call it."""
    try:
        if path.is_dir():
            yield Member(parts)
            for inner in sorted(path.iterdir()):
                if LITTER.fullmatch(inner.name):
                    continue
                if inner.is_symlink():
                    yield Member((*parts, inner.name), refusal=LINK)
                else:
                    yield from members_on_disk(inner, (*parts, inner.name))
        elif path.is_file():
            yield Member(parts, path.stat().st_size, lambda: path.open("rb"))
        else:
            yield Member(parts, refusal="It is not a file that can be read.")
    except OSError as error:
        yield Member(parts, refusal=f"It cannot be read: {error.strerror}.")


def _code_first(member: Member) -> tuple[bool, bool, int]:
    """So that data cannot use up the room that the code needs."""
    return not member.name.lower().endswith(CODE), not is_zip(member.name), member.size


@dataclass
class Unpacker:
    """Writes one submission's members into a folder. A zip among them becomes a folder of the same name."""

    folder: Path
    bytes_written: int = 0
    files_written: int = 0
    left_out: dict[tuple[str, ...], str] = field(default_factory=dict)
    """Why, for each path."""

    def unpack(self, members: Iterable[Member], depth: int = 0) -> None:
        for member in sorted(members, key=_code_first):
            try:
                self._unpack_one(member, depth)
            except Unloadable as error:
                self.left_out[member.parts] = str(error)

    def _unpack_one(self, member: Member, depth: int) -> None:
        if member.refusal:
            raise Unloadable(member.refusal)
        if not member.open:
            return
        if member.name.lower().endswith(OTHER_ARCHIVES):
            raise Unloadable("Only zip archives can be opened.")
        if not is_zip(member.name):
            return self._write(member, self.folder.joinpath(*member.parts))
        if depth == DEEPEST_ZIP:
            raise Unloadable(f"Zips may lie only {DEEPEST_ZIP} deep.")
        packed = self.folder / f".packed-{depth}"
        try:
            self._write(member, packed)
            with members_of_zip(packed) as inside:
                self.unpack([each.at(*member.parts, *each.parts) for each in inside], depth + 1)
        finally:
            packed.unlink(missing_ok=True)

    def _make_room(self, member: Member) -> None:
        if len(member.parts) > DEEPEST_FOLDER:
            raise Unloadable(f"Folders may lie only {DEEPEST_FOLDER} deep.")
        if self.files_written == MOST_FILES:
            raise Unloadable(f"A submission may hold only {MOST_FILES:,} files.")
        if self.bytes_written + member.size > MOST_BYTES:
            raise Unloadable(f"A submission may take only {MOST_BYTES >> 20} MB.")
        self.files_written += 1
        self.bytes_written += member.size

    def _write(self, member: Member, path: Path) -> None:
        assert member.open
        # On Windows any part of a path can name a drive.
        if ".." in member.parts or not Path(os.path.abspath(path)).is_relative_to(self.folder):
            raise Unloadable(ESCAPES)
        self._make_room(member)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            copy = path.open("xb")
        except OSError as error:
            raise Unloadable(f"No file can have its name here: {error.strerror}.") from None
        try:
            with copy, member.open() as source:
                shutil.copyfileobj(source, copy)
        except (OSError, *DAMAGE) as error:
            path.unlink()
            why = f"It cannot be copied: {error.strerror}." if isinstance(error, OSError) else "It is damaged."
            raise Unloadable(why) from None
