"""A binding says how a function or class takes the spec's arrays, and where it returns them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from rnnspec.calling.layouts import DictOf, FromForward, Layout, arrays_in
from rnnspec.calling.places import Place
from rnnspec.standard.pages import PLAIN

Gives = Mapping[Place, Layout | None]
"""The layout at each place in the result; None where it is not judged."""


class Family(Enum):
    """Whose convention a binding is."""

    SPEC = "the variant's signature"
    OWN_PAGE = "the page's names"
    CS231N = "CS231n"
    COURSERA = "Coursera"
    D2L = "d2l"
    UNBATCHED = "unbatched step"
    NAME_TUTORIAL = "name tutorial"
    TORCH = "torch.nn"
    KERAS = "Keras"
    COURSE_CLASS = "course class"
    PROBED = "found by probing"


@dataclass(frozen=True)
class Binding:
    variant: str
    family: Family
    takes: Mapping[str, Layout]
    """The layout of each parameter, in order."""
    gives: Gives = field(default_factory=dict)
    built: Mapping[str, Layout] = field(default_factory=dict)
    """For a class, its constructor's parameters."""
    sets: Mapping[Place, Layout] = field(default_factory=dict)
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
        return str(self.options.get("cell", PLAIN))

    def with_names(self, names: list[str]) -> Binding:
        """With the code's own names for the parameters, if it has enough of them."""
        if len(names) < len(self.takes):
            return self
        return replace(self, takes=dict(zip(names, self.takes.values())))

    def with_options(self, **options: Any) -> Binding:
        return replace(self, options={**self.options, **options})

    def with_inputs_rewritten(self, rule: Callable[[Layout], Layout | None]) -> Binding:
        return replace(
            self,
            takes={name: layout.rewritten(rule) for name, layout in self.takes.items()},
            built={name: layout.rewritten(rule) for name, layout in self.built.items()},
            sets={place: layout.rewritten(rule) for place, layout in self.sets.items()},
        )

    def variable_of(self, constructor_parameter: str) -> str:
        """Its name in a snippet, which the method's parameters may not have too."""
        return f"{constructor_parameter}_" if constructor_parameter in self.takes else constructor_parameter

    @property
    def layouts(self) -> dict[str, Layout]:
        """Everything that is passed, under the name that a snippet gives it."""
        built = {self.variable_of(name): layout for name, layout in self.built.items()}
        sets = {str(place): layout for place, layout in self.sets.items()}
        return {**built, **sets, **self.takes}

    @property
    def outputs(self) -> dict[Place, Layout]:
        return {place: layout for place, layout in self.gives.items() if layout}

    @property
    def used(self) -> set[str]:
        return arrays_in(self.layouts.values())

    @property
    def from_forward(self) -> dict[str, FromForward]:
        """The parameters of a backward pass that take something which its forward function returned."""
        return {name: layout for name, layout in self.takes.items() if isinstance(layout, FromForward)}

    def entries(self) -> Iterator[tuple[str, Layout]]:
        """What is passed, by the code's own names. Those of a dict are its keys."""
        sets = ((place.path, layout) for place, layout in self.sets.items())
        for name, layout in (*self.built.items(), *sets, *self.takes.items()):
            if isinstance(layout, DictOf):
                yield from zip(layout.keys, layout.items)
            else:
                yield name, layout

    def describe_call(self, symbol: str) -> str:
        if not self.method:
            return f"{symbol}({_listed(self.takes)})"
        attributes = _listed({place.path: layout for place, layout in self.sets.items()})
        stored = f" with {attributes}" if attributes else ""
        return f"{symbol}({_listed(self.built)}){stored}; {self.method}({_listed(self.takes)})"

    def describe(self, symbol: str) -> str:
        gives = ", ".join(str(layout or "(not judged)") for layout in self.gives.values())
        chosen = "".join(f", {name} {value}" for name, value in self.options.items() if name != "cell")
        return f"{self.describe_call(symbol)} -> {gives}; {self.family.value}, {self.container}{chosen}"


def _listed(layouts: Mapping[str, Layout]) -> str:
    return ", ".join(name if name == str(layout) else f"{name}={layout}" for name, layout in layouts.items())


def options_for(cell: str) -> dict[str, Any]:
    return {} if cell == PLAIN else {"cell": cell}
