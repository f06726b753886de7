"""One step of each cell, and the two variants that round."""

import numpy as np

from ..shapes import RESETS, check_option
from .arrays import Array, shaped


def sigmoid(a: Array) -> Array:
    """1 / (1 + exp(−a)), in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * a)


def log_softmax(logits: Array) -> Array:
    """The log-probabilities of each row. Shifting by its maximum keeps exp from overflowing."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    y: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return y


@shaped(x="N D", h_prev="N H", weight_ih="H D", weight_hh="H H", bias_ih="H", bias_hh="H")
def rnn_cell_forward(
    x: Array, h_prev: Array, weight_ih: Array, weight_hh: Array, bias_ih: Array, bias_hh: Array
) -> Array:
    """Step a batch x (N, D) from the state h_prev (N, H) to the next state (N, H)."""
    h: Array = np.tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh)
    return h


@shaped(input_sequence="T D", initial_hidden_state="H", Wx="H D", Wh="H H", b="H")
def rnn_forward(input_sequence: Array, initial_hidden_state: Array, Wx: Array, Wh: Array, b: Array) -> list[float]:
    """Read one sequence (T, D) and return its last state (H,), rounded to 4 decimals."""
    h = initial_hidden_state
    for x in input_sequence:
        h = np.tanh(Wx @ x + Wh @ h + b)
    return [round(value, 4) for value in h.tolist()]


@shaped(x="N D", h_prev="N H", Wxh="D H", Whh="H H", bh="H")
def vanilla_rnn_step_forward(x: Array, h_prev: Array, Wxh: Array, Whh: Array, bh: Array) -> list[list[float]]:
    """Step a batch x (N, D) from the state h_prev (N, H) to the next state (N, H), rounded to 4 decimals."""
    h = np.tanh(x @ Wxh + h_prev @ Whh + bh)
    return [[round(value, 4) for value in row] for row in h.tolist()]


@shaped(x="N D", hidden="N H", W_c2h="H D+H", b_c2h="H", W_c2y="O D+H", b_c2y="O")
def concat_cell(x: Array, hidden: Array, W_c2h: Array, b_c2h: Array, W_c2y: Array, b_c2y: Array) -> tuple[Array, Array]:
    """Return log-probabilities (N, O) and the next state (N, H), both from x (N, D) joined to the old state."""
    combined = np.concatenate([x, hidden], axis=1)
    return log_softmax(combined @ W_c2y.T + b_c2y), combined @ W_c2h.T + b_c2h


@shaped(x="N D", h_prev="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_cell(
    x: Array, h_prev: Array, weight_ih: Array, weight_hh: Array, bias_ih: Array, bias_hh: Array, *, reset: str = "after"
) -> Array:
    """Return the next state (N, H). Gates are stacked r, z, n; r acts "after" or "before" the recurrent product."""
    check_option("reset", reset, RESETS)
    x_r, x_z, x_n = np.split(x @ weight_ih.T + bias_ih, 3, axis=1)
    U_r, U_z, U_n = np.split(weight_hh, 3)
    b_r, b_z, b_n = np.split(bias_hh, 3)
    r = sigmoid(x_r + h_prev @ U_r.T + b_r)
    z = sigmoid(x_z + h_prev @ U_z.T + b_z)
    recalled = r * (h_prev @ U_n.T + b_n) if reset == "after" else (r * h_prev) @ U_n.T + b_n
    h: Array = (1 - z) * np.tanh(x_n + recalled) + z * h_prev
    return h


@shaped(x="N D", h_prev="N H", c_prev="N H", weight_ih="4H D", weight_hh="4H H", bias_ih="4H", bias_hh="4H")
def lstm_cell(
    x: Array, h_prev: Array, c_prev: Array, weight_ih: Array, weight_hh: Array, bias_ih: Array, bias_hh: Array
) -> tuple[Array, Array]:
    """Return the next hidden state and cell state, each (N, H). Gates are stacked i, f, g, o."""
    i, f, g, o = np.split(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh, 4, axis=1)
    c = sigmoid(f) * c_prev + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c
