"""Right, under another name."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


def my_step(x: Array, prev_h: Array, Wx: Array, Wh: Array, b: Array) -> tuple[Array, None]:
    return np.tanh(b + prev_h @ Wh + x @ Wx), None
