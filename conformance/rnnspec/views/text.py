"""The report as it is printed."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from rnnspec.judging.results import Counterexample, Result, RuleResult, reason
from rnnspec.views.escaping import one_line, printable
from rnnspec.views.report import Report

COLOURS = {"PASS": 32, "FAIL": 31, "STALE": 31, "KNOWN": 33, "UNFINISHED": 33, "ERROR": 35}
WIDTH = 110
LONG_SNIPPET = 4000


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


def _unexcused(result: Result) -> list[RuleResult]:
    return [rule for rule in result.broken if rule.known is None]


def _counterexample(result: Result) -> Counterexample | None:
    examples = (rule.counterexample for rule in _unexcused(result) if rule.counterexample)
    return None if result.verdict == "unfinished" else next(examples, None)


def _what_went_wrong(result: Result) -> Iterator[str]:
    failing, example = _unexcused(result), _counterexample(result)
    headline = result.diagnosis if failing and result.diagnosis else result.message
    if headline:
        yield headline
    if example and example.message != headline and not (headline and example.expected):
        yield example.message
    if failing or result.verdict == "error":
        yield from result.observed
    if example:
        yield from _example(example)
        yield ""


def _broken_rules(result: Result) -> Iterator[str]:
    if (failing := _unexcused(result)) and result.verdict == "fail":
        yield f"Broken: {', '.join(rule.id for rule in failing)}     rnnspec explain {failing[0].id}"
        yield from (f"{rule.id} is {rule.note}." for rule in failing if rule.note)


def _known_failures(result: Result) -> Iterator[str]:
    yield from (f"Known failure of {rule.id}: {rule.known}" for rule in result.broken if rule.known is not None)
    yield from (f"{rule.id} now passes. Remove its known failure: {rule.known}" for rule in result.stale)


def _how_it_was_checked(result: Result, verbose: bool) -> Iterator[str]:
    if result.activation_error and result.largest_error is not None:
        yield (
            f"Activation error allowed: {result.activation_error:g}. "
            f"Largest error measured in an output: {result.largest_error:.2g}."
        )
    if result.binding and (verbose or _unexcused(result) or not result.standard_binding):
        yield f"Binding: {result.binding}"
    yield from result.notes
    yield from limits(result)
    if verbose:
        yield from _not_run(result)


def _code(introduction: str, code: str) -> list[str]:
    return ["", introduction, "", textwrap.indent(code, "    ")]


def _snippet(result: Result, verbose: bool) -> list[str]:
    example = _counterexample(result)
    if not example or not example.snippet:
        return []
    if len(example.snippet) >= LONG_SNIPPET and not verbose:
        return ["The snippet that reproduces it is long; --verbose prints it."]
    return _code("To reproduce it without rnnspec:", example.snippet)


def details(result: Result, snippet: bool = True, verbose: bool = False) -> list[str]:
    """What stands under a result's heading."""
    lines = [*_what_went_wrong(result), *_broken_rules(result), *_known_failures(result)]
    lines += _how_it_was_checked(result, verbose)
    if result.adapter:
        lines += _code("To check it anyway, add this adapter to the file and fill it in:", result.adapter)
    if snippet:
        lines += _snippet(result, verbose)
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
        cells = [_painted(label(result).ljust(10), colour), *map(str.ljust, row, widths)]
        lines.append("  ".join([*cells, one_line(" ".join([*result.flags, remark(result, 200)]))]).rstrip())
    return "\n".join([*lines, "", summary(report)])
