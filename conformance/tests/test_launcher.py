"""Workers that are forked from one launcher share nothing, and a submission is held to the solution's pace."""

import pytest

from rnnspec.judging.settings import Settings
from rnnspec.running.checking import check_targets
from rnnspec.running.jobs import Job
from rnnspec.running.libraries import libraries_of
from rnnspec.running.supervisor import Supervisor
from workspace import RIGHT, SUM, WRONG, cell, notebook

ABOVE = "import builtins, gc, linecache, os, signal, sys, time\nimport numpy as np\n"
ANSWER = f"return np.tanh({SUM})"
SPOILS = ABOVE + "np.tanh = np.sin\nbuiltins.left = os.environ['LEFT'] = 'by a classmate'\n"
LOOKS = """
assert not hasattr(builtins, 'left') and 'LEFT' not in os.environ
assert not [name for name in (*sys.modules, *linecache.cache) if name.endswith(('solution', 'solution.py', 'spoils'))]
assert sys.stdin.read() == ''
"""
ONCE = "if not hasattr(np, 'was_slow'):\n    np.was_slow = True\n    {}\n" + ANSWER
LOOPS = """
def product(rows, weights):
    return np.array([[sum(a * b for a, b in zip(row, unit)) for unit in weights] for row in rows])
"""


def marked(workspace, submissions, *words, **how):
    workspace.write({"solution.py": RIGHT} | {f"class/{name}": code for name, code in submissions.items()})
    return workspace.check("class", "--like", "solution.py", *words, **how)


def message(result):
    return result["rules"][0]["counterexample"]["message"]


def test_forked_workers_give_the_results_of_new_pythons(workspace):
    submissions = {"a_spoils.py": cell(above=SPOILS), "b_looks.py": cell(LOOKS + ANSWER, ABOVE), "c_wrong.py": WRONG}
    forked = marked(workspace, submissions, "--workers", "1")
    assert list(forked.verdicts.values()) == ["fail", "pass", "fail"]
    assert marked(workspace, submissions, env={"RNNSPEC_FORK": "0"}).report == forked.report


def test_what_a_job_forks_ends_with_that_job(workspace):
    orphan = "if not os.fork():\n    os.setsid()\n    time.sleep(600)\n"
    counts = """
import psutil
forked = [each for each in psutil.process_iter(['cmdline']) if each.info['cmdline'] == psutil.Process().cmdline()]
alone = {each.pid for each in forked} == {os.getpid(), os.getppid()}
"""
    workspace.write(
        {"forks.py": cell(above=ABOVE + orphan), "next.py": cell(f"assert alone\n{ANSWER}", ABOVE + counts)}
    )
    assert workspace.check("forks.py", "next.py", "--workers", "1").verdicts == {"forks.py": "pass", "next.py": "pass"}


def test_the_loss_of_the_launcher_costs_no_other_job(workspace):
    workspace.write({"kills.py": cell("os.kill(os.getppid(), signal.SIGKILL)", ABOVE), "right.py": RIGHT})
    checked = workspace.check("kills.py", "right.py", "--workers", "1")
    assert checked.verdicts == {"kills.py": "error", "right.py": "pass"}
    assert "the process that starts it has ended" in checked["kills.py"]["message"]
    assert not list(workspace.temporary.iterdir())


@pytest.mark.parametrize(
    ("name", "code", "libraries"),
    [
        ("a.py", "import math, torch.nn as nn", ["torch"]),
        ("a.py", "x = 1\r\nfrom torch import nn", ["torch"]),
        ("a.py", "# import torch\nimport torchless\ndef f():\n    import torch\nprint('%d' % 1)", []),
        ("a.ipynb", notebook("x = 1\nimport torch"), ["torch"]),
        ("a.ipynb", notebook("%matplotlib inline"), ["IPython"]),
    ],
)
def test_a_launcher_imports_only_what_the_job_would(workspace, name, code, libraries):
    workspace.write({name: code})
    found = libraries_of(Job(name, "file", (str(workspace.folder / name),)))
    assert [each.partition(".")[0] for each in found] == libraries


def test_progress_names_the_symbol_and_the_rule(workspace):
    workspace.write({"a.py": cell(f"if len(bias_ih) == 257:\n    time.sleep(0.2)\n{ANSWER}", ABOVE)})
    shown = set()
    settings = Settings(profile="quick", rules=("any-size",))
    with Supervisor(settings, lambda done, total, doing: shown.add(doing), workspace.folder) as supervisor:
        check_targets(supervisor, ["a.py"])
    assert "a.py: checking rnn_cell_forward, rule any-size" in shown


def test_a_submission_that_hangs_is_stopped_at_the_solutions_pace(workspace):
    checked = marked(workspace, {"spins.py": cell("while True: pass"), "sleeps.py": cell("time.sleep(600)", ABOVE)})
    assert ["far longer than any" in message(each) for each in checked.report["results"]] == [True, True]


@pytest.mark.slow
def test_slow_code_that_is_right_is_not_stopped(workspace):
    in_loops = "return np.tanh(product(x, weight_ih) + bias_ih + product(h_prev, weight_hh) + bias_hh)"
    # A process that is stopped gets no processor time, as on a busy machine.
    is_kept_waiting = "os.system(f'kill -STOP {os.getpid()}; sleep 5; kill -CONT {os.getpid()}')"
    submissions = {
        "loops.py": cell(in_loops, ABOVE + LOOPS),
        "waits.py": cell(ONCE.format(is_kept_waiting), ABOVE),
        "imports.py": cell(ONCE.format("import colorsys; time.sleep(5)"), ABOVE),
        "loads.py": cell(f"return one * np.tanh({SUM})", ABOVE + "one = time.sleep(5) or 1"),
    }
    assert set(marked(workspace, submissions, "--workers", "4").verdicts.values()) == {"pass"}


@pytest.mark.slow
def test_a_chosen_timeout_takes_the_place_of_the_solutions_pace(workspace):
    submissions = {"naps.py": cell(ONCE.format("time.sleep(5)"), ABOVE)}
    assert marked(workspace, submissions).verdicts == {"class/naps.py": "fail"}
    assert marked(workspace, submissions, "--timeout", "30").verdicts == {"class/naps.py": "pass"}


@pytest.mark.slow
def test_torch_is_imported_only_for_those_that_import_it(workspace):
    with_torch = cell(f"return torch.tanh(torch.as_tensor({SUM}))", "import torch")
    submissions = {"a.py": with_torch, "b.py": cell(f"assert 'torch' not in sys.modules\n{ANSWER}", ABOVE)}
    forked = marked(workspace, submissions)
    assert set(forked.verdicts.values()) == {"pass"}
    assert marked(workspace, submissions, env={"RNNSPEC_FORK": "0"}).report == forked.report
