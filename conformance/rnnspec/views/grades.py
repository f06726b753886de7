"""For a teacher: a spreadsheet with a row for each submission, and each submission's own report."""

import csv
import io
import re
from dataclasses import replace
from pathlib import PurePosixPath

from rnnspec.judging.results import Result
from rnnspec.views import text
from rnnspec.views.escaping import one_line
from rnnspec.views.report import Report

WORST_FIRST = ("error", "fail", "unfinished", "pass")
NOT_MARKED = "not marked"
WHOLE_FILE = "file"
"""What a note is about, if not one symbol."""


def _by_target(report: Report) -> dict[str, list[Result]]:
    grouped: dict[str, list[Result]] = {}
    for result in report.results:
        grouped.setdefault(result.target, []).append(result)
    return grouped


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts with one of these, and some split cells at semicolons too."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", one_line(cell))


def _worst(results: list[Result]) -> str:
    """What cannot be marked lowers nobody's verdict."""
    verdicts = [result.verdict for result in results if result.marked]
    return min(verdicts, key=WORST_FIRST.index, default=NOT_MARKED if results else "")


def _row(target: str, results: list[Result], symbols: list[str]) -> list[str]:
    of_whole_file = [result for result in results if result.symbol is None]
    verdicts = [_worst([each for each in results if each.symbol == symbol] or of_whole_file) for symbol in symbols]
    notes = []
    for result in results:
        notes += [f"{result.symbol or WHOLE_FILE}: {note}" for note in (*result.flags, text.remark(result)) if note]
    return [target, _worst(results), *verdicts, " ".join(notes)]


def spreadsheet(report: Report) -> str:
    symbols = list(dict.fromkeys(result.symbol for result in report.results if result.symbol))
    rows = [["submission", "verdict", *symbols, "notes"]]
    rows += [_row(target, results, symbols) for target, results in _by_target(report).items()]
    # The byte order mark is what makes Excel read accents.
    out = io.StringIO("\ufeff")
    out.seek(1)
    csv.writer(out).writerows([_inert(cell) for cell in row] for row in rows)
    return out.getvalue()


def feedback(report: Report) -> dict[str, str]:
    """Each report under its own file name."""
    files: dict[str, str] = {}
    taken: set[str] = set()
    for target, results in _by_target(report).items():
        path = PurePosixPath(target)
        plain = [re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", each)[-60:] for each in (path.name, "_".join(path.parts))]
        name = next(each for each in (*plain, f"{plain[1]}-{len(files)}") if each.casefold() not in taken)
        taken.add(name.casefold())
        files[f"{name}.txt"] = text.render(replace(report, results=tuple(results))) + "\n"
    return files
