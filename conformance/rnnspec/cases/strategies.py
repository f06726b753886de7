"""The Hypothesis strategies that rules draw their recipes from.

They are built of booleans alone. Into every other kind of draw Hypothesis mixes constants from whatever local modules
are imported, and it caches those in a folder.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.recipes import Changes, Example, Recipe
from rnnspec.cases.regimes import Regime
from rnnspec.standard.case import Sizes

Item = TypeVar("Item")
SEED_BITS = 4
SMALL = range(2, 6)
"""Sizes of 1 are left to the rules about shapes, so that a fault there is not blamed on every rule."""
RUNGS = (1, 2, 3, 5, 9, 17, 65)
"""The sizes that Hypothesis tries in place of a larger one."""


@dataclass(frozen=True)
class Plan:
    """What a rule is tried on: `examples` always, and then up to `draws` recipes from `strategy`."""

    examples: Sequence[Example]
    strategy: SearchStrategy[Recipe]
    draws: int = 3


Planner = Callable[[CaseMaker], Plan]


def _from_bits(bits: tuple[bool, ...]) -> int:
    return sum(bit << place for place, bit in enumerate(reversed(bits)))


@cache
def _number(bits: int) -> SearchStrategy[int]:
    return st.tuples(*(st.booleans() for _ in range(bits))).map(_from_bits)


def one_of(items: Sequence[Item]) -> SearchStrategy[Item]:
    """Shrinks towards the first."""
    bits = (len(items) - 1).bit_length()
    return _number(bits).map(lambda number: items[number * len(items) >> bits])


@cache
def _size(values: tuple[int, ...]) -> SearchStrategy[int]:
    return one_of(values)


def _mostly_last(items: Sequence[Item]) -> SearchStrategy[Item]:
    """The last at least half of the time. Shrinks towards the first."""
    bits = (len(items) - 2).bit_length() + 1 if len(items) > 1 else 0
    return _number(bits).map(lambda number: items[min(number, len(items) - 1)])


def by_name(strategies: Mapping[str, SearchStrategy[Item]]) -> SearchStrategy[dict[str, Item]]:
    return st.tuples(*strategies.values()).map(lambda values: dict(zip(strategies, values)))


def subsets(items: Sequence[Item]) -> SearchStrategy[list[Item]]:
    """Shrinks towards none."""
    kept = st.tuples(*(st.booleans() for _ in items))
    return kept.map(lambda flags: [item for item, flag in zip(items, flags) if flag])


def sizes(maker: CaseMaker, usual: Sequence[int] = SMALL, **others: Sequence[int]) -> SearchStrategy[Sizes]:
    """Each size of the variant is one of `usual`, unless it is named."""
    return by_name({size: _size(tuple(others.get(size, usual))) for size in maker.subject.variant.largest})


def recipes(
    like: Recipe, sizes: SearchStrategy[Sizes], options: SearchStrategy[Changes] | None = None
) -> SearchStrategy[Recipe]:
    """Recipes that are `like` one, but for what is drawn and the seed."""
    drawn = st.tuples(st.just(like.options) if options is None else options, sizes, _number(SEED_BITS))
    return drawn.map(lambda each: replace(like, options=each[0], sizes=each[1], seed=each[2]))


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


def no_larger_than(recipe: Recipe, *, resize: bool) -> SearchStrategy[Recipe]:
    """Recipes with some of this one's options, and sizes up to its own. Most keep most, so that a fault stays."""

    def size(value: int) -> SearchStrategy[int]:
        lower = [rung for rung in RUNGS if rung < value] if resize else []
        return _mostly_last([*lower, value])

    def rebuilt(drawn: tuple[dict[str, bool], Sizes]) -> Recipe:
        kept = {name: value for name, value in recipe.options.items() if drawn[0][name]}
        if "activations" in kept and "direction" not in kept:
            kept["activations"] = kept["activations"][:1]  # There is one set for each direction.
        return replace(recipe, options=kept, sizes=drawn[1])

    keeps = by_name({name: one_of([False, True, True, True]) for name in recipe.options})
    return st.tuples(keeps, by_name({name: size(value) for name, value in recipe.sizes.items()})).map(rebuilt)
