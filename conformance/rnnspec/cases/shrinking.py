"""Makes a failing case small and its numbers simple, so that a person can check it by hand.

It works on the arrays themselves, since they are filled by NumPy and so are out of Hypothesis's sight.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.standard.case import Case
from rnnspec.standard.options import Options

ATTEMPTS = 400
NUMBERS = 4_000_000
NEW_SHAPES = 6
"""For a subject that compiles each one."""


class _Spent(Exception):
    """Enough effort has gone into this case."""


class _Shrinker:
    def __init__(self, holds: Callable[[Case], None], case: Case, broken: Broken, maker: CaseMaker) -> None:
        self.holds, self.case, self.broken, self.maker = holds, case, broken, maker
        self.attempts, self.shapes = ATTEMPTS, NEW_SHAPES
        self.numbers = NUMBERS // (4 if maker.subject.abilities.external else 1)

    def accepts(self, case: Case) -> bool:
        self.attempts -= 1
        self.numbers -= case.elements + 200 * case.sizes.get("T", 1)
        if self.attempts < 0 or self.numbers < 0:
            raise _Spent
        if self.maker.sparing and (case.sizes, case.options) != (self.case.sizes, self.case.options):
            self.shapes -= 1
            if self.shapes < 0:
                return False
        try:
            self.holds(case)
        except Broken as broken:
            if broken.kind == "fatal":
                raise _Spent from None
            if (broken.kind, type(broken.error)) == (self.broken.kind, type(self.broken.error)):
                self.case, self.broken = case, broken
                return True
        return False

    def options(self) -> None:
        base = self.maker.subject.options
        for name in self.case.options.differences(base):
            if name != "lengths" or not np.isnan(self.case.arrays["x"]).any():
                self._with(replace(self.case.options, **{name: getattr(base, name)}))

    def _with(self, options: Options) -> None:
        if options.activations and len(options.activations) != options.directions:
            return
        parts = {operand.part for operand in self.case.operands}
        operands = self.maker.subject.variant.inputs(options, parts)
        if set(operands) <= set(self.case.operands) and (options.layers == 1 or operands == self.case.operands):
            arrays = {operand.name: self.case.arrays[operand.name] for operand in operands}
            self.accepts(Case(operands, self.case.sizes, options, arrays))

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
        small = values.size <= 4
        any(
            self.put(name, each)
            for each in (np.zeros_like(values), *[np.sign(values) ** 2, np.sign(values)][: 2 * small])
        )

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
    with suppress(_Spent):
        calls = dict.fromkeys([min(broken.index, len(case) - 1), *range(len(case))])
        if any(shrinker.accepts(case.call(index)) for index in calls):
            shrinker.options()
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
