"""Annotations on the faulty lines, or else on the checked functions, as GitHub Actions' workflow commands."""

import os

from rnnspec.judging.results import Result
from rnnspec.views.escaping import printable
from rnnspec.views.explanation import details, limits
from rnnspec.views.files import relative
from rnnspec.views.report import Report
from rnnspec.views.text import label

IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
IN_PROPERTY = IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
LEVELS = {"PASS": "notice", "KNOWN": "warning"}
MOST = 10
"""GitHub shows this many annotations of each level for a step, and drops the rest without a word."""


def _annotation(level: str, result: Result, lines: list[str]) -> str:
    path, line = result.location
    file = path and relative(path, os.environ.get("GITHUB_WORKSPACE", "."))
    given = {"file": file, "line": line, "title": f"{label(result)} {result.name}"}
    place = ",".join(f"{key}={printable(str(value)).translate(IN_PROPERTY)}" for key, value in given.items() if value)
    message = "\n".join(lines).translate(IN_MESSAGE)
    return f"::{level} {place}::{message}"


def _within_limit(level: str, annotations: list[str]) -> list[str]:
    if len(annotations) <= MOST:
        return annotations
    shown = annotations[: MOST - 1]
    left_out = len(annotations) - len(shown)
    return [*shown, f"::{level} title=rnnspec::{left_out} more {level}s are left out here. The log has them all."]


def render(report: Report) -> str:
    by_level: dict[str, list[str]] = {"error": [], "warning": [], "notice": []}
    for result in report.results:
        level = LEVELS.get(label(result), "error")
        if level != "notice":
            by_level[level].append(_annotation(level, result, details(result)))
        elif lines := limits(result):
            by_level[level].append(_annotation(level, result, lines))
    return "\n".join(line for level, annotations in by_level.items() for line in _within_limit(level, annotations))
