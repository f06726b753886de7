"""Writes a file whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from rnnspec.settings import UsageError


def write(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # Such as /dev/stdout, which must not be replaced.
            return
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        partial = real.with_name(f".rnnspec-{os.getpid()}.tmp")
        try:
            partial.write_bytes(data)
            partial.replace(real)
        finally:
            with suppress(FileNotFoundError):
                partial.unlink()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def relative(path: str, start: str = ".") -> str:
    file, base = Path(os.path.abspath(path)), os.path.abspath(start)
    return (file.relative_to(base) if file.is_relative_to(base) else file).as_posix()
