"""What code says about itself: in its attribute `rnnspec`, or in a program's greeting."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from rnnspec.cases.abilities import CONVENTIONS, Abilities
from rnnspec.loading.errors import Unloadable
from rnnspec.standard.case import SIZES
from rnnspec.standard.choices import DTYPES, UsageError, one_of

A_LIST = {"must": "be a list of strings"}
A_BOOL = {"must": "be a bool"}
A_STRING = {"must": "be a string"}
SOME_SIZES = {"must": "map sizes to positive whole numbers"}


@dataclass(frozen=True)
class _Common:
    """The keys that both have."""

    largest: dict[str, int] = field(default_factory=dict, metadata=SOME_SIZES)
    fixed: dict[str, int] = field(default_factory=dict, metadata=SOME_SIZES)
    reset: str | None = field(default=None, metadata=A_STRING)
    update: str | None = field(default=None, metadata=A_STRING)
    padding: str | None = field(default=None, metadata=A_STRING)
    clip_cell: bool | None = field(default=None, metadata=A_BOOL)

    @property
    def conventions(self) -> dict[str, Any]:
        """Those that it states."""
        return {name: getattr(self, name) for name in CONVENTIONS if getattr(self, name) is not None}


@dataclass(frozen=True)
class Declaration(_Common):
    """The attribute `rnnspec` of a function or class."""

    dtypes: tuple[str, ...] = field(default=(), metadata=A_LIST)
    packages: tuple[str, ...] = field(default=(), metadata=A_LIST)
    zeros: dict[str, tuple[str, ...]] = field(default_factory=dict, metadata={"must": "map cells to lists of arrays"})
    compiles: bool = field(default=False, metadata=A_BOOL)
    network: bool = field(default=False, metadata=A_BOOL)
    inference_only: bool = field(default=False, metadata=A_BOOL)

    def applied_to(self, found: Abilities) -> Abilities:
        return replace(
            found,
            dtypes=self.dtypes,
            packages=self.packages or found.packages,
            compiles=self.compiles or found.compiles,
            largest=self.largest,
            fixed={**found.fixed, **self.fixed},
        )


@dataclass(frozen=True)
class Offer(_Common):
    """What a greeting says about one variant."""

    cells: tuple[str, ...] = field(default=(), metadata=A_LIST)
    outputs: tuple[str, ...] = field(default=(), metadata=A_LIST)
    options: tuple[str, ...] = field(default=(), metadata=A_LIST)
    zeros: tuple[str, ...] = field(default=(), metadata=A_LIST)


Declared = TypeVar("Declared", bound=_Common)


def _validated(kind: type[Declared], stated: Mapping[str, Any], owner: str) -> Declared:
    """`owner` begins a message about one key. Keys that `kind` lacks are passed over."""
    import msgspec

    values = {}
    for key in fields(kind):
        if key.name in stated:
            problem = UsageError(f"{owner} {key.name} must {key.metadata['must']}.")
            try:
                value = values[key.name] = msgspec.convert(stated[key.name], key.type)
            except msgspec.ValidationError:
                raise problem from None
            if key.metadata == SOME_SIZES and min(value.values(), default=1) < 1:
                raise problem
    declared = kind(**values)
    each_one_of("size", [*declared.largest, *declared.fixed], SIZES)
    for name, value in declared.conventions.items():
        one_of(name, str(value), map(str, CONVENTIONS[name]))
    return declared


def each_one_of(kind: str, given: Iterable[object], known: Iterable[str]) -> None:
    names = list(known)
    for each in given:
        one_of(kind, each, names)


def stated_by(code: Any) -> dict[str, Any]:
    """Its attribute `rnnspec`, as it is written."""
    stated = getattr(code, "rnnspec", None)
    return dict(stated) if isinstance(stated, dict) else {}


def declaration_of(code: Any) -> Declaration:
    if not (stated := stated_by(code)):
        return Declaration()
    try:
        each_one_of("declaration", stated, [key.name for key in fields(Declaration)])
        declared = _validated(Declaration, stated, "The declaration")
        each_one_of("dtype", declared.dtypes, DTYPES)
    except UsageError as error:
        raise Unloadable(f"In its attribute rnnspec: {error}") from None
    return declared


def offer_of(stated: Mapping[str, Any]) -> Offer:
    return _validated(Offer, stated, "The greeting's")
