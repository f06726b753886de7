"""The backward pass of each cell, and backpropagation through time. The gated ones recompute their forward pass."""

import torch
from torch import Tensor

from ..shapes import RESETS, check_option
from .arrays import shaped
from .cells import gru_cell, lstm_cell

Gradients = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]
LSTMGradients = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]


@shaped(grad_h="N H", h_next="N H", x="N D", h_prev="N H", weight_ih="H D", weight_hh="H H")
def rnn_cell_backward(
    grad_h: Tensor, h_next: Tensor, x: Tensor, h_prev: Tensor, weight_ih: Tensor, weight_hh: Tensor
) -> Gradients:
    """From the gradient (N, H) of h_next, return those of x, h_prev, weight_ih, weight_hh, bias_ih and bias_hh."""
    grad_a = grad_h * (1 - h_next**2)
    grad_x, grad_h_prev = grad_a @ weight_ih, grad_a @ weight_hh
    return grad_x, grad_h_prev, grad_a.T @ x, grad_a.T @ h_prev, grad_a.sum(0), grad_a.sum(0)


@shaped(grad_y="T N H", y="T N H", x="T N D", h0="N H", weight_ih="H D", weight_hh="H H")
def rnn_layer_backward(
    grad_y: Tensor, y: Tensor, x: Tensor, h0: Tensor, weight_ih: Tensor, weight_hh: Tensor
) -> Gradients:
    """From the gradient (T, N, H) of every state y, return those of x, h0, weight_ih, weight_hh and both biases."""
    steps, carry = [], torch.zeros_like(h0)
    for t in reversed(range(len(y))):
        steps.append((grad_y[t] + carry) * (1 - y[t] ** 2))
        carry = steps[-1] @ weight_hh
    grad_a = torch.stack(steps[::-1])
    h_prev = torch.cat([h0[None], y[:-1]])
    # Every step and every row used the same parameters, so their gradients are sums over both.
    grad_weight_ih = torch.einsum("tnh,tnd->hd", grad_a, x)
    grad_weight_hh = torch.einsum("tnh,tnk->hk", grad_a, h_prev)
    return grad_a @ weight_ih, carry, grad_weight_ih, grad_weight_hh, grad_a.sum((0, 1)), grad_a.sum((0, 1))


@shaped(grad_h="N H", x="N D", h_prev="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_cell_backward(
    grad_h: Tensor,
    x: Tensor,
    h_prev: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
    *,
    reset: str = "after",
) -> Gradients:
    """From the gradient (N, H) of the next state, return those of x, h_prev, both weights and both biases."""
    check_option("reset", reset, RESETS)
    x_r, x_z, x_n = torch.chunk(x @ weight_ih.T + bias_ih, 3, dim=1)
    U_r, U_z, U_n = torch.chunk(weight_hh, 3)
    b_r, b_z, b_n = torch.chunk(bias_hh, 3)
    r = torch.sigmoid(x_r + h_prev @ U_r.T + b_r)
    z = torch.sigmoid(x_z + h_prev @ U_z.T + b_z)
    read = h_prev if reset == "after" else r * h_prev
    product = read @ U_n.T + b_n
    n = torch.tanh(x_n + (r * product if reset == "after" else product))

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

    delta_ih = torch.hstack([delta_r, delta_z, delta_n])
    delta_hh = torch.hstack([delta_r, delta_z, grad_product])
    grad_h_prev = grad_h * z + delta_r @ U_r + delta_z @ U_z + through_n
    grad_weight_hh = torch.vstack([delta_r.T @ h_prev, delta_z.T @ h_prev, grad_product.T @ read])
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
    grad_h: Tensor,
    grad_c: Tensor,
    x: Tensor,
    h_prev: Tensor,
    c_prev: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
) -> LSTMGradients:
    """From the gradients (N, H) of the next h and c, return those of x, h_prev, c_prev, the weights and the biases."""
    a_i, a_f, a_g, a_o = torch.chunk(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh, 4, dim=1)
    i, f, g, o = torch.sigmoid(a_i), torch.sigmoid(a_f), torch.tanh(a_g), torch.sigmoid(a_o)
    tanh_c = torch.tanh(f * c_prev + i * g)

    # c is used twice: as an output, and to make h.
    total_c = grad_c + grad_h * o * (1 - tanh_c**2)
    # A delta is the gradient of the sum under a sigmoid or a tanh.
    delta_i = total_c * g * i * (1 - i)
    delta_f = total_c * c_prev * f * (1 - f)
    delta_g = total_c * i * (1 - g**2)
    delta_o = grad_h * tanh_c * o * (1 - o)

    delta = torch.hstack([delta_i, delta_f, delta_g, delta_o])
    grad_x, grad_h_prev, grad_c_prev = delta @ weight_ih, delta @ weight_hh, total_c * f
    return grad_x, grad_h_prev, grad_c_prev, delta.T @ x, delta.T @ h_prev, delta.sum(0), delta.sum(0)


@shaped(grad_y="T N H", x="T N D", h0="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_layer_backward(
    grad_y: Tensor,
    x: Tensor,
    h0: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
    *,
    reset: str = "after",
) -> Gradients:
    """From the gradient (T, N, H) of every state, return those of x, h0, both weights and both biases."""
    parameters = weight_ih, weight_hh, bias_ih, bias_hh
    h_prev = [h0]
    for token in x[:-1]:
        h_prev.append(gru_cell(token, h_prev[-1], *parameters, reset=reset))

    grad_x, shares = [], []
    carry = torch.zeros_like(h0)
    for t in reversed(range(len(x))):
        grad_h = grad_y[t] + carry
        grad_token, carry, *share = gru_cell_backward(grad_h, x[t], h_prev[t], *parameters, reset=reset)
        grad_x.append(grad_token)
        shares.append(share)
    # Every step used the same parameters, so their gradients are sums over the steps.
    grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh = (torch.stack(steps).sum(0) for steps in zip(*shares))
    return torch.stack(grad_x[::-1]), carry, grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh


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
    grad_y: Tensor,
    grad_c_n: Tensor,
    x: Tensor,
    h0: Tensor,
    c0: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
) -> LSTMGradients:
    """From the gradients of every h (T, N, H) and the last c (N, H), return those of x, h0, c0 and the parameters."""
    parameters = weight_ih, weight_hh, bias_ih, bias_hh
    states = [(h0, c0)]
    for token in x[:-1]:
        states.append(lstm_cell(token, *states[-1], *parameters))

    grad_x, shares = [], []
    carry_h, carry_c = torch.zeros_like(h0), grad_c_n
    for t in reversed(range(len(x))):
        grad_h = grad_y[t] + carry_h
        grad_token, carry_h, carry_c, *share = lstm_cell_backward(grad_h, carry_c, x[t], *states[t], *parameters)
        grad_x.append(grad_token)
        shares.append(share)
    # Every step used the same parameters, so their gradients are sums over the steps.
    grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh = (torch.stack(steps).sum(0) for steps in zip(*shares))
    return torch.stack(grad_x[::-1]), carry_h, carry_c, grad_weight_ih, grad_weight_hh, grad_bias_ih, grad_bias_hh
