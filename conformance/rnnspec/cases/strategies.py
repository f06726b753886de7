"""The Hypothesis strategies that rules draw their recipes from.

They are built of booleans alone. Into every other kind of draw Hypothesis mixes constants from whatever local modules
are imported, and it caches those in a folder.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy

from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.recipes import Changes, Example, Recipe
from rnnspec.cases.regimes import Regime
from rnnspec.standard.case import Sizes

Item = TypeVar("Item")
BIT = st.booleans()
SEEDS = range(16)
SMALL = range(2, 6)
"""Sizes of 1 are left to the rules about shapes, so that a fault there is not blamed on every rule."""
RUNGS = (1, 2, 3, 9, 33)
"""The sizes that Hypothesis tries in place of a larger one."""


@dataclass(frozen=True)
class Plan:
    """What a rule is tried on: `examples` always, and then up to `draws` recipes from `strategy`."""

    examples: Sequence[Example]
    strategy: SearchStrategy[Recipe]
    draws: int = 3


Planner = Callable[[CaseMaker], Plan]


def _any(draw: DrawFn, items: Sequence[Item]) -> Item:
    bits, number = (len(items) - 1).bit_length(), 0
    for _ in range(bits):
        number = 2 * number + draw(BIT)
    return items[(number * len(items)) >> bits]


def _mostly_last(draw: DrawFn, items: Sequence[Item]) -> Item:
    """The last half of the time. The position is a count of bits, so Hypothesis can lower it a step at a time."""
    last = len(items) - 1
    count = sum(draw(BIT) for _ in range(2 * last - 1))
    return items[min(count, last)]


@st.composite
def one_of(draw: DrawFn, items: Sequence[Item]) -> Item:
    return _any(draw, items)


@st.composite
def subsets(draw: DrawFn, items: Sequence[Item]) -> list[Item]:
    return [item for item in items if draw(BIT)]


def sizes(maker: CaseMaker, usual: Sequence[int] = SMALL, **others: Sequence[int]) -> dict[str, Sequence[int]]:
    """The values that each size of the variant may take: `usual`, unless it is named."""
    return {size: others.get(size, usual) for size in maker.subject.variant.largest}


@st.composite
def recipes(
    draw: DrawFn, like: Recipe, sizes: Mapping[str, Sequence[int]], options: SearchStrategy[Changes] | None = None
) -> Recipe:
    """Recipes that are `like` one, with drawn options, sizes and seed."""
    return replace(
        like,
        options=like.options if options is None else draw(options),
        sizes={size: _any(draw, values) for size, values in sizes.items()},
        seed=_any(draw, SEEDS),
    )


def small(
    *regimes: Regime,
    calls: int = 8,
    always: Sequence[Sizes] = ({},),
    steps: Sequence[int] = SMALL,
    options: Changes | None = None,
) -> Planner:
    """The plan of most rules: these kinds of numbers at the sizes in `always`, and at a few drawn ones."""
    like = Recipe(regimes, calls, options=options or {})

    def plan(maker: CaseMaker) -> Plan:
        examples = [replace(like, sizes=each) for each in maker.some(always)]
        return Plan(examples, recipes(like, sizes(maker, T=steps)))

    return plan


@st.composite
def no_larger_than(draw: DrawFn, recipe: Recipe, resize: bool) -> Recipe:
    """Recipes with some of this one's options, and sizes up to its own. Most keep most, so that a fault stays."""
    options = {name: value for name, value in recipe.options.items() if _any(draw, [False, True, True, True])}
    if "activations" in options and "direction" not in options:
        options["activations"] = options["activations"][:1]  # There is one set for each direction.
    if "layers" in options:
        options["layers"] = _mostly_last(draw, range(2, options["layers"] + 1))
    smaller = {}
    for size, value in recipe.sizes.items():
        lower = [rung for rung in RUNGS if rung < value] if resize else []
        smaller[size] = _mostly_last(draw, [*lower, value])
    return replace(recipe, options=options, sizes=smaller)
