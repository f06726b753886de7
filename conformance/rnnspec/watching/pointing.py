"""Chooses the line to show for a faulty value: its own, its caller's, or the one that passed it on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnspec.judging.results import SourceLine
from rnnspec.recording.graph import Node
from rnnspec.recording.operations import sigmoid
from rnnspec.recording.sites import Spot
from rnnspec.watching import naming
from rnnspec.watching.elements import GRID, SLOPES, Element, along, bottlenecks
from rnnspec.watching.evidence import Evidence

SLOPE_CURVES = [each.of_result(values) for each in SLOPES.values() for values in (GRID, np.tanh(GRID), sigmoid(GRID))]
"""What a right helper for a slope computes, from an activation's result or from its argument."""


def line_of(spot: Spot) -> SourceLine:
    return naming.source_line(spot.file, spot.line)


def latest(node: Node) -> Node:
    return max(node.sources, key=lambda each: each.index)


def own_lines(*nodes: Node) -> tuple[SourceLine, ...]:
    return tuple(dict.fromkeys(line_of(node.site.spots[0]) for node in nodes if node.site.spots))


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

    def at_factor(self, slope: Node, user: Node) -> SourceLine:
        """A slope's helper is at fault unless it is a right one, which was then given the wrong value."""
        spots, depth = slope.site.spots, len(slope.site.spots) - len(user.site.spots)
        if depth <= 0:
            return line_of(spots[0])
        top = Element(slope, 0)
        roots = list(bottlenecks(top, lambda each: each.node.site.spots[-len(spots) + 1 :] != spots[1:]))
        is_right = bool(roots) and any(np.allclose(along(top, roots[-1], GRID), curve) for curve in SLOPE_CURVES)
        return line_of(spots[depth]) if is_right else self.at(slope)

    def at_origin(self, user: Node, at: int) -> SourceLine:
        """Where an operand's variable was given its value, which may be by a slice or by a plain `=`."""
        operand, spot = latest(user.operands[at]), user.site.spots[0]
        if not naming.is_a_variable(user, at):
            return self.at(user)
        statement = naming.origin_of(user, at)
        if statement and all(naming.statement_at(each) is not statement for each in operand.site.spots):
            return naming.source_line(spot.file, statement.lineno)
        return self.at(operand if operand.site.spots else user)

    def at_loop_around(self, node: Node) -> tuple[SourceLine, ...]:
        loops = ((spot.file, naming.loop_at(spot)) for spot in node.site.spots)
        return tuple(naming.source_line(file, loop.lineno) for file, loop in loops if loop)[:1]
