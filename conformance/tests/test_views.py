"""Every kind of report says what a pass left open and why an error is one, within the limits of its reader."""

import re
from dataclasses import replace

import pytest

from rnnspec import Report, Result, RuleResult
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
    assert "Not run" not in shown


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
