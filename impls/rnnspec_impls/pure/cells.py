"""One step of each cell, and the two variants that round. The rows of a batch are computed one at a time."""

import math

from ..shapes import RESETS, check_option
from .arrays import Matrix, Vector, add, matmul, matvec, shaped, split, times


def tanh(vector: Vector) -> Vector:
    """tanh of each element."""
    return [math.tanh(a) for a in vector]


def sigmoid(vector: Vector) -> Vector:
    """1 / (1 + exp(−a)) of each element, in a form that cannot overflow."""
    return [0.5 + 0.5 * math.tanh(0.5 * a) for a in vector]


def log_softmax(logits: Vector) -> Vector:
    """Log-probabilities. Shifting by the maximum keeps exp from overflowing."""
    top = max(logits)
    log_total = math.log(sum(math.exp(logit - top) for logit in logits))
    return [logit - top - log_total for logit in logits]


@shaped(x="N D", h_prev="N H", weight_ih="H D", weight_hh="H H", bias_ih="H", bias_hh="H")
def rnn_cell_forward(
    x: Matrix, h_prev: Matrix, weight_ih: Matrix, weight_hh: Matrix, bias_ih: Vector, bias_hh: Vector
) -> Matrix:
    """Step a batch x (N, D) from the state h_prev (N, H) to the next state (N, H)."""
    return [tanh(add(matvec(weight_ih, row), bias_ih, matvec(weight_hh, h), bias_hh)) for row, h in zip(x, h_prev)]


@shaped(input_sequence="T D", initial_hidden_state="H", Wx="H D", Wh="H H", b="H")
def rnn_forward(input_sequence: Matrix, initial_hidden_state: Vector, Wx: Matrix, Wh: Matrix, b: Vector) -> Vector:
    """Read one sequence (T, D) and return its last state (H,), rounded to 4 decimals."""
    h = initial_hidden_state
    for x in input_sequence:
        h = tanh(add(matvec(Wx, x), matvec(Wh, h), b))
    return [round(value, 4) for value in h]


@shaped(x="N D", h_prev="N H", Wxh="D H", Whh="H H", bh="H")
def vanilla_rnn_step_forward(x: Matrix, h_prev: Matrix, Wxh: Matrix, Whh: Matrix, bh: Vector) -> Matrix:
    """Step a batch x (N, D) from the state h_prev (N, H) to the next state (N, H), rounded to 4 decimals."""
    h = [tanh(add(from_x, from_h, bh)) for from_x, from_h in zip(matmul(x, Wxh), matmul(h_prev, Whh))]
    return [[round(value, 4) for value in row] for row in h]


@shaped(x="N D", hidden="N H", W_c2h="H D+H", b_c2h="H", W_c2y="O D+H", b_c2y="O")
def concat_cell(
    x: Matrix, hidden: Matrix, W_c2h: Matrix, b_c2h: Vector, W_c2y: Matrix, b_c2y: Vector
) -> tuple[Matrix, Matrix]:
    """Return log-probabilities (N, O) and the next state (N, H), both from x (N, D) joined to the old state."""
    combined = [[*row, *h] for row, h in zip(x, hidden)]
    y = [log_softmax(add(matvec(W_c2y, c), b_c2y)) for c in combined]
    return y, [add(matvec(W_c2h, c), b_c2h) for c in combined]


@shaped(x="N D", h_prev="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_cell(
    x: Matrix,
    h_prev: Matrix,
    weight_ih: Matrix,
    weight_hh: Matrix,
    bias_ih: Vector,
    bias_hh: Vector,
    *,
    reset: str = "after",
) -> Matrix:
    """Return the next state (N, H). Gates are stacked r, z, n; r acts "after" or "before" the recurrent product."""
    check_option("reset", reset, RESETS)
    U_r, U_z, U_n = split(weight_hh, 3)
    b_r, b_z, b_n = split(bias_hh, 3)
    h_next = []
    for row, h in zip(x, h_prev):
        x_r, x_z, x_n = split(add(matvec(weight_ih, row), bias_ih), 3)
        r = sigmoid(add(x_r, matvec(U_r, h), b_r))
        z = sigmoid(add(x_z, matvec(U_z, h), b_z))
        recalled = times(r, add(matvec(U_n, h), b_n)) if reset == "after" else add(matvec(U_n, times(r, h)), b_n)
        n = tanh(add(x_n, recalled))
        h_next.append([(1 - z_j) * n_j + z_j * h_j for z_j, n_j, h_j in zip(z, n, h)])
    return h_next


@shaped(x="N D", h_prev="N H", c_prev="N H", weight_ih="4H D", weight_hh="4H H", bias_ih="4H", bias_hh="4H")
def lstm_cell(
    x: Matrix, h_prev: Matrix, c_prev: Matrix, weight_ih: Matrix, weight_hh: Matrix, bias_ih: Vector, bias_hh: Vector
) -> tuple[Matrix, Matrix]:
    """Return the next hidden state and cell state, each (N, H). Gates are stacked i, f, g, o."""
    h_next, c_next = [], []
    for row, h, c in zip(x, h_prev, c_prev):
        i, f, g, o = split(add(matvec(weight_ih, row), bias_ih, matvec(weight_hh, h), bias_hh), 4)
        c_next.append(add(times(sigmoid(f), c), times(sigmoid(i), tanh(g))))
        h_next.append(times(sigmoid(o), tanh(c_next[-1])))
    return h_next, c_next
