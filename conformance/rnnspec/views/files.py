"""Writes a file whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from rnnspec.standard.choices import UsageError


def _stream_behind(path: Path) -> int | None:
    """Standard output or error, if the path leads there, as /dev/stdout does even when the shell sends it to a file."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def is_step_summary(path: Path) -> bool:
    """Whether it is the file in which a step of GitHub Actions collects text from all its commands."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return summary is not None and os.path.realpath(path) == os.path.realpath(summary)


def is_replaced(path: Path) -> bool:
    """Whether writing replaces it. A device, a pipe, our own streams and a step's summary are added to instead."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return not is_special and _stream_behind(path) is None and not is_step_summary(path)


def write(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    try:
        if not is_replaced(path):
            stream = _stream_behind(path)
            with open(stream or path, "ab", closefd=stream is None) as file:
                file.write(data)
            return
        real = Path(os.path.realpath(path))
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
