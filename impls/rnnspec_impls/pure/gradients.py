"""The backward pass of each cell, and backpropagation through time. The gated ones recompute their forward pass."""

from collections.abc import Sequence
from typing import Any

from ..shapes import RESETS, check_option
from .arrays import Matrix, Vector, add, matmul, matvec, shaped, split, times, transpose
from .cells import gru_cell, lstm_cell, sigmoid, tanh


def through_tanh(grad_h: Vector, h: Vector) -> Vector:
    """Given the gradient of h = tanh(a), return that of a."""
    return [grad * (1 - value * value) for grad, value in zip(grad_h, h)]


def through_sigmoid(grad_gate: Vector, gate: Vector) -> Vector:
    """Given the gradient of gate = sigmoid(a), return that of a."""
    return [grad * value * (1 - value) for grad, value in zip(grad_gate, gate)]


def total(terms: Sequence[Any]) -> list[Any]:
    """The sum of vectors, or of matrices, element by element."""
    if isinstance(terms[0][0], list):
        return [add(*rows) for rows in zip(*terms)]
    return add(*terms)


def parameter_gradients(grad_a: Matrix, x: Matrix, h_prev: Matrix) -> tuple[Matrix, Matrix, Vector, Vector]:
    """Return the gradients of weight_ih, weight_hh and both biases: sums over all the rows that used them."""
    return matmul(transpose(grad_a), x), matmul(transpose(grad_a), h_prev), add(*grad_a), add(*grad_a)


@shaped(grad_h="N H", h_next="N H", x="N D", h_prev="N H", weight_ih="H D", weight_hh="H H")
def rnn_cell_backward(
    grad_h: Matrix, h_next: Matrix, x: Matrix, h_prev: Matrix, weight_ih: Matrix, weight_hh: Matrix
) -> tuple[Matrix, Matrix, Matrix, Matrix, Vector, Vector]:
    """From the gradient (N, H) of h_next, return those of x, h_prev, weight_ih, weight_hh, bias_ih and bias_hh."""
    grad_a = [through_tanh(grad, h) for grad, h in zip(grad_h, h_next)]
    return matmul(grad_a, weight_ih), matmul(grad_a, weight_hh), *parameter_gradients(grad_a, x, h_prev)


@shaped(grad_y="T N H", y="T N H", x="T N D", h0="N H", weight_ih="H D", weight_hh="H H")
def rnn_layer_backward(
    grad_y: list[Matrix], y: list[Matrix], x: list[Matrix], h0: Matrix, weight_ih: Matrix, weight_hh: Matrix
) -> tuple[list[Matrix], Matrix, Matrix, Matrix, Vector, Vector]:
    """From the gradient (T, N, H) of every state y, return those of x, h0, weight_ih, weight_hh and both biases."""
    grad_a: list[Matrix] = []
    carry = [[0.0] * len(h) for h in h0]
    for t in reversed(range(len(y))):
        grad_a.insert(0, [through_tanh(add(grad, later), h) for grad, later, h in zip(grad_y[t], carry, y[t])])
        carry = matmul(grad_a[0], weight_hh)
    # Every step used the same parameters, so to them the steps are one batch of T·N rows.
    rows = [[row for step in steps for row in step] for steps in (grad_a, x, [h0, *y[:-1]])]
    return [matmul(step, weight_ih) for step in grad_a], carry, *parameter_gradients(*rows)


@shaped(grad_h="N H", x="N D", h_prev="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_cell_backward(
    grad_h: Matrix,
    x: Matrix,
    h_prev: Matrix,
    weight_ih: Matrix,
    weight_hh: Matrix,
    bias_ih: Vector,
    bias_hh: Vector,
    *,
    reset: str = "after",
) -> tuple[Matrix, Matrix, Matrix, Matrix, Vector, Vector]:
    """From the gradient (N, H) of the next state, return those of x, h_prev, both weights and both biases."""
    check_option("reset", reset, RESETS)
    U_r, U_z, U_n = split(weight_hh, 3)
    b_r, b_z, b_n = split(bias_hh, 3)
    back_r, back_z, back_n = transpose(U_r), transpose(U_z), transpose(U_n)
    delta_ih, delta_hh, reads, grad_h_prev = [], [], [], []
    for grad, row, h in zip(grad_h, x, h_prev):
        x_r, x_z, x_n = split(add(matvec(weight_ih, row), bias_ih), 3)
        r = sigmoid(add(x_r, matvec(U_r, h), b_r))
        z = sigmoid(add(x_z, matvec(U_z, h), b_z))
        read = h if reset == "after" else times(r, h)
        product = add(matvec(U_n, read), b_n)
        n = tanh(add(x_n, times(r, product) if reset == "after" else product))

        # A delta is the gradient of the sum under a sigmoid or a tanh.
        delta_n = through_tanh(times(grad, [1 - z_j for z_j in z]), n)
        delta_z = through_sigmoid(times(grad, [h_j - n_j for h_j, n_j in zip(h, n)]), z)
        if reset == "after":
            grad_product = times(delta_n, r)
            grad_r = times(delta_n, product)
            through_n = matvec(back_n, grad_product)
        else:
            grad_product = delta_n
            grad_read = matvec(back_n, grad_product)
            grad_r = times(grad_read, h)
            through_n = times(grad_read, r)
        delta_r = through_sigmoid(grad_r, r)

        delta_ih.append([*delta_r, *delta_z, *delta_n])
        delta_hh.append([*delta_r, *delta_z, *grad_product])
        reads.append(read)
        grad_h_prev.append(add(times(grad, z), matvec(back_r, delta_r), matvec(back_z, delta_z), through_n))
    block_r, block_z, block_n = split(transpose(delta_hh), 3)
    grad_weight_hh = [*matmul(block_r, h_prev), *matmul(block_z, h_prev), *matmul(block_n, reads)]
    grad_weight_ih = matmul(transpose(delta_ih), x)
    return matmul(delta_ih, weight_ih), grad_h_prev, grad_weight_ih, grad_weight_hh, add(*delta_ih), add(*delta_hh)


@shaped(
    grad_h="N H",
    grad_c="N H",
    x="N D",
    h_prev="N H",
    c_prev="N H",
    weight_ih="4H D",
    weight_hh="4H H",
    bias_ih="4H",
    bias_hh="4H",
)
def lstm_cell_backward(
    grad_h: Matrix,
    grad_c: Matrix,
    x: Matrix,
    h_prev: Matrix,
    c_prev: Matrix,
    weight_ih: Matrix,
    weight_hh: Matrix,
    bias_ih: Vector,
    bias_hh: Vector,
) -> tuple[Matrix, Matrix, Matrix, Matrix, Matrix, Vector, Vector]:
    """From the gradients (N, H) of the next h and c, return those of x, h_prev, c_prev, the weights and the biases."""
    delta, grad_c_prev = [], []
    for from_h, from_c, row, h, c in zip(grad_h, grad_c, x, h_prev, c_prev):
        a_i, a_f, a_g, a_o = split(add(matvec(weight_ih, row), bias_ih, matvec(weight_hh, h), bias_hh), 4)
        i, f, g, o = sigmoid(a_i), sigmoid(a_f), tanh(a_g), sigmoid(a_o)
        tanh_c = tanh(add(times(f, c), times(i, g)))

        # c is used twice: as an output, and to make h.
        total_c = add(from_c, through_tanh(times(from_h, o), tanh_c))
        # A delta is the gradient of the sum under a sigmoid or a tanh.
        delta_i = through_sigmoid(times(total_c, g), i)
        delta_f = through_sigmoid(times(total_c, c), f)
        delta_g = through_tanh(times(total_c, i), g)
        delta_o = through_sigmoid(times(from_h, tanh_c), o)

        delta.append([*delta_i, *delta_f, *delta_g, *delta_o])
        grad_c_prev.append(times(total_c, f))
    return matmul(delta, weight_ih), matmul(delta, weight_hh), grad_c_prev, *parameter_gradients(delta, x, h_prev)


@shaped(grad_y="T N H", x="T N D", h0="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_layer_backward(
    grad_y: list[Matrix],
    x: list[Matrix],
    h0: Matrix,
    weight_ih: Matrix,
    weight_hh: Matrix,
    bias_ih: Vector,
    bias_hh: Vector,
    *,
    reset: str = "after",
) -> tuple[list[Matrix], Matrix, Matrix, Matrix, Vector, Vector]:
    """From the gradient (T, N, H) of every state, return those of x, h0, both weights and both biases."""
    parameters = weight_ih, weight_hh, bias_ih, bias_hh
    h_prev = [h0]
    for token in x[:-1]:
        h_prev.append(gru_cell(token, h_prev[-1], *parameters, reset=reset))

    grad_x, shares = [], []
    carry = [[0.0] * len(h) for h in h0]
    for t in reversed(range(len(x))):
        grad_h = list(map(add, grad_y[t], carry))
        grad_token, carry, *share = gru_cell_backward(grad_h, x[t], h_prev[t], *parameters, reset=reset)
        grad_x.append(grad_token)
        shares.append(share)
    # Every step used the same parameters, so their gradients are sums over the steps.
    grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh = map(total, zip(*shares))
    return grad_x[::-1], carry, grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh


@shaped(
    grad_y="T N H",
    grad_c_n="N H",
    x="T N D",
    h0="N H",
    c0="N H",
    weight_ih="4H D",
    weight_hh="4H H",
    bias_ih="4H",
    bias_hh="4H",
)
def lstm_layer_backward(
    grad_y: list[Matrix],
    grad_c_n: Matrix,
    x: list[Matrix],
    h0: Matrix,
    c0: Matrix,
    weight_ih: Matrix,
    weight_hh: Matrix,
    bias_ih: Vector,
    bias_hh: Vector,
) -> tuple[list[Matrix], Matrix, Matrix, Matrix, Matrix, Vector, Vector]:
    """From the gradients of every h (T, N, H) and the last c (N, H), return those of x, h0, c0 and the parameters."""
    parameters = weight_ih, weight_hh, bias_ih, bias_hh
    states = [(h0, c0)]
    for token in x[:-1]:
        states.append(lstm_cell(token, *states[-1], *parameters))

    grad_x, shares = [], []
    carry_h, carry_c = [[0.0] * len(h) for h in h0], grad_c_n
    for t in reversed(range(len(x))):
        grad_h = list(map(add, grad_y[t], carry_h))
        grad_token, carry_h, carry_c, *share = lstm_cell_backward(grad_h, carry_c, x[t], *states[t], *parameters)
        grad_x.append(grad_token)
        shares.append(share)
    # Every step used the same parameters, so their gradients are sums over the steps.
    grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh = map(total, zip(*shares))
    return grad_x[::-1], carry_h, carry_c, grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh
