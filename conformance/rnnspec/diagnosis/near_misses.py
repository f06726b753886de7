"""A near miss: a formula that is one mistake away from the variant's, with the sentence that tells the difference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Precision
from rnnspec.standard.case import Case
from rnnspec.standard.cells import Cell
from rnnspec.standard.layers import Pass, Wiring
from rnnspec.standard.variants import Outputs, Variant


class Tag(Enum):
    ANOTHER_ACTIVATION = auto()
    ORIENTATION = auto()
    """A matrix, or the result, is laid out in another way."""
    OTHER_CONVENTION = auto()
    """It is right under another of the standard's conventions."""
    AVERAGES = auto()
    SLOPE_OF_A_SUM = auto()
    """The slope would be right if what it was given were the sum before tanh."""
    OF_THE_RESULT = auto()
    """Its sentence speaks of "the result", for which an output's name may stand."""
    CUT_FROM_GRAPH = auto()
    """Under autograd, this is what a detached tensor does."""


@dataclass(frozen=True)
class NearMiss:
    cause: str
    rule: str = "formula"
    """The rule that it breaks most directly."""
    tags: tuple[Tag, ...] = ()
    edit: Callable[[Variant], Variant] | None = None
    """Of the variant's expressions, or of the wiring between its steps."""
    before: Callable[[Case], Case] | None = None
    """Of the arrays that go in."""
    after: Callable[[Ball, Case, Mapping[str, Ball]], Ball] | None = None
    """Of each output."""

    @property
    def could_be_meant(self) -> bool:
        """Code that we know nothing else about might do this on purpose."""
        return Tag.ANOTHER_ACTIVATION in self.tags or Tag.ORIENTATION in self.tags or self.rule == "linear-state"


def in_cell(**changes: Any) -> Callable[[Variant], Variant]:
    return lambda variant: replace(variant, cell=replace(variant.cell, **changes))


def _with_carries_of(true: Cell) -> type[Wiring]:
    class RightCarries(Wiring):
        def step_back(self, run: Pass, t: int, arrays: dict[str, Ball]) -> list[Ball]:
            gradients, carries = super().step_back(run, t, arrays), slice(1, 1 + len(true.states))
            gradients[carries] = true.gradients(self.options, run.unit.side)(arrays)[carries]
            return gradients

    return RightCarries


@dataclass(frozen=True, eq=False, kw_only=True)
class Altered(Variant):
    """A variant whose outputs in `wrong`, or all of them, follow a near miss."""

    true: Variant
    miss: NearMiss
    wrong: frozenset[str] | None = None
    carries_are_right: bool = False
    """The gradients of a layer's initial states are right, so a slip in a step does not reach the steps before."""

    @cached_property
    def near(self) -> Variant:
        near = self.miss.edit(self.true) if self.miss.edit else self.true
        if self.carries_are_right and near.cell is not self.true.cell:
            return replace(near, wiring=_with_carries_of(self.true.cell))
        return near

    def _kept(self, returned: Outputs) -> Outputs:
        """An edit of how steps are chained shows only if the steps are chained."""
        return {name: values for name, values in returned.items() if name in self.named("saved")}

    def changed(self, case: Case, precision: Precision, returned: Outputs, exact: bool = True) -> dict[str, Ball]:
        """The outputs that follow the near miss."""
        miss = self.miss
        balls = self.near.expected(miss.before(case) if miss.before else case, precision, self._kept(returned), exact)
        names = [name for name in balls if self.wrong is None or name in self.wrong]
        return {name: miss.after(balls[name], case, balls) if miss.after else balls[name] for name in names}

    def expected(self, case: Case, precision: Precision, returned: Outputs, exact: bool = True) -> dict[str, Ball]:
        changed = self.changed(case, precision, returned, exact)
        if self.wrong is None:
            return changed
        return self.true.expected(case, precision, self._kept(returned), exact) | changed


def altered(variant: Variant, miss: NearMiss, wrong: frozenset[str] | None = None) -> Altered:
    return Altered(variant.page, variant.cell, variant.operands, true=variant, miss=miss, wrong=wrong)
