"""A recorded forward and backward pass, with the gradients that the code claims."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node, ancestors, descendants, in_order
from rnnspec.recording.loops import Series, clipped_by
from rnnspec.recording.operations import Gather, Opaque
from rnnspec.recording.recorder import Episode, Recorder
from rnnspec.recording.tape import Tape


@dataclass(frozen=True, eq=False)
class Offer:
    """Elements of a node that may be a gradient, in the order of the array that it is the gradient of."""

    node: Node
    positions: Array | None = None
    part: Array | slice = field(default_factory=lambda: slice(None))
    """The elements of that array that it is for."""

    def is_like(self, other: Offer) -> bool:
        if self.positions is None or other.positions is None:
            return self.positions is other.positions
        return np.array_equal(self.positions, other.positions)

    def value(self, values: Mapping[Node, Array]) -> Array:
        return np.ravel(values[self.node] if self.positions is None else np.take(values[self.node], self.positions))


@dataclass(frozen=True, eq=False)
class Claim:
    """The code says that something is the gradient of an array."""

    name: str
    of: Node
    result: Node
    """The gradient as it was returned or stored, or the array after its update."""
    is_applied: bool
    called: str | None = None
    """The code's name for a gradient that it returns or stores."""
    is_guess: bool = False
    """Only its shape says which array it is the gradient of, so it makes a claim for each of that shape."""


@dataclass(eq=False)
class Lesson:
    tape: Tape
    end: int
    """Later nodes are no part of it."""
    weights: Sequence[Node]
    """The arrays that a replay draws afresh."""
    cells: Sequence[Series]
    loops: Sequence[Series]
    """Those that carry a gradient back through time."""
    claims: Sequence[Claim] = field(default_factory=list)
    kept: set[Node] = field(default_factory=set)
    """Those of the weights that keep their own values in a replay."""
    keeps_clips: bool = False
    """A clip may be part of a loss's gradient, as of Huber's."""

    @classmethod
    def of(cls, recorder: Recorder, episode: Episode, weights: Iterable[Node] = ()) -> Lesson:
        end = episode.end or len(recorder.tape.nodes)
        carrying = (series for series in recorder.loops.recurrent if not series.is_forward)
        cells, loops = (
            [each.until(end) for each in some if each.products[0].index < end] for some in (episode.cells, carrying)
        )
        return cls(recorder.tape, end, [*(series.matrix for series in cells), *weights], cells, loops)

    @cached_property
    def drawn(self) -> set[Node]:
        return {source for weight in self.weights for source in weight.sources if source.shape}

    @cached_property
    def nodes(self) -> list[Node]:
        """Those that depend on a weight, in order."""
        first = min((node.index for node in self.drawn), default=self.end)
        return in_order(descendants(self.drawn, self.tape.nodes[first : self.end]))

    @cached_property
    def active(self) -> set[Node]:
        return set(self.nodes)

    @cached_property
    def live(self) -> set[Node]:
        """Those that depend on a product with a weight. A weight's decay does not."""
        return descendants([node for node in self.nodes if node.is_product], self.nodes)

    @cached_property
    def claimed(self) -> set[Node]:
        """All that went into the claims."""
        return ancestors([claim.result for claim in self.claims], self.active.__contains__)

    @cached_property
    def products(self) -> dict[Node, int]:
        """Of each cell's series, with a number for the series. One that is called from two places has one number."""
        kinds = [(cell.site.spots[:1], cell.matrix.original) for cell in self.cells]
        numbered = zip(map(kinds.index, kinds), self.cells)
        return {each: number for number, cell in numbered for each in cell.products if each in self.active}

    @cached_property
    def steps(self) -> dict[Node, int]:
        """For each node after a cell's product: how many steps of a cell lead up to it."""
        return depths(self.nodes, self.products)

    @cached_property
    def in_cell(self) -> set[Node]:
        """Those made by an expression whose result goes into a later step."""
        before = ancestors(self.products, self.steps.__contains__)
        sites = {node.site for node in before}
        return {node for node in self.steps if node.site in sites}

    @cached_property
    def uses(self) -> Counter[Node]:
        return Counter(operand for node in self.nodes for operand in set(node.operands))

    @cached_property
    def length(self) -> int:
        """The steps in the longest sequence that the gradients are of."""
        return max((self.steps[node] for node in self.products if node in self.claimed or not self.claims), default=0)

    @cached_property
    def reach(self) -> int:
        """The most steps that a gradient is carried back."""
        carries = {each: at for at, loop in enumerate(self.loops) for each in loop.products}
        nodes = [node for node in self.nodes if node in self.claimed or not self.claims]
        return max(depths(nodes, carries).values(), default=0)

    @cached_property
    def joints(self) -> set[tuple[Node, Node]]:
        """Where a step takes its state from another call of the same function, or from before a backward pass."""
        carries = sorted(product.index for loop in self.loops for product in loop.products)
        found = set()
        for node in self.in_cell:
            for operand in node.operands:
                state = operand.sources[-1]
                if state in self.live and self.steps.get(state, 0) < self.steps[node]:
                    is_after_backward = bisect(carries, state.index) < bisect(carries, node.index)
                    found |= (
                        {(node, operand)} if is_after_backward or node.site.is_another_call_than(state.site) else set()
                    )
        return found

    def gradient(self, claim: Claim) -> Offer:
        """What the code took for the gradient, before any optimiser."""
        return (self.offers[claim] or [Offer(claim.result)])[-1]

    @cached_property
    def offers(self) -> dict[Claim, list[Offer]]:
        return {claim: self._offers(claim) for claim in self.claims}

    def _offers(self, claim: Claim) -> list[Offer]:
        """The values that a claim's result is made from alone, the latest first.

        This sees through learning rates, clipping and optimisers. It stops where two terms meet, so a partial sum is
        never taken for the gradient.
        """
        found: list[Offer] = []
        waiting = {claim.result: Offer(claim.result)}
        while waiting:
            offer = waiting.pop(in_order(waiting)[-1])
            found += [] if waiting else [offer]
            if (earlier := self._made_from(offer, claim)) is None:
                break
            if any(each.node in waiting and not each.is_like(waiting[each.node]) for each in earlier):
                break  # Two parts of one array meet, as the steps do in a sum.
            waiting |= {each.node: each for each in earlier}
        return found[claim.is_applied :]

    def _made_from(self, offer: Offer, claim: Claim) -> list[Offer] | None:
        node = offer.node
        if isinstance(node.operation, Gather):
            gather, sizes = node.operation, [each.size for each in node.operands]
            owners = offer.value({node: gather.apply([np.full(size, at) for at, size in enumerate(sizes)])})
            positions = offer.value({node: gather.apply([np.arange(size) for size in sizes])})
            if (owners == owners[0]).all():
                return [replace(offer, node=node.operands[int(owners[0])], positions=positions.astype(int))]
            # An optimiser that goes row by row scales each row differently, so one row must stand for all.
            last = len(node.operands) - 1
            steps = ancestors(node.operands[last:], lambda each: each.function is not None)
            if node is claim.result and claim.is_applied and any(each.function is np.sqrt for each in steps):
                return [
                    Offer(node.operands[last], positions[owners == last].astype(int), np.flatnonzero(owners == last))
                ]
            return None
        if not claim.is_applied and (kept := clipped_by(node)):
            return [replace(offer, node=kept)]
        if not claim.is_applied or not (node.function or isinstance(node.operation, Opaque)):
            return None
        operands = [each for each in node.operands if each in self.live and (each.size > 1 or node.size == 1)]
        if any(each.size != node.size for each in operands):
            return None
        return [replace(offer, node=each) for each in operands]


def depths(nodes: Sequence[Node], products: Mapping[Node, int]) -> dict[Node, int]:
    """The longest chain of one series' products that leads up to each node. `products` has each one's series."""
    counts: dict[Node, tuple[int, ...]] = {}
    none = (0,) * (max(products.values(), default=0) + 1)
    for node in nodes:
        known = [counts[operand] for operand in node.operands if operand in counts]
        if known or node in products:
            count = known[0] if len(known) == 1 else tuple(map(max, zip(none, *known)))
            if (series := products.get(node)) is not None:
                count = (*count[:series], count[series] + 1, *count[series + 1 :])
            counts[node] = count
    return {node: max(count) for node, count in counts.items()}
