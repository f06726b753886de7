"""A variant: a page and a cell, applied to cases."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from rnnspec.arithmetic.balls import Ball, stack
from rnnspec.arithmetic.expressions import Expression, Formula
from rnnspec.arithmetic.functions import exp, log_softmax
from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.standard import catalogue, operands, pages
from rnnspec.standard.case import Case, shape_of
from rnnspec.standard.cells import Cell, gradient_of
from rnnspec.standard.layers import States, Unit, Wiring
from rnnspec.standard.operands import GRADIENTS, READOUT, UNIT, Operands
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand, Page
from rnnspec.standard.tracing import traced

Outputs = Mapping[str, Array]
Balls = dict[str, Ball]
MEANINGLESS = (ArithmeticError, LookupError, TypeError, ValueError)
"""What a near miss raises at shapes where it has no meaning, such as the transpose of a matrix that is not square."""
LEADING = ("T", "LR")
EVERY_UNIT = Options(layers=9, direction="bidirectional")
READOUT_ARRAYS = ("state", "weight_out", "bias_out")


def readout(state: Expression, weight_out: Expression, bias_out: Expression) -> tuple[Expression, ...]:
    logits = state @ weight_out.T + bias_out
    log_probabilities = log_softmax(logits)
    return logits, exp(log_probabilities), log_probabilities


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[str, ...]
    results: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Variant:
    page: Page
    cell: Cell
    operands: Operands

    # A near miss changes the cell, or one of these.
    wiring: type[Wiring] = Wiring
    readout: Formula = field(default=traced(readout, *READOUT_ARRAYS))

    @property
    def name(self) -> str:
        return self.page.name

    @property
    def largest(self) -> dict[str, int]:
        return self.page.largest

    @property
    def rules(self) -> tuple[str, ...]:
        return self.page.rules

    @property
    def has_steps(self) -> bool:
        return "T" in self.largest

    @property
    def is_layer(self) -> bool:
        """It runs a cell along a sequence, forward or backward."""
        return self.has_steps and not self.page.formula

    @cached_property
    def is_backward(self) -> bool:
        return any(each.role == "upstream" and not each.part for each in self.operands)

    @cached_property
    def signature(self) -> Signature:
        """Of a layer, this is the short form. A saved state stands in for the biases."""
        hidden = self.named("bias") if self.named("saved") else []
        own = [each for each in self.operands if each.part in ("", UNIT) or each.role == "saved"]
        parameters = tuple(each.name for each in own if each.role != "output" and each.name not in hidden)
        results = tuple(each.name for each in own if each.role == "output" and each.shape[0] != "LR")
        derived = f"{self.cell.name}_{self.name.replace('-', '_')}"
        return Signature(self.cell.function.name if self.page.formula else derived, parameters, results)

    @cached_property
    def _by_name(self) -> dict[str, Operand]:
        each_unit = [
            one for each in self.operands if each.part == UNIT for one in operands.in_each_unit(each, EVERY_UNIT)
        ]
        every = (*each_unit, *operands.gradients(each_unit, "output", GRADIENTS), *self.operands)
        return {each.name: each for each in every}

    def operand(self, name: str) -> Operand:
        """The name may be that of any layer and direction, as `grad_weight_ih_l1_reverse` is."""
        return self._by_name[name]

    def named(self, *roles: str) -> list[str]:
        return [operand.name for operand in self.operands if operand.role in roles]

    def inputs(self, options: Options, parts: Iterable[str] = ()) -> Operands:
        return _inputs(self.operands, options.layers, options.direction, frozenset(parts))

    def outputs(self, part: str) -> list[Operand]:
        return [operand for operand in self.operands if operand.role == "output" and operand.part == part]

    def saved(self, case: Case, precision: Precision) -> dict[str, Array]:
        """The states that a forward pass would have kept for this backward one: the true ones, rounded."""
        found = {}
        for name in self.named("saved"):
            balls = _lift(case, precision)
            if self.is_layer:
                state = self._wired(self.wiring, balls, case).forward(balls["x"], None)[0]
            else:
                state = self.cell.formula(case.options)(balls)[0]
            found[name] = precision.round(_lower(state, self.operand(name), case).mid)
        return found

    def expected(self, case: Case, precision: Precision, returned: Outputs, exact: bool = True) -> Balls:
        """A ball for each output. Where `returned` has a sequence's states, `y`, each step starts from them."""
        balls = _lift(case, precision, exact)
        if self.is_layer:
            y = Ball.stored(precision, _raised(returned["y"], operands.Y)) if "y" in returned else None
            found = self._of_layer(balls, case, y)
        else:
            found = self._of_step(balls, case)
        if "weight_out" in balls:
            state = next(iter(found.values()))
            names = [each.name for each in self.outputs(READOUT)]
            found |= dict(zip(names, self.readout({**balls, "state": state})))
        return {name: _lower(ball, self.operand(name), case) for name, ball in found.items()}

    def _of_step(self, balls: Balls, case: Case) -> Balls:
        cell, found = self.cell, {}
        if not self.is_backward:
            found = dict(zip((each.name for each in cell.outputs), cell.formula(case.options)(balls)))
        if case.named("upstream"):
            names = (gradient_of(each.name) for each in cell.operands)
            found |= dict(zip(names, cell.gradients(case.options)(balls)))
        return found

    def _wired(self, wiring: type[Wiring], balls: Balls, case: Case) -> Wiring:
        def unit(level: int, side: int, suffix: str) -> Unit:
            initial = [balls[each.name + suffix] for each in operands.initial_states(self.cell)]
            return Unit(level, side, initial, {each.name: balls[each.name + suffix] for each in self.cell.parameters})

        options = case.options
        units = [[unit(at, *each) for each in enumerate(level)] for at, level in enumerate(options.suffixes)]
        return wiring(self.cell, options, units, np.array(options.lengths or [case.sizes["T"]] * case.sizes["N"]))

    def _of_layer(self, balls: Balls, case: Case, returned: Ball | None) -> Balls:
        wiring, found = self._wired(self.wiring, balls, case), {}
        final_names = [each.name for each in operands.final_states(self.cell)]
        y, finals, passes = wiring.forward(balls["x"], returned)
        if not self.is_backward:
            found = {"y": y, **dict(zip(final_names, finals))}
        if not case.named("upstream"):
            return found
        grad_finals = [balls.get(gradient_of(name)) for name in final_names]
        if self.is_backward:
            grad_finals = [stack([each]) if each else None for each in grad_finals]  # It has one unit.
        gradients = wiring.backward(passes, balls["grad_y"], grad_finals)
        found["grad_x"] = gradients.x
        of_unit = [each.name for each in (*operands.initial_states(self.cell), *self.cell.parameters)]
        for suffix, unit in zip((each for level in case.options.suffixes for each in level), gradients.units):
            found |= {gradient_of(name + suffix): ball for name, ball in zip(of_unit, unit)}
        return found

    def step_values(self, case: Case, precision: Precision) -> list[dict[Expression, Ball]]:
        """For each step of a forward pass, the value of each part of the formula."""
        balls, steps = _lift(case, precision), []

        class Watched(self.wiring):  # type: ignore[name-defined,misc]
            def step(self, unit: Unit, x: Ball, states: States) -> States:
                steps.append(self.formula(unit).values(self.arrays(unit, x, states)))
                made: States = super().step(unit, x, states)
                return made

        if self.is_layer:
            self._wired(Watched, balls, case).forward(balls["x"], None)
        else:
            steps.append(self.cell.formula(case.options).values(balls))
        return steps

    def intermediates(self, case: Case, precision: Precision) -> list[Array]:
        """All that a forward pass computes on the way: its sums, gates and states. A layer's have every step's."""
        steps = self.step_values(case, precision)
        return [np.array([values[each].mid for values in steps]) for each in steps[0] if each.operands]


@cache
def _inputs(every: Operands, layers: int, direction: str, parts: frozenset[str]) -> Operands:
    found: list[Operand] = []
    for operand in every:
        if operand.part == UNIT:
            found += operands.in_each_unit(operand, Options(layers=layers, direction=direction))
        elif operand.role not in ("output", "saved") and (not operand.part or operand.part in parts):
            found.append(operand)
    return tuple(found)


def _lift(case: Case, precision: Precision, exact: bool = True) -> Balls:
    make = Ball.exact if exact else Ball.stored
    return {operand.name: make(precision, _raised(case.arrays[operand.name], operand)) for operand in case.operands}


def _raised(values: Array, operand: Operand) -> Array:
    """From a case's order of axes to a formula's, where a vector is one row and time comes first."""
    timed = operand.shape[0] in LEADING
    if len(operand.shape) - timed == 1:
        values = values[..., None, :]
    return values.swapaxes(0, 1) if timed else values


def _lower(ball: Ball, operand: Operand, case: Case) -> Ball:
    shape = (len(case), *shape_of(operand, case.sizes, case.options))
    timed = operand.shape[0] in LEADING
    mid, radius = ((part.swapaxes(0, 1) if timed else part).reshape(shape) for part in (ball.mid, ball.radius))
    return Ball(ball.precision, mid, radius, step=ball.step)


@cache
def _variant(page: Page, cell: Cell) -> Variant:
    """A derived variant's page shows the plain cell's arrays. Only that cell's backward pass is given a saved state."""
    if page.formula:
        return Variant(page, cell, operands.of_step(cell))
    if not page.is_backward:
        return Variant(page, cell, operands.of_layer(cell))
    saved = tuple(each for each in page.operands if each.role == "saved" and cell.name == pages.PLAIN)
    derive = operands.of_layer_backward if "T" in page.largest else operands.of_step_backward
    return Variant(page, cell, derive(cell, saved))


def variant(name: str, cell: str | None = None) -> Variant:
    """`cell` chooses among those of a layer or a backward pass. By default it is the plain one."""
    page = pages.variants()[name]
    return _variant(page, catalogue.cell_on(page) if page.formula else catalogue.cells()[cell or pages.PLAIN])
