"""The exported vectors accept every correct implementation, and reject every stateless faulty one."""

import inspect
import json

import pytest

from collection import CORRECT, FAULTY
from replay import accepts
from rnnspec.views.cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors")
    assert main(["vectors", "--out", str(path)]) == 0
    assert main(["vectors", "--out", str(path / "options"), "--variant", "layer", "--option", "all"]) == 0
    for reset in ("after", "before"):
        assert main(["vectors", "--out", str(path / reset), "--variant", "gru-cell", "--reset", reset]) == 0
    return path


def passes(specimen, folder):
    parameters = inspect.signature(specimen.function).parameters
    if "units" in parameters:
        return all(accepts(specimen.function, path) for path in (folder / "options").iterdir())
    if specimen.variant == "gru-cell":
        found = [accepts(specimen.function, folder / reset / "gru-cell.json") for reset in ("after", "before")]
        return all(found) if "reset" in parameters else any(found)
    return accepts(specimen.function, folder / f"{specimen.variant}.json")


def test_the_vectors_tell_right_from_wrong(folder):
    assert [each.name for each in CORRECT if not passes(each, folder)] == []
    assert [each.name for each in FAULTY if each.stateless and passes(each, folder)] == []
    for path in folder.rglob("*.json"):
        vectors = json.loads(path.read_text(), parse_constant=pytest.fail)
        assert len(vectors["cases"]) <= 50
        assert {fault for case in vectors["cases"] for fault in case["exposes"]} == set(range(len(vectors["faults"])))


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
