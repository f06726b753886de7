"""Checked code changes none of the user's files and opens no connection, yet code that uses files still passes."""

import logging
import multiprocessing
import os
import random
import shutil
import socket
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

import rnnspec
from rnnspec.loading import landlock
from rnnspec.loading.guard import Guard, guarding, vouching
from rnnspec.loading.shadow import COPIED_BYTES, Shadow
from workspace import SUM, Workspace, cell, notebook

ABOVE = """import ctypes, logging, os, pathlib, shutil, socket, sqlite3, subprocess, tempfile
import numpy as np
HERE = pathlib.Path(__file__).parent
done = []
"""
KEPT = {"weights.npz": "a day of training", "runs/first.log": "epoch 1", "large.pt": "x" * (COPIED_BYTES + 1)}
KEPT |= {"scale.txt": "1.0", "train.log": "old"}
ONCE = {
    "overwrites": "np.savez('weights.npz', W=x); np.save(HERE / 'new.npy', x); np.savetxt(HERE / 'scale.txt', x)",
    "logs": "logging.basicConfig(filename=HERE / 'train.log'); logging.error('a'); open('runs/first.log', 'a').close()",
    "empties": "shutil.rmtree(HERE / 'runs'); os.makedirs('runs'); assert not os.listdir('runs')",
    "renames": "os.replace('large.pt', HERE / 'runs/last.pt'); assert os.path.getsize('runs/last.pt') > 999",
    "deletes": "[each.unlink() for each in HERE.glob('**/*.log')]; assert not os.path.exists('train.log')",
    "edits_large": "np.memmap('large.pt', mode='r+')[:] = 0; os.truncate('large.pt', 0); os.chmod('large.pt', 0)",
    "moves_in": "file, name = tempfile.mkstemp(); shutil.move(name, HERE / 'weights.npz')",
    "climbs": "os.chdir(HERE / 'runs'); open('../weights.npz', 'w').close(); open('first.log', 'w').close()",
    "saves": "import torch; [torch.save(x, path) for path in ('large.pt', HERE / 'large.pt', HERE / 'runs/new.pt')]",
    "reads": "assert np.loadtxt('scale.txt') == 1 == float((HERE / 'scale.txt').read_text()); open('large.pt').read()",
    "uses_sqlite": "sqlite3.connect('runs/log.db').execute('create table steps (loss)')",
}
AROUND_PYTHON = {
    "shell": "os.system(f'rm -rf runs/* {HERE}/runs; echo > large.pt')",
    "c": "ctypes.CDLL(None).creat(bytes(HERE / 'weights.npz'), 0o666); ctypes.CDLL(None).creat(b'large.pt', 0o666)",
    "program_reads": "assert len(subprocess.check_output(['cat', 'large.pt', 'runs/first.log'])) > 999",
}
WITHOUT_LANDLOCK = "from rnnspec.loading import landlock\nlandlock.version = lambda: 0"


def doing(action, above=ABOVE):
    return cell(f"if not done:\n    done.append(1)\n    {action}\nreturn np.tanh({SUM})", above)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mode) for path in files}


@pytest.fixture(scope="module", params=["with Landlock", "without"])
def outcome(request, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("guard"))
    actions = ONCE | AROUND_PYTHON if request.param == "with Landlock" and landlock.version() else ONCE
    workspace.write(KEPT | {f"{name}.py": doing(action) for name, action in actions.items()})
    workspace.write({"site/sitecustomize.py": WITHOUT_LANDLOCK if request.param == "without" else ""})
    before = contents(workspace.folder)
    env = {"PYTHONPATH": str(workspace.folder / "site"), "PYTHONDONTWRITEBYTECODE": "1"}
    checked = workspace.check(*(f"{name}.py" for name in actions), env=env)
    return checked, before, workspace


def test_the_user_s_files_stay_as_they_were(outcome):
    _, before, workspace = outcome
    assert contents(workspace.folder) == before
    assert not list(workspace.temporary.iterdir())


def test_right_code_that_uses_files_passes(outcome):
    assert set(outcome[0].verdicts.values()) == {"pass"}, outcome[0].out


@pytest.mark.parametrize("name", sorted(ONCE.keys() - {"logs"}))
def test_nor_does_a_check_in_the_user_s_own_process_change_them(workspace, monkeypatch, name):
    monkeypatch.chdir(workspace.write(KEPT).folder)
    before, names = contents(workspace.folder), {"__file__": str(workspace.folder / "cell.py")}
    exec(doing(ONCE[name]), names)
    assert rnnspec.check(names["rnn_cell_forward"], profile="quick")
    assert contents(workspace.folder) == before
    assert Path.cwd() == workspace.folder


@pytest.fixture
def guarded(workspace, monkeypatch):
    """The layer alone, as it is in the user's own process."""
    monkeypatch.chdir(workspace.write(KEPT).folder)
    with closing(sqlite3.connect("log.db")) as database, database:
        database.execute("create table steps as select 1 as loss")
    before = contents(workspace.folder), workspace.files()
    with guarding(Guard(Shadow(workspace.temporary, links=False))):
        yield workspace.folder
    assert (contents(workspace.folder), workspace.files()) == before


@pytest.mark.parametrize("address", ["log.db", "{}/log.db", "file:{}/log.db?mode=rw"])
def test_a_database_changes_only_in_the_layer(guarded, address):
    with closing(sqlite3.connect(address.format(guarded), uri=address.startswith("file:"))) as database, database:
        database.execute("insert into steps values (2)")
    with closing(sqlite3.dbapi2.connect(database=guarded / "log.db")) as database:
        assert database.execute("select loss from steps").fetchall() == [(1,), (2,)]
    with pytest.raises(PermissionError, match="rnnspec does not let"):
        sqlite3.Connection(guarded / "log.db")


def test_a_link_leads_to_the_layer(guarded):
    os.symlink("runs", "new")
    os.replace("new", "latest")
    Path("latest/first.log").write_text("epoch 2")
    assert (os.readlink("latest"), os.listdir("latest")) == ("runs", ["first.log"])
    os.link("latest/first.log", "best.log")
    os.remove("latest")
    assert Path("runs/first.log").read_text() == Path("best.log").read_text() == "epoch 2"
    assert not os.path.lexists("latest")


def test_libraries_read_what_was_just_written(guarded):
    np.savetxt("scale.txt", [2])
    shutil.copy2("scale.txt", "runs")
    with tarfile.open("runs.tar.bz2", "w:bz2") as archive:
        archive.add("runs")
    with tarfile.open("runs.tar.bz2") as archive:
        assert float(archive.extractfile("runs/scale.txt").read()) == 2
    assert np.loadtxt("scale.txt") == np.genfromtxt("runs/scale.txt") == 2


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_is_saved_in_the_layer(guarded):
    scripted = torch.jit.script(torch.nn.Tanh())
    torch.jit.save(scripted, guarded / "large.pt")
    scripted.save("weights.npz")
    assert torch.jit.load("large.pt").original_name == torch.jit.load("weights.npz").original_name == "Tanh"


def test_a_demo_cannot_leave_the_layer_in_a_new_python(guarded):
    process = multiprocessing.get_context("spawn").Process(target=Path.unlink, args=[guarded / "train.log"])
    with vouching(False), pytest.raises(PermissionError, match="starts none for this code"):
        process.start()


def test_the_user_s_logs_get_nothing_from_a_check_and_work_after_it(tmp_path):
    log = logging.Logger("training")
    log.addHandler(logging.FileHandler(tmp_path / "open.log"))
    opens_late = f"if len(log.handlers) == 1: log.addHandler(logging.FileHandler({str(tmp_path / 'late.log')!r}))"
    code = cell(f"{opens_late}\nlog.error('a step')\nreturn np.tanh({SUM})", "import logging, numpy as np")
    exec(code, names := {"log": log})
    assert rnnspec.check(names["rnn_cell_forward"], profile="quick")
    log.error("afterwards")
    for handler in log.handlers:
        handler.close()
    assert (tmp_path / "open.log").read_text() == (tmp_path / "late.log").read_text() == "afterwards\n"


def test_a_check_leaves_the_user_s_process_as_it_was(tmp_path):
    def state():
        functions = (open, os.stat, os.rename, shutil.rmtree, np.savetxt, tempfile.gettempdir(), list(sys.meta_path))
        return functions, random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = state()
    assert rnnspec.check(torch.nn.GRUCell, profile="quick")
    assert state() == before
    logging.FileHandler(tmp_path / "mine.log").close()
    assert (tmp_path / "mine.log").exists()


def test_what_goes_round_the_stand_ins_is_refused(workspace):
    real_open, real_remove, real_link = open, os.remove, os.link
    kept = workspace.write(KEPT).folder / "weights.npz"
    with guarding(Guard(shadow := Shadow(workspace.temporary, links=False))):
        (shadow.temporary / "link").symlink_to(kept)
        attempts = [
            lambda: real_open(kept, "w"),
            lambda: real_remove(kept),
            lambda: real_link(kept, shadow.temporary / "hard link"),
            lambda: (shadow.temporary / "link").write_text(""),
        ]
        for attempt in attempts:
            with pytest.raises(PermissionError, match="rnnspec does not let"):
                attempt()
    assert kept.read_text() == KEPT["weights.npz"]


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setblocking(False)
        yield listening


def test_no_connection_is_opened_and_no_shell_escape_runs(workspace, server):
    address = server.getsockname()
    program = f"subprocess.run([{sys.executable!r}, '-c', \"import socket; socket.create_connection({address})\"])"
    files = {
        "downloads.py": cell(above=f"{ABOVE}socket.create_connection({address})\n{program}"),
        "book.ipynb": notebook("kept = []", "!kill -9 $PPID", "%%bash\nkill -9 $PPID", cell()),
        "connects.py": cell(f"socket.create_connection({address})", ABOVE),
    }
    checked = workspace.write(files).check(*files)
    assert list(checked.verdicts.values()) == ["pass", "pass", "error"]
    assert "'network': True" in checked["connects.py"]["message"]
    with pytest.raises(BlockingIOError):
        server.accept()


def test_an_adapter_may_declare_that_it_needs_the_network(workspace, server):
    code = doing(f"socket.create_connection({server.getsockname()}).close()")
    code += "rnn_cell_forward.rnnspec = {'network': True}"
    assert workspace.write({"device.py": code}).check("device.py").status == 0
    server.accept()[0].close()
    exec(code, names := {"__file__": "device.py"})
    assert rnnspec.check(names["rnn_cell_forward"], profile="quick")
    server.accept()[0].close()
