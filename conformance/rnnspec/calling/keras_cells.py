"""Keras cells: layers with `call(inputs, states)`, whose weights exist only once they have been called."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rnnspec.calling.bindings import Binding
from rnnspec.calling.calls import CallMethod, Passing, Step, Store, Variables
from rnnspec.calling.python_subjects import PythonSubject

Built = dict[str, Any]
"""Cells that have their weights, by their sizes. Drawing weights costs Keras a compilation."""


@dataclass(frozen=True)
class BuildAndCall(Step):
    symbol: str
    code: type
    sizes: Passing
    first_call: Passing
    built: Built = field(compare=False)

    def run(self, variables: Variables) -> None:
        arguments = variables.arguments
        inputs = arguments[self.first_call.positional[0]]
        key = str([inputs.shape[-1], *(arguments[size] for size in self.sizes.by_keyword.values())])
        if key not in self.built:
            cell = self.sizes.to(self.code, arguments)
            self.first_call.to(cell, arguments)
            self.built[key] = cell
        variables.cell = self.built[key]

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return [f"cell = {self.symbol}({self.sizes})", f"cell({self.first_call})  # This makes its weights."]


class Assign(Store):
    def run(self, variables: Variables) -> None:
        self.place.get(variables.cell).assign(variables.arguments[self.argument])

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return [f"{self.place}.assign({literals[self.argument]})"]


class KerasCell(PythonSubject):
    built: Built

    def _object_steps(self, binding: Binding, passed: Passing) -> tuple[Step, ...]:
        sizes = Passing(by_keyword={name: binding.variable_of(name) for name in binding.built})
        building = BuildAndCall(self.symbol, self.target, sizes, passed, self.built)
        weights = [Assign(str(place), place, in_module=False) for place in binding.sets]
        return building, *weights, CallMethod("__call__", passed)
