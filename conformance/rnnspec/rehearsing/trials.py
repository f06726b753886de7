"""Runs a plan once, and notes how far the code got."""

import builtins
import dis
import math
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, cached_property
from types import CodeType, FrameType, SimpleNamespace
from typing import Any

import numpy as np

from rnnspec.loading.errors import is_library
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.loading.patches import replaced
from rnnspec.rehearsing.names import says
from rnnspec.rehearsing.options import Options
from rnnspec.rehearsing.probes import OpenContainer, StrictArray, strict
from rnnspec.rehearsing.recipes import FORWARD, Array, Container, Plan, Recipe, Size, Slot, parts
from rnnspec.rehearsing.stage import Performed, Stage

MOST_LINES = 60_000
"""A call that runs more is a training loop."""


@cache
def _is_library(file: str) -> bool:
    """The methods that `dataclass` writes are in "<string>"."""
    return is_library(file) or file == "<string>"


class _Stopped(BaseException):
    """It passes through the user's `except Exception`."""


def _no_descriptors() -> AbstractContextManager[None]:
    """A size may be tried where a file's name was meant, and `open(3)` would take over a pipe of ours."""
    usual = builtins.open

    def refusing(file: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(file, int) and not _is_library(sys._getframe(1).f_code.co_filename):
            raise TypeError("it needs the name of a file")
        return usual(file, *arguments, **options)

    return replaced(builtins, "open", refusing)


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
        self.error: Exception | None = None
        self.misfits: dict[Slot, str] = {}
        """The slots whose own values were in the operation that failed, with the role that each may need."""
        self.lines = 0
        self.phase = 0
        """Making the owner, making the arguments and calling are phases. `reached` and `turns` are of the latest."""
        self.reached: set[tuple[CodeType, int]] = set()
        self.turns = 0
        """Of the longest loop."""
        self.variables: dict[str, Any] = {}
        """Of the function that returned last."""

    def recipe(self, slot: Slot) -> Recipe:
        if slot not in self.plan.recipes:
            self.plan = self.plan.using({slot: self.options.usual(slot, self.plan)[0]})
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
        return self.owner

    def perform(self, function: Callable[..., Any], root: Slot, before: Callable[..., Any] = len) -> Performed:
        def begin_call(arguments: dict[str, Any]) -> None:
            arrays = [slot for slot in self.values if isinstance(self.recipe(slot), Array) and root == FORWARD]
            StrictArray.roles = {id(self.values[slot]): self.recipe(slot).role for slot in arrays}
            self._next_phase()

        self._next_phase()
        return super().perform(function, root, begin_call)

    def _next_phase(self) -> None:
        self.phase += 1
        self.reached.clear()
        self.turns = 0

    def run(self, script: Callable[["Trial"], None], heartbeat: Heartbeat) -> "Trial":
        batch, steps = self.plan.sizes["B"], self.plan.sizes["T"]
        StrictArray.stretchable, StrictArray.roles, StrictArray.misfits = {batch, steps, batch * steps}, {}, {}
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), _no_descriptors():
                heartbeat.enter(self._traced, script)
        except Exception as error:
            self.error = error
            failed = StrictArray.misfits
            self.misfits = {slot: failed[id(value)] for slot, value in self.values.items() if id(value) in failed}
        return self

    def _traced(self, script: Callable[["Trial"], None]) -> None:
        outer = sys.gettrace()
        sys.settrace(self._enter_frame)
        try:
            script(self)
        except _Stopped:
            raise TimeoutError(f"it was still running after {MOST_LINES:,} lines") from None
        except (SystemExit, MemoryError) as error:
            # Code may well exit on a wrong shape, and that must not end the search.
            raise RuntimeError(f"it stops with {type(error).__name__}").with_traceback(error.__traceback__) from None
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

    @cached_property
    def cost(self) -> int:
        """In small trials. A clock would not do, since the search must repeat."""
        if self.lines > MOST_LINES:
            return 250
        held = [*self.values.values(), getattr(self.owner, "__dict__", {})]
        numbers = sum(math.prod(part.shape) for _, part in parts(held, depth=2) if isinstance(part, np.ndarray))
        return 1 + self.lines // 2000 + min(numbers // 100_000, 5)

    def _places(self) -> list[tuple[FrameType, int]]:
        """The instructions of the user's that were running at the error, outermost first."""
        places, trace = [], self.error.__traceback__ if self.error else None
        while trace:
            places.append((trace.tb_frame, trace.tb_lasti))
            trace = trace.tb_next
        return [(frame, offset) for frame, offset in places if not _is_library(frame.f_code.co_filename)]

    @cached_property
    def progress(self) -> tuple[int, int, int, bool, list[int]]:
        """Code that asks a container for more weights has got further, even if their shapes are still wrong."""
        containers = [each for each in self.plan.recipes.values() if isinstance(each, Container)]
        learnt = sum(len(each.keys) for each in containers if each.role == "container")
        return self.phase, learnt, len(self.reached), self.error is None, [offset for _, offset in self._places()]

    @property
    def letters(self) -> set[str | int]:
        """The sizes that its values depend on."""
        recipes = [self.plan.recipes[slot] for slot in self.values]
        axes = {axis for recipe in recipes if isinstance(recipe, Array) for axis in recipe.axes}
        return axes | {recipe.length for recipe in recipes if isinstance(recipe, Size)}

    @property
    def is_unprepared(self) -> bool:
        """The code may have missed something that another method makes."""
        return self.phase > 0 and says("NoneType|has no attribute", str(self.error))

    @property
    def suspects(self) -> list[Slot]:
        """The slots whose values the code used before the error, latest first."""
        holders = {id(value): slot for slot, value in self.values.items() if not isinstance(value, int | None)}
        named = {slot.name: slot for slot in self.values if slot.parent}
        found = []
        for frame, offset in reversed(self._places()):
            variables = frame.f_locals
            for name in _names_before(frame.f_code, offset):
                found.append(holders.get(id(variables.get(name))) or named.get(name))
        return [slot for slot in dict.fromkeys(found) if slot]
