"""Real frameworks, and the matrix."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rnnspec
from rnnspec.judging.settings import Settings
from rnnspec.running.checking import results_of
from rnnspec.views.cli import main
from rnnspec_impls import numpy as reference

ROOT = Path(__file__).parents[2]
PUBLISHED = json.loads((ROOT / "docs" / "matrix.json").read_text())["frameworks"]


@pytest.mark.slow
def test_torch_s_modules_pass_with_every_option_that_they_have():
    options = [
        "bidirectional",
        "stack",
        "lengths",
        "batch-first",
        "omitted-state",
        "omitted-biases",
        "combined-options",
    ]
    report = rnnspec.check("torch-nn", require=options, profile="quick")
    assert report, report
    assert [result.precision for result in report.results] == ["float64"] * 6


def test_a_cell_that_ignores_its_nonlinearity_fails():
    class AlwaysTanh(torch.nn.RNNCell):
        def __init__(self, input_size, hidden_size, bias=True, nonlinearity="tanh"):
            super().__init__(input_size, hidden_size, bias)

    (result,) = rnnspec.check(AlwaysTanh, profile="quick").results
    assert result.diagnosis == "The option `nonlinearity` is accepted and ignored."


def with_defaults(fixed, **own):
    class Own(torch.nn.RNN):
        def __init__(self, input_size, hidden_size, **options):
            super().__init__(input_size, hidden_size, **fixed, **own | options)

    return Own


@pytest.mark.parametrize(
    ("module", "verdict"),
    [
        (with_defaults({}, batch_first=True, num_layers=2, bias=False), "pass"),
        (with_defaults({"batch_first": True}), "pass"),
        (with_defaults({"bidirectional": True}), "error"),
    ],
)
def test_a_module_s_own_defaults_are_no_fault(module, verdict):
    assert [result.verdict for result in rnnspec.check(module, profile="quick").results] == [verdict]


def test_a_module_may_be_batch_first_without_saying_so_but_not_ignore_an_option():
    class Own(torch.nn.Module):
        def __init__(self, input_size, hidden_size, num_layers=1):
            super().__init__()
            self.inner = [torch.nn.RNN(input_size, hidden_size, batch_first=True)]
            for name, value in self.inner[0].named_parameters():
                setattr(self, name, value)

        def forward(self, x, hx=None):
            return torch.func.functional_call(self.inner[0], dict(self.named_parameters()), (x, hx))

    (result,) = rnnspec.check(Own, profile="quick").results
    assert [rule.id for rule in result.broken] == ["stack"]


def test_an_accident_under_an_option_is_not_a_refusal():
    class Typo(torch.nn.GRU):
        def forward(self, x, hx=None):
            y, h = super().forward(x, hx)
            return torch.cat(y.chunk(2, 2), 3) if self.bidirectional else y, h

    (result,) = rnnspec.check(Typo, profile="quick").results
    assert result.broken[0].id == "bidirectional"


def test_a_module_may_refuse_packed_input_with_batch_first():
    class Own(torch.nn.GRU):
        def forward(self, x, hx=None):
            if self.batch_first and isinstance(x, torch.nn.utils.rnn.PackedSequence):
                raise ValueError("packed input must be time-major")
            return super().forward(x, hx)

    (result,) = rnnspec.check(Own).results
    assert result.verdict == "pass" and "some combinations of options" in result.uncovered


def test_a_back_end_that_lacks_an_output_fails():
    def layer(x, units, *, cell):
        outputs = dict(zip(["y", "h_n"], reference.layer(x, units, cell=cell)))
        return outputs["y"], outputs["h_n"], outputs["c_n"] if cell == "lstm" else None

    assert [result.verdict for result in rnnspec.check(layer, profile="quick").results] == ["pass", "pass", "fail"]


BACKENDS = {
    "as_module": "from onnxruntime.backend import prepare, supports_device",
    "as_class": """
import onnxruntime.backend
from onnx.backend.base import Backend
class Mine(Backend):
    @classmethod
    def prepare(cls, model): return onnxruntime.backend.prepare(model)
""",
}


@pytest.mark.parametrize("name", BACKENDS)
def test_a_back_end_in_the_user_s_own_project(workspace, monkeypatch, name):
    workspace.write({"mine/backend.py": BACKENDS[name]})
    monkeypatch.chdir(workspace.folder)
    results = results_of("mine.backend", Settings(profile="quick", rules=("formula", "bidirectional")))
    assert [result.verdict for result in results] == ["pass"] * 3


@pytest.mark.slow
def test_any_onnx_back_end_is_a_target_and_a_refused_option_fails_only_if_required(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    report = rnnspec.check("onnxruntime.backend", profile="quick", require=["batch-first"])
    assert [[rule.id for rule in result.broken] for result in report.results] == [["batch-first"]] * 3


@pytest.mark.slow
def test_the_matrix_finds_the_published_results_and_its_scripts_need_only_the_framework(tmp_path):
    out = tmp_path / "matrix.json"
    assert main(["matrix", "onnx-reference", "--out", str(out)]) == 0
    found = json.loads(out.read_text())["frameworks"]
    row = next(row for row in found["onnx-reference"]["results"] if row["symbol"] == "layer[gru]")
    assert {failure["rule"] for failure in row["failures"]} == {"lengths", "clip", "activations"}
    assert row["diagnosis"].count("is accepted and ignored") == 3
    for failure in row["failures"]:
        script = tmp_path / failure["script"]
        assert "import rnnspec" not in script.read_text() and "from rnnspec" not in script.read_text()
        assert "AssertionError" in subprocess.run([sys.executable, script], capture_output=True, text=True).stderr


def test_the_matrix_does_not_overwrite_another_file(tmp_path):
    (tmp_path / "notes.json").write_text("[1]")
    assert main(["matrix", "--out", str(tmp_path / "notes.json")]) == 2
    assert (tmp_path / "notes.json").read_text() == "[1]"


def test_each_published_failure_is_confirmed_by_a_script_of_its_own():
    failures = {
        (name, each["rule"])
        for name, found in PUBLISHED.items()
        for row in found["results"]
        for each in row["failures"]
    }
    assert failures == {(path.parent.name, path.stem) for path in (ROOT / "impls" / "deviations").glob("*/*.py")}


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("impls/deviations/onnx-reference/*.py")), ids=lambda path: path.stem
)
def test_the_deviations_of_onnx_reference_still_exist(script):
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (ran.returncode, "expected" in ran.stdout) == (1, True), ran.stderr
