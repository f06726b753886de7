"""The backward pass of the plain tanh cell, and backpropagation through time."""

import torch
from torch import Tensor

from .arrays import shaped

Gradients = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]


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
