"""The file results.json, as Gradescope's autograder specification describes it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rnnspec.judging.results import Result
from rnnspec.views import points, text
from rnnspec.views.escaping import one_line
from rnnspec.views.report import Report

FORMATS = dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text")
"""Gradescope would otherwise read some of the text as HTML, and it quotes the student's code."""


def _tests(report: Report, submission: str, results: list[Result], prefix: str) -> Iterator[dict[str, Any]]:
    """One for each of the solution's functions. One that is not marked has no points, and only informs."""
    score = points.score_of(submission, results, report.worth)
    for symbol in dict.fromkeys([*report.worth, *(result.symbol for result in results if result.symbol)]):
        own = points.results_for(symbol, results)
        test: dict[str, Any] = {"name": one_line(prefix + symbol)}
        if symbol in report.worth:
            status = "passed" if {result.verdict for result in own} == {"pass"} else "failed"
            test |= {"score": score.points[symbol], "max_score": report.worth[symbol], "status": status}
        yield test | {"output": text.render(replace(report, results=tuple(own)))}


def render(report: Report) -> str:
    """Gradescope marks one submission at a time. If there are several, each test's name says whose it is."""
    submissions = points.by_submission(report)
    tests: list[dict[str, Any]] = []
    for submission, results in submissions.items():
        tests += _tests(report, submission, results, f"{submission}: " if len(submissions) > 1 else "")
    data = {
        "score": points.total_of([test.get("score", 0) for test in tests]),
        "output": text.summary(report),
        **FORMATS,
        "tests": tests,
        "extra_data": {"settings": report.settings, "versions": report.versions},
    }
    return json.dumps(data, indent=1) + "\n"
