"""The true gradients of a recorded forward pass, whole or truncated, by the chain rule."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node, ancestors, in_order
from rnnspec.recording.operations import Given, summed_to
from rnnspec.watching.replay import Replay

Gradients = dict[Node, Array]


class Cut(Enum):
    """The ways to truncate. Each value describes one that goes back `steps` steps."""

    WINDOW = "each output's gradient goes back {} steps"
    TAIL = "the gradient goes back {} steps from the end"
    TAIL_OF_LOSS = "only the last {} steps are used"
    CHUNKS = "the gradient is cut every {} steps"
    CHUNKS_FROM_END = "the gradient is cut every {} steps from the end"
    PASSES = "the gradient does not go back into an earlier call"


@dataclass(frozen=True)
class Truncation:
    cut: Cut
    steps: int


@dataclass
class Derivation:
    replay: Replay
    seeds: Mapping[Node, Array]
    """The gradient of the loss, where it is known to begin with."""
    truncation: Truncation | None = None
    see: Callable[[Node, Array, Node | None], None] | None = None
    """Is shown each share of a node's gradient, with the use that it comes from, and each whole gradient."""
    within: Callable[[Node], bool] = lambda node: True

    def __post_init__(self) -> None:
        lesson = self.lesson = self.replay.lesson
        self.nodes = ancestors(self.seeds, lambda node: node in lesson.active and self.within(node))
        self.last = max((lesson.steps.get(node, 0) for node in self.nodes), default=0)
        self.replay.run([operand for node in self.nodes for operand in (node, *node.operands)])

    def gradients(self) -> Gradients:
        """Of the drawn nodes."""
        arrived = {node: np.broadcast_to(seed, node.shape) for node, seed in self.seeds.items()}
        if self.truncation and self.truncation.cut is Cut.WINDOW:
            self._by_windows(arrived, self.truncation.steps)
        else:
            self._pass_back(self.nodes, arrived)
        return arrived

    def _by_windows(self, arrived: Gradients, length: int) -> None:
        steps, cell = self.lesson.steps, self.nodes & self.lesson.in_cell
        self._pass_back({node for node in self.nodes - cell if node in steps}, arrived)
        by_step: dict[int, list[Node]] = defaultdict(list)
        for node in cell:
            by_step[steps[node]].append(node)
        for step, nodes in by_step.items():
            window = {node: arrived.pop(node) for node in nodes if node in arrived}
            self._pass_back([node for back in range(length) for node in by_step.get(step - back, ())], window)
            for node in window.keys() - cell:
                arrived[node] = arrived.get(node, 0) + window[node]
        self._pass_back({node for node in self.nodes if node not in steps}, arrived)

    def _is_cut(self, node: Node, operand: Node) -> bool:
        if self.truncation and self.truncation.cut is Cut.PASSES:
            return (node, operand) in self.lesson.joints
        if not self.truncation or not (step := self.lesson.steps.get(operand)):
            return False
        length, in_cell = self.truncation.steps, self.lesson.in_cell
        goes_back = node in in_cell and operand in in_cell and self.lesson.steps[node] > step
        match self.truncation.cut:
            case Cut.TAIL:
                return step <= self.last - length and operand in in_cell
            case Cut.TAIL_OF_LOSS:
                return step <= self.last - length
            case Cut.CHUNKS:
                return goes_back and step % length == 0
            case Cut.CHUNKS_FROM_END:
                return goes_back and (self.last - step) % length == 0
        return False

    def _pass_back(self, nodes: Iterable[Node], arrived: Gradients) -> None:
        values = self.replay.values
        for node in reversed(in_order(nodes)):
            if node not in arrived:
                continue
            if self.see:
                self.see(node, arrived[node], None)
            if node in self.lesson.drawn or isinstance(node.operation, Given):
                continue
            upstream, operands, kept = (
                arrived.pop(node),
                [values[each] for each in node.operands],
                self.replay.stand_in(node),
            )
            for at, operand in enumerate(node.operands):
                if operand not in self.nodes or (kept and operand is not kept) or self._is_cut(node, operand):
                    continue
                share = (
                    summed_to(operand.shape, upstream)
                    if kept
                    else node.operation.pull(at, upstream, operands, values[node])
                )
                if share is not None:
                    arrived[operand] = arrived[operand] + share if operand in arrived else share
                    if self.see:
                        self.see(operand, share, node)


def gradient_of(array: Node, gradients: Gradients) -> Array:
    """Flat. The array may be a part of a drawn node, or be made of several."""
    parts = [gradients.get(source, np.zeros(source.shape)) for source in array.sources]
    return np.ravel(array.operation.apply(parts) if array.is_gather else parts[0])
