"""A folder as one table, and a class's submissions held to a solution."""

import csv

import pytest

from workspace import RIGHT, STUB, SUM, WRONG, cell, notebook

LAYER = """
def rnn_layer(x, h0, weight_ih, weight_hh, bias_ih, bias_hh):
    states = [h0]
    for step in x:
        states.append(np.tanh(step @ weight_ih.T + bias_ih + states[-1] @ weight_hh.T + bias_hh))
    return np.stack(states[1:])
"""
COURSE = "import numpy as np\n\ndef squash(z):\n    return np.tanh(z)\n"
FORMULA = "=1+1;@SUM(A1).py"
SUBMISSIONS = {
    "ada.py": (cell(f"return squash({SUM})", "import numpy as np\nfrom course import squash") + LAYER, "pass pass"),
    "bo.py": (WRONG + "# I had help from broken and from empty\n", "fail unfinished"),
    "broken.py": ("def rnn_cell_forward(:\n", "error error"),
    "copy.py": ("from solution import rnn_cell_forward", "error unfinished"),
    "crash.py": (cell("os._exit(1)", "import os"), "fail unfinished"),
    "empty.py": ("", "error error"),
    "numpy.py": ("def (", "error error"),
    "renamed.py": (RIGHT.replace("rnn_cell_forward", "my_step"), "pass unfinished"),
    "stub.ipynb": (notebook(STUB), "unfinished unfinished"),
    "turned.py": (RIGHT.replace(".T", ""), "fail unfinished"),
    "zipped.zip": (b"PK\3\4\0\0", "error error"),
    FORMULA: (cell("raise ValueError('a;=cmd()')"), "fail unfinished"),
}
SUBFOLDERS = {
    "Zoë Li/starter.py": STUB,
    "Zoë Li/src/cell.py": RIGHT,
    "Zoë Li/src/__init__.py": "",
    "nothing/notes.txt": "",
}
NO_ROW = {"course.py": COURSE, "plots.py": "x = 1", "README.md": "", "__MACOSX/a.py": "", "feedback/old.txt": ""}
EXPECTED = {name: row[1] for name, row in SUBMISSIONS.items()}
EXPECTED |= {"Zoë Li": "pass unfinished", "nothing": "unfinished unfinished"}


@pytest.fixture(scope="module")
def graded(module_workspace):
    files = {name: row[0] for name, row in SUBMISSIONS.items()} | SUBFOLDERS | NO_ROW
    module_workspace.write({f"class/{name}": content for name, content in files.items()})
    module_workspace.write({"key/solution.py": RIGHT + LAYER, "key/plots.py": NO_ROW["plots.py"]})
    words = ["--like", "../key/solution.py", "--csv", "../grades.csv", "--feedback", "feedback"]
    return module_workspace.check(".", *words, inside="class")


@pytest.fixture(scope="module")
def rows(graded, module_workspace):
    with open(module_workspace.folder / "grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row["submission"].replace("'", ""): row for row in csv.DictReader(file)}


def test_each_submission_has_a_row_and_each_symbol_a_column(graded, rows):
    assert graded.status == 1
    assert list(rows["ada.py"])[:5] == ["submission", "verdict", "rnn_cell_forward", "rnn_layer", "notes"]
    assert list(rows["ada.py"])[5:] == ["rnn_cell_forward points", "rnn_layer points", "total", "out of"]
    assert [rows[name]["total"] for name in ("ada.py", "renamed.py", "bo.py")] == ["2", "1", "0"]
    assert {name: f"{row['rnn_cell_forward']} {row['rnn_layer']}" for name, row in rows.items()} == EXPECTED


def test_a_row_has_the_worst_verdict_and_the_reasons(rows):
    assert [rows[name]["verdict"] for name in ("ada.py", "bo.py", "renamed.py")] == ["pass", "fail", "unfinished"]
    assert "bias_hh" in rows["bo.py"]["notes"] and "rnn_layer is missing" in rows["bo.py"]["notes"]
    assert "Syntax error on line 1" in rows["broken.py"]["notes"]
    assert "transpose" in rows["turned.py"]["notes"]


def test_a_renamed_symbol_is_flagged(graded, rows):
    flag = "Renamed: it is called my_step, not rnn_cell_forward."
    assert flag in rows["renamed.py"]["notes"]
    assert flag in graded.out


def test_a_spreadsheet_finds_no_formula(rows):
    assert rows[FORMULA]["submission"] == "'=1+1;'@SUM(A1).py"
    pieces = [piece for row in rows.values() for each in row.values() for piece in each.split(";")]
    assert not [piece for piece in pieces if piece.lstrip().startswith(tuple("=+-@"))]


def test_the_table_has_a_line_for_each_result(graded):
    table, summary, _, _ = graded.out.split("\n\n")
    lines = table.splitlines()
    assert [line.split()[0].lower() for line in lines] == [each["verdict"] for each in graded.report["results"]]
    assert "4 pass" in summary


def test_feedback_is_each_submission_s_own(graded, module_workspace):
    written = {path.stem for path in (module_workspace.folder / "class/feedback").iterdir()}
    assert written == {*EXPECTED, "old"}
    feedback = module_workspace.read("class/feedback/bo.py.txt")
    assert feedback.startswith("FAIL  bo.py:rnn_cell_forward") and "expected  h" in feedback
    assert "ada" not in feedback and "solution" not in feedback


def test_files_with_no_row_are_named(graded):
    assert "given no row: README.md, course.py, plots.py." in graded.err


def test_what_cannot_be_marked_and_which_copy_was_marked_are_told(workspace):
    files = {
        "solution.py": RIGHT + "def lstm_step(x, h, U): return np.tanh(x + h @ U) ** 2",
        "class/a/one.py": WRONG,
        "class/a/two.py": RIGHT,
    }
    checked = workspace.write(files | {"class/b.py": RIGHT}).check("class", "--like", "solution.py")
    assert "lstm_step is not marked in any submission" in checked.err
    assert "Taken from one.py; it is also in two.py." in checked.out


def test_feedback_replaces_only_feedback_and_is_never_a_submission(workspace):
    workspace.write({"solution.py": RIGHT, "class/a.py": RIGHT, "class/bo/cell.py": RIGHT, "notes/bo.txt": "My notes"})
    for folder, status in (("class/notes", 0), ("class/notes", 0), ("notes", 2), ("elsewhere", 0)):
        checked = workspace.check("class", "--like", "solution.py", "--feedback", folder)
        assert (checked.status, list(checked.verdicts)) == (status, ["class/a.py", "class/bo"])
    assert workspace.read("notes/bo.txt") == "My notes"


def test_the_solution_must_pass(workspace, refusal):
    workspace.write({"solution.py": STUB, "class/a.py": RIGHT})
    assert "The solution must pass" in refusal("check", "class", "--like", "solution.py")


def test_a_plain_folder_lists_cells_and_passes_over_support_files(workspace):
    files = {"a.py": "import course\n" + RIGHT, "deep/b.py": STUB, "c.py": "x = 1", "course.py": COURSE}
    files |= {"__init__.py": "", "test_a.py": "x = 1", ".hidden/d.py": STUB, "venv/e.py": STUB}
    workspace.write({f"src/{name}": content for name, content in files.items()} | {"none/notes.txt": ""})
    verdicts = {"src/a.py": "pass", "src/c.py": "error", "src/deep/b.py": "unfinished", "none": "error"}
    assert workspace.check("src", "none").verdicts == verdicts
