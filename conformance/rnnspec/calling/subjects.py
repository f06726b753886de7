"""A subject: one implementation of one variant, ready to be called on cases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling import containers
from rnnspec.calling.calls import Arguments
from rnnspec.calling.layouts import GateOrder, Inverse, Layout
from rnnspec.calling.places import Place
from rnnspec.calling.refusals import lacks_output
from rnnspec.cases.abilities import Interface
from rnnspec.loading.errors import is_deliberate
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.standard.case import Case, shape_of

__all__ = ["Arguments", "Reader", "Subject", "Unfinished", "Unreadable"]


class Unreadable(Exception):
    """The result does not hold an output in the right shape."""


class Unfinished(Exception):
    """The result, or an output in it, is None."""

    def __init__(self, message: str, gave_others: bool = False) -> None:
        super().__init__(message)
        self.gave_others = gave_others


@dataclass(eq=False)
class Subject(Interface, ABC):
    symbol: str
    description: str
    heartbeat: Heartbeat
    names: Mapping[str, str] = field(default_factory=dict)
    """The implementation's own name for each of the spec's arrays, where it differs."""
    notes: tuple[str, ...] = ()
    has_standard_binding: bool = True
    gate_order: GateOrder | None = None
    """The order in which the code is given its packed gates, if its binding chooses one."""

    @abstractmethod
    def arguments(self, case: Case, saved: Mapping[str, Array], precision: Precision) -> Iterator[Arguments]:
        """For each call of the case, what the implementation gets, still as NumPy arrays."""

    @abstractmethod
    def converter(self, case: Case, precision: Precision) -> Callable[[Array], Any]:
        """Makes the implementation's own copy of an array."""

    @abstractmethod
    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any: ...

    @abstractmethod
    def places(self, case: Case) -> Mapping[Place, Layout]:
        """Where the result has outputs, and their layout there. A place may hold part of one, or several."""

    @abstractmethod
    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        """Lines that call the implementation, given code for each argument, and leave the outcome in `result`."""

    def name_of_output(self, place: Place, case: Case) -> str | None:
        """The implementation's own name for what the result holds at one of `places`, if it has one."""
        return None

    def refuses(self, error: BaseException | None, rule: str = "") -> bool:
        """Whether `error`, on a smallest case, means that an option is unsupported. Frameworks say so in many ways."""
        if error is None or lacks_output(error, self.abilities.outputs):
            return False
        return bool(self.abilities.dtypes or self.abilities.packages) or is_deliberate(error)

    def reader(self, case: Case) -> "Reader":
        return Reader(self, case)


class Reader:
    """Takes the outputs out of results, and puts them back in the spec's layout."""

    def __init__(self, subject: Subject, case: Case) -> None:
        self.layouts = subject.places(case)
        names = dict.fromkeys(name for layout in self.layouts.values() for name in layout.arrays)
        self.output_shapes = {name: shape_of(subject.variant.operand(name), case.sizes, case.options) for name in names}
        self.inverse = Inverse(self.layouts.values(), self.output_shapes, case.sizes)
        self.shapes = {place: positions.shape for place, positions in zip(self.layouts, self.inverse.positions)}
        """What each place should have."""

    def _name_at(self, place: Place) -> str:
        return " and ".join(self.layouts[place].arrays)

    def read(self, result: Any) -> list[Array]:
        if result is None or result is ...:
            raise Unfinished(f"It returns {result}.")
        found: list[Array] = []
        for place, shape in self.shapes.items():
            try:
                value = place.get(result)
                if value is None:
                    raise Unfinished(f"It returns None for {self._name_at(place)}.", gave_others=bool(found))
                array = containers.to_array(value)
            except (LookupError, TypeError, ValueError):
                raise Unreadable(
                    f"{place} should be {self._name_at(place)}, of shape {shape}, but the result is {_outline(result)}."
                ) from None
            if array.shape != shape:
                raise Unreadable(f"{place} has shape {array.shape}; {self._name_at(place)} should have shape {shape}.")
            found.append(array)
        return found

    def assemble(self, reads: list[list[Array]]) -> dict[str, Array]:
        return self.inverse.apply(reads)


def _outline(result: Any) -> str:
    kind = type(result).__name__
    if isinstance(result, dict):
        return f"a {kind} with the keys {', '.join(map(str, list(result)[:12]))}"
    return f"a {kind} of length {len(result)}" if isinstance(result, tuple | list) else f"of type {kind}"
