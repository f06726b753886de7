"""The layer, written once over a step.

A step is a cell whose activations are parameters, and whose input product `from_x` has been taken already.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..frameworks import declares
from ..shapes import Units, check_layer_options, check_layer_shapes
from .arrays import Array, float_dtype
from .cells import sigmoid

Activation = Callable[[Array], Array]
State = Sequence[Array]
Step = Callable[[Array, State], State]

ACTIVATIONS: dict[str, Activation] = {"tanh": np.tanh, "sigmoid": sigmoid, "relu": lambda a: np.maximum(a, 0)}


def rnn_step(activation: Activation, U: Array, from_x: Array, state: State) -> State:
    """Advance the state [h]. U (H, H) holds the recurrent weights, and from_x (N, H) includes both biases."""
    a = state[0] @ U.T
    a += from_x
    return [activation(a)]


def gru_step(
    gate: Activation, candidate: Activation, U: Array, b: Array, reset: str, from_x: Array, state: State
) -> State:
    """Advance the state [h]. U (3H, H) and b (3H,) are the recurrent weights and bias."""
    [h] = state
    n = 2 * h.shape[1]
    r, z = np.split(gate(from_x[:, :n] + h @ U[:n].T + b[:n]), 2, axis=1)
    recalled = r * (h @ U[n:].T + b[n:]) if reset == "after" else (r * h) @ U[n:].T + b[n:]
    return [(1 - z) * candidate(from_x[:, n:] + recalled) + z * h]


def lstm_step(
    gate: Activation, candidate: Activation, output: Activation, U: Array, from_x: Array, state: State
) -> State:
    """Advance the state [h, c]. U is (4H, H), and from_x (N, 4H) includes both biases."""
    h, c = state
    i, f, g, o = np.split(from_x + h @ U.T, 4, axis=1)
    c = gate(f) * c + gate(i) * candidate(g)
    return [gate(o) * output(c), c]


STEPS: dict[str, Callable[..., State]] = {"rnn": rnn_step, "gru": gru_step, "lstm": lstm_step}


def clipped(activation: Activation, clip: float | None) -> Activation:
    """Return the activation with its input clamped to [−clip, clip]."""
    return activation if clip is None else lambda a: activation(a.clip(-float(clip), float(clip)))


def make_step(
    cell: str, reset: str, names: Sequence[str], clip: float | None, unit: dict[str, Array]
) -> tuple[Step, Array]:
    """Give a cell's step its activations and weights. Return it, and the bias that it expects in from_x."""
    # clip spares the third activation, which an LSTM applies to its cell state.
    activations = [clipped(ACTIVATIONS[name], clip if i < 2 else None) for i, name in enumerate(names)]
    # Products with U.T are faster when it is contiguous.
    U = np.asfortranarray(unit["weight_hh"])
    step = partial(STEPS[cell], *activations, U)
    zeros = np.zeros(len(U), U.dtype)
    bias_ih, bias_hh = unit.get("bias_ih", zeros), unit.get("bias_hh", zeros)
    # Only a GRU tells the biases apart, because its reset gate can scale part of bias_hh.
    return (partial(step, bias_hh, reset), bias_ih) if cell == "gru" else (step, bias_ih + bias_hh)


def scan(step: Step, from_x: Array, state: State, real: Array | None, reverse: bool) -> tuple[Array, State]:
    """Run a step along from_x, using it up. Return every h (T, N, H) and the last state; `real` masks padding."""
    # Each h overwrites the input of its own step, which is still in the cache.
    y = from_x[:, :, : state[0].shape[1]]
    for t in reversed(range(len(y))) if reverse else range(len(y)):
        new = step(from_x[t], state)
        state = new if real is None else [np.where(real[t], *pair) for pair in zip(new, state)]
        y[t] = state[0]
    return np.ascontiguousarray(y) if real is None else np.where(real, y, 0), state


@declares(clip_cell=False)
def layer(
    x: ArrayLike,
    units: Units,
    *,
    cell: str = "rnn",
    nonlinearity: str = "tanh",
    reset: str = "after",
    direction: str = "forward",
    lengths: Sequence[int] | None = None,
    batch_first: bool = False,
    clip: float | None = None,
    activations: Sequence[Sequence[str]] | None = None,
) -> tuple[Array, Array, Array | None]:
    """Run L stacked layers of R directions over x (T, N, D), or (N, T, D) with `batch_first`.

    `units[layer][direction]` holds weight_ih and weight_hh, and may hold both biases and the initial state (h0, with
    c0 for an LSTM). Returns the top layer's states y (T, N, R·H), laid out like x and zero past each row's length,
    then every unit's last state: h_n (L·R, N, H), and c_n likewise for an LSTM or else None.
    """
    directions = check_layer_options(cell, nonlinearity, reset, direction, clip, activations)
    check_layer_shapes(x, units, cell, len(directions), lengths, batch_first)
    dtype = float_dtype(x, *[value for level in units for unit in level for value in unit.values()])
    y = np.asarray(x, dtype).swapaxes(0, 1) if batch_first else np.asarray(x, dtype)
    T, N, H = len(y), y.shape[1], len(units[0][0]["weight_hh"][0])
    real = None
    if lengths is not None:
        real = (np.arange(T)[:, None] < np.asarray(lengths))[..., None]
        y = np.where(real, y, 0)
    states, zeros = ("h0", "c0") if cell == "lstm" else ("h0",), np.zeros((N, H), dtype)
    finals = []
    for level in units:
        outputs = []
        for unit, (reverse, names) in zip(level, directions):
            arrays = {key: np.asarray(value, dtype) for key, value in unit.items()}
            step, bias = make_step(cell, reset, names, clip, arrays)
            # The input's share does not depend on the state, so one large product serves every step.
            from_x = (y.reshape(T * N, -1) @ arrays["weight_ih"].T).reshape(T, N, -1)
            from_x += bias
            output, state = scan(step, from_x, [arrays.get(key, zeros) for key in states], real, reverse)
            outputs.append(output)
            finals.append(state)
        y = np.concatenate(outputs, axis=2) if len(outputs) > 1 else outputs[0]
    h_n = np.array([state[0] for state in finals])
    c_n = np.array([state[1] for state in finals]) if cell == "lstm" else None
    return y.swapaxes(0, 1) if batch_first else y, h_n, c_n
