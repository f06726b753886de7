"""A throwaway layer over the file system. Changes go to the layer, and what has not changed shows through it."""

import errno
import os
import shutil
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import quote, unquote

COPIED_ENTRIES, COPIED_BYTES = 200, 2**22
"""How much of a working folder is copied at the start. The rest is linked, or copied when it is first changed."""
MOST_LINKS = 2000
LONGEST_CHAIN = 40
LARGEST_COPY = 2**28
DEVICES = ("/dev/", "/proc/", "/sys/", "\\\\.\\")


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class Shadow:
    """The user's own path is called the *original*. Its *copy* has the same path, under a scratch folder."""

    def __init__(self, scratch: Path, links: bool) -> None:
        """`links` lets compiled code and other programs read large files. They are safe only under Landlock."""
        self.scratch, self.links = scratch.resolve(), links
        self.root = self.scratch / "files"
        self.temporary = self.scratch / "temporary"
        self.temporary.mkdir()
        self.moved: dict[Path, Path | None] = {}
        """For a path that was renamed or removed: what now shows through there."""
        self.made_links: dict[Path, str] = {}
        """The symbolic links that checked code made, and what each says."""
        self.entered: set[Path] = set()
        """The folders whose working copies are ready. Code may change folder at every call."""

    def is_free(self, path: Path) -> bool:
        """Whether writing here harms nothing."""
        is_device = str(path).startswith(DEVICES) and not path.is_relative_to("/dev/shm")
        return is_device or path.is_relative_to(self.scratch)

    def original(self, path: str) -> Path | None:
        """None for a path that needs no layer."""
        absolute = Path(os.path.abspath(path))
        if self.root in absolute.parents:
            anchor, *rest = absolute.relative_to(self.root).parts
            absolute = Path(unquote(anchor), *rest)
        elif self.is_free(absolute):
            return None
        if self.made_links and absolute.name:
            return self.followed(absolute.parent) / absolute.name
        return absolute

    def followed(self, original: Path) -> Path:
        """Where a path leads, through the links that checked code made."""
        for _ in range(LONGEST_CHAIN):
            link = next((each for each in (original, *original.parents) if each in self.made_links), None)
            if not link:
                return original
            target = os.path.abspath(link.parent / self.made_links[link] / original.relative_to(link))
            original = self.original(target) or Path(target)
        raise failure(errno.ELOOP)

    def copy_of(self, original: Path) -> Path:
        return self.root.joinpath(quote(original.anchor, safe=""), *original.parts[1:])

    def _beneath(self, original: Path) -> Path | None:
        for place in (original, *original.parents) if self.moved else ():
            if place in self.moved:
                source = self.moved[place]
                return source and source / original.relative_to(place)
        return original

    def _has_copy(self, original: Path) -> bool:
        copy = self.copy_of(original)
        return original in self.made_links or (os.path.lexists(copy) and copy.resolve() == copy)

    def to_read(self, original: Path) -> Path:
        beneath = None if self._has_copy(original) else self._beneath(original)
        return beneath or self.copy_of(original)

    def names_in(self, original: Path) -> list[str]:
        names = set(os.listdir(self.to_read(original)))
        if (beneath := self._beneath(original)) and beneath.is_dir():
            names.update(os.listdir(beneath))
        return sorted(name for name in names if os.path.lexists(self.to_read(original / name)))

    def folder(self, original: Path) -> Path:
        """The copy of a folder that exists, made if need be."""
        copy = self.copy_of(original)
        if not self.to_read(original).is_dir():
            raise failure(errno.ENOENT)
        if not self._has_copy(original):
            if original.parent != original:
                self.folder(original.parent)
            was_linked = copy.is_symlink()
            copy.unlink(missing_ok=True)
            copy.mkdir(parents=True)
            if was_linked:
                self._link_entries(original)
        return copy

    def to_write(self, original: Path, keep: bool) -> Path:
        """A copy that may be changed. With `keep`, it starts with what the file holds."""
        source, copy = self.to_read(original), self.copy_of(original)
        if source.is_dir():
            return self.folder(original)
        self.folder(original.parent)
        if not self._has_copy(original):
            if keep and source.exists() and source.stat().st_size > LARGEST_COPY:
                raise OSError(errno.EFBIG, f"rnnspec lets no file over {LARGEST_COPY >> 20} MB be changed in place")
            copy.unlink(missing_ok=True)
            if source.is_file() and keep:
                shutil.copy2(source, copy)
            elif source.is_file():
                copy.touch()
        return copy

    def remove(self, original: Path) -> None:
        self.folder(original.parent)
        copy = self.copy_of(original)
        if self._has_copy(original) and copy.is_dir() and not copy.is_symlink():
            shutil.rmtree(copy)
        copy.unlink(missing_ok=True)
        self.moved = {place: source for place, source in self.moved.items() if original not in place.parents}
        self.moved[original] = None
        self.entered = {folder for folder in self.entered if not folder.is_relative_to(original)}
        self.made_links = {link: text for link, text in self.made_links.items() if not link.is_relative_to(original)}

    def link(self, original: Path, target: str) -> None:
        os.symlink(target, self.to_write(original, keep=False))
        self.made_links[original] = target

    def rename(self, old: Path, new: Path) -> None:
        """Nothing is copied, however large: the new name shows what the old one showed."""
        if not os.path.lexists(self.to_read(old)):
            raise failure(errno.ENOENT)
        if old == new:
            return
        self.folder(old.parent)
        inside = {new / at.relative_to(old): source for at, source in self.moved.items() if old in at.parents}
        links = {new / at.relative_to(old): text for at, text in self.made_links.items() if at.is_relative_to(old)}
        beneath = self._beneath(old)
        self.remove(new)
        if os.path.lexists(self.copy_of(old)):
            self.copy_of(old).rename(self.copy_of(new))
        self.remove(old)
        self.moved |= {new: beneath, **inside}
        self.made_links |= links

    def working_copy(self, original: Path) -> Path:
        """A folder to run in, where a relative path is harmless even in code that does not go through Python."""
        copy = self.folder(original)
        if original in self.entered:
            return copy
        self.entered.add(original)
        waiting, entries, room = deque([original]), COPIED_ENTRIES, COPIED_BYTES
        while waiting:
            folder = waiting.popleft()
            for source in self._entries(folder, entries):
                entries -= 1
                if source.is_symlink() or source.name.startswith("."):
                    continue
                with suppress(OSError):
                    if source.is_dir():
                        self.folder(folder / source.name)
                        waiting.append(folder / source.name)
                    elif source.is_file() and source.stat().st_size <= room:
                        room -= source.stat().st_size
                        self.to_write(folder / source.name, keep=True)
            self._link_entries(folder)
        for parent in original.parents[:2]:
            self._link_entries(parent)
        return copy

    def _entries(self, original: Path, most: int) -> list[Path]:
        with suppress(OSError):
            if beneath := self._beneath(original):
                with os.scandir(beneath) as entries:
                    found = sorted(Path(entry.path) for entry in islice(entries, most))
                return [each for each in found if each != self.scratch and original / each.name not in self.moved]
        return []

    def _link_entries(self, original: Path) -> None:
        copy = self.copy_of(original)
        for source in self._entries(original, MOST_LINKS) if self.links else ():
            with suppress(FileExistsError):
                os.symlink(source, os.path.join(copy, source.name))
