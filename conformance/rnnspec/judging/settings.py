"""What a user can choose about a check."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

from rnnspec.standard import pages
from rnnspec.standard.choices import DTYPES, PROFILES, UsageError, one_of


@dataclass(frozen=True)
class Settings:
    variant: str | None = None
    dtype: str | None = None
    seed: int = 0
    profile: str = "default"
    timeout: float = 30.0
    activation_error: float = 0.0
    require: Sequence[str] = ()
    """Rules that must run. Without this, one that the implementation does not support is only listed."""
    spec: str | None = None
    """The absolute path of a page with the user's own cell."""
    rules: tuple[str, ...] | None = None
    """Run only these rules."""
    known: Sequence[str] = ()
    """The rules that known failures name. When one fails, the rules that it blocks are still run."""

    def __post_init__(self) -> None:
        if self.spec is not None:
            object.__setattr__(self, "spec", os.path.abspath(self.spec))
        with pages.including(self.spec):
            if self.variant is not None:
                one_of("variant", self.variant, pages.variants())
        if self.dtype is not None:
            one_of("dtype", self.dtype, DTYPES)
        one_of("profile", self.profile, PROFILES)
        for rule in (*self.require, *(self.rules or ())):
            one_of("rule", rule, pages.rules())
        if type(self.seed) is not int or self.seed < 0:
            raise UsageError(f"The seed must be a whole number, 0 or more, not {self.seed!r}.")
        if type(self.timeout) not in (int, float) or not 0 < self.timeout < math.inf:
            raise UsageError(f"The timeout must be a positive number of seconds, not {self.timeout!r}.")
        if type(self.activation_error) not in (int, float) or not 0 <= self.activation_error <= 0.05:
            raise UsageError(
                f"The activation error must be a number from 0 to 0.05, not {self.activation_error!r}. "
                "Beyond that, right cannot be told from wrong."
            )
