"""Notices, as products are recorded, which of them carry a state from step to step."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from rnnspec.recording.graph import Node, ancestors, descendants, in_order
from rnnspec.recording.operations import FLAT, Gather, Reduction
from rnnspec.recording.sites import Site

LINEAR = (np.add, np.subtract, np.multiply, np.divide, np.negative)
Key = tuple[Site, int, Node, int]
"""A product's site, the side that its matrix is on, and where that matrix begins: a node, and a position in it."""


@dataclass(eq=False)
class Series:
    """The products that one expression makes with one matrix."""

    side: int
    """The matrix's. The other operand is the vector."""
    products: list[Node]
    bit: int = 0
    """Given at the second product, and set in all that depends on that or a later one."""
    is_recurrent: bool = False
    """A vector has depended on an earlier product."""
    is_of_an_input: bool = False
    """Its "matrix" is an input, which meets the results of one training step in the next."""
    noticed: int = 0
    """How many products it had when that was first seen."""
    is_forward: bool = False
    """It belongs to a cell, and not to the gradient that goes back through one."""

    @property
    def site(self) -> Site:
        return self.products[0].site

    @property
    def matrix(self) -> Node:
        return self.products[0].operands[self.side]

    @property
    def is_stalled(self) -> bool:
        """Every product takes its vector from one array, such as the initial state."""
        sources = (set(self.vector(product).sources) for product in self.products)
        return len(self.products) > 2 and not self.is_recurrent and bool(set.intersection(*sources))

    def until(self, end: int) -> Self:
        return replace(self, products=[each for each in self.products if each.index < end])

    def vector(self, product: Node) -> Node:
        return product.operands[1 - self.side]


def _key(product: Node, side: int) -> Key:
    matrix = product.operands[side]
    start = int(matrix.operation.taken[0][0]) if isinstance(matrix.operation, Gather) else 0
    return product.site, side, matrix.original, start


def clipped_by(node: Node) -> Node | None:
    """The operand that a node holds within a limit other than 0, if that is what it does."""
    if node.function in (np.maximum, np.minimum):
        limited = [each for each in node.operands if each.number is None]
        is_limit = len(limited) == 1 and all(each.number != 0 for each in node.operands)
        return limited[0] if is_limit else None
    if node.function is np.where:
        mask, *choices = node.operands
        compared = {
            *mask.operands,
            *(each for part in mask.operands for each in part.operands if part.function is np.absolute),
        }
        for kept, limit in (choices, choices[::-1]):
            if limit.number and kept in compared:
                return kept
    return None


def _bends(node: Node, path: set[Node]) -> bool:
    """Whether it is an activation of what is carried."""
    if node.function is np.where:
        return node.operands[0] in path and not clipped_by(node)
    return node.function not in (*LINEAR, None) and not clipped_by(node)


def _is_a_norm(node: Node, vector: Node) -> bool:
    return node.size == 1 < vector.size and isinstance(node.operation, Reduction)


@dataclass
class Loops:
    series: dict[Key, Series] = field(default_factory=dict)
    bits: int = 0
    """How many have been given out."""
    recurrent: list[Series] = field(default_factory=list)

    def note(self, product: Node) -> list[Series]:
        """Gives the series that this product shows to be a cell's."""
        cells = []
        for side in (0, 1):
            series = self.series.setdefault(_key(product, side), Series(side, []))
            if series.products and not series.bit:
                path = self._from_an_earlier(series, product)
                series.bit, self.bits = 1 << self.bits, self.bits + 1
            else:
                is_in_doubt = (
                    not (series.is_recurrent or series.is_of_an_input) and series.vector(product).upstream & series.bit
                )
                path = self._from_an_earlier(series, product) if is_in_doubt else set()
            if path and any(len(path.intersection(each.products)) > 1 for each in self.recurrent):
                series.is_of_an_input = True
            elif path:
                series.is_recurrent, series.noticed = True, len(series.products)
                cells += self._cells_shown_by(series, product, path)
                self.recurrent.append(series)
            series.products.append(product)
            product.upstream |= series.bit
        for series in cells:
            series.is_forward = True
        return cells

    def _cells_shown_by(self, series: Series, product: Node, path: set[Node]) -> list[Series]:
        """A gradient goes back through a cell's matrix with no activation on its way."""
        matrix = series.matrix.original
        earlier = [each for each in self.recurrent if each.is_forward and each.bit & product.upstream]
        bends = [node for node in path if _bends(node, path)]
        if any(each.matrix.original is matrix for each in earlier):
            bends = [node for node in bends if node.function not in (*FLAT, np.where)]
        if bends:
            return [series]
        if earlier:
            return []
        upstream = (each for each in self.series.values() if each.bit & product.upstream and each is not series)
        return [each for each in upstream if each.matrix.original is matrix and each.is_stalled] or [series]

    def _from_an_earlier(self, series: Series, product: Node) -> set[Node]:
        """The nodes that lead from an earlier product of the series to this one's vector, but not by way of a norm."""
        vector, first = series.vector(product), series.products[0]
        between = ancestors([vector], lambda node: node.index >= first.index and not _is_a_norm(node, vector))
        return descendants(between.intersection(series.products), in_order(between))
