"""Makes cases that a subject can take, from a variant's shape table."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.cases.abilities import Interface
from rnnspec.cases.recipes import Example
from rnnspec.cases.regimes import Random, Regime, fill
from rnnspec.standard.case import SIZES, Case, Sizes, shape_of
from rnnspec.standard.cells import gradient_of
from rnnspec.standard.operands import GRADIENTS, UNIT
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand

Item = TypeVar("Item")
LADDER = (2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257)
EQUAL, ONES = dict.fromkeys(SIZES, 3), dict.fromkeys(SIZES, 1)
NUMBERS_A_CASE = 30_000


@dataclass
class CaseMaker:
    subject: Interface
    precision: Precision
    seed: int
    quick: bool = False
    square: bool = False
    """Make all sizes equal, for code that runs on nothing else."""
    supported: list[str] = field(default_factory=list)
    """The options that the subject has passed so far."""
    stream: int = field(init=False)
    """The seed of the present purpose."""
    random: Random = field(init=False)

    def __post_init__(self) -> None:
        self.start("")

    def start(self, purpose: str) -> None:
        """Each purpose has its own stream, so that its cases do not depend on what ran before."""
        self.stream = self.seed * 2**32 + zlib.crc32(purpose.encode())
        self.random = np.random.default_rng(self.stream)

    @property
    def sparing(self) -> bool:
        """New shapes are costly."""
        return self.subject.abilities.compiles

    @property
    def carries_both_ways(self) -> bool:
        """A backward pass with no saved states has its balls carried through each step twice, which is slow."""
        variant = self.subject.variant
        return variant.is_backward and variant.has_steps and not variant.named("saved")

    def largest(self, size: str) -> int:
        abilities, usual = self.subject.abilities, self.subject.variant.largest.get(size, 1)
        return abilities.fixed.get(size) or min(usual, abilities.largest.get(size, usual))

    def smallest(self, size: str) -> int:
        return self.subject.abilities.fixed.get(size, 1)

    def some(self, items: Sequence[Item], few: int = 1) -> Sequence[Item]:
        """All of `items`; the first `few` if shapes are costly; a third or so for a quick check."""
        if self.sparing:
            return items[:few]
        return items[: max(few, len(items) // 3)] if self.quick else items

    def draws(self, usual: int) -> int:
        """How many examples Hypothesis may draw. Its first is always the simplest, which is of no use alone."""
        if self.carries_both_ways:
            usual = math.ceil(usual / 2)
        count = usual // 3 if self.quick else usual
        return 0 if self.sparing or count == 1 else count

    def one_size_at_1(self) -> list[Sizes]:
        return [{size: 1} for size in self.subject.variant.largest]

    def ladder(self, size: str, above: int, below: int) -> list[int]:
        """Values on both sides of the powers of two, and last the largest."""
        largest = self.largest(size)
        rungs = [rung for rung in LADDER if above < rung < below and self.smallest(size) <= rung < largest]
        if self.sparing:
            rungs = []
        elif self.quick:
            rungs = [rung for rung in rungs if rung in (16, 33)]
        elif self.subject.abilities.external:
            rungs = [rung for rung in rungs if rung <= 65 or rung == 128]
        return [*rungs, largest]

    def upstreams(self) -> list[str]:
        """For autograd: the gradients of those outputs that the subject gives, and so can have a loss on."""
        variant = self.subject.variant
        outputs = self.subject.abilities.outputs or variant.named("output")
        return [name for name in map(gradient_of, outputs) if name in variant.named("upstream")]

    def made(self, example: Example) -> Case:
        """The same example always gives the same case."""
        if isinstance(example, Case):
            return example
        self.random = np.random.default_rng([example.seed, *example.sizes.values()])
        case = self.case(example.regimes, example.calls, example.sizes, example.part, **example.options)
        if example.filler is not None:
            case = padded(case, "input", example.filler)
        if example.loss_on:
            others = [name for name in case.named("upstream") if name != example.loss_on]
            case = case.changed({name: np.zeros_like(case.arrays[name]) for name in others})
        return case

    def case(
        self, regimes: Sequence[Regime], calls: int, sizes: Sizes | None = None, part: str = "", **options: Any
    ) -> Case:
        """`calls` calls for each regime; fewer if they are large."""
        subject = self.subject
        chosen = replace(subject.options, **options)
        operands = subject.variant.inputs(chosen, [*subject.abilities.parts, part])
        sizes = self._allowed(operands, {**self._distinct(), **(sizes or {})})
        if chosen.lengths is not None:
            chosen = replace(chosen, lengths=self._lengths(sizes))
        numbers = sum(math.prod(shape_of(operand, sizes, chosen)) for operand in operands)
        calls = self._affordable(calls, numbers * len(regimes) * sizes.get("T", 1) ** 0.5)
        arrays = fill(operands, sizes, chosen, regimes, calls, self.precision, self.random)
        for operand in operands:
            self._clear(operand, arrays[operand.name], chosen)
        case = Case(operands, sizes, chosen, arrays)
        # Unless padded outputs are zero, a loss has no business with them.
        return case if chosen.padding == "zero" else padded(case, "upstream", 0)

    def _affordable(self, calls: int, effort: float) -> int:
        is_slow = self.subject.abilities.external or self.carries_both_ways
        budget = NUMBERS_A_CASE / 4 if is_slow else NUMBERS_A_CASE
        wanted = calls // 2 if self.quick else calls
        return max(1, min(wanted, int(budget / effort)))

    def _distinct(self) -> dict[str, int]:
        """Small sizes, all different, none of them 1."""
        if self.sparing:
            return {**SIZES, "N": 6}
        return dict(zip(SIZES, self.random.permutation([2, 3, 4, 5, 6]).tolist()))

    def _allowed(self, operands: Sequence[Operand], sizes: Sizes) -> dict[str, int]:
        letters = "".join(axis for operand in operands for axis in operand.shape)
        used = [size for size in sizes if size in letters]
        wanted = dict.fromkeys(used, min(sizes["H"], 6)) if self.square else {size: sizes[size] for size in used}
        return {size: max(self.smallest(size), min(value, self.largest(size))) for size, value in wanted.items()}

    def _lengths(self, sizes: Sizes) -> tuple[int, ...]:
        lengths = self.random.integers(1, sizes["T"] + 1, sizes["N"])
        lengths[0] = max(1, sizes["T"] // 2)
        return tuple(lengths.tolist())

    def _clear(self, operand: Operand, values: Array, options: Options) -> None:
        """Put zeros wherever the subject is not given the numbers."""
        omitted = {"state": options.omit_state, "memory": options.omit_state, "bias": options.omit_biases}
        if omitted.get(operand.role) or (operand.part == GRADIENTS and operand.name not in self.upstreams()):
            values[:] = 0
        gates = self.subject.variant.cell.gates
        for zero in self.subject.abilities.zeros:
            name, _, letters = zero.partition(":")
            if operand.name != name and not (operand.part == UNIT and _is_of_a_unit(operand.name, name, options)):
                continue
            if not letters:
                values[:] = 0
            for letter in set(letters) & set(gates):
                np.split(values, len(gates), 1)[gates.index(letter)][:] = 0


def _is_of_a_unit(name: str, first: str, options: Options) -> bool:
    """Whether `name` is that of the array `first` in some layer and direction."""
    return any(name == first + suffix for level in options.suffixes for suffix in level)


def padded(case: Case, role: str, filler: float) -> Case:
    """With `filler` past each row's length, in the sequences that have this role."""
    if not case.options.lengths:
        return case
    past_the_end = np.arange(case.sizes["T"])[:, None, None] >= np.array(case.options.lengths)[:, None]
    names = [operand.name for operand in case.operands if operand.role == role and operand.shape[0] == "T"]
    return case.changed({name: np.where(past_the_end, filler, case.arrays[name]) for name in names})
