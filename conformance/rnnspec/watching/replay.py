"""Runs a lesson again in float64, with weights of order 1, and without its clipping and small guards.

A program's own weights are often so small that a wrong slope is right to eight digits.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node, in_order
from rnnspec.recording.operations import Given
from rnnspec.watching.guards import stand_ins
from rnnspec.watching.lessons import Lesson

ALWAYS_KEPT = 2048
"""Larger values are dropped once they have been used, unless they were asked for."""


_stand_ins = lru_cache(1)(stand_ins)


def _drawn(node: Node, random: np.random.Generator) -> Array:
    """A matrix keeps the size of what it multiplies."""
    spread = 1 / math.sqrt(max(node.shape)) if node.is_matrix else min(0.5, 3 / math.sqrt(node.size))
    return random.normal(0, spread, node.shape)


class Replay:
    def __init__(self, lesson: Lesson, seed: int | None) -> None:
        """With no seed, the weights are the code's own."""
        self.lesson = lesson
        self.values: dict[Node, Array] = {}
        self.stand_in = _stand_ins(lesson).get
        if seed is not None:
            random = np.random.default_rng(seed)
            self.values = {node: _drawn(node, random) for node in in_order(lesson.drawn - lesson.kept)}

    def compute(self, node: Node, operands: list[Array]) -> Array:
        if kept := self.stand_in(node):
            return np.broadcast_to(operands[node.operands.index(kept)], node.shape)
        return node.operation.apply(operands)

    def run(self, roots: Iterable[Node], keep: Collection[Node] = ()) -> None:
        """Afterwards `values` has the roots, and those on the way that are in `keep`."""
        roots = set(roots)
        for _ in self._computed(roots, lambda node: node in roots or node in keep):
            pass

    def survey(self, nodes: set[Node], see: Callable[[Node, Array], None]) -> None:
        """Shows each value that has to be computed for these, in order."""
        for node, value in self._computed(nodes, lambda node: False):
            see(node, value)

    def _computed(self, roots: set[Node], is_wanted: Callable[[Node], bool]) -> Iterator[tuple[Node, Array]]:
        values, order = self.values, in_order(self._needed(roots))
        uses_left = Counter(operand for node in order for operand in node.operands)
        passing = {node for node in order if node.size > ALWAYS_KEPT and not is_wanted(node)}
        for node in order:
            operands = [] if isinstance(node.operation, Given) else [values[each] for each in node.operands]
            values[node] = self.compute(node, operands)
            yield node, values[node]
            uses_left.subtract(node.operands)
            for done in passing.intersection((node, *node.operands)):
                if not uses_left[done]:
                    values.pop(done, None)

    def _needed(self, roots: set[Node]) -> set[Node]:
        needed = {root for root in roots if root not in self.values}
        waiting = list(needed)
        while waiting:
            node = waiting.pop()
            for operand in () if isinstance(node.operation, Given) else node.operands:
                if operand not in needed and operand not in self.values:
                    needed.add(operand)
                    waiting.append(operand)
        return needed

    def value(self, node: Node) -> Array:
        if node not in self.values:
            self.run([node])
        return self.values[node]
