"""A cell that the checker has never heard of, given as a page outside the package."""

import json
import sys

import numpy as np
import pytest
import torch

import rnnspec
from replay import accepts
from rnnspec.standard import starters
from rnnspec.views.cli import main
from workspace import ROOT

MIN_GRU = starters.page()
PEEPHOLE = ROOT / "examples/own_cell/peephole-lstm.md"
# Long expressive memory (Rusch et al., 2022), with one time step. Only what a page needs, and names of its own.
LEM = """
```python
def lem_cell(u, y_prev, z_prev, V, W, W_y, b):
    from_1, from_2, from_z, from_y = split(u @ V.T + b, 4)
    by_1, by_2, by_z = split(y_prev @ W.T, 3)
    dt_z, dt_y = sigmoid(from_1 + by_1), sigmoid(from_2 + by_2)
    z_next = (1 - dt_z) * z_prev + dt_z * tanh(from_z + by_z)
    y_next = (1 - dt_y) * y_prev + dt_y * tanh(from_y + z_next @ W_y.T)
    return y_next, z_next
```

| Array | Shape | Role |
|---|---|---|
| u | (N, D) | input |
| y_prev | (N, H) | state |
| z_prev | (N, H) | state |
| V | (4H, D) | weights |
| W | (3H, H) | recurrent |
| W_y | (H, H) | recurrent |
| b | (4H) | bias |
| y_next | (N, H) | output |
| z_next | (N, H) | output |
"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    # As an editor on Windows saves it.
    (folder / "min gru é.md").write_bytes(MIN_GRU.replace("\n", "\r\n").encode("utf-8-sig"))
    (folder / "lem.md").write_text(LEM)
    return {"min_gru": folder / "min gru é.md", "lem": folder / "lem.md"}


def sigmoid(z):
    return 0.5 + 0.5 * np.tanh(z / 2)


def min_gru(fault=None):
    def gates(x, weight, bias):
        z, n = np.split(x @ weight.T + bias, 2, axis=-1)
        return (sigmoid(n), z) if fault == "order" else (sigmoid(z), n)

    def min_gru_cell(x, h_prev, weight, bias):
        z, n = gates(x, weight, bias)
        return z * h_prev + (1 - z) * n if fault == "blend" else h_prev + z * (n - h_prev)

    def min_gru_layer(x, h0, weight, bias):
        states = [h0]
        for step in x:
            states.append(min_gru_cell(step, h0 if fault == "forgets" else states[-1], weight, bias))
        return np.stack(states[1:])

    def min_gru_cell_backward(grad_h, x, h_prev, weight, bias):
        z, n = gates(x, weight, bias)
        slope = 1 if fault == "slope" else z * (1 - z)
        delta = np.hstack([grad_h * (n - h_prev) * slope, grad_h * z])
        return delta @ weight, grad_h * (1 - z), delta.T @ x, delta.sum(0)

    def min_gru_layer_backward(grad_y, x, h0, weight, bias):
        states, carry, steps = [h0, *min_gru_layer(x, h0, weight, bias)], 0, []
        for t in reversed(range(len(x))):
            grad_x, carry, *shares = min_gru_cell_backward(grad_y[t] + carry, x[t], states[t], weight, bias)
            steps.insert(0, [grad_x, *shares])
        grad_x, grad_weight, grad_bias = map(np.stack, zip(*steps))
        return grad_x, carry, grad_weight[0] if fault == "overwrites" else grad_weight.sum(0), grad_bias.sum(0)

    return {
        "min-gru-cell": min_gru_cell,
        "layer": min_gru_layer,
        "cell-backward": min_gru_cell_backward,
        "layer-backward": min_gru_layer_backward,
    }


def lem(fault=None):
    def lem_cell(u, y_prev, z_prev, V, W, W_y, b):
        fed, by = (u @ V.T + b).chunk(4, 1), (y_prev @ W.T).chunk(3, 1)
        z = torch.lerp(z_prev, torch.tanh(fed[2] + by[2]), torch.sigmoid(fed[0] + by[0]))
        read = {"old": z_prev, "detached": z.detach()}.get(fault, z)
        return torch.lerp(y_prev, torch.tanh(fed[3] + read @ W_y.T), torch.sigmoid(fed[1] + by[1])), z

    def lem_layer(x, y0, z0, V, W, W_y, b):
        outputs, y, z = [], y0, z0
        for step in x:
            y, z = lem_cell(step, y, z.detach() if fault == "cut" else z, V, W, W_y, b)
            outputs.append(y)
        return torch.stack(outputs)

    return {"lem-cell": lem_cell, "layer": lem_layer}


def only(function, spec, **settings):
    (result,) = rnnspec.check(function, spec=spec, profile="quick", **settings).results
    return result


@pytest.mark.parametrize("variant", min_gru())
def test_a_right_min_gru_passes(page, variant):
    result = only(min_gru()[variant], page["min_gru"])
    assert (result.verdict, result.variant, result.cell, result.precision) == ("pass", variant, "min_gru", "float64")


@pytest.mark.parametrize("variant", lem())
def test_a_right_cell_with_two_states_passes_with_its_gradients(page, variant):
    result = only(lem()[variant], page["lem"], require=["autograd"])
    assert (result.verdict, result.variant, result.cell) == ("pass", variant, "lem")


@pytest.mark.parametrize(
    ("family", "variant", "fault", "cause"),
    [
        (min_gru, "min-gru-cell", "blend", "The gate keeps the old state; it should take the candidate."),
        (min_gru, "min-gru-cell", "order", "The gates are read in the order n, z"),
        (min_gru, "layer", "forgets", "The state is not carried from step to step"),
        (min_gru, "cell-backward", "slope", "The slope of sigmoid is missing"),
        (min_gru, "layer-backward", "overwrites", "`grad_weight` is wrong. Each step overwrites the gradient"),
        (lem, "lem-cell", "old", "The old state `z_prev` is used where the new one, `z_next`, belongs."),
        (lem, "lem-cell", "detached", "The gradient of `z_next` misses the path through `z_next @ W_y.T`."),
        (lem, "layer", "cut", "back to `z_prev` is missing. A tensor is cut out of the graph"),
    ],
)
def test_a_fault_gets_its_cause(page, family, variant, fault, cause):
    result = only(family(fault)[variant], page[family.__name__])
    assert result.verdict == "fail"
    assert cause in result.diagnosis


def test_vectors_tell_right_from_wrong(page, tmp_path):
    assert main(["vectors", "--spec", str(page["min_gru"]), "--out", str(tmp_path)]) == 0
    faults = {"min-gru-cell": "blend", "layer": "forgets", "cell-backward": "slope", "layer-backward": "overwrites"}
    paths = {json.loads(path.read_text())["variant"]: path for path in tmp_path.iterdir()}
    assert paths.keys() == faults.keys()
    for variant, fault in faults.items():
        assert accepts(min_gru()[variant], paths[variant])
        assert not accepts(min_gru(fault)[variant], paths[variant])


PROGRAM = """
import json, sys
import numpy as np

variants = {"min-gru-cell": {"largest": {"H": 9}}}
print(json.dumps({"rnnspec": 1, "precision": "float64", "variants": variants}), flush=True)
for line in sys.stdin:
    x, h, weight, bias = (np.array(json.loads(line)["inputs"][name]) for name in ("x", "h_prev", "weight", "bias"))
    z, n = np.split(x @ weight.T + bias, 2, axis=1)
    z = 0.5 + 0.5 * np.tanh(SIGN * z / 2)
    print(json.dumps({"outputs": {"h": ((1 - z) * h + z * n).tolist()}}), flush=True)
"""


@pytest.mark.parametrize(("sign", "status"), [("1", 0), ("-1", 1)])
def test_a_program_is_checked_through_the_protocol(workspace, sign, status):
    workspace.write({"cell.md": MIN_GRU, "program.py": PROGRAM.replace("SIGN", sign)})
    assert workspace.check("--spec", "cell.md", "--command", f"'{sys.executable}' program.py").status == status


def test_a_gate_names_the_page_and_a_starter_is_unfinished(workspace):
    workspace.write({"cell.md": MIN_GRU.replace("minimal GRU", '"""minimal""" \\N GRU'), "docs/notes.txt": ""})
    starter = workspace.rnnspec("new", "layer-backward", "--spec", "cell.md").out
    workspace.write({"mine.py": starter, "pyproject.toml": '[tool.rnnspec]\ntargets = ["mine.py"]\nspec = "cell.md"'})
    result = workspace.check(inside="docs")["mine.py"]
    assert (result["verdict"], result["variant"], result["cell"]) == ("unfinished", "layer-backward", "min_gru")


def test_a_page_that_nothing_is_held_to_is_no_pass(page):
    from rnnspec_impls.numpy import gru_cell

    report = rnnspec.check(gru_cell, spec=page["lem"], profile="quick")
    assert [result.verdict for result in report.results] == ["pass", "error"]
    with pytest.raises(ValueError, match="Nothing was recognised as this page's cell"):
        rnnspec.suite(gru_cell, spec=page["lem"])


def test_a_page_that_is_edited_is_read_again(tmp_path):
    path, function = tmp_path / "cell.md", min_gru()["min-gru-cell"]
    path.write_text(MIN_GRU)
    assert only(function, path).verdict == "pass"
    path.write_text(MIN_GRU.replace("z * candidate\n    return", "z * tanh(candidate)\n    return"))
    assert only(function, path).verdict == "fail"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("sigmoid(a_z)", "sigmoid(a_z", "was never closed"),
        ("sigmoid(a_z)", "np.tanh(a_z)", "name 'np' is not defined"),
        ("sigmoid(a_z)", "1 / (1 + exp(-a_z))", "A formula can use"),
        ("sigmoid(a_z)", "a_z if a_z else -a_z", "cannot branch"),
        ("sigmoid(a_z)", "exit()", "SystemExit"),
        ("x @ weight.T", "x @ weight", "The shapes do not fit"),
        ("(2H, D)", "(2H, Q)", "is not a shape"),
        ("(2H) | bias", "(2H) | offset", "role"),
        ("(x, h_prev, weight, bias)", "(h_prev, x, weight, bias)", "but the table lists"),
        ("h = z * h_prev +", "q = z * h_prev +", "A near miss must assign"),
        ("sigmoid(a_z)", "sigmoid(a_z) * (a_z != 0)", "cannot compare arrays"),
        ("sigmoid(a_z)", "a_z if a_z == 0 else sigmoid(a_z)", "cannot compare arrays"),
        ("sigmoid(a_z)", "clamp(a_z, 1, 0)", "the lower limit first"),
        ("sigmoid(a_z)", "__import__('numpy').sin(a_z)", "cannot call NumPy's sin"),
        ("split(x @", "__import__('numpy').split(x @", "only along the last axis"),
        ("`x` | (N, D)", "`x` | (N, H)", "exactly one array with the role input"),
        ("`h` | (N, H)", "`h_prev` | (N, H)", "h_prev is used twice"),
        ("| z, n |", "| z, r, n |", "no array has an axis of 3H"),
        ("| z, n |", "| update, candidate |", "one small letter"),
        ("# The gate keeps the old state; it should take the candidate.\n", "", "needs a comment"),
        ("# The gate keeps the old state; it should take the candidate.", "# Swapped. [formulae]", "no rule called"),
    ],
)
def test_a_mistake_in_a_page_is_told_with_its_line(workspace, refusal, old, new, said):
    workspace.write({"cell.md": MIN_GRU.replace(old, new)})
    line = MIN_GRU[: MIN_GRU.index(old)].count("\n") + 1
    error = refusal("check", "numpy", "--spec", "cell.md")
    assert f"cell.md, line {line}: " in error
    assert said in error


HEAD = "def min_gru_cell(x, h_prev, weight, bias):"
WITH_NUMPY = {HEAD: f"import numpy as np\n{HEAD}"}
WAYS = {
    "annotations": {HEAD: HEAD.replace("(x,", "(x: Tensor,"), "    h = (1": "    h: Tensor = (1"},
    "a constant": {"bias):": "bias, one=1.0):", "    h = (1": "    h = (one"},
    "a constant named as an option": {"bias):": "bias, *, clip=1.0):", "    h = (1": "    h = (clip"},
    "a helper below": {"sigmoid(a_z)": "gate(a_z)", "return h\n": "return h\ndef gate(a):\n    return sigmoid(a)\n"},
    "a name assigned twice": {"    h = (1 - z) * h_prev +": "    h = (1 - z) * h_prev\n    h +="},
    "NumPy's tanh": WITH_NUMPY | {"sigmoid(a_z)": "np.float32(0.5) * np.tanh(a_z / 2) + 0.5"},
    "NumPy's dot": WITH_NUMPY | {"split(x @ weight.T + bias, 2)": "np.split(np.dot(x, weight.T) + bias, 2, axis=1)"},
    "NumPy's maximum": WITH_NUMPY | {"sigmoid(a_z)": "np.maximum(0, np.clip(sigmoid(a_z), None, 1))"},
    "a list to join": {"x @ weight.T": "join([x], axis=-1) @ weight.T"},
    "notes": {"| Role |\n|---|": "| Role | Notes |\n|---|---|", "(2H, D) | weights |": "[2H, D] | Weights | Both |"},
    "a bare fence": {"```python\ndef": "```\ndef"},
    "a titled fence": {"```python\ndef": '```Python title="cell"\ndef'},
    "a loose near miss": {"candidate.\nh =": "candidate. [Feng 2024]\n\n    h ="},
}


@pytest.mark.parametrize("way", WAYS)
def test_a_page_means_the_same_however_it_is_written(tmp_path, way):
    text = MIN_GRU
    for old, new in WAYS[way].items():
        assert old in text
        text = text.replace(old, new)
    (path := tmp_path / "cell.md").write_text(text)
    assert only(min_gru()["min-gru-cell"], path).verdict == "pass"
    assert "it should take the candidate." in only(min_gru("blend")["min-gru-cell"], path).diagnosis


def test_a_near_miss_replaces_the_formula_s_last_line_and_no_helper_s(tmp_path):
    text = MIN_GRU.replace(HEAD, f"def gate(a):\n    z = sigmoid(a)\n    return z\n{HEAD}")
    text = text.replace("a_z, candidate =", "z, candidate =").replace("z = sigmoid(a_z)", "z = gate(z)")
    (path := tmp_path / "cell.md").write_text(text.replace("h = z * h_prev + (1 - z) * candidate", "z = gate(-z)"))
    assert "it should take the candidate." in only(min_gru("blend")["min-gru-cell"], path).diagnosis


CASE = "x, h_prev, weight, bias = [[1]], [[0]], [[0], [1]], [0, 0]\nexpected['h'] = [[0.5]]"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("0.5", "0.5001", "the formula gives 0.5"), ("[0, 0]", "[0]", "does not fit (2H)"), ("'h'", "'out'", "its name")],
)
def test_a_published_case_must_agree_with_the_page(workspace, refusal, old, new, said):
    text = f"{MIN_GRU}\n## Published cases\n\n```python\n{CASE}\n```\n"
    workspace.write({"cell.md": text.replace(CASE, CASE.replace(old, new)), "right.md": text})
    assert said in refusal("check", "numpy", "--spec", "cell.md")
    assert workspace.rnnspec("new", "layer", "--spec", "right.md").status == 0


def test_a_layer_may_return_its_final_states_and_call_a_state_y(tmp_path):
    (path := tmp_path / "lem.md").write_text(LEM.replace("y_prev", "y"))
    step = lem()["lem-cell"]

    def layer(stale):
        def lem_layer(x, y_next0, z_next0, V, W, W_y, b):
            outputs, y, z = [], y_next0, z_next0
            for each in x:
                y, z = step(each, y, z, V, W, W_y, b)
                outputs.append(y)
            return torch.stack(outputs), (y, z_next0 if stale else z)

        return lem_layer

    assert [only(layer(stale), path).verdict for stale in (False, True)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("content", "said"),
    [(None, "cannot be read"), (b"\xff\xfe#", "cannot be read"), ("", "needs a block"), ("x" * 100_001, "limit")],
    ids=["absent", "not text", "empty", "long"],
)
def test_a_file_that_is_no_page_is_refused(workspace, refusal, content, said):
    workspace.write({} if content is None else {"cell.md": content})
    assert said in refusal("check", "numpy", "--spec", "cell.md")


def test_the_example_passes_once_it_is_mended(workspace):
    mended = PEEPHOLE.with_name("peephole.py").read_text().replace("p_o * c_prev", "p_o * c")
    assert workspace.write({"peephole.py": mended}).check("peephole.py", "--spec", str(PEEPHOLE)).status == 0


JOINED = """
```python
def joined_cell(x, h_prev, W, U):
    z = sigmoid(join(x, h_prev) @ W.T)
    a, b = split(h_prev @ U.T, 2)
    return z * relu(a) + (1 - z) * b
```

| Array | Shape | Role |
|---|---|---|
| x | (N, D) | input |
| h_prev | (N, H) | state |
| W | (H, D+H) | weights |
| U | (2H, H) | recurrent |
| h | (N, H) | output |
"""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("join", "The parts of `join(x, h_prev)` are joined in the opposite order."),
        ("activation", "The activation in `relu(a)` is tanh."),
        ("transposed", "`U` is transposed."),
    ],
)
def test_causes_come_from_the_formula_of_a_page_that_lists_no_gates(tmp_path, fault, cause):
    def joined_cell(x, h_prev, W, U):
        z = sigmoid(np.hstack([h_prev, x] if fault == "join" else [x, h_prev]) @ W.T)
        a, b = (h_prev @ (each if fault == "transposed" else each.T) for each in np.split(U, 2))
        return z * (np.tanh(a) if fault == "activation" else np.maximum(a, 0)) + (1 - z) * b

    (tmp_path / "cell.md").write_text(JOINED)
    assert only(joined_cell, tmp_path / "cell.md").diagnosis == cause
