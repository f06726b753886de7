"""Calls are found for code that comes with no demo, whatever its names."""

import os
from itertools import islice, pairwise

import numpy as np
import pytest

from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.rehearsing.finding import Uncallable, rehearsals

LOOP = """
class Loop:
    def __init__(self, input_size, hidden_size):
        self.A = np.random.randn(hidden_size, input_size)
        self.R = np.random.randn(hidden_size, hidden_size)
        self.b = np.zeros((hidden_size, 1))
    def forward(self, x, h):
        self.x, self.h = x, h
        self.new = np.tanh(self.A @ x + self.R @ h + self.b)
        return self.new
    def backward(self, d_new):
        d = d_new * (1 - self.new**2)
        self.dA, self.dR = d @ self.x.T, d @ self.h.T
        return self.A.T @ d, self.R.T @ d
"""
FUSED = """
def step_forward(x, prev_h, prev_c, Wx, Wh, b):
    N, H = prev_h.shape
    a = x.dot(Wx) + prev_h.dot(Wh) + b
    i, f, o, g = (np.tanh(a[:, k * H : (k + 1) * H]) for k in (0, 1, 2, 3))
    next_c = f * prev_c + i * g
    next_h = o * np.tanh(next_c)
    return next_c, next_h, (x, prev_h, o)
def step_backward(dnext_h, cache):
    x, prev_h, o = cache
    return x.T @ (dnext_h * o)
def sequence_backward(dh, caches):
    raise NotImplementedError
"""
READOUT = """
class Net:
    def __init__(self, n_in, n_hidden, n_out):
        self.U, self.W = np.random.randn(n_hidden, n_in), np.random.randn(n_hidden, n_hidden)
        self.V = np.random.randn(n_out, n_hidden)
    def forward(self, xs):
        self.h = np.zeros((len(self.W), 1))
        for x in xs:
            self.h = np.tanh(self.U @ x + self.W @ self.h)
        self.y = self.V @ self.h
        return self.y
"""
CALLS = {
    "f(a[3, 1], b[5, 1], c[5, 3], d[5, 5], e[5, 1])": """
def f(a, b, c, d, e):
    return np.tanh(c @ a + d @ b + e)
""",
    "f(p[1, 3], q[1, 5], r[5, 5], s[3, 5])": """
def f(p, q, r, s):
    return np.tanh(np.dot(q, r) + np.dot(p, s))
""",
    "f(entrada[3, 1], estado[5, 1], {uno[5, 8], dos[5, 1]})": """
def f(entrada, estado, pesos):
    return np.tanh(pesos["uno"] @ np.concatenate([estado, entrada]) + pesos["dos"])
""",
    "f(inputs[6, 1, 3], (H[1, 5]), (W_xh[3, 5], W_hh[5, 5], b_h[5]))": """
def f(inputs, state, params):
    W_xh, W_hh, b_h = params
    (H,) = state
    for X in inputs:
        H = np.tanh(X @ W_xh + H @ W_hh + b_h)
    return (H,)
""",
    "f(x[3, 2, 6], a[5, 2], init_params(3, 5))": """
def init_params(n_x, n_a):
    return np.ones((n_a, n_x)), np.ones((n_a, n_a))
def f(x, a, parameters):
    n_x, m, steps = x.shape
    for t in range(steps):
        a = np.tanh(parameters[0] @ x[:, :, t] + parameters[1] @ a)
    return a
""",
    "f(inputs[6], targets[6], hprev[8, 1])": """
U, W, P = np.ones((8, 11)), np.ones((8, 8)), np.ones((11, 8))
def f(inputs, targets, hprev):
    h, loss = hprev, 0
    for t, k in enumerate(inputs):
        h = np.tanh(U[:, [k]] + W @ h)
        loss += (P @ h)[targets[t], 0]
    return loss, h
""",
    "f({5, 3}).step(x[3])": """
class f:
    def __init__(self, config):
        self.A = np.ones((config.hidden_size, config.input_size))
    def reset_state(self):
        self.h = np.zeros(len(self.A))
    def step(self, x):
        self.h = np.tanh(self.A @ x + self.h)
        return self.h
""",
    "f(7, 9, 5).forward(tokens[2, 6], h[2, 5])": """
import torch
class f(torch.nn.Module):
    def __init__(self, vocab_size, embed_dim, hidden_size=512):
        super().__init__()
        self.embed = torch.nn.Embedding(vocab_size, embed_dim)
        self.cell = torch.nn.Linear(embed_dim + hidden_size, hidden_size)
    def forward(self, tokens, h):
        for x in self.embed(tokens).unbind(1):
            h = torch.tanh(self.cell(torch.cat([x, h], 1)))
        return h
""",
}


def load(source):
    scope = {"np": np, "__name__": "learner"}
    exec(compile(source, "learner.py", "exec"), scope)
    return scope


def found(source, name, count=1, **options):
    scope = load(source)
    return list(islice(rehearsals(scope[name], Heartbeat(), lookup=scope.get, names=list(scope), **options), count))


def backward_calls(rehearsal):
    owner = rehearsal.owner()
    forward = rehearsal.forward(owner)
    return forward, rehearsal.backward(owner, forward)


@pytest.mark.parametrize("text", CALLS)
def test_the_call_that_was_meant_comes_first(text):
    assert found(CALLS[text], "f")[0].text == text


def test_a_step_is_fed_its_own_state():
    [rehearsal] = found(LOOP, "Loop")
    calls = rehearsal.chain(rehearsal.owner())
    assert rehearsal.text == "Loop(3, 5).forward(x[3, 1], h[5, 1])"
    assert [later.arguments["h"] is earlier.result for earlier, later in pairwise(calls)] == [True] * 3
    assert [call.made_up for call in calls] == [("x", "h"), ("x",), ("x",), ("x",)]


def test_a_state_never_grows_by_broadcasting():
    for rehearsal in found(LOOP, "Loop", count=2):
        call = rehearsal.forward(rehearsal.owner())
        assert call.result.shape == call.arguments["h"].shape
        assert type(call.result) is np.ndarray


def test_a_chain_keeps_its_weights_and_offers_the_states_both_ways():
    by_name, swapped = (each.chain(None) for each in found(FUSED, "step_forward", count=2))
    assert by_name[0].arguments["Wx"].shape == (3, 20)
    assert by_name[3].arguments["Wx"] is by_name[0].arguments["Wx"]
    assert by_name[1].arguments["prev_h"] is by_name[0].result[1]
    assert swapped[1].arguments["prev_h"] is swapped[0].result[0]


def test_a_backward_function_gets_its_own_partners_cache():
    forward, [backward] = backward_calls(found(FUSED, "step_forward")[0])
    assert backward.function.__name__ == "step_backward"
    assert backward.arguments["cache"] is forward.result[2]
    assert backward.made_up == ("dnext_h",)


def test_targets_are_offered_dense_and_one_hot():
    source = f"""{READOUT}
    def bptt(self, xs, y, lr):
        self.V -= lr * (self.forward(xs) - y) @ self.h.T
    """
    dense, one_hot = (backward_calls(each)[1][0].arguments["y"] for each in found(source, "Net", count=2))
    assert np.count_nonzero(dense) == 4
    assert sorted(one_hot.ravel()) == [0, 0, 0, 1]


def test_a_loss_that_backward_needs_is_called_first():
    source = f"""{READOUT}
    def loss(self, y):
        self.error = self.y - y
    def backward(self):
        return self.error @ self.h.T
    """
    _, calls = backward_calls(found(source, "Net")[0])
    assert [call.function.__name__ for call in calls] == ["loss", "backward"]


def test_a_backward_that_always_raises_is_reported():
    [rehearsal] = found(LOOP.replace("self.R.T @ d", "self.missing"), "Loop")
    assert backward_calls(rehearsal)[1] == []
    assert rehearsal.backward_function.__name__ == "backward"
    assert "missing" in str(rehearsal.backward_problem)


def test_the_users_instance_and_example_are_copied():
    cell, example = load(LOOP)["Loop"](11, 13), (np.ones((11, 1)), np.ones((13, 1)))
    rehearsal = next(rehearsals(cell, Heartbeat(), example=example))
    calls = rehearsal.chain(rehearsal.owner())
    assert calls[0].arguments["x"] is not example[0]
    assert np.array_equal(calls[0].arguments["x"], example[0])
    assert calls[1].arguments["h"] is calls[0].result
    assert not hasattr(cell, "new")


def test_a_class_is_sized_to_fit_an_example():
    [rehearsal] = found(LOOP, "Loop", example=(np.ones((11, 1)), np.ones((13, 1))))
    assert rehearsal.text == "Loop(11, 13).forward(x[11, 1], h[13, 1])"


@pytest.mark.parametrize(
    ("body", "message"),
    [("return np.tanh(missing @ x + h)", "NameError: name 'missing'"), ("while True: x = h", "still running")],
)
def test_code_that_never_returns_is_uncallable(body, message):
    with pytest.raises(Uncallable, match=message):
        found(f"def step(x, h):\n    {body}", "step")


def test_a_size_is_never_opened_as_a_file(monkeypatch):
    reading, writing = os.pipe()
    monkeypatch.setattr("rnnspec.rehearsing.options.UNNAMED_SIZES", (reading,))
    source = "class C:\n    def __init__(self, q):\n        open(q).close()\n    def step(self, x):\n        return x"
    with pytest.raises(Uncallable):
        found(source, "C")
    os.close(reading)
    os.close(writing)


def test_the_search_goes_on_past_an_exit_and_leaves_global_weights_alone():
    scope = load("""
W = np.ones((8, 8))
def step(x, h):
    W[0] += 1
    if len(x) != 8:
        raise SystemExit("wrong size")
    return np.tanh(x + W @ h)
""")
    assert next(rehearsals(scope["step"], Heartbeat())).text == "step(x[8, 1], h[8, 1])"
    assert np.array_equal(scope["W"], np.ones((8, 8)))


def test_a_loss_method_does_not_hide_a_backward_that_raises():
    source = f"""{READOUT}
    def total_loss(self, xs):
        return sum(self.forward(xs).sum() for _ in xs)
    def backward(self, d_y):
        return missing
    """
    assert isinstance(found(source, "Net")[0].backward_problem, NameError)


SAMPLER = """
def sample(U, W, V, b, {parameters}):
    h, ix, out = np.zeros((len(W), 1)), {first}, []
    for _ in range(n):
        h = np.tanh(U[:, [ix]] + W @ h + b)
        ix = int(np.argmax(V @ h / temperature))
        out.append({shown})
    return out
"""


@pytest.mark.parametrize(
    ("parameters", "first", "shown"),
    [
        ("seed_ix, n, temperature", "seed_ix", "ix"),
        ("stoi, itos, prompt='The ', n=100_000, temperature=0.8", "stoi[prompt[-1]]", "itos[ix]"),
        ("reader, n, temperature", "reader.char_to_ix['<start>']", "reader.ix_to_char[ix]"),
    ],
)
@pytest.mark.slow
def test_a_sampler_is_asked_for_a_few_steps(parameters, first, shown):
    [rehearsal] = found(SAMPLER.format(parameters=parameters, first=first, shown=shown), "sample")
    assert len(rehearsal.forward(None).result) == 6


def test_each_backward_method_goes_with_its_own_forward_one():
    source = """
class Layer:
    def __init__(self, input_size, hidden_size):
        self.A, self.R, self.cache = np.ones((hidden_size, input_size)), np.ones((hidden_size, hidden_size)), []
    def step_forward(self, x, h):
        self.cache.append((x, h))
        return np.tanh(self.A @ x + self.R @ h)
    def step_backward(self, dh, cache):
        x, h = cache
        return dh @ h.T
    def forward(self, xs):
        self.hs = [np.zeros((len(self.R), 1))]
        for x in xs:
            self.hs.append(self.step_forward(x, self.hs[-1]))
        return self.hs[1:]
    def backward(self, dhs):
        return sum(map(self.step_backward, dhs, self.cache))
"""
    forward, [backward] = backward_calls(found(source, "Layer", method="step_forward")[0])
    assert backward.arguments["cache"][0] is forward.arguments["x"]
    forward, [backward] = backward_calls(found(source, "Layer", method="forward")[0])
    assert len(backward.arguments["dhs"]) == len(forward.result)


def test_a_layer_gets_its_base_classs_sizes_and_the_files_objects_and_is_built():
    source = """
class Tanh:
    def apply(self, x):
        return np.tanh(x)
class Base:
    def __init__(self, hidden_size, input_size=None):
        self.shape = hidden_size, input_size
class Layer(Base):
    def __init__(self, activation, **kwargs):
        super().__init__(**kwargs)
        self.activation, self.A = activation, None
    def build(self):
        self.A = np.ones(self.shape)
    def forward(self, x, h):
        return self.activation.apply(self.A @ x + h)
"""
    assert found(source, "Layer")[0].text == "Layer(Tanh(), 5, 3).forward(x[3, 1], h[5, 1])"


def test_a_training_loop_gets_one_example_and_one_epoch():
    source = f"""{READOUT}
    def fit(self, dataset, epochs=500):
        self.updates = 0
        for _ in range(epochs):
            for xs, y in dataset:
                self.V -= (self.forward(xs) - y) @ self.h.T
                self.updates += 1
    """
    [rehearsal] = found(source, "Net", method="fit")
    owner = rehearsal.owner()
    rehearsal.forward(owner)
    assert owner.updates == 1


def test_a_sequence_may_have_a_column_for_each_step():
    source = """
def forward(h, net, X, Y):
    m, loss = net.b.shape[0], 0
    for t in range(X.shape[1]):
        h = np.tanh(net.W @ h + net.U @ X[:, t].reshape(-1, 1) + net.b)
        loss += Y[:, t] @ (net.V @ h)
    return loss, h.reshape(m, 1)
"""
    assert (
        found(source, "forward")[0].text == "forward(h[5, 1], {b[5, 1], W[5, 5], U[5, 3], V[4, 5]}, X[3, 6], Y[4, 6])"
    )


def test_a_list_of_widths_and_lists_of_numbers_are_given_to_code_that_needs_them():
    source = """
class Net:
    def __init__(self, layers=None, path=None):
        inputs, hidden = layers
        self.U, self.W, self.h = np.ones((hidden, inputs)), np.ones((hidden, hidden)), np.zeros(hidden)
    def forward(self, x):
        assert type(x) is list, "x must be a list"
        self.h = np.tanh(self.U @ np.array(x) + self.W @ self.h)
    def backward(self, target=None):
        if target == None or len(target) != len(self.h):
            raise ValueError("no target")
        return self.h - np.array(target)
"""
    [rehearsal] = found(source, "Net")
    assert rehearsal.text == "Net((3, 5)).forward(x[3])"
    assert backward_calls(rehearsal)[1][0].result.shape == (5,)


def test_a_helpers_default_may_fix_a_size():
    source = f"""{READOUT}
    def error(self, xs):
        return self.V.T @ (self.forward(xs) - one_hot(2))
def one_hot(label, classes=10):
    return np.eye(classes)[:, [label]]
"""
    assert found(source, "Net", method="error")[0].owner().V.shape[0] == 10
