"""The backward pass of each cell, and backpropagation through time. The gated ones recompute their forward pass."""

import numpy as np

from ..shapes import RESETS, check_option
from .arrays import Array, shaped
from .cells import gru_cell, lstm_cell, sigmoid

Gradients = tuple[Array, Array, Array, Array, Array, Array]
LSTMGradients = tuple[Array, Array, Array, Array, Array, Array, Array]


@shaped(grad_h="N H", h_next="N H", x="N D", h_prev="N H", weight_ih="H D", weight_hh="H H")
def rnn_cell_backward(
    grad_h: Array, h_next: Array, x: Array, h_prev: Array, weight_ih: Array, weight_hh: Array
) -> Gradients:
    """From the gradient (N, H) of h_next, return those of x, h_prev, weight_ih, weight_hh, bias_ih and bias_hh."""
    grad_a = grad_h * (1 - h_next**2)
    grad_x, grad_h_prev = grad_a @ weight_ih, grad_a @ weight_hh
    return grad_x, grad_h_prev, grad_a.T @ x, grad_a.T @ h_prev, grad_a.sum(0), grad_a.sum(0)


@shaped(grad_y="T N H", y="T N H", x="T N D", h0="N H", weight_ih="H D", weight_hh="H H")
def rnn_layer_backward(grad_y: Array, y: Array, x: Array, h0: Array, weight_ih: Array, weight_hh: Array) -> Gradients:
    """From the gradient (T, N, H) of every state y, return those of x, h0, weight_ih, weight_hh and both biases."""
    grad_a, carry = np.empty_like(y), np.zeros_like(h0)
    for t in reversed(range(len(y))):
        grad_a[t] = (grad_y[t] + carry) * (1 - y[t] ** 2)
        carry = grad_a[t] @ weight_hh
    h_prev = np.concatenate([h0[None], y[:-1]])
    # Every step and every row used the same parameters, so their gradients are sums over both.
    both = (0, 1)
    grad_weight_ih = np.tensordot(grad_a, x, (both, both))
    grad_weight_hh = np.tensordot(grad_a, h_prev, (both, both))
    return grad_a @ weight_ih, carry, grad_weight_ih, grad_weight_hh, grad_a.sum(both), grad_a.sum(both)


@shaped(grad_h="N H", x="N D", h_prev="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_cell_backward(
    grad_h: Array,
    x: Array,
    h_prev: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array,
    bias_hh: Array,
    *,
    reset: str = "after",
) -> Gradients:
    """From the gradient (N, H) of the next state, return those of x, h_prev, both weights and both biases."""
    check_option("reset", reset, RESETS)
    x_r, x_z, x_n = np.split(x @ weight_ih.T + bias_ih, 3, axis=1)
    U_r, U_z, U_n = np.split(weight_hh, 3)
    b_r, b_z, b_n = np.split(bias_hh, 3)
    r = sigmoid(x_r + h_prev @ U_r.T + b_r)
    z = sigmoid(x_z + h_prev @ U_z.T + b_z)
    read = h_prev if reset == "after" else r * h_prev
    product = read @ U_n.T + b_n
    n = np.tanh(x_n + (r * product if reset == "after" else product))

    # A delta is the gradient of the sum under a sigmoid or a tanh.
    delta_n = grad_h * (1 - z) * (1 - n**2)
    delta_z = grad_h * (h_prev - n) * z * (1 - z)
    if reset == "after":
        grad_product = delta_n * r
        grad_r = delta_n * product
        through_n = grad_product @ U_n
    else:
        grad_product = delta_n
        grad_read = grad_product @ U_n
        grad_r = grad_read * h_prev
        through_n = grad_read * r
    delta_r = grad_r * r * (1 - r)

    delta_ih = np.hstack([delta_r, delta_z, delta_n])
    delta_hh = np.hstack([delta_r, delta_z, grad_product])
    grad_h_prev = grad_h * z + delta_r @ U_r + delta_z @ U_z + through_n
    grad_weight_hh = np.vstack([delta_r.T @ h_prev, delta_z.T @ h_prev, grad_product.T @ read])
    return delta_ih @ weight_ih, grad_h_prev, delta_ih.T @ x, grad_weight_hh, delta_ih.sum(0), delta_hh.sum(0)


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
    grad_h: Array,
    grad_c: Array,
    x: Array,
    h_prev: Array,
    c_prev: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array,
    bias_hh: Array,
) -> LSTMGradients:
    """From the gradients (N, H) of the next h and c, return those of x, h_prev, c_prev, the weights and the biases."""
    a_i, a_f, a_g, a_o = np.split(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh, 4, axis=1)
    i, f, g, o = sigmoid(a_i), sigmoid(a_f), np.tanh(a_g), sigmoid(a_o)
    tanh_c = np.tanh(f * c_prev + i * g)

    # c is used twice: as an output, and to make h.
    total_c = grad_c + grad_h * o * (1 - tanh_c**2)
    # A delta is the gradient of the sum under a sigmoid or a tanh.
    delta_i = total_c * g * i * (1 - i)
    delta_f = total_c * c_prev * f * (1 - f)
    delta_g = total_c * i * (1 - g**2)
    delta_o = grad_h * tanh_c * o * (1 - o)

    delta = np.hstack([delta_i, delta_f, delta_g, delta_o])
    grad_x, grad_h_prev, grad_c_prev = delta @ weight_ih, delta @ weight_hh, total_c * f
    return grad_x, grad_h_prev, grad_c_prev, delta.T @ x, delta.T @ h_prev, delta.sum(0), delta.sum(0)


@shaped(grad_y="T N H", x="T N D", h0="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_layer_backward(
    grad_y: Array,
    x: Array,
    h0: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array,
    bias_hh: Array,
    *,
    reset: str = "after",
) -> Gradients:
    """From the gradient (T, N, H) of every state, return those of x, h0, both weights and both biases."""
    parameters = weight_ih, weight_hh, bias_ih, bias_hh
    h_prev = [h0]
    for token in x[:-1]:
        h_prev.append(gru_cell(token, h_prev[-1], *parameters, reset=reset))

    grad_x, shares = [], []
    carry = np.zeros_like(h0)
    for t in reversed(range(len(x))):
        grad_h = grad_y[t] + carry
        grad_token, carry, *share = gru_cell_backward(grad_h, x[t], h_prev[t], *parameters, reset=reset)
        grad_x.append(grad_token)
        shares.append(share)
    # Every step used the same parameters, so their gradients are sums over the steps.
    grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh = (np.stack(steps).sum(0) for steps in zip(*shares))
    return np.stack(grad_x[::-1]), carry, grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh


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
    grad_y: Array,
    grad_c_n: Array,
    x: Array,
    h0: Array,
    c0: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array,
    bias_hh: Array,
) -> LSTMGradients:
    """From the gradients of every h (T, N, H) and the last c (N, H), return those of x, h0, c0 and the parameters."""
    parameters = weight_ih, weight_hh, bias_ih, bias_hh
    states = [(h0, c0)]
    for token in x[:-1]:
        states.append(lstm_cell(token, *states[-1], *parameters))

    grad_x, shares = [], []
    carry_h, carry_c = np.zeros_like(h0), grad_c_n
    for t in reversed(range(len(x))):
        grad_h = grad_y[t] + carry_h
        grad_token, carry_h, carry_c, *share = lstm_cell_backward(grad_h, carry_c, x[t], *states[t], *parameters)
        grad_x.append(grad_token)
        shares.append(share)
    # Every step used the same parameters, so their gradients are sums over the steps.
    grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh = (np.stack(steps).sum(0) for steps in zip(*shares))
    return np.stack(grad_x[::-1]), carry_h, carry_c, grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh
