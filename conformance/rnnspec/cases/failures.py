"""How a case went wrong."""

from dataclasses import dataclass

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array
from rnnspec.cases.recipes import Recipe
from rnnspec.standard.case import Case


@dataclass(eq=False)
class Broken(Exception):
    """A rule was broken by one call of a case."""

    kind: str
    """`value`, `shape`, `raise`, `stub` or `fatal`; or `property` if it is the rule's own statement that fails."""
    message: str
    case: Case
    index: int
    error: BaseException | None = None
    output: str | None = None
    got: Array | None = None
    expected: Ball | None = None
    before: tuple[Case, ...] = ()
    after: tuple[Case, ...] = ()
    """Calls that must come before and after this one to show the failure."""
    changed: str | None = None
    """The argument that the call changed."""
    gave_others: bool = False
    """One output is None, and others are not."""
    recipe: Recipe | None = None
    """What makes cases like the one that failed, where a rule found it."""
