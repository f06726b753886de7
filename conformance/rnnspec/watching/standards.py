"""The standard's cells and their near misses, each as what one unit computes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any

from rnnspec.arithmetic import expressions as basic
from rnnspec.arithmetic import functions
from rnnspec.arithmetic.expressions import Expression, Formula
from rnnspec.diagnosis import formula_misses
from rnnspec.diagnosis.near_misses import NearMiss
from rnnspec.standard import catalogue, pages
from rnnspec.standard.cells import Cell, Slot
from rnnspec.standard.options import Options
from rnnspec.standard.variants import Variant
from rnnspec.watching import terms
from rnnspec.watching.terms import Drive, Offset, Recall, State, States, Sum, alone, number

CONVENTIONS = {"reset": ("after", "before"), "update": ("keeps-old", "takes-new")}
ACTIVATIONS = {functions.TANH: "tanh", functions.SIGMOID: "sigmoid", functions.RELU: "relu", functions.EXP: "exp"}
ARITHMETIC = {basic.ADD: Sum.__add__, basic.SUBTRACT: Sum.__sub__, basic.MULTIPLY: Sum.__mul__}


class Unreadable(Exception):
    """The formula has an operation that is not one unit's own."""


@dataclass(frozen=True)
class _Reader:
    cell: Cell
    formula: Formula

    def states(self) -> States:
        pairs = zip(self.cell.states, self.formula.results)
        return {self._state(old.name): self._sum(new) for old, new in pairs}

    def _state(self, name: str) -> State:
        outputs = {old.name: new.name for old, new in zip(self.cell.states, self.cell.outputs)}
        return State(name, outputs[name])

    def _name(self, array: str, block: tuple[int, ...]) -> str:
        return f"{array}[{self.cell.gates[block[0]]}]" if block and block[0] < len(self.cell.gates) else array

    def _sum(self, expression: Expression, block: tuple[int, ...] = ()) -> Sum:
        """`block` says which part of a split the unit is in."""
        operation, operands = expression.operation, expression.operands
        if operation is basic.NUMBER:
            return number(expression.constants[0])
        if operation is basic.ARRAY:
            name = expression.constants[0]
            if any(each.name == name for each in self.cell.states):
                return alone(self._state(name))
            return alone(Offset((name, block), self._name(name, block), is_entry=name == self.cell.input.name))
        if operation is functions.BLOCK:
            return self._sum(operands[0], (*block, expression.constants[0]))
        if operation is basic.PRODUCT:
            return self._product(operands[0], operands[1], block)
        if operation is basic.NEGATE:
            return number(-1) * self._sum(operands[0], block)
        if operation in ARITHMETIC:
            return ARITHMETIC[operation](*(self._sum(each, block) for each in operands))
        if operation in ACTIVATIONS:
            name = self.formula.name_of(expression) or ""
            return terms.function(ACTIVATIONS[operation], self._sum(operands[0], block), name=name)
        raise Unreadable

    def _product(self, vector: Expression, matrix: Expression, block: tuple[int, ...]) -> Sum:
        array = Formula((matrix,)).order[0].constants[0]
        total = number(0)
        for at, part in enumerate(vector.operands if vector.operation is functions.JOIN else [vector]):
            inner, label, name = self._sum(part), (array, block, at), self._name(array, block)
            recalls = any(isinstance(atom, State) for atom in inner.atoms())
            total += alone(Recall(label, name, arguments=(inner,)) if recalls else Drive(label, name))
        return total


@dataclass(frozen=True, eq=False)
class Standard:
    cell: Cell
    options: Options
    miss: NearMiss | None = None

    @cached_property
    def states(self) -> States:
        return _Reader(self.cell, self.cell.formula(self.options)).states()

    @property
    def activation(self) -> str:
        return self.options.activations[0][-1] if self.options.activations else "tanh"

    @property
    def title(self) -> str:
        name = self.cell.name
        noun = (
            "a plain RNN" if name == pages.PLAIN else {"gru": "a GRU", "lstm": "an LSTM"}.get(name, f"the cell {name}")
        )
        return noun + {"relu": " with ReLU", "sigmoid": " with a sigmoid"}.get(self.activation, "")

    @cached_property
    def near_misses(self) -> list["Standard"]:
        variant, found = Variant(self.cell.page, self.cell, self.cell.operands), []
        for miss in formula_misses.of_cell(self.cell, self.options):
            assert miss.edit
            with suppress(Unreadable, terms.TooLong):
                near = Standard(miss.edit(variant).cell, self.options, miss)
                found += [near] if near.states != self.states else []
        return found


def _choices(cell: Cell) -> Iterator[Options]:
    conventions = [[(name, value) for value in CONVENTIONS[name]] for name in cell.keywords if name in CONVENTIONS]
    others = ["relu", "sigmoid"] if cell.name == pages.PLAIN else ["relu"] * (cell.page not in pages.own())
    for activation, chosen in product([None, *others], product(*conventions)):
        stated: dict[str, Any] = dict(chosen)
        options = Options(cell.name, **stated)
        slots = tuple("sigmoid" if slot is Slot.GATE else str(activation) for slot in cell.slots)
        yield replace(options, activations=(slots,)) if activation else options


@cache
def _of_cell(cell: Cell) -> list[Standard]:
    found = []
    for options in _choices(cell):
        with suppress(Unreadable, terms.TooLong):
            standard = Standard(cell, options)
            found += [standard] if standard.states else []
    return found


def standards() -> list[Standard]:
    """With each convention, and each activation that may stand for tanh."""
    return [standard for cell in catalogue.cells().values() for standard in _of_cell(cell)]
