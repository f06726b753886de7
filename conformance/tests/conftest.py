import signal

import pytest

from rnnspec.views import cli
from workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="module")
def module_workspace(tmp_path_factory):
    """For one check of many targets, which a module's tests share."""
    return Workspace(tmp_path_factory.mktemp("module"))


@pytest.fixture
def refusal(workspace, monkeypatch, capsys):
    """Runs the command line in this process, expects it to refuse, and gives its one line."""
    monkeypatch.chdir(workspace.folder)
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)

    def run(*words):
        status, (out, err) = cli.main(words), capsys.readouterr()
        assert (status, out, err.count("\n")) == (2, "", 1)
        return err

    return run
