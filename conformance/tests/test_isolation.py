"""Code that misbehaves gets its own result, stops nothing else and leaves nothing behind."""

import os
import signal
import zlib

import psutil
import pytest

import rnnspec
from rnnspec.running import vigil
from workspace import RIGHT, RNNSPEC, SUM, cell, until

ABOVE = "import ctypes, os, subprocess, sys, threading, time\nimport numpy as np\n"
SPAWN = """
sleep = ["sleep", os.environ["NAP"]]
children = [subprocess.Popen(sleep, start_new_session=True), subprocess.Popen(sleep, env={"PATH": os.environ["PATH"]})]
"""
FAILING = {
    "hangs.py": ("time.sleep(600)", "It hangs: no result came within 2 seconds"),
    "prints.py": ("while True:\n    print('x' * 999)\n    os.write(2, b'y')\n    time.sleep(1e-4)", "It hangs"),
    "spawns.py": (SPAWN + "time.sleep(600)", "It hangs"),
    "exits.py": ("sys.exit(0)", "It exits the program"),
    "cancels.py": ("raise GeneratorExit", "It raises GeneratorExit"),
    "vanishes.py": ("os._exit(0)", "the process ended with status 0"),
    "segfaults.py": ("ctypes.string_at(0)", "the process ended with status -11"),
    "segfaults_when_wide.py": (f"return ctypes.string_at(0) if len(bias_ih) > 20 else np.tanh({SUM})", "status -11"),
    "reads.py": ("return input()", "EOFError"),
    "allocates.py": ("return np.ones(2**58)", "It runs out of memory"),
    "recurses.py": ("return rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh)", "RecursionError"),
}
OTHERS = {
    "right.py": RIGHT,
    "untidy.py": cell(
        f"print(thread)\nos.chdir('..')\nreturn np.tanh({SUM})",
        ABOVE + "thread = threading.Thread(target=time.sleep, args=[600])\nthread.start()",
    ),
    "dies_loading.py": cell("return table", ABOVE + "table = os._exit(3)"),
    "two.py": ABOVE + "def gru_cell(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):\n    os._exit(1)\n" + RIGHT,
}


def nap(workspace):
    """A time to sleep that no other test uses."""
    return {"NAP": f"600.{zlib.crc32(bytes(workspace.folder))}"}


def alive(workspace):
    """The workers of this workspace, and the programs that SPAWN starts in it."""
    signs = (str(workspace.temporary), nap(workspace)["NAP"])
    commands = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]
    return [command for command in commands if any(sign in command for sign in signs)]


@pytest.fixture(scope="module")
def checked(module_workspace):
    files = {name: cell(body, ABOVE) for name, (body, _) in FAILING.items()} | OTHERS
    return module_workspace.write(files).check(*files, "--timeout", "2", "--workers", "3", env=nap(module_workspace))


@pytest.mark.parametrize("name", FAILING)
def test_it_fails_and_says_how(checked, name):
    assert checked[name]["verdict"] == "fail"
    assert FAILING[name][1] in checked[name]["rules"][0]["counterexample"]["message"]


def test_the_others_are_still_checked(checked):
    assert (checked.status, checked.err) == (1, "")
    assert checked["right.py"]["verdict"] == checked["untidy.py"]["verdict"] == "pass"
    two = {each["symbol"]: each["verdict"] for each in checked.report["results"] if each["target"] == "two.py"}
    assert two == {"gru_cell": "fail", "rnn_cell_forward": "pass"}


def test_dying_while_loading_names_the_line(checked):
    assert checked["dies_loading.py"]["verdict"] == "error"
    assert "dies_loading.py, line 3" in checked["dies_loading.py"]["message"]


def test_nothing_is_left(checked, module_workspace):
    assert until(lambda: not alive(module_workspace))
    assert not list(module_workspace.temporary.iterdir())


def test_memory_that_keeps_growing_is_stopped(workspace, monkeypatch):
    monkeypatch.setattr(vigil, "MEMORY", 2**28)
    workspace.write({"grows.py": cell("kept = [np.ones(2**20) for _ in range(48)]\ntime.sleep(600)", ABOVE)})
    (result,) = rnnspec.check(workspace.folder / "grows.py", profile="quick").results
    assert result.verdict == "fail"
    assert "It runs out of memory" in result.broken[0].counterexample.message


@pytest.mark.parametrize(
    ("send", "number", "status", "stuck"),
    [
        (os.killpg, signal.SIGINT, 130, "time.sleep(600)"),
        (os.kill, signal.SIGTERM, 143, "ctypes.PyDLL(None).sleep(600)"),
        (os.kill, signal.SIGKILL, -9, "ctypes.PyDLL(None).sleep(600)"),
        (os.killpg, signal.SIGKILL, -9, "time.sleep(600)"),
    ],
    ids=["ctrl-c", "terminated", "killed", "all killed"],
)
def test_stopping_the_parent_stops_everything(workspace, send, number, status, stuck):
    workspace.write({"first.py": cell(SPAWN + stuck, ABOVE), "second.py": cell("open('second ran', 'w')")})
    words = [*RNNSPEC, "check", "first.py", "second.py", "--workers", "1", "--timeout", "600", "--json", "report.json"]

    def as_a_shell_would():
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with workspace.start(words, env=nap(workspace), preexec_fn=as_a_shell_would) as parent:
        assert until(lambda: sum(each.startswith("sleep") for each in alive(workspace)) == 2)
        send(parent.pid, number)
        assert (*parent.communicate(), parent.returncode) == ("", "", status)
    assert until(lambda: not alive(workspace))
    assert not list(workspace.temporary.iterdir())
    assert workspace.files() == ["first.py", "second.py"]
