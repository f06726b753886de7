"""The exported vectors accept every correct implementation, and reject every stateless faulty one."""

import inspect
import json

import pytest

from collection import CORRECT, FAULTY, gated_backward
from replay import accepts
from rnnspec.standard import pages
from rnnspec.views.cli import main

SLOW = ("layer", "cell-backward", "layer-backward")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("vectors")


def write(folder, variant):
    assert main(["vectors", "--out", str(folder), "--variant", variant]) == 0
    if variant == "layer":
        assert main(["vectors", "--out", str(folder / "options"), "--variant", variant, "--option", "all"]) == 0
    for reset in ("after", "before") if variant == "gru-cell" else ():
        assert main(["vectors", "--out", str(folder / reset), "--variant", variant, "--reset", reset]) == 0


def passes(specimen, folder):
    parameters = inspect.signature(specimen.function).parameters
    if "units" in parameters:
        return all(accepts(specimen.function, path) for path in (folder / "options").iterdir())
    if specimen.variant == "gru-cell":
        found = [accepts(specimen.function, folder / reset / "gru-cell.json") for reset in ("after", "before")]
        return all(found) if "reset" in parameters else any(found)
    cell = specimen.function.__name__.partition("_")[0]
    suffix = f"-{cell}" if cell in ("gru", "lstm") and specimen.variant.endswith("backward") else ""
    return accepts(specimen.function, folder / f"{specimen.variant}{suffix}.json")


@pytest.mark.parametrize(
    "variant", [pytest.param(name, marks=pytest.mark.slow) if name in SLOW else name for name in pages.variants()]
)
def test_the_vectors_tell_right_from_wrong(folder, variant):
    write(folder, variant)
    correct = [each for each in (*CORRECT, *gated_backward.CORRECT) if each.variant == variant]
    faulty = [each for each in (*FAULTY, *gated_backward.FAULTY) if each.variant == variant and each.stateless]
    assert [each.name for each in correct if not passes(each, folder)] == []
    # A backward pass's vectors have one form of the reset gate.
    assert {each.name for each in faulty if passes(each, folder)} <= {"cell-backward/gru-reset-ignored"}
    for path in folder.rglob("*.json"):
        written = json.loads(path.read_text(), parse_constant=pytest.fail)
        assert len(written["cases"]) <= 50
        assert {fault for case in written["cases"] for fault in case["exposes"]} == set(range(len(written["faults"])))


def test_shapes_and_states_can_be_fixed(tmp_path):
    fixed = ["--fixed", "N=1,D=3", "--fixed", "H=8", "--zeros", "h0,c0", "--largest", "T=20"]
    assert main(["vectors", "--out", str(tmp_path), "--variant", "layer", *fixed]) == 0
    for case in json.loads((tmp_path / "layer-lstm.json").read_text())["cases"]:
        assert {**case["sizes"], "T": 0} == {"T": 0, "N": 1, "D": 3, "H": 8}
        assert case["sizes"]["T"] <= 20
        assert case["inputs"]["h0"] == case["inputs"]["c0"] == [[0] * 8]


@pytest.mark.parametrize(
    "words",
    [
        ["--fixed", "H=0"],
        ["--fixed", "Q=1"],
        ["--zeros", "x"],
        ["--option", "lenghts"],
        ["--zeros", "bias_hh:q"],
        ["--fixed", "H=8", "--largest", "H=4"],
        ["--variant", "gru-cell", "--option", "lengths"],
    ],
)
def test_bad_arguments_write_nothing(tmp_path, words):
    assert main(["vectors", "--out", str(tmp_path / "out"), *words]) == 2
    assert not (tmp_path / "out").exists()
