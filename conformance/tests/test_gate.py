"""`[tool.rnnspec]`, known failures, and the workflows that run them."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml

from rnnspec.judging.known_failures import KnownFailure
from rnnspec.judging.results import Result, RuleResult
from rnnspec.views import gate
from rnnspec.views.report import Report
from workspace import MUTATES, RIGHT, ROOT, WRONG


def config(*lines, known=(), rule="inputs-unchanged"):
    entries = [f"[[tool.rnnspec.known-failures]]\ntarget = {each!r}\n{rule = }\nreason = 'bug 12'" for each in known]
    return {"pyproject.toml": "\n".join(["[tool.rnnspec]", *lines, *entries])}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (config("target = ['a.py']"), "pyproject.toml: Unknown key 'target'. Did you mean 'targets'?"),
        (config("known_failures = []"), "Did you mean 'known-failures'?"),
        (config("variant = 'two-bias'"), "Did you mean 'two-bias-cell'?"),
        (config("targets = 'a.py'"), "targets must be a list of strings"),
        (config("targets = []"), "Nothing to check"),
        (config("targets = ['']"), "cannot be empty"),
        (config("command = ['./rnn']"), "command must be a string"),
        (config("seed = true"), "whole number"),
        (config("timeout = '30'"), "positive number"),
        (config("targets = ["), "pyproject.toml: "),
        (config("known-failures = ['formula']"), "needs a target, a rule and a reason"),
        (config("known-failures = [{target = 'a.py', rule = 'formula', reason = ' '}]"), "a rule and a reason"),
        (config("known-failures = [{target = 'a.py', rules = 'formula'}]"), "Did you mean 'rule'?"),
        (config("known-failures = [{target = 'a', rule = 'clip', reason = 'b', cause = 1}]"), "must be text"),
        (config(known=["a.py"], rule="formulas"), "Did you mean 'formula'?"),
    ],
)
def test_a_bad_configuration(workspace, refusal, files, message):
    workspace.write(files)
    assert message in refusal("check")


def test_a_bare_check_from_a_subfolder_uses_the_configuration_and_options_override_it(workspace):
    settings = ["targets = ['src/cell.py']", "dtype = 'float64'", "seed = 7", "profile = 'thorough'"]
    checked = workspace.write({"src/cell.py": RIGHT} | config(*settings)).check(inside="src")
    assert (checked.status, checked.verdicts) == (0, {"src/cell.py": "pass"})
    assert checked.report["settings"].items() >= {"dtype": "float64", "seed": 7, "profile": "quick"}.items()


def test_a_known_failure_follows_its_file_and_stays_visible(workspace):
    workspace.write({"src/cell.py": MUTATES, "other/src/cell.py": MUTATES} | config(known=["src/cell.py"]))
    checked = workspace.check("cell.py", inside="src")
    assert checked.status == 0
    assert checked.out.startswith("KNOWN") and "Known failure of inputs-unchanged: bug 12" in checked.out
    assert checked["cell.py"]["verdict"] == "fail"
    assert workspace.check("src/cell.py", inside="other").status == 1


def test_the_gate_never_passes_because_nothing_was_checked(workspace):
    workspace.write({"changed.py": "x = 1", "emptied/notes.txt": ""})
    targets = ["gone.py", "gone", "changed.py", "emptied"]
    checked = workspace.write(config(f"{targets = }", known=["gone.py", "unlisted.py"])).check()
    assert (checked.status, checked.verdicts) == (2, dict.fromkeys([*targets, "unlisted.py"], "error"))


@pytest.mark.parametrize(
    ("target", "statuses", "status"),
    [
        ("src/a.py", "fail pass", 0),
        ("./src/a.py", "fail fail", 0),
        ("src", "fail pass", 0),
        ("src/a.py:f", "fail pass", 0),
        ("src/a.py:f", "fail fail", 1),
        ("src/a.py:g", "fail pass", 1),
        ("src/a.py", "pass pass", 1),
        ("src/a", "fail pass", 1),
        ("src/a.py", "unsupported skipped", 2),
    ],
)
def test_what_a_known_failure_covers(workspace, target, statuses, status):
    folder = workspace.write({"src/a.py": ""}).folder
    results = [
        Result("src/a.py", symbol, "layer", "fail" if each == "fail" else "pass", rules=(RuleResult("clip", each),))
        for symbol, each in zip("fg", statuses.split())
    ]
    listed = gate.Config(folder, known=(KnownFailure(target, "clip", "a reason"),))
    assert Report(tuple(gate.apply(listed, results, folder, typed=None)), {}, {}).exit_status == status


@pytest.mark.parametrize(("typed", "status"), [("src/a.py", 0), ("src", 1), (".", 1)])
def test_a_known_failure_is_stale_only_if_all_that_it_covers_was_checked(workspace, typed, status):
    assert workspace.write({"src/a.py": RIGHT} | config(known=["src"])).check(typed).status == status


def test_a_required_rule_must_run_somewhere(workspace):
    workspace.write({"a.py": RIGHT} | config("targets = ['a.py']", "require = ['lengths']"))
    assert workspace.check().verdicts == {"a.py": "pass", "lengths": "error"}
    typed = workspace.check("a.py", "--require", "clip")
    assert typed.verdicts == {"a.py": "pass", "lengths": "error", "clip": "error"}


def test_a_required_rule_must_run_beside_a_known_failure(workspace):
    workspace.write({"a.py": MUTATES} | config("targets = ['a.py']", "require = ['lengths']", known=["a.py"]))
    assert workspace.check().status == 2


def test_a_known_failure_names_a_file_as_the_file_system_does(workspace):
    folder = workspace.write({"src/a.py": ""}).folder
    if not (folder / "SRC").exists():
        (folder / "SRC").symlink_to("src")
    failed = Result("src/a.py", "f", "layer", "fail", rules=(RuleResult("clip", "fail"),))
    for target in ("SRC", "SRC/a.py", "SRC/a.py:f"):
        listed = gate.Config(folder, known=(KnownFailure(target, "clip", "a reason"),))
        assert [result.excused for result in gate.apply(listed, [failed], folder, typed=None)] == [True]


def test_an_entry_for_a_file_excuses_neither_a_stub_nor_a_crash(workspace):
    more = """
def gru_cell(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    raise NotImplementedError
def lstm_cell(x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    raise SystemExit
"""
    checked = workspace.write({"a.py": RIGHT + more} | config(known=["a.py"], rule="formula")).check("a.py")
    assert checked.status == 1 and "KNOWN" not in checked.out
    assert "does not excuse it: it is unfinished" in checked.out
    assert "does not excuse it: a crash or hang kept" in checked.out


def test_a_known_failure_excuses_only_its_own_rule(workspace):
    workspace.write({"a.py": WRONG} | config("targets = ['a.py']", known=["a.py"], rule="published-cases"))
    checked = workspace.check()
    assert checked.status == 1 and checked.out.startswith("FAIL")


def test_the_workflows_are_valid(workspace):
    ours, theirs = (ROOT / ".github/workflows/ci.yml").read_text(), (ROOT / "examples/ci/github.yml").read_text()
    # actionlint checks the inputs of an action that it can read, so the snippet is also tried with ours.
    local = theirs.replace("OWNER/rnnspec@main", "./")
    workflows = {f".github/workflows/{name}.yml": text for name, text in zip("abc", (ours, theirs, local))}
    workspace.write(workflows | {"action.yml": (ROOT / "action.yml").read_text(), ".git/HEAD": ""})
    linted = workspace.run(["actionlint"])
    assert (linted.status, linted.out, linted.err) == (0, "", "")


def test_the_gitlab_snippet_writes_the_report_that_it_uploads(workspace):
    job = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())["rnnspec"]
    workspace.write({"a.py": WRONG} | config("targets = ['a.py']", "profile = 'quick'"))
    assert workspace.run(["sh", "-c", job["script"][-1]]).status == 1
    assert "<failure" in workspace.read(job["artifacts"]["reports"]["junit"])
    assert job["artifacts"]["when"] == "always"


@pytest.fixture
def fresh_python(workspace, tmp_path):
    """An environment without rnnspec that borrows this one's other packages, so that pip needs no network."""
    source, venv = tmp_path / "rnnspec", tmp_path / "venv"
    for folder in ("conformance/rnnspec", "impls/rnnspec_impls", "spec"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    workspace.run([sys.executable, "-m", "venv", "--without-pip", venv])
    borrowed = tmp_path / "borrowed"
    borrowed.mkdir()
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "rnnspec" not in package.name:
            (borrowed / package.name).symlink_to(package)
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(str(borrowed))
    # pip reads this variable as the value of "build isolation", so 0 turns that off.
    workspace.environment |= {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    workspace.environment["PATH"] = f"{venv / 'bin'}:{workspace.environment['PATH']}"
    return source, venv


def test_a_sample_repository_with_rnnspec_from_a_git_url(workspace, fresh_python):
    source, venv = fresh_python
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a"
    assert workspace.run(["sh", "-c", commit], inside=source).status == 0
    installed = workspace.run(["python", "-m", "pip", "install", f"git+{source.as_uri()}"])
    assert installed.status == 0, installed.err
    assert list(venv.glob("lib/*/site-packages/rnnspec/reports/schema.json"))

    def gate_with(code, known):
        workspace.write({"cell.py": code} | config("targets = ['cell.py']", "profile = 'quick'", known=known))
        checked = workspace.run([venv / "bin/rnnspec", "check"])
        return checked.status, checked.out.split()[0]

    assert gate_with(RIGHT, []) == (0, "PASS")
    assert gate_with(MUTATES, []) == (1, "FAIL")
    assert gate_with(MUTATES, ["cell.py"]) == (0, "KNOWN")
    assert gate_with(RIGHT, ["cell.py"]) == (1, "STALE")


def test_the_action_s_own_commands(workspace, fresh_python):
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    summary = workspace.temporary / "summary.md"
    summary.write_text("earlier\n")
    runner = {"GITHUB_ACTION_PATH": fresh_python[0], "GITHUB_WORKSPACE": workspace.folder, "GITHUB_ACTIONS": "true"}
    runner |= {"GITHUB_STEP_SUMMARY": summary, "RUNNER_TEMP": workspace.temporary}

    def run(step, **given):
        assert "${{" not in step["run"]
        inputs = {
            f"${{{{ inputs.{name} }}}}": given.get(name, each["default"]) for name, each in action["inputs"].items()
        }
        env = runner | {name: inputs[value] for name, value in step["env"].items()}
        inside = inputs.get(step.get("working-directory"), ".")
        return workspace.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=env, inside=inside)

    install, check = action["runs"]["steps"]
    assert run(install).status == 0
    odd = "a $(touch ran); b.py"
    workspace.write({f"src/{odd}": WRONG, "right.py": RIGHT} | config("targets = ['right.py']", "profile = 'quick'"))
    assert run(check).status == 0
    red = run(check, targets=f"{odd}\n../right.py\n", junit="out.xml", seed="3", **{"working-directory": "src"})
    assert red.status == 1
    assert f"\n::error file=src/{odd},line=3,title=FAIL " in red.out
    assert "<failure" in workspace.read("src/out.xml") and "src/ran" not in workspace.files()
    assert run(check, variant="misspelt").status == 2
    headings = [line for line in summary.read_text().splitlines() if line.startswith(("earlier", "## "))]
    assert headings == ["earlier", "## rnnspec: 1 pass (seed 0)", "## rnnspec: 1 fail, 1 pass (seed 3)"]
    marked = run(check, targets="src", like="right.py", timeout="7", require="formula, saturation\n", json="out.json")
    settings = json.loads(workspace.read("out.json"))["settings"]
    assert (marked.status, settings["timeout"], settings["require"]) == (1, 7, ["formula", "saturation"])
    assert "absent.py" in run(check, targets="src", like="absent.py").err
