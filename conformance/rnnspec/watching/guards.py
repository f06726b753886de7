"""Finds the clipping and the small guards in a lesson. They are no faults, so a replay leaves them out."""

import numpy as np

from rnnspec.recording.graph import Node, ancestors, descendants
from rnnspec.recording.loops import clipped_by
from rnnspec.recording.operations import SUMS
from rnnspec.watching.lessons import Lesson

LARGEST_GUARD = 1e-3
"""A number up to this size that is added to a value only keeps a logarithm or a division finite."""


def _guarded(node: Node) -> Node | None:
    if node.function not in SUMS:
        return None
    left, right = node.operands
    if right.number is not None and abs(right.number) <= LARGEST_GUARD:
        return left
    return right if node.function is np.add and left.number is not None and abs(left.number) <= LARGEST_GUARD else None


def _scaled_by_norm(node: Node, backward: set[Node]) -> Node | None:
    """The array in `gradient * scale` or `gradient / scale`, where the scale comes from a gradient's length."""
    if node.function not in (np.multiply, np.divide) or node.size == 1:
        return None
    scale, array = sorted(node.operands, key=lambda each: each.size)
    scalars = ancestors([scale], lambda each: each.size == 1 and each.function is not None and each in backward)
    return array if any(each.function in (np.sqrt, np.power) for each in scalars) else None


def stand_ins(lesson: Lesson) -> dict[Node, Node]:
    """For each guard or clip, the operand that takes its place."""
    backward = descendants((loop.products[0] for loop in lesson.loops), lesson.nodes)
    found = {}
    for node in (each for each in lesson.live if each.function):
        is_clip = not lesson.keeps_clips and node not in lesson.in_cell and clipped_by(node)
        if kept := _guarded(node) or is_clip:
            found[node] = kept
        elif array := _scaled_by_norm(node, backward):
            found[node] = array
            # In `gradient * limit / norm`, the limit belongs to the scale.
            arrays = [each for each in array.operands if each.number is None]
            if array.function is np.multiply and len(arrays) == 1 and lesson.uses[array] == 1:
                found[array] = arrays[0]
    return found
