"""Annotations on the failing functions, as GitHub Actions' workflow commands."""

import os

from rnnspec.report import Report
from rnnspec.reports import printable
from rnnspec.reports.files import relative
from rnnspec.reports.text import details, label

IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
IN_PROPERTY = IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    lines = []
    for result in report.results:
        if label(result) != "PASS":
            file = result.file and relative(result.file, os.environ.get("GITHUB_WORKSPACE", "."))
            given = {"file": file, "line": result.line, "title": f"{label(result)} {result.name}"}
            place = ",".join(
                f"{key}={printable(str(value)).translate(IN_PROPERTY)}" for key, value in given.items() if value
            )
            message = "\n".join(details(result, snippet=False)).translate(IN_MESSAGE)
            lines.append(f"::{'warning' if label(result) == 'KNOWN' else 'error'} {place}::{message}")
    return "\n".join(lines)
