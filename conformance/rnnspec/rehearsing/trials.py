"""Runs a plan once, and notes how far the code got."""

import dis
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache
from types import CodeType, FrameType, SimpleNamespace
from typing import Any

import numpy as np

from rnnspec.loading.errors import is_library
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.rehearsing.options import Options
from rnnspec.rehearsing.probes import OpenContainer, StrictArray, strict
from rnnspec.rehearsing.recipes import Container, Performed, Plan, Recipe, Slot, Stage

MOST_LINES = 60_000
"""A call that runs more is a training loop."""


@cache
def _is_library(file: str) -> bool:
    """The methods that `dataclass` writes are in "<string>"."""
    return is_library(file) or file == "<string>"


class _Stopped(BaseException):
    """It passes through the user's `except Exception`."""


@cache
def _names_before(code: CodeType, offset: int) -> list[str]:
    earlier = [each.argval for each in dis.get_instructions(code) if each.offset <= offset]
    names = [name for each in earlier for name in (each if isinstance(each, tuple) else [each])]
    return [name for name in reversed(names) if isinstance(name, str)]


class Trial(Stage):
    """A stage that gives an empty slot its likeliest recipe, and passes probes in place of plain values."""

    def __init__(self, plan: Plan, options: Options, is_strict: bool = True) -> None:
        super().__init__(plan, seed=0)
        self.options, self.is_strict = options, is_strict
        self.call: Performed | None = None
        self.error: Exception | None = None
        self.lines = 0
        self.reached: set[tuple[CodeType, int]] = set()
        self.turns = 0
        """Of the longest loop."""
        self.variables: dict[str, Any] = {}
        """Of the function that returned last."""

    def recipe(self, slot: Slot) -> Recipe:
        if slot not in self.plan.recipes:
            self.plan = self.plan.using({slot: self.options.of(slot, self.plan)[0]})
        return self.plan.recipes[slot]

    def convert(self, numbers: Any) -> Any:
        value = super().convert(numbers)
        return strict(value) if self.is_strict else value

    def container(self, slot: Slot, recipe: Container) -> Any:
        made = super().container(slot, recipe)
        is_closed = recipe.kind is tuple or (recipe.kind is list and isinstance(recipe.keys[0], str))
        if is_closed or not self.is_strict:
            return made
        known = vars(made) if isinstance(made, SimpleNamespace) else made
        return OpenContainer(self, slot, dict(enumerate(known)) if isinstance(known, list) else known)

    def build_owner(self) -> Any:
        attributes = getattr(super().build_owner(), "__dict__", {})
        if self.is_strict:
            attributes.update({name: strict(value) for name, value in attributes.items()})
        self.turns = 0
        return self.owner

    def run(self, script: Callable[["Trial"], Performed], heartbeat: Heartbeat) -> "Trial":
        batch, steps = self.plan.sizes["B"], self.plan.sizes["T"]
        StrictArray.stretchable = {batch, steps, batch * steps}
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                self.call = heartbeat.enter(self._traced, script)
        except Exception as error:
            self.error = error
        return self

    def _traced(self, script: Callable[["Trial"], Performed]) -> Performed:
        outer = sys.gettrace()
        sys.settrace(self._enter_frame)
        try:
            return script(self)
        except _Stopped:
            raise TimeoutError(f"it was still running after {MOST_LINES:,} lines") from None
        finally:
            sys.settrace(outer)

    def _enter_frame(self, frame: FrameType, event: str, argument: Any) -> Any:
        if _is_library(frame.f_code.co_filename):
            return None
        visits: Counter[int] = Counter()

        def note(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "line":
                self.lines += 1
                self.reached.add((frame.f_code, frame.f_lineno))
                visits[frame.f_lasti] += 1
                if self.lines > MOST_LINES:
                    raise _Stopped
            elif event == "return":
                self.turns = max(self.turns, *visits.values(), 0)
                self.variables = dict(frame.f_locals)
            return note

        return note

    def _places(self) -> list[tuple[FrameType, int]]:
        """The instructions of the user's that were running at the error, outermost first."""
        places, trace = [], self.error.__traceback__ if self.error else None
        while trace:
            places.append((trace.tb_frame, trace.tb_lasti))
            trace = trace.tb_next
        return [(frame, offset) for frame, offset in places if not _is_library(frame.f_code.co_filename)]

    @property
    def progress(self) -> tuple[int, ...]:
        return len(self.reached), self.error is None, *(offset for _, offset in self._places())

    @property
    def suspects(self) -> list[Slot]:
        """The slots whose values the code used before the error, latest first."""
        holders = {id(value): slot for slot, value in self.values.items() if not isinstance(value, int | None)}
        named = {slot.name: slot for slot in self.values}
        found = []
        for frame, offset in reversed(self._places()):
            variables = frame.f_locals
            for name in _names_before(frame.f_code, offset):
                found.append(holders.get(id(variables.get(name))) or named.get(name))
        return [slot for slot in dict.fromkeys(found) if slot]
