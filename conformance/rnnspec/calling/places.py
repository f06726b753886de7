"""A place: the way to something inside a result, an argument or an object, as in `result[1][0]`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Key:
    key: int | str

    def get(self, holder: Any) -> Any:
        return holder[self.key]

    def __str__(self) -> str:
        return f"[{self.key!r}]"


@dataclass(frozen=True)
class Attribute:
    name: str

    def get(self, holder: Any) -> Any:
        return getattr(holder, self.name)

    def __str__(self) -> str:
        return f".{self.name}"


@dataclass(frozen=True)
class AfterFirst:
    """All but the first along axis 0 or 1, where a sequence of states begins with the initial one."""

    axis: int

    def get(self, holder: Any) -> Any:
        return holder[:, 1:] if self.axis else holder[1:]

    def __str__(self) -> str:
        return "[:, 1:]" if self.axis else "[1:]"


Move = Key | Attribute | AfterFirst


@dataclass(frozen=True)
class Place:
    root: str
    """The variable that it starts from in a snippet."""
    moves: tuple[Move, ...] = ()

    def then(self, *moves: Move) -> Place:
        return Place(self.root, (*self.moves, *moves))

    def at(self, key: int | str) -> Place:
        return self.then(Key(key))

    def attribute(self, name: str) -> Place:
        return self.then(Attribute(name))

    def under(self, outer: Place) -> Place:
        """The same place, once its root has been put at `outer`."""
        return outer.then(*self.moves)

    def get(self, root: Any) -> Any:
        for move in self.moves:
            root = move.get(root)
        return root

    def put(self, root: Any, value: Any) -> None:
        holder = replace(self, moves=self.moves[:-1]).get(root)
        match self.moves[-1]:
            case Attribute(name):
                setattr(holder, name, value)
            case Key(key):
                holder[key] = value

    def is_within(self, outer: Place) -> bool:
        return self.moves[: len(outer.moves)] == outer.moves

    @property
    def skips_first(self) -> bool:
        return any(isinstance(move, AfterFirst) for move in self.moves)

    @property
    def whole(self) -> Place:
        """With the initial state that it skips."""
        return replace(self, moves=tuple(move for move in self.moves if not isinstance(move, AfterFirst)))

    @property
    def words(self) -> list[str]:
        """The attributes and keys on the way: `i2h` and `bias`."""
        named = (move for move in self.moves if not isinstance(move, AfterFirst))
        return [move.name if isinstance(move, Attribute) else str(move.key) for move in named]

    @property
    def path(self) -> str:
        """Of an attribute: as the object's own code spells it after `self.`."""
        return self.words[0] + "".join(map(str, self.moves[1:]))

    def __str__(self) -> str:
        return self.root + "".join(map(str, self.moves))


RESULT = Place("result")
CELL = Place("cell")
"""The object that a class builds."""
FROM_FORWARD = Place("from_forward")
"""What a backward pass's forward function returned."""


def attribute_path(dotted: str) -> Place:
    """The place of a parameter that torch names `layers.0.weight`."""
    return CELL.then(*(Key(int(word)) if word.isdigit() else Attribute(word) for word in dotted.split(".")))
