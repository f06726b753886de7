"""JAX functions and Keras cells get a verdict by being called. `bash .ci/run -m slow` installs what these need."""

import sys

import pytest

from workspace import Workspace

pytestmark = pytest.mark.slow

JAX = """
from collections import namedtuple
from functools import partial
import jax, jax.numpy as jnp, numpy as np
from jax.nn import sigmoid

def in_a_dict(params, h, x):
    return jnp.tanh(x @ params["Wx"] + h @ params["Wh"] + params["b"])

@jax.jit
def in_fields(params, h, x):
    return jnp.tanh(x @ params.W_in + h @ params.W_rec + params.bias)

@jax.jit
def in_tuples(params, h, x):
    (Wz, Uz, bz), (Wr, Ur, br), (Wh, Uh, bh) = params
    z = sigmoid(x @ Wz + h @ Uz + bz)
    r = sigmoid(x @ Wr + h @ Ur + br)
    return z * h + (1 - z) * jnp.tanh(x @ Wh + (r * h) @ Uh + bh)

def in_dicts(params, carry, x):
    h, c = carry
    i, f, o, g = jnp.split(jnp.concatenate([x, h], -1) @ params["lstm"]["W"] + params["lstm"]["b"], 4, axis=-1)
    c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
    h = sigmoid(o) * jnp.tanh(c)
    return (h, c), h

def scanned(params, xs, carry):
    return jax.lax.scan(partial(in_dicts, params), carry, xs)

@jax.jit
def unrolled(xs, h, W, U, b):
    hs = jnp.zeros((len(xs), *h.shape))
    for t in range(len(xs)):
        h = jnp.tanh(xs[t] @ W + h @ U + b)
        hs = hs.at[t].set(h)
    return hs

def branches(x, h, W, U, b):
    z = x @ W + h @ U + b
    return jnp.tanh(z) if jnp.isfinite(z).all() else z

def separately(x, h, W, U, b):
    return jnp.tanh(x @ W + b) + jnp.tanh(h @ U)

def never_carries(params, h0, xs):
    def step(h, x):
        return h, jnp.tanh(x @ params["W_xh"] + h @ params["W_hh"] + params["b_h"])
    return jax.lax.scan(step, h0, xs)[1]

def forgets_nothing(params, carry, x):
    h, c = carry
    i, f, g, o = jnp.split(x @ params["W"] + h @ params["U"] + params["b"], 4, axis=-1)
    c = c + sigmoid(i) * jnp.tanh(g)
    h = sigmoid(o) * jnp.tanh(c)
    return (h, c), h

def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    kept = np.random.rand(*h_prev.shape) > 0.2
    return jnp.tanh(x @ weight_ih.T + h_prev @ weight_hh.T + bias_ih + bias_hh) * kept

class Plain:
    def __init__(self, input_size, hidden_size):
        self.W, self.U = jnp.ones((input_size, hidden_size)), jnp.ones((hidden_size, hidden_size))
        self.b = jnp.zeros(hidden_size)

    def step(self, x, h):
        return jnp.tanh(x @ self.W + h @ self.U + self.b)
"""

KERAS = """
from keras import layers, ops

class Dense(layers.Layer):
    def __init__(self, width):
        super().__init__()
        self.state_size = [width, width]
        self.from_input, self.from_state = layers.Dense(4 * width), layers.Dense(4 * width, use_bias=False)

    def call(self, x, states):
        h, c = states
        i, f, o, g = ops.split(self.from_input(x) + self.from_state(h), 4, axis=-1)
        c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
        h = ops.sigmoid(o) * ops.tanh(c)
        return h, [h, c]

class Exchanged(Dense):
    def call(self, x, states):
        output, (h, c) = super().call(x, states)
        return output, [c, h]

class OutputsMemory(layers.LSTMCell):
    def call(self, inputs, states):
        _, (h, c) = super().call(inputs, states)
        return c, [h, c]

class NoReset(layers.Layer):
    def __init__(self, units):
        super().__init__()
        self.state_size = units

    def build(self, shape):
        D, H = shape[-1], self.state_size
        self.Wz, self.Wr, self.Wh = (self.add_weight(shape=(D, H)) for _ in range(3))
        self.Uz, self.Ur, self.Uh = (self.add_weight(shape=(H, H)) for _ in range(3))

    def call(self, inputs, states):
        h = states[0]
        z = ops.sigmoid(inputs @ self.Wz + h @ self.Uz)
        h = z * h + (1 - z) * ops.tanh(inputs @ self.Wh + h @ self.Uh)
        return h, [h]

class Stuck(layers.SimpleRNNCell):
    def call(self, inputs, states):
        return ops.tanh(inputs @ self.kernel + states[0] @ self.recurrent_kernel + self.bias), [states[0]]

class Unchanged(layers.GRUCell):
    pass
"""
ON_JAX = {"KERAS_BACKEND": "jax"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("cells")).write({"on_jax.py": JAX, "on_keras.py": KERAS})
    checked = workspace.check("on_jax.py", "on_keras.py", env=ON_JAX)
    return workspace, {result["symbol"]: result for result in checked.report["results"]}


@pytest.mark.parametrize(
    ("symbol", "variant"),
    {
        "in_a_dict": "two-bias-cell",
        "in_fields": "two-bias-cell",
        "in_tuples": "gru-cell",
        "in_dicts": "lstm-cell",
        "scanned": "layer",
        "unrolled": "layer",
        "branches": "two-bias-cell",
        "Plain": "two-bias-cell",
        "Dense": "lstm-cell",
        "Unchanged": "gru-cell",
    }.items(),
)
def test_right_code_passes(results, symbol, variant):
    result = results[1][symbol]
    assert (result["verdict"], result["variant"]) == ("pass", variant), result


@pytest.mark.parametrize(
    ("symbol", "cause"),
    {
        "separately": "tanh is applied to each contribution separately",
        "never_carries": "The state is not carried",
        "forgets_nothing": "forget gate",
        "rnn_cell_forward": "random",
        "Exchanged": "`c` is returned where `h` belongs",
        "NoReset": "The reset gate has no effect",
        "Stuck": "The previous state is returned",
    }.items(),
)
def test_wrong_code_fails_with_its_cause(results, symbol, cause):
    result = results[1][symbol]
    assert result["verdict"] == "fail" and cause in result["diagnosis"], result


def test_a_keras_cell_whose_output_is_not_its_state_does_not_pass(results):
    assert results[1]["OutputsMemory"]["verdict"] == "error"


def test_a_pass_says_that_a_python_loop_got_no_long_sequence(results):
    assert "sizes above T = 17" in results[1]["unrolled"]["uncovered"]


@pytest.mark.parametrize("symbol", ["never_carries", "Stuck"])
def test_the_snippet_shows_the_failure(results, symbol):
    workspace, found = results
    snippet = found[symbol]["rules"][0]["counterexample"]["snippet"]
    ran = workspace.run([sys.executable, "-B", "-c", snippet], env=ON_JAX | {"KERAS_HOME": str(workspace.temporary)})
    assert "AssertionError: expected" in ran.err


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_keras_s_own_cells_pass(workspace, backend):
    targets = [f"keras.layers:{name}Cell" for name in ("SimpleRNN", "GRU", "LSTM")]
    checked = workspace.check(*targets, env={"KERAS_BACKEND": backend})
    assert checked.status == 0, checked.out


def test_an_instance_is_checked_with_its_own_configuration(workspace):
    script = """
import rnnspec
from keras.layers import GRUCell, SimpleRNNCell
used = GRUCell(8, reset_after=False)
used.build((2, 3))
for cell in used, SimpleRNNCell(8, activation="sigmoid"):
    print(rnnspec.check(cell, profile="quick").text(verbose=True))
"""
    ran = workspace.run([sys.executable, "-B", "-c", script], env=ON_JAX | {"KERAS_HOME": str(workspace.temporary)})
    assert ran.out.startswith("PASS") and "reset before" in ran.out, ran.out + ran.err
    assert ran.out.count("PASS") == 1
