"""The reasons for which gradients that seem wrong may be right: something happened that the recording cannot show."""

from collections.abc import Iterable, Sequence

import numpy as np

from rnnspec.recording.graph import Node, ancestors, in_order
from rnnspec.recording.operations import SUMS, Given, Opaque
from rnnspec.watching import losses
from rnnspec.watching.lessons import Claim, Lesson


def _where(node: Node) -> str:
    return f" on line {node.site.spots[0].line}" if node.site.spots else ""


def _comes_from_nowhere(node: Node, first: int) -> bool:
    """An array that turned up after the first product, and is no mere constant, may have been worked out unseen."""
    values = [each.operation.value for each in node.sources if type(each.operation) is Given and each.index > first]
    return node.size > 1 and bool(values) and len(np.unique(np.concatenate([np.ravel(each) for each in values]))) > 3


def _adds_to_an_output(total: Node, given: set[Node], forward: set[Node]) -> bool:
    """An argument that was taken for a gradient meets a value of the forward pass in a sum."""
    sources = [set(operand.sources) for operand in total.operands]
    is_an_array = all(operand.shape for operand in total.operands)
    return is_an_array and any(each <= given for each in sources) and any(each <= forward for each in sources)


def doubt(lesson: Lesson, wrong: Sequence[Claim], loss: Iterable[Node], upstreams: Sequence[Node]) -> str | None:
    forward = ancestors(loss, lesson.live.__contains__)
    backward = ancestors((lesson.gradient(claim).node for claim in wrong), lesson.live.__contains__)
    for node in in_order(forward | backward):
        if isinstance(node.operation, Opaque) and node.size > 1:
            return f"Its values pass through {node.operation.name}{_where(node)}, which rnnspec cannot follow."
    targets = [target for _, target in losses.errors_in(lesson).values()]
    read = [*upstreams, *targets, *(operand for node in forward for operand in node.operands)]
    known = {source for node in read for source in node.sources}
    aimed_at = {source for node in targets for source in node.sources}
    first = min(node.index for node in lesson.live)
    given = {source for node in upstreams for source in node.sources}
    of_forward = forward | (known - given - aimed_at)
    for node in in_order(ancestors(backward, lambda each: each.index > first) - forward):
        if node.function in SUMS and _adds_to_an_output(node, given, of_forward):
            return f"One of its arguments{_where(node)} may be meant as a gradient, or as a target."
    for node in in_order(backward - forward):
        for operand in node.operands:
            if (
                operand not in lesson.active
                and known.isdisjoint(operand.sources)
                and _comes_from_nowhere(operand, first)
            ):
                return f"It uses an array{_where(node)} that was made in a way that rnnspec cannot follow."
    return None
