"""The report in a notebook."""

from html import escape

from rnnspec.judging.results import Result
from rnnspec.views.escaping import printable
from rnnspec.views.explanation import details, further_details
from rnnspec.views.report import Report
from rnnspec.views.text import facts, label

COLOURS = {"PASS": "#1a7f37", "FAIL": "#cf222e", "STALE": "#cf222e"}


def _preformatted(lines: list[str]) -> str:
    text = escape("\n".join(lines).strip("\n"))
    return f'<pre style="white-space:pre-wrap;margin:.4em 0;background:none">{text}</pre>'


def _block(result: Result) -> str:
    colour, lines = COLOURS.get(label(result), "#9a6700"), details(result)
    badge = f'<b style="background:{colour};color:white;padding:.1em .5em;border-radius:.3em">{label(result)}</b>'
    parts = [f"{badge} <code>{escape(printable(result.name))}</code> {escape(facts(result))}"]
    if result.diagnosis and lines:
        parts.append(f"<p><b>{escape(lines.pop(0))}</b></p>")
    if lines:
        parts.append(_preformatted(lines))
    if further := further_details(result):
        parts.append(f"<details><summary>How it was checked</summary>{_preformatted(further)}</details>")
    style = f"border-left:4px solid {colour};padding:.3em .8em;margin:.5em 0"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def render(report: Report) -> str:
    return "\n".join(map(_block, report.results))
