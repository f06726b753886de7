"""The suite that a user would write instead: pytest, four Hypothesis properties at default settings, and allclose.

`speed.py` copies it next to a `cell.py`, and times it.
"""

import numpy as np
from cell import rnn_cell_forward
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

FLOAT32 = {"rtol": 1.3e-6, "atol": 1e-5}


@st.composite
def cases(draw):
    n, d, h = (draw(st.integers(1, 8)) for _ in range(3))
    shapes = [(n, d), (n, h), (h, d), (h, h), (h,), (h,)]
    return [draw(arrays(np.float64, shape, elements=st.floats(-3, 3))) for shape in shapes]


@given(cases())
def test_formula(case):
    x, h, w, u, b, c = case
    assert_allclose(rnn_cell_forward(*case), np.tanh(x @ w.T + b + h @ u.T + c), **FLOAT32)


@given(cases())
def test_shape(case):
    assert rnn_cell_forward(*case).shape == case[1].shape


@given(cases())
def test_range(case):
    assert np.abs(rnn_cell_forward(*case)).max() <= 1


@given(cases())
def test_batch_of_one(case):
    x, h, *weights = case
    assert_allclose(rnn_cell_forward(x[:1], h[:1], *weights), rnn_cell_forward(*case)[:1], **FLOAT32)
