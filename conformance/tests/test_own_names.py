"""A failure of code that is called names its outputs as that code does."""

import numpy as np

import rnnspec
from rnnspec.calling.places import RESULT
from rnnspec.calling.returned_names import name_at


def rnn_step_forward(x, prev_h, Wx, Wh, b):
    next_h = np.tanh(x @ Wx + prev_h @ Wh + b)
    return next_h, (x, prev_h, Wx, Wh, next_h)


def rnn_step_backward(dnext_h, cache):
    x, prev_h, Wx, Wh, next_h = cache
    dz = dnext_h * (1 - next_h**2)
    dprev_h = dz @ Wh
    return dz @ Wx.T, dprev_h, x.T @ dz, prev_h.T @ dz, dz.sum(0)


def test_the_cause_and_the_numbers_name_the_returned_variable():
    shown = rnnspec.check(rnn_step_backward, profile="quick").text()
    assert "`dprev_h` is wrong." in shown and "expected  dprev_h = " in shown
    assert "grad_" not in shown and len(shown.splitlines()) <= 12


def test_only_a_variable_or_a_key_is_a_name():
    assert name_at(rnn_step_forward, RESULT.at(1).at(4)) == "next_h"
    assert name_at(rnn_step_forward, RESULT.at("dWax")) == "dWax"
    assert name_at(rnn_step_backward, RESULT.at(0)) is None
    assert name_at(np.tanh, RESULT) is None
