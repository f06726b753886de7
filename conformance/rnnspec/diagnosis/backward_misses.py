"""Near misses in how a layer hands its gradients back through time. Each overrides one choice of `Wiring`."""

from collections.abc import Callable, Iterator, Sequence

from rnnspec.arithmetic.balls import Ball, stack
from rnnspec.arithmetic.expressions import TRANSPOSE, Expression, array
from rnnspec.diagnosis.near_misses import NearMiss, Tag
from rnnspec.diagnosis.wiring_misses import miswired
from rnnspec.standard.cells import Cell
from rnnspec.standard.layers import Pass, States, Wiring, previous

Finals = Sequence[Ball | None]


def _carry_changed(indices: Sequence[int], change: Callable[[Ball], Ball]) -> type[Wiring]:
    class CarryChanged(Wiring):
        def arriving(self, t: int, carry: States, upstream: Ball, finals: Finals) -> States:
            changed = [change(each) if at in indices else each for at, each in enumerate(carry)]
            return super().arriving(t, changed, upstream, finals)

    return CarryChanged


def _carry_accumulates(indices: Sequence[int]) -> type[Wiring]:
    class CarryAccumulates(Wiring):
        def carried_back(self, carry: States, new: States) -> States:
            return [old + each if at in indices else each for at, (old, each) in enumerate(zip(carry, new))]

    return CarryAccumulates


def _starts_every_step(index: int, start: Callable[[Pass], Ball]) -> type[Wiring]:
    class OtherPreviousState(Wiring):
        def states_before(self, run: Pass) -> States:
            return [start(run) if at == index else each for at, each in enumerate(super().states_before(run))]

    return OtherPreviousState


class OnlyLastUpstream(Wiring):
    def arriving(self, t: int, carry: States, upstream: Ball, finals: Finals) -> States:
        return super().arriving(t, carry, upstream if t == len(upstream) - 1 else upstream.constant(0), finals)


class LastUpstreamAlways(Wiring):
    def arriving(self, t: int, carry: States, upstream: Ball, finals: Finals) -> States:
        return super().arriving(t, carry, stack([upstream[-1]] * len(upstream)), finals)


class UpstreamReversed(Wiring):
    def arriving(self, t: int, carry: States, upstream: Ball, finals: Finals) -> States:
        return super().arriving(t, carry, upstream[::-1], finals)


class FinalAtEveryStep(Wiring):
    def arriving(self, t: int, carry: States, upstream: Ball, finals: Finals) -> States:
        arriving = super().arriving(t, carry, upstream, [None] * len(finals))
        return [each + final if final else each for each, final in zip(arriving, finals)]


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


class WrapsRound(Wiring):
    def step_back(self, run: Pass, t: int, arrays: dict[str, Ball]) -> list[Ball]:
        """Only the weights' gradient reads the previous state transposed."""

        def last_state(old: Expression, new: Expression) -> Expression:
            is_state = old.operation is TRANSPOSE and old.operands[0].constants == (self.cell.states[0].name,)
            return array("last state").T if is_state else new

        gradients = self.cell.gradients(self.options, run.unit.side)
        return gradients(arrays) if t else gradients.edited(last_state)({**arrays, "last state": run.states[0][-1]})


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
    miswired(
        WrapsRound,
        "The first step takes `y[-1]`, the last state, as its previous state; it should take the initial one.",
    ),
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
    def starting(first: Callable[[Pass], Ball]) -> Callable[[Pass], Ball]:
        return lambda run: previous(first(run), run.states[index])

    mistakes: dict[str, Callable[[Pass], Ball]] = {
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
    for cause, start in mistakes.items():
        yield miswired(_starts_every_step(index, start), cause)


def through_time(cell: Cell) -> Iterator[NearMiss]:
    names = [each.name for each in cell.outputs]
    yield from _of_carry(range(len(names)), "carry")
    for index, name in enumerate(names if len(names) > 1 else ()):
        yield from _of_carry([index], f"carry of `{name}`")
    yield from BACKWARD
    for index, name in enumerate(names):
        yield from _of_previous_state(index, name)
