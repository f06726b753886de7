"""Programs that speak spec/protocol.md, well and badly."""

import json
import shlex
import sys
from types import SimpleNamespace

import pytest

from rnnspec.calling import command
from rnnspec.judging.settings import Settings
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.running.examination import Examination
from rnnspec.running.programs import check_program
from rnnspec.views.report import Report
from workspace import ROOT

C, JS = (ROOT / "impls/c/rnn.c").read_text(), (ROOT / "impls/js/rnn.js").read_text()
ALL = ["two-bias-cell", "gru-cell", "lstm-cell", "layer[rnn]", "layer[gru]", "layer[lstm]"]
FAST_TANH = "const tanh = (z) => Math.round(Math.tanh(z) * 1e4) / 1e4;\n"
"""A table with 4 decimals, so up to 5e-5 out."""
WITH_OPTIONS = """
import json, sys
import numpy as np

for line in sys.stdin:
    request = json.loads(line)
    options, given = request["options"], {name: np.array(each, float) for name, each in request["inputs"].items()}
    if "clip" in options:
        print(json.dumps({"error": "clip is not implemented"}), flush=True)
        continue
    x, h, y = given["x"], given["h0"], np.zeros((len(given["x"]), *given["h0"].shape))
    lengths = np.array(options.get("lengths", [len(x)] * len(h)))[:, None]
    for t in range(len(x))[:: -1 if options.get("direction") == "reverse" else 1]:
        new = np.tanh(x[t] @ given["weight_ih"].T + h @ given["weight_hh"].T + given["bias_ih"] + given["bias_hh"])
        h, y[t] = np.where(t < lengths, new, h), np.where(t < lengths, new, 0)
    print(json.dumps({"outputs": {"y": y.tolist(), "h_n": [h.tolist()]}}), flush=True)
"""


def greeting(variants=None, **changes):
    return json.dumps({"rnnspec": 1, "precision": "float64", "variants": variants or {"two-bias-cell": {}}} | changes)


def changed(source, *pairs):
    for old, new in pairs:
        assert old in source
        source = source.replace(old, new)
    return source


def spoken_to(*words, **settings):
    """In this process, which saves starting a worker for each."""
    chosen = Settings(profile="quick", **settings)
    results = check_program(Examination(shlex.join(map(str, words)), chosen, Heartbeat()))
    return Report(tuple(results), {"seed": 0}, {})


def shell(then, first=None, **settings):
    return spoken_to("sh", "-c", f"echo {shlex.quote(first or greeting())}; echo last words >&2; {then}", **settings)


def node(workspace, source, **settings):
    return spoken_to("node", workspace.write({"rnn.js": source}).folder / "rnn.js", **settings)


def built(workspace, source):
    made = workspace.write({"rnn.c": source, "Makefile": (ROOT / "impls/c/Makefile").read_text()}).run(["make"])
    assert (made.status, made.err) == (0, "")
    return workspace


def test_the_c_program_passes(workspace):
    checked = built(workspace, C).check("--command", "./rnn", "--verbose")
    assert checked.status == 0
    assert {each["symbol"]: each["precision"] for each in checked.report["results"]} == dict.fromkeys(ALL, "float32")
    assert "Not run, as it cannot be seen from outside a process: inputs-unchanged, result-kept." in checked.out


@pytest.mark.slow
def test_the_javascript_program_passes_from_the_configuration(workspace):
    workspace.write({"js/rnn.js": JS, "pyproject.toml": "[tool.rnnspec]\ncommand = 'node js/rnn.js'"})
    checked = workspace.check(inside="js")
    assert checked.status == 0
    assert {each["symbol"]: each["precision"] for each in checked.report["results"]} == dict.fromkeys(ALL, "float64")


def test_a_fault_planted_in_c_is_named_and_its_snippet_shows_it(workspace):
    built(workspace, changed(C, ("tanhf(a[0] + b[0])", "tanhf(a[0]) + tanhf(b[0])")))
    result = workspace.check("--command", "./rnn", "--variant", "two-bias-cell")["./rnn"]
    assert (result["verdict"], result["rules"][0]["id"]) == ("fail", "sum-before-tanh")
    assert "separately" in result["diagnosis"]
    assert (
        "AssertionError" in workspace.run([sys.executable, "-c", result["rules"][0]["counterexample"]["snippet"]]).err
    )


def test_a_fault_planted_in_javascript_is_named(workspace):
    (result,) = node(workspace, changed(JS, ("[i, f, g, o]", "[f, i, g, o]")), variant="lstm-cell").results
    assert result.verdict == "fail"
    assert "order" in result.diagnosis


def test_a_fast_tanh_passes_only_with_its_allowance(workspace):
    source = FAST_TANH + changed(JS, ("Math.tanh", "tanh"))
    assert node(workspace, source, variant="two-bias-cell").exit_status == 1
    report = node(workspace, source, variant="two-bias-cell", activation_error=5.1e-5)
    assert report.ok
    assert "Activation error allowed: 5.1e-05. Largest error measured in an output: 5e-05." in repr(report)


def test_the_allowance_does_not_hide_a_transposed_matrix(workspace):
    turned = "affine(weight_hh.map((row, j) => row.map((_, k) => weight_hh[k][j])),"
    source = FAST_TANH + changed(JS, ("Math.tanh", "tanh"), ("affine(weight_hh,", turned))
    (result,) = node(workspace, source, variant="two-bias-cell", activation_error=1e-3).results
    assert result.verdict == "fail"
    assert "weight_hh" in result.diagnosis and "transpose" in result.diagnosis


@pytest.mark.parametrize(
    ("declared", "guard", "printed"),
    [
        ({"largest": {"H": 5, "T": 4}}, "h[0].length <= 5 && inputs.x.length <= 4", "H ≤ 5, T ≤ 4"),
        ({"fixed": {"N": 2, "H": 3}}, "h.length === 2 && h[0].length === 3", "N = 2, H = 3"),
    ],
)
def test_declared_sizes_are_kept_to_and_printed(workspace, declared, guard, printed):
    source = changed(
        JS,
        ("variants: offered", f"variants: {json.dumps({'layer': declared})}"),
        ("  let state =", f"  const h = inputs.h0;\n  if (!({guard})) process.exit(1);\n  let state ="),
    )
    report = node(workspace, source)
    assert report.ok
    assert f"Checked with {printed}." in repr(report)


@pytest.mark.parametrize(("keeps", "verdict"), [("sigmoid(f) * cPrev", "pass"), ("cPrev", "fail")])
def test_a_streaming_lstm(workspace, keeps, verdict):
    declared = {"cells": ["lstm"], "fixed": {"N": 1, "D": 3, "H": 8}, "zeros": ["h0", "c0"], "outputs": ["y"]}
    source = changed(
        JS,
        ("variants: offered", f"variants: {json.dumps({'layer': declared})}"),
        ("{ h: inputs.h0, c: inputs.c0 }", "{ h: [Array(8).fill(0)], c: [Array(8).fill(0)] }"),
        ("{ y, h_n: [state.h], c_n: state.c && [state.c] }", "{ y }"),
        ("sigmoid(f) * cPrev", keeps),
    )
    report = node(workspace, source)
    assert [(result.symbol, result.verdict) for result in report.results] == [("layer[lstm]", verdict)]
    assert "Checked with N = 1, D = 3, H = 8, h0 = 0, c0 = 0." in repr(report)


def test_options_are_sent_when_offered_and_can_be_refused():
    hello = greeting({"layer": {"options": ["reverse", "lengths", "clip"], "largest": {"H": 9, "D": 9}}})
    (result,) = spoken_to(sys.executable, "-c", f"print({hello!r}, flush=True){WITH_OPTIONS}").results
    statuses = {rule.id: rule.status for rule in result.rules}
    assert result.verdict == "pass"
    assert [statuses[rule] for rule in ("reverse", "lengths", "clip")] == ["pass", "pass", "unsupported"]
    assert statuses["stack"] == "skipped"


@pytest.mark.parametrize(
    ("then", "problem", "came_back"),
    [
        ("echo debug: 1", "The reply is not JSON", "debug: 1"),
        ("echo", "An empty line came in place of the reply", "nothing"),
        ("printf '\\377\\n'", "The reply is not JSON", "\ufffd"),
        ("""echo '{"outputs": {"h": [[nan]]}}'""", "The reply is not JSON", '{"outputs"'),
        ("echo [1]", "not a JSON object", "[1]"),
        ("""echo '{"h": [[1]]}'""", 'neither an object "outputs" nor an "error"', '{"h": [[1]]}'),
        ("""echo '{"outputs": [[1]]}'""", 'neither an object "outputs"', '{"outputs": [[1]]}'),
        ("""echo '{"outputs": {"y": [[1]]}}'""", "no array of numbers called 'h'", '{"outputs"'),
        ("""echo '{"outputs": {"h": [[1], []]}}'""", "no array of numbers called 'h'", '{"outputs"'),
        ("""echo '{"outputs": {"h": [["one"]]}}'""", "no array of numbers called 'h'", '{"outputs"'),
        ("""echo '{"outputs": {"h": [["0.5"]]}}'""", '"0.5" stands where a number should', '{"outputs"'),
        ("""echo '{"outputs": {"h": [["inf"]]}}'""", '"inf" stands where a number should', '{"outputs"'),
        ("""echo '{"outputs": {"h": [[0.5, true]]}}'""", "true stands where a number should", '{"outputs"'),
        ("yes | tr -d '\\n' | head -c 2000000", "The reply is larger than 1 MB", "yyyy"),
        ("exit 3", "The program ended (3) without a reply", "nothing"),
        ("printf '{'; read more", "No reply came within 1 seconds. Is the output flushed?", "nothing"),
    ],
)
def test_a_bad_reply_shows_both_sides_and_standard_error(monkeypatch, then, problem, came_back):
    monkeypatch.setattr(command, "LARGEST_REPLY", 2**20)
    report = shell(f"read request; {then}", timeout=1 if "within" in problem else 30)
    assert report.exit_status == 1
    for part in (problem, 'Sent: {"variant": "two-bias-cell"', f"Came back: {came_back}", "error ends: last words"):
        assert part in repr(report)


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ({"error": "out of paper"}, "out of paper"),
        ({"outputs": {"h": [[None]]}}, "nan"),
        ({"outputs": {"h": [["NaN"]]}}, "nan"),
        ({"outputs": {"h": [["-Infinity"]]}}, "-inf"),
        ({"outputs": {"h": [[0, 0]]}}, "shape"),
    ],
)
def test_a_well_formed_wrong_reply_fails(reply, shown):
    hello = greeting({"two-bias-cell": {"fixed": {"N": 1, "D": 1, "H": 1}}})
    report = shell(f"while read request; do echo '{json.dumps(reply)}'; done", hello)
    assert report.exit_status == 1
    assert shown in repr(report)


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("Welcome!", "Came back: Welcome!"),
        ("{}", 'lacks the key "rnnspec"'),
        (greeting(rnnspec=2), "speaks version 2"),
        (greeting(precision="float"), "Unknown precision"),
        (greeting(["two-bias-cell"]), "variants must be an object"),
        (greeting({"lstm": {}}), "Did you mean 'lstm-cell'?"),
        (greeting({"layer": {"fixed": {"H": 0}}}), "positive whole numbers"),
        (greeting({"layer": {"fixed": {"H": 10**6}}}), "above 1024"),
        (greeting({"layer": {"largest": {"width": 3}}}), "Unknown size"),
        (greeting({"layer": {"options": ["length"]}}), "Did you mean 'lengths'?"),
        (greeting({"layer": {"zeros": "h0"}}), "must be a list"),
        (greeting({"layer": {"zeros": [["h0"]]}}), "must be a list of strings"),
        (greeting({"gru-cell": {"zeros": ["bias_hh:q"]}}), "a gate that no cell has"),
        (greeting({"layer": {"cells": ["lstm:i"]}}), "Did you mean 'lstm'?"),
        (greeting({"layer": {"outputs": ["c_n"]}}), "no output"),
        (greeting({"gru-cell": {"reset": "befor"}}), "Did you mean 'before'?"),
        (greeting({"two-bias-cell": {}}, precision="float16"), "Pass --dtype"),
    ],
)
def test_a_bad_greeting_is_an_error(first, message):
    report = shell("read request", first)
    assert report.exit_status == 2
    assert message in repr(report)


REPLIES = """
import json, sys, time
import numpy as np

for count, line in enumerate(sys.stdin):
    x, h, wx, wh, bx, bh = (np.array(json.loads(line)["inputs"][name]) for name in NAMES)
    reply = json.dumps({"outputs": {"h": np.tanh(x @ wx.T + bx + h @ wh.T + bh).tolist()}})
    print(reply, flush=True)
    if TWICE:
        time.sleep(0.05)
        print(reply, flush=True)
""".replace("NAMES", "'x h_prev weight_ih weight_hh bias_ih bias_hh'.split()")


@pytest.mark.parametrize("when", ["True", "count == 0", "count == 1", "count == 2", "count == 60"])
def test_a_reply_sent_twice_breaks_the_protocol(when):
    report = spoken_to(sys.executable, "-c", f"print({greeting()!r}, flush=True)" + REPLIES.replace("TWICE", when))
    (result,) = report.results
    assert (result.verdict, result.diagnosis, len(result.broken)) == ("fail", None, 1)
    assert result.broken[0].counterexample.message.startswith("A reply was sent twice.")


def test_equal_replies_to_different_requests_are_accepted_without_a_wait():
    sign = 'import sys\nfor line in sys.stdin: print(\'{"outputs": {"h": %d}}\' % (int(line) > 0), flush=True)'
    program = command.Program(shlex.join([sys.executable, "-c", sign]), 30)
    replies = [program.exchange(request, ["h"])["outputs"]["h"] for request in ("-1", "1", "2", "3", "-2", "-3")]
    program.close()
    assert (replies, program.repeats_itself) == ([0, 1, 1, 1, 0, 0], False)


def test_on_windows_a_command_keeps_its_backslashes(monkeypatch):
    monkeypatch.setattr(command, "os", SimpleNamespace(name="nt"))
    assert command.words_of(r"build\rnn.exe --fast") == r"build\rnn.exe --fast"


def test_a_program_that_cannot_be_checked_is_an_error():
    assert "could not be started" in spoken_to("./absent").results[0].message
    assert "ended (0) without a greeting" in spoken_to("true").results[0].message
    assert "does not offer gru-cell" in shell("read request", variant="gru-cell").results[0].message


def test_a_crash_ends_one_variant_and_not_the_next(workspace):
    source = changed(JS, ("rnn: (a, b) => ({ h: Math.tanh(a(0) + b(0)) })", "rnn: () => process.exit(9)"))
    source = changed(source, ("variants: offered", 'variants: { "two-bias-cell": {}, "gru-cell": {} }'))
    assert [result.verdict for result in node(workspace, source).results] == ["fail", "pass"]


def test_a_backward_pass_is_offered_for_each_cell():
    hello = json.loads(greeting({"cell-backward": {"cells": ["rnn", "lstm"], "zeros": ["grad_c"]}}))
    plain, lstm = (make(None, Heartbeat()) for make in command.offers(hello, None))
    assert (plain.symbol, lstm.symbol) == ("cell-backward", "cell-backward[lstm]")
    assert set(lstm.abilities.outputs) - set(plain.abilities.outputs) == {"grad_c_prev"}
