"""The losses that a backward pass may be differentiating: those that the code computes, and those that it implies."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node, ancestors, descendants, in_order
from rnnspec.recording.operations import FLAT, Opaque
from rnnspec.recording.sites import Site
from rnnspec.watching.lessons import Lesson
from rnnspec.watching.replay import Replay

MOST_COMPUTED, MOST_ERRORS = 6, 3
"""How many of the code's scalars, and of its differences from a target, are tried."""
USUAL: Mapping[str, Callable[[Array, Array], Array]] = {
    "cross-entropy": lambda output, target: -np.abs(target) / output,
    "the squared error": lambda output, target: output - target,
    "binary cross-entropy": lambda output, target: (output - np.abs(target)) / (output * (1 - output)),
    "the absolute error": lambda output, target: np.sign(output - target),
}
"""The gradient of each usual loss."""
OF_A_LOSS = (np.log, np.log2, np.log10, np.log1p, np.logaddexp, np.square, np.power)


class Origin(Enum):
    COMPUTED = auto()
    MEASURE = auto()
    """The code computes it, but it has no logarithm and no square, so it may be only for the reader."""
    IMPLIED = auto()
    """The backward pass begins with an output less its target."""
    GIVEN = auto()
    """The backward pass was given the gradient of an output."""


@dataclass(frozen=True, eq=False)
class Loss:
    origin: Origin
    seeds: Callable[[Replay], Mapping[Node, Array]]
    name: str = ""
    start: Node | None = None
    """Where the code computes it, or where the backward pass begins."""
    within: Callable[[Node], bool] = lambda node: True
    upstreams: tuple[Node, ...] = ()
    """The gradients that were given."""


def _by_site(nodes: Iterable[Node]) -> list[list[Node]]:
    groups: dict[Site, list[Node]] = defaultdict(list)
    for node in in_order(nodes):
        groups[node.site].append(node)
    return list(groups.values())


def _towards_zero(scalars: list[Node], replay: Replay) -> dict[Node, Array]:
    """A negative total is a log-likelihood, and should grow."""
    replay.run(scalars)
    sign = np.sign(sum(float(replay.values[node].sum()) for node in scalars))
    return dict.fromkeys(scalars, np.asarray(sign))


def computed(lesson: Lesson) -> Iterator[Loss]:
    """Each expression that makes a scalar out of the forward pass, summed over its steps. The last comes first."""
    offers = [offer.node for claim in lesson.claims for offer in lesson.offers[claim]]
    carries = [product for loop in lesson.loops for product in loop.products]
    on_the_way = ancestors(carries, lesson.live.__contains__)
    offers = [node for node in offers if node not in on_the_way]
    unfit = [node for node in lesson.live if node.function in FLAT or isinstance(node.operation, Opaque)]
    backward = descendants([*offers, *carries, *(node for node in unfit if node.size == 1)], lesson.nodes)
    related = descendants(lesson.claimed & lesson.live, lesson.nodes)
    scalars = {node for node in related - backward - lesson.claimed if node.size == 1 and not node.is_gather}
    used = {operand for node in scalars for operand in node.operands}

    def is_of_this_pass(node: Node) -> bool:
        """A running total may also hold the losses of earlier passes."""
        return node in related or node.size > 1 or node not in lesson.live

    groups = sorted(_by_site(scalars), key=lambda group: (group[-1] in used, -group[-1].index))
    for group in groups[:MOST_COMPUTED]:
        earlier = ancestors([operand for node in group for operand in node.operands], scalars.__contains__)
        totals = [node for node in group if node not in earlier]
        own = ancestors(totals, lambda node: node in related and node not in lesson.in_cell)
        if any(node.function is np.absolute for node in own - lesson.claimed):
            own -= lesson.claimed  # Such as a logarithm inside the readout's sigmoid.
        is_loss = any(node.function in OF_A_LOSS or _is_square(node) for node in own)
        origin = Origin.COMPUTED if is_loss else Origin.MEASURE
        yield Loss(origin, partial(_towards_zero, totals), start=totals[-1], within=is_of_this_pass)


def _is_square(node: Node) -> bool:
    is_product = node.function is np.multiply or node.is_product
    return is_product and node.operands[0].original is node.operands[1].original


def _output_and_target(node: Node, lesson: Lesson) -> tuple[Node, Node] | None:
    if node.function not in (np.subtract, np.divide) or node in lesson.in_cell:
        return None
    target, output = sorted(node.operands, key=lesson.active.__contains__)
    if (
        target in lesson.active
        or output not in lesson.live
        or (node.function is np.divide and output is node.operands[0])
    ):
        return None
    return (output, target) if target.number is None or output.is_gather or output.size == 1 else None


def _usual_seeds(pairs: list[tuple[Node, Node]], name: str, replay: Replay) -> dict[Node, Array]:
    replay.run([node for pair in pairs for node in pair])
    seeds = {output: USUAL[name](replay.values[output], replay.values[target]) for output, target in pairs}
    return {output: seed for output, seed in seeds.items() if seed.shape == output.shape}


def errors_in(lesson: Lesson) -> dict[Node, tuple[Node, Node]]:
    """The nodes that set an output against a target, with those two."""
    return {node: pair for node in lesson.nodes if (pair := _output_and_target(node, lesson))}


def implied(lesson: Lesson, steps: slice = slice(None)) -> Iterator[Loss]:
    """`steps` chooses among the errors, in the order of the forward pass."""
    errors = {node: pair for node, pair in errors_in(lesson).items() if node in lesson.claimed}
    groups = sorted(
        _by_site(errors),
        key=lambda group: errors[group[0]][1].number is not None and group[0].operands[0].number is not None,
    )
    # One step's error may be taken before the loop over the others, and each direction may take them again.
    by_output = {lesson.tape.labels(errors[node][0]).tobytes(): node for group in groups for node in group}
    together = [list(by_output.values())] if len(groups) > 1 else []
    for group in [*groups[:MOST_ERRORS], *together]:
        pairs = sorted(map(errors.__getitem__, group), key=lambda pair: pair[0].sources[-1].index)
        for name in USUAL:
            yield Loss(Origin.IMPLIED, partial(_usual_seeds, pairs[steps], name), name, group[0])
