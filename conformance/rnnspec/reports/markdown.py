"""A summary for a pull request or a CI job's page."""

import re

from rnnspec.report import Report
from rnnspec.reports import one_line
from rnnspec.reports.text import details, label, reason, summary


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    """Inside a code span nothing is a link, a mention or a tag."""
    ticks = _fence(text, 1)
    return f"{ticks} {one_line(text)} {ticks}" if text else ""


def render(report: Report) -> str:
    lines = [
        f"## rnnspec: {summary(report)}",
        "",
        "| Verdict | Target | Variant | Precision | Cases | Why |",
        "|---" * 6 + "|",
    ]
    for result in report.results:
        why = _code(reason(result)[:300])
        cells = (label(result), _code(result.name), result.variant, result.precision, result.cases, why)
        lines.append("| " + " | ".join(str(cell or "").replace("|", "\\|") for cell in cells) + " |")
    for result in report.results:
        if body := "\n".join(details(result)):
            fence = _fence(body, 3)
            lines += ["", f"### {label(result)} {_code(result.name)}", "", fence + "text", body, fence]
    versions = report.versions | {name: each for result in report.results for name, each in result.versions.items()}
    settings = {name: value for name, value in report.settings.items() if value or name == "seed"}
    for heading, facts in (("Settings", settings), ("Versions", versions)):
        lines += ["", f"{heading}: " + _code(", ".join(f"{name} {value}" for name, value in facts.items()))]
    return "\n".join([*lines, ""])
