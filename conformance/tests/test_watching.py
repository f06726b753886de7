"""Programs and classes that were written from scratch get their verdict, cause and line."""

import re
import subprocess
import sys
import tomllib

import pytest

from workspace import ROOT, Workspace, notebook

PROGRAMS = ROOT / "conformance" / "tests" / "programs"
EDITS = tomllib.loads((PROGRAMS / "edits.toml").read_text())
FAULTS = {
    "char-rnn-stale-state": "The state is not carried",
    "char-lstm-carry-without-forget": "the gradient of a later step's value",
    "char-lstm-pasted-bias": "is given the gradient of",
    "fused-lstm-gate-order": "not in their order",
    "gru-reset-before-carry-overwritten": "overwrites carry",
    "gru-reset-after-time-not-reversed": "goes from the first step to the last",
    "gru-reset-after-tanh-gate": "is tanh; it should be sigmoid",
    "stacked-layers-error-sign": "goes up the gradient",
    "sine-wave-outer-index": "from the wrong step",
    "class-only-carry-by-input-gate": "later_c is the gradient of a later step",
}
REWRITES = ["char-rnn-carry-norm", "char-rnn-chunks-in-a-loop", "char-rnn-first-step-apart", "sine-wave-negative-error"]
TRAIN = (ROOT / "examples" / "train.py").read_text()
RIGHT = TRAIN.replace("W_rec @ delta", "W_rec.T @ delta")
STEP = "np.tanh(W_in[:, letter] + W_rec @ states[-1] + b)"
MODULE = """import torch
from torch import nn
class Reader(nn.Module):
    def __init__(self, words, width):
        super().__init__()
        self.table, self.loop, self.norm = nn.Embedding(words, width), nn.Linear(width, width), nn.LayerNorm(width)
    def forward(self, ids):
        h = torch.zeros(len(ids), self.loop.in_features)
        for t in range(ids.shape[1]):
            h = torch.tanh({})
        return h
"""
STEP_CLASS = """import numpy as np
class Unit:
    def __init__(self, input_size, width, squash=np.tanh):
        self.A, self.B, self.squash = np.random.randn(input_size, width), np.random.randn(width, width), squash
    def forward(self, x, h):
        self.x, self.h, total = x, h, x @ self.A + h @ self.B
        self.new = {}
        return self.new
    def backward(self, d_above, d_next):
        d = {}
        return self.x.T @ d, self.h.T @ d, d @ self.B.T
"""
OTHERS = {
    "notebook.ipynb": notebook("%matplotlib inline\n!rm -r data", *TRAIN.split("\n\n\n")),
    "leaky.py": RIGHT.replace(STEP, f"0.5 * states[-1] + 0.5 * {STEP}")
    .replace("(W_out.T @ error + carry) * (1 - states[t + 1] ** 2)", "(total := W_out.T @ error + carry) * slope")
    .replace("        error =", "        slope = 0.5 * (1 - (2 * states[t + 1] - states[t]) ** 2)\n        error =")
    .replace("W_rec.T @ delta", "W_rec.T @ delta + 0.5 * total"),
    "normed.py": MODULE.format("self.norm(self.table(ids[:, t]) + self.loop(h))"),
    "detached.py": MODULE.format("self.table(ids[:, t]) + self.loop(h.detach())"),
    "shared.py": MODULE.replace("nn.Linear(width, width)", "nn.Linear(width, 1)").format(
        "self.table(ids[:, t]) + self.loop(h)"
    ),
    "two-upstreams.py": STEP_CLASS.format("np.tanh(total)", "(1 - self.new**2) * (d_above + d_next)"),
    "activation-object.py": STEP_CLASS.format("self.squash(total)", "d_above + d_next"),
    "errors-at-once.py": RIGHT.replace(
        "    for t in rev", "    errors = np.array(probabilities) - np.eye(V)[targets]\n    for t in rev"
    )
    .replace("probabilities[t] - np.eye(V)[targets[t]]", "errors[t]")
    .replace("W_out @ states[-1])", "W_out @ states[-1] + c)")
    .replace("b = np.zeros(H)", "b, c = np.zeros(H), np.zeros(V)")
    .replace("dW_out, db)", "dW_out, db, sum(errors))")
    .replace("W_out, b), gradients", "W_out, b, c), gradients"),
    "replaced.py": RIGHT.replace(
        "weights -= 0.02 * gradient", "weights -= 0.02 * gradient\n        W_rec = -0.02 * gradients[1]"
    ),
    "lost.py": RIGHT.replace("weights -= 0.02", "weights = weights - 0.02"),
    "twice.py": RIGHT.replace("        db += delta\n", "        db += delta\n" * 2),
    "pickled.py": "import pickle\n"
    + RIGHT.replace("    for t in rev", "    states = pickle.loads(pickle.dumps(states))\n    for t in rev"),
    "printed.py": TRAIN.partition("for epoch")[0] + "loss, (dW_in, dW_rec, dW_out, db) = learn(ids[:9], ids[1:10])\n",
}


def edited(entry):
    text = (PROGRAMS / entry["program"]).read_text()
    for old, new in entry.get("edits") or [(entry["old"], entry["new"])]:
        text = text.replace(old, new)
    return text


def entry_of(name):
    return next(each for each in [*EDITS["fault"], *EDITS["rewrite"]] if each["id"] == name)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    files = {f"{name}.py": edited(entry_of(name)) for name in [*FAULTS, *REWRITES]} | OTHERS
    found = Workspace(tmp_path_factory.mktemp("watched")).write(files).check(*files).report["results"]
    return {name: [each for each in found if each["target"] == name] for name in files}


def failure(results):
    (result,) = [each for each in results if each["verdict"] == "fail"]
    return result


@pytest.mark.parametrize(("name", "cause"), FAULTS.items())
def test_a_fault_gets_its_cause_and_its_line(results, name, cause):
    entry, result = entry_of(name), failure(results[f"{name}.py"])
    assert cause in result["diagnosis"]
    assert [each["text"] for each in result["faulty_lines"]] == [entry["new"]]


@pytest.mark.parametrize("name", REWRITES)
def test_a_legitimate_rewrite_passes_with_its_gradients(results, name):
    assert {each["verdict"] for each in results[f"{name}.py"]} == {"pass"}
    assert any(each["right"] for each in results[f"{name}.py"])


@pytest.mark.parametrize("name", ["notebook.ipynb", "printed.py"])
def test_gradients_are_named_as_the_code_names_them(results, name):
    result = failure(results[name])
    assert result["diagnosis"] == "The gradient goes back through W_rec; it should go through its transpose."
    assert set(result["wrong"]) == {"dW_in", "dW_rec", "db"}
    assert result["faulty_lines"][0]["text"] == "carry = W_rec @ delta"


def test_a_departure_shows_both_formulas_and_has_its_gradients_judged(results):
    (result,) = results["leaky.py"]
    assert result["verdict"] == "error"
    assert "--spec" in result["message"]
    assert "    h = 0.5 * old(h) + 0.5 * tanh(W_in + W_rec @ old(h) + b)" in result["formulas"]
    assert "The nearest standard cell is a plain RNN:" in result["formulas"]
    assert "Its gradients are right for the formula that it computes." in result["observed"]


def test_a_layer_norm_is_a_departure(results):
    (result,) = results["normed.py"]
    assert result["verdict"] == "error"
    assert "h = tanh(layer_norm(table.weight + loop.bias + loop.weight @ old(h)))" in result["formulas"][1]


def test_a_state_that_is_detached_at_every_step_fails(results):
    assert "detached" in failure(results["detached.py"])["diagnosis"]


def test_one_recurrent_term_for_all_units_fails(results):
    assert "which all units share" in failure(results["shared.py"])["diagnosis"]


def test_an_output_may_be_given_two_gradients(results):
    assert [each["verdict"] for each in results["two-upstreams.py"]] == ["pass", "pass"]


def test_a_backward_method_is_judged_beside_a_forward_one_that_was_only_guessed_at(results):
    assert failure(results["activation-object.py"])["symbol"] == "Unit.backward"


def test_a_sum_of_an_array_s_rows_is_not_taken_for_one_of_them(results):
    (result,) = results["errors-at-once.py"]
    assert (result["verdict"], len(result["right"])) == ("pass", 5)


def test_an_update_that_replaces_the_weights_fails(results):
    assert "replaces W_rec" in failure(results["replaced.py"])["diagnosis"]


def test_an_update_that_is_never_stored_fails(results):
    assert failure(results["lost.py"])["faulty_lines"][0]["text"] == "weights = weights - 0.02 * gradient"


def test_a_term_that_is_added_twice_is_no_learning_rate(results):
    assert failure(results["twice.py"])["wrong"] == ["db"]


def test_code_that_cannot_be_followed_does_not_fail(results):
    (result,) = results["pickled.py"]
    assert (result["verdict"], "cannot follow" in result["message"]) == ("error", True)


@pytest.mark.slow
def test_all_planted_faults_and_rewrites():
    command = [sys.executable, str(ROOT / "conformance" / "benchmarks" / "planted.py")]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    faults, caught, placed = map(int, re.search(r"Of (\d+) faults, (\d+) fail, (\d+) at", printed).groups())
    right, passed = map(int, re.search(r"Of (\d+) right programs and rewrites, (\d+) pass", printed).groups())
    assert (caught, passed) == (faults, right)
    assert placed >= 0.85 * faults
