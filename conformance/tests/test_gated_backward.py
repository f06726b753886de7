"""Backward passes of gated cells are recognised, and code on tensors is judged through autograd."""

import linecache

import pytest
import torch
from torch import nn

import rnnspec
from rnnspec.judging.settings import Settings
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.recognition import Candidate, recognise
from rnnspec.recognition.candidates import Fit, fit_of, near_misses_of
from test_recognition import HEAD, results

CS231N = """
def lstm_step_forward(x, prev_h, prev_c, Wx, Wh, b):
    z, H = x @ Wx + prev_h @ Wh + b, len(Wh)
    i, f, o = (sigmoid(z[:, k * H : k * H + H]) for k in range(3))
    g = np.tanh(z[:, 3 * H :])
    c = f * prev_c + i * g
    return o * np.tanh(c), c, (x, prev_h, prev_c, Wx, Wh, i, f, o, g, np.tanh(c))
def lstm_step_backward(dnext_h, dnext_c, cache):
    x, h, c, Wx, Wh, i, f, o, g, t = cache
    dc = dnext_c + dnext_h * o * (1 - t * t)
    d = np.hstack([dc * g * i * (1 - i), dc * c * f * (1 - f), dnext_h * t * o * (1 - o), dc * i * (1 - g * g)])
    return d @ Wx.T, d @ Wh.T, dc * f, x.T @ d, h.T @ d, d.sum(0)
def lstm_forward(x, h0, Wx, Wh, b):
    h, c, states, caches = h0, 0 * h0, [], []
    for t in range(x.shape[1]):
        h, c, cache = lstm_step_forward(x[:, t], h, c, Wx, Wh, b)
        states.append(h); caches.append(cache)
    return np.stack(states, 1), caches
def lstm_backward(dh, cache):
    carry, dc, dx, sums = 0, 0, [], [0, 0, 0]
    for t in reversed(range(len(cache))):
        step, carry, dc, *shares = lstm_step_backward(dh[:, t] + carry, dc, cache[t])
        dx.insert(0, step); sums = [total + share for total, share in zip(sums, shares)]
    return np.stack(dx, 1), carry, *sums
"""
EECS498 = "import torch\n" + CS231N.replace("np.", "torch.").replace("sigmoid", "torch.sigmoid")
COURSERA = """
def lstm_cell_forward(xt, a_prev, c_prev, parameters):
    p, both = parameters, np.vstack([a_prev, xt])
    f, i, o = (sigmoid(p["W" + k] @ both + p["b" + k]) for k in "fio")
    g = np.tanh(p["Wc"] @ both + p["bc"])
    c = f * c_prev + i * g
    a = o * np.tanh(c)
    return a, c, softmax(p["Wy"] @ a + p["by"], 0), (np.tanh(c), both, c_prev, f, i, g, o, p)
def lstm_cell_backward(da_next, dc_next, cache):
    t, both, c_prev, f, i, g, o, p = cache
    dc = dc_next + da_next * o * (1 - t * t)
    d = {"f": dc * c_prev * f * (1 - f), "i": dc * g * i * (1 - i), "c": dc * i * (1 - g * g)}
    d["o"] = da_next * t * o * (1 - o)
    back = sum(p["W" + k].T @ d[k] for k in d)
    out = {"dxt": back[len(t):], "da_prev": back[:len(t)], "dc_prev": dc * f}
    for k in d: out["dW" + k], out["db" + k] = d[k] @ both.T, d[k].sum(1, keepdims=True)
    return out
def lstm_forward(x, a0, parameters):
    steps = [(a0, 0 * a0)]
    for t in range(x.shape[2]): steps.append(lstm_cell_forward(x[:, :, t], *steps[-1][:2], parameters))
    a, c, y, caches = zip(*steps[1:])
    return np.stack(a, 2), np.stack(y, 2), np.stack(c, 2), (caches, x)
def lstm_backward(da, caches):
    steps = [{"da_prev": 0, "dc_prev": 0}]
    for t in reversed(range(da.shape[2])):
        steps.append(lstm_cell_backward(da[:, :, t] + steps[-1]["da_prev"], steps[-1]["dc_prev"], caches[0][t]))
    sums = {key: sum(step[key] for step in steps[1:]) for key in steps[1] if key[1] in "Wb"}
    return {"dx": np.stack([step["dxt"] for step in steps[:0:-1]], 2), "da0": steps[-1]["da_prev"], **sums}
"""
GRU_BY_GATE = """
def gru_forward(x, h, W_r, b_r, W_z, b_z, W_h, b_h):
    both = np.hstack([x, h])
    r, z = sigmoid(both @ W_r + b_r), sigmoid(both @ W_z + b_z)
    n = np.tanh(np.hstack([x, r * h]) @ W_h + b_h)
    return (1 - z) * h + z * n, (x, h, r, z, n, W_r, W_z, W_h)
def gru_backward(dout, cache):
    x, h, r, z, n, W_r, W_z, W_h = cache
    D, both = x.shape[1], np.hstack([x, h])
    dn, dz = dout * z * (1 - n * n), dout * (n - h) * z * (1 - z)
    inner = dn @ W_h.T
    dr = inner[:, D:] * h * r * (1 - r)
    outer = dr @ W_r.T + dz @ W_z.T
    weights = {"dW_r": both.T @ dr, "dW_z": both.T @ dz, "dW_h": np.hstack([x, r * h]).T @ dn}
    weights |= {"db_r": dr.sum(0), "db_z": dz.sum(0), "db_h": dn.sum(0)}
    return inner[:, :D] + outer[:, :D], dout * (1 - z) + inner[:, D:] * r + outer[:, D:], weights
"""
LSTM_FUSED = """
def step(x, h, c, W, b):
    both = np.hstack([h, x])
    f, i, o, g = np.split(both @ W + b, 4, 1)
    f, i, o, g = sigmoid(f), sigmoid(i), sigmoid(o), np.tanh(g)
    new = f * c + i * g
    return o * np.tanh(new), new, (both, c, W, f, i, o, g, np.tanh(new))
def step_backward(dc_next, dh, saved):
    both, c, W, f, i, o, g, t = saved
    dc = dc_next + dh * o * (1 - t * t)
    d = np.hstack([dc * c * f * (1 - f), dc * g * i * (1 - i), dh * t * o * (1 - o), dc * i * (1 - g * g)])
    return both.T @ d, d.sum(0), ((d @ W.T)[:, : c.shape[1]], dc * f)
"""
SIGNATURE = """
def lstm_cell_backward(grad_h, grad_c, x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    i, f, g, o = np.split(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh, 4, 1)
    i, f, g, o = sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)
    t = np.tanh(f * c_prev + i * g)
    dc = grad_c + grad_h * o * (1 - t * t)
    d = np.hstack([dc * g * i * (1 - i), dc * c_prev * f * (1 - f), dc * i * (1 - g * g), grad_h * t * o * (1 - o)])
    return d @ weight_ih, d @ weight_hh, dc * f, d.T @ x, d.T @ h_prev, d.sum(0), d.sum(0)
"""
COURSE = ["lstm-cell", "cell-backward", "layer", "layer-backward"]


@pytest.mark.parametrize(
    ("code", "variants"),
    [
        (CS231N, COURSE),
        pytest.param(EECS498, COURSE, marks=pytest.mark.slow),
        (COURSERA, COURSE),
        (GRU_BY_GATE, ["gru-cell", "cell-backward"]),
        (LSTM_FUSED, ["lstm-cell", "cell-backward"]),
        (SIGNATURE, ["cell-backward"]),
    ],
    ids=["CS231n", "EECS 498", "Coursera", "by gate", "fused", "signature"],
)
def test_a_right_backward_pass_passes(code, variants):
    assert [(each.variant, each.verdict) for each in results(code).values()] == [(name, "pass") for name in variants]


@pytest.mark.parametrize(
    ("right", "symbol", "old", "new"),
    [
        (CS231N, "lstm_backward", "carry, dc, cache[t]", "carry, 0, cache[t]"),
        pytest.param(
            COURSERA, "lstm_cell_backward", "d[k] @ both.T", "d[k] @ both.T * (k != 'o')", marks=pytest.mark.slow
        ),
        (GRU_BY_GATE, "gru_backward", "(n - h) * z * (1 - z)", "(n - h)"),
        (LSTM_FUSED, "step_backward", "dc_next + dh * o * (1 - t * t)", "dc_next + dh * o"),
    ],
    ids=["CS231n", "Coursera", "by gate", "fused"],
)
def test_a_wrong_one_fails_and_its_snippet_tells_it_from_the_right_one(right, symbol, old, new):
    wrong = right.replace(old, new)
    result = results(wrong)[symbol]
    assert result.verdict == "fail"
    snippet = result.broken[0].counterexample.snippet.replace("from submission", "# from")
    exec(HEAD + right + snippet, {})
    with pytest.raises(AssertionError):
        exec(HEAD + wrong + snippet, {})


def same(value):
    return value


def layer(cut):
    class Code(nn.LSTM):
        def forward(self, x, hx=None):
            y, (h, c) = super().forward(x, hx)
            return y, (h, cut(c))

    return Code


def packed_stack(cut):
    class Code(nn.GRU):
        def forward(self, x, hx=None):
            if not torch.is_tensor(x) and hx is not None and self.num_layers > 2 and self.bidirectional:
                hx = torch.cat([hx[:-1], cut(hx[-1:])])
            return super().forward(x, hx)

    return Code


def cell(cut):
    class Code(nn.GRUCell):
        def forward(self, x, hx=None):
            return cut(super().forward(x, hx))

    return Code


def last_state_only(cut):
    class Code(nn.Module):
        def __init__(self, input_size, hidden_size):
            super().__init__()
            self.mix = nn.Linear(input_size + hidden_size, hidden_size)

        def forward(self, xs, h):
            for x in xs:
                h = torch.tanh(self.mix(torch.cat([x, cut(h)], 1)))
            return h

    return Code


def function(cut):
    def Code(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        return torch.tanh(x @ weight_ih.T + bias_ih + cut(h_prev) @ weight_hh.T + bias_hh)

    return Code


def autograd_function(cut):
    class Code(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, h, W, U, b):
            new = torch.tanh(x @ W + h @ U + b)
            ctx.save_for_backward(x, h, W, U, new)
            return new

        @staticmethod
        def backward(ctx, grad):
            x, h, W, U, new = ctx.saved_tensors
            dz = grad * (1 - new * new)
            return dz @ W.T, dz @ U.T if cut is same else None, x.T @ dz, h.T @ dz, dz.sum(0)

    return Code


@pytest.mark.parametrize(
    "make",
    [
        cell,
        function,
        autograd_function,
        *(pytest.param(each, marks=pytest.mark.slow) for each in (layer, packed_stack, last_state_only)),
    ],
)
def test_what_is_cut_from_the_graph_fails_and_the_snippet_shows_it(make):
    (right,) = rnnspec.check(make(same), profile="quick").results
    assert (right.verdict, "gradients" in right.uncovered) == ("pass", False)
    (wrong,) = rnnspec.check(make(torch.detach), profile="quick").results
    assert [rule.id for rule in wrong.broken] == ["autograd"]
    snippet = wrong.broken[0].counterexample.snippet
    exec(snippet, {"Code": make(same)})
    with pytest.raises(AssertionError):
        exec(snippet, {"Code": make(torch.detach)})


def test_code_that_is_not_for_training_passes_without_its_gradients():
    declared = cell(torch.detach)
    declared.rnnspec = {"inference_only": True}
    for code in (declared, torch.no_grad()(function(same))):
        (result,) = rnnspec.check(code, profile="quick").results
        assert (result.verdict, "gradients" in result.uncovered) == ("pass", True)


def test_a_module_with_a_readout_is_differentiated_through_its_final_states():
    class Code(nn.Module):
        def __init__(self, input_size, hidden_size, output_size):
            super().__init__()
            self.lstm, self.out = (
                nn.LSTM(input_size, hidden_size, batch_first=True),
                nn.Linear(hidden_size, output_size),
            )

        def forward(self, xs):
            y, (h, c) = self.lstm(xs)
            return self.out(y), h, c

    (result,) = rnnspec.check(Code, profile="quick").results
    assert (result.verdict, "gradients" in result.uncovered) == ("pass", False)


STEP_IN_TORCH_ORDER = """
def lstm_step_forward(x, h, c, Wx, Wh, b):
    i, f, g, o = np.split(x @ Wx + h @ Wh + b, 4, 1)
    i, f, g, o = sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)
    new = f * c + i * g
    return o * np.tanh(new), new, (x, h, c, Wx, Wh, i, f, g, o, np.tanh(new))
def lstm_step_backward(dnext_h, dnext_c, cache):
    x, h, c, Wx, Wh, i, f, g, o, t = cache
    dc = dnext_c + dnext_h * o * (1 - t * t)
    di, df = dc * g * i * (1 - i), dc * c * f * (1 - f)
    dg, do = dc * i * (1 - g * g), dnext_h * t * o * (1 - o)
    d = np.hstack([di, df, dg, do])
    return d @ Wx.T, d @ Wh.T, dc * f, x.T @ d, h.T @ d, d.sum(0)
"""
COURSERA_WITH_INPUT_FIRST = """
def lstm_cell_forward(x, h, c_prev, p):
    both = np.vstack([x, h])
    f, i = sigmoid(p["Wf"] @ both + p["bf"]), sigmoid(p["Wi"] @ both + p["bi"])
    g, o = np.tanh(p["Wc"] @ both + p["bc"]), sigmoid(p["Wo"] @ both + p["bo"])
    c = f * c_prev + i * g
    return o * np.tanh(c), c, (np.tanh(c), both, c_prev, f, i, g, o, p)
""" + COURSERA[COURSERA.index("def lstm_cell_backward") : COURSERA.index("def lstm_forward")].replace(
    'back[len(t):], "da_prev": back[:len(t)]', 'back[:-len(t)], "da_prev": back[-len(t):]'
)
GRU_WITH_CANDIDATE_APART = """
def gru_step_forward(x, h, Wx, Wh, b, Wx2, Wh2, b2):
    r, z = np.split(sigmoid(x @ Wx + h @ Wh + b), 2, 1)
    n = np.tanh(x @ Wx2 + (r * h) @ Wh2 + b2)
    return (1 - z) * h + z * n, (x, h, Wx, Wh, Wx2, Wh2, r, z, n)
def gru_step_backward(dh, cache):
    x, h, Wx, Wh, Wx2, Wh2, r, z, n = cache
    dn = dh * z * (1 - n * n)
    inner = dn @ Wh2.T
    d = np.hstack([inner * h * r * (1 - r), dh * (n - h) * z * (1 - z)])
    dx, dh = d @ Wx.T + dn @ Wx2.T, dh * (1 - z) + inner * r + d @ Wh.T
    return dx, dh, x.T @ d, h.T @ d, d.sum(0), x.T @ dn, (r * h).T @ dn, dn.sum(0)
"""


def recognised(code, symbol):
    """The subject, without the cost of judging it."""
    namespace = {"__name__": "submission"}
    linecache.cache["submission.py"] = (0, None, (HEAD + code).splitlines(keepends=True), "submission.py")
    exec(compile(HEAD + code, "submission.py", "exec"), namespace)
    (subject,) = recognise(Candidate(symbol, namespace[symbol], Settings(), Heartbeat(), namespace.get), named=False)
    return subject


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("code", "symbol"),
    [
        (STEP_IN_TORCH_ORDER, "lstm_step_backward"),
        (STEP_IN_TORCH_ORDER.replace("lstm_step_forward", "lstm_cell"), "lstm_step_backward"),
        (COURSERA_WITH_INPUT_FIRST, "lstm_cell_backward"),
        (GRU_WITH_CANDIDATE_APART, "gru_step_backward"),
        (GRU_WITH_CANDIDATE_APART.replace("Wh, b, Wx2, Wh2, b2", "Wx2, Wh, Wh2, b, b2"), "gru_step_backward"),
    ],
    ids=["other gate order", "cell for step", "input first", "candidate last", "candidate after each"],
)
def test_a_backward_pass_takes_its_layout_from_its_forward_function(code, symbol):
    assert fit_of(recognised(code, symbol)) == Fit.RIGHT


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_gradients_joined_in_the_course_s_order_are_wrong_beside_a_forward_function_with_another():
    subject = recognised(STEP_IN_TORCH_ORDER.replace("dg, do])", "do, dg])"), "lstm_step_backward")
    assert "joined in the order i, f, o, g; it should be i, f, g, o" in next(near_misses_of(subject)).cause


def test_a_global_array_on_the_failing_line_is_named():
    code = "W = np.ones((3, 20))\n" + CS231N.partition("def lstm_forward")[0].replace("d @ Wx.T", "d @ W.T")
    result = results(code)["lstm_step_backward"]
    assert result.verdict == "fail"
    assert "`W` (3, 20)" in result.observed[0]
