"""Refuses a name that is not one of those on offer."""

import difflib
from collections.abc import Iterable

DTYPES = ("float64", "float32", "float16", "bfloat16")
PROFILES = ("quick", "default", "thorough")


class UsageError(ValueError):
    """The request itself is wrong. The message says how."""


def one_of(kind: str, given: object, known: Iterable[str]) -> None:
    names = list(known)
    if given not in names:
        nearest = difflib.get_close_matches(str(given), names, n=1, cutoff=0.4)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {', '.join(names)}."
        raise UsageError(f"Unknown {kind} {given!r}. {hint}")
