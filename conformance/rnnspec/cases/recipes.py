"""A recipe is one example to Hypothesis, and a batch of cases once NumPy has filled in its numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rnnspec.cases.regimes import Regime
from rnnspec.standard.case import Case, Sizes

Changes = Mapping[str, Any]
"""The fields of `Options` that differ from the subject's own."""


@dataclass(frozen=True)
class Recipe:
    regimes: tuple[Regime, ...] = field(hash=False)
    calls: int
    """For each regime."""
    sizes: Sizes = field(default_factory=dict, hash=False)
    """Those that are left out are small, all different, and none of them 1."""
    options: Changes = field(default_factory=dict, hash=False)
    part: str = ""
    """A part of the variant to ask for, besides those that the subject always has."""
    loss_on: str | None = None
    """The one upstream gradient that is not zero, if there is only one."""
    filler: float | None = None
    """What stands in the input past a row's length, in place of ordinary numbers."""
    seed: int = 0


Example = Recipe | Case
"""A case that a page publishes has its numbers already."""
