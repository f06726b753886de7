"""Each view of a report: its format, its repeatability, and that the user's text stays text."""

import json
import re
from dataclasses import fields
from importlib import resources
from xml.etree import ElementTree

import pytest
from jsonschema import Draft202012Validator
from markdown import markdown

from rnnspec import Counterexample, Report, Result, RuleResult, SourceLine
from rnnspec.standard.choices import UsageError
from rnnspec.views import files, html
from workspace import MUTATES, RIGHT, STUB, WRONG, cell

SCHEMA = json.loads(resources.files("rnnspec").joinpath("reports/schema.json").read_bytes())
MARKUP = "\x1b[2J\x00\x9b\u202e\ud800\r<script>]]>&\n```\n# title\n[a](b) ![c](d) \\| |\n::error::forged\n##[error]%0A"
ODD_NAME = "<b>`|\x1b[31m,%\n::error::name.py"
FILES = {
    "right.py": RIGHT,
    "wrong.py": WRONG,
    "stub.py": STUB,
    "empty.py": "",
    "unknown.py": "def f(a, b):\n    return a\n",
    "known.py": MUTATES,
    "stale.py": RIGHT,
    "nan.py": cell("return h_prev * np.nan"),
    ODD_NAME: cell(f"raise ValueError(str(object()) + {MARKUP!a})"),
}
CONFIG = """
[tool.rnnspec]
seed = 5
activation-error = 1e-5
known-failures = [
    {target = "known.py", rule = "inputs-unchanged", reason = "in place"},
    {target = "stale.py", rule = "formula", reason = "mended"},
]
"""
VIEWS = {"--junit": "out/junit.xml", "--markdown": "out/summary.md", "--csv": "out/rows.csv"}
WORDS = [*FILES, *(word for pair in VIEWS.items() for word in pair), "--annotate"]


@pytest.fixture(scope="module")
def checked(module_workspace):
    module_workspace.write(FILES | {"pyproject.toml": CONFIG})
    return module_workspace.check(*WORDS, "--workers", "3", env={"GITHUB_ACTIONS": "true"})


def test_a_report_of_every_verdict_fits_the_schema(checked):
    Draft202012Validator.check_schema(SCHEMA)
    assert set(checked.verdicts.values()) == {"pass", "fail", "unfinished", "error"}
    assert [error.message for error in Draft202012Validator(SCHEMA).iter_errors(checked.report)] == []
    assert json.dumps(checked.report, allow_nan=False)


@pytest.mark.parametrize("change", [{"verdict": "fine"}, {"cases": -1}, {"rules": [{"id": "formula"}]}])
def test_the_schema_rejects_a_wrong_result(checked, change):
    assert not Draft202012Validator(SCHEMA).is_valid(checked.report | {"results": [checked["right.py"] | change]})


def test_the_schema_describes_every_field(checked):
    kinds = {"result": Result, "rule": RuleResult, "counterexample": Counterexample, "source-line": SourceLine}
    for name, kind in kinds.items():
        assert set(SCHEMA["$defs"][name]["properties"]) == {field.name for field in fields(kind)}
    assert set(SCHEMA["properties"]["settings"]["properties"]) == set(checked.report["settings"])


def test_junit(checked, module_workspace):
    root = ElementTree.fromstring(module_workspace.read(VIEWS["--junit"]))
    suites = {suite.get("name").partition(":")[0]: suite for suite in root}
    red = {name for name, suite in suites.items() if suite.get("failures") != "0" or suite.get("errors") != "0"}
    assert set(suites) - red == {"right.py", "known.py"}
    assert suites["known.py"].find("*[@name='inputs-unchanged']/skipped").get("message") == "known failure: in place"
    assert "stale" in suites["stale.py"].find("*[@name='formula']/failure").get("message")
    failing = suites["wrong.py"]
    assert (failing.get("file"), failing.find("*/property[@name='line']").get("value")) == ("wrong.py", "3")
    assert int(root.get("tests")) == len(root.findall("*/testcase"))
    recorded = {each.get("name"): each.get("value") for each in suites["right.py"].iter("property")}
    assert recorded.items() >= ({"seed": "5"} | checked.report["versions"]).items()
    assert "<script>]]>&" in "".join(root.itertext())


JUNIT_10 = {
    "testsuites": ("name time tests failures errors", "testsuite"),
    "testsuite": ("name tests failures errors skipped time file", "properties testcase system-out"),
    "properties": ("", "property"),
    "property": ("name value", ""),
    "testcase": ("name time classname", "skipped error failure"),
    "system-out": ("", ""),
    **dict.fromkeys(["skipped", "error", "failure"], ("type message", "")),
}
"""Attributes and children that pytest's junit-10.xsd allows in each element."""


def test_junit_holds_only_what_its_schema_allows(checked, module_workspace):
    root = ElementTree.fromstring(module_workspace.read(VIEWS["--junit"]))
    for element in root.iter():
        attributes, children = JUNIT_10[element.tag]
        assert set(element.attrib) <= set(attributes.split())
        assert {child.tag for child in element} <= set(children.split())
    assert all(set(suite.attrib) >= {"name", "tests", "failures", "errors"} for suite in root)


def test_markdown(checked, module_workspace):
    source = module_workspace.read(VIEWS["--markdown"])
    page = markdown(source, extensions=["tables", "fenced_code"])
    allowed = {"h2", "h3", "p", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) == allowed
    assert page.count("<tr>") == len(FILES) + 1
    assert "<td>two-bias-cell</td>" in page.split("<tr>")[-1]
    for recorded in ("seed 5", "activation_error 1e-05", f"numpy {checked.report['versions']['numpy']}", "in place"):
        assert recorded in source


def test_html(checked):
    report = Report(tuple(map(Result.from_dict, checked.report["results"])), {}, {})
    page = html.render(report)
    assert "&lt;script&gt;" in page and "&lt;b&gt;`" in page
    assert set(re.findall(r"<(\w+)", page)) <= {"div", "b", "code", "p", "pre", "details", "summary"}


def test_no_control_character_gets_through(checked, module_workspace):
    for text in (checked.out, *map(module_workspace.read, VIEWS.values())):
        assert "\\x1b[2J" in text
        assert not re.search("[\x00\x1b\x9b\u202e\r]", text)


def test_only_our_annotations_reach_the_runner(checked):
    first, *lines = checked.out.splitlines()
    token = first.removeprefix("::stop-commands::")
    annotations = lines[lines.index(f"::{token}::") + 1 :]
    annotations = [line for line in annotations if not line.startswith("::notice file=right.py,")]
    assert [line.split()[0] for line in annotations] == ["::error"] * 7 + ["::warning"]
    assert annotations[0].startswith("::error file=wrong.py,line=3,title=FAIL wrong.py%3Arnn_cell_forward::")
    assert annotations[6].startswith("::error file=<b>`|\\x1b[31m%2C%25%0A%3A%3Aerror%3A%3Aname.py,line=3,")


def test_another_run_with_one_worker_gives_the_same_reports(checked, module_workspace):
    first = list(map(module_workspace.read, VIEWS.values()))
    again = module_workspace.check(*WORDS, "--workers", "1", env={"PYTHONHASHSEED": "123"})
    assert again.report == checked.report
    assert list(map(module_workspace.read, VIEWS.values())) == first


def test_an_unwritable_report_is_an_error_and_costs_no_other(workspace):
    before = workspace.write({"right.py": RIGHT, "folder/file": ""}).files()
    checked = workspace.check("right.py", "--junit", "folder", "--markdown", "folder/file/summary.md")
    assert (checked.status, checked.err) == (2, "rnnspec: Cannot write folder: Is a directory.\n")
    assert checked.out.startswith("PASS") and checked.verdicts == {"right.py": "pass"}
    assert workspace.files() == before


def test_a_full_disk_leaves_the_old_report_whole(workspace, monkeypatch):
    def half(path, data):
        path.write_text("{")
        raise OSError(28, "No space left on device")

    folder = workspace.write({"report.json": "old"}).folder
    monkeypatch.setattr(type(folder), "write_bytes", half)
    with pytest.raises(UsageError, match="No space left"):
        files.write(folder / "report.json", "{}")
    assert (workspace.files(), workspace.read("report.json")) == (["report.json"], "old")
