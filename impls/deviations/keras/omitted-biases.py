"""On JAX, Keras's GRU raises a TypeError in float16 and bfloat16 when `use_bias=False`.

The docstring of `keras.layers.GRU` offers `use_bias` with no condition on the type, and the same layer runs with a bias
of zero. The back end's `gru` (keras/src/backend/jax/rnn.py) stands in float32 zeros for the absent bias, which changes
the type of the state inside its scan. Seen in Keras 3.16.0 with JAX 0.10.2.
"""

import os
import sys

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np


def run(dtype: str, use_bias: bool) -> float:
    gru = keras.layers.GRU(1, use_bias=use_bias, kernel_initializer="ones", recurrent_initializer="ones", dtype=dtype)
    return float(gru(np.ones((1, 1, 1), np.float32))[0, 0])


agree = []
for dtype in ["float16", "bfloat16"]:
    expected = run(dtype, use_bias=True)
    try:
        got = run(dtype, use_bias=False)
    except TypeError:
        print(f"{dtype}: expected {expected:.4f}, got a TypeError")
        agree.append(False)
    else:
        print(f"{dtype}: expected {expected:.4f}, got {got:.4f}")
        agree.append(np.allclose(got, expected, atol=0.01))
sys.exit(not all(agree))
