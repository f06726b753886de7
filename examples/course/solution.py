"""A right cell, in CS231n's convention: weights by column, one bias, and a cache that is unused here."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


def rnn_step_forward(x: Array, prev_h: Array, Wx: Array, Wh: Array, b: Array) -> tuple[Array, None]:
    return np.tanh(x @ Wx + prev_h @ Wh + b), None
