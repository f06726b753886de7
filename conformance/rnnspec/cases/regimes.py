"""Fills a variant's arrays with numbers of a chosen kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.standard.case import Sizes, shape_of
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand

Random = np.random.Generator


@dataclass(frozen=True)
class Regime:
    """The largest magnitude for each role. For a matrix it is the gain: the more terms, the smaller each."""

    input: float = 2
    state: float = 1
    memory: float = 2
    weights: float = 1
    recurrent: float = 1
    bias: float = 0.5
    readout: float = 1
    upstream: float = 1
    spread: float = 1
    """Each call's large arrays are divided by a factor of its own, up to this."""
    per_unit: int = 0
    """If not zero, the number of weights that are not zero for each unit."""
    diagonal: float = 0
    """Added to the recurrent matrix's diagonal."""
    pattern: Callable[[Array, Operand, Random], Array] | None = None


def _some_zeros(values: Array, operand: Operand, random: Random) -> Array:
    return np.where(random.random(values.shape) < 0.4, 0, values)


def _whole_zeros(values: Array, operand: Operand, random: Random) -> Array:
    values[random.random(len(values)) < 0.3] = 0
    return values


def _one_hot(values: Array, operand: Operand, random: Random) -> Array:
    return (values == values.max(-1, keepdims=True)) * 1.0 if operand.role == "input" else values


def _positive(values: Array, operand: Operand, random: Random) -> Array:
    return np.abs(values) / 2


def _negative(values: Array, operand: Operand, random: Random) -> Array:
    return np.abs(values) / (2 if operand.role in ("weights", "recurrent") else -2)


def _repeated(values: Array, operand: Operand, random: Random) -> Array:
    """Equal rows or steps, and some of zeros, which code may mistake for padding."""
    if operand.role == "input":
        values[:, 1::2] = values[:, :1]
        values[random.random(values.shape[:-1]) < 0.2] = 0
    return values


def _whole_numbers(values: Array, operand: Operand, random: Random) -> Array:
    whole = random.random(len(values)) < 0.6
    values[whole] = np.rint(1.5 * values[whole])
    return values


def _last_step(values: Array, operand: Operand, random: Random) -> Array:
    if operand.role == "upstream" and operand.shape[0] == "T":
        values[:, :-1] = 0
    return values


def _first_step(values: Array, operand: Operand, random: Random) -> Array:
    if operand.role == "input":
        values[:, 1:] /= 64
    return values


def _unit_gain(values: Array, operand: Operand, random: Random) -> Array:
    return np.sign(values) if operand.role == "recurrent" else values


ORDINARY = Regime()
SPARSE = Regime(per_unit=2)
LARGE = Regime(weights=3, recurrent=2, bias=2, memory=6)
VARIED = (
    ORDINARY,
    LARGE,
    Regime(input=1e-2, state=1e-2, memory=1e-2, bias=1e-3, spread=1e3),
    SPARSE,
    Regime(pattern=_some_zeros),
    Regime(pattern=_whole_zeros),
    Regime(pattern=_one_hot),
    Regime(pattern=_positive),
    Regime(pattern=_negative),
    Regime(pattern=_repeated),
    Regime(input=2e3, weights=1e-3),
    Regime(input=2e-3, weights=1e3),
    Regime(state=8, memory=30, recurrent=1 / 8),
    Regime(bias=6, per_unit=1),
)
HUGE = (
    Regime(input=300, spread=10),
    Regime(bias=300, spread=10),
    Regime(input=1e6, spread=1e3),
    Regime(weights=1e4, spread=30),
    Regime(bias=1e4, memory=1e4, spread=10),
)
CONTRACTIVE = Regime(recurrent=0.2, per_unit=2)
LATCHING = Regime(state=0.1, recurrent=0.02, bias=0.02, diagonal=2, per_unit=2, pattern=_first_step)
LOSSLESS = Regime(input=0.02, state=0.02, bias=0.002, per_unit=1, pattern=_unit_gain)
"""Signs are flipped and units exchanged, but neither information nor error grows or fades."""
AMPLIFYING = Regime(input=0.01, state=0.001, bias=0.001, recurrent=0.1, diagonal=16)
WHOLE_NUMBERS = Regime(pattern=_whole_numbers)
LAST_STEP = Regime(pattern=_last_step)
UPSTREAM = (Regime(upstream=0), Regime(upstream=1e-6), Regime(upstream=1e4, spread=1e3))


def fill(
    operands: Sequence[Operand],
    sizes: Sizes,
    options: Options,
    regimes: Sequence[Regime],
    calls: int,
    precision: Precision,
    random: Random,
) -> dict[str, Array]:
    """For each operand, `calls` arrays of the first regime, then as many of the second, and so on."""
    joined = any("D+H" in operand.shape for operand in operands)
    by_column = any(operand.role == "weights" and operand.shape[0] == "D" for operand in operands)
    arrays = {}
    for operand in operands:
        shape = shape_of(operand, sizes, options)
        # A state that is joined to the input meets the same matrix, and so is scaled as the input is.
        role = "input" if joined and operand.role == "state" else operand.role
        is_matrix = role in ("weights", "recurrent", "readout") and len(shape) == 2
        blocks = random.uniform(-1, 1, (len(regimes), calls, *shape))
        for regime, values in zip(regimes, blocks):
            scale = getattr(regime, role)
            if regime.spread > 1 and scale != getattr(ORDINARY, operand.role):
                values /= regime.spread ** random.random((calls,) + (1,) * len(shape))
            if is_matrix:
                _thin(values.swapaxes(1, 2) if by_column else values, regime.per_unit, random)
            values *= min(scale, precision.largest / 256)
            if role == "recurrent" and regime.diagonal:
                values += regime.diagonal * (np.resize(np.eye(shape[1]), shape) if is_matrix else 1)
            if regime.pattern:
                values[:] = regime.pattern(values, operand, random)
        arrays[operand.name] = precision.round(blocks.reshape(-1, *shape))
    return arrays


def _thin(matrices: Array, per_unit: int, random: Random) -> None:
    """Leave `per_unit` entries in each row, if that is set, and scale the rows to a gain of 1."""
    calls, units, width = matrices.shape
    if 0 < per_unit < width:
        columns = random.integers(width, size=(calls, units, per_unit))
        columns[:, 0, 0] = width - 1  # The last column is where a blocked loop goes wrong.
        kept = np.take_along_axis(matrices, columns, 2)
        matrices[:] = 0
        np.put_along_axis(matrices, columns, kept, 2)
        width = per_unit
    matrices *= (3 / width) ** 0.5
