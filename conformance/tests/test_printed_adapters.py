"""The adapter that is printed for code that was not recognised is filled in, and works once its blanks are."""

import runpy

import pytest

import rnnspec
from rnnspec.recognition import symbols
from rnnspec.recognition.adapters import adapter_for

CODE = """
import numpy as np

def sigmoid(z):
    return 1 / (1 + np.exp(-z))

def rows(h, x, Wh, Wx, b, squash):
    return squash(x @ Wx + h @ Wh + b)

def columns(params, xt, a_prev, squash):
    return squash(np.dot(params["Waa"], a_prev) + params["Wax"].dot(xt) + params["ba"])

def gru(x, h, Wz, Wr, Wh, Uz, Ur, Uh, bz, br, bh, squash):
    z, r = sigmoid(x @ Wz.T + h @ Uz.T + bz), sigmoid(x @ Wr.T + h @ Ur.T + br)
    return z * h + (1 - z) * squash(x @ Wh.T + (r * h) @ Uh.T + bh)

def fused(x, state, weights, bias, squash):
    h, c = state
    i, f, g, o = np.split(np.hstack([x, h]) @ weights + bias, 4, axis=1)
    c = sigmoid(f) * c + sigmoid(i) * squash(g)
    return sigmoid(o) * squash(c), c

def sequence(inputs, h, U_rec, W_in, b, squash):
    states = []
    for x in inputs:
        h = squash(x @ W_in + h @ U_rec + b)
        states.append(h)
    return np.array(states)

class Cell:
    def __init__(self, n_in, n_hidden, squash):
        self.squash = squash
        self.W_hh, self.W_xh, self.b = np.eye(n_hidden), np.ones((n_in, n_hidden)), np.zeros(n_hidden)

    def forward(self, x, h):
        return self.squash(x @ self.W_xh + h @ self.W_hh + self.b)
"""


def printed(path, name):
    found, _ = symbols.of_live(name, runpy.run_path(str(path))[name])
    return adapter_for(found[name], None)


@pytest.mark.parametrize(
    ("name", "variant"),
    {
        "rows": "two-bias-cell",
        "columns": "two-bias-cell",
        "gru": "gru-cell",
        "fused": "lstm-cell",
        "sequence": "layer",
        "Cell": "two-bias-cell",
    }.items(),
)
def test_only_the_activation_is_left_to_fill_in(tmp_path, name, variant):
    path = tmp_path / "cells.py"
    path.write_text(CODE)
    adapter = printed(path, name)
    path.write_text(CODE + adapter.replace("squash=...", "squash=np.tanh"))
    (result,) = rnnspec.check(runpy.run_path(str(path))["adapter"], profile="quick").results
    assert (result.verdict, result.variant) == ("pass", variant), adapter


def test_a_torch_module_s_layers_are_given_their_weights(tmp_path):
    path = tmp_path / "net.py"
    path.write_text("""
from torch import nn
class Net(nn.Module):
    def __init__(self, cfg, hidden_size=8):
        super().__init__()
        self.h2h, self.i2h, self.h2o = nn.Linear(8, 8, bias=False), nn.Linear(cfg.n, 8), nn.Linear(8, 2)
    def forward(self, x, hidden):
        return self.h2o((self.i2h(x) + self.h2h(hidden)).tanh())
""")
    assert printed(path, "Net").splitlines()[-7:-1] == [
        "    H = h_prev.shape[1]",
        "    cell = Net(cfg=..., hidden_size=H)",
        "    cell.h2h.weight.data = weight_hh",
        "    cell.i2h.weight.data = weight_ih",
        "    cell.i2h.bias.data = (bias_ih + bias_hh)",
        "    result = cell(x=x, hidden=h_prev)",
    ]
