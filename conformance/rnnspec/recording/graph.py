"""The nodes of a recording, and ways to walk among them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from rnnspec.recording.operations import Elementwise, Gather, Given, Operation, Product, Shape
from rnnspec.recording.sites import Site


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One array that the code computed or was given. It never changes: a write into an array makes a new node."""

    index: int
    """Its place in time."""
    operation: Operation
    operands: tuple[Node, ...]
    shape: Shape
    site: Site
    is_computed: bool
    """A product went into it, so it is more than data or a weight."""
    upstream: int = 0
    """A bit for each repeated product that it depends on."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_matrix(self) -> bool:
        """It has more than one axis that is longer than 1."""
        return self.size > max(self.shape, default=1)

    @property
    def function(self) -> Callable[..., Any] | None:
        return self.operation.function if isinstance(self.operation, Elementwise) else None

    @property
    def is_gather(self) -> bool:
        return isinstance(self.operation, Gather)

    @property
    def is_product(self) -> bool:
        return isinstance(self.operation, Product)

    @property
    def sources(self) -> tuple[Node, ...]:
        """The nodes that its elements were computed in. A gather never reads from another gather."""
        return self.operands if self.is_gather else (self,)

    @property
    def original(self) -> Node:
        """The node that it is a view or a copy of."""
        node = self
        while node.is_gather or node.function is np.positive:
            node = node.operands[0]
        return node

    @property
    def number(self) -> float | None:
        """Its value, if it is a plain number."""
        return float(self.operation.value) if type(self.operation) is Given and not self.shape else None


def in_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=attrgetter("index"))


def latest(node: Node) -> Node:
    """The last node that any of its elements was computed in."""
    return max(node.sources, key=attrgetter("index"))


def ancestors(roots: Iterable[Node], enters: Callable[[Node], bool] = lambda node: True) -> set[Node]:
    """With the roots. The walk takes in only the nodes that `enters` accepts."""
    found = {root for root in roots if enters(root)}
    waiting = list(found)
    while waiting:
        for operand in waiting.pop().operands:
            if operand not in found and enters(operand):
                found.add(operand)
                waiting.append(operand)
    return found


def descendants(roots: Iterable[Node], among: Iterable[Node]) -> set[Node]:
    """With the roots. `among` is in order."""
    found = set(roots)
    for node in among:
        if not found.isdisjoint(node.operands):
            found.add(node)
    return found
