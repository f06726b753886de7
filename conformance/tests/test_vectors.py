"""The exported vectors accept every correct implementation, and reject every stateless faulty one."""

import inspect
import json
from unittest import mock

import pytest

from collection import CORRECT, FAULTY, gated_backward
from replay import accepts
from rnnspec.standard.catalogue import cells_of
from rnnspec.views import vectors
from rnnspec.views.cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors")
    # The gated cells' gradients through time take too long. `test_own_cells.py` has those of a smaller gated cell.
    with mock.patch.object(vectors, "cells_of", lambda name: cells_of(name)[: 1 if name == "layer-backward" else None]):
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
        written = json.loads(path.read_text(), parse_constant=pytest.fail)
        assert len(written["cases"]) <= 50
        assert {fault for case in written["cases"] for fault in case["exposes"]} == set(range(len(written["faults"])))


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_the_vectors_of_a_gated_step_s_gradients_tell_right_from_wrong(folder, cell):
    def accepted(specimens):
        own = [each for each in specimens if each.name.startswith(f"cell-backward/{cell}") and each.stateless]
        # These vectors have one form of the reset gate.
        return {accepts(each.function, folder / f"cell-backward-{cell}.json") for each in own if each.kind != "option"}

    assert (accepted(gated_backward.CORRECT), accepted(gated_backward.FAULTY)) == ({True}, {False})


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
