"""A temporary folder for what must be unpacked or renamed. Reports name the originals, and never this folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rnnspec.judging.results import Result


@dataclass
class Stage:
    folder: Path
    base: Path
    """Where relative paths start."""
    originals: dict[Path, Path] = field(default_factory=dict)
    """What each of its folders stands for: a zip, or the folder that holds the renamed files."""

    def folder_for(self, original: Path) -> Path:
        staged = self.folder / f"{len(self.originals)}.staged"
        staged.mkdir()
        self.originals[staged] = Path(os.path.abspath(original))
        return staged

    def hidden_in(self, result: Result) -> Result:
        return Result.from_dict(self._hidden(asdict(result))) if self.originals else result

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._hidden(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._hidden(each) for each in value]
        return self._hidden_in_text(value) if isinstance(value, str) else value

    def _hidden_in_text(self, text: str) -> str:
        for staged, original in self.originals.items() if self.folder.name in text else ():
            if staged.anchor == original.anchor:  # A snippet's paths are relative, and in quotes.
                text = text.replace(f"'{self._from_base(staged)}", f"'{self._from_base(original)}")
            text = text.replace(str(staged), str(original))
            text = text.replace(repr(str(staged))[1:-1], repr(str(original))[1:-1])
        return text

    def _from_base(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.base)).as_posix()


@contextmanager
def staging(base: Path, scratch: Path) -> Iterator[Stage]:
    with TemporaryDirectory(prefix="rnnspec-", dir=scratch, ignore_cleanup_errors=True) as name:
        yield Stage(Path(name).resolve(), base.resolve())
