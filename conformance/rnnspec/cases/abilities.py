"""What a subject can be asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rnnspec.standard.options import Options
from rnnspec.standard.variants import Variant

OPTION_RULES = (
    *("reset", "relu", "reverse", "bidirectional", "stack", "lengths", "batch-first", "clip", "activations"),
    *("omitted-state", "omitted-biases"),
)
CONVENTIONS = {
    "reset": ("after", "before"),
    "update": ("keeps-old", "takes-new"),
    "padding": ("zero", "previous", "unspecified"),
    "clip_cell": (False, True),
}


@dataclass(frozen=True)
class Abilities:
    """What a subject can be asked, and what it needs."""

    outputs: tuple[str, ...]
    options: tuple[str, ...] = ()
    """The rules of the options that it may offer."""
    parts: tuple[str, ...] = ()
    zeros: tuple[str, ...] = ()
    fixed: Mapping[str, int] = field(default_factory=dict)
    largest: Mapping[str, int] = field(default_factory=dict)
    dtypes: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    lists: bool = False
    autograd: bool = False
    compiles: bool = False
    external: bool = False


@dataclass(eq=False)
class Interface:
    """All that is needed to make cases for a subject."""

    variant: Variant
    options: Options
    abilities: Abilities
