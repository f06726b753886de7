"""Notices, as products are recorded, which of them carry a state from step to step."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rnnspec.recording.graph import Node, ancestors, descendants, in_order
from rnnspec.recording.operations import Gather, Given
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
        for kept, limit in (choices, choices[::-1]):
            is_of_it = kept in ancestors([mask], lambda each: each.function is not None or each is kept)
            if limit.number and is_of_it and mask.function is not np.isnan:
                return kept
    return None


def _bends(node: Node) -> bool:
    is_plain = node.function in LINEAR or node.is_product or node.is_gather or isinstance(node.operation, Given)
    return not is_plain and node.function is not None and node.size > 1 and not clipped_by(node)


@dataclass
class Loops:
    series: dict[Key, Series] = field(default_factory=dict)
    bits: int = 0
    """How many have been given out."""
    in_a_loop: int = 0
    """The bits of the recurrent series."""

    def note(self, product: Node) -> Iterator[Series]:
        """Yields each series that this product shows to be recurrent."""
        for side in (0, 1):
            key = _key(product, side)
            if key not in self.series:
                self.series[key] = Series(side, [product])
                continue
            series = self.series[key]
            if not series.is_recurrent and (path := self._from_an_earlier(series, product)):
                series.is_recurrent, series.noticed = True, len(series.products)
                series.is_forward = any(map(_bends, path)) or not series.products[0].upstream & self.in_a_loop
                yield series
            if not series.bit:
                series.bit, self.bits = 1 << self.bits, self.bits + 1
            series.products.append(product)
            product.upstream |= series.bit
            if series.is_recurrent:
                self.in_a_loop |= series.bit

    def _from_an_earlier(self, series: Series, product: Node) -> set[Node]:
        """The nodes that lead from an earlier product of the series to this one's vector."""
        vector, first = series.vector(product), series.products[0]
        if series.bit and not vector.upstream & series.bit:
            return set()
        between = ancestors([vector], lambda node: node.index >= first.index)
        return descendants(between.intersection(series.products), in_order(between))
