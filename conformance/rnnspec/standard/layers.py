"""The layer: any cell, run along a batch of sequences, forward and then backward.

Time is the first axis of a sequence's ball. The last two axes are rows and columns, and the one before holds many
calls at once. Each choice that an implementation can get wrong is a method of `Wiring`, so that a near miss can
override it.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from rnnspec.arithmetic.balls import Ball, join, split, stack, where
from rnnspec.arithmetic.expressions import Formula
from rnnspec.arithmetic.precisions import Array
from rnnspec.standard.cells import Cell, gradient_of
from rnnspec.standard.options import Options

States = list[Ball]
"""One for each of a cell's states."""


@dataclass(frozen=True)
class Unit:
    """One layer in one direction."""

    level: int
    side: int
    initial: States
    parameters: Mapping[str, Ball]


@dataclass(frozen=True)
class Pass:
    """A unit's run. Its steps are in the order in which it took them."""

    unit: Unit
    inputs: Ball
    states: States
    """After each step."""
    returned: Ball | None = None
    """The first of those, as the implementation gave it."""


@dataclass(frozen=True)
class Gradients:
    x: Ball
    units: list[list[Ball]]
    """For each unit, layer by layer: those of its initial states, and then of its parameters."""


@dataclass(frozen=True)
class Wiring:
    cell: Cell
    options: Options
    units: Sequence[Sequence[Unit]]
    lengths: Array

    def forward(self, x: Ball, returned: Ball | None) -> tuple[Ball, States, list[Pass]]:
        """The top layer's outputs, the final states, and each unit's pass.

        `returned`, if given, is what the implementation gave. Each step of the top layer then starts from that.
        """
        passes: list[Pass] = []
        y = x = self.unpadded(x)
        for level in self.units:
            inputs, outputs = self.input_of(level[0].level, x, y), []
            for unit in level:
                own = None
                if returned and level is self.units[-1]:
                    own = self.ordered(self.unpadded(split(returned, len(level))[unit.side]), unit)
                passes.append(self.run(unit, self.ordered(inputs, unit), own))
                outputs.append(self.output_of(passes[-1]))
            y = self.joined(outputs)
        return y, [stack(each) for each in zip(*map(self.final_states, passes))], passes

    def input_of(self, level: int, x: Ball, below: Ball) -> Ball:
        return self.unpadded(below) if level else x

    def runs_backwards(self, unit: Unit) -> bool:
        return unit.side == 1 or self.options.direction == "reverse"

    def is_real(self, steps: int) -> Array:
        """For each step and row, whether it is not padding."""
        return (np.arange(steps)[:, None] < self.lengths)[:, None, :, None]

    def unpadded(self, steps: Ball) -> Ball:
        """With zeros for whatever the padding holds."""
        return where(self.is_real(len(steps)), steps, steps.constant(0)) if self.options.lengths else steps

    def ordered(self, steps: Ball, unit: Unit) -> Ball:
        """Each row's real steps, turned round if the unit runs backwards. The padding stays behind them."""
        if not self.runs_backwards(unit):
            return steps
        t = np.arange(len(steps))[:, None]
        source = np.where(t < self.lengths, self.lengths - 1 - t, t)[:, None, :, None]
        return steps.rearranged(lambda values: np.take_along_axis(values, source, 0))

    def formula(self, unit: Unit) -> Formula:
        return self.cell.formula(self.options, unit.side)

    def arrays(self, unit: Unit, x: Ball, states: States) -> dict[str, Ball]:
        named = {operand.name: state for operand, state in zip(self.cell.states, states)}
        return {self.cell.input.name: x, **named, **unit.parameters}

    def step(self, unit: Unit, x: Ball, states: States) -> States:
        return self.formula(unit)(self.arrays(unit, x, states))

    def carried(self, unit: Unit, t: int, states: States) -> States:
        """What step `t` starts from, given what the step before it made."""
        return states

    def run(self, unit: Unit, inputs: Ball, returned: Ball | None) -> Pass:
        if returned and len(unit.initial) == 1:
            # Every step's previous state is known, so all the steps can be taken at once.
            return Pass(unit, inputs, self.step(unit, inputs, [previous(unit.initial[0], returned)]), returned)
        states, made = unit.initial, []
        for t in range(len(inputs)):
            if returned and t:
                states = [returned[t - 1], *states[1:]]
            states = self.step(unit, inputs[t], self.carried(unit, t, states))
            made.append(states)
        return Pass(unit, inputs, [stack(each) for each in zip(*made)], returned)

    def final_states(self, run: Pass) -> States:
        """After each row's last real step."""
        last = self.lengths[None, None, :, None] - 1
        return [each.rearranged(lambda values: np.take_along_axis(values, last, 0)[0]) for each in run.states]

    def output_of(self, run: Pass) -> Ball:
        return self.padded(self.ordered(run.states[0], run.unit), run)

    def padded(self, outputs: Ball, run: Pass) -> Ball:
        """With what the convention puts at padded steps."""
        if not self.options.lengths:
            return outputs
        filler = run.unit.initial[0] if self.runs_backwards(run.unit) else self.final_states(run)[0]
        if self.options.padding == "zero":
            filler = filler.constant(0)
        elif self.options.padding == "unspecified":
            filler = Ball(filler.precision, np.zeros(filler.mid.shape), np.full(filler.mid.shape, np.inf))
        return where(self.is_real(len(outputs)), outputs, filler)

    def joined(self, outputs: list[Ball]) -> Ball:
        return join(*outputs)

    def backward(self, passes: list[Pass], grad_y: Ball, grad_finals: Sequence[Ball | None]) -> Gradients:
        """`grad_finals` has, for each state, the gradients of the units' final values of it."""
        found: list[list[Ball]] = [[] for _ in passes]
        for level in reversed(self.units):
            upstreams, below = split(self.unpadded(grad_y), len(level)), []
            for unit in level:
                at = unit.level * len(level) + unit.side
                finals = [each[at] if each else None for each in grad_finals]
                grad_x, found[at] = self.run_back(passes[at], self.ordered(upstreams[unit.side], unit), finals)
                below.append(self.ordered(grad_x, unit))
            grad_y = reduce(operator.add, below)
        return Gradients(grad_y, found)

    def states_before(self, run: Pass) -> States:
        after = [run.returned or run.states[0], *run.states[1:]]
        return [previous(first, states) for first, states in zip(run.unit.initial, after)]

    def steps_back(self, steps: int) -> Sequence[int]:
        return range(steps - 1, -1, -1)

    def with_finals(self, t: int, carry: States, finals: Sequence[Ball | None]) -> States:
        """The gradients of the final states join the carry at each row's last real step."""
        ends_here = (self.lengths == t + 1)[:, None]
        if not ends_here.any():
            return carry
        pairs = zip(carry, finals)
        return [each + where(ends_here, final, final.constant(0)) if final else each for each, final in pairs]

    def arriving(self, t: int, carry: States, upstream: Ball) -> States:
        """The gradients of the states that step `t` made. The first is also an output."""
        return [upstream[t] + carry[0], *carry[1:]]

    def step_back(self, run: Pass, t: int, arrays: dict[str, Ball]) -> list[Ball]:
        """The gradients of the step's input, previous states and parameters."""
        return self.cell.gradients(self.options, run.unit.side)(arrays)

    def carried_back(self, carry: States, new: States) -> States:
        return new

    def total(self, shares: Sequence[Ball]) -> Ball:
        """Of a parameter's gradient, from the last step's share to the first's."""
        return reduce(operator.add, shares)

    def run_back(self, run: Pass, upstream: Ball, finals: Sequence[Ball | None]) -> tuple[Ball, list[Ball]]:
        before, count = self.states_before(run), len(run.states)
        carry = [each.constant(0) for each in run.unit.initial]
        grad_x, shares = [each.constant(0) for each in run.inputs], []
        names = [gradient_of(each.name) for each in self.cell.outputs]
        for t in self.steps_back(len(upstream)):
            arrays = self.arrays(run.unit, run.inputs[t], [each[t] for each in before])
            carry = self.with_finals(t, carry, finals)
            arrays |= dict(zip(names, self.arriving(t, carry, upstream)))
            grad_x[t], *rest = self.step_back(run, t, arrays)
            carry = self.carried_back(carry, rest[:count])
            shares.append(rest[count:])
        return stack(grad_x), [*carry, *map(self.total, zip(*shares))]


def previous(first: Ball, states: Ball) -> Ball:
    return join(stack([first]), states[:-1], axis=0)
