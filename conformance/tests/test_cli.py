"""The commands, their exit statuses, and what they print where."""

import os
import pty
import subprocess
import sys
import time
from contextlib import suppress

import pytest

import rnnspec
from rnnspec.loading import registry
from rnnspec.standard import pages
from rnnspec.standard.starters import starter
from rnnspec.views import delivery
from workspace import RIGHT, RNNSPEC, STUB, WRONG, cell

FILES = {"right.py": RIGHT, "wrong.py": WRONG, "stub.py": STUB, "empty.py": ""}


@pytest.mark.parametrize(
    ("targets", "status"),
    [("wrong.py", 1), ("stub.py", 1), ("right.py empty.py", 2), ("wrong.py empty.py", 1), ("right.py:other", 2)],
)
def test_exit_status(workspace, targets, status):
    assert workspace.write(FILES).check(*targets.split()).status == status


def test_success_is_short_and_plain_and_leaves_nothing_behind(workspace):
    workspace.write({"right.py": RIGHT.replace("np.tanh", "tanh") + "from maths import tanh\n"})
    before = workspace.write({"maths.py": "from numpy import tanh"}).files()
    checked = workspace.check("right.py")
    cases = checked["right.py"]["cases"]
    assert (checked.status, checked.err) == (0, "")
    heading, *rest = checked.out.splitlines()
    assert heading == f"PASS  right.py:rnn_cell_forward   two-bias-cell   float64   {cases:,} cases"
    uncovered = "; ".join(checked["right.py"]["uncovered"])
    assert rest == ([f"  Not covered: {uncovered}."] if uncovered else [])
    assert workspace.files() == before
    assert not list(workspace.temporary.iterdir())


def test_a_check_in_process_leaves_nothing_behind(workspace):
    workspace.write({"script.py": f"{WRONG}\nimport rnnspec\nprint(rnnspec.check(rnn_cell_forward, profile='quick'))"})
    assert workspace.run([sys.executable, "script.py"]).out.startswith("FAIL  rnn_cell_forward")
    assert workspace.files() == ["script.py"]


def test_the_supervising_process_imports_nothing_heavy(workspace):
    script = "import sys; from rnnspec.views.cli import main; main(['check', 'stub.py']); print(*sys.modules)"
    imported = set(workspace.write(FILES).run([sys.executable, "-c", script]).out.split())
    assert "UNFINISHED" in imported
    assert not imported & {"numpy", "hypothesis", "torch", "pytest", "ml_dtypes"}


def on_terminal(workspace, *words, env=None):
    screen, line = pty.openpty()
    shown = b""
    with workspace.start([*RNNSPEC, "check", *words], env=env, stdout=line, stderr=line):
        os.close(line)
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    return shown.decode()


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(workspace, env, coloured):
    shown = on_terminal(workspace.write(FILES), "empty.py", env=env)
    assert "ERROR" in shown
    assert ("\x1b" in shown) == coloured


@pytest.mark.slow
def test_progress_shows_on_a_terminal_only_and_is_wiped(workspace):
    workspace.write({"slow.py": cell("return pause", "import time\npause = time.sleep(1.5)")})
    progress, _, _ = on_terminal(workspace, "slow.py").partition("UNFINISHED")
    *lines, wiped, _ = progress.split("\r")
    assert any(" s  slow.py: " in line for line in lines)
    assert wiped.isspace()
    assert workspace.check("slow.py").err == ""


def test_a_terminal_without_a_size_gets_no_progress(monkeypatch, capfd):
    """Such is NUL, on Windows."""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with delivery.progress() as show:
        monkeypatch.setattr(time, "monotonic", lambda: float("inf"))
        show(0, 1, "cell.py")
    assert capfd.readouterr().err == ""


def test_a_closed_pipe_gives_no_traceback(workspace):
    reader, writer = os.pipe()
    os.close(reader)
    assert workspace.rnnspec("list", stdout=writer).err == ""
    os.close(writer)


def test_a_terminal_without_unicode_still_gets_the_report(workspace):
    checked = workspace.write({"é.py": WRONG}).check("é.py", env={"PYTHONIOENCODING": "ascii"})
    assert (checked.status, checked.err) == (1, "")
    assert checked.out.startswith("FAIL  \\xe9.py")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("check", "Nothing to check"),
        ("check a.py --variant gru", "Did you mean 'gru-cell'?"),
        ("check a.py --dtype float", "Unknown dtype"),
        ("check a.py --profile quik", "Did you mean 'quick'?"),
        ("check a.py --require length", "Did you mean 'lengths'?"),
        ("check a.py --seed -1", "0 or more"),
        ("check a.py --timeout nan", "positive number"),
        ("check a.py --activation-error 0.5", "from 0 to 0.05"),
        ("check a.py --workers 0", "1 or more"),
        ("check a.py --json b.py", "would overwrite b.py"),
        ("check a.py --json same --junit ./same", "same file name"),
        ("check a.py --json Out --junit out", "differ only in case"),
        ("check a.py --gradescope results.json", "needs --like"),
        ("check a.py --like b.py --points step=-1", "a number from 0"),
        ("explain sum-before-tan", "Did you mean 'sum-before-tanh'?"),
        ("new lstm", "Did you mean 'lstm-cell'?"),
    ],
)
def test_bad_usage(refusal, words, message):
    assert message in refusal(*words.split())


def test_list_explain_and_version(workspace):
    listed = workspace.rnnspec("list").out.replace(",", " ").split()
    assert {*pages.variants(), *pages.rules(), *registry.registered()} <= set(listed)
    explained = workspace.rnnspec("explain", "sum-before-tanh").out
    assert "MUST" in explained and "two-bias-cell" in explained
    assert workspace.rnnspec("--version").out.startswith("rnnspec 0.")
    assert workspace.rnnspec(stderr=subprocess.STDOUT).status == 2


@pytest.mark.parametrize("variant", pages.variants())
def test_a_starter_is_recognised_and_unfinished(variant):
    exec(starter(variant), {}, defined := {})
    (result,) = rnnspec.check(*defined.values(), profile="quick").results
    assert (result.variant, result.verdict) == (variant, "unfinished")


def test_new_prints_a_file_to_check(workspace):
    workspace.write({"mine.py": workspace.rnnspec("new", "gru-cell").out})
    assert workspace.check("mine.py").out.startswith("UNFINISHED  mine.py:gru_cell   gru-cell")


def test_the_snippet_reproduces_the_failure_until_it_is_mended(workspace):
    rule = workspace.write({"my work/a cell.py": WRONG}).check("my work/a cell.py").report["results"][0]["rules"][0]
    words = [sys.executable, "-B", "-c", rule["counterexample"]["snippet"]]
    assert "AssertionError" in workspace.run(words).err
    assert workspace.write({"my work/a cell.py": RIGHT}).run(words).status == 0
