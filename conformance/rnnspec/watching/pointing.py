"""Chooses the line to show for a faulty value: its own, its caller's, or the one that passed it on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnspec.judging.results import SourceLine
from rnnspec.recording.graph import Node, latest
from rnnspec.recording.operations import sigmoid
from rnnspec.recording.sites import Spot
from rnnspec.watching import naming
from rnnspec.watching.elements import GRID, SLOPES, Element, along, bottlenecks
from rnnspec.watching.evidence import Evidence

SLOPE_CURVES = [each.of_result(values) for each in SLOPES.values() for values in (GRID, np.tanh(GRID), sigmoid(GRID))]
"""What a right helper for a slope computes, from an activation's result or from its argument."""


@dataclass(frozen=True)
class Blame:
    cause: str
    lines: tuple[SourceLine, ...] = ()


def line_of(spot: Spot) -> SourceLine:
    return naming.source_line(spot.file, spot.line)


def own_lines(*nodes: Node) -> tuple[SourceLine, ...]:
    return tuple(dict.fromkeys(line_of(node.site.spots[0]) for node in nodes if node.site.spots))


def at_loop_around(node: Node) -> tuple[SourceLine, ...]:
    loops = ((spot.file, naming.loop_at(spot)) for spot in node.site.spots)
    return tuple(naming.source_line(file, loop.lineno) for file, loop in loops if loop)[:1]


@dataclass
class Pointer:
    evidence: Evidence

    @cached_property
    def _stacks(self) -> set[tuple[Spot, ...]]:
        """Of the values that are right: those of the forward pass, and the true gradients."""
        right = [*self.evidence.forward, *self.evidence.meanings]
        return {node.site.spots for node in right if not node.is_gather}

    def at(self, node: Node) -> SourceLine:
        """A helper that gives right values to another caller is not at fault itself."""
        spots = node.site.spots
        for depth, spot in enumerate(spots[:-1], start=1):
            if not any(other[:depth] == spots[:depth] for other in self._stacks - {spots}):
                return line_of(spot)
        return line_of(spots[-1])

    def _argument_of_right_slope(self, slope: Node, is_inside: Callable[[Node], bool]) -> Node | None:
        """If what is inside computes some activation's slope from one value: that value."""
        top = Element(slope, 0)
        roots = list(bottlenecks(top, lambda each: not is_inside(each.node)))
        is_right = roots and any(np.allclose(along(top, roots[-1], GRID), curve) for curve in SLOPE_CURVES)
        return roots[-1].node if is_right else None

    def at_helper(self, slope: Node, user: Node) -> SourceLine | None:
        """The line of a slope's helper, if it is not a right one."""
        spots = slope.site.spots
        if len(spots) <= len(user.site.spots) or self.at(slope) != line_of(spots[0]):
            return None
        is_right = self._argument_of_right_slope(slope, lambda each: each.site.spots[1:] == spots[1:])
        return None if is_right else line_of(spots[0])

    def at_factor(self, slope: Node, user: Node) -> SourceLine:
        """A right formula for a slope is given the wrong value, which may have been worked out on a line before."""
        if in_helper := self.at_helper(slope, user):
            return in_helper

        def line(node: Node) -> SourceLine | None:
            spots = node.site.spots[-len(user.site.spots) :]
            return line_of(spots[0]) if spots else None

        argument = self._argument_of_right_slope(slope, lambda each: line(each) == line(slope))
        is_recomputed = argument in self.evidence.backward and argument not in self.evidence.carrying
        return (argument and is_recomputed and line(argument)) or line(slope) or self.at(user)

    def at_origin(self, user: Node, at: int) -> SourceLine:
        """Where an operand's variable was given its value, which may be by a slice, a plain `=` or a `return`."""
        operand, spot = latest(user.operands[at]), user.site.spots[0]
        if not naming.is_a_variable(user, at):
            return self.at(user)
        statement = naming.origin_of(user, at) or naming.return_of(operand)
        if statement and all(naming.statement_at(each) is not statement for each in operand.site.spots):
            file = spot.file if naming.origin_of(user, at) else operand.site.spots[0].file
            return naming.source_line(file, statement.lineno)
        return self.at(operand if operand.site.spots else user)
