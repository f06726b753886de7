"""Tells rnnspec's earlier outputs, which it may replace, from all other files, which it may not."""

import csv
import io
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rnnspec.running import seals
from rnnspec.standard.choices import UsageError
from rnnspec.views import files, grades, markdown, points

LARGEST = 2**28
"""No output is this large, so a checkpoint that is named by mistake need not be read."""
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error, ElementTree.ParseError)


@dataclass(frozen=True)
class Kind:
    """A kind of output."""

    name: str
    recognises: Callable[[str], bool]
    """Given a file's text. On a file of another kind it may also raise one of `MALFORMED`."""


def _has_our_keys(data: Any, *keys: str) -> bool:
    return data.keys() >= set(keys) and "rnnspec" in data["versions"]


def _is_json_report(text: str) -> bool:
    return _has_our_keys(json.loads(text), "schema", "results", "settings")


def _is_vectors(text: str) -> bool:
    return _has_our_keys(json.loads(text), "schema", "variant", "faults", "cases")


def _is_matrix(text: str) -> bool:
    matrix = json.loads(text)
    entries = matrix["frameworks"].values()
    return "schema" in matrix and bool(entries) and all(_has_our_keys(entry, "results") for entry in entries)


def _is_gradescope(text: str) -> bool:
    data = json.loads(text)
    return "tests" in data and _has_our_keys(data["extra_data"], "settings")


def _is_junit(text: str) -> bool:
    root = ElementTree.fromstring(text)
    records_our_version = root.find("testsuite/properties/property[@name='rnnspec']") is not None
    return root.get("name") == "rnnspec" and records_our_version


def _is_summary(text: str) -> bool:
    lines = seals.plain(text).splitlines()
    return lines[0].startswith(markdown.TITLE) and lines[-1].startswith(f"{markdown.VERSIONS}: ")


def _is_marks(text: str) -> bool:
    table = list(csv.reader(io.StringIO(text, newline="")))
    end = len(table[0]) - table[0][::-1].index("notes")
    has_only_our_points = all(len(row) == end for row in table) or _has_our_points(table, end)
    return has_only_our_points and _has_our_verdicts([row[:end] for row in table])


def _has_our_points(table: list[list[str]], start: int) -> bool:
    """Points that a teacher has changed no longer follow from the verdicts. `start` is their first column."""
    header, *rows = table
    *named, total, out_of = header[start:]
    if [total, out_of] != grades.TOTALS or not all(name.endswith(grades.POINTS) for name in named):
        return False
    verdict_columns = [header.index(name.removesuffix(grades.POINTS), 2) for name in named]
    worth: dict[int, float] = {}
    for row in rows:
        *earned, own_total, most = map(float, row[start:])
        for column, got in zip(verdict_columns, earned, strict=True):
            if got != (worth.setdefault(column, got) if row[column] == "pass" else 0):
                return False
        if own_total != points.total_of(earned) or own_total > most or row[-1] != rows[0][-1]:
            return False
    return True


def _has_our_verdicts(table: list[list[str]]) -> bool:
    header, *rows = table
    submission, verdict, *symbols, notes = header
    if (submission, verdict, notes) != ("submission", "verdict", "notes"):
        return False
    every_column_is_used = all(any(row[column] for row in rows) for column in range(len(header) - 1))
    return every_column_is_used and all(_is_row_of_marks(row, symbols) for row in rows)


def _is_row_of_marks(row: list[str], symbols: list[str]) -> bool:
    """A teacher's own column, or a verdict that they overrode, does not fit with the rest of its row."""
    _, worst, *verdicts, notes = row
    verdicts_in_order = (*grades.WORST_FIRST, grades.NOT_MARKED)
    possible = verdicts_in_order[verdicts_in_order.index(worst) :]
    for symbol, verdict in zip(symbols, verdicts, strict=True):
        explained = f"{symbol}: " in notes or f"{grades.WHOLE_FILE}: " in notes
        if verdict and (verdict not in possible or (verdict != "pass" and not explained)):
            return False
    if not notes:
        return worst == "pass"
    return notes.startswith(tuple(f"{about}: " for about in (*symbols, grades.WHOLE_FILE)))


JSON_REPORT = Kind("a JSON report", _is_json_report)
JUNIT = Kind("a JUnit report", _is_junit)
SUMMARY = Kind("a Markdown summary", _is_summary)
MARKS = Kind("a table of marks", _is_marks)
GRADESCOPE = Kind("a file for Gradescope", _is_gradescope)
VECTORS = Kind("a file of vectors", _is_vectors)
MATRIX = Kind("a matrix", _is_matrix)
SEALED = Kind("a sealed file", seals.is_intact)


def holds_text(path: Path) -> bool:
    """Whether writing to this path would replace anything."""
    return files.is_replaced(path) and os.path.exists(path) and path.stat().st_size > 0


def may_write(path: Path, kind: Kind) -> bool:
    try:
        if not holds_text(path):
            return True
        return path.stat().st_size < LARGEST and kind.recognises(path.read_text(encoding="utf-8-sig"))
    except (OSError, *MALFORMED):
        return False


def refuse_to_overwrite(path: Path, kind: Kind) -> None:
    if not may_write(path, kind):
        raise UsageError(
            f"This would overwrite {path}, which is not {kind.name} as rnnspec wrote it. Move it, or write elsewhere."
        )
