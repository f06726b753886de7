"""Reads `[tool.rnnspec]`, and applies its known failures to results."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rnnspec.judging.known_failures import KnownFailure, known_failure, marked
from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.running.places import Place
from rnnspec.standard.choices import UsageError, one_of

SETTINGS = ("variant", "dtype", "profile", "seed", "timeout", "activation-error", "require", "spec")
KEYS = ("targets", "command", "ignore", "known-failures", *SETTINGS)


@dataclass(frozen=True)
class Config:
    folder: Path = Path()
    targets: tuple[str, ...] = ()
    command: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    known: tuple[KnownFailure, ...] = ()
    ignored: tuple[Place, ...] = ()


def _strings(table: dict[str, Any], key: str) -> tuple[str, ...]:
    values = table.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise UsageError(f"{key} must be a list of strings.")
    return tuple(values)


def _config(folder: Path, table: Any) -> Config:
    if not isinstance(table, dict):
        raise UsageError("tool.rnnspec must be a table.")
    for key in table:
        one_of("key", key, KEYS)
    for key in ("command", "spec"):
        if not isinstance(table.get(key, ""), str):
            raise UsageError(f"{key} must be a string.")
    if not isinstance(known := table.get("known-failures", []), list):
        raise UsageError("known-failures must be a list of tables.")
    settings = {key.replace("-", "_"): table[key] for key in SETTINGS if key in table}
    settings["require"] = _strings(table, "require")
    if "spec" in table:
        settings["spec"] = str(folder / table["spec"])
    Settings(**settings)
    ignored = tuple(Place(name, folder) for name in _strings(table, "ignore"))
    entries = tuple(map(known_failure, known))
    return Config(folder, _strings(table, "targets"), table.get("command"), settings, entries, ignored)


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
    entries_for: list[list[KnownFailure]] = [[] for _ in results]
    orphans = []
    for entry in config.known:
        listed = Place(entry.target, config.folder)
        covered = {at: result for at, result in enumerate(results) if listed.contains(Place(result.name, base))}
        all_checked = typed is None or any(Place(target, base).contains(listed) for target in typed)
        # An entry for a file or folder is stale only once nothing in it breaks the rule.
        breaking = [at for at, result in covered.items() if entry.is_broken_in(result)]
        for at in breaking or (covered if all_checked else ()):
            entries_for[at].append(entry)
        if typed is None and not any(_accounts_for(result, entry.rule) for result in covered.values()):
            message = f"A known failure names the rule {entry.rule} of this target, and no such rule was checked."
            orphans.append(Result(entry.target, None, None, "error", message=message))
    return [*map(marked, results, entries_for), *orphans]


def _accounts_for(result: Result, rule_id: str) -> bool:
    """Another failure can keep a rule from running, and that says nothing against its entry."""
    statuses = [rule.status for rule in result.rules if rule.id == rule_id]
    return result.verdict == "error" or "pass" in statuses or (bool(statuses) and result.verdict != "pass")
