"""Keras's `SimpleRNN`, `GRU`, `LSTM` and `Bidirectional`, on JAX unless `KERAS_BACKEND` names another back end."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from tempfile import TemporaryDirectory
from typing import Any

import jax
import numpy as np

from . import declares
from .layout import STATES, Activations, Array, Outputs, Unit, Units, activation_pairs, gates, outputs

# Importing Keras writes a settings file, by default in the home folder.
with TemporaryDirectory() as folder:
    os.environ.setdefault("KERAS_HOME", folder)
    os.environ.setdefault("KERAS_BACKEND", "jax")
    import keras

__all__ = ["layer"]

# Keras otherwise computes float64 in float32. The setting is global, and leaves narrower types as they are.
keras.config.set_x64_mode("explicit_x64")

ORDER = {"rnn": "h", "gru": "zrn", "lstm": "ifgo"}


@declares(
    dtypes=["float64", "float32", "float16", "bfloat16"],
    compiles=True,
    # Only a GRU that resets after the product has two biases. Of those, `bias_hh` is the one easily misplaced.
    zeros={"rnn": ["bias_ih"], "gru": ["bias_ih"], "lstm": ["bias_ih"]},
    packages=["keras", keras.config.backend()],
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
    if clip is not None:
        raise NotImplementedError("Keras has no clip")

    functions = activation_pairs(cell, nonlinearity, activations, len(units[0]))
    hidden, biased = units[0][0]["weight_hh"].shape[1], "bias_ih" in units[0][0]
    y = x if batch_first else x.swapaxes(0, 1)
    mask = None if lengths is None else np.arange(y.shape[1]) < np.array(lengths)[:, None]
    states: list[Sequence[Array]] = []
    for directions in units:
        run = _compiled(cell, reset, direction, functions, biased, hidden, y.shape, x.dtype.name)
        weights = [weight for unit in directions for weight in _weights(unit, cell, reset)]
        initial = [unit[name] for unit in directions for name in STATES[cell] if name in unit]
        arguments = jax.tree.map(_to_keras, (weights, y, initial or None, mask))
        y, *finals = map(keras.ops.convert_to_numpy, run(*arguments))
        # `go_backwards` leaves the steps in the order of processing.
        y = y[:, ::-1] if direction == "reverse" else y
        states += zip(finals[::2], finals[1::2]) if cell == "lstm" else zip(finals)
    return outputs(y if batch_first else y.swapaxes(0, 1), states)


def _to_keras(array: Array) -> Any:
    return keras.ops.convert_to_tensor(array, array.dtype.name)


def _weights(unit: Unit, cell: str, reset: str) -> list[Array]:
    moved = {name: gates(array, cell, ORDER[cell]).T for name, array in unit.items() if name not in STATES[cell]}
    kernels = [moved["weight_ih"], moved["weight_hh"]]
    if "bias_ih" not in unit:
        return kernels
    if cell == "gru" and reset == "after":
        return [*kernels, np.stack([moved["bias_ih"], moved["bias_hh"]])]
    return [*kernels, moved["bias_hh"]]


@lru_cache(maxsize=256)
def _compiled(
    cell: str,
    reset: str,
    direction: str,
    functions: tuple[tuple[str, str], ...],
    biased: bool,
    hidden: int,
    shape: tuple[int, ...],
    dtype: str,
) -> Callable[..., Any]:
    """One level of a stack, as a function of its weights."""

    def rnn(gate: str, other: str, backwards: bool) -> Any:
        kind, own = {
            "rnn": (keras.layers.SimpleRNN, {}),
            "gru": (keras.layers.GRU, {"recurrent_activation": gate, "reset_after": reset == "after"}),
            "lstm": (keras.layers.LSTM, {"recurrent_activation": gate, "unit_forget_bias": False}),
        }[cell]
        return kind(
            hidden,
            activation=other,
            use_bias=biased,
            go_backwards=backwards,
            return_sequences=True,
            return_state=True,
            zero_output_for_mask=True,
            # These values are never used, and random ones are slow to draw.
            kernel_initializer="zeros",
            recurrent_initializer="zeros",
            dtype=dtype,
            **own,
        )

    model = rnn(*functions[0], backwards=direction == "reverse")
    if direction == "bidirectional":
        model = keras.layers.Bidirectional(model, backward_layer=rnn(*functions[1], backwards=True), dtype=dtype)
    model.build(shape)

    def run(weights: list[Array], x: Array, initial: list[Array] | None, mask: Array | None) -> Any:
        seeds = [variable.value for variable in model.non_trainable_variables]
        return model.stateless_call(weights, seeds, x, initial_state=initial, mask=mask)[0]

    compiled: Callable[..., Any] = jax.jit(run) if keras.config.backend() == "jax" else run
    return compiled
