"""The backward pass of the plain tanh cell, and backpropagation through time."""

import numpy as np

from .arrays import Array, shaped

Gradients = tuple[Array, Array, Array, Array, Array, Array]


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
