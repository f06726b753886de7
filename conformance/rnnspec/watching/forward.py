"""Reads each recurrence in a recording, and holds it to the standard."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from rnnspec.judging.results import SourceLine
from rnnspec.recording.graph import Node, ancestors
from rnnspec.watching import printing, terms
from rnnspec.watching.lessons import Lesson
from rnnspec.watching.mistakes import Fit, Match, Matcher
from rnnspec.watching.naming import loop_at, source_line
from rnnspec.watching.pointing import own_lines
from rnnspec.watching.replay import Replay
from rnnspec.watching.standards import Standard, standards
from rnnspec.watching.units import Loop, Unit, loops_among, units_of

STALLED = "The state is not carried from step to step: every step starts from the same one."
DETACHED = "The state is detached from the graph at every step, so no gradient goes back through time."
SKIPPING = "Each step takes the state from two steps before, and not from the step before."


@dataclass(frozen=True)
class Reading:
    loop: Loop
    match: Match
    unit: Unit | None = None
    """None if no formula was read."""

    @property
    def fit(self) -> Fit:
        return self.match.fit

    @property
    def standard(self) -> Standard:
        return self.match.standard

    @property
    def formulas(self) -> tuple[str, ...]:
        if not self.unit:
            return ()
        own, standard = printing.lines(self.unit.states), printing.lines(self.standard.states)
        heading = f"The nearest standard cell is {self.standard.title}:"
        return "It computes:", *(f"    {line}" for line in own), heading, *(f"    {line}" for line in standard)

    @property
    def line(self) -> SourceLine | None:
        """In the function that holds the whole step, and not in a helper such as `sigmoid`."""
        node = self.match.node
        if not node or not node.site.spots:
            return None
        if self.unit and self.unit.misspelt and self.match.cause:
            return own_lines(self.unit.misspelt)[0]
        if self.match.is_of_the_loop:
            spots = [spot for spot in node.site.spots if loop_at(spot)]
            return source_line(spots[0].file, spots[0].line) if spots else None
        step = [self.unit.product, *(total.node for total in self.unit.states.values())] if self.unit else []
        stacks = [each.site.spots[::-1] for each in (node, *step) if each]
        depths = (depth for depth, spots in enumerate(zip(*stacks)) if len(set(spots)) > 1)
        spot = stacks[0][next(depths, min(map(len, stacks)) - 1)]
        return source_line(spot.file, spot.line)


def _skips_a_step(loop: Loop, lesson: Lesson) -> bool:
    """Two sequences that take turns look the same, but their gradients go back no further than they go forward."""
    first, second, third, *_ = [*loop.series[0].products, None, None]
    if not first or not third or lesson.reach <= lesson.length + 1:
        return False
    before = ancestors([third], lambda node: node.index >= first.index)
    return first in before and second not in before


def _is_detached(loop: Loop, lesson: Lesson) -> bool:
    """At every step of a loop of the code's own. Doing so at some steps is truncation."""
    series = loop.series[0]
    later = series.products[series.noticed : series.noticed + 3]
    return len(later) == 3 and lesson.tape.detached.issuperset(later) and any(map(loop_at, series.site.spots))


def _readings(loop: Loop, replay: Replay, names: Mapping[Node, str], unused: Mapping[Node, str]) -> Iterator[Reading]:
    """The worst unit's, for each vector that may be the state."""
    for series in loop.series:
        with suppress(terms.TooLong, RecursionError):
            units = units_of(loop, series, replay, names)
            readings = [Reading(loop, Matcher(unit, standards(), unused).match(), unit) for unit in units]
            yield from sorted(readings, key=lambda each: each.fit)[-1:]


def _read(loop: Loop, replay: Replay, names: Mapping[Node, str], unused: Mapping[Node, str]) -> Reading:
    plain, product = standards()[0], loop.series[0].products[0]
    if not loop.series[0].is_recurrent:
        return Reading(loop, Match(Fit.WRONG, plain, STALLED, product, is_of_the_loop=True))
    best = Reading(loop, Match(Fit.DEPARTS, plain))
    for reading in _readings(loop, replay, names, unused):
        best = reading if not best.unit or reading.fit < best.fit else best
        if best.fit is Fit.RIGHT:
            break
    if best.fit is Fit.RIGHT and _skips_a_step(loop, replay.lesson):
        return Reading(loop, Match(Fit.WRONG, best.standard, SKIPPING, product, is_of_the_loop=True))
    if best.fit is Fit.RIGHT and _is_detached(loop, replay.lesson):
        return Reading(loop, Match(Fit.WRONG, best.standard, DETACHED, rule="autograd"))
    return best


def read_cells(lesson: Lesson, names: Mapping[Node, str], unused: Mapping[Node, str]) -> list[Reading]:
    """One for each loop. `unused` are the arrays that nothing reads."""
    replay = Replay(lesson, None)
    return [_read(loop, replay, names, unused) for loop in loops_among(lesson.cells, lesson.tape.nodes)]
