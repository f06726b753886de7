"""A summary for a pull request or a CI job's page."""

import re

from rnnspec.judging.results import Result
from rnnspec.views.escaping import one_line
from rnnspec.views.explanation import details
from rnnspec.views.report import Report
from rnnspec.views.text import label, remark, summary

TITLE = "## rnnspec: "
VERSIONS = "Versions"
LARGEST = 2**20
"""In bytes. GitHub shows nothing of a step's summary that is larger."""
COLUMNS = "| Verdict | Target | Variant | Precision | Cases | Why |\n|---|---|---|---|---|---|\n"
LEFT_OUT = "\nLeft out, to stay within 1 MiB: {} rows and {} explanations. `--json` writes them all.\n"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    """Inside a code span nothing is a link, a mention or a tag."""
    ticks = _fence(text, 1)
    return f"{ticks} {one_line(text)} {ticks}" if text else ""


def _row(result: Result) -> str:
    why = _code(remark(result, 300))
    kind = _code(result.title) if result.title else result.variant
    cells = (label(result), _code(result.name), kind, result.precision, result.cases, why)
    return "| " + " | ".join(str(cell or "").replace("|", "\\|") for cell in cells) + " |\n"


def _explanation(result: Result) -> str:
    """Empty if the row says it all."""
    body = "\n".join(details(result))
    if body in ("", remark(result, 300)):
        return ""
    fence = _fence(body, 3)
    return f"\n### {label(result)} {_code(result.name)}\n\n{fence}text\n{body}\n{fence}\n"


def _footer(report: Report) -> str:
    versions = report.versions | {name: each for result in report.results for name, each in result.versions.items()}
    settings = {name: value for name, value in report.settings.items() if value or name == "seed"}
    footer = ""
    for heading, facts in (("Settings", settings), (VERSIONS, versions)):
        listed = ", ".join(f"{name} {value}" for name, value in facts.items())
        footer += f"\n{heading}: {_code(listed)}\n"
    return footer


def _size(*texts: str) -> int:
    return sum(len(text.encode()) for text in texts)


def _fitting(report: Report, pieces: list[str], room: int) -> list[str]:
    """Of one piece for each result, those that fit, in their order. Passes are the first to go."""
    kept = []
    for index in sorted(range(len(pieces)), key=lambda index: label(report.results[index]) == "PASS"):
        if pieces[index] and _size(pieces[index]) <= room:
            kept.append(index)
            room -= _size(pieces[index])
    return [pieces[index] for index in sorted(kept)]


def render(report: Report, room: int = LARGEST) -> str:
    head, footer = f"{TITLE}{summary(report)}\n\n{COLUMNS}", _footer(report)
    count = len(report.results)
    room -= _size(head, LEFT_OUT.format(count, count), footer)
    rows = _fitting(report, [_row(result) for result in report.results], room)
    wanted = [_explanation(result) for result in report.results]
    explanations = _fitting(report, wanted, room - _size(*rows))
    rows_left_out = count - len(rows)
    explanations_left_out = sum(map(bool, wanted)) - len(explanations)
    if rows_left_out or explanations_left_out:
        footer = LEFT_OUT.format(rows_left_out, explanations_left_out) + footer
    return "".join([head, *rows, *explanations, footer])
