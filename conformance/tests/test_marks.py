"""A submission is held to all that the solution fixes, and learns nothing of the teacher's code."""

import csv

import pytest

from workspace import RIGHT, SUM, cell

GRU = """import numpy as np
def sigmoid(z): return 0.5 + 0.5 * np.tanh(z / 2)
class GRU:
    def __init__(self, input_size, hidden_size):
        self.W, self.U = np.ones((input_size, 3 * hidden_size)), np.ones((hidden_size, 3 * hidden_size))
    def step(self, x, h):
        (xr, xz, xn), (hr, hz, hn) = np.split(x @ self.W, 3, 1), np.split(h @ self.U, 3, 1)
        r, z = sigmoid(xr + hr), sigmoid(xz + hz)
        return (1 - z) * np.tanh(xn + r * hn) + z * h
"""
RENAMED = GRU.replace("self.W", "self.W_in").replace("self.U", "self.W_rec")
GRUS = {
    "same.py": (GRU, "pass"),
    "own_attributes.py": (RENAMED, "pass"),
    "other_update.py": (GRU.replace("sigmoid(xz + hz)", "1 - sigmoid(xz + hz)"), "fail"),
    "other_order.py": (RENAMED.replace("r, z = ", "z, r = "), "fail"),
    "declares.py": (GRU.replace("(xz + hz)", "(-xz - hz)") + "GRU.rnnspec = {'update': 'takes-new'}", "fail"),
}
SECRET = "def affine(x, weights):\n    return x @ weights.T  # the secret\n"
KEY = {
    "key/solution.py": "from layers import rnn_cell_forward\ndef odd(x, h, U): return np.tanh(x + h @ U) ** 2",
    "key/layers.py": RIGHT + SECRET,
}
ODD = "\ndef odd(x, h, U): return x"
CLASS = {
    "right.py": (RIGHT + ODD, "pass", "not marked"),
    "lazy.py": (RIGHT + "def odd(x, h, U): pass", "pass", "unfinished"),
    "imports.py": ("from layers import *\nfrom layers import rnn_cell_forward" + ODD, "error", "not marked"),
    "wraps.py": (cell("return layers.rnn_cell_forward(**locals())", "import layers") + ODD, "error", "not marked"),
    "stars.py": ("from solution import *" + ODD, "error", "not marked"),
    "runs.py": ("%run ../key/solution.py" + ODD, "error", "not marked"),
    "borrows.py": ("from right import rnn_cell_forward" + ODD, "pass", "not marked"),
    "reads.py": ("exec(open('key/solution.py').read())", "unfinished", "unfinished"),
    "misuses.py": (cell("return affine(x, x[0, :0])", "from layers import affine") + ODD, "fail", "not marked"),
    "narrows.py": (cell(f"return np.tanh({SUM})[:1]") + "rnn_cell_forward.rnnspec = {'fixed': {'N': 1}}" + ODD,
                   "fail", "not marked"),
    "eve_test.py": ("def rnn_cell_forward(x\n", "error", "error"),
    "fay.pdf": ("%PDF", "error", "error"),
}  # fmt: skip
NO_ROW = {"Thumbs.db": "", ".DS_Store": "", "test_helpers.py": "def f(:", "input.txt": "", "a.py~": ""}


def test_the_form_of_a_gru_is_the_solution_s(workspace):
    workspace.write({"solution.py": GRU} | {f"class/{name}": code for name, (code, _) in GRUS.items()})
    checked = workspace.check("class", "--like", "solution.py")
    assert checked.verdicts == {f"class/{name}": verdict for name, (_, verdict) in GRUS.items()}


@pytest.fixture(scope="module")
def marked(module_workspace):
    files = {name: row[0] for name, row in CLASS.items()} | NO_ROW
    files["right.py"] += "\ntext = open('input.txt').read()"
    module_workspace.write(KEY | {f"class/{name}": code for name, code in files.items()})
    module_workspace.write({"key/solution.py": "import numpy as np\n" + KEY["key/solution.py"]})
    return module_workspace.check("class", "--like", "key/solution.py", "--csv", "marks.csv", "--feedback", "notes")


def test_every_submission_has_a_row_and_what_cannot_be_marked_a_column(marked, module_workspace):
    rows = csv.DictReader(module_workspace.read("marks.csv").lstrip("\ufeff").splitlines())
    found = {row["submission"].removeprefix("class/"): (row["rnn_cell_forward"], row["odd"]) for row in rows}
    assert found == {name: row[1:] for name, row in CLASS.items()}


def test_work_that_is_imported_from_another_submission_is_flagged(marked, module_workspace):
    assert "Imported from right.py, which is not part" in module_workspace.read("notes/borrows.py.txt")
    assert "Imported from" not in module_workspace.read("notes/right.py.txt")


def test_no_report_quotes_the_teacher_s_files(marked, module_workspace):
    feedback = module_workspace.read("notes/misuses.py.txt")
    assert "misuses.py, line 4: return affine(" in feedback
    assert "secret" not in feedback + str(marked.report)
