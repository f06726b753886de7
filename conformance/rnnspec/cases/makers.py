"""Makes cases that a subject can take, from a variant's shape table."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.cases.abilities import Interface
from rnnspec.cases.recipes import Recipe, recipes
from rnnspec.cases.regimes import Random, Regime, fill
from rnnspec.standard.case import SIZES, Case, Sizes, shape_of
from rnnspec.standard.catalogue import gate_orders
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand

Item = TypeVar("Item")
LADDER = (2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257)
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
    random: Random = field(init=False)

    def __post_init__(self) -> None:
        self.start("")

    def start(self, purpose: str) -> None:
        """Each purpose has its own stream, so that its cases do not depend on what ran before."""
        self.random = np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    @property
    def sparing(self) -> bool:
        """New shapes are costly."""
        return self.subject.abilities.compiles

    def largest(self, size: str) -> int:
        abilities, usual = self.subject.abilities, self.subject.variant.largest.get(size, 1)
        return abilities.fixed.get(size) or min(usual, abilities.largest.get(size, usual))

    def smallest(self, size: str) -> int:
        return self.subject.abilities.fixed.get(size, 1)

    def some(self, items: Sequence[Item], few: int = 1) -> Sequence[Item]:
        """All of `items`; the first `few` if shapes are costly; a third or so for a quick check."""
        return items[:few] if self.sparing else items[: max(few, len(items) // 3)] if self.quick else items

    def distinct(self) -> dict[str, int]:
        """Small sizes, all different, none of them 1."""
        if self.sparing:
            return {**SIZES, "N": 6}
        return dict(zip("TNDHO", self.random.permutation([2, 3, 4, 5, 6]).tolist()))

    def one_size_at_1(self) -> list[Sizes]:
        return [{size: 1} for size in self.subject.variant.largest]

    def drawn(self, count: int) -> Iterator[tuple[dict[str, int], Recipe]]:
        for recipe in self.some(recipes(self.seed, 24)[1 : count + 1]):
            yield dict(zip("TNDHO", recipe.sizes)), recipe

    def case(
        self, regimes: Sequence[Regime], calls: int, sizes: Sizes | None = None, part: str = "", **options: Any
    ) -> Case:
        """`calls` calls for each regime; fewer if they are large."""
        subject = self.subject
        chosen = replace(subject.options, **options)
        operands = subject.variant.inputs(chosen, [*subject.abilities.parts, part])
        sizes = self._allowed(operands, {**self.distinct(), **(sizes or {})})
        if chosen.lengths is not None:
            chosen = replace(chosen, lengths=self._lengths(sizes))
        numbers = sum(int(np.prod(shape_of(operand, sizes, chosen))) for operand in operands)
        effort = numbers * len(regimes) * sizes.get("T", 1) ** 0.5 * (4 if subject.abilities.external else 1)
        calls = max(1, min(calls // 2 if self.quick else calls, int(NUMBERS_A_CASE / effort)))
        filled = [fill(operands, sizes, chosen, regime, calls, self.precision, self.random) for regime in regimes]
        arrays = {name: np.concatenate([each[name] for each in filled]) for name in filled[0]}
        for operand in operands:
            self._clear(operand, arrays[operand.name], chosen)
        return Case(operands, sizes, chosen, arrays)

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
        omitted = {"state": options.omit_state, "memory": options.omit_state, "bias": options.omit_biases}
        if omitted.get(operand.role):
            values[:] = 0
        for zero in self.subject.abilities.zeros:
            name, _, gates = zero.partition(":")
            if operand.name == name or (operand.part == "unit" and operand.name.startswith(name + "_")):
                blocks = np.split(values, len(gate_orders()[options.cell]), 1) if gates else [values]
                for gate, block in zip(gate_orders()[options.cell], blocks):
                    if not gates or gate in gates:
                        block[:] = 0
