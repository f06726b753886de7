"""A layout: how code wants one of the spec's arrays, or several, arranged.

A layout only moves elements. None of it is arithmetic, so a fault cannot hide in one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import Fields
from rnnspec.calling.places import Attribute, Key, Place
from rnnspec.standard.cells import gradient_of

Values = Mapping[str, Any]
"""The spec's arrays and sizes, by name."""
Shape = tuple[int, ...]
GateOrder = str
"""A letter for each gate, as in `ifog`."""


class Layout(ABC):
    @abstractmethod
    def apply(self, values: Values) -> Any: ...

    @abstractmethod
    def __str__(self) -> str: ...

    @property
    def parts(self) -> tuple[Layout, ...]:
        return ()

    def with_parts(self, parts: tuple[Layout, ...]) -> Layout:
        return self

    def nodes(self) -> Iterator[Layout]:
        yield self
        for part in self.parts:
            yield from part.nodes()

    def has(self, kind: type[Layout]) -> bool:
        return any(isinstance(node, kind) for node in self.nodes())

    @cached_property
    def arrays(self) -> tuple[str, ...]:
        """The names of the spec's arrays in it."""
        return tuple(dict.fromkeys(node.name for node in self.nodes() if isinstance(node, Named)))

    def rewritten(self, rule: Callable[[Layout], Layout | None]) -> Layout:
        """With each outermost node for which `rule` has a replacement replaced."""
        return rule(self) or self.with_parts(tuple(part.rewritten(rule) for part in self.parts))

    def renamed(self, rename: Callable[[str], str]) -> Layout:
        return self.rewritten(lambda node: Named(rename(node.name)) if isinstance(node, Named) else None)

    @property
    def gradient(self) -> Layout:
        """A gradient is laid out as its array is."""
        return self.renamed(gradient_of)

    def leaves(self, place: Place) -> Iterator[tuple[Place, Layout]]:
        """Each single array in it, and where that is when the whole is at `place`."""
        yield place, self


@dataclass(frozen=True)
class _LookedUp(Layout):
    name: str

    def apply(self, values: Values) -> Any:
        return values[self.name]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Named(_LookedUp):
    """One of the spec's arrays, as it is."""


@dataclass(frozen=True)
class Size(_LookedUp):
    """One of the case's sizes, such as H."""


@dataclass(frozen=True)
class Constant(Layout):
    value: bool | int | str

    def apply(self, values: Values) -> Any:
        return self.value

    def __str__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class FromForward(Layout):
    """Something that the forward function returned, such as its cache."""

    place: Place

    def apply(self, values: Values) -> Any:
        return self.place.get(values[self.place.root])

    def __str__(self) -> str:
        return str(self.place)


@dataclass(frozen=True)
class _OfOne(Layout):
    of: Layout

    @property
    def parts(self) -> tuple[Layout, ...]:
        return (self.of,)

    def with_parts(self, parts: tuple[Layout, ...]) -> Layout:
        return replace(self, of=parts[0])


@dataclass(frozen=True)
class Transposed(_OfOne):
    def apply(self, values: Values) -> Any:
        return self.of.apply(values).T

    def __str__(self) -> str:
        return f"{self.of}.T"


@dataclass(frozen=True)
class Swapped(_OfOne):
    first: int = 0
    second: int = 1

    def apply(self, values: Values) -> Any:
        return self.of.apply(values).swapaxes(self.first, self.second)

    def __str__(self) -> str:
        return f"{self.of}.swapaxes({self.first}, {self.second})"


@dataclass(frozen=True)
class OneRow(_OfOne):
    """A batch of one, without its batch axis."""

    def apply(self, values: Values) -> Any:
        return self.of.apply(values)[..., 0, :]

    def __str__(self) -> str:
        return f"row({self.of})"


@dataclass(frozen=True)
class AddedAxis(_OfOne):
    axis: int
    """0 makes a row of a vector, and 1 a column."""

    def apply(self, values: Values) -> Any:
        array = self.of.apply(values)
        return array[:, None] if self.axis else array[None]

    def __str__(self) -> str:
        return f"{self.of}[:, None]" if self.axis else f"{self.of}[None]"


@dataclass(frozen=True)
class OnlyUnit(_OfOne):
    """The final state of one layer in one direction, without the axis that counts those."""

    def apply(self, values: Values) -> Any:
        return self.of.apply(values)[0]

    def __str__(self) -> str:
        return f"{self.of}[0]"


@dataclass(frozen=True)
class StepsJoined(_OfOne):
    """The rows of every step, one after another."""

    width: str | None = None
    """The name of the last axis's size, if a convention gives it one."""

    def apply(self, values: Values) -> Any:
        array = self.of.apply(values)
        return array.reshape(-1, array.shape[-1])

    def __str__(self) -> str:
        return f"{self.of}.reshape(-1, {self.width or f'{self.of}.shape[-1]'})"


@dataclass(frozen=True)
class StateFirst(_OfOne):
    """A matrix over the input and the state, with the state's columns moved to the front."""

    def apply(self, values: Values) -> Any:
        return np.roll(self.of.apply(values), -values["D"], axis=1)

    def __str__(self) -> str:
        return f"join({self.of}[:, D:], {self.of}[:, :D])"


@dataclass(frozen=True)
class Gates(_OfOne):
    """The blocks of some gates, in a chosen order."""

    chosen: GateOrder
    among: GateOrder
    """All of the cell's, in the spec's order."""

    def apply(self, values: Values) -> Any:
        array = self.of.apply(values)
        blocks = array.reshape(len(self.among), -1, *array.shape[1:])
        return np.concatenate([blocks[self.among.index(gate)] for gate in self.chosen])

    def __str__(self) -> str:
        return f"gates({self.of}, {self.chosen!r})"


@dataclass(frozen=True)
class _OfMany(Layout):
    items: tuple[Layout, ...]

    @property
    def parts(self) -> tuple[Layout, ...]:
        return self.items

    def with_parts(self, parts: tuple[Layout, ...]) -> Layout:
        return replace(self, items=parts)

    def _applied(self, values: Values) -> list[Any]:
        return [item.apply(values) for item in self.items]

    def _listed(self) -> str:
        return ", ".join(map(str, self.items))


@dataclass(frozen=True)
class Joined(_OfMany):
    """Side by side, along the last axis."""

    def apply(self, values: Values) -> Any:
        return np.concatenate(self._applied(values), -1)

    def __str__(self) -> str:
        return f"join({self._listed()})"


@dataclass(frozen=True)
class Stacked(_OfMany):
    """Along a new first axis."""

    def apply(self, values: Values) -> Any:
        return np.array(self._applied(values))

    def __str__(self) -> str:
        return f"stack({self._listed()})"


@dataclass(frozen=True)
class _InOrder(_OfMany):
    def leaves(self, place: Place) -> Iterator[tuple[Place, Layout]]:
        for at, item in enumerate(self.items):
            yield from item.leaves(place.at(at))


@dataclass(frozen=True)
class TupleOf(_InOrder):
    def apply(self, values: Values) -> Any:
        return tuple(self._applied(values))

    def __str__(self) -> str:
        return f"({self._listed()},)" if len(self.items) == 1 else f"({self._listed()})"


@dataclass(frozen=True)
class ListOf(_InOrder):
    def apply(self, values: Values) -> Any:
        return self._applied(values)

    def __str__(self) -> str:
        return f"[{self._listed()}]"


@dataclass(frozen=True)
class DictOf(_OfMany):
    keys: tuple[str, ...]
    as_fields: bool = False
    """It is an object with these attributes."""

    def apply(self, values: Values) -> Any:
        entries = zip(self.keys, self._applied(values))
        return Fields(entries) if self.as_fields else dict(entries)

    def leaves(self, place: Place) -> Iterator[tuple[Place, Layout]]:
        for key, item in zip(self.keys, self.items):
            yield from item.leaves(place.then(Attribute(key) if self.as_fields else Key(key)))

    def __str__(self) -> str:
        entries = "{" + ", ".join(f"{key!r}: {item}" for key, item in zip(self.keys, self.items)) + "}"
        return f"Fields({entries})" if self.as_fields else entries


def dict_of(entries: Mapping[str, Layout], as_fields: bool = False) -> DictOf:
    return DictOf(tuple(entries.values()), tuple(entries), as_fields)


def arrays_in(layouts: Iterable[Layout | None]) -> set[str]:
    return {name for layout in layouts if layout for name in layout.arrays}


class Inverse:
    """Undoes layouts. Applying them to their elements' own positions tells where each element belongs."""

    def __init__(self, layouts: Iterable[Layout], shapes: Mapping[str, Shape], sizes: Values) -> None:
        self.shapes = shapes
        self.spans: dict[str, slice] = {}
        self.length = 0
        numbered = dict(sizes)
        for name, shape in shapes.items():
            start, self.length = self.length, self.length + prod(shape)
            self.spans[name] = slice(start, self.length)
            numbered[name] = np.arange(start, self.length).reshape(shape)
        self.positions = [layout.apply(numbered) for layout in layouts]

    def apply(self, calls: list[list[Array]]) -> dict[str, Array]:
        """From what each call has in each layout, the spec's arrays, with one entry for each call."""
        flat = np.full((len(calls), self.length), np.nan)
        for positions, values in zip(self.positions, zip(*calls)):
            flat[:, positions.ravel()] = np.reshape(values, (len(calls), -1))
        return {name: flat[:, span].reshape(len(calls), *self.shapes[name]) for name, span in self.spans.items()}
