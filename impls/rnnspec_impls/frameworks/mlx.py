"""MLX's `nn.RNN`, `nn.GRU` and `nn.LSTM`, on the CPU."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np
from mlx import nn

from . import declares
from .layout import STATES, Activations, Array, Outputs, Unit, Units, gates, outputs

__all__ = ["layer"]


@declares(
    dtypes=["float64", "float32", "float16", "bfloat16"],
    zeros={"rnn": ["bias_hh"], "gru": ["bias_hh:rz"], "lstm": ["bias_hh"]},
    packages=["mlx"],
)
def layer(
    x: Array,
    units: Units,
    *,
    cell: str = "rnn",
    nonlinearity: str = "tanh",
    reset: str = "after",
    direction: str = "forward",
    lengths: Sequence[int] | None = None,
    batch_first: bool = False,
    clip: float | None = None,
    activations: Activations | None = None,
) -> Outputs:
    missing = {
        "reset before the product": reset != "after",
        "reverse pass": direction != "forward",
        "lengths": lengths is not None,
        "clip": clip is not None,
        "choice of activations in a gated cell": activations is not None and cell != "rnn",
    }
    for option, asked in missing.items():
        if asked:
            raise NotImplementedError(f"MLX has no {option}")

    with mx.stream(mx.cpu):
        y = _to_mlx(x if batch_first else x.swapaxes(0, 1))
        states = []
        for (unit,) in units:
            module = _module(unit, cell, activations[0][0] if activations else nonlinearity)
            result = module(y, *(_to_mlx(unit[name]) for name in STATES[cell] if name in unit))
            histories = result if cell == "lstm" else [result]
            y = histories[0]
            states.append([_to_numpy(history[:, -1]) for history in histories])
        return outputs(_to_numpy(y if batch_first else y.swapaxes(0, 1)), states)


def _module(unit: Unit, cell: str, activation: str) -> Any:
    sizes = unit["weight_ih"].shape[1], unit["weight_hh"].shape[1]
    bias = "bias_ih" in unit
    if cell == "rnn":
        module = nn.RNN(*sizes, bias, nonlinearity=getattr(nn, activation))
        weights = {"Wxh": unit["weight_ih"], "Whh": unit["weight_hh"]}
    else:
        module = getattr(nn, cell.upper())(*sizes, bias)
        weights = {"Wx": unit["weight_ih"], "Wh": unit["weight_hh"]}
    if bias and cell == "gru":
        weights |= {"b": unit["bias_ih"], "bhn": gates(unit["bias_hh"], cell, "n")}
    elif bias:
        weights["bias"] = unit["bias_ih"]
    return module.load_weights([(name, _to_mlx(array)) for name, array in weights.items()])


def _to_mlx(array: Array) -> Any:
    # The type is named because MLX otherwise narrows float64 to float32.
    return mx.array(array, getattr(mx, array.dtype.name))


def _to_numpy(array: Any) -> Array:
    # NumPy cannot read MLX's bfloat16, and widening is exact.
    return np.array(array.astype(mx.float32) if array.dtype == mx.bfloat16 else array)
