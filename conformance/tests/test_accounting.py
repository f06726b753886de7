"""All the recurrent code in a target gets a result, other code gets none, and a pass hides nothing."""

import numpy as np
import pytest
import torch
from torch import nn

import rnnspec
from rnnspec.loading.definitions import module_at
from rnnspec.recognition.recurrence import Recurrence
from workspace import RIGHT, WRONG

HEAD = """
import numpy as np
def sigmoid(z): return 1 / (1 + np.exp(-z))
def step(x, h, W, U, b): return np.tanh(x @ W + h @ U + b)
"""
CLASS = """
class RNN:
    def __init__(self, input_size, hidden_size):
        self.W, self.U, self.b = np.ones((input_size, hidden_size)), np.eye(hidden_size), np.zeros(hidden_size)
    def advance(self, x, h): return np.tanh(x @ self.W + h @ self.U + self.b)
"""
LOOP = """
def run(xs, h0, W, U, b):
    h, hs, zs = h0, [], []
    for x in xs:
        zs.append(x @ W + h @ U + b)
        h = np.tanh(zs[-1])
        hs.append(h)
    return {}
"""
READOUT = "def both(x, h, W, U, b, V, c):\n    new = np.tanh(x @ W + h @ U + b)\n    return new, {}"
BESIDE_A_RIGHT_STEP = {
    "a factory and a prediction": ("""
def make_rnn(d, n): return np.ones((d, n)), np.eye(n), np.zeros(n)
def predict(x, h, W, U, b, V): return np.argmax(step(x, h, W, U, b) @ V)""", {}),
    "feed-forward layers": ("""
def dense(x, W, b): return np.tanh(x @ W + b)
def glu(x, W, V): return sigmoid(x @ W) * (x @ V)
def mlp(x, Ws):
    for W in Ws: x = np.tanh(x @ W)
    return x
def attend(hidden, inputs, A, B, v): return np.exp(np.tanh(inputs @ A + hidden @ B) @ v)""", {}),
    "training": ("""
def fit(X, y, w):
    for rate in np.linspace(1, 0): w = w - rate * X.T @ (sigmoid(X @ w) - y)
    return w
def dense_backward(dy, x, y, W):
    dz = dy * (1 - y * y)
    return dz @ W.T, x.T @ dz""", {}),
    "a demo": ("def main():\n    h = 0\n    for x in range(3): h = step(x, h, 1, 1, 1)\n    print(h)", {}),
    "a part of a step": ("""
def total(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    return x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh
def cell(x, h, A, B, a, b): return np.tanh(total(x, h, A, B, a, b))""", {"cell": "pass"}),
    "a loop around a cell": ("""
def last(xs, h, W, U, b):
    for x in xs: h = step(x, h, W, U, b)
    return h""", {"last": "pass"}),
    "a loop that forgets": ("def run(xs, h, W, U, b): return np.stack([step(x, h, W, U, b) for x in xs])",
                            {"run": "fail"}),
    "a loop around any cell": ("""
def unroll(cell, xs, h):
    for x in xs: h = cell(x, h)
    return h""", {"unroll": "error"}),
    "a cell that lost its state": ("def other(x, h, W, U, b): return np.tanh(x @ W + b)", {"other": "fail"}),
    "a stub": ("def gru_step(x, h, W, U): raise NotImplementedError", {"gru_step": "unfinished"}),
    "a closure": ("def make(W, U): return lambda x, h: np.tanh(x @ W + h @ U)", {"make": "error"}),
    "a top-level loop": ("h = 0\nfor x in []: h = np.tanh(x @ W + h @ U)", {"<top level>": "error"}),
    "a second method": (CLASS + """
    def forward(self, xs, h): return np.stack([h := self.advance(x, h) for x in xs])
    def encode(self, xs, h): return np.stack([self.advance(x, h) for x in xs])""",
                        {"RNN": "pass", "RNN.encode": "fail"}),
    "a branch that never runs": (CLASS + """
    def gated(self, x, h): return sigmoid(x @ self.W + h @ self.U) * h
    def forward(self, x, h, gate=False): return self.gated(x, h) if gate else self.advance(x, h)""",
                                 {"RNN": "pass", "RNN.gated": "error"}),
    "a backward method": (CLASS + "    def backward(self, dh): return dh @ self.U.T",
                          {"RNN": "pass", "RNN.backward": "fail"}),
    "an abstract base": ("""
class Base:
    def cell(self, x, h): raise NotImplementedError
    def forward(self, xs, h): return np.stack([h := self.cell(x, h) for x in xs])
""" + CLASS.replace("RNN:", "RNN(Base):").replace("advance", "cell"), {"RNN": "pass"}),
    "sums beside the states": (LOOP.format("np.stack(hs), np.stack(zs), h"), {"run": "pass"}),
    "the first state as the last": (LOOP.format("np.stack(hs), hs[0]"), {"run": "error"}),
    "the last state at every step": (LOOP.format("np.stack([h] * len(xs)), h"), {"run": "fail"}),
    "a sigmoid readout": (READOUT.format("sigmoid(new @ V + c)"), {"both": "pass"}),
    "a readout of the old state": (READOUT.format("h @ V + c"), {"both": "error"}),
    "names that have changed places": ("def f(x, h, W_in, W_rec): return np.tanh(x @ W_rec + h @ W_in)",
                                       {"f": "error"}),
    "another activation under another name": ("""
def relu_cell(x, prev_h, Wx, Wh, b): return np.maximum(x @ Wx + prev_h @ Wh + b, 0)""", {"relu_cell": "pass"}),
    "no rounding under another name": ("""
def mine(x, h_prev, Wxh, Whh, bh): return np.tanh(np.dot(x, Wxh) + np.dot(h_prev, Whh) + bh)""", {"mine": "pass"}),
    "a cell that is built from helpers": ("""
def gate(x, h, W, U, b): return sigmoid(x @ W + h @ U + b)
def gru(x, h, Wz, Uz, bz, Wr, Ur, br, Wn, Un, bn):
    z, r = gate(x, h, Wz, Uz, bz), gate(x, h, Wr, Ur, br)
    return (1 - z) * step(x, r * h, Wn, Un, bn) + z * h""", {"gru": "pass"}),
    "a scan of the user's own": ("""
def scan(f, h, xs): return np.stack([h := f(h, x) for x in xs])
def run(xs, h0, W, U, b): return scan(lambda h, x: step(x, h, W, U, b), h0, xs)""", {"run": "pass"}),
    "subclasses that change what an inherited method computes": ("""
class RNN:
    def __init__(self, input_size, hidden_size):
        self.W, self.U, self.b = np.ones((input_size, hidden_size)), np.eye(hidden_size), np.zeros(hidden_size)
    def squash(self, z): return np.tanh(z)
    def bias(self): return self.b
    def forward(self, x, h): return self.squash(x @ self.W + h @ self.U + self.bias())
class Negated(RNN):
    def bias(self): return -self.b
class Odd(RNN):
    def squash(self, z): return np.sin(z) ** 3""",
                        {"RNN": "pass", "Negated.forward": "pass", "Odd.forward": "error"}),
}  # fmt: skip

RECURRENT = {
    "recursion": "def f(xs, h): return f(xs[1:], step(xs[0], h, W, U, b)) if xs else h",
    "a map": "def f(xs, h): return list(map(lambda x: step(x, h, W, U, b), xs))",
    "a loop around a wrapper": "def g(x, h): return step(x, h, W, U, b)\ndef f(xs, h): return [g(x, h) for x in xs]",
    "a loop around a base's method": CLASS + """
class f(RNN):
    def advance(self, xs, h): return [super().advance(x, h) for x in xs]""",
    "a leaky cell": "def f(x, h): return 0.9 * h + 0.1 * step(x, h, W, U, b)",
    "a cell of one unit": "def f(x, h, w, u): return np.tanh(w * x + u * h)",
    "a global state": "def f(x):\n    global h\n    h = np.tanh(x @ W + h @ U)",
    "an output argument": "def f(x, h, new): np.tanh(x @ W + h @ U, out=new)",
    "another name for self": """
class Affine:
    def __call__(me, v): return v @ me.W
class f:
    def __init__(me): me.p, me.q = Affine(), Affine()
    def go(me, x, h): return np.tanh(me.p(x) + me.q(h))""",
    "sampling": """
def f(x, h, n):
    labels = []
    for _ in range(n):
        h = np.tanh(x @ W + h @ U)
        labels.append(np.argmax(h @ V))
    return labels""",
    "a layer in chunks": """
def f(model, chunks, h):
    ys = []
    for chunk in chunks:
        y, h = model(chunk, h)
        ys.append(y)
    return ys""",
}  # fmt: skip
NOT_RECURRENT = {
    "training that keeps a state between batches": """
def f(model, batches, criterion, h):
    total = 0
    for x, y in batches:
        out, h = model(x, h)
        total += criterion(out, y)
    return total""",
    "a numerical gradient": """
def f(x, h, W, U, b, slopes):
    for i in range(len(b)):
        b[i] += 1e-6
        slopes[i] = step(x, h, W, U, b).sum()
    return slopes""",
    "training two dense layers": """
def f(X, y, W1, W2):
    h = np.tanh(X @ W1)
    out = np.tanh(h @ W2)
    d2 = (out - y) * (1 - out**2)
    d1 = d2 @ W2.T * (1 - h**2)
    return X.T @ d1, h.T @ d2""",
    "a test with its own arithmetic": """
class f:
    def test_two_steps(self, h=0):
        for x in xs: h = np.tanh(x @ W + h @ U)
        assert h.shape == (1, 2)""",
    "two loops in one comprehension": "def f(rows): return [each for row in rows for each in row]",
    "many predictions": "def g(x, h): return step(x, h, W, U, b) @ V\ndef f(xs, h): return [g(x, h) for x in xs]",
    "an optimiser's state": """
def f(batches, weights, state):
    for batch in batches: weights, state = opt_step(weights, state, batch)
    return weights""",
}  # fmt: skip


@pytest.mark.parametrize("name", RECURRENT | NOT_RECURRENT)
def test_what_is_read_as_recurrent(name, tmp_path):
    path = tmp_path / "read.py"
    path.write_text(HEAD + (RECURRENT | NOT_RECURRENT)[name])
    namespace = {}
    exec(compile(path.read_text(), path, "exec"), namespace)
    definition = module_at(str(path), namespace).children[-1]
    assert bool(Recurrence().recurrent_in(definition)) == (name in RECURRENT)


@pytest.fixture(scope="module")
def checked(module_workspace):
    files = {f"{name}.py": HEAD + code for name, (code, _) in BESIDE_A_RIGHT_STEP.items()}
    return module_workspace.write(files).check(*files)


def verdicts(checked, target=None):
    results = [each for each in checked.report["results"] if target in (None, each["target"])]
    return {each["symbol"]: each["verdict"] for each in results}


@pytest.mark.parametrize("name", BESIDE_A_RIGHT_STEP)
def test_what_gets_a_result(checked, name):
    assert verdicts(checked, f"{name}.py") == {"step": "pass", **BESIDE_A_RIGHT_STEP[name][1]}


def test_naming_and_ignoring_narrow_a_check(workspace):
    code = HEAD + BESIDE_A_RIGHT_STEP["a backward method"][0]
    workspace.write({"src/a.py": code, "src/old/b.py": WRONG})
    assert verdicts(workspace.check("src/a.py:RNN.advance")) == {"RNN.advance": "pass"}
    workspace.write(
        {"pyproject.toml": "[tool.rnnspec]\ntargets = ['src']\nignore = ['src/old', 'src/a.py:*.backward']"}
    )
    checked = workspace.check()
    assert (checked.status, verdicts(checked)) == (0, {"step": "pass", "RNN": "pass"})
    assert "Not covered: gradients; RNN.backward." in checked.out


def test_in_a_folder_an_imported_file_is_accounted_for_and_one_that_only_uses_a_cell_has_no_row(workspace):
    files = {"src/a.py": HEAD, "src/b.py": "from a import *\ndef f(x, h, W, U): return sigmoid(x @ W + h @ U) * h"}
    files["src/use.py"] = "import b\nfrom a import step\ndef predict(x, h): return step(x, h, 1, 1, 1).argmax()"
    assert workspace.write(files).check("src").verdicts == {"src/a.py": "pass", "src/b.py": "error"}


def test_a_linked_folder_is_followed_once(workspace):
    folder = workspace.write({"src/a.py": RIGHT, "elsewhere/b.py": WRONG}).folder
    (folder / "src/linked").symlink_to(folder / "elsewhere")
    (folder / "elsewhere/back").symlink_to(folder / "src")
    assert workspace.check("src").verdicts == {"src/a.py": "pass", "src/linked/b.py": "fail"}


def test_a_name_that_is_both_registered_and_a_path_is_refused(workspace, refusal):
    workspace.write({"numpy/cell.py": WRONG})
    assert "Write ./numpy or rnnspec_impls.numpy." in refusal("check", "numpy")


def test_only_a_cell_s_kind_of_arithmetic_is_called_on_a_guess(tmp_path, monkeypatch):
    others = """
called = []
def export(W, U, b): called.append("export")
class Logger:
    def __init__(self, folder="runs"): called.append("Logger")
    def step(self, loss, epoch): pass
"""
    (tmp_path / "guessed_at.py").write_text(HEAD + others)
    monkeypatch.syspath_prepend(tmp_path)
    module = __import__("guessed_at")
    assert rnnspec.check(module, profile="quick")
    assert module.called == []


class Scaled(nn.Module):
    def __init__(self, input_size, hidden_size, scale=1.0):
        super().__init__()
        self.mix, self.scale, self.act, self.epochs = (
            nn.Linear(input_size + hidden_size, hidden_size),
            scale,
            nn.Tanh(),
            0,
        )

    def forward(self, x, h):
        return self.act(self.scale * self.mix(torch.cat([x, h], 1)))


def changed(instance, **attributes):
    for name, value in attributes.items():
        setattr(instance, name, value)
    return instance


@pytest.mark.parametrize(
    ("instance", "verdict", "says"),
    [
        (changed(Scaled(8, 9), epochs=100), "pass", "this instance's own weights"),
        (nn.GRU(3, 4, 2, batch_first=True), "pass", "this instance's own weights"),
        (Scaled(8, 9, scale=2.0), "pass", "a plain RNN"),
        (changed(Scaled(8, 9), act=nn.ReLU()), "pass", "ReLU"),
        (nn.LSTM(3, 4, proj_size=2), "error", "differs in proj_size"),
    ],
)
def test_an_instance_is_checked_with_its_own_configuration_or_refused(instance, verdict, says):
    report = rnnspec.check(instance, profile="quick")
    assert [result.verdict for result in report.results] == [verdict]
    assert says in str(report)


class Configured:
    def __init__(self, input_size, hidden_size):
        self.W, self.U = np.ones((input_size, hidden_size)), np.eye(hidden_size)
        self.config, self._act, self.mask = {"gain": 1, "rate": 0.1}, np.tanh, None
        self.calls, self.last = 0, None

    def forward(self, x, h):
        self.calls += 1
        self.last = self._act(self.config["gain"] * (x @ self.W + h @ self.U))
        return self.last if self.mask is None else self.last * self.mask


@pytest.mark.parametrize(
    ("attributes", "says"),
    [
        ({"config": {"gain": 2, "rate": 0.1}}, "differs in config.gain"),
        ({"config": {"gain": np.float32(2), "rate": 0.1}}, "differs in config.gain"),
        ({"_act": np.sin}, "differs in _act"),
        ({"mask": np.array([1, 0, 1])}, "differs in mask"),
        ({"config": {"gain": 1, "rate": 9}, "calls": 5, "last": np.ones(3)}, "PASS"),
    ],
)
def test_an_instance_is_refused_only_for_a_setting_that_its_cell_reads(attributes, says):
    assert says in str(rnnspec.check(changed(Configured(2, 3), **attributes), profile="quick"))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_scripted_modules():
    class Scripted(torch.jit.ScriptModule):
        def __init__(self, input_size, hidden_size):
            super().__init__()
            self.W, self.U = nn.Parameter(torch.ones(input_size, hidden_size)), nn.Parameter(torch.eye(hidden_size))

        @torch.jit.script_method
        def forward(self, x, h):
            return torch.tanh(x @ self.W + h @ self.U)

    rnnspec.assert_conforms(Scripted, profile="quick")
    (result,) = rnnspec.check(torch.jit.script(Scaled(2, 3)), profile="quick").results
    assert "Check Scaled itself" in result.message


def test_weights_that_are_held_twice_are_set_in_both_places():
    class Cell:
        def __init__(self, input_size, hidden_size):
            self.W, self.U = np.ones((input_size, hidden_size)), np.eye(hidden_size)
            self.held = {"W": self.W, "U": self.U}

        def step(self, x, h):
            return np.tanh(x @ self.held["W"] + h @ self.held["U"])

    rnnspec.assert_conforms(Cell, profile="quick")
