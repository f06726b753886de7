"""A recurrent cell with a common fault. `rnnspec check examples/my_cell.py` names it."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


def rnn_cell_forward(
    x: Array, h_prev: Array, weight_ih: Array, weight_hh: Array, bias_ih: Array, bias_hh: Array
) -> Array:
    from_input = x @ weight_ih.T + bias_ih
    from_state = h_prev @ weight_hh.T + bias_hh
    return np.tanh(from_input) + np.tanh(from_state)
