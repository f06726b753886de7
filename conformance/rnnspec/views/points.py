"""Points: a function that passes earns all that it is worth, and any other earns none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rnnspec.judging.results import Result
from rnnspec.standard.choices import UsageError, one_of
from rnnspec.views.report import Report

DECIMALS = 6
"""So that 0.1 and 0.2 make 0.3."""
MOST = 10**6


@dataclass(frozen=True)
class Score:
    submission: str
    points: dict[str, float]
    """For each of the solution's functions."""
    total: float
    out_of: float


def weights(given: Sequence[str]) -> dict[str, float]:
    """From the values of --points, such as `rnn_forward=2,rnn_backward=3`."""
    found = {}
    for pair in (pair for words in given for pair in words.split(",")):
        name, _, number = pair.partition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not 0 <= value <= MOST:
            raise UsageError(f"--points takes a name and a number from 0 to {MOST:,}, as in step=2, and not {pair!r}.")
        found[name.strip()] = round(value, DECIMALS)
    return found


def worth_of(functions: Sequence[str], chosen: dict[str, float]) -> dict[str, float]:
    """One point each, unless the teacher has chosen otherwise."""
    for name in chosen:
        one_of("function", name, functions)
    return {name: chosen.get(name, 1.0) for name in functions}


def total_of(points: Sequence[float]) -> float:
    return round(sum(points), DECIMALS)


def written(points: float) -> str:
    return f"{points:.{DECIMALS}f}".rstrip("0").removesuffix(".")


def by_submission(report: Report) -> dict[str, list[Result]]:
    grouped: dict[str, list[Result]] = {}
    for result in report.results:
        grouped.setdefault(result.target, []).append(result)
    return grouped


def results_for(symbol: str, results: Sequence[Result]) -> list[Result]:
    """A submission's results for one function, or else those for what it is part of: its layer, or the whole file."""
    for name in (symbol, symbol.partition("[")[0], None):
        if found := [result for result in results if result.symbol == name]:
            return found
    return []


def score_of(submission: str, results: Sequence[Result], worth: dict[str, float]) -> Score:
    def passes(symbol: str) -> bool:
        return {result.verdict for result in results if result.symbol == symbol} == {"pass"}

    points = {symbol: most if passes(symbol) else 0.0 for symbol, most in worth.items()}
    return Score(submission, points, total_of(list(points.values())), total_of(list(worth.values())))


def scores(report: Report) -> list[Score]:
    return [score_of(submission, results, report.worth) for submission, results in by_submission(report).items()]
