"""`rnnspec.check` in a real kernel."""

import nbformat
import pytest
from nbclient import NotebookClient

from workspace import RIGHT, SUM, WRONG, cell

CHECK = "rnnspec.check(rnn_cell_forward, profile='quick')"
CELLS = {
    "import": "import rnnspec",
    "right": cell(f"print(x)\nnp.exp(x + 1e4)\nreturn np.tanh({SUM})") + CHECK,
    "wrong": WRONG + CHECK,
    "raises": cell("raise ValueError('<img src=x>')") + CHECK,
    "exits": cell("raise SystemExit") + CHECK,
    "file": "rnnspec.check('cell.py', profile='quick')",
    "afterwards": "print('still printing')",
}


@pytest.fixture(scope="module")
def outputs(module_workspace):
    module_workspace.write({"cell.py": RIGHT})
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    environment = module_workspace.environment | {"IPYTHONDIR": str(module_workspace.temporary)}
    NotebookClient(book, kernel_name="python3").execute(cwd=module_workspace.folder, env=environment)
    return {name: each.outputs for name, each in zip(CELLS, book.cells)}


@pytest.mark.parametrize(
    ("name", "verdict"), {"right": "PASS", "wrong": "FAIL", "raises": "FAIL", "exits": "FAIL", "file": "PASS"}.items()
)
def test_the_report_is_the_cell_s_only_output(outputs, name, verdict):
    (output,) = outputs[name]
    assert output.data["text/plain"].startswith(verdict)
    assert f">{verdict}</b>" in output.data["text/html"]


def test_a_failure_shows_its_cause_and_folds_the_snippet(outputs):
    cause, _, snippet = outputs["wrong"][0].data["text/html"].partition("<details>")
    assert "<p><b>" in cause and "bias_hh" in cause and "expected" in cause
    assert "result = rnn_cell_forward(" in snippet


def test_an_exception_shows_the_learner_s_line_as_text(outputs):
    page = outputs["raises"][0].data["text/html"]
    assert "line 4: raise ValueError(" in page
    assert "<img" not in page


def test_the_kernel_and_its_folder_are_left_as_they_were(outputs, module_workspace):
    assert outputs["afterwards"][0].text == "still printing\n"
    assert module_workspace.files() == ["cell.py"]
