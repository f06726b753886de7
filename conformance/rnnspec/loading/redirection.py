"""Stand-ins for Python's file functions, which see and change a shadow in place of the user's files.

Each takes the shadow, the real function, the original path, and the rest of the real function's arguments.
"""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rnnspec.loading.shadow import LARGEST_COPY, Shadow, failure

Function = Callable[..., Any]
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def read(shadow: Shadow, real: Function, path: Path, *rest: Any, **keywords: Any) -> Any:
    return real(shadow.to_read(path), *rest, **keywords)


def change(shadow: Shadow, real: Function, path: Path, *rest: Any, **keywords: Any) -> Any:
    return real(shadow.to_write(path, keep=True), *rest, **keywords)


def overwrite(shadow: Shadow, real: Function, path: Path, *rest: Any, **keywords: Any) -> Any:
    return real(str(shadow.to_write(path, keep=False)), *rest, **keywords)


def open_descriptor(shadow: Shadow, real: Function, path: Path, flags: int, *rest: Any, **keywords: Any) -> Any:
    if not flags & WRITING:
        return real(shadow.to_read(path), flags, *rest, **keywords)
    source = shadow.to_read(path)
    is_long_log = flags & os.O_APPEND and source.exists() and source.stat().st_size > LARGEST_COPY
    keep = not (flags & os.O_TRUNC or is_long_log)
    return real(shadow.to_write(path, keep), flags, *rest, **keywords)


def open_data(shadow: Shadow, real: Function, path: Path, mode: str = "r", *rest: Any, **keywords: Any) -> Any:
    file = shadow.to_read(path) if mode.startswith("r") else shadow.to_write(path, keep=mode.startswith("a"))
    return real(str(file), mode, *rest, **keywords)


def copy_as_link(shadow: Shadow, real: Function, path: Path, dst: Any, **keywords: Any) -> None:
    """A real hard link would let the original be changed."""
    new = shadow.original(os.fsdecode(dst))
    if not new:
        raise failure(errno.EXDEV)  # As between two disks.
    if os.path.lexists(shadow.to_read(new)):
        raise failure(errno.EEXIST)
    shutil.copy2(shadow.to_read(path), shadow.to_write(new, keep=False))


def make_folder(shadow: Shadow, real: Function, path: Path, *rest: Any, **keywords: Any) -> Any:
    if os.path.lexists(shadow.to_read(path)):
        raise failure(errno.EEXIST)
    return real(shadow.to_write(path, keep=False), *rest, **keywords)


def remove_file(shadow: Shadow, real: Function, path: Path, **keywords: Any) -> None:
    if stat.S_ISDIR(shadow.to_read(path).lstat().st_mode):
        raise failure(errno.EISDIR)
    shadow.remove(path)


def remove_folder(shadow: Shadow, real: Function, path: Path, **keywords: Any) -> None:
    if shadow.names_in(path):
        raise failure(errno.ENOTEMPTY)
    shadow.remove(path)


def remove_tree(shadow: Shadow, real: Function, path: Path, ignore_errors: bool = False, *_: Any, **__: Any) -> None:
    if shadow.to_read(path).is_dir():
        shadow.remove(path)
    elif not ignore_errors:
        raise failure(errno.ENOENT)


def rename(shadow: Shadow, real: Function, path: Path, dst: Any, **keywords: Any) -> None:
    if new := shadow.original(os.fsdecode(dst)):
        shadow.rename(path, new)
    else:
        raise failure(errno.EXDEV)  # As between two disks, so shutil.move copies instead.


def enter_folder(shadow: Shadow, real: Function, path: Path) -> None:
    real(shadow.working_copy(path))


def list_folder(shadow: Shadow, real: Function, path: Path) -> list[str]:
    return shadow.names_in(path)


@dataclass(frozen=True)
class Entry:
    """What `os.scandir` yields."""

    name: str
    path: str

    def __fspath__(self) -> str:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def _is(self, kind: Callable[[int], bool], follow_symlinks: bool) -> bool:
        with suppress(OSError):
            return kind(self.stat(follow_symlinks=follow_symlinks).st_mode)
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, follow_symlinks=False)

    def is_junction(self) -> bool:
        return False


class Entries(Iterator[Entry]):
    """What `os.scandir` returns."""

    def __init__(self, path: Any = ".") -> None:
        self.folder, self.names = os.fspath(path), iter(os.listdir(path))

    def __next__(self) -> Entry:
        name = next(self.names)
        return Entry(name, os.path.join(self.folder, name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.names = iter(())


STAND_INS: dict[str, dict[str, Function]] = {
    "os": {
        "stat": read,
        "lstat": read,
        "access": read,
        "readlink": read,
        "statvfs": read,
        "listxattr": read,
        "getxattr": read,
        "setxattr": change,
        "chown": change,
        "chmod": change,
        "utime": change,
        "truncate": change,
        "remove": remove_file,
        "unlink": remove_file,
        "rename": rename,
        "replace": rename,
        "link": copy_as_link,
        "open": open_descriptor,
        "mkdir": make_folder,
        "rmdir": remove_folder,
        "chdir": enter_folder,
        "listdir": list_folder,
    },
    "shutil": {"rmtree": remove_tree},
    # NumPy keeps its own reference to `open`, and torch writes from C++.
    "numpy.lib._datasource": {"open": open_data},
    "torch.jit": {"load": read},
    "torch.serialization": {"_open_zipfile_writer": overwrite},
}
"""By module and name. The first argument of each is a path. Not every system has them all."""
ON_THE_LINK = ("lstat", "readlink", "remove", "unlink", "rename", "replace", "mkdir", "rmdir", "rmtree")
"""These act on a symbolic link itself. The others act on what it leads to."""
