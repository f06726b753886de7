"""`rnnspec.strategies`, as a user's own tests meet it."""

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from rnnspec.standard.choices import UsageError
from rnnspec.strategies import arrays, assert_in_bounds, sizes
from rnnspec_impls import numpy as reference

FEW = settings(derandomize=True, database=None, deadline=None, max_examples=15, phases=[Phase.generate, Phase.shrink])


def simplest(strategy):
    return find(strategy, lambda _: True, settings=FEW)


@FEW
@given(sizes("layer", N=1, T=st.integers(20, 30)))
def test_a_size_can_be_fixed_or_drawn(drawn):
    assert set(drawn) == set("TNDH")
    assert drawn["N"] == 1 and 20 <= drawn["T"] <= 30 and 1 <= drawn["H"] <= 8


def test_a_layer_has_the_arrays_of_its_cell():
    inputs = simplest(arrays("layer", "lstm", T=4, N=2, D=3, H=5))
    shapes = {name: inputs[name].shape for name in ("x", "c0", "weight_ih")}
    assert shapes == {"x": (4, 2, 3), "c0": (2, 5), "weight_ih": (20, 3)}


@FEW
@given(arrays("lstm-cell"))
def test_a_right_cell_in_float32_is_in_bounds(inputs):
    h, c = reference.lstm_cell(**{name: values.astype(np.float32) for name, values in inputs.items()})
    assert_in_bounds(inputs, h=h, c=c)


def test_a_wrong_element_is_named():
    inputs = simplest(arrays("two-bias-cell", elements=st.just(0.25), N=1, D=1, H=2))
    right = np.tanh(0.25 * 0.25 * 3 + 0.5)
    with pytest.raises(AssertionError, match=r"h\[0, 1\] is 0.5; it should be 0.59637\d+ ± "):
        assert_in_bounds(inputs, h=[[right, 0.5]])
    with pytest.raises(AssertionError, match=r"h has shape \(2,\); it should have shape \(1, 2\)"):
        assert_in_bounds(inputs, h=[right, right])
    with pytest.raises(AssertionError, match=r"h\[0, 0\] is nan"):
        assert_in_bounds(inputs, h=[[np.nan, right]])


def test_changing_an_array_does_not_change_what_is_expected():
    inputs = simplest(arrays("two-bias-cell"))
    inputs["bias_ih"][:] = 1
    assert_in_bounds(inputs, h=[[0.0]])


def test_no_output_is_no_pass():
    with pytest.raises(TypeError, match="at least one output"):
        assert_in_bounds(simplest(arrays("two-bias-cell")))


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda: arrays("two-bias"), "two-bias-cell"),
        (lambda: arrays("layer", "lstn"), "lstm"),
        (lambda: arrays("gru-cell", T=3), "'T'"),
        (lambda: arrays("gru-cell", dtype="float"), "Unknown dtype"),
        (lambda: assert_in_bounds(simplest(arrays("gru-cell")), y=[[0]]), "'y'"),
    ],
)
def test_an_unknown_name_is_refused(mistake, named):
    with pytest.raises(UsageError, match=named):
        mistake()
