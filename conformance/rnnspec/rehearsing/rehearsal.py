"""A way of calling the code that is known to run."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rnnspec.loading.randomness import seeded
from rnnspec.rehearsing.recipes import (
    FORWARD,
    OWNER,
    Array,
    Container,
    Given,
    Made,
    Omitted,
    Path,
    Plan,
    Size,
    Slot,
    follow,
    is_array,
)
from rnnspec.rehearsing.stage import Performed, Stage, traces_of

STEPS = 4
Callee = Callable[..., Any] | str
"""A function, or the name of a method of the owner."""
Before = Callable[[dict[str, Any]], Any]


def bound(callee: Callee, owner: Any) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(owner, callee) if isinstance(callee, str) else callee
    return function


@dataclass(frozen=True)
class Rehearsal:
    plan: Plan
    callee: Callee
    feeds: Mapping[Slot, Path] = field(default_factory=dict)
    """For each state that a step takes: where the step before left it."""
    afterwards: Mapping[Slot, Callee] = field(default_factory=dict)
    """The calls of the backward pass, by their roots. It is empty if none ran."""
    backward_function: Callable[..., Any] | None = None
    """The hand-written backward pass that was found, even if no call of it ran."""
    backward_problem: BaseException | None = None

    def owner(self) -> Any:
        """A fresh instance, or None for a function."""
        with seeded(0):
            return Stage(self.plan, seed=0).build_owner()

    def forward(self, owner: Any, before: Before = lambda arguments: None) -> Performed:
        return Stage(self.plan, 1, owner).perform(bound(self.callee, owner), FORWARD, before)

    def chain(self, owner: Any, before: Before = lambda arguments: None) -> list[Performed]:
        """One call for a sequence. For a step, several with the same weights, each fed the states of the one before."""
        calls: list[Performed] = []
        kept: dict[Slot, Any] = {}
        for step in range(1 if self.plan.is_sequence else STEPS):
            stage = Stage(self.plan, 1 + step, owner)
            stage.kept = kept
            calls.append(stage.perform(bound(self.callee, owner), FORWARD, before))
            kept = {slot: follow(path, traces_of(calls[-1], owner)) for slot, path in self.feeds.items()}
            for slot, value in stage.values.items():
                role = self.plan.recipes[slot].role
                if role == "index":
                    kept[slot] = value + 1
                elif role not in ("input", "target", "state"):
                    kept[slot] = value
        return calls

    def backward(self, owner: Any, forward: Performed, before: Before = lambda arguments: None) -> list[Performed]:
        """The last call is the backward function's. One before it computes a loss that it needs."""
        stage = Stage(self.plan, 1 + STEPS, owner)
        stage.earlier = traces_of(forward, owner)
        return [stage.perform(bound(callee, owner), root, before) for root, callee in self.afterwards.items()]

    @property
    def text(self) -> str:
        """Such as `Loop(3, 5).forward(x[3, 1], h[5, 1])`."""
        if isinstance(self.callee, str):
            return f"{self._written(OWNER)}.{self.callee}({self._inside(FORWARD)})"
        return f"{_name_of(self.callee)}({self._inside(FORWARD)})"

    def _inside(self, parent: Slot) -> str:
        slots = sorted((slot for slot in self.plan.recipes if slot.parent == parent), key=lambda slot: slot.position)
        given = [slot for slot in slots if not isinstance(self.plan.recipes[slot], Omitted)]
        return ", ".join(
            self._written(slot) if slot.position == at else f"{slot.name}={self._written(slot)}"
            for at, slot in enumerate(given)
        )

    def _written(self, slot: Slot) -> str:
        match self.plan.recipes[slot]:
            case Array(axes=axes) if axes:
                return f"{slot.name}{[self.plan.length(axis) for axis in axes]}"
            case Size(length):
                return str(self.plan.length(length))
            case Made(_, maker):
                return f"{_name_of(maker)}({self._inside(slot)})"
            case Container(kind=kind):
                return f"({self._inside(slot)})" if kind in (tuple, list) else f"{{{self._inside(slot)}}}"
            case Given(_, value) if slot == OWNER:
                return type(value).__name__
            case Given(_, value) if is_array(value):
                return f"{slot.name}{list(value.shape)}"
            case Given(_, None | float() | int() | str() as value):
                return reprlib.repr(value)
        return slot.name


def _name_of(callee: Callee) -> str:
    return callee if isinstance(callee, str) else getattr(callee, "__name__", type(callee).__name__)
