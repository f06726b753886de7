"""A subject: one implementation of one variant, ready to be called on cases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling import containers
from rnnspec.calling.refusals import lacks_output
from rnnspec.cases.abilities import Interface
from rnnspec.loading.errors import is_deliberate
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.standard.case import Case, shape_of
from rnnspec.standard.catalogue import gate_orders

Arguments = dict[str, Any]


class Unreadable(Exception):
    """The result does not hold an output in the right shape."""


class Unfinished(Exception):
    """The result, or an output in it, is None."""

    def __init__(self, message: str, gave_others: bool = False) -> None:
        super().__init__(message)
        self.gave_others = gave_others


def _gates(array: Array, order: str) -> Array:
    usual = next(gates for gates in gate_orders().values() if order[0] in gates)
    blocks = np.split(array, len(usual))
    return np.concatenate([blocks[usual.index(gate)] for gate in order])


VOCABULARY = {
    "Fields": containers.Fields,
    "gates": _gates,
    "join": lambda *arrays: np.concatenate(arrays, -1),
    "row": lambda array: array[..., 0, :],
    "zeros": lambda *shape: np.zeros(shape),
}
"""What a layout may use besides NumPy's indexing. None of it is arithmetic."""


@cache
def compiled(expression: str) -> Any:
    return compile(expression, "<binding>", "eval")


def evaluate(expression: str, names: Mapping[str, Any]) -> Any:
    return eval(compiled(expression), VOCABULARY, names)


@dataclass(eq=False)
class Subject(Interface, ABC):
    symbol: str
    description: str
    heartbeat: Heartbeat
    names: Mapping[str, str] = field(default_factory=dict)
    """The implementation's own name for each of the spec's arrays, where it differs."""
    notes: tuple[str, ...] = ()

    @abstractmethod
    def arguments(self, case: Case, saved: Mapping[str, Array], precision: Precision) -> Iterator[Arguments]:
        """For each call of the case, what the implementation gets, still as NumPy arrays."""

    @abstractmethod
    def converter(self, case: Case, precision: Precision) -> Callable[[Array], Any]:
        """Makes the implementation's own copy of an array."""

    @abstractmethod
    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any: ...

    @abstractmethod
    def places(self, case: Case) -> Mapping[str, str]:
        """Where each output is, as an expression in `result`, and its layout there, as one in the spec's name."""

    @abstractmethod
    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        """Lines that call the implementation, given code for each argument, and leave the outcome in `result`."""

    def refuses(self, error: BaseException | None, rule: str = "") -> bool:
        """Whether `error`, on a smallest case, means that an option is unsupported. Frameworks say so in many ways."""
        if error is None or lacks_output(error, self.abilities.outputs):
            return False
        return bool(self.abilities.dtypes or self.abilities.packages) or is_deliberate(error)

    def output_of(self, layout: str) -> str:
        return next(str(name) for name in compiled(layout).co_names if name in self.variant.named("output", "saved"))

    def reader(self, case: Case) -> "Reader":
        return Reader(self, case)


class Reader:
    """Takes the outputs out of results, and puts them back in the spec's layout."""

    def __init__(self, subject: Subject, case: Case) -> None:
        self.slots = []
        for place, layout in subject.places(case).items():
            name = subject.output_of(layout)
            shape = shape_of(subject.variant.operand(name), case.sizes, case.options)
            # A layout only moves elements, so applying it to their positions tells how to undo it.
            positions = evaluate(layout, {**case.sizes, name: np.arange(np.prod(shape)).reshape(shape)})
            self.slots.append((place, compiled(place), name, shape, positions))

    def read(self, result: Any) -> list[Array]:
        if result is None or result is ...:
            raise Unfinished(f"It returns {result}.")
        found: list[Array] = []
        for place, code, name, _, positions in self.slots:
            try:
                value = eval(code, {"result": result})
                if value is None:
                    raise Unfinished(f"It returns None for {name}.", gave_others=bool(found))
                array = containers.to_array(value)
            except (LookupError, TypeError, ValueError):
                raise Unreadable(
                    f"{place} should be {name}, of shape {positions.shape}, but the result is {_outline(result)}."
                ) from None
            if array.shape != positions.shape:
                raise Unreadable(f"{place} has shape {array.shape}; {name} should have shape {positions.shape}.")
            found.append(array)
        return found

    def assemble(self, reads: list[list[Array]]) -> dict[str, Array]:
        outputs = {}
        for (_, _, name, shape, positions), values in zip(self.slots, zip(*reads)):
            flat = np.empty((len(reads), positions.size))
            flat[:, positions.ravel()] = np.reshape(values, flat.shape)
            outputs[name] = flat.reshape(len(reads), *shape)
        return outputs


def _outline(result: Any) -> str:
    kind = type(result).__name__
    if isinstance(result, dict):
        return f"a {kind} with the keys {', '.join(map(str, list(result)[:12]))}"
    return f"a {kind} of length {len(result)}" if isinstance(result, tuple | list) else f"of type {kind}"
