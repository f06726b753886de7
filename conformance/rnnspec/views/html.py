"""The report in a notebook."""

from html import escape

from rnnspec.views.escaping import printable
from rnnspec.views.report import Report
from rnnspec.views.text import details, facts, label

COLOURS = {"PASS": "#1a7f37", "FAIL": "#cf222e", "STALE": "#cf222e"}
PRE = '<pre style="white-space:pre-wrap;margin:.4em 0;background:none">{}</pre>'


def render(report: Report) -> str:
    blocks = []
    for result in report.results:
        colour, lines = COLOURS.get(label(result), "#9a6700"), details(result, snippet=False)
        badge = f'<b style="background:{colour};color:white;padding:.1em .5em;border-radius:.3em">{label(result)}</b>'
        parts = [f"{badge} <code>{escape(printable(result.name))}</code> {escape(facts(result))}"]
        if result.diagnosis and lines:
            parts.append(f"<p><b>{escape(lines.pop(0))}</b></p>")
        parts += [PRE.format(escape("\n".join(lines).strip("\n")))] if lines else []
        example = next((rule.counterexample for rule in result.broken), None)
        if example and example.snippet and result.verdict == "fail":
            code = PRE.format(escape(printable(example.snippet)))
            parts.append(f"<details><summary>Reproduce it without rnnspec</summary>{code}</details>")
        style = f"border-left:4px solid {colour};padding:.3em .8em;margin:.5em 0"
        blocks.append(f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>')
    return "\n".join(blocks)
