"""Code in other people's conventions gets the right binding, and the right verdict."""

import linecache

import numpy as np
import pytest
import torch
from torch import nn

import rnnspec

HEAD = """
import math
import numpy as np
def sigmoid(z): return 1 / (1 + np.exp(-z))
def softmax(z, axis): e = np.exp(z - z.max(axis, keepdims=True)); return e / e.sum(axis, keepdims=True)
"""
CS231N = """
def rnn_step_forward(x, prev_h, Wx, Wh, b):
    h = np.tanh(x @ Wx + prev_h @ Wh + b)
    return h, (x, prev_h, Wx, Wh, h)
def rnn_step_backward(dnext_h, cache):
    x, prev_h, Wx, Wh, h = cache
    dz = dnext_h * (1 - h * h)
    return dz @ Wx.T, dz @ Wh.T, x.T @ dz, prev_h.T @ dz, dz.sum(0)
def rnn_forward(x, h0, Wx, Wh, b):
    states, caches = [h0], []
    for t in range(x.shape[1]):
        h, cache = rnn_step_forward(x[:, t], states[-1], Wx, Wh, b)
        states.append(h); caches.append(cache)
    return np.stack(states[1:], 1), caches
def rnn_backward(dh, cache):
    carry, dx, sums = 0, [], [0, 0, 0]
    for t in reversed(range(len(cache))):
        step, carry, *shares = rnn_step_backward(dh[:, t] + carry, cache[t])
        dx.insert(0, step); sums = [total + share for total, share in zip(sums, shares)]
    return np.stack(dx, 1), carry, *sums
"""
COURSERA = """
def rnn_cell_forward(xt, a_prev, parameters):
    a = np.tanh(parameters["Wax"] @ xt + parameters["Waa"] @ a_prev + parameters["ba"])
    return a, softmax(parameters["Wya"] @ a + parameters["by"], 0), (a, a_prev, xt, parameters)
def rnn_cell_backward(da_next, cache):
    a, a_prev, xt, p = cache
    dz = da_next * (1 - a * a)
    return {"dxt": p["Wax"].T @ dz, "da_prev": p["Waa"].T @ dz, "dWax": dz @ xt.T, "dWaa": dz @ a_prev.T,
            "dba": dz.sum(1, keepdims=True)}
"""
RIGHT = {
    "d2l": ("layer", """
def rnn(inputs, state, params):
    W_xh, W_hh, b_h, W_hq, b_q = params
    H, = state; outputs = []
    for X in inputs:
        H = np.tanh(X @ W_xh + H @ W_hh + b_h); outputs.append(H @ W_hq + b_q)
    return np.concatenate(outputs), (H,)"""),
    "unbatched": ("two-bias-cell", """
def rnn_step_forward(x_t, h_prev, Wx, Wh, b): return np.tanh(x_t @ Wx + h_prev @ Wh + b)"""),
    "extra return value": ("two-bias-cell", """
def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    return np.tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh), "cache" """),
    "meaningless names": ("two-bias-cell", "def f(p, q, r, m, n): return np.tanh(n @ q + p @ m + r)"),
    "no bias": ("two-bias-cell", "def step(x, h, W, U): return np.tanh(W @ x + U @ h)"),
    "fused, state first": ("two-bias-cell", "def step(h, x, W, b): return np.tanh(np.hstack([h, x]) @ W + b)"),
    "columns and a dict": ("two-bias-cell", """
def step(x, h, model):
    h = np.tanh(model["Wxh"] @ x + model["Whh"] @ h + model["bh"])
    return model["Why"] @ h + model["by"], h"""),
    "lists": ("two-bias-cell", """
def step(xs, hs, w, u, b):
    return [math.tanh(sum(p * q for p, q in zip(wi + ui, xs + hs)) + bi) for wi, ui, bi in zip(w, u, b)]"""),
    "rounded": ("rounded-sequence", """
def run(xs, h, W, U, b):
    for x in xs: h = np.tanh(np.dot(W, x) + np.dot(U, h) + b)
    return h.round(4).tolist()"""),
    "zero state": ("layer", """
def encode(xs, W, U, b):
    h, out = np.zeros((xs.shape[0], len(U))), []
    for t in range(xs.shape[1]): h = np.tanh(xs[:, t] @ W + h @ U + b); out.append(h)
    return np.stack(out, 1)"""),
    "gru by gate": ("gru-cell", """
def gru(x, h, W_z, U_z, b_z, W_r, U_r, b_r, W_h, U_h, b_h):
    z, r = sigmoid(W_z @ x + U_z @ h + b_z), sigmoid(W_r @ x + U_r @ h + b_r)
    return (1 - z) * h + z * np.tanh(W_h @ x + U_h @ (r * h) + b_h)"""),
    "lstm in its own order": ("lstm-cell", """
def step(x, h, c, W, b):
    o, g, f, i = np.split(np.hstack([x, h]) @ W + b, 4, 1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return c, sigmoid(o) * np.tanh(c)"""),
    "a candidate with a name of its own": ("gru-cell", """
def gru(x, h, W_reset, b_reset, W_update, b_update, W_tilde, b_tilde):
    r, z = (sigmoid(np.hstack([x, h]) @ W + b) for W, b in ((W_reset, b_reset), (W_update, b_update)))
    return z * h + (1 - z) * np.tanh(np.hstack([x, r * h]) @ W_tilde + b_tilde)"""),
    "two gates packed, and a rate to build it with": ("gru-cell", """
class Cell:
    def __init__(self, input_size, hidden_size, dropout):
        assert dropout < 1
        self.gates, self.last = (np.ones((input_size + hidden_size, n * hidden_size)) for n in (2, 1))
    def step(self, x, h):
        z, r = np.split(sigmoid(np.hstack([x, h]) @ self.gates), 2, 1)
        return z * h + (1 - z) * np.tanh(np.hstack([x, r * h]) @ self.last)"""),
    "matrices named like states, and a length": ("layer", """
class Net:
    def __init__(self, input_size, hidden_size, sequence_length):
        self.steps = sequence_length
        self.from_input, self.from_hidden = np.ones((input_size, hidden_size)), np.eye(hidden_size)
    def forward(self, xs, h):
        return [h := np.tanh(xs[t] @ self.from_input + h @ self.from_hidden) for t in range(self.steps)]"""),
    "weights in the constructor": ("two-bias-cell", """
class Cell:
    def __init__(self, Wx, Wh, b): self.params = [Wx, Wh, b]
    def forward(self, x, h): return np.tanh(x @ self.params[0] + h @ self.params[1] + self.params[2])"""),
    "states in a dict": ("layer", """
def forward(inputs, hprev, Wxh, Whh, bh):
    hs = {-1: hprev}
    for t in range(len(inputs)): hs[t] = np.tanh(Wxh @ inputs[t] + Whh @ hs[t - 1] + bh)
    return hs"""),
    "a generator, with the initial state": ("layer", """
def states(xs, h, W, U, b):
    yield h
    for x in xs: h = np.tanh(x @ W + h @ U + b); yield h"""),
    "keywords and fields": ("two-bias-cell", "def step(x, h, *, p): return np.tanh(x @ p.W + h @ p.U + p.b)"),
    "a method with a known signature": ("two-bias-cell", """
class Solution:
    @staticmethod
    def step(x, prev_h, Wx, Wh, b): return np.tanh(x @ Wx + prev_h @ Wh + b), None"""),
    "a stored state": ("two-bias-cell", """
class RNN:
    def __init__(self, input_size, hidden_size):
        self.params, self.h = {"W": np.ones((hidden_size, input_size)), "U": np.eye(hidden_size)}, np.zeros(hidden_size)
    def step(self, x): self.h[:] = np.tanh(self.params["W"] @ x + self.params["U"] @ self.h)"""),
    "course class": ("two-bias-cell", """
class RNNCell:
    def __init__(self, i, h, o):
        self.Wh, self.Wy, self.bh, self.by = np.ones((h + i, h)), np.ones((h, o)), np.zeros((1, h)), np.zeros((1, o))
    def forward(self, h_prev, x_t):
        h = np.tanh(np.hstack([h_prev, x_t]) @ self.Wh + self.bh)
        return h, softmax(h @ self.Wy + self.by, 1)"""),
}  # fmt: skip


def results(code, **settings):
    module = type(np)("submission")
    linecache.cache["submission.py"] = (0, None, (HEAD + code).splitlines(keepends=True), "submission.py")
    exec(compile(HEAD + code, "submission.py", "exec"), vars(module))
    return {result.symbol: result for result in rnnspec.check(module, profile="quick", **settings).results}


@pytest.mark.parametrize("name", RIGHT)
def test_a_convention_is_recognised(name):
    variant, code = RIGHT[name]
    assert [(result.variant, result.verdict) for result in results(code).values()] == [(variant, "pass")]


@pytest.mark.parametrize(("code", "count"), [(CS231N, 4), (COURSERA, 2)])
def test_a_course_file_passes_with_its_backward_passes(code, count):
    assert [result.verdict for result in results(code).values()] == ["pass"] * count


def test_a_known_signature_is_held_to_its_layout_and_told_in_its_own_names():
    found = results(CS231N.replace("x @ Wx + prev_h @ Wh", "x @ Wx + prev_h @ Wh.T"))
    assert found["rnn_step_forward"].diagnosis == "`Wh` is transposed."
    assert found["rnn_step_backward"].verdict == "pass"


def test_a_forward_pass_that_is_wrong_at_one_size_is_blamed_and_its_backward_pass_is_not():
    found = results(CS231N.replace("(x[:, t], states", "(x[:, t].squeeze(), states").replace("x @ Wx", "np.dot(x, Wx)"))
    assert found["rnn_backward"].verdict == "error"


def test_another_layout_under_a_known_signature_fails_and_is_pointed_out():
    (result,) = results("def rnn_step_forward(x, prev_h, Wx, Wh, b): return np.tanh(Wx @ x + Wh @ prev_h + b)").values()
    assert result.verdict == "fail"
    assert "Wx=weight_ih, Wh=weight_hh" in result.notes[0]


def test_a_wrong_readout_fails_the_forward_pass_and_does_not_excuse_the_backward_one():
    found = results(COURSERA.replace('["by"], 0)', '["by"], 1)').replace(" * (1 - a * a)", ""))
    assert "softmax is taken over the batch" in found["rnn_cell_forward"].diagnosis
    assert "slope of tanh is missing" in found["rnn_cell_backward"].diagnosis


def test_unknown_code_fails_on_a_near_miss():
    (result,) = results("def step(x, h, W, U, b): return np.tanh(x @ W + h @ U) + b").values()
    assert (result.verdict, result.faulty_lines[0].text[-3:]) == ("fail", "+ b")
    assert result.diagnosis.endswith("is added after tanh; it belongs inside.")


def test_a_sequence_that_never_carries_its_state_does_not_pass_as_a_step():
    (result,) = results("def run(xs, h, W, U, b): return np.stack([np.tanh(x @ W + h @ U + b) for x in xs])").values()
    assert "not carried" in result.diagnosis


@pytest.mark.parametrize(("h", "last"), [("h", "ys[-1]"), ("h.squeeze(0)", "ys[-1][None]")])
def test_nor_does_one_that_also_returns_its_last_state(h, last):
    code = f"""
def run(xs, h, W, U, b):
    ys = [np.tanh(x @ W + {h} @ U + b) for x in xs]
    return np.stack(ys), {last}"""
    assert "not carried" in results(code)["run"].diagnosis


def test_a_bias_is_not_taken_for_the_state():
    (result,) = results("""
class Cell:
    def __init__(self, input_size, hidden_size):
        self.W, self.U, self.b = np.ones((input_size, hidden_size)), np.eye(hidden_size), np.zeros(hidden_size)
    def step(self, x, h): return np.tanh(x @ self.W + h)""").values()
    assert result.verdict == "error"


def test_a_state_shaped_as_torch_s_is_given_a_batch():
    code = "def run(xs, hx, W, U):\n    h = hx[0]\n    return [h := np.tanh(x @ W + h @ U) for x in xs]"
    assert "hx=h0[None]" in results(code)["run"].binding


@pytest.mark.parametrize(("cap", "broken"), [("np.inf", []), ("100", ["long-sequence"])])
@pytest.mark.slow
def test_a_cap_on_a_hidden_cell_state_shows_in_h(cap, broken):
    (result,) = results(f"""
def lstm(xs, W, U, b):
    h = c = np.zeros((xs.shape[1], len(U)))
    for x in xs:
        i, f, g, o = np.split(x @ W + h @ U + b, 4, 1)
        c = np.clip(sigmoid(f) * c + sigmoid(i) * np.tanh(g), -{cap}, {cap})
        yield (h := sigmoid(o) * np.tanh(c))""").values()
    assert (result.variant, [rule.id for rule in result.broken]) == ("layer", broken)


def test_a_backward_pass_is_matched_to_its_own_forward_pass():
    found = results(CS231N.replace("dnext_h", "dh"))["rnn_step_backward"]
    assert (found.variant, found.verdict) == ("cell-backward", "pass")


OWN_STEP = """
def step(x, h, W, U, b):
    new = np.tanh(x @ W.T + h @ U.T + b)
    return new, (x, h, W, U, new)
def step_backward(saved, dout):
    x, h, W, U, new = saved
    dz = dout * (1 - new**2)
    return {"b": dz.sum(0), "U": dz.T @ h, "W": dz.T @ x, "h": dz @ U}
"""
OWN_LAYER = """
def forward(xs, h0, W, U, b):
    hs = {-1: h0}
    for t, x in enumerate(xs): hs[t] = np.tanh(W @ x + U @ hs[t - 1] + b)
    return hs
def bptt(xs, hs, dhs, W, U):
    dW, dU, db, carry = 0, 0, 0, 0
    for t in reversed(range(len(xs))):
        dz = (dhs[t] + carry) * (1 - hs[t] ** 2)
        dW, dU, db, carry = dW + np.outer(dz, xs[t]), dU + np.outer(dz, hs[t - 1]), db + dz, U.T @ dz
    return dW, dU, carry, db
"""


@pytest.mark.parametrize(
    "code",
    [
        OWN_STEP,
        OWN_LAYER,
        OWN_LAYER.replace("np.outer(dz, xs[t])", "dz @ xs[t].T").replace("np.outer(dz, hs[t - 1])", "dz @ hs[t - 1].T"),
        OWN_STEP.replace("step_backward(saved, dout)", "step_backward(dnext_h, cache)")
        .replace("= saved", "= cache")
        .replace("dout", "dnext_h"),
    ],
)
def test_a_backward_pass_with_names_of_its_own_follows_its_forward_pass(code):
    assert [result.verdict for result in results(code).values()] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (OWN_STEP.replace(" * (1 - new**2)", ""), "slope of tanh is missing"),
        (OWN_LAYER.replace(" + carry", "").replace("carry, db\n", "db\n"), "carry between steps is dropped"),
    ],
)
def test_such_a_backward_pass_fails_on_a_near_miss(code, cause):
    _, result = results(code).values()
    assert cause in result.diagnosis
    names = {}
    exec(HEAD + code, names)
    with pytest.raises(AssertionError):
        exec(result.broken[0].counterexample.snippet.replace("from submission", "# from"), names)


@pytest.mark.parametrize(
    "code",
    [
        OWN_STEP.replace("dz.sum(0)", "dz"),
        OWN_LAYER.replace("hs, dhs", "z, dhs").replace("1 - hs[t]", "1 - np.tanh(z[t])"),
        OWN_LAYER.replace("return hs", "return hs[len(xs) - 1]"),
    ],
    ids=["another shape", "sums", "last"],
)
def test_a_backward_pass_that_may_mean_something_else_is_an_error(code):
    assert [result.verdict for result in results(code).values()] == ["pass", "error"]


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        (OWN_STEP.replace("dz.sum(0)", "dz.mean(0)"), "pass"),
        (OWN_STEP.replace("dz.sum(0)", "dz.sum(0).clip(-5, 5)"), "pass"),
        (OWN_STEP.replace("saved, dout)", "saved, dout, dnext)").replace("dout *", "(dout + dnext) *"), "pass"),
        (OWN_LAYER.replace("U.T @ dz", "U.T @ dz * (t % 25 != 24)"), "pass"),
        (OWN_LAYER.replace("1 - hs[t]", "1 - np.tanh(hs[t])"), "fail"),
    ],
    ids=["averaged", "clipped", "two gradients", "truncated", "tanh of a state"],
)
def test_watching_settles_what_a_binding_leaves_open(code, verdict):
    assert [result.verdict for result in results(code).values()] == ["pass", verdict]


def test_unknown_code_that_takes_a_batch_is_held_to_it():
    (result,) = results("def step(x, h, W, U, b): return np.tanh(x @ W + h[:1] @ U + b)").values()
    assert result.diagnosis == "Rows are mixed: every row uses the first row of `h`."


@pytest.mark.parametrize(
    ("body", "seen"),
    [
        ("np.tahn(x @ W + h @ U + b)", "tahn"),
        ("np.split(x @ W + h @ U, parts=2)", "unexpected keyword"),
    ],
)
@pytest.mark.slow
def test_code_that_no_call_gets_through_is_an_error_with_an_adapter(body, seen):
    (result,) = results(f"def step(x, h, W, U, b): return {body}").values()
    assert result.verdict == "error"
    assert seen in result.observed[0]
    assert "step(x=x, h=h_prev, W=weight_ih.T, U=weight_hh" in result.adapter


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("def step(x, h, W, U, b): return np.maximum(x @ W + h @ U + b, 0)", "ReLU"),
        ("def step(x, h, W, U, b): return np.tanh(x @ W + h @ U.T + b)", "plain RNN"),
        ("def f(p, q, r, m, n): return np.tanh(p @ r + q @ m.T + n)", "two-bias-cell"),
    ],
)
def test_where_no_convention_holds_the_code_its_activation_and_orientation_are_its_own(code, kind):
    (result,) = results(code).values()
    assert (result.verdict, kind in result.kind) == ("pass", True)


def test_a_class_cannot_pass_by_ignoring_a_bias_that_starts_at_zero():
    (result,) = results("""
class Cell:
    def __init__(self, input_size, hidden_size):
        self.W, self.U, self.b = np.ones((input_size, hidden_size)), np.eye(hidden_size), np.zeros(hidden_size)
    def step(self, x, h): return np.tanh(x @ self.W + h @ self.U)""").values()
    assert result.diagnosis == "`b` is missing from the sum."


@pytest.mark.parametrize("body", ["pass", "return None, None", "raise NotImplementedError"])
def test_a_stub_is_unfinished(body):
    assert results(f"def rnn_step_forward(x, prev_h, Wx, Wh, b): {body}")["rnn_step_forward"].verdict == "unfinished"


def module(detach):
    class Cell(nn.Module):
        def __init__(self, input_size, hidden_size, output_size):
            super().__init__()
            self.mix, self.out = nn.Linear(input_size + hidden_size, hidden_size), nn.Linear(hidden_size, output_size)

        def forward(self, x, hidden):
            hidden = torch.tanh(self.mix(torch.cat([x, hidden.detach() if detach else hidden], 1)))
            return self.out(hidden), hidden

    return Cell


def test_autograd_catches_a_detached_state():
    assert rnnspec.check(module(False), profile="quick")
    (result,) = rnnspec.check(module(True), profile="quick").results
    assert [rule.id for rule in result.broken] == ["autograd"]
    assert "detach" in result.diagnosis
    snippet = result.broken[0].counterexample.snippet
    exec(snippet, {"Cell": module(False)})
    with pytest.raises(AssertionError):
        exec(snippet, {"Cell": module(True)})


def test_a_module_with_the_interface_of_torch_s_layers_gets_their_options():
    class Forgetful(nn.LSTM):
        def forward(self, x, hx=None):
            return super().forward(x, hx if self.num_layers == 1 else None)

    (result,) = rnnspec.check(Forgetful, profile="quick").results
    assert result.broken[0].id == "stack"
    exec(result.broken[0].counterexample.snippet, {"Forgetful": nn.LSTM})


@pytest.mark.parametrize(
    ("declared", "told"), [({"dtype": []}, "'dtypes'?"), ({"dtypes": "float32"}, "must be a list")]
)
def test_a_bad_declaration_is_an_error_that_says_why(declared, told):
    (result,) = results(f"{RIGHT['unbatched'][1]}\nrnn_step_forward.rnnspec = {declared}").values()
    assert (result.verdict, told in result.message) == ("error", True)


def test_a_loop_that_returns_early_is_a_wrong_layer_and_not_a_wrong_step():
    code = "def encode(xs, h, Wx, Wh, b):\n    for x in xs:\n        return np.tanh(x @ Wx + h @ Wh + b)"
    result = results(code)["encode"]
    assert (result.variant, result.diagnosis) == (
        "layer",
        "Only the first step is taken, as when `return` is inside the loop.",
    )


def test_no_array_stands_in_for_a_function():
    code = "def unroll(cell, xs, h):\n    for x in xs[1:]:\n        h = cell(x, h)\n    return h"
    assert results(code)["unroll"].verdict == "error"
