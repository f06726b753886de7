"""The examples in the README and the manual work. Those that the site runs as it builds are covered by test_site."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
ELSEWHERE = (
    "bash .ci/run",
    "mkdocs build",
    "rnnspec matrix",
    "python examples/surnames.py",
    "python conformance/bench",
)
"""Too slow to run twice: these are CI itself, the benchmarks, and what other tests run at a smaller size."""
FAILING = ("examples/course/submissions", "onnx-reference")


def blocks(page):
    return re.findall(r"^```(sh|python|toml|console)\n(.*?)^```", page.read_text(), re.M | re.S)


def run(command, folder, status=0):
    ran = subprocess.run(command, shell=True, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert ran.returncode == status, f"{command}\n{ran.stdout}{ran.stderr}"
    return ran.stdout


@pytest.fixture
def clone(tmp_path):
    ignored = shutil.ignore_patterns(".*", "site", "build", "__pycache__", "*.egg-info")
    return shutil.copytree(ROOT, tmp_path / "clone", ignore=ignored)


def shell(line, clone):
    if extras := re.fullmatch(r'pip install "\.\[(.*)\]"', line):
        assert set(extras[1].split(",")) <= set(metadata.metadata("rnnspec").get_all("Provides-Extra"))
    elif line.startswith(ELSEWHERE):
        assert all((ROOT / word).exists() for word in line.split()[1:2] if "/" in word)
    else:
        run(line, clone, status=int(any(target in line for target in FAILING)))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_page_s_examples(page, clone):
    for language, text in blocks(page):
        if language == "sh":
            for line in text.splitlines():
                shell(line, clone)
        elif language == "python":
            (clone / "test_example.py").write_text(text)
            run("pytest test_example.py" if "rnnspec.suite" in text else "python test_example.py", clone)
        elif language == "toml":
            assert "rnnspec" in tomllib.loads(text)["tool"]
            (clone / "pyproject.toml").write_text(text)
            assert "KNOWN" in run("rnnspec check", clone)
        else:
            command, shown = text.removeprefix("$ ").split("\n", 1)
            assert run(command, clone, status=1).startswith(shown)
    if page.name == "README.md":
        # Its first command installed a wheel with no extras.
        assert "PASS" in run("clone/.venv/bin/rnnspec check numpy:gru_cell --profile quick", clone.parent)
        assert '".[torch]"' in run("clone/.venv/bin/rnnspec check torch", clone.parent, status=2)


def test_the_learner_s_notebook():
    notebook = NotebookClient(nbformat.read(ROOT / "docs" / "first-cell.ipynb", 4)).execute()
    shown = [output.data["text/plain"].split()[0] for cell in notebook.cells for output in cell.get("outputs", ())]
    assert shown == ["FAIL", "PASS", "UNFINISHED"]
