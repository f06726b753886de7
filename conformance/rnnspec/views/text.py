"""The report as it is printed."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from rnnspec.judging.results import FLAGS, Counterexample, Result, reason
from rnnspec.views.escaping import one_line, printable
from rnnspec.views.report import Report

COLOURS = {"PASS": 32, "FAIL": 31, "STALE": 31, "KNOWN": 33, "UNFINISHED": 33, "ERROR": 35}
WIDTH = 110
OBVIOUS_BINDINGS = ("variant's signature", "full form", "protocol 1", "torch.nn")


def label(result: Result) -> str:
    if result.stale and (result.excused or not result.broken):
        return "STALE"
    return "KNOWN" if result.excused else result.verdict.upper()


def _rules_by_note(result: Result, status: str) -> dict[str | None, str]:
    grouped: dict[str | None, list[str]] = {}
    for rule in result.rules:
        if rule.status == status:
            grouped.setdefault(rule.note, []).append(rule.id)
    return {note: ", ".join(rules) for note, rules in grouped.items()}


def limits(result: Result) -> list[str]:
    """A line on what a pass or a known failure does not cover, and one for each way in which options were refused."""
    lines = []
    if result.uncovered and (result.verdict == "pass" or result.excused):
        lines.append(f"Not covered: {'; '.join(result.uncovered)}.")
    for refusal, rules in _rules_by_note(result, "unsupported").items():
        lines.append(f"Unsupported: {rules} ({refusal}).")
    return [one_line(line) for line in lines]


def remark(result: Result, longest: int | None = None) -> str:
    """The reason and the limits, for a row of a table. Only a failure's reason is cut, as its rule tells the rest."""
    why = reason(result) if result.verdict == "error" else reason(result)[:longest]
    return " ".join([why, *limits(result)]).strip()


def _example(example: Counterexample) -> Iterator[str]:
    if example.inputs:
        yield ""
    line = ""
    for name, value in example.inputs.items():
        if line and len(line) + len(name) + len(value) > WIDTH - 8:
            yield line
            line = ""
        line += f"{'   ' if line else ''}{name} = {value}"
    if line:
        yield line
    if example.expected:
        yield f"expected  {example.expected}"
        yield f"got       {example.got}"


def _not_run(result: Result) -> Iterator[str]:
    for why, rules in _rules_by_note(result, "skipped").items():
        yield from textwrap.wrap(f"Not run, as {why}: {rules}.", WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def details(result: Result, snippet: bool = True, verbose: bool = False) -> list[str]:
    """What stands under a result's heading."""
    lines: list[str] = []
    failing = [rule for rule in result.broken if rule.known is None]
    example = next((rule.counterexample for rule in failing if rule.counterexample), None)
    if result.verdict == "unfinished":
        example = None
    headline = result.diagnosis if failing and result.diagnosis else result.message
    lines += [headline] if headline else []
    if example and example.message != headline and not (headline and example.expected):
        lines.append(example.message)
    lines += result.observed if failing or result.verdict == "error" else ()
    if example:
        lines += [*_example(example), ""]
    if failing and result.verdict == "fail":
        lines.append(f"Broken: {', '.join(rule.id for rule in failing)}     rnnspec explain {failing[0].id}")
        lines += [f"{rule.id} is {rule.note}." for rule in failing if rule.note]
    lines += [f"Known failure of {rule.id}: {rule.known}" for rule in result.broken if rule.known is not None]
    lines += [f"{rule.id} now passes. Remove its known failure: {rule.known}" for rule in result.stale]
    if result.activation_error and result.largest_error is not None:
        lines.append(
            f"Activation error allowed: {result.activation_error:g}. "
            f"Largest error measured in an output: {result.largest_error:.2g}."
        )
    if result.binding and (verbose or failing or not any(own in result.binding for own in OBVIOUS_BINDINGS)):
        lines.append(f"Binding: {result.binding}")
    if result.verdict == "pass" or result.excused or verbose:
        lines += result.notes
    else:
        # A program's limits are its own declaration; a binding's are already in the line above.
        declared = "protocol" in (result.binding or "")
        lines += [note for note in result.notes if declared or not note.startswith("Checked with")]
    lines += limits(result)
    if verbose:
        lines += _not_run(result)
    if result.adapter:
        lines += ["", "To check it anyway, add this adapter to the file and fill it in:", ""]
        lines.append(textwrap.indent(result.adapter, "    "))
    if snippet and example and example.snippet:
        if len(example.snippet) < 4000 or verbose:
            lines += ["", "To reproduce it without rnnspec:", "", textwrap.indent(example.snippet, "    ")]
        else:
            lines.append("The snippet that reproduces it is long; --verbose prints it.")
    return printable("\n".join(lines)).rstrip().split("\n") if lines else []


def _painted(word: str, colour: bool) -> str:
    return f"\x1b[1;{COLOURS[word.strip()]}m{word}\x1b[0m" if colour else word


def facts(result: Result) -> str:
    counted = f"{result.cases:,} cases" if result.verdict == "pass" else None
    return "   ".join(filter(None, [result.variant, result.precision, counted]))


def summary(report: Report) -> str:
    counts = Counter(label(result).lower() for result in report.results)
    return f"{', '.join(f'{count} {word}' for word, count in counts.items())} (seed {report.settings['seed']})"


def render(report: Report, colour: bool = False, verbose: bool = False) -> str:
    blocks = []
    for result in report.results:
        heading = f"{_painted(label(result), colour)}  {one_line(result.name)}   {facts(result)}".rstrip()
        lines = details(result, verbose=verbose)
        if result.verdict == "error" and len(lines) == 1:
            heading, lines = f"{heading}   {lines[0]}", []
        body = [f"  {line}".rstrip() for line in lines]
        blocks.append("\n".join([heading, "", *body, ""] if body and result.verdict != "pass" else [heading, *body]))
    if len(report.results) > 1:
        blocks.append(summary(report))
    return "\n".join(blocks).rstrip()


def table(report: Report, colour: bool = False) -> str:
    """One line a result, for a folder."""
    rows = [
        (one_line(result.target), one_line(result.symbol or "-"), result.variant or "-") for result in report.results
    ]
    widths = [min(60, max(map(len, column))) for column in zip(*rows)]
    lines = []
    for result, row in zip(report.results, rows):
        flags = [note for note in result.notes if note.startswith(FLAGS)]
        cells = [_painted(label(result).ljust(10), colour), *map(str.ljust, row, widths)]
        lines.append("  ".join([*cells, one_line(" ".join([*flags, remark(result, 200)]))]).rstrip())
    return "\n".join([*lines, "", summary(report)])
