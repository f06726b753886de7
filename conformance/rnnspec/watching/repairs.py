"""Small changes to a faulty statement. One that makes its value a true gradient names the cause."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node, ancestors, in_order
from rnnspec.recording.operations import SUMS
from rnnspec.watching import naming
from rnnspec.watching.elements import SLOPES, Curve, Element, curve_of
from rnnspec.watching.evidence import Evidence

NEARBY, RECENT = 120, 12
"""How many values of the forward pass, and of the backward pass, are tried in an operand's place."""


class Fault(Enum):
    """Where it lies, if the repair is of an operand."""

    USE = auto()
    """In the statement that uses the operand."""
    FACTOR = auto()
    """In the working out of a slope."""
    UNFINISHED = auto()
    """The operand is a true gradient, but stops short of an activation or a gate."""
    PART = auto()
    """The operand is only a part of a gradient."""


@dataclass(frozen=True)
class Repair:
    cause: str
    node: Node
    at: int | None
    """The operand that `value` stands for. If None, the node's result is multiplied by it."""
    value: Array
    fault: Fault = Fault.USE
    of: Node | None = None
    """For a part: what it is a part of the gradient of."""


def _shaped(value: Array, like: Node) -> Array | None:
    for each in (value, value.T):
        if each.squeeze().shape == tuple(size for size in like.shape if size > 1):
            return each.reshape(like.shape)
    return None


@dataclass
class Workshop:
    evidence: Evidence
    chain: Sequence[Node]
    """The false nodes, in order, from the first up to one that should be a gradient."""
    names: Mapping[Node, str]

    def name(self, node: Node) -> str | None:
        known = self.names.get(node) or self.names.get(node.original)
        return known or naming.plain_variable_of(node) or naming.plain_variable_of(node.original)

    def _as_written(self, node: Node, at: int) -> str:
        return naming.operand_text(node, at) or self.name(node.operands[at]) or "one value"

    def _value(self, node: Node) -> Array:
        return self.evidence.replay.value(node)

    @cached_property
    def _nearby(self) -> list[Node]:
        """The values of the step that the backward pass has come to, and of its neighbours."""
        evidence, steps = self.evidence, self.evidence.lesson.steps
        step = min(filter(None, (evidence.step(each) for node in self.chain for each in node.operands)), default=0)
        around = [node for node in evidence.forward if abs(steps.get(node, 0) - step) <= 1 or not step]
        values = {each for node in around for each in (node, *node.operands) if each.shape}
        return sorted(values, key=lambda each: (abs(steps.get(each, step) - step), -each.index))[:NEARBY]

    @cached_property
    def _activations(self) -> list[tuple[Node, Curve]]:
        curves = ((node, curve_of(Element(node, 0))) for node in self._nearby if node.function)
        return [(node, curve) for node, curve in curves if curve and curve.is_plain_activation]

    def _slopes(self, like: Node) -> Iterator[tuple[str, Array]]:
        for node, curve in self._activations:
            slope, name = SLOPES[curve.activation], self.name(node)
            if (value := _shaped(slope.of_result(self._value(node)), like)) is not None:
                yield f"the slope of {slope.activation}" + (f", {slope.text.format(name)}" if name else ""), value

    def _of_product(self, node: Node) -> Iterator[Repair]:
        for at, matrix in enumerate(node.operands):
            if len(matrix.shape) == 2 and len(set(matrix.shape)) == 1 and matrix.original in self.evidence.lesson.drawn:
                name = self.name(matrix) or "a matrix"
                cause = f"The gradient goes back through {name}; it should go through its transpose."
                if matrix.is_gather and matrix.size == matrix.original.size:
                    cause = f"The gradient goes back through the transpose of {name}; here {name} itself belongs."
                yield Repair(cause, node, at, self._value(matrix).T)

    def _of_part(self, node: Node, at: int) -> Iterator[Repair]:
        operand, evidence = node.operands[at], self.evidence
        for of, scale in evidence.meanings[operand].items() if not evidence.is_whole(operand) else ():
            if of in evidence.wholes and (whole := _shaped(evidence.wholes[of], operand)) is not None:
                yield Repair("", node, at, scale * whole, Fault.PART, of)

    def _of_gradient(self, node: Node, at: int) -> Iterator[Repair]:
        """Of an operand that is a true gradient, but not the one that belongs here."""
        operand, written = node.operands[at], self._as_written(node, at)
        alike = [each for each in in_order(self.evidence.meanings) if each.shape == operand.shape]
        recent = [each for each in alike if each.index < node.index and self.name(each)][-RECENT:]
        others = [each for each in reversed(recent) if self.name(each) != self.name(operand)]
        later = [each for each in others if operand in ancestors([each], lambda one: one.index >= operand.index)]
        for other in later:
            yield Repair(f"It uses {written} where {self.name(other)} belongs.", node, at, self._value(other))
        for slope, values in self._slopes(operand):
            cause = f"The gradient is not multiplied by {slope}."
            yield Repair(cause, node, at, self._value(operand) * values, Fault.UNFINISHED)
        for other in others:
            yield Repair(f"It uses {written} where {self.name(other)} belongs.", node, at, self._value(other))

    def _of_other_truth(self, node: Node, at: int) -> Iterator[Repair]:
        operand = node.operands[at]
        steps = self.evidence.lesson.steps
        for other in (each for each in self._nearby if steps.get(each) == self.evidence.step(operand)):
            if other in self.evidence.wholes and (whole := _shaped(self.evidence.wholes[other], operand)) is not None:
                cause = f"{self._as_written(node, at)} is a true gradient, but not of the value that is needed here."
                yield Repair(cause, node, at, whole, Fault.UNFINISHED)

    def _of_factor(self, node: Node, at: int) -> Iterator[Repair]:
        """Of an operand that comes from the forward pass."""
        operand, steps, written = node.operands[at], self.evidence.lesson.steps, self._as_written(node, at)
        is_stored = operand not in self.evidence.backward or operand.is_gather
        for slope, values in self._slopes(operand) if node.function in (np.multiply, np.divide) else ():
            cause = f"The slope is wrong. It should be {slope}."
            yield Repair(cause, node, at, values, Fault.USE if is_stored else Fault.FACTOR)
        for other in self._nearby if is_stored else ():
            if (value := _shaped(self._value(other), operand)) is None:
                continue
            own, wanted = operand.original, other.original
            cause = f"{written} is not the value that belongs here."
            if own.site is wanted.site and own in steps and wanted in steps:
                cause = f"{written} is from the wrong step: {'an earlier' if steps[wanted] < steps[own] else 'a later'}"
                cause += " one belongs here."
            elif self.name(other) not in (None, self.name(operand)):
                cause = f"It uses {written} where {self.name(other)} belongs."
            yield Repair(cause, node, at, value)

    def _candidates(self) -> Iterator[Repair]:
        """The likeliest first."""
        evidence, last = self.evidence, self.chain[-1]
        operands = [(node, at, operand) for node in self.chain for at, operand in enumerate(node.operands)]
        for node in self.chain:
            yield from self._of_product(node) if node.is_product else ()
            if node.function is np.subtract:
                cause = f"{self._as_written(node, 1)} is subtracted; it should be added."
                yield Repair(cause, node, 1, -self._value(node.operands[1]))
        for node, at, operand in operands:
            yield from self._of_part(node, at) if operand in evidence.meanings else ()
        for node, at, operand in operands:
            yield from self._of_gradient(node, at) if operand in evidence.meanings and not node.is_gather else ()
        for node, at, operand in operands:
            is_factor = operand not in evidence.carrying and operand.shape and not node.is_gather
            yield from self._of_factor(node, at) if is_factor else ()
        for slope, values in self._slopes(last):
            yield Repair(f"The gradient is not multiplied by {slope}.", last, None, values)
            yield Repair(f"The gradient is multiplied by {slope}, which does not belong here.", last, None, 1 / values)
        for node, at, operand in operands:
            yield from self._of_other_truth(node, at) if operand in evidence.meanings and node.is_product else ()

    def _works(self, repair: Repair) -> bool:
        values: dict[Node, Array] = {}
        for node in self.chain:
            operands = [values[each] if each in values else self._value(each) for each in node.operands]
            if node is repair.node and repair.at is not None:
                operands[repair.at] = repair.value
            values[node] = self.evidence.replay.compute(node, operands)
            if node is repair.node and repair.at is None:
                values[node] = values[node] * repair.value
        last = self.chain[-1]
        made = {truth.of for truth in self.evidence.matches(values[last])}
        had = {of for node in self.chain for each in node.operands for of in self.evidence.meanings.get(each, ())}
        return bool(made if last.function in SUMS or last.is_gather else made - had)

    def repair(self) -> Repair | None:
        return next(filter(self._works, self._candidates()), None)
