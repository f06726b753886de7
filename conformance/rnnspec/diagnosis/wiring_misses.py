"""Near misses in how a layer hands on its states. Each overrides one choice of `Wiring`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rnnspec.arithmetic.balls import Ball, split, stack, where
from rnnspec.arithmetic.expressions import Expression, Formula
from rnnspec.arithmetic.functions import CLAMP, TANH
from rnnspec.diagnosis.near_misses import NearMiss, Tag
from rnnspec.standard.cells import Cell
from rnnspec.standard.layers import Pass, States, Unit, Wiring
from rnnspec.standard.operands import initial_states


def miswired(wiring: type[Wiring], cause: str, rule: str = "formula", *tags: Tag) -> NearMiss:
    return NearMiss(cause, rule, tags, edit=lambda variant: replace(variant, wiring=wiring))


def _not_carried(indices: Sequence[int]) -> type[Wiring]:
    class NotCarried(Wiring):
        def carried(self, unit: Unit, t: int, states: States) -> States:
            return [unit.initial[at] if at in indices else state for at, state in enumerate(states)]

    return NotCarried


class _Restated(Wiring):
    """Its outputs are not the states that its steps made."""

    def restated(self, states: list[Ball], initial: Ball) -> list[Ball]:
        raise NotImplementedError

    def run(self, unit: Unit, inputs: Ball, returned: Ball | None) -> Pass:
        made = super().run(unit, inputs, returned)
        return replace(made, states=[stack(self.restated(list(made.states[0]), unit.initial[0])), *made.states[1:]])


class Late(_Restated):
    def restated(self, states: list[Ball], initial: Ball) -> list[Ball]:
        return [initial, *states[:-1]]


class AllFinal(_Restated):
    def restated(self, states: list[Ball], initial: Ball) -> list[Ball]:
        return [states[-1]] * len(states)


class OnlyFirst(_Restated):
    def restated(self, states: list[Ball], initial: Ball) -> list[Ball]:
        return [states[0], *(initial.constant(0) for _ in states[1:])]


class LastSkipped(_Restated):
    def restated(self, states: list[Ball], initial: Ball) -> list[Ball]:
        return [*states[:-1], initial.constant(0)]


class FirstSkipped(_Restated):
    def carried(self, unit: Unit, t: int, states: States) -> States:
        return [unit.initial[0], *states[1:]] if t == 1 else states

    def restated(self, states: list[Ball], initial: Ball) -> list[Ball]:
        return [initial.constant(0), *states[1:]]


class FirstSkippedFromZero(FirstSkipped):
    def carried(self, unit: Unit, t: int, states: States) -> States:
        return [states[0].constant(0), *states[1:]] if t == 1 else states


class Opposite(Wiring):
    def runs_backwards(self, unit: Unit) -> bool:
        return not super().runs_backwards(unit)


class BothForward(Wiring):
    def runs_backwards(self, unit: Unit) -> bool:
        return self.options.direction == "reverse"


class LeftInProcessingOrder(Wiring):
    def output_of(self, run: Pass) -> Ball:
        return self.padded(run.states[0], run)


class ReverseFirst(Wiring):
    def joined(self, outputs: list[Ball]) -> Ball:
        return super().joined(outputs[::-1])


class ForwardState(Wiring):
    def run(self, unit: Unit, inputs: Ball, returned: Ball | None) -> Pass:
        return super().run(replace(unit, initial=self.units[unit.level][0].initial), inputs, returned)


class ForwardWeights(Wiring):
    def run(self, unit: Unit, inputs: Ball, returned: Ball | None) -> Pass:
        return super().run(replace(unit, parameters=self.units[unit.level][0].parameters), inputs, returned)


class ForwardActivations(Wiring):
    def formula(self, unit: Unit) -> Formula:
        return self.cell.formula(self.options, 0)


class FirstLayerState(Wiring):
    def run(self, unit: Unit, inputs: Ball, returned: Ball | None) -> Pass:
        return super().run(replace(unit, initial=self.units[0][unit.side].initial), inputs, returned)


class FedTheInput(Wiring):
    def input_of(self, level: int, x: Ball, below: Ball) -> Ball:
        return x


class FedTheLastStep(Wiring):
    def input_of(self, level: int, x: Ball, below: Ball) -> Ball:
        return stack([below[-1]] * len(below)) if level else x


class FedLate(Wiring):
    def input_of(self, level: int, x: Ball, below: Ball) -> Ball:
        return stack([below[0].constant(0), *below[:-1]]) if level else x


def _moves_on_padding(indices: Sequence[int], backwards: Sequence[bool], reads_padding: bool) -> type[Wiring]:
    """It takes all T steps of every row, and masks them. These states escape the mask, in these directions."""

    class MovesOnPadding(Wiring):
        def unpadded(self, steps: Ball) -> Ball:
            return steps if reads_padding else super().unpadded(steps)

        def ordered(self, steps: Ball, unit: Unit) -> Ball:
            return steps[::-1] if self.runs_backwards(unit) else steps

        def run(self, unit: Unit, inputs: Ball, returned: Ball | None) -> Pass:
            is_real = self.is_real(len(inputs))[:: -1 if self.runs_backwards(unit) else 1]
            unmasked = indices if self.runs_backwards(unit) in backwards else ()
            states, made = unit.initial, []
            for t in range(len(inputs)):
                pairs = enumerate(zip(self.step(unit, inputs[t], states), states))
                states = [new if at in unmasked else where(is_real[t], new, old) for at, (new, old) in pairs]
                made.append(states)
            return Pass(unit, inputs, [stack(each) for each in zip(*made)])

        def final_states(self, run: Pass) -> States:
            return [each[-1] for each in run.states]

    return MovesOnPadding


class Interleaved(Wiring):
    def joined(self, outputs: list[Ball]) -> Ball:
        units = [split(each, each.mid.shape[-1]) for each in outputs]
        return super().joined([unit for pair in zip(*units) for unit in pair])


class FinalsByDirection(Wiring):
    def forward(self, x: Ball, returned: Ball | None) -> tuple[Ball, States, list[Pass]]:
        y, finals, passes = super().forward(x, returned)
        order = sorted(range(len(passes)), key=lambda at: passes[at].unit.side)
        return y, [stack([each[at] for at in order]) for each in finals], passes


class ForwardBiases(Wiring):
    def run(self, unit: Unit, inputs: Ball, returned: Ball | None) -> Pass:
        biases = {each.name: self.units[unit.level][0].parameters[each.name] for each in self.cell.with_role("bias")}
        return super().run(replace(unit, parameters={**unit.parameters, **biases}), inputs, returned)


class RepeatsAtPadding(Wiring):
    def padded(self, outputs: Ball, run: Pass) -> Ball:
        return Wiring.padded(replace(self, options=replace(self.options, padding="previous")), outputs, run)


class NeighbourState(Wiring):
    def carried(self, unit: Unit, t: int, states: States) -> States:
        return [states[0].rearranged(partial(np.roll, shift=min(t, 1), axis=-2)), *states[1:]]


class FinalFromOutput(Wiring):
    def forward(self, x: Ball, returned: Ball | None) -> tuple[Ball, States, list[Pass]]:
        y, (first, *others), passes = super().forward(x, returned)
        sides = len(self.units[-1])
        return y, [stack([*first[:-sides], *split(y[-1], sides)]), *others], passes


class CandidateNotClipped(Wiring):
    def formula(self, unit: Unit) -> Formula:
        def unclip(old: Expression, new: Expression) -> Expression:
            is_clipped = new.operation is TANH and new.operands[0].operation is CLAMP
            return new.of(*new.operands[0].operands) if is_clipped else new

        return super().formula(unit).edited(unclip)


FORWARD = [
    miswired(Late, "The states are one step late: each step's output is the state before it.", "every-step"),
    miswired(AllFinal, "Every step's output is the final state.", "every-step"),
    miswired(OnlyFirst, "Only the first step is computed; the later states are zero.", "every-step"),
    miswired(LastSkipped, "The last step is skipped; its state is zero.", "every-step"),
    miswired(FirstSkipped, "The first step is skipped; its state is zero.", "every-step"),
    miswired(FirstSkippedFromZero, "The first step is skipped, and the second starts from zero.", "every-step"),
    miswired(Opposite, "The steps are taken in the opposite direction.", "step-order"),
    miswired(BothForward, "The second direction runs forward too.", "bidirectional"),
    miswired(
        LeftInProcessingOrder, "The reverse output is left in processing order; it should be in input order.", "reverse"
    ),
    miswired(ReverseFirst, "The two directions are joined in the wrong order; forward comes first.", "bidirectional"),
    miswired(ForwardState, "Both directions start from the forward direction's initial state.", "bidirectional"),
    miswired(ForwardWeights, "Both directions use the forward direction's weights.", "bidirectional"),
    miswired(ForwardActivations, "Both directions use the forward direction's activations.", "activations"),
    miswired(FirstLayerState, "Every layer starts from the first layer's initial state.", "stack"),
    miswired(
        FedTheInput, "Every layer is fed the stack's input; each should get the output of the one below.", "stack"
    ),
    miswired(FedTheLastStep, "Each layer is fed the last output of the one below, at every step.", "stack"),
    miswired(FedLate, "Each layer is fed the output of the one below a step late.", "stack"),
    miswired(Interleaved, "The two directions' outputs are interleaved; they should be joined.", "bidirectional"),
    miswired(ForwardBiases, "Both directions use the forward direction's biases.", "bidirectional"),
    miswired(FinalsByDirection, "The final states are ordered by direction; they go layer by layer.", "stack"),
    miswired(
        RepeatsAtPadding,
        "The output at padded steps is the last real state; the declared convention is zero.",
        "lengths",
    ),
    miswired(NeighbourState, "Each row continues from its neighbour's state.", "rows-independent"),
    miswired(
        FinalFromOutput,
        "The final state is read from the last step's output, which is wrong for a reverse pass or a short row.",
        "reverse",
    ),
    miswired(CandidateNotClipped, "`clip` does not cover the candidate's activation.", "clip"),
]


def of_padding(cell: Cell) -> Iterator[NearMiss]:
    every, both = range(len(cell.states)), (False, True)
    mistakes: list[tuple[Sequence[int], Sequence[bool], str]] = [
        (every, both, "Padded steps update the state; only their output is masked."),
        (every, [False], "Padded steps update the state: the final state is the one at the batch's last step."),
        (every, [True], "The reverse pass starts in the padding; it should start at each row's own last step."),
        *(([at], both, f"Padded steps update `{cell.outputs[at].name}`.") for at in every if len(every) > 1),
    ]
    for indices, backwards, cause in mistakes:
        for reads_padding in (True, False):
            yield miswired(_moves_on_padding(indices, backwards, reads_padding), cause, "lengths")


def forward(cell: Cell) -> Iterator[NearMiss]:
    initial = [each.name for each in initial_states(cell)]
    for at, name in enumerate(initial):
        state = f"state `{cell.outputs[at].name}`" if at else "state"
        cause = f"The {state} is not carried from step to step: every step starts from `{name}`."
        yield miswired(_not_carried([at]), cause, "every-step")
    if len(initial) > 1:
        cause = "No state is carried from step to step: every step starts from the initial ones."
        yield miswired(_not_carried(range(len(initial))), cause, "every-step")
    yield from FORWARD
