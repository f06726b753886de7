"""Tells which values of a backward pass are true gradients of something, and which are not."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node
from rnnspec.watching.comparison import Comparison
from rnnspec.watching.replay import ALWAYS_KEPT, Replay

CLOSE = 1e-9


@dataclass(frozen=True)
class Fingerprint:
    """The same for an array in any layout and at any scale, and otherwise almost never."""

    size: int
    spread: float
    length: float
    """With the sign of its sum."""

    @classmethod
    def of(cls, value: Array) -> Fingerprint:
        flat = np.ravel(value)
        length = float(np.sqrt(flat @ flat))
        spread = float((np.abs(flat).sum() + abs(flat.sum()) / 3) / length) if length else 0.0
        return cls(flat.size, spread, length if flat.sum() >= 0 else -length)


@dataclass(frozen=True)
class Truth:
    """A node's gradient, or the share of it that comes from one use."""

    print: Fingerprint
    of: Node
    use: Node | None


Meaning = dict[Node, float]
"""The nodes that a value is a gradient of, or a part of one, each with the factor that it is multiplied by."""


class Evidence:
    def __init__(self, comparison: Comparison) -> None:
        self.lesson, self.replay = comparison.replay.lesson, comparison.replay
        self.truths: dict[int, list[Truth]] = defaultdict(list)
        self.wholes: dict[Node, Array] = {}
        derivation = replace(comparison.derivation(), see=self._note_truth)
        derivation.gradients()
        self.forward = derivation.nodes
        for truths in self.truths.values():
            truths.sort(key=attrgetter("print.spread"))
        self.meanings: dict[Node, Meaning] = {}
        self.zero: set[Node] = set()
        self.carrying: set[Node] = set()
        """The nodes that have a meaning, or are made from one that has."""
        again = Replay(self.lesson, None)
        again.values = {
            node: value
            for node, value in self.replay.values.items()
            if node in self.forward or node not in self.lesson.active
        }
        again.run([claim.result for claim in self.lesson.claims], see=self._note_value)

    def _note_truth(self, node: Node, gradient: Array, use: Node | None) -> None:
        if (fingerprint := Fingerprint.of(gradient)).length and np.isfinite(fingerprint.length):
            target = node.original if node.original in self.lesson.drawn and node.size == node.original.size else node
            self.truths[fingerprint.size].append(Truth(fingerprint, target, use))
        if use is None and node.size <= ALWAYS_KEPT * 16:
            self.wholes[node] = gradient

    def matches(self, value: Array) -> list[Truth]:
        fingerprint = Fingerprint.of(value)
        truths = self.truths.get(fingerprint.size, []) if fingerprint.length else []
        start, end = (
            bisect_left(truths, fingerprint.spread * each, key=attrgetter("print.spread"))
            for each in (1 - CLOSE, 1 + CLOSE)
        )
        found = truths[start:end]
        if np.count_nonzero(value) > 1:
            return found
        # Any one number is a multiple of any other.
        return [
            each for each in found if np.isclose(fingerprint.length / each.print.length, self.factors, rtol=1e-7).any()
        ]

    @cached_property
    def factors(self) -> list[float]:
        """Those that the backward pass has been seen to carry."""
        return [1.0, 0.5, 2.0, -1.0, -0.5, -2.0]

    def _note_value(self, node: Node, value: Array) -> None:
        if node not in self.lesson.live or node in self.forward:
            return
        if not value.any():
            self.zero.add(node)
        length = Fingerprint.of(value).length
        meaning = {truth.of: length / truth.print.length for truth in self.matches(value)} or self._of_parts(node)
        if meaning:
            self.meanings[node] = meaning
            if (
                np.count_nonzero(value) > 1
                and not np.isclose(scale := next(iter(meaning.values())), self.factors).any()
            ):
                self.factors.append(scale)
        if meaning or not self.carrying.isdisjoint(node.operands):
            self.carrying.add(node)

    def _of_parts(self, node: Node) -> Meaning:
        """A sum of shares of one gradient is a share of it too, and true values stay true when they are moved."""
        parts = [each for each in node.operands if each in self.lesson.live and each not in self.zero]
        if not parts or any(each not in self.meanings for each in parts):
            return {}
        first, *others = (self.meanings[each] for each in parts)
        if node.is_gather:
            return first if not others else {node: 1.0}
        if node.function is np.add or (node.function is np.subtract and not others):
            return {
                of: scale
                for of, scale in first.items()
                if all(np.isclose(other.get(of, np.nan), scale) for other in others)
            }
        return {}

    def is_false(self, node: Node) -> bool:
        return (
            node in self.lesson.live
            and node not in self.forward
            and node not in self.meanings
            and node not in self.zero
        )
