"""What a right backward pass returns when its cache comes from a wrong forward function.

It takes the standard's steps back, from the gates and states that the forward function really had.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.expressions import Expression, Formula, array
from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling.subjects import Subject
from rnnspec.diagnosis.near_misses import NearMiss
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case
from rnnspec.standard.cells import Cell
from rnnspec.standard.layers import Pass
from rnnspec.standard.variants import Balls, Outputs, Variant


def states_of(forward: Subject, case: Case, precision: Precision) -> Array:
    """What the forward function returns for its first state, on a case of its backward pass's."""
    operands = tuple(operand for operand in case.operands if operand.role != "upstream")
    own = replace(case, operands=operands, arrays={operand.name: case.arrays[operand.name] for operand in operands})
    return Trial(forward, forward.variant, precision).run(own)[forward.variant.outputs("")[0].name]


def _named(cell: Cell, formula: Formula) -> dict[str, Expression]:
    """What a step computes and might keep, under the page's names."""
    named = {name: expression for expression, name in formula.names.items() if expression in formula.order}
    return named | {output.name: result for output, result in zip(cell.outputs, formula.results)}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Given(Variant):
    """A single step that has further arrays."""

    kept: Balls

    def _of_step(self, balls: Balls, case: Case) -> Balls:
        return super()._of_step(balls | self.kept, case)


@dataclass(frozen=True, eq=False)
class FromFaultyCache(Variant, ABC):
    @abstractmethod
    def kept(self, case: Case, precision: Precision) -> list[Balls]:
        """For each step, the values that are in the cache, by name. Any other is as the standard has it."""

    @cached_property
    def _cells(self) -> dict[frozenset[str], Cell]:
        return {}

    def _reading(self, names: frozenset[str], case: Case) -> Cell:
        """The cell whose gradients take these values as arrays, and do not compute them."""
        if names not in self._cells:
            named = _named(self.cell, self.cell.formula(case.options))
            arrays = {named[name].key: array(name) for name in names & named.keys()}

            def read(gradients: Formula) -> Formula:
                return self.cell.edit_gradients(gradients).edited(lambda old, new: arrays.get(old.key, new))

            self._cells[names] = replace(self.cell, edit_gradients=read)
        return self._cells[names]

    def expected(self, case: Case, precision: Precision, returned: Outputs, exact: bool = True) -> Balls:
        steps = self.kept(case, precision)
        cell = self._reading(frozenset(steps[0]), case)

        class Reading(self.wiring):  # type: ignore[name-defined,misc]
            def step_back(self, run: Pass, t: int, arrays: dict[str, Ball]) -> list[Ball]:
                gradients: list[Ball] = super().step_back(run, t, arrays | steps[t])
                return gradients

        return _Given(self.page, cell, self.operands, Reading, kept=steps[0]).expected(case, precision, returned, exact)


@dataclass(frozen=True, eq=False, kw_only=True)
class FromReturnedStates(FromFaultyCache):
    """The plain cell's gradients need only its states, and the forward function returns those, whatever its fault."""

    forward: Subject

    def kept(self, case: Case, precision: Precision) -> list[Balls]:
        (state,) = self.cell.outputs
        states = Ball.stored(precision, states_of(self.forward, case, precision))
        if not self.is_layer:
            return [{state.name: states}]
        return [{state.name: step} for step in states.rearranged(lambda values: values.swapaxes(0, 1))]


@dataclass(frozen=True, eq=False, kw_only=True)
class FromNearMiss(FromFaultyCache):
    """A cache's gates are private, but the forward function's near miss says what they are."""

    miss: NearMiss
    forward: Variant
    """This variant, as the near miss has edited it."""

    def kept(self, case: Case, precision: Precision) -> list[Balls]:
        cell = self.forward.cell
        formula = cell.formula(case.options)
        named = _named(cell, formula)
        if self.is_layer:  # The near miss may give a step another state or input.
            given = {operand.name for operand in (cell.input, *cell.states)}
            named |= {formula.text(each): each for each in formula.order if formula.name_of(each) in given}
        steps = self.forward.step_values(self.miss.before(case) if self.miss.before else case, precision)
        return [{name: values[expression] for name, expression in named.items()} for values in steps]


def from_returned_states(variant: Variant, forward: Subject) -> Variant:
    return FromReturnedStates(variant.page, variant.cell, variant.operands, forward=forward)


def from_near_miss(variant: Variant, miss: NearMiss) -> Variant:
    forward = miss.edit(variant) if miss.edit else variant
    return FromNearMiss(variant.page, variant.cell, variant.operands, miss=miss, forward=forward)
