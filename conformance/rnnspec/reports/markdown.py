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
    return f"{ticks} {one_line(text)} {ticks}".replace("|", "\\|") if text else ""


def render(report: Report) -> str:
    lines = [
        f"## rnnspec: {summary(report)}",
        "",
        "| Verdict | Target | Variant | Precision | Cases | Why |",
        "|---" * 6 + "|",
    ]
    for result in report.results:
        cells = (
            label(result),
            _code(result.name),
            result.variant,
            result.precision,
            result.cases,
            _code(reason(result)[:300]),
        )
        lines.append("| " + " | ".join(str(cell or "") for cell in cells) + " |")
    for result in report.results:
        if body := "\n".join(details(result)):
            lines += [
                "",
                f"### {label(result)} {_code(result.name)}",
                "",
                _fence(body, 3) + "text",
                body,
                _fence(body, 3),
            ]
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    return "\n".join(
        [*lines, "", f"Seed {report.settings['seed']}, profile {report.settings['profile']}; {versions}.", ""]
    )
