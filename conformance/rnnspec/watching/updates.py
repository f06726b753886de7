"""Finds the weights that a training step has updated, from what variables held before and after it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rnnspec.recording.graph import Node, ancestors
from rnnspec.recording.holders import Path, name_of
from rnnspec.recording.loops import clipped_by
from rnnspec.watching.lessons import Claim, Lesson

ADDING = (np.add, np.subtract, np.positive)


def _keeps(node: Node) -> Sequence[Node]:
    """The operands that a node only adds to, scales or moves, as an update does to a weight."""
    if node.is_gather or node.function in ADDING:
        return node.operands
    if node.function is np.multiply and any(each.number is not None for each in node.operands):
        return node.operands
    return [kept] if (kept := clipped_by(node)) else []


def _update(old: Node, new: Node) -> set[Node]:
    """The nodes by which `new` is `old` plus something. Empty if it is not."""
    reached, waiting = {new}, [new]
    first = min(source.index for source in old.sources)
    while waiting:
        for operand in _keeps(waiting.pop()):
            if operand not in reached and operand.index >= first:
                reached.add(operand)
                waiting.append(operand)
    chain = reached.intersection(old.sources)
    for node in sorted(reached, key=lambda each: each.index):
        if chain.intersection(_keeps(node)):
            chain.add(node)
    return chain if any(node.function in (np.add, np.subtract) for node in chain - {*old.sources}) else set()


def _function_of(node: Node) -> object:
    spots = max(node.sources, key=lambda each: each.index).site.spots
    return spots[0].code if spots else None


def applied_claims(
    lesson: Lesson, before: Mapping[Path, Node], after: Mapping[Path, Node], backward: Collection[Node] | None = None
) -> list[Claim]:
    """One for each weight that was updated. `lesson` knows only the cells' own matrices so far."""
    changed: dict[frozenset[Node] | Node, tuple[Claim, set[Node]]] = {}
    for path in sorted(before.keys() & after.keys(), key=lambda path: (len(name_of(path)) + 9 * len(path), str(path))):
        old, new = before[path], after[path]
        is_candidate = (
            old is not new
            and old.shape == new.shape
            and old.shape
            and old not in lesson.live
            and (backward is None or any(each in backward for each in new.sources))
        )
        if is_candidate and old not in changed and (chain := _update(old, new)):
            changed[old] = Claim(name_of(path), old, new, is_applied=True), chain
    live = lesson.live
    lesson = replace(lesson, weights=[*lesson.weights, *(claim.of for claim, _ in changed.values())])
    forward = ancestors(lesson.products, lesson.active.__contains__)
    on_the_way = ancestors(
        operand for claim, _ in changed.values() for each in claim.result.sources for operand in each.operands
    )

    def is_used(claim: Claim, chain: set[Node]) -> bool:
        """By more than its own update, unlike a sum of gradients or an optimiser's memory."""
        kept = [node for node in chain if node not in lesson.live and node is not claim.result]
        return any(
            lesson.uses[node] > sum(node in each.operands for each in chain)
            for node in kept
            if node.index <= claim.of.index or node.is_gather
        )

    def is_last(claim: Claim) -> bool:
        return on_the_way.isdisjoint(claim.result.sources)

    candidates = [
        (claim, chain)
        for claim, chain in changed.values()
        if forward.isdisjoint(set(claim.result.sources) - set(claim.of.sources))
    ]
    weights = [claim for claim, chain in candidates if claim.result in live and is_used(claim, chain)]
    # A weight that the forward pass forgets, or whose gradient stays zero, is updated beside the others all the same.
    updating = {_function_of(claim.result) for claim in weights}
    beside = [
        claim
        for claim, chain in candidates
        if claim not in weights
        and _function_of(claim.result) in updating
        and is_last(claim)
        and _is_like(claim, weights)
    ]
    return sorted(weights + beside, key=lambda claim: claim.of.index)


def _is_like(claim: Claim, weights: Sequence[Claim]) -> bool:
    """Whether it is updated by the same operations as one of the weights."""

    def form(each: Claim) -> tuple[object, ...]:
        last = max(each.result.sources, key=lambda node: node.index)
        return last.function, *(operand.function for operand in last.operands[1:])

    return claim.of.size > 1 and form(claim) in map(form, weights)
