"""Flax's `linen.RNN` and `linen.Bidirectional`, over its `SimpleCell`, `GRUCell` and `LSTMCell`."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from flax import linen

from . import declares
from .layout import GATES, Activations, Array, Outputs, Unit, Units, activation_pairs, gates, outputs

__all__ = ["layer"]

# For each dense layer that has a bias, which of the standard's it takes.
BIASES = {
    "rnn": {"i": "bias_ih"},
    "gru": {"ir": "bias_ih", "iz": "bias_ih", "in": "bias_ih", "hn": "bias_hh"},
    "lstm": dict.fromkeys(["hi", "hf", "hg", "ho"], "bias_ih"),
}


@declares(
    dtypes=["float64", "float32", "float16", "bfloat16"],
    compiles=True,
    padding="unspecified",
    zeros={"rnn": ["bias_hh"], "gru": ["bias_hh:rz"], "lstm": ["bias_hh"]},
    packages=["flax", "jax"],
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
    if reset != "after":
        raise NotImplementedError("Flax has no reset before the product")
    if clip is not None:
        raise NotImplementedError("Flax has no clip")
    if "bias_ih" not in units[0][0]:
        raise NotImplementedError("Flax's cells always have biases")

    functions = activation_pairs(cell, nonlinearity, activations, len(units[0]))
    hidden = units[0][0]["weight_hh"].shape[1]
    seq_lengths = None if lengths is None else np.array(lengths, np.int32)
    states = []
    with jax.enable_x64(x.dtype == np.float64):
        for directions in units:
            run = _compiled(cell, direction, functions, batch_first, hidden, x.shape, x.dtype.name)
            parameters = [{"cell": _parameters(unit, cell)} for unit in directions]
            # Flax's LSTM carries (c, h).
            carries = [(u["c0"], u["h0"]) if cell == "lstm" else u["h0"] for u in directions if "h0" in u]
            finals, x = run(parameters, x, carries, seq_lengths)
            states += [final[::-1] if cell == "lstm" else [final] for final in finals]
    return outputs(x, states)


def _parameters(unit: Unit, cell: str) -> dict[str, dict[str, Array]]:
    parameters = {}
    for side in "ih":
        for gate in GATES[cell]:
            name = side if cell == "rnn" else side + gate
            parameters[name] = {"kernel": gates(unit[f"weight_{side}h"], cell, gate).T}
            if name in BIASES[cell]:
                parameters[name]["bias"] = gates(unit[BIASES[cell][name]], cell, gate)
    return parameters


@lru_cache(maxsize=256)
def _compiled(
    cell: str,
    direction: str,
    functions: tuple[tuple[str, str], ...],
    batch_first: bool,
    hidden: int,
    shape: tuple[int, ...],
    dtype: str,
) -> Callable[..., Any]:
    """One level of a stack. `shape` is in the key so that the cache's bound also bounds what JAX has compiled."""

    def rnn(gate: str, other: str) -> Any:
        settings = {"activation_fn": getattr(linen, other), "param_dtype": np.dtype(dtype)}
        if cell == "rnn":
            return linen.RNN(linen.SimpleCell(hidden, **settings))
        kind = linen.GRUCell if cell == "gru" else linen.LSTMCell
        return linen.RNN(kind(hidden, gate_fn=getattr(linen, gate), **settings))

    def run(parameters: list[Any], x: Any, carries: list[Any], seq_lengths: Any) -> Any:
        options = {"seq_lengths": seq_lengths, "time_major": not batch_first, "return_carry": True}
        rnns = [rnn(*pair) for pair in functions]
        if direction == "bidirectional":
            variables = {"params": dict(zip(["forward_rnn", "backward_rnn"], parameters))}
            return linen.Bidirectional(*rnns).apply(variables, x, initial_carry=carries or None, **options)
        options |= {"reverse": direction == "reverse", "keep_order": True}
        final, y = rnns[0].apply({"params": parameters[0]}, x, initial_carry=carries[0] if carries else None, **options)
        return [final], y

    compiled: Callable[..., Any] = jax.jit(run)
    return compiled
