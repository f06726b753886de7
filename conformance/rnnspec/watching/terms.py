"""What one unit of a cell computes, as a sum of products. Layouts, joins and splits leave no trace in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rnnspec.recording.graph import Node

MOST_TERMS = 48


class TooLong(Exception):
    """It is nothing like a cell."""


@dataclass(frozen=True)
class Atom:
    label: Hashable
    """Two atoms of a kind are the same number if their labels are equal."""
    name: str = field(default="", compare=False)
    node: Node | None = field(default=None, compare=False)


class State(Atom):
    """The unit's own value at the step before."""


class Drive(Atom):
    """A row of weights times the input."""


@dataclass(frozen=True)
class Offset(Atom):
    """An element of a weight: a bias, or an entry of a table of embeddings."""

    is_entry: bool = field(default=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Applied(Atom):
    arguments: tuple[Sum, ...]


class Recall(Applied):
    """A row of weights times a vector that comes from the state. The argument is this unit's element of that."""


class Function(Applied):
    """Its label is the function's name."""


Factors = tuple[Atom, ...]


def _unordered(factors: Factors) -> Hashable:
    return frozenset(Counter(factors).items())


@dataclass(frozen=True, eq=False)
class Sum:
    terms: dict[Factors, float]
    node: Node | None = None
    """Where the code made it."""

    @cached_property
    def _key(self) -> frozenset[tuple[Hashable, float]]:
        return frozenset((_unordered(factors), coefficient) for factors, coefficient in self.terms.items())

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Sum) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __add__(self, other: Sum) -> Sum:
        return _collected([*self.terms.items(), *other.terms.items()])

    def __sub__(self, other: Sum) -> Sum:
        return self + number(-1) * other

    def __mul__(self, other: Sum) -> Sum:
        return _collected((a + b, x * y) for a, x in self.terms.items() for b, y in other.terms.items())

    def at(self, node: Node) -> Sum:
        return Sum(self.terms, node)

    def atoms(self) -> Iterator[Atom]:
        """At any depth, each after those that it is made from."""
        for atom in dict.fromkeys(atom for factors in self.terms for atom in factors):
            for argument in atom.arguments if isinstance(atom, Applied) else ():
                yield from argument.atoms()
            yield atom


States = Mapping[State, Sum]
"""A unit's new states, by the atom that stands for each one's old value. The first is the one that is recalled."""


def atoms_in(states: States) -> list[Atom]:
    return list(dict.fromkeys(atom for total in states.values() for atom in total.atoms()))


def _collected(terms: Iterable[tuple[Factors, float]]) -> Sum:
    total: dict[Factors, float] = {}
    spellings: dict[Hashable, Factors] = {}
    for factors, coefficient in terms:
        factors = spellings.setdefault(_unordered(factors), factors)
        total[factors] = round(total.get(factors, 0.0) + coefficient, 9)
    if len(total) > MOST_TERMS:
        raise TooLong
    return Sum({factors: coefficient for factors, coefficient in total.items() if coefficient})


def number(value: float) -> Sum:
    return _collected([((), value)])


def alone(atom: Atom) -> Sum:
    return Sum({(atom,): 1.0})


def function(kind: str, *arguments: Sum, name: str = "", node: Node | None = None) -> Sum:
    """tanh and the sigmoid of a negated sum are written with the sum itself, so that each has one form."""
    if kind in ("tanh", "sigmoid") and arguments[0].terms and max(arguments[0].terms.values()) < 0:
        return number(kind == "sigmoid") - function(kind, number(-1) * arguments[0], name=name, node=node)
    return alone(Function(kind, name, node, arguments=arguments))
