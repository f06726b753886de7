"""Near misses in how a layer hands its gradients back through time. Each overrides one choice of `Wiring`."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from rnnspec.arithmetic.balls import Ball, stack
from rnnspec.arithmetic.expressions import MULTIPLY, TRANSPOSE, Expression, Formula, Operation, array
from rnnspec.diagnosis.near_misses import NearMiss, Tag
from rnnspec.diagnosis.wiring_misses import miswired
from rnnspec.standard.cells import Cell
from rnnspec.standard.layers import Pass, States, Wiring, previous

Finals = Sequence[Ball | None]
PreviousStates = Callable[[Pass], Ball]
"""What each step takes for its previous state."""
WINDOWS = range(2, 8)


def _carry_changed(indices: Sequence[int], change: Callable[[Ball], Ball]) -> type[Wiring]:
    class CarryChanged(Wiring):
        def with_finals(self, t: int, carry: States, finals: Finals) -> States:
            changed = [change(each) if at in indices else each for at, each in enumerate(carry)]
            return super().with_finals(t, changed, finals)

    return CarryChanged


def _carry_accumulates(indices: Sequence[int]) -> type[Wiring]:
    class CarryAccumulates(Wiring):
        def carried_back(self, carry: States, new: States) -> States:
            return [old + each if at in indices else each for at, (old, each) in enumerate(zip(carry, new))]

    return CarryAccumulates


def _final_for_carry(index: int) -> type[Wiring]:
    class FinalForCarry(Wiring):
        def with_finals(self, t: int, carry: States, finals: Finals) -> States:
            right = super().with_finals(t, carry, finals)
            return [(finals[at] or each) if at == index else each for at, each in enumerate(right)]

    return FinalForCarry


def _truncated(window: int, from_the_end: bool) -> type[Wiring]:
    class Truncated(Wiring):
        def arriving(self, t: int, carry: States, upstream: Ball) -> States:
            later = len(upstream) - 1 - t
            is_cut = later and (later if from_the_end else t + 1) % window == 0
            return super().arriving(t, [each.constant(0) for each in carry] if is_cut else carry, upstream)

    return Truncated


def _recomputes_from(index: int, previous_states: PreviousStates) -> type[Wiring]:
    class OtherPreviousState(Wiring):
        def states_before(self, run: Pass) -> States:
            right = super().states_before(run)
            return [previous_states(run) if at == index else each for at, each in enumerate(right)]

    return OtherPreviousState


def _misreads(index: int, previous_states: PreviousStates, users: Sequence[Operation]) -> type[Wiring]:
    """The gates are right, as when they were cached. These operations of the backward step get the wrong state."""

    @cache
    def misreading(gradients: Formula, forward: Formula, name: str) -> Formula:
        def misread(old: Expression, new: Expression) -> Expression:
            if old.operation not in users or old in forward.order:
                return new
            return new.of(*(array("misread") if each.constants == (name,) else each for each in new.operands))

        return gradients.edited(misread)

    class Misreads(Wiring):
        def step_back(self, run: Pass, t: int, arrays: dict[str, Ball]) -> list[Ball]:
            right = self.cell.gradients(self.options, run.unit.side)
            gradients = misreading(right, self.formula(run.unit), self.cell.states[index].name)
            return gradients({**arrays, "misread": previous_states(run)[t]})

    return Misreads


class OnlyLastUpstream(Wiring):
    def arriving(self, t: int, carry: States, upstream: Ball) -> States:
        return super().arriving(t, carry, upstream if t == len(upstream) - 1 else upstream.constant(0))


class LastUpstreamAlways(Wiring):
    def arriving(self, t: int, carry: States, upstream: Ball) -> States:
        return super().arriving(t, carry, stack([upstream[-1]] * len(upstream)))


class UpstreamReversed(Wiring):
    def arriving(self, t: int, carry: States, upstream: Ball) -> States:
        return super().arriving(t, carry, upstream[::-1])


class FinalAtEveryStep(Wiring):
    def with_finals(self, t: int, carry: States, finals: Finals) -> States:
        return [each + final if final else each for each, final in zip(carry, finals)]


class CarriesExchanged(Wiring):
    def carried_back(self, carry: States, new: States) -> States:
        return new[::-1]


class Overwrites(Wiring):
    def total(self, shares: Sequence[Ball]) -> Ball:
        return shares[-1]


class OnlyLastShare(Wiring):
    def total(self, shares: Sequence[Ball]) -> Ball:
        return shares[0]


class NoFirstShare(Wiring):
    def total(self, shares: Sequence[Ball]) -> Ball:
        return super().total([*shares[:-1], shares[0].constant(0)])


class NoLastShare(Wiring):
    def total(self, shares: Sequence[Ball]) -> Ball:
        return super().total([shares[0].constant(0), *shares[1:]])


class FirstToLast(Wiring):
    def steps_back(self, steps: int) -> Sequence[int]:
        return range(steps)


class StopsEarly(Wiring):
    def steps_back(self, steps: int) -> Sequence[int]:
        return range(steps - 1, 0, -1)

    def run_back(self, run: Pass, upstream: Ball, finals: Finals) -> tuple[Ball, list[Ball]]:
        if len(upstream) > 1:
            return super().run_back(run, upstream, finals)
        return run.inputs.constant(0), [each.constant(0) for each in (*run.unit.initial, *run.unit.parameters.values())]


BACKWARD = [
    miswired(
        OnlyLastUpstream, "Only the last step's upstream gradient is used; every step's should be added to the carry."
    ),
    miswired(LastUpstreamAlways, "The last step's upstream gradient is used at every step."),
    miswired(UpstreamReversed, "The upstream gradients are taken in reverse order."),
    miswired(FinalAtEveryStep, "The final state's gradient is added at every step; it belongs at the last one only."),
    miswired(CarriesExchanged, "The carries of the two states are exchanged between steps."),
    miswired(
        Overwrites,
        "Each step overwrites the gradient, as when `=` stands for `+=`: only the first step's share is left.",
        "contributions-add",
    ),
    miswired(
        OnlyLastShare, "Only the last step's share is counted; every step's should be added.", "contributions-add"
    ),
    miswired(
        NoFirstShare,
        "The first step's share is left out, as when its previous state is taken as zero.",
        "contributions-add",
    ),
    miswired(NoLastShare, "The last step's share is left out.", "contributions-add"),
    miswired(
        FirstToLast,
        "The backward pass runs from the first step to the last; it should run from last to first.",
        "last-reaches-first",
    ),
    miswired(StopsEarly, "The loop stops before the first step.", "last-reaches-first"),
]


def _of_carry(indices: Sequence[int], carry: str) -> Iterator[NearMiss]:
    cause = f"The {carry} between steps is dropped: no gradient flows back through the state."
    yield miswired(
        _carry_changed(indices, lambda each: each.constant(0)), cause, "last-reaches-first", Tag.CUT_FROM_GRAPH
    )
    yield miswired(
        _carry_changed(indices, Ball.__neg__), f"The {carry} between steps is subtracted; it should be added."
    )
    yield miswired(_carry_accumulates(indices), f"The {carry} accumulates over the steps; each step should replace it.")


def _of_previous_state(index: int, name: str) -> Iterator[NearMiss]:
    def starting(first: Callable[[Pass], Ball]) -> PreviousStates:
        return lambda run: previous(first(run), run.states[index])

    mistakes: dict[str, PreviousStates] = {
        f"Each step takes its own new `{name}` for the previous one.": lambda run: run.states[index],
        f"Every step takes the initial `{name}` for its previous one.": (
            lambda run: stack([run.unit.initial[index]] * len(run.inputs))
        ),
        f"The first step takes the last `{name}` for its previous one, as index -1 does.": (
            starting(lambda run: run.states[index][-1])
        ),
        f"The first step takes zero for its previous `{name}`.": starting(
            lambda run: run.unit.initial[index].constant(0)
        ),
    }
    for cause, previous_states in mistakes.items():
        # A weight's gradient reads the state transposed, and a gate's reads it as a factor.
        for users in ((TRANSPOSE,), (MULTIPLY,), (TRANSPOSE, MULTIPLY)):
            yield miswired(_misreads(index, previous_states, users), cause)
        yield miswired(_recomputes_from(index, previous_states), cause)


def through_time(cell: Cell) -> Iterator[NearMiss]:
    names = [each.name for each in cell.outputs]
    yield from _of_carry(range(len(names)), "carry")
    for index, name in enumerate(names if len(names) > 1 else ()):
        yield from _of_carry([index], f"carry of `{name}`")
        cause = f"The carry of `{name}` is never updated: every step takes the final state's gradient."
        yield miswired(_final_for_carry(index), cause, "last-reaches-first")
    yield from BACKWARD
    for window in WINDOWS:
        for from_the_end in (True, False):
            cause = f"The carry is cut off every {window} steps, as in truncated backpropagation."
            yield miswired(_truncated(window, from_the_end), cause, "last-reaches-first")
    for index, name in enumerate(names):
        yield from _of_previous_state(index, name)
