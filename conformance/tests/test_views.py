"""Every kind of report says what a pass left open and why an error is one, within the limits of its reader."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from rnnspec import Counterexample, Report, Result, RuleResult, SourceLine
from rnnspec.views import github, grades, html, junit, markdown, text

RULES = (
    RuleResult("formula", "pass"),
    RuleResult("clip", "unsupported", note="ValueError: plain layers only"),
    RuleResult("reverse", "unsupported", note="ValueError: plain layers only"),
    RuleResult("autograd", "skipped", note="it has no gradients"),
)
PASS = Result("a.py", "layer", "layer", "pass", rules=RULES, uncovered=("gradients", "the options clip and reverse"))
KNOWN = replace(PASS, verdict="fail", rules=(*RULES, RuleResult("lengths", "fail", known="Next week")))
FAIL = Result("b.py", "layer", "layer", "fail", diagnosis="It is transposed.", rules=(RuleResult("formula", "fail"),))
VIEWS = {
    "text": text.render,
    "table": text.table,
    "html": html.render,
    "markdown": markdown.render,
    "junit": junit.render,
    "csv": grades.spreadsheet,
    "feedback": lambda report: "".join(grades.feedback(report).values()),
    "github": github.render,
}


def report(*results):
    return Report(results, {"seed": 0}, {})


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("result", [PASS, KNOWN], ids=["pass", "known"])
def test_what_was_not_covered_and_what_was_refused(view, result):
    shown = VIEWS[view](report(result))
    assert "Not covered: gradients; the options clip and reverse." in shown
    assert "Unsupported: clip, reverse (ValueError: plain layers only)." in shown
    assert "Not run" not in shown.partition("<details>")[0]


def test_verbose_adds_the_rules_that_were_not_run():
    assert "Not run, as it has no gradients: autograd." in text.render(report(PASS), verbose=True)


@pytest.mark.parametrize("view", VIEWS)
def test_an_error_s_whole_reason(view):
    error = Result(
        "a.py", "Net", None, "error", message="No call worked. " * 30 + "Sorry.", observed=("It needs cfg.",)
    )
    shown = VIEWS[view](report(PASS, error))
    assert error.message in shown and "It needs cfg." in shown


def test_marks_take_the_worst_of_results_that_share_a_symbol():
    assert "\r\na.py,fail,fail," in grades.spreadsheet(report(replace(FAIL, target="a.py"), PASS))


def test_ten_annotations_of_a_level_at_most():
    lines = github.render(report(*[FAIL] * 25, *[KNOWN] * 10, *[PASS] * 11)).splitlines()
    assert [line.split()[0] for line in lines] == ["::error"] * 10 + ["::warning"] * 10 + ["::notice"] * 10
    assert re.findall(r"::(\d+ more \w+)", "\n".join(lines)) == ["16 more errors", "2 more notices"]


@pytest.mark.parametrize("passes", [0, 8000])
def test_a_summary_stays_within_a_mebibyte_and_drops_passes_first(passes):
    long = replace(FAIL, observed=("é" * 5000,))
    shown = markdown.render(report(*[PASS] * passes, *[long] * 200))
    assert 2**20 - 20_000 < len(shown.encode()) <= 2**20
    assert shown.count("| FAIL |") == 200
    rows, explanations = passes - shown.count("| PASS |"), passes + 200 - shown.count("\n### ")
    assert f"{rows} rows and {explanations} explanations" in shown


LINE = SourceLine("/course/train.py", 31, "    carry = self.W_rec @ delta")
WATCHED = Result(
    "train.py",
    "RNN.backward",
    "layer-backward",
    "fail",
    diagnosis="The gradient goes back through W_rec; it should go through its transpose.",
    rules=(RuleResult("formula", "fail"),),
    binding="watched",
    file="/course/train.py",
    line=20,
    title="gradients of a plain RNN",
    faulty_lines=(LINE,),
    wrong=("dW_rec", "dW_in", "db"),
    right=("dW_out", "db_out"),
)
FORMULAS = ("computed   h = o * c", "standard   h = o * tanh(c)")


def test_a_failure_with_its_line():
    assert report(WATCHED).text().splitlines() == [
        "FAIL  train.py:RNN.backward   gradients of a plain RNN",
        "",
        "  The gradient goes back through W_rec; it should go through its transpose.",
        "",
        "  train.py:31   carry = self.W_rec @ delta",
        "",
        "  Wrong: dW_rec, dW_in, db     Right: dW_out, db_out     rnnspec explain formula",
    ]


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_has_the_line_and_the_wrong_names(view):
    shown = VIEWS[view](report(WATCHED))
    assert "train.py:31" in shown and "Wrong: dW_rec, dW_in, db" in shown


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_has_the_formulas_of_an_error(view):
    error = Result("a.py", "Cell", None, "error", message="It may be meant.", formulas=FORMULAS)
    shown = VIEWS[view](report(error))
    assert "h = o * c" in shown and "h = o * tanh(c)" in shown


@pytest.mark.parametrize("view", VIEWS)
def test_the_user_s_lines_and_names_stay_text(view):
    odd = "<img>\x1b[2J\n::error::x"
    line = SourceLine(f"/a/{odd}.py", 1, odd)
    shown = VIEWS[view](report(replace(WATCHED, title=odd, faulty_lines=(line,), wrong=(odd,), right=(odd,))))
    assert "\x1b" not in shown and "\n::error::x" not in shown
    if view in ("html", "junit"):
        assert "<img>" not in shown


@pytest.mark.parametrize(
    ("file", "place", "annotation"),
    [
        ("/course/train.py", "train.py:31", "file=train.py,line=31,"),
        ("/course/week 2/rnn.ipynb, cell 3", "rnn.ipynb, cell 3, line 31", "file=week 2/rnn.ipynb,title="),
    ],
)
def test_an_annotation_stands_at_the_faulty_line(monkeypatch, file, place, annotation):
    monkeypatch.setenv("GITHUB_WORKSPACE", "/course")
    found = report(replace(WATCHED, faulty_lines=(replace(LINE, file=file),)))
    assert github.render(found).startswith(f"::error {annotation}")
    assert f"  {place}   carry = " in found.text()


def test_junit_points_at_the_faulty_line():
    root = ElementTree.fromstring(junit.render(report(WATCHED)))
    assert root.find("*/*/property[@name='line']").get("value") == "31"


def test_a_result_survives_json():
    example = Counterexample("It differs.", {"x": "[0]"}, zeros=("x",))
    result = replace(WATCHED, formulas=FORMULAS, rules=(RuleResult("formula", "fail", counterexample=example),))
    (written,) = json.loads(json.dumps(report(result).to_dict()))["results"]
    assert Result.from_dict(written) == result


def test_a_failure_with_no_cause_and_no_counterexample_names_its_rule():
    assert text.remark(replace(FAIL, diagnosis=None)) == "It breaks formula."


@pytest.mark.parametrize(("cases", "counted"), [(0, ""), (1, "   1 case"), (1200, "   1,200 cases")])
def test_a_pass_without_a_precision(cases, counted):
    result = Result("train.py", None, "layer", "pass", cases=cases, title="a plain RNN", binding="watched")
    assert report(result).text() == f"PASS  train.py   a plain RNN{counted}"


def test_the_binding_the_snippet_and_the_other_counterexamples_wait_for_verbose():
    weights = {f"weight_{number}": "[[0, 0, 0, 0], [0, 0, 0, 0]]" for number in range(9)}
    first = Counterexample("h differs.", {"x": "[1]", **weights}, "h = [1]", "h = [2]", "cell(x)", tuple(weights))
    second = Counterexample("h is too large.", {"x": "[7]"})
    rules = (RuleResult("formula", "fail", 1, None, first), RuleResult("output-range", "fail", 1, None, second))
    found = report(replace(FAIL, rules=rules, binding="cell(x) -> h"))
    assert "x = [1]   (every other array is zero)" in found.text()
    for further in ("Binding: cell(x) -> h", "output-range: h is too large.\n  x = [7]", "    cell(x)", "weight_8 = "):
        assert further in found.text(verbose=True) and further not in found.text()
