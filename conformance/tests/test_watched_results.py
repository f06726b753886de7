"""Code that no binding fits is watched: what it returns, an example call of it, and marks for it."""

import numpy as np
import pytest

import rnnspec
from test_recognition import CS231N, results
from workspace import ROOT

TOKENS = """
def run(tokens, h0, E, W, U, b, V):
    h, hs = h0, [h0]
    for token in tokens:
        h = np.tanh(E[token] @ W + h @ U + b)
        hs.append(h)
    return {}
"""
RETURNS = {
    "np.stack(hs[1:]), h": ("pass", ""),
    "hs, h @ V": ("pass", ""),
    "h @ V, (tokens, hs[:-1], h0)": ("pass", ""),
    "np.stack(hs[1:-1])": ("fail", "thrown away"),
    "np.stack(hs[1:]), hs[-2]": ("error", "result[1] is the state of an earlier step"),
    "np.stack(hs[1:]), h0": ("error", "result[1] is an initial state"),
    "np.stack([h for _ in tokens])": ("error", "repeats the state of one step"),
    "hs[-2] @ V, h": ("error", "result[0] is read out from earlier states"),
}


@pytest.mark.parametrize("returned", RETURNS)
def test_what_is_returned_must_come_from_the_right_steps(returned):
    verdict, says = RETURNS[returned]
    (result,) = results(TOKENS.format(returned)).values()
    assert (result.verdict, result.title) == (verdict, "a plain RNN")
    assert says in (result.diagnosis or result.message or "")


@pytest.mark.parametrize(
    ("edits", "verdict", "says"),
    [
        ({"E[token] @ W": "W_rec[token]", "E, W, U": "W_rec, W_in", "@ U": "@ W_in"}, "error", "against their names"),
        ({" + b": ""}, "fail", "`b` is missing"),
        ({" + b": " - b"}, "error", "`b` is subtracted"),
    ],
)
def test_names_that_contradict_the_data_flow_are_no_pass(edits, verdict, says):
    code = TOKENS.format("h")
    for old, new in edits.items():
        code = code.replace(old, new)
    (result,) = results(code).values()
    assert result.verdict == verdict
    assert says in (result.diagnosis or result.message)


@pytest.mark.slow
def test_a_loop_that_drops_a_state_fails_and_its_right_step_is_not_pointed_at():
    found = results("""
def step(x, h, c, W, U):
    i, f, g, o = np.split(x @ W + h @ U, 4, -1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c
def run(tokens, E, W, U):
    h = c = np.zeros(len(U))
    for token in tokens: h, _ = step(E[token], h, c, W, U)
    return h""")
    assert (found["step"].verdict, found["run"].verdict) == ("pass", "fail")
    assert ["h, _ = step(" in line.text for line in found["run"].faulty_lines] == [True]


def test_a_failure_under_a_binding_gets_its_line():
    step = CS231N.partition("def rnn_forward")[0].replace("(1 - h * h)", "(1 - h)")
    (line,) = results(step)["rnn_step_backward"].faulty_lines
    assert line.text == "dz = dnext_h * (1 - h)"


def test_a_cell_that_reading_misses_is_watched():
    (result,) = results("""
class Squash:
    def run(self, z): self.output = np.tanh(z)
class RNN:
    def __init__(self, n_in, n_hidden): self.W, self.U = np.ones((n_hidden, n_in)), np.eye(n_hidden)
    def forward(self, xs):
        activations, h = [Squash() for _ in xs], np.zeros(len(self.U))
        for t, x in enumerate(xs):
            activations[t].run(self.W @ x + self.U @ h)
            h = activations[t].output
        return h""").values()
    assert (result.verdict, result.title) == ("pass", "a plain RNN")


def audio_step(frame, h, weights):
    assert frame["kind"] == "audio"
    return np.tanh(weights[0] @ frame["x"] + weights[1] @ h)


def test_an_example_supplies_a_call_that_cannot_be_found():
    random = np.random.default_rng(0).normal
    h, weights = random(size=9), [random(size=(9, 7)), random(size=(9, 9))]
    rnnspec.assert_conforms(audio_step, example=({"kind": "audio", "x": random(size=7)}, h, weights))
    shown = str(rnnspec.check(audio_step, example=({"kind": "text"}, h, weights)))
    assert shown.index("AssertionError") < shown.index("example=") < shown.index("adapter")


@pytest.mark.parametrize(
    ("target", "settings", "says"),
    [
        (audio_step, {"example": np.ones(3)}, "takes a tuple"),
        ("cell.py", {"example": (1,)}, "not a file"),
        (audio_step, {"example": (1,), "dtype": "float64"}, "cannot be combined"),
    ],
)
def test_an_example_that_cannot_be_used_is_refused(target, settings, says):
    with pytest.raises(ValueError, match=says):
        rnnspec.check(target, **settings)


@pytest.mark.slow
def test_a_backward_method_is_marked(workspace):
    right = (ROOT / "conformance/tests/programs/class_only.py").read_text()
    wrong = right.replace("later_c = grad_c * f", "later_c = grad_c")
    stub = right.partition("    def backward")[0] + "    def backward(self, grad_outputs): pass"
    workspace.write({"solution.py": right, "class/ada.py": right, "class/bo.py": wrong, "class/cy.py": stub})
    checked = workspace.check("class", "--like", "solution.py")
    found = checked.report["results"]
    assert [each["verdict"] for each in found] == ["pass", "pass", "pass", "fail", "pass", "unfinished"]
    assert ["gradients" in each["uncovered"] for each in found[::2]] == [False, False, True]
    assert "2/2" in checked.out


@pytest.mark.slow
def test_a_right_cell_of_another_kind_earns_nothing(workspace):
    right = "import numpy as np" + TOKENS.format("h @ V")
    relu = right.replace("np.tanh(", "np.maximum(0, ")
    workspace.write({"solution.py": right, "class/ada.py": right, "class/bo.py": relu})
    checked = workspace.check("class", "--like", "solution.py")
    assert checked.verdicts == {"class/ada.py": "pass", "class/bo.py": "fail"}
    assert "the solution's is a plain RNN" in checked.out


def test_a_program_without_its_data_says_so(workspace):
    program = "import numpy as np\nxs, W, U, h = np.loadtxt('series.csv'), 1, 1, 0\n"
    workspace.write({"train.py": program + "for x in xs: h = np.tanh(W @ x + U @ h)"})
    checked = workspace.check("train.py")
    assert (checked.status, "series.csv not found" in checked.out) == (2, True)
