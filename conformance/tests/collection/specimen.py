"""One implementation together with the truth about it."""

from collections.abc import Callable
from dataclasses import dataclass

KINDS = (
    *("transposed", "reshaped", "dropped", "doubled", "negated", "outside", "activation", "overflow", "precision"),
    *("rounding", "state", "steps", "rows", "gates", "slope", "accumulate", "mean", "carry", "mutation", "history"),
    *("aliasing", "shape", "option", "threshold", "other"),
)
STATEFUL = ("mutation", "history", "aliasing")


@dataclass(frozen=True)
class Specimen:
    """`precision` is the highest that a correct one meets (None if rounded). Two faults give a `kind` like "a+b"."""

    name: str
    variant: str
    function: Callable
    precision: str | None = None
    cause: str | None = None
    kind: str | None = None
    stateless: bool = True


def correct(variant, *rows):
    """Rows are (name, precision, function)."""
    return [Specimen(f"{variant}/{name}", variant, function, precision) for name, precision, function in rows]


def faulty(variant, *rows):
    """Rows are (name, kind, cause, function)."""
    return [
        Specimen(f"{variant}/{name}", variant, function, cause=cause, kind=kind, stateless=kind not in STATEFUL)
        for name, kind, cause, function in rows
    ]
