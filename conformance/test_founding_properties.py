"""The three properties that the standard grew from, as plain Hypothesis tests of the three implementations.

    h = tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh)

Run them with `pytest conformance/test_founding_properties.py`. To try your own cell, add it to `IMPLEMENTATIONS`.
"""

import numpy as np
import pytest
import torch
from hypothesis import given, settings

import rnnspec_impls.numpy
import rnnspec_impls.pure
import rnnspec_impls.torch
from rnnspec.strategies import arrays, assert_in_bounds

# Each cell, and what turns a NumPy array into the kind of array that it takes.
IMPLEMENTATIONS = {
    "pure": (rnnspec_impls.pure.rnn_cell_forward, np.ndarray.tolist),
    "numpy": (rnnspec_impls.numpy.rnn_cell_forward, np.asarray),
    "torch": (rnnspec_impls.torch.rnn_cell_forward, torch.from_numpy),
}
pytestmark = pytest.mark.parametrize("implementation", IMPLEMENTATIONS)
repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=50)


def step(implementation, inputs):
    cell, convert = IMPLEMENTATIONS[implementation]
    return np.asarray(cell(**{name: convert(values) for name, values in inputs.items()}))


@repeatable
@given(inputs=arrays("two-bias-cell"))
def test_the_output_has_the_shape_of_h_prev(implementation, inputs):
    assert step(implementation, inputs).shape == inputs["h_prev"].shape


@repeatable
@given(inputs=arrays("two-bias-cell", dtype="float64"))
def test_both_parts_are_summed_before_tanh(implementation, inputs):
    from_input = inputs["x"] @ inputs["weight_ih"].T + inputs["bias_ih"]
    from_state = inputs["h_prev"] @ inputs["weight_hh"].T + inputs["bias_hh"]

    h = step(implementation, inputs)

    # Not tanh(from_input) + tanh(from_state).
    np.testing.assert_allclose(h, np.tanh(from_input + from_state), rtol=0, atol=1e-12)
    assert_in_bounds(inputs, h=h)


@repeatable
@given(inputs=arrays("two-bias-cell", dtype="float64"))
def test_a_batch_of_one_gives_what_the_row_gives_in_a_batch(implementation, inputs):
    batch = step(implementation, inputs)

    for row in range(inputs.sizes["N"]):
        alone = step(implementation, {**inputs, "x": inputs["x"][[row]], "h_prev": inputs["h_prev"][[row]]})
        assert alone.shape == (1, inputs.sizes["H"])
        np.testing.assert_allclose(alone[0], batch[row], rtol=0, atol=1e-12)
