"""Makes a failing case small and its numbers simple, so that a person can check it by hand.

Hypothesis shrinks the recipe: its options, and its sizes in coarse steps. The numbers are filled in by NumPy and so are
out of its sight. They are shrunk here, which includes dropping the rows, steps and units that play no part.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.recipes import Example, Recipe
from rnnspec.cases.search import search
from rnnspec.cases.strategies import Plan, no_larger_than
from rnnspec.standard.case import Case

ATTEMPTS = 400
NUMBERS = 4_000_000
NEW_SHAPES = 6
"""For a subject that compiles each one."""
DRAWS, CALLS = 30, 4
"""How many smaller recipes Hypothesis may draw in search of one that fails, and the calls in each."""


class _Spent(Exception):
    """Enough effort has gone into this case."""


class _Shrinker:
    def __init__(self, holds: Callable[[Case], None], case: Case, broken: Broken, maker: CaseMaker) -> None:
        self.holds, self.case, self.broken, self.maker = holds, case, broken, maker
        self.attempts, self.shapes = ATTEMPTS, NEW_SHAPES
        self.numbers = NUMBERS // (4 if maker.subject.abilities.external else 1)

    def _fails_alike(self, case: Case) -> Broken | None:
        self.attempts -= 1
        self.numbers -= len(case) * (case.elements + 200 * case.sizes.get("T", 1))
        if self.attempts < 0 or self.numbers < 0:
            raise _Spent
        if self.maker.sparing and (case.sizes, case.options) != (self.case.sizes, self.case.options):
            self.shapes -= 1
            if self.shapes < 0:
                return None
        try:
            self.holds(case)
        except Broken as broken:
            if broken.kind == "fatal":
                self.attempts = 0
                raise _Spent from None
            if (broken.kind, type(broken.error)) == (self.broken.kind, type(self.broken.error)):
                return broken
        return None

    def accepts(self, case: Case) -> bool:
        if broken := self._fails_alike(case):
            self.case, self.broken = case, broken
        return broken is not None

    def recipe(self, recipe: Recipe) -> None:
        """Hypothesis's turn. It has an allowance of numbers to itself."""
        failures: dict[Example, tuple[Case, Broken]] = {}

        def fails(example: Example) -> bool:
            if self.numbers > 0:
                case = self.maker.made(example)
                with suppress(_Spent):
                    if broken := self._fails_alike(case):
                        failures[example] = case, broken
            return example in failures

        strategy = no_larger_than(replace(recipe, calls=min(recipe.calls, CALLS)), resize=not self.maker.sparing)
        allowance = self.numbers
        self.numbers //= 4
        smallest = search(Plan([], strategy, DRAWS), fails, recipe.seed, shrinks=True)
        self.numbers = allowance
        if smallest is not None:
            self.case, self.broken = failures[smallest]

    def one_call(self) -> bool:
        case = self.case
        likeliest = min(self.broken.index, len(case) - 1)
        return any(self.accepts(case.call(index)) for index in dict.fromkeys([likeliest, *range(len(case))]))

    def size(self, size: str) -> None:
        def keeps(indices: range | list[int]) -> bool:
            smaller = self.case.keep(size, indices)
            return 0 not in (smaller.options.lengths or ()) and self.accepts(smaller)

        fits, length = self.maker.smallest(size) - 1, self.case.sizes[size]
        if fits or length == 1:
            return
        if keeps([0]) or keeps([length - 1]):
            return
        fits = 1
        while fits + 1 < (length := self.case.sizes[size]):
            middle = min(2 * fits, (fits + length) // 2)
            if not (keeps(range(middle)) or keeps(range(length - middle, length))):
                fits = middle
        for dropped in reversed(range(length if 2 < length <= 8 else 0)):
            if self.case.sizes[size] > 1:
                keeps([index for index in range(self.case.sizes[size]) if index != dropped])

    def put(self, name: str, values: Array) -> bool:
        values = self.maker.precision.round(values) + 0.0
        same = np.array_equal(values, self.case.arrays[name], equal_nan=True)
        return same or self.accepts(self.case.changed({name: values}))

    def whole(self, name: str) -> None:
        values = self.case.arrays[name]
        if not self.put(name, np.zeros_like(values)) and values.size <= 4 and not self.put(name, np.sign(values) ** 2):
            self.put(name, np.sign(values))

    def zeros(self, name: str, positions: Array) -> None:
        values = self.case.arrays[name].copy()
        values.flat[positions] = 0
        if len(positions) and not self.put(name, values) and len(positions) > 1:
            for half in np.array_split(positions, 2):
                self.zeros(name, half)

    def simple(self, name: str, position: int) -> None:
        values = self.case.arrays[name].copy()
        for number in _simpler(values.flat[position]):
            values.flat[position] = number
            if self.put(name, values):
                return


def _simpler(number: float) -> Iterator[float]:
    """Numbers that are short in decimal and exact in binary, simplest first."""
    if np.isfinite(number):
        sign, size = np.sign(number), abs(number)
        yield from dict.fromkeys([1, sign, 2 * sign, sign / 2])
        if size >= 3:
            tens = (sign * power for power in (10, 100, 1000) if power < size)
            yield from (*tens, float(f"{number:.1g}"), float(f"{number:.2g}"), round(number))
        yield from (sign * 2.0 ** np.round(np.log2(size)), *(round(number * n) / n for n in (2, 4, 16, 256)))


def shrink(holds: Callable[[Case], None], case: Case, broken: Broken, maker: CaseMaker) -> Broken:
    shrinker = _Shrinker(holds, case, broken, maker)
    if broken.recipe:
        shrinker.recipe(broken.recipe)
    with suppress(_Spent):
        if shrinker.one_call():
            _reduce(shrinker)
    return shrinker.broken


def _reduce(shrinker: _Shrinker) -> None:
    for _ in range(2):
        for size in sorted(shrinker.case.sizes, key=shrinker.case.sizes.__getitem__):
            shrinker.size(size)
        for name in reversed(list(shrinker.case.arrays)):
            shrinker.whole(name)
        for name in shrinker.case.arrays:
            shrinker.zeros(name, np.flatnonzero(shrinker.case.arrays[name]))
    for name in shrinker.case.arrays:
        for position in np.flatnonzero(shrinker.case.arrays[name]):
            shrinker.simple(name, int(position))
