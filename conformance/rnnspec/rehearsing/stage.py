"""A stage follows a plan: it makes the values, and the calls."""

import copy
import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from rnnspec.calling.signatures import parameters
from rnnspec.rehearsing.names import role_of
from rnnspec.rehearsing.recipes import (
    MOST_NUMBERS,
    OWNER,
    PREPARATION,
    Array,
    Container,
    Given,
    Made,
    Omitted,
    Plan,
    Recipe,
    Size,
    Slot,
    Taken,
    follow,
)


@dataclass(frozen=True)
class Performed:
    """One call that was made."""

    function: Callable[..., Any]
    arguments: dict[str, Any]
    """By parameter name: the very objects that were passed."""
    result: Any
    made_up: tuple[str, ...]
    """The parameters whose values were invented for this call, and not taken from an earlier one."""


def traces_of(call: Performed, owner: Any) -> dict[str, Any]:
    """Where a later call's values may come from. A path starts here."""
    return {"result": call.result, "arguments": call.arguments, "attributes": getattr(owner, "__dict__", {})}


@lru_cache(256)
def _known_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """A constructor may look sizes up in its `**kwargs`, or hand them on to that of its base class."""
    own = parameters(function)
    code = getattr(getattr(function, "__init__", None), "__code__", None)
    if not isinstance(function, type) or not code or not code.co_flags & inspect.CO_VARKEYWORDS:
        return own
    keys = [key for key in code.co_consts if isinstance(key, str) and key.isidentifier() and role_of(key) == "size"]
    looked_up = [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY) for key in keys]
    names = {each.name for each in own}
    further = {each.name: each for each in (*_known_parameters(function.__mro__[1]), *looked_up)}
    # It may pass some of them itself, so each can be left out.
    optional = [each.replace(default=None) if each.default is each.empty else each for each in further.values()]
    return own + [each for each in optional if each.name not in names]


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Reading a signature takes longer than most calls do."""
    return _known_parameters(function.__func__)[1:] if inspect.ismethod(function) else _known_parameters(function)


def slots_of(function: Callable[..., Any], parent: Slot) -> list[Slot]:
    slots, names = [], tuple(each.name for each in _parameters(function))
    for position, each in enumerate(_parameters(function)):
        default = None if each.default is each.empty else type(each.default).__name__
        annotation = each.annotation.__name__ if type(each.annotation) is type else str(each.annotation)
        slots.append(Slot(each.name, parent, position, default, annotation, names))
    return slots


def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    unnamed = [each.name for each in _parameters(function) if each.kind is each.POSITIONAL_ONLY]
    named = {name: value for name, value in arguments.items() if name not in unnamed}
    return function(*(arguments[name] for name in unnamed if name in arguments), **named)


class Stage:
    def __init__(self, plan: Plan, seed: int, owner: Any = None) -> None:
        self.plan, self.owner = plan, owner
        self.random = np.random.default_rng(seed)
        self.values: dict[Slot, Any] = {}
        """What each slot was given."""
        self.kept: dict[Slot, Any] = {}
        """Values from an earlier call, which take the place of recipes."""
        self.earlier: dict[str, Any] = {}

    def recipe(self, slot: Slot) -> Recipe:
        return self.plan.recipes[slot]

    def build_owner(self) -> Any:
        self.owner = self.make(OWNER)
        self.make(PREPARATION)
        return self.owner

    def perform(
        self, function: Callable[..., Any], root: Slot, before: Callable[[dict[str, Any]], Any] = len
    ) -> Performed:
        arguments = self._arguments(function, root)
        reused = {slot.name for slot in self.values if slot.parent == root and self._is_reused(slot)}
        before(arguments)
        made_up = tuple(name for name in arguments if name not in reused)
        return Performed(function, arguments, _call(function, arguments), made_up)

    def _is_reused(self, slot: Slot) -> bool:
        recipe = self.recipe(slot)
        if slot in self.kept or (isinstance(recipe, Taken) and recipe.fill is None):
            return True
        return any(self._is_reused(member) for member in self.values if member.parent == slot)

    def _arguments(self, function: Callable[..., Any], parent: Slot) -> dict[str, Any]:
        values = {slot: self.make(slot) for slot in slots_of(function, parent)}
        return {slot.name: value for slot, value in values.items() if not isinstance(self.recipe(slot), Omitted)}

    def make(self, slot: Slot) -> Any:
        self.values[slot] = self.kept[slot] if slot in self.kept else self._follow_recipe(slot)
        return self.values[slot]

    def _follow_recipe(self, slot: Slot) -> Any:
        match self.recipe(slot):
            case Array(role, axes, fill, listed):
                return self._array(role, axes, fill, listed)
            case Given(_, value):
                return copy.deepcopy(value)
            case Size(length):
                return self.plan.length(length)
            case Container() as container:
                return self.container(slot, container)
            case Made(_, maker):
                function = getattr(self.owner, maker) if isinstance(maker, str) else maker
                return _call(function, self._arguments(function, slot))
            case Taken(_, path, fill):
                value = follow(path, self.earlier)
                return self._like(value, fill) if fill else value
        return None

    def container(self, slot: Slot, recipe: Container) -> Any:
        made = {key: self.make(Slot(str(key), slot, position)) for position, key in enumerate(recipe.keys)}
        if recipe.kind in (tuple, list):
            return recipe.kind(made.values())
        return SimpleNamespace(**made) if recipe.kind is SimpleNamespace else made

    def _like(self, value: Any, fill: str) -> Any:
        if isinstance(value, dict):
            return {key: self._like(member, fill) for key, member in value.items()}
        if isinstance(value, tuple | list):
            made = [self._like(member, fill) for member in value]
            return made if isinstance(value, list) else tuple(made)
        return self._array("gradient", tuple(np.shape(value)), fill, listed=False)

    def _array(self, role: str, axes: tuple[str | int, ...], fill: str, listed: bool) -> Any:
        shape = tuple(map(self.plan.length, axes))
        if math.prod(shape) > MOST_NUMBERS:
            raise ValueError(f"an array of shape {shape} is too large to try")
        numbers: Any = self.random.uniform(-1, 1, shape)
        if fill == "ids":
            # So few that they repeat, and that any vocabulary has them.
            count = min(3, self.plan.sizes["O" if role == "target" else "D"])
            numbers = self.random.permutation(math.prod(shape) + count)[count:].reshape(shape) % count
        elif fill == "one-hot" and shape:
            widths = [at for at, length in enumerate(shape) if length not in (1, *map(self.plan.length, "BT"))]
            classes = widths[-1] if widths else -1
            numbers = (numbers == numbers.max(classes, keepdims=True)).astype(float)
        return [self.convert(row) for row in numbers] if listed else self.convert(numbers)

    def convert(self, numbers: Any) -> Any:
        if self.plan.library == "lists" or not numbers.ndim:
            return numbers.tolist()
        if self.plan.library == "numpy":
            return numbers
        tensor = sys.modules["torch"].tensor(numbers)
        return tensor.float() if tensor.is_floating_point() and self.plan.library == "torch" else tensor
