"""An LSTM with peepholes, with a common slip."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


def sigmoid(z: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(z / 2)


def peephole_cell(
    x: Array, h_prev: Array, c_prev: Array, weight_ih: Array, weight_hh: Array, peephole: Array, bias: Array
) -> tuple[Array, Array]:
    i, f, g, o = np.split(x @ weight_ih.T + h_prev @ weight_hh.T + bias, 4, axis=1)
    p_i, p_f, p_o = np.split(peephole, 3)
    c = sigmoid(f + p_f * c_prev) * c_prev + sigmoid(i + p_i * c_prev) * np.tanh(g)
    h = sigmoid(o + p_o * c_prev) * np.tanh(c)
    return h, c
