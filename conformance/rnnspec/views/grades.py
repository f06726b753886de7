"""For a teacher: a spreadsheet with a row for each submission, and each submission's own report."""

import csv
import io
import re
from dataclasses import replace
from pathlib import PurePosixPath

from rnnspec.judging.results import Result
from rnnspec.views import points, text
from rnnspec.views.escaping import one_line
from rnnspec.views.report import Report

WORST_FIRST = ("error", "fail", "unfinished", "pass")
NOT_MARKED = "not marked"
WHOLE_FILE = "file"
"""What a note is about, if not one symbol."""
POINTS, TOTALS = " points", ["total", "out of"]
"""What ends the name of a function's column of points, and the columns after those."""


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts with one of these, and some split cells at semicolons too."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", one_line(cell))


def _worst(results: list[Result]) -> str:
    """What cannot be marked lowers nobody's verdict."""
    verdicts = [result.verdict for result in results if result.marked]
    return min(verdicts, key=WORST_FIRST.index, default=NOT_MARKED if results else "")


def _row(target: str, results: list[Result], symbols: list[str]) -> list[str]:
    verdicts = [_worst(points.results_for(symbol, results)) for symbol in symbols]
    notes = []
    for result in results:
        notes += [f"{result.symbol or WHOLE_FILE}: {note}" for note in (*result.flags, text.remark(result)) if note]
    return [target, _worst(results), *verdicts, " ".join(notes)]


def spreadsheet(report: Report) -> str:
    symbols = list(dict.fromkeys([*(result.symbol for result in report.results if result.symbol), *report.worth]))
    rows = [["submission", "verdict", *symbols, "notes"]]
    rows += [_row(target, results, symbols) for target, results in points.by_submission(report).items()]
    if report.worth:
        rows[0] += [*(symbol + POINTS for symbol in report.worth), *TOTALS]
        for row, score in zip(rows[1:], points.scores(report)):
            row += map(points.written, [*score.points.values(), score.total, score.out_of])
    # The byte order mark is what makes Excel read accents.
    out = io.StringIO("\ufeff")
    out.seek(1)
    csv.writer(out).writerows([_inert(cell) for cell in row] for row in rows)
    return out.getvalue()


def _points_earned(score: points.Score, worth: dict[str, float]) -> str:
    lines = [f"Points: {points.written(score.total)} of {points.written(score.out_of)}"]
    for symbol, earned in score.points.items():
        lines.append(f"  {one_line(symbol)}: {points.written(earned)} of {points.written(worth[symbol])}")
    return "\n".join(lines)


def feedback(report: Report) -> dict[str, str]:
    """Each report under its own file name."""
    files: dict[str, str] = {}
    taken: set[str] = set()
    for target, results in points.by_submission(report).items():
        path = PurePosixPath("submission" if target == "." else target)
        plain = [re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", each)[-60:] for each in (path.name, "_".join(path.parts))]
        name = next(each for each in (*plain, f"{plain[1]}-{len(files)}") if each.casefold() not in taken)
        taken.add(name.casefold())
        parts = [text.render(replace(report, results=tuple(results)))]
        if report.worth:
            parts.append(_points_earned(points.score_of(target, results, report.worth), report.worth))
        files[f"{name}.txt"] = "\n\n".join(parts) + "\n"
    return files
