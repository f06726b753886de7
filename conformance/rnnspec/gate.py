"""Reads `[tool.rnnspec]`, and applies its known failures to results."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rnnspec import pages
from rnnspec.report import Result
from rnnspec.settings import Settings, UsageError, one_of

SETTINGS = ("variant", "dtype", "profile", "seed", "timeout", "activation-error", "require")
KEYS = ("targets", "command", "known-failures", *SETTINGS)


@dataclass(frozen=True)
class KnownFailure:
    target: str
    """A target, a file in one, or one of its results by name, such as `cell.py:rnn_forward`."""
    rule: str
    reason: str

    def covers(self, result: Result, folder: Path, base: Path) -> bool:
        """This entry's path starts from `folder`, and the result's from `base`."""
        names = {result.target, result.name, result.name.partition("[")[0], result.target.rpartition(":")[0]} - {""}
        if not any(os.path.exists(base / name) for name in names):
            return self.target in names
        listed = os.path.abspath(folder / self.target)
        return any(Path(os.path.abspath(base / name)).is_relative_to(listed) for name in names)

    def is_within(self, target: str, folder: Path, base: Path) -> bool:
        """Whether checking `target` checks all that this entry covers."""
        listed, typed = os.path.abspath(folder / self.target), os.path.abspath(base / target)
        pairs = ((listed, typed), (self.target, target))
        return any(
            part == whole or part.startswith((whole + os.sep, whole + ":", whole + "[")) for part, whole in pairs
        )


@dataclass(frozen=True)
class Config:
    folder: Path = Path()
    targets: tuple[str, ...] = ()
    command: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    known: tuple[KnownFailure, ...] = ()


def _strings(table: dict[str, Any], key: str) -> tuple[str, ...]:
    values = table.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise UsageError(f"{key} must be a list of strings.")
    return tuple(values)


def known_failure(entry: Any) -> KnownFailure:
    keys = ("target", "rule", "reason")
    for key in entry if isinstance(entry, dict) else ():
        one_of("key of a known failure,", key, keys)
    if not isinstance(entry, dict) or not all(isinstance(entry.get(key), str) and entry[key].strip() for key in keys):
        raise UsageError(f"Each known failure needs a target, a rule and a reason, all strings; one is {entry!r}.")
    one_of("rule", entry["rule"], pages.rules())
    return KnownFailure(**entry)


def _config(folder: Path, table: Any) -> Config:
    if not isinstance(table, dict):
        raise UsageError("tool.rnnspec must be a table.")
    for key in table:
        one_of("key", key, KEYS)
    if not isinstance(table.get("command", ""), str):
        raise UsageError("command must be a string.")
    if not isinstance(known := table.get("known-failures", []), list):
        raise UsageError("known-failures must be a list of tables.")
    settings = {key.replace("-", "_"): table[key] for key in SETTINGS if key in table}
    settings["require"] = _strings(table, "require")
    Settings(**settings)
    return Config(folder, _strings(table, "targets"), table.get("command"), settings, tuple(map(known_failure, known)))


def read_config() -> Config:
    """From the nearest `pyproject.toml`, in the working folder or above it."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (path := folder / "pyproject.toml").is_file():
            try:
                tools = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {})
                return _config(folder, tools["rnnspec"]) if "rnnspec" in tools else Config()
            except (OSError, ValueError, TypeError, RecursionError) as error:
                raise UsageError(f"{os.path.relpath(path)}: {error}") from None
    return Config()


def apply(config: Config, results: Sequence[Result], base: Path, typed: Sequence[str] | None) -> list[Result]:
    """Mark the rules that are listed. With no targets `typed`, all were checked, so each entry must find its rule."""
    marked, orphans = list(results), []
    for entry in config.known:
        covered = [at for at, result in enumerate(marked) if entry.covers(result, config.folder, base)]
        listed = [(at, rule) for at in covered for rule in marked[at].rules if rule.id == entry.rule]
        whole = typed is None or any(entry.is_within(target, config.folder, base) for target in typed)
        # An entry for a file or folder is stale only once nothing in it breaks the rule.
        for at, rule in [(at, rule) for at, rule in listed if rule.status == "fail"] or listed * whole:
            rules = tuple(replace(each, known=entry.reason) if each is rule else each for each in marked[at].rules)
            marked[at] = replace(marked[at], rules=rules)
        # Another failure can keep a rule from running, and that says nothing against its entry.
        checked = any(rule.status == "pass" or marked[at].verdict != "pass" for at, rule in listed)
        if typed is None and not checked and not any(marked[at].verdict == "error" for at in covered):
            message = f"A known failure names the rule {entry.rule} of this target, and no such rule was checked."
            orphans.append(Result(entry.target, None, None, "error", message=message))
    return marked + orphans
