"""Small changes to a faulty statement. One that makes its value a true gradient names the cause."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node, ancestors, in_order
from rnnspec.watching.elements import Curve, Element, curve_of
from rnnspec.watching.evidence import Evidence
from rnnspec.watching.naming import variable_of
from rnnspec.watching.printing import plain_name

SLOPES = {
    "tanh": ("1 - {0}**2", lambda y: 1 - y * y),
    "sigmoid": ("{0} * (1 - {0})", lambda y: y * (1 - y)),
    "relu": ("{0} > 0", lambda y: 1.0 * (y > 0)),
}
"""Each activation's, from its result."""
SPOKEN = {"tanh": "tanh", "sigmoid": "the sigmoid", "relu": "ReLU"}
NEARBY = 120
"""How many other values are tried in an operand's place."""


@dataclass(frozen=True)
class Repair:
    cause: str
    node: Node
    """The one that is changed."""
    values: Mapping[int, Array]
    """In the place of its operands."""
    culprit: Node | None = None
    """The operand that is wrong in itself, if the statement only uses it."""
    times: Array | float = 1.0
    """What its result is multiplied by."""
    is_of_culprit: bool = False
    """The line that made the culprit is at fault, even if only one statement uses it."""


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

    def name(self, node: Node) -> str:
        known = self.names.get(node) or self.names.get(node.original)
        return known or plain_name(variable_of(node) or variable_of(node.original) or "") or "a value"

    def _value(self, node: Node) -> Array:
        return self.evidence.replay.value(node)

    @cached_property
    def step(self) -> int:
        """The one that the backward pass has come to."""
        operands = [each for node in self.chain for each in node.operands]
        steps = [
            self.evidence.lesson.steps.get(of, 0)
            for each in operands
            for of in self.evidence.meanings.get(each, ())
            if of in self.evidence.forward
        ]
        return min(filter(None, steps), default=0)

    @cached_property
    def nearby(self) -> list[Node]:
        steps = self.evidence.lesson.steps
        given = {
            each for node in self.evidence.forward if abs(steps.get(node, 0) - self.step) <= 1 for each in node.operands
        }
        return sorted(
            (each for each in given if each.shape),
            key=lambda each: (abs(steps.get(each, self.step) - self.step), -each.index),
        )[:NEARBY]

    @cached_property
    def activations(self) -> list[tuple[Node, Curve]]:
        curves = (
            (node, curve_of(Element(node, 0), lambda each: False))
            for node in self.nearby
            if node.function and node in self.evidence.forward
        )
        return [
            (node, curve)
            for node, curve in curves
            if curve and curve.activation and (curve.scale, curve.shift) == (1, 0)
        ]

    def _slopes(self, like: Node) -> Iterator[tuple[str, Array]]:
        for node, curve in self.activations:
            formula, slope = SLOPES[curve.activation]
            if (value := _shaped(slope(self._value(node)), like)) is not None:
                name = self.name(node)
                spelt = f", {formula.format(name)}" if name != "a value" else ""
                yield f"the slope of {SPOKEN[curve.activation]}{spelt}", value

    def _of_product(self, node: Node) -> Iterator[Repair]:
        for at, operand in enumerate(node.operands):
            if (
                len(operand.shape) == 2
                and operand.shape[0] == operand.shape[1]
                and operand not in self.evidence.carrying
            ):
                name, is_turned = self.name(operand), operand.is_gather and operand.size == operand.original.size
                ways = (f"the transpose of {name}", f"{name} itself") if is_turned else (name, "its transpose")
                yield Repair(
                    "The gradient goes back through {}; it should go through {}.".format(*ways),
                    node,
                    {at: self._value(operand).T},
                )

    def _of_gradient(self, node: Node, at: int) -> Iterator[Repair]:
        """Of an operand that is a true gradient, but not the one that belongs here."""
        operand, evidence = node.operands[at], self.evidence
        value, name = self._value(operand), self.name(operand)
        for of in evidence.meanings[operand]:
            if of in evidence.wholes and (whole := _shaped(evidence.wholes[of], operand)) is not None:
                is_of_state = any(
                    evidence.lesson.steps.get(use, 0) > evidence.lesson.steps.get(of, 0) > 0
                    for use in evidence.forward
                    if of in use.operands
                )
                lacks = (
                    "the part that comes back from the next step"
                    if is_of_state and self._is_from_its_step(operand, of)
                    else "a part: a path back to it is left out"
                )
                yield Repair(
                    f"The gradient of {self.name(of)} lacks {lacks}.",
                    node,
                    {at: whole},
                    culprit=operand,
                    is_of_culprit=True,
                )
        earlier = [
            each for each in in_order(evidence.meanings) if each.index < node.index and each.shape == operand.shape
        ]
        for other in earlier[:-13:-1]:
            if "a value" != self.name(other) != name != "a value" and operand in ancestors(
                [other], lambda each: each.index >= operand.index
            ):
                yield Repair(f"It uses {name} where {self.name(other)} belongs.", node, {at: self._value(other)})
        for slope, values in self._slopes(operand):
            yield Repair(f"The gradient is not multiplied by {slope}.", node, {at: value * values}, culprit=operand)
        for other in earlier[:-13:-1]:
            if "a value" != self.name(other) != name != "a value":
                yield Repair(f"It uses {name} where {self.name(other)} belongs.", node, {at: self._value(other)})

    def _is_from_its_step(self, operand: Node, of: Node) -> bool:
        steps = self.evidence.lesson.steps
        uses = [truth.use for truth in self.evidence.matches(self._value(operand)) if truth.of is of and truth.use]
        return any(use not in self.evidence.lesson.in_cell or steps[use] == steps[of] for use in uses)

    def _of_factor(self, node: Node, at: int) -> Iterator[Repair]:
        """Of an operand that comes from the forward pass."""
        operand, steps = node.operands[at], self.evidence.lesson.steps
        is_stored = operand in self.evidence.forward or operand.is_gather or not operand.is_computed
        if node.function is np.multiply:
            for slope, values in self._slopes(operand):
                yield Repair(
                    f"The slope is wrong. It should be {slope}.",
                    node,
                    {at: values},
                    culprit=None if is_stored else operand,
                )
        for other in self.nearby if is_stored else ():
            if (value := _shaped(self._value(other), operand)) is None:
                continue
            name, wanted = self.name(operand), self.name(other)
            if other.original.site is operand.original.site and other.original in steps and operand.original in steps:
                when = "one step earlier" if steps[other.original] < steps[operand.original] else "one step later"
                yield Repair(f"It takes {name} from the wrong step; it should be from {when}.", node, {at: value})
            elif "a value" != name != wanted != "a value":
                yield Repair(f"It uses {name} where {wanted} belongs.", node, {at: value})
            else:
                yield Repair("It uses a value from the wrong step, or the wrong array.", node, {at: value})

    def _candidates(self) -> Iterator[Repair]:
        evidence, last = self.evidence, self.chain[-1]
        for node in self.chain:
            yield from self._of_product(node) if node.is_product else ()
            if node.function in (np.add, np.subtract):
                sign = "subtracted; it should be added" if node.function is np.subtract else "added with the wrong sign"
                yield Repair(f"{self.name(node.operands[1])} is {sign}.", node, {1: -self._value(node.operands[1])})
        for node in self.chain:
            for at, operand in enumerate(node.operands):
                if operand in evidence.meanings and not node.is_gather:
                    yield from self._of_gradient(node, at)
        for node in self.chain:
            for at, operand in enumerate(node.operands):
                if operand not in evidence.carrying and operand.shape and not node.is_gather:
                    yield from self._of_factor(node, at)
        for slope, values in self._slopes(last):
            yield Repair(f"The gradient is not multiplied by {slope}.", last, {}, times=values)
            yield Repair(
                f"The gradient is multiplied by {slope}, which does not belong here.", last, {}, times=1 / values
            )

    def _works(self, repair: Repair) -> bool:
        values: dict[Node, Array] = {}
        for node in self.chain:
            operands = [values[each] if each in values else self._value(each) for each in node.operands]
            if node is repair.node:
                operands = [repair.values.get(at, each) for at, each in enumerate(operands)]
            values[node] = self.evidence.replay.compute(node, operands) * (repair.times if node is repair.node else 1)
        made = {truth.of for truth in self.evidence.matches(values[self.chain[-1]])}
        had = {of for node in self.chain for each in node.operands for of in self.evidence.meanings.get(each, ())}
        return bool(made - had) or (bool(made) and self.chain[-1].function in (np.add, np.subtract))

    def repair(self) -> Repair | None:
        return next(filter(self._works, self._candidates()), None)
