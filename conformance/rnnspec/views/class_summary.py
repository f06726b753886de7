"""What follows a class's results: everyone's points, and the mistakes that were made most often."""

from dataclasses import asdict, dataclass, field
from typing import Any

from rnnspec.judging.results import Result, reason
from rnnspec.views.escaping import one_line
from rnnspec.views.points import by_submission, scores, written
from rnnspec.views.report import Report

SHOWN = 5
LONGEST = 200


@dataclass(frozen=True)
class Cause:
    cause: str
    submissions: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)


def _cause_of(result: Result) -> str:
    """Students stop short in many ways, which for a teacher are one."""
    return "It is missing or unfinished." if result.verdict == "unfinished" else reason(result)


def causes(report: Report) -> list[Cause]:
    """The commonest first. A submission counts once, however many of its functions a cause reaches."""
    by_cause: dict[str, list[Result]] = {}
    for result in report.results:
        if result.verdict != "pass" and result.marked:
            by_cause.setdefault(_cause_of(result), []).append(result)
    found = []
    # Among equals, a confirmed cause comes before a symptom.
    for cause, results in sorted(by_cause.items(), key=lambda item: not item[1][0].diagnosis):
        submissions = dict.fromkeys(result.target for result in results)
        functions = dict.fromkeys(result.symbol for result in results if result.symbol)
        found.append(Cause(cause, list(submissions), list(functions)))
    return sorted(found, key=lambda each: -len(each.submissions))


def _points_table(report: Report) -> list[str]:
    rows = [["Points", *map(one_line, report.worth), "total"]]
    for score in scores(report):
        total = f"{written(score.total)}/{written(score.out_of)}"
        rows.append([one_line(score.submission), *map(written, score.points.values()), total])
    first, *others = (min(60, max(map(len, column))) for column in zip(*rows))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows]


def _commonest(report: Report) -> list[str]:
    count, found = len(by_submission(report)), causes(report)[:SHOWN]
    if count == 1 or not found:
        return []
    lines = ["", f"Commonest causes, in {count} submissions"]
    for each in found:
        where = "every function" if len(each.functions) >= len(report.worth) > 1 else ", ".join(each.functions)
        line = f"{len(each.submissions):>4}  {where}{': ' if where else ''}{each.cause[:LONGEST]}"
        lines.append(one_line(line))
    return lines


def render(report: Report) -> str:
    return "\n".join([*_points_table(report), *_commonest(report)])


def as_data(report: Report) -> dict[str, Any]:
    """For the JSON report."""
    return {"scores": list(map(asdict, scores(report))), "causes": list(map(asdict, causes(report)))}
