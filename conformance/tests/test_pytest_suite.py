"""`rnnspec.suite` in a user's own test file."""

import re
import sys
from contextlib import nullcontext

import pytest

import rnnspec
from rnnspec import Result, RuleResult, SourceLine
from rnnspec.views import pytest_suite
from workspace import MUTATES, RIGHT, ROOT, STUB

OUTCOMES = {"pass": "PASSED", "fail": "FAILED"}


def outcomes(workspace, *words, code=None, arguments="rnn_cell_forward"):
    if code:
        workspace.write({"cell.py": code})
        test = f"import rnnspec\nfrom cell import *\ntest_cell = rnnspec.suite({arguments}, profile='quick')\n"
        workspace.write({"test_mine.py": test})
    ran = workspace.run(
        [sys.executable, "-B", "-m", "pytest", "-v", *words], env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    )
    lines = [line for line in ran.out.splitlines() if "%]" in line]
    found = {re.search(r"test_cell\[(.*?)\]", line)[1]: re.search(r"\b[A-Z]{5,}\b", line)[0] for line in lines}
    return found, ran.out


def test_the_verdicts_are_the_command_line_s_however_pytest_is_run(workspace):
    found, out = outcomes(workspace, code=(ROOT / "examples/my_cell.py").read_text())
    result = workspace.check("cell.py")["cell.py"]
    assert found == {rule["id"]: OUTCOMES.get(rule["status"], "SKIPPED") for rule in result["rules"]}
    assert result["diagnosis"] in out
    failed = {rule: outcome for rule, outcome in found.items() if outcome == "FAILED"}
    assert len(failed) > 1
    assert outcomes(workspace, "--lf")[0] == failed
    assert outcomes(workspace, "-k", "formula")[0] == {"formula": "FAILED"}
    assert list(outcomes(workspace, "-x")[0].values()).count("FAILED") == 1
    assert outcomes(workspace, "-p", "xdist.plugin", "-n", "2")[0] == found
    assert not [name for name in workspace.files() if ".hypothesis" in name]


@pytest.mark.parametrize(("code", "outcome"), [(MUTATES, "XFAIL"), (RIGHT, "FAILED")], ids=["known", "stale"])
def test_known_failures(workspace, code, outcome):
    found, _ = outcomes(workspace, code=code, arguments="'cell.py', known_failures={'inputs-unchanged': 'in place'}")
    assert found.pop("inputs-unchanged") == outcome
    assert found["formula"] == "PASSED" and "FAILED" not in found.values()


@pytest.mark.parametrize(
    ("code", "entry", "outcome"),
    [
        (STUB, "'later'", "FAILED"),
        (RIGHT.replace("weight_hh.T", "weight_hh"), {"reason": "old", "cause": "transposed"}, "XFAIL"),
        (RIGHT.replace(" + bias_hh", ""), {"reason": "old", "cause": "transposed"}, "FAILED"),
    ],
    ids=["stub", "same cause", "another cause"],
)
def test_what_a_known_failure_of_the_formula_excuses(workspace, code, entry, outcome):
    found, _ = outcomes(workspace, code=code, arguments=f"'cell.py', known_failures={{'formula': {entry}}}")
    assert found["formula"] == outcome
    assert found["saturation"] == ("SKIPPED" if code == STUB else "PASSED")


def test_a_required_rule_that_is_for_another_cell_fails(workspace):
    code = "from rnnspec_impls import numpy\ndef layer(x, units, *, cell):\n    assert cell == 'rnn'\n"
    code += "    return numpy.layer(x, units)"
    assert outcomes(workspace, "-k", "reset", code=code, arguments="layer, require=['reset']")[0] == {"reset": "FAILED"}


def test_it_can_stand_in_a_test_class(workspace):
    test = "import rnnspec\nclass TestMine:\n    test_cell = rnnspec.suite('cell.py', profile='quick')\n"
    assert outcomes(workspace.write({"cell.py": RIGHT, "test_mine.py": test}))[0]["formula"] == "PASSED"


def test_a_target_that_has_vanished_fails(workspace):
    found, out = outcomes(workspace, code=RIGHT, arguments="'gone.py'")
    assert found == {"recognised": "FAILED"}
    assert "There is no such file." in out


@pytest.mark.parametrize(
    ("rule", "message"), [("formulas", "Did you mean 'formula'"), ("clip", "does not have them: clip")]
)
def test_a_known_failure_must_name_one_of_the_target_s_rules(rule, message):
    exec(RIGHT, defined := {})
    with pytest.raises(ValueError, match=message):
        rnnspec.suite(defined["rnn_cell_forward"], known_failures={rule: "a reason"})


@pytest.mark.parametrize("verdict", ["pass", "fail"])
def test_results_that_only_running_the_code_brings_to_light(monkeypatch, pytestconfig, verdict):
    planned = Result("train.py", None, None, "error")
    line = SourceLine("/course/train.py", 31, "carry = W @ delta")
    found = [
        Result("train.py", None, "layer", "pass", rules=(RuleResult("formula", "pass"),)),
        Result("train.py", "backward", None, verdict, rules=(RuleResult("formula", verdict),), faulty_lines=(line,)),
    ]
    monkeypatch.setattr(pytest_suite, "results_of", lambda target, settings, dry=False: [planned] if dry else found)
    test = rnnspec.suite("train.py")
    with pytest.raises(pytest.fail.Exception, match="py:31   carry") if verdict == "fail" else nullcontext():
        test("train.py", "recognised", pytestconfig)
