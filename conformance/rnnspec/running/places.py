"""Compares the names of targets and results as the file system does, which may ignore case and follow links."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Place:
    name: str
    """A folder, a file, `file:symbol`, or a target that is no path, such as a module or a command."""
    folder: Path
    """Where a relative path starts."""

    def _on_disk(self) -> tuple[Path, str] | None:
        """Its path, and the symbol in it if it names one."""
        file, _, symbol = self.name.rpartition(":")
        for path, rest in ((self.name, ""), (file, symbol)):
            if path and os.path.exists(self.folder / path):
                return Path(os.path.abspath(self.folder / path)), rest
        return None

    def contains(self, other: "Place") -> bool:
        whole, part = self._on_disk(), other._on_disk()
        if part is None:
            return _starts(other.name, self.name)
        if whole is None:
            return False
        (path, symbol), (other_path, other_symbol) = whole, part
        if symbol:
            return path.samefile(other_path) and _starts(other_symbol, symbol)
        return any(path.samefile(each) for each in (other_path, *other_path.parents))


def _starts(name: str, start: str) -> bool:
    """`runtime` starts `runtime:layer`, which starts `runtime:layer[gru]`."""
    return name == start or name.startswith((f"{start}:", f"{start}[", f"{start}/"))
