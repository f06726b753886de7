"""The report as it is printed."""

from collections import Counter

from rnnspec.judging.results import Result, reason
from rnnspec.views.escaping import one_line
from rnnspec.views.explanation import details, limits
from rnnspec.views.report import Report

COLOURS = {"PASS": 32, "FAIL": 31, "STALE": 31, "KNOWN": 33, "UNFINISHED": 33, "ERROR": 35}


def label(result: Result) -> str:
    if result.stale and (result.excused or not result.broken):
        return "STALE"
    return "KNOWN" if result.excused else result.verdict.upper()


def remark(result: Result, longest: int | None = None) -> str:
    """The reason and the limits, for a row of a table. Only a failure's reason is cut, as its rule tells the rest."""
    why = reason(result) if result.verdict == "error" else reason(result)[:longest]
    return " ".join([why, *limits(result)]).strip()


def _painted(word: str, colour: bool) -> str:
    return f"\x1b[1;{COLOURS[word.strip()]}m{word}\x1b[0m" if colour else word


def facts(result: Result) -> str:
    """What follows the name in a heading."""
    words = [result.kind, result.precision]
    if result.verdict == "pass" and result.cases:
        words.append("1 case" if result.cases == 1 else f"{result.cases:,} cases")
    return one_line("   ".join(filter(None, words)))


def summary(report: Report) -> str:
    counts = Counter(label(result).lower() for result in report.results)
    return f"{', '.join(f'{count} {word}' for word, count in counts.items())} (seed {report.settings['seed']})"


def render(report: Report, colour: bool = False, verbose: bool = False) -> str:
    blocks = []
    for result in report.results:
        heading = f"{_painted(label(result), colour)}  {one_line(result.name)}   {facts(result)}".rstrip()
        lines = details(result, verbose)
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
        [one_line(each or "-") for each in (result.target, result.symbol, result.kind)] for result in report.results
    ]
    widths = [min(60, max(map(len, column))) for column in zip(*rows)]
    lines = []
    for result, row in zip(report.results, rows):
        cells = [_painted(label(result).ljust(10), colour), *map(str.ljust, row, widths)]
        lines.append("  ".join([*cells, one_line(" ".join([*result.flags, remark(result, 200)]))]).rstrip())
    return "\n".join([*lines, "", summary(report)])
