"""The one description of how Python code is called on a case. It is run, and it is written out as a snippet."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import GeneratorType
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import is_jax_array, is_tensor
from rnnspec.calling.layouts import FromForward, Layout
from rnnspec.calling.places import CELL, FROM_FORWARD, Place
from rnnspec.calling.signatures import is_autograd_function, is_module

Arguments = dict[str, Any]
LONGEST_COPY = 50
"""A list or dict that is longer than this is no second copy of an object's weights."""


@dataclass(slots=True)
class Variables:
    """Those of a call that is running. A snippet has the same ones."""

    arguments: Arguments
    dtype: str
    cell: Any = None
    result: Any = None
    from_forward: Any = None
    tracked: dict[str, Any] = field(default_factory=dict)


class Step(ABC):
    @abstractmethod
    def run(self, variables: Variables) -> None: ...

    @abstractmethod
    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        """`literals` has the code that makes each argument."""


@dataclass(frozen=True)
class Call:
    arguments: Mapping[str, Layout]
    """Each array that is passed, under its variable's name."""
    steps: tuple[Step, ...]
    outputs: Mapping[Place, Layout]
    """Where the last step leaves the outputs."""
    records_graph: bool | None = None
    """Whether torch records operations for autograd; None leaves that as it is."""

    def run(self, arguments: Arguments, dtype: str) -> Any:
        variables = Variables(dict(arguments), dtype)
        if self.records_graph is None:
            return self._run_steps(variables)
        import torch

        with torch.set_grad_enabled(self.records_graph):
            return self._run_steps(variables)

    def _run_steps(self, variables: Variables) -> Any:
        for step in self.steps:
            step.run(variables)
        return variables.result

    def write(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        stored = {step.argument for step in self.steps if isinstance(step, Store)}
        assignments = [f"{name} = {code}" for name, code in literals.items() if name not in stored]
        lines = [line for step in self.steps for line in step.lines(literals, dtype)]
        if self.records_graph is False:
            lines = ["with torch.no_grad():", *(f"    {line}" for line in lines)]
        return [*assignments, *lines]


def as_if_read(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """With lists for tuples and new strings, as from a model's file, so that comparing them with `is` shows."""
    return dict(json.loads(json.dumps(keywords))) if keywords else {}


@dataclass(frozen=True)
class Passing:
    """What stands between a call's brackets."""

    positional: tuple[str, ...] = ()
    """Variables."""
    by_keyword: Mapping[str, str] = field(default_factory=dict)
    """The variable for each keyword."""
    options: Mapping[str, Any] = field(default_factory=dict)

    def to(self, function: Any, arguments: Arguments) -> Any:
        keywords = as_if_read(self.options)
        for keyword, variable in self.by_keyword.items():
            keywords[keyword] = arguments[variable]
        result = function(*[arguments[variable] for variable in self.positional], **keywords)
        return list(result) if isinstance(result, GeneratorType) else result

    def __str__(self) -> str:
        by_keyword = [f"{keyword}={variable}" for keyword, variable in self.by_keyword.items()]
        options = [f"{keyword}={value!r}" for keyword, value in self.options.items()]
        return ", ".join([*self.positional, *by_keyword, *options])


def passing(names: Mapping[str, Any], keyword_only: set[str], options: Mapping[str, Any]) -> Passing:
    """Of variables that have their parameters' names."""
    positional = tuple(name for name in names if name not in keyword_only)
    return Passing(positional, {name: name for name in names if name in keyword_only}, options)


@dataclass(frozen=True)
class CallFunction(Step):
    symbol: str
    function: Any
    passing: Passing

    def run(self, variables: Variables) -> None:
        variables.result = self.passing.to(self.function, variables.arguments)

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return [f"result = {self.symbol}({self.passing})"]


def call_function(symbol: str, code: Any, passed: Passing) -> CallFunction:
    if is_autograd_function(code):
        return CallFunction(f"{symbol}.apply", code.apply, passed)
    return CallFunction(symbol, code, passed)


@dataclass(frozen=True)
class CallMethod(Step):
    method: str
    passing: Passing

    def run(self, variables: Variables) -> None:
        variables.result = self.passing.to(getattr(variables.cell, self.method), variables.arguments)

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        callee = CELL if self.method == "__call__" else CELL.attribute(self.method)
        return [f"result = {callee}({self.passing})"]


@dataclass(frozen=True)
class Build(Step):
    symbol: str
    code: type
    passing: Passing
    reusable: bool
    """The next call may have the same object."""
    objects: dict[str, Any] = field(default_factory=dict)
    """The last that was built, for each dtype."""

    def run(self, variables: Variables) -> None:
        if not self.reusable or variables.dtype not in self.objects:
            cell = self.passing.to(self.code, variables.arguments)
            if is_module(self.code):
                import torch

                cell.eval().to(getattr(torch, variables.dtype))
            self.objects[variables.dtype] = cell
        variables.cell = self.objects[variables.dtype]

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        made_ready = f".eval().to(torch.{dtype})" if is_module(self.code) else ""
        return [f"cell = {self.symbol}({self.passing}){made_ready}"]


@dataclass(frozen=True)
class Store(Step):
    """Puts an array in an attribute of the object."""

    argument: str
    place: Place
    in_module: bool

    def run(self, variables: Variables) -> None:
        old, new = self.place.get(variables.cell), variables.arguments[self.argument]
        if is_tensor(old) and is_tensor(new):
            old.data = new
            variables.arguments[self.argument] = old
            return
        self.place.put(variables.cell, new)
        if isinstance(old, np.ndarray) or is_jax_array(old):
            _repoint(getattr(variables.cell, "__dict__", {}), old, new)

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        target = self.place.attribute("data") if self.in_module else self.place
        return [f"{target} = {literals[self.argument]}"]


def _repoint(attributes: dict[str, Any], old: Array, new: Any) -> None:
    """An object may hold its arrays a second time, in a list for its optimiser, say."""
    for name, each in attributes.items():
        if type(each) in (list, tuple) and len(each) < LONGEST_COPY and any(item is old for item in each):
            attributes[name] = type(each)(new if item is old else item for item in each)
        elif type(each) is dict and len(each) < LONGEST_COPY:
            each.update({key: new for key, item in each.items() if item is old})


@dataclass(frozen=True)
class ReadBack(Step):
    """Follows the result with the attributes in which the object keeps its state."""

    places: tuple[Place, ...]

    def run(self, variables: Variables) -> None:
        variables.result = (variables.result, *(place.get(variables.cell) for place in self.places))

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return [f"result = result, {', '.join(map(str, self.places))}"]


@dataclass(frozen=True)
class HandOver(Step):
    """Gives a backward pass what its forward function has just returned."""

    taken: Mapping[str, FromForward]

    def run(self, variables: Variables) -> None:
        variables.from_forward = variables.result
        # A forward function that is a stub leaves its backward pass to show whether it is one too.
        returned = {FROM_FORWARD.root: [None] if variables.result is None else variables.result}
        for name, layout in self.taken.items():
            variables.arguments[name] = layout.apply(returned)

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return [f"{FROM_FORWARD} = result", *(f"{name} = {layout}" for name, layout in self.taken.items())]


class PairWithForward(Step):
    """Follows a backward pass's gradients with what its forward function returned."""

    def run(self, variables: Variables) -> None:
        if variables.result is not None:
            variables.result = variables.result, variables.from_forward

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return [f"result = result, {FROM_FORWARD}"]
