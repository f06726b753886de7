"""What rnnspec writes replaces its own earlier output, and nothing else."""

import csv
import json

import pytest

from rnnspec import Result
from rnnspec.judging.settings import Settings
from rnnspec.running.feedback_files import is_feedback
from rnnspec.standard.choices import UsageError
from rnnspec.views import cli, delivery, markdown, matrix, ownership
from rnnspec.views.api import report_of
from workspace import ROOT

PASS = Result("ada.py", "step", "gru-cell", "pass", uncovered=("gradients",))
ERROR = Result("bo.py", None, None, "error", message="It cannot be read.")
STUB = Result("ada.py", "step", "gru-cell", "unfinished", message="It returns None.")
OTHERS = {
    "README.md": "# Mine\n",
    "package.json": '{"name": "mine", "versions": ["rnnspec"], "frameworks": {}}',
    "roster.csv": "submission,verdict,notes\nada,pass,Asked for more time\n",
    "pom.xml": "<project/>",
    "pytest.xml": '<testsuites name="rnnspec"><testsuite/></testsuites>',
    "rnn": b"\x7fELF\xff\x00",
}


@pytest.fixture
def deliver(workspace, monkeypatch):
    monkeypatch.chdir(workspace.folder)

    def run(words, *results):
        arguments = cli.parser().parse_args(["check", *words.split()])
        delivery.refuse_clashes(arguments)
        delivery.write_reports(report_of(results, Settings()), arguments)

    return run


@pytest.mark.parametrize("option", delivery.KINDS)
def test_another_file_is_refused_before_the_check_by_any_of_its_names(workspace, refusal, option):
    folder = workspace.write(OTHERS).folder
    for name in OTHERS:
        before = (folder / name).read_bytes()
        (folder / f"soft-{name}").symlink_to(name)
        (folder / f"hard-{name}").hardlink_to(folder / name)
        for path in (name, f"soft-{name}", f"hard-{name}"):
            assert f"would overwrite {path}," in refusal("check", "--command", "./rnn", f"--{option}", path)
        assert (folder / name).read_bytes() == before


def test_an_empty_input_is_spared(workspace, refusal):
    workspace.write({"cell": "", "__init__.py": ""})
    (workspace.folder / "link").symlink_to("__init__.py")
    assert "would overwrite cell" in refusal("check", "cell", "--json", "cell")
    assert "would overwrite link" in refusal("check", "cell", "--json", "link")


@pytest.mark.parametrize("option", delivery.KINDS)
def test_a_report_replaces_an_empty_file_and_its_own_kind_only(workspace, deliver, option):
    workspace.write({"out": ""})
    deliver(f"--{option} out", PASS, ERROR)
    deliver(f"--{option} out", STUB)
    assert "It returns None." in workspace.read("out")
    for other in delivery.KINDS.keys() - {option}:
        with pytest.raises(UsageError, match="would overwrite out"):
            deliver(f"--{other} out", PASS)


@pytest.mark.parametrize(
    ("at", "column"),
    [(4, ["mark", "7", "0"]), (3, ["mark", "7", "0"]), (3, ["mark", "", ""]), (2, ["oral", "fail", "pass"])],
)
def test_marks_with_a_teacher_s_column_are_kept(deliver, at, column):
    deliver("--csv marks.csv", PASS, ERROR)
    with open("marks.csv", encoding="utf-8", newline="") as file:
        rows = [[*row[:at], cell, *row[at:]] for row, cell in zip(csv.reader(file), column)]
    with open("marks.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    with pytest.raises(UsageError, match="not a table of marks"):
        deliver("--csv marks.csv", PASS, ERROR)


def test_a_summary_with_text_added_is_kept(workspace, deliver):
    deliver("--markdown out.md", PASS)
    workspace.write({"out.md": workspace.read("out.md") + "\nPlease review.\n"})
    with pytest.raises(UsageError, match="not a Markdown summary"):
        deliver("--markdown out.md", PASS)


def test_a_step_s_summary_is_added_to_within_its_limit(workspace, deliver, monkeypatch):
    earlier = "x" * (markdown.LARGEST - 1000)
    workspace.write({"summary": earlier})
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(workspace.folder / "summary"))
    deliver("--markdown summary", *[STUB] * 50)
    assert workspace.read("summary").startswith(earlier + "\n\n## rnnspec: 50 unfinished")
    assert len(workspace.read("summary")) <= markdown.LARGEST


def test_standard_output_is_added_to_when_it_goes_to_a_log(workspace):
    with (workspace.write({"log": "earlier\n", "a.py": ""}).folder / "log").open("a") as log:
        workspace.rnnspec("check", "a.py", "--markdown", "/dev/stdout", stdout=log)
    assert workspace.read("log").startswith("earlier\n## rnnspec: 1 error")
    assert "\nERROR  a.py" in workspace.read("log")


EDITS = {
    "comment below": lambda text: text + "Well done.\n",
    "comment above": lambda text: "Dear Ada,\n" + text,
    "changed word": lambda text: text.replace("gradients", "week 5"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_edited_feedback_is_kept_and_named_once_it_is_out_of_date(workspace, deliver, edit):
    deliver("--feedback notes", PASS)
    edited = EDITS[edit](workspace.read("notes/ada.py.txt"))
    workspace.write({"notes/ada.py.txt": edited})
    deliver("--feedback notes", PASS)
    with pytest.raises(UsageError, match=r"kept: notes/ada\.py\.txt\."):
        deliver("--feedback notes", STUB, ERROR)
    assert workspace.read("notes/ada.py.txt") == edited
    assert workspace.read("notes/bo.py.txt").startswith("ERROR")
    assert is_feedback(workspace.folder / "notes")


def test_feedback_that_was_only_saved_again_is_replaced(workspace, deliver):
    deliver("--feedback notes", PASS)
    workspace.write({"notes/ada.py.txt": "\ufeff" + workspace.read("notes/ada.py.txt").replace("\n", "\r\n")})
    deliver("--feedback notes", STUB)
    assert workspace.read("notes/ada.py.txt").startswith("UNFINISHED")


def test_feedback_without_a_checksum_is_replaced_only_by_the_same_words(workspace, deliver):
    unsealed = repr(report_of([STUB], Settings())) + "\n"
    workspace.write({"notes/ada.py.txt": unsealed})
    with pytest.raises(UsageError, match="kept"):
        deliver("--feedback notes", PASS)
    assert workspace.read("notes/ada.py.txt") == unsealed
    deliver("--feedback notes", STUB)
    assert "checksum" in workspace.read("notes/ada.py.txt")


def test_vectors_replace_only_vectors(workspace, refusal):
    workspace.write({"layer-lstm.json": '{"units": 8}'})
    assert "would overwrite layer-lstm.json" in refusal("vectors", "--out", ".")
    assert workspace.files() == ["layer-lstm.json"]
    for seed in "01":
        assert (
            cli.main(["vectors", "--out", ".", "--variant", "two-bias-cell", "--largest", "H=4", "--seed", seed]) == 0
        )
    assert json.loads(workspace.read("two-bias-cell.json"))["seed"] == 1


def test_a_matrix_replaces_only_a_matrix(workspace, refusal):
    workspace.write({"project.json": '{"schema": 1, "frameworks": {"net8.0": {}}}'})
    assert "would overwrite project.json" in refusal("matrix", "--out", "project.json")
    assert ownership.may_write(ROOT / "docs/matrix.json", ownership.MATRIX)


def test_an_edited_script_of_the_matrix_is_kept(tmp_path):
    first = matrix._write_script(tmp_path, "clip", "one = 1\n")
    assert matrix._write_script(tmp_path, "clip", "two = 2\n") == first
    first.write_text(edited := "print('mine')\n" + first.read_text())
    assert matrix._write_script(tmp_path, "clip", "three = 3\n").name == "clip-2.py"
    assert first.read_text() == edited


def test_a_heat_map_replaces_only_a_heat_map(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import surnames

    (tmp_path / "photo.png").write_bytes(b"\x89PNG")
    with pytest.raises(SystemExit):
        surnames.main(["--heat-map", str(tmp_path / "photo")])
    assert (tmp_path / "photo.png").read_bytes() == b"\x89PNG"
    for name, text in {"A": "abe\nada", "K": "kai\nkay"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    surnames.main(["--data", str(tmp_path), "--steps", "1", "--heat-map", str(tmp_path / "map.png")])
    surnames.refuse_to_overwrite(tmp_path / "map.png")
