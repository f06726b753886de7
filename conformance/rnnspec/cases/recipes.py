"""The Hypothesis strategy behind the generated cases: it draws sizes and choices, and NumPy fills in the numbers."""

from dataclasses import dataclass
from functools import cache

import hypothesis
from hypothesis import strategies as st


@dataclass(frozen=True)
class Recipe:
    sizes: tuple[int, ...]
    """One for each size in a variant's table, from 1 to 8."""
    choices: int
    """Bits that choose among options."""


def _number(bits: int) -> st.SearchStrategy[int]:
    # Hypothesis mixes constants from imported modules into every kind of draw but booleans.
    return st.tuples(*[st.booleans()] * bits).map(lambda drawn: sum(bit << at for at, bit in enumerate(drawn)))


@cache
def recipes(seed: int, count: int) -> list[Recipe]:
    drawn: list[Recipe] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(_number(15), _number(12))
    def draw(sizes: int, choices: int) -> None:
        drawn.append(Recipe(tuple(1 + (sizes >> at & 7) for at in range(0, 15, 3)), choices))

    draw()
    return drawn
