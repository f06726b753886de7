"""Finds the weights that a training step has updated, from what variables held before and after it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rnnspec.recording.graph import Node, ancestors, descendants, in_order
from rnnspec.recording.holders import Path, names_in
from rnnspec.recording.loops import clipped_by
from rnnspec.recording.operations import SUMS
from rnnspec.recording.recorder import Episode
from rnnspec.watching.lessons import Claim, Lesson


def _keeps(node: Node) -> Sequence[Node]:
    """The operands that a node only adds to, scales or moves, as an update does to a weight."""
    is_scaling = node.function is np.multiply and any(each.number is not None for each in node.operands)
    if node.is_gather or node.function in (*SUMS, np.positive) or is_scaling:
        return node.operands
    return [kept] if (kept := clipped_by(node)) else []


@dataclass(frozen=True, eq=False)
class _Change:
    """A variable's new array is its old one plus something."""

    old: Node
    new: Node
    chain: set[Node]
    """The nodes that lead from the one to the other."""

    @property
    def written(self) -> set[Node]:
        return set(self.new.sources) - set(self.old.sources)

    @property
    def form(self) -> tuple[object, ...]:
        """The function that it is in, its last two operations, and the numbers in those."""
        last = in_order(self.written)[-1]
        step = last.operands[-1]
        code = last.site.spots[0].code if last.site.spots else None
        return code, last.function, step.function, *(each.number for each in step.operands)

    def is_used(self, lesson: Lesson, passes: set[Node]) -> bool:
        """By more than its own update, unlike a sum of gradients or an optimiser's memory.

        A readout's bias also reaches its new value by way of the forward pass, whose nodes are among `passes`.
        """
        own_uses = Counter(operand for node in self.chain - passes for operand in set(node.operands))
        views = [node for node in self.chain if set(node.sources) <= set(self.old.sources)]
        return any(lesson.uses[node] > own_uses[node] for node in views)


def _chain(old: Node, new: Node) -> set[Node]:
    reached, waiting = {new}, [new]
    first = min(source.index for source in old.sources)
    while waiting:
        for operand in _keeps(waiting.pop()):
            if operand not in reached and operand.index >= first:
                reached.add(operand)
                waiting.append(operand)
    return descendants(reached.intersection(old.sources), in_order(reached))


def _changes(before: Mapping[Path, Node], after: Mapping[Path, Node]) -> Iterator[_Change]:
    pairs = {(before[path], after[path]): None for path in before if path in after}
    for old, new in pairs:
        if old is not new and old.shape and old.shape == new.shape:
            chain = _chain(old, new)
            if any(node.function in SUMS for node in chain - set(old.sources)):
                yield _Change(old, new, chain)


def applied_claims(
    lesson: Lesson, before: Mapping[Path, Node], after: Mapping[Path, Node], start: int = 0
) -> list[Claim]:
    """One for each weight that is updated by the nodes from `start` on. `lesson` need not know the weights."""
    forward = ancestors(lesson.products)
    changes = [each for each in _changes(before, after) if each.old not in lesson.live and each.new.index >= start]
    changes = [each for each in changes if each.written and forward.isdisjoint(each.written)]
    whole = replace(lesson, weights=[*lesson.weights, *(each.old for each in changes)])
    passes = ancestors(product for loop in lesson.loops for product in loop.products)
    weights = [each for each in changes if each.new in lesson.live and each.is_used(whole, passes)]

    # A weight that the forward pass forgets, or whose gradient stays zero, is updated beside the others all the same.
    on_the_way = ancestors(operand for each in changes for node in each.written for operand in node.operands)
    forms = {each.form for each in weights}
    alike = [
        each for each in changes if each.old.size > 1 and each.form in forms and on_the_way.isdisjoint(each.written)
    ]

    names = names_in(before)
    latest = {each.old: each.new for each in sorted([*weights, *alike], key=lambda each: each.new.index)}
    return [Claim(names[old], old, latest[old], is_applied=True) for old in in_order(latest)]


def wrong_update(lesson: Lesson, episode: Episode, names: Mapping[Node, str]) -> tuple[Node, str] | None:
    """An update of a cell's matrix that is not stored, or that is stored in the matrix's place. With the cause."""
    if episode.update and episode.is_update_lost:
        name = names.get(episode.update.operands[0], "a matrix")
        return episode.update, f"The weights never change: this line makes a new array, and {name} keeps the old one."
    matrices = {cell.matrix.original for cell in lesson.cells}
    for path, old in episode.before.items() if any(claim.is_applied for claim in lesson.claims) else ():
        new = episode.after.get(path, old)
        # A loop's variable may come to hold a gradient, so the new array must be the one that the cell then used.
        is_in_its_place = old in matrices and new.original is episode.next_matrix and new.site.spots
        if not is_in_its_place or any(claim.result.original is new.original for claim in lesson.claims):
            continue
        if not any(old in node.operands for node in ancestors([new], lambda node: not node.is_product)):
            return new, f"The update replaces {names[old]} by its step; it should add the step to it."
    return None
