"""Tells which values of a backward pass are true gradients of something, and which are not."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node, ancestors, in_order
from rnnspec.watching.comparison import Comparison, factor
from rnnspec.watching.replay import Replay

CLOSE = 1e-9
LARGEST_KEPT = 2**15
"""Elements in a true gradient that is kept whole. Of a larger one only the fingerprint is."""


@dataclass(frozen=True)
class Fingerprint:
    """Its spread is the same for an array in any layout and at any scale, and otherwise almost never."""

    size: int
    spread: float
    length: float
    """With the sign of its sum."""

    @classmethod
    def of(cls, value: Array) -> Fingerprint:
        flat = np.ravel(value)
        length, total = float(np.sqrt(flat @ flat)), float(flat.sum())
        spread = (float(np.abs(flat).sum()) + abs(total) / 3) / length if length else 0.0
        is_negative = total < 0 if abs(total) > CLOSE * length else flat.max() < -flat.min()
        return cls(flat.size, spread, -length if is_negative else length)


@dataclass(frozen=True)
class Truth:
    """A node's gradient, or the share of it that comes from one use."""

    fingerprint: Fingerprint
    of: Node
    use: Node | None
    """None for the whole gradient."""


Meaning = dict[Node, float]
"""The nodes that a value is the gradient of, or a part of it, each with the factor that it is multiplied by."""


class Evidence:
    def __init__(self, comparison: Comparison) -> None:
        self.lesson, self.replay = comparison.replay.lesson, comparison.replay
        self.truths: dict[int, list[Truth]] = defaultdict(list)
        """By size, in the order of their spreads."""
        self.wholes: dict[Node, Array] = {}
        derivation = replace(comparison.derivation(), see=self._note_truth)
        derivation.gradients()
        for truths in self.truths.values():
            truths.sort(key=attrgetter("fingerprint.spread"))
        self.forward = derivation.nodes

        self.found: dict[Node, list[Truth]] = {}
        """What each value of the backward pass is, where it is one of the truths itself."""
        self.meanings: dict[Node, Meaning] = {}
        self.zero: set[Node] = set()
        self.carrying: set[Node] = set()
        """The nodes that have a meaning, or are made from one that has."""
        self.scales = [1.0, 0.5, 2.0, -1.0, -0.5, -2.0]
        """The factors that the backward pass may carry: the usual ones, and those that have been seen."""
        self._go_through_backward_pass(comparison.loss.upstreams)

    def _go_through_backward_pass(self, upstreams: tuple[Node, ...]) -> None:
        lesson = self.lesson
        given = {source for each in upstreams for source in each.sources}
        last = max(claim.result.index for claim in lesson.claims)
        self.backward = {node for node in lesson.live - self.forward if node.index <= last}
        self.backward |= {node for node in ancestors(self.backward) if not given.isdisjoint(node.sources)}
        again = Replay(lesson, None)
        again.values = {node: value for node, value in self.replay.values.items() if node not in self.backward}
        again.survey(self.backward, self._note_value)

    def _note_truth(self, node: Node, gradient: Array, use: Node | None) -> None:
        fingerprint = Fingerprint.of(gradient)
        if fingerprint.length and np.isfinite(fingerprint.length):
            is_weight = node.original in self.lesson.drawn and node.size == node.original.size
            self.truths[fingerprint.size].append(Truth(fingerprint, node.original if is_weight else node, use))
        if use is None and node.size <= LARGEST_KEPT:
            self.wholes[node] = gradient

    def matches(self, value: Array) -> list[Truth]:
        own = Fingerprint.of(value)
        truths = self.truths.get(own.size, []) if own.length else []
        limits = (own.spread * (1 - CLOSE), own.spread * (1 + CLOSE))
        start, end = (bisect_left(truths, limit, key=attrgetter("fingerprint.spread")) for limit in limits)
        if np.count_nonzero(value) > 1:
            return truths[start:end]
        # Any one number is a multiple of any other.
        return [each for each in truths[start:end] if self._is_usual(own.length / each.fingerprint.length)]

    def _is_usual(self, scale: float) -> bool:
        return any(abs(scale - usual) <= 1e-7 * abs(usual) for usual in self.scales)

    def _note_value(self, node: Node, value: Array) -> None:
        if node not in self.backward:
            return
        if not value.any():
            self.zero.add(node)
        truths, length = self.matches(value), Fingerprint.of(value).length
        if node.is_gather and node.operands[1:] and not self._is_in_order(value, truths):
            truths = []
        self.found[node] = truths
        if meaning := {each.of: length / each.fingerprint.length for each in truths} or self._of_parts(node):
            self.meanings[node] = meaning
            scale = next(iter(meaning.values()))
            self.scales += [] if self._is_usual(scale) else [scale]
        if meaning or not self.carrying.isdisjoint(node.operands):
            self.carrying.add(node)

    def _is_in_order(self, joined: Array, truths: list[Truth]) -> bool:
        """A fingerprint cannot tell that the gates' gradients are joined in the wrong order."""
        wholes = [self.wholes[each.of] for each in truths if each.use is None and each.of in self.wholes]
        alike = [whole for whole in wholes if whole.shape == joined.shape]
        return not alike or any(factor(joined.ravel(), whole.ravel()) for whole in alike)

    def _of_parts(self, node: Node) -> Meaning:
        """A sum of shares of one gradient is a share of it too. So are the rows of a table that are filled in."""
        parts = [each for each in node.operands if each in self.backward and each not in self.zero]
        if not parts or any(each not in self.meanings for each in parts):
            return {}
        first, *others = (self.meanings[each] for each in parts)
        if node.is_gather:
            is_a_known_value = any(each.of not in self.lesson.drawn for each in self.truths.get(node.size, ()))
            return {} if is_a_known_value else first
        if node.function is np.add or self.replay.stand_in(node) or (node.function is np.subtract and not others):
            return {of: scale for of, scale in first.items() if all(_is_same(each.get(of), scale) for each in others)}
        return {}

    def is_false(self, node: Node) -> bool:
        return node in self.backward and node not in self.meanings and node not in self.zero

    def is_whole(self, node: Node) -> bool:
        return any(truth.use is None for truth in self.found.get(node, ()))

    def scale(self, node: Node) -> float:
        return next(iter(self.meanings[node].values()))

    def step(self, node: Node) -> int:
        """The one that a true value belongs to, or 0."""
        steps = [self.lesson.steps.get(of, 0) for of in self.meanings.get(node, ())]
        return min(filter(None, steps), default=0)

    def first_at_scale(self, node: Node, scale: float) -> Node:
        """The earliest true value that has this factor, and leads to the node through no true value with another."""

        def has_it(each: Node) -> bool:
            scales = self.meanings[each].values() if each in self.meanings else [scale]
            return each in self.carrying and any(_is_same(one, scale) for one in scales)

        return in_order(ancestors([node], has_it) & self.meanings.keys())[0]


def _is_same(one: float | None, other: float) -> bool:
    return one is not None and abs(one - other) <= 1e-6 * abs(other)
