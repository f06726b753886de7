"""A plan gives each parameter a recipe for its value."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from types import CodeType
from typing import Any

from rnnspec.loading.errors import is_library

WEIGHTS = ("matrix", "bias", "container")
"""The roles of recipes for weights. The others are "input", "state", "target", "gradient", "index" and "setting"."""
LETTERS = "abcdefg"
"""The vocabulary, where the code has none of its own."""
MOST_NUMBERS = 2_000_000
Path = tuple[Any, ...]
"""Keys that lead into nested tuples, lists, dicts and instances of the user's classes."""


@dataclass(frozen=True)
class Slot:
    """A place for a value: a parameter, or a member of a container."""

    name: str
    parent: "Slot | None" = None
    position: int = 0
    default: str | None = None
    """The name of its default's type, if it has one."""
    annotation: str = ""
    siblings: tuple[str, ...] = field(default=(), compare=False)
    """The names of all the function's parameters."""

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
    steps_are_columns: bool = False
    """A sequence is first tried as one matrix, with a column for each step."""

    def length(self, axis: str | int) -> int:
        derived = {"G": self.sizes["gates"] * self.sizes["H"], "J": self.sizes["H"] + self.sizes["D"], "1": 1}
        return axis if isinstance(axis, int) else derived.get(axis) or self.sizes[axis]

    def using(self, recipes: Mapping[Slot, Recipe]) -> "Plan":
        return replace(self, recipes={**self.recipes, **recipes})

    def resized(self, **sizes: int) -> "Plan":
        return replace(self, sizes={**self.sizes, **sizes})


def is_array(value: Any) -> bool:
    return isinstance(getattr(value, "shape", None), tuple) and not isinstance(value, type)


@cache
def _has_own_methods(kind: type) -> bool:
    codes = [getattr(each, "__code__", None) for base in kind.__mro__ for each in vars(base).values()]
    return any(isinstance(code, CodeType) and not is_library(code.co_filename) for code in codes)


def is_own_class(value: Any) -> bool:
    return isinstance(value, type) and _has_own_methods(value)


def members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, tuple | list):
        return list(enumerate(value))
    return list(getattr(value, "__dict__", {}).items()) if is_own_class(type(value)) else []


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


def follow(path: Path, value: Any) -> Any:
    for key in path:
        value = value[key] if isinstance(value, dict) or isinstance(key, int) else vars(value)[key]
    return value
