"""Regimes that hold a cell's gates open. What each block of its biases does is found by trying it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import PRECISIONS, Array
from rnnspec.cases.regimes import Random, Regime
from rnnspec.standard.case import SIZES, shape_of
from rnnspec.standard.cells import Cell
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand

OPEN = 6.0
"""A gate with this bias lets 99.75% through."""


@dataclass(frozen=True)
class _Block:
    """The part of a bias that belongs to one gate."""

    bias: str
    index: int
    count: int


def _unit_shape(operand: Operand) -> tuple[int, ...]:
    """With every size at 1, an axis is as long as it has blocks."""
    return shape_of(operand, dict.fromkeys(SIZES, 1), Options())


def _blocks(cell: Cell) -> list[_Block]:
    counts = {bias.name: _unit_shape(bias)[0] for bias in cell.with_role("bias")}
    return [_Block(name, index, count) for name, count in counts.items() for index in range(count)]


def _last_state(cell: Cell, options: Options, block: _Block, bias: float, before: float) -> float:
    """After a step of one unit, in which all is zero but this block and the last state."""
    arrays = {operand.name: np.zeros(_unit_shape(operand)) for operand in cell.operands}
    arrays[block.bias][block.index] = bias
    arrays[cell.states[-1].name][:] = before
    balls = {name: Ball.exact(PRECISIONS["float64"], np.atleast_2d(values)[None]) for name, values in arrays.items()}
    return float(cell.formula(options)(balls)[len(cell.states) - 1].mid.item())


@cache
def remembering(cell: Cell, options: Options) -> tuple[Regime, ...]:
    """A regime in which a gate keeps the last state for hundreds of steps, and so its gradient; if a gate can."""

    def kept(setting: tuple[_Block, float]) -> float:
        return _last_state(cell, options, *setting, before=1) - _last_state(cell, options, *setting, before=0)

    settings = [(block, bias) for block in _blocks(cell) for bias in (OPEN, -OPEN)]
    keeping = [setting for setting in settings if 0.99 < kept(setting) <= 1]
    if not keeping:
        return ()
    block, bias = keeping[0]

    def hold_open(values: Array, operand: Operand, random: Random) -> Array:
        if operand.name == block.bias:
            np.split(values, block.count, 1)[block.index][:] += bias
        return values

    # Little flows in, so that no state saturates, and little goes round, so that the balls stay narrow.
    return (Regime(input=0.1, state=0.5, memory=0.5, recurrent=0.01, bias=0.005, per_unit=2, pattern=hold_open),)


@cache
def counting(cell: Cell, options: Options) -> tuple[Regime, ...]:
    """A regime in which a memory climbs by 1 a step and comes back, so that a cap on it shows; if the cell has one."""
    in_blocks = all(_unit_shape(each)[0] == len(cell.gates) for each in cell.with_role("weights", "bias"))
    if not cell.with_role("memory") or not in_blocks:
        return ()
    candidates = {block.index for block in _blocks(cell) if _last_state(cell, options, block, OPEN, before=0)}

    def up_and_down(values: Array, operand: Operand, random: Random) -> Array:
        if operand.role == "input":
            climbing = np.arange(values.shape[1]) < 0.45 * values.shape[1]
            return values[:, :1] * np.where(climbing, 1, -1)[:, None, None]
        if operand.role in ("weights", "bias"):
            # The candidate sees the input alone, and every gate a large bias alone.
            for index, block in enumerate(np.split(values, len(cell.gates), 1)):
                if operand.role == "bias":
                    block[:] = 0 if index in candidates else 16
                elif index not in candidates:
                    block[:] = 0
        return values

    return (Regime(weights=30, recurrent=0, per_unit=2, pattern=up_and_down),)
