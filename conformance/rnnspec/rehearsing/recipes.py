"""A plan gives each parameter a recipe. A stage makes the values, and the calls."""

import copy
import inspect
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from rnnspec.calling.signatures import parameters

WEIGHTS = ("matrix", "bias", "container")
"""The roles of recipes for weights. The others are "input", "state", "target", "gradient", "index" and "setting"."""
MOST_NUMBERS = 2_000_000
Path = tuple[Any, ...]
"""Keys that lead into nested tuples, lists and dicts."""


@dataclass(frozen=True)
class Performed:
    """One call that was made."""

    function: Callable[..., Any]
    arguments: dict[str, Any]
    """By parameter name: the very objects that were passed."""
    result: Any
    made_up: tuple[str, ...]
    """The parameters whose values were invented for this call, and not taken from an earlier one."""


@dataclass(frozen=True)
class Slot:
    """A place for a value: a parameter, or a member of a container."""

    name: str
    parent: "Slot | None" = None
    position: int = 0
    default: str | None = None
    """The name of its default's type, if it has one."""
    annotation: str = ""

    def __hash__(self) -> int:
        """Quicker than hashing each parent."""
        return hash(self.name)

    @property
    def root(self) -> "Slot":
        return self.parent.root if self.parent else self


OWNER, PREPARATION, FORWARD, LOSS, BACKWARD = map(Slot, ("owner", "preparation", "forward", "loss", "backward"))
"""The roots, in the order of their calls. A preparation is such as `reset_state()`; a loss may store the targets."""


@dataclass(frozen=True)
class Array:
    role: str
    axes: tuple[str | int, ...]
    """Lengths, or the letters of a plan's sizes."""
    fill: str = "dense"
    """Or "ids", or "one-hot"."""
    listed: bool = False
    """The first axis is a Python list."""


@dataclass(frozen=True, eq=False)
class Given:
    role: str
    value: Any


@dataclass(frozen=True)
class Size:
    length: str | int
    role: str = "setting"


@dataclass(frozen=True)
class Container:
    role: str
    kind: type | None = None
    """None until the code's use of it tells."""
    keys: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Made:
    """What a function or class of the user's returns. A string names a method of the owner."""

    role: str
    maker: Callable[..., Any] | str


@dataclass(frozen=True)
class Taken:
    """Something from the forward call; or, with a fill, new numbers in its shape."""

    role: str
    path: Path
    fill: str | None = None


@dataclass(frozen=True)
class Omitted:
    role: str = "setting"


Recipe = Array | Given | Size | Container | Made | Taken | Omitted


@dataclass(frozen=True)
class Plan:
    vector: str
    """The axes of one step's values, with n for their width: "Bn", "nB" or "n"."""
    is_sequence: bool
    library: str
    sizes: Mapping[str, int]
    """D for inputs, H for states, O for outputs, B for the batch, T for time, L for layers, and the number of gates."""
    recipes: Mapping[Slot, Recipe] = field(default_factory=dict)

    def length(self, axis: str | int) -> int:
        derived = {"G": self.sizes["gates"] * self.sizes["H"], "J": self.sizes["H"] + self.sizes["D"], "1": 1}
        return axis if isinstance(axis, int) else derived.get(axis) or self.sizes[axis]

    def using(self, recipes: Mapping[Slot, Recipe]) -> "Plan":
        return replace(self, recipes={**self.recipes, **recipes})

    def resized(self, **sizes: int) -> "Plan":
        return replace(self, sizes={**self.sizes, **sizes})


def is_array(value: Any) -> bool:
    return isinstance(getattr(value, "shape", None), tuple) and not isinstance(value, type)


def members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, tuple | list) else []


def parts(value: Any, depth: int, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The value and what is nested in it."""
    yield path, value
    for key, member in members(value)[:40] if depth else ():
        yield from parts(member, depth - 1, (*path, key))


def outline(value: Any) -> Any:
    """Its shape, or those of its members."""
    if is_array(value):
        return tuple(value.shape)
    return [outline(member) for _, member in members(value)] or type(value).__name__


def traces_of(call: Performed, owner: Any) -> dict[str, Any]:
    """Where a later call's values may come from. A path starts here."""
    return {"result": call.result, "arguments": call.arguments, "attributes": getattr(owner, "__dict__", {})}


def follow(path: Path, value: Any) -> Any:
    for key in path:
        value = value[key]
    return value


_known_parameters = lru_cache(256)(parameters)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Reading a signature takes longer than most calls do."""
    return _known_parameters(function.__func__)[1:] if inspect.ismethod(function) else _known_parameters(function)


def slots_of(function: Callable[..., Any], parent: Slot) -> list[Slot]:
    slots = []
    for position, each in enumerate(_parameters(function)):
        default = None if each.default is each.empty else type(each.default).__name__
        annotation = each.annotation.__name__ if type(each.annotation) is type else str(each.annotation)
        slots.append(Slot(each.name, parent, position, default, annotation))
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
