"""A binding says how a function or class takes the spec's arrays, and where it returns them."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import GeneratorType
from typing import Any

from rnnspec.calling.subjects import Arguments, compiled
from rnnspec.cases.abilities import CONVENTIONS, Abilities
from rnnspec.loading.errors import Unloadable
from rnnspec.standard.choices import DTYPES, UsageError, one_of

DECLARED = {
    "dtypes": list,
    "packages": list,
    "compiles": bool,
    "largest": dict,
    "fixed": dict,
    "zeros": dict,
    "network": bool,
}


@dataclass(frozen=True)
class Binding:
    """Every layout is an expression in the spec's arrays and sizes, and in `subjects.VOCABULARY`."""

    variant: str
    family: str
    takes: Mapping[str, str]
    """The layout of each parameter, in order."""
    gives: Mapping[str, str | None]
    """The layout at each place in `result`; None where it is not judged."""
    built: Mapping[str, str] = field(default_factory=dict)
    """For a class, its constructor's parameters."""
    sets: Mapping[str, str] = field(default_factory=dict)
    """For a class, the attributes that hold arrays."""
    method: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    single: bool = False
    """It takes one row at a time."""
    container: str = "arrays"
    dtype: str | None = None
    """The one dtype that it accepts, if it is particular."""

    @property
    def cell(self) -> str:
        return str(self.options.get("cell", "rnn"))

    def with_names(self, names: list[str]) -> Binding:
        """With the code's own names for the parameters, if it has enough of them."""
        return replace(self, takes=dict(zip(names, self.takes.values()))) if len(names) >= len(self.takes) else self

    @property
    def layouts(self) -> dict[str, str]:
        """Everything that is passed, under the name that a snippet gives it."""
        built = {f"{name}_" if name in self.takes else name: layout for name, layout in self.built.items()}
        return {**built, **{f"cell.{path}": layout for path, layout in self.sets.items()}, **self.takes}

    @property
    def used(self) -> set[str]:
        return {name for layout in self.layouts.values() for name in compiled(layout).co_names}

    @cached_property
    def from_forward(self) -> dict[str, str]:
        """The parameters of a backward pass that take something which its forward function returned."""
        return {name: layout for name, layout in self.takes.items() if layout.startswith("from_forward")}

    def describe(self, symbol: str) -> str:
        def listed(layouts: Mapping[str, str]) -> str:
            return ", ".join(name if name == layout else f"{name}={layout}" for name, layout in layouts.items())

        call = f"{symbol}({listed(self.takes)})"
        if self.method:
            held = f" with {listed(self.sets)}" if self.sets else ""
            call = f"{symbol}({listed(self.built)}){held}; {self.method}({listed(self.takes)})"
        gives = ", ".join(layout or "(not judged)" for layout in self.gives.values())
        chosen = "".join(f", {name} {value}" for name, value in self.options.items() if name != "cell")
        return f"{call} -> {gives}; {self.family}, {self.container}{chosen}"


def abilities_of(code: Any, **known: Any) -> Abilities:
    """`known`, with what `code` declares in its `rnnspec` attribute."""
    declared = declarations(code)
    known |= {key: tuple(declared[key]) for key in ("dtypes", "packages") if key in declared}
    known |= {key: declared[key] for key in ("compiles", "largest") if key in declared}
    known["fixed"] = {**known.get("fixed", {}), **declared.get("fixed", {})}
    return Abilities(**known)


def declarations(code: Any) -> dict[str, Any]:
    declared = getattr(code, "rnnspec", None)
    if not isinstance(declared, dict):
        return {}
    try:
        for key, value in declared.items():
            one_of("declaration", key, [*DECLARED, *CONVENTIONS])
            if key in CONVENTIONS:
                one_of(key, str(value), map(str, CONVENTIONS[key]))
            elif not isinstance(value, DECLARED[key]):
                raise UsageError(f"The declaration {key} must be a {DECLARED[key].__name__}.")
        for dtype in declared.get("dtypes", ()):
            one_of("dtype", dtype, DTYPES)
    except UsageError as error:
        raise Unloadable(f"In its attribute rnnspec: {error}") from None
    return declared


def conventions_in(declared: Mapping[str, Any]) -> dict[str, Any]:
    return {name: declared[name] for name in CONVENTIONS if name in declared}


def parameters(code: Any) -> list[inspect.Parameter]:
    try:
        found = inspect.signature(code).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def parameter_names(code: Any) -> tuple[list[str], list[str]]:
    """All of them, and those without a default."""
    every = parameters(code)
    return [each.name for each in every], [each.name for each in every if each.default is each.empty]


def as_if_read(keywords: dict[str, Any]) -> dict[str, Any]:
    """With lists for tuples and new strings, as from a model's file, so that comparing them with `is` shows."""
    return dict(json.loads(json.dumps(keywords)))


def keyword_only(code: Any) -> set[str]:
    return {each.name for each in parameters(code) if each.kind is each.KEYWORD_ONLY}


def invoke(function: Any, arguments: Arguments, by_keyword: set[str], **more: Any) -> Any:
    more |= {name: arguments.pop(name) for name in by_keyword.intersection(arguments)}
    result = function(*arguments.values(), **more)
    return list(result) if isinstance(result, GeneratorType) else result


def is_module(code: Any) -> bool:
    return isinstance(code, type) and any(base.__module__ == "torch.nn.modules.module" for base in code.__mro__)


def method_of(code: Any, name: str | None) -> Any:
    """The function that calling this method runs; with no such method, `code` itself."""
    if is_module(code) and name == "__call__":
        name = "forward"
    # A ScriptModule's class has no `forward`: it keeps its compiled methods apart.
    if is_module(code) and (scripted := getattr(code, "_methods", {}).get(name)):
        return scripted.original_method
    return getattr(code, name or "", code)
