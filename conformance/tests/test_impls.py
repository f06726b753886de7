"""What the rules do not cover: refusals, dtypes, imports, and agreement with torch's own modules and autograd."""

import copy
import itertools
import math
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import rnnspec_impls.numpy
import rnnspec_impls.pure
import rnnspec_impls.torch

IMPLS = {"pure": rnnspec_impls.pure, "numpy": rnnspec_impls.numpy, "torch": rnnspec_impls.torch}
GATES = {"rnn": 1, "gru": 3, "lstm": 4}
T, N, D, H, OUTPUTS = 5, 2, 3, 4, 6
STEP = {"x": (N, D), "h_prev": (N, H)}
WEIGHTS = {"weight_ih": (H, D), "weight_hh": (H, H)}


def parameters(gates, inputs=D):
    rows = gates * H
    return {"weight_ih": (rows, inputs), "weight_hh": (rows, H), "bias_ih": (rows,), "bias_hh": (rows,)}


SHAPES = {
    "rnn_cell_forward": STEP | parameters(1),
    "rnn_forward": {"input_sequence": (T, D), "initial_hidden_state": (H,), "Wx": (H, D), "Wh": (H, H), "b": (H,)},
    "vanilla_rnn_step_forward": STEP | {"Wxh": (D, H), "Whh": (H, H), "bh": (H,)},
    "concat_cell": {"x": (N, D), "hidden": (N, H), "W_c2h": (H, D + H), "b_c2h": (H,)}
    | {"W_c2y": (OUTPUTS, D + H), "b_c2y": (OUTPUTS,)},
    "gru_cell": STEP | parameters(3),
    "lstm_cell": STEP | {"c_prev": (N, H)} | parameters(4),
    "rnn_cell_backward": {"grad_h": (N, H), "h_next": (N, H)} | STEP | WEIGHTS,
    "rnn_layer_backward": {"grad_y": (T, N, H), "y": (T, N, H), "x": (T, N, D), "h0": (N, H)} | WEIGHTS,
    "gru_cell_backward": {"grad_h": (N, H)} | STEP | parameters(3),
    "lstm_cell_backward": {"grad_h": (N, H), "grad_c": (N, H)} | STEP | {"c_prev": (N, H)} | parameters(4),
    "gru_layer_backward": {"grad_y": (T, N, H), "x": (T, N, D), "h0": (N, H)} | parameters(3),
    "lstm_layer_backward": {"grad_y": (T, N, H), "grad_c_n": (N, H), "x": (T, N, D), "h0": (N, H), "c0": (N, H)}
    | parameters(4),
}
ROUNDED = ("rnn_forward", "vanilla_rnn_step_forward")


@pytest.fixture(params=IMPLS)
def impl(request):
    return IMPLS[request.param]


def draw(shapes, convert=np.ndarray.tolist, seed=0):
    rng = np.random.default_rng(seed)
    return {name: convert(rng.uniform(-1, 1, shape)) for name, shape in shapes.items()}


def draw_layer(cell="rnn", layers=1, directions=1, convert=np.ndarray.tolist):
    state = {"h0": (N, H), "c0": (N, H)} if cell == "lstm" else {"h0": (N, H)}
    seeds = itertools.count(1)
    units = [
        [draw(parameters(GATES[cell], inputs) | state, convert, next(seeds)) for _ in range(directions)]
        for inputs in [D] + [directions * H] * (layers - 1)
    ]
    return draw({"x": (T, N, D)}, convert)["x"], units


def outputs(result):
    return [part for part in result if part is not None] if isinstance(result, tuple) else [result]


def assert_same(got, expected):
    for ours, theirs in zip(outputs(got), outputs(expected), strict=True):
        np.testing.assert_allclose(
            np.asarray(ours), np.asarray(theirs), rtol=1e-12, atol=1e-12, equal_nan=False, strict=True
        )


def test_exports(impl):
    assert set(impl.__all__) == {*SHAPES, "layer"} | ({"RNN"} if impl is IMPLS["torch"] else set())


def test_pure_needs_no_third_party_package():
    root = str(Path(rnnspec_impls.__file__).parents[1])
    code = f"import sys; sys.path.append({root!r}); import rnnspec_impls.pure; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-I", "-S", "-c", code], capture_output=True, text=True, check=True)
    assert {name.split(".")[0] for name in run.stdout.split()} - sys.stdlib_module_names == {
        "__main__",
        "rnnspec_impls",
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("scale", [3, 10**6])
def test_lists_of_integers_give_the_same_finite_result_everywhere(impl, name, scale):
    given = draw(SHAPES[name], lambda a: (a * scale).astype(int).tolist())
    kept = copy.deepcopy(given)
    result = getattr(impl, name)(**given)
    assert_same(result, getattr(IMPLS["pure"], name)(*given.values()))
    assert all(np.isfinite(np.asarray(part)).all() for part in outputs(result))
    assert given == kept
    assert name not in ROUNDED or isinstance(result, list)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("package", "wrap"), [("numpy", np.asarray), ("torch", torch.from_numpy)])
def test_results_keep_the_dtype_and_share_no_memory(package, wrap, dtype):
    def convert(array):
        return wrap(array.astype(dtype))

    x, units = draw_layer("lstm", convert=convert)
    layer = IMPLS[package].layer(x.tolist(), units, cell="lstm", clip=np.float64(1), lengths=[2, T])
    calls = [(units[0][0], layer)]
    for name in SHAPES.keys() - set(ROUNDED):
        given = draw(SHAPES[name], convert)
        calls.append((given, getattr(IMPLS[package], name)(**given)))
    for given, result in calls:
        arrays = [np.asarray(part) for part in (*given.values(), *outputs(result))]
        assert all(array.dtype == dtype for array in arrays)
        assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2))


@pytest.mark.parametrize("name", SHAPES)
def test_nothing_is_broadcast(impl, name):
    for argument, shape in SHAPES[name].items():
        for wrong in [(1, *shape), shape[1:], *[(*shape[:i], 1, *shape[i + 1 :]) for i in range(len(shape))]]:
            if (name, argument, wrong) != ("rnn_forward", "input_sequence", (1, D)):
                with pytest.raises(ValueError, match=r"got shape .* expected \("):
                    getattr(impl, name)(**draw(SHAPES[name] | {argument: wrong}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight_ih": np.zeros((D, H))}, "weight_ih: got shape (3, 4), expected (H, D) = (4, 3)"),
        ({"bias_hh": [0]}, "bias_hh: got shape (1,), expected (H,) = (4,)"),
        ({"h_prev": [0] * H}, "h_prev: got shape (4,), expected (N, H) = (2, H)"),
        ({"x": [[1, 2, 3], [1, 2]]}, "x is ragged: got shape (2,) at x[1], expected (3,) like x[0]"),
        ({"x": []}, "x is empty: got shape (0,), expected (N, D)"),
        ({"x": np.zeros((0, D))}, "x is empty: got shape (0, 3), expected (N, D) = (N, 3)"),
        ({"bias_ih": [0, None, 0, 0]}, "bias_ih[1]: got NoneType, expected numbers in nested lists or an array"),
    ],
)
def test_an_error_names_the_argument_and_both_shapes(impl, change, message):
    with pytest.raises(ValueError) as error:
        impl.rnn_cell_forward(**draw(SHAPES["rnn_cell_forward"]) | change)
    assert str(error.value) == message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cell": "elman"}, "cell: got 'elman', expected 'rnn' or 'gru' or 'lstm'"),
        ({"cell": "gru"}, "units[0][0]['weight_hh']: got shape (4, 4), expected (3H, H) = (12, 4)"),
        ({"cell": "lstm"}, "'h0', 'c0']"),
        ({"cell": "gru", "nonlinearity": "relu"}, "nonlinearity of cell 'gru': got 'relu', expected 'tanh'"),
        ({"reset": "before"}, "reset of cell 'rnn': got 'before'"),
        ({"direction": "both"}, "direction: got 'both'"),
        ({"direction": "bidirectional"}, "units: got [1] units a layer, expected [2]"),
        ({"units": []}, "units: got [] units a layer, expected [1]"),
        ({"units": [[{"weight_ih": [[1]]}]]}, "units[0][0]: got keys ['weight_ih'], expected a dict of"),
        ({"batch_first": True}, "units[0][0]['h0']: got shape (2, 4), expected (N, H) = (5, 4)"),
        ({"lengths": [1]}, "lengths: got shape (1,), expected (N,) = (2,)"),
        ({"lengths": [0, 1]}, "lengths: got [0, 1], expected integers from 1 to T = 5"),
        ({"lengths": [6, 1]}, "lengths: got [6, 1]"),
        ({"lengths": [1.5, 1]}, "lengths: got [1.5, 1]"),
        ({"clip": 0}, "clip: got 0, expected a positive number"),
        ({"clip": math.nan}, "clip: got nan"),
        ({"activations": ["tanh"]}, "activations: got ['tanh'], expected one list a direction, like [['tanh']]"),
        ({"activations": [["gelu"]]}, "activations: got 'gelu'"),
        ({"activations": [["tanh"]], "nonlinearity": "relu"}, "nonlinearity beside activations"),
    ],
)
def test_layer_refuses(impl, change, message):
    x, units = draw_layer()
    with pytest.raises(ValueError) as error:
        impl.layer(**{"x": x, "units": units} | change)
    assert message in str(error.value)


@pytest.mark.parametrize("name", ["gru_cell", "gru_cell_backward", "gru_layer_backward"])
def test_a_gru_refuses_an_unknown_reset(impl, name):
    with pytest.raises(ValueError, match="reset: got 'never', expected 'after' or 'before'"):
        getattr(impl, name)(**draw(SHAPES[name]), reset="never")


def test_module_blames_its_input_and_not_its_weights():
    with pytest.raises(ValueError, match=r"x: got shape \(2, 4\), expected \(N, D\) = \(2, 3\)"):
        IMPLS["torch"].RNN(D, H, OUTPUTS)(torch.zeros(N, H), torch.zeros(N, D))
    with pytest.raises(ValueError, match="sizes"):
        IMPLS["torch"].RNN(D, 0, OUTPUTS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cell", "options"), [("rnn", {}), ("rnn", {"nonlinearity": "relu"}), ("gru", {}), ("lstm", {})]
)
@torch.no_grad()
def test_layer_agrees_with_torch_nn_whatever_the_padding_holds(impl, cell, options):
    x, units = draw_layer(cell, layers=2, directions=2, convert=torch.from_numpy)
    x[3:, 0] = torch.tensor([math.nan, math.inf, 1e300], dtype=x.dtype)
    flat = [unit for level in units for unit in level]
    module = getattr(torch.nn, cell.upper())(D, H, 2, bidirectional=True, dtype=x.dtype, **options)
    for parameter, value in zip(module.parameters(), [unit[key] for unit in flat for key in parameters(1)]):
        parameter.copy_(value)
    state = tuple(torch.stack([unit[key] for unit in flat]) for key in ("h0", "c0") if key in flat[0])
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, [3, T], enforce_sorted=False)
    y, last = module(packed, state if cell == "lstm" else state[0])
    y, _ = torch.nn.utils.rnn.pad_packed_sequence(y, batch_first=True)
    lists = x.swapaxes(0, 1).tolist(), draw_layer(cell, layers=2, directions=2)[1]
    got = impl.layer(*lists, cell=cell, direction="bidirectional", lengths=[3, T], batch_first=True, **options)
    assert_same(got, (y, *outputs(last)))


@pytest.mark.parametrize(
    ("cell", "name", "options"),
    [
        ("rnn", "rnn_cell_forward", {}),
        ("gru", "gru_cell", {}),
        ("gru", "gru_cell", {"reset": "before"}),
        ("lstm", "lstm_cell", {}),
    ],
)
def test_a_layer_of_one_step_is_its_cell(impl, cell, name, options):
    x, [[unit]] = draw_layer(cell)
    state = [unit[key] for key in ("h0", "c0") if key in unit]
    expected = getattr(impl, name)(x[0], *state, *[unit[key] for key in parameters(1)], **options)
    last = outputs(impl.layer(x[:1], [[unit]], cell=cell, direction="reverse", **options))[1:]
    assert_same(tuple(part[0] for part in last), expected)


def test_clip_covers_the_gates_and_spares_the_cell_state(impl):
    unit = {"weight_ih": [[9]] * 4, "weight_hh": [[0]] * 4, "h0": [[0]], "c0": [[5]]}
    got = impl.layer([[[1]]], [[unit]], cell="lstm", clip=2, activations=[["relu", "tanh", "relu"]])
    c = 2 * 5 + 2 * math.tanh(2)
    assert_same(got, ([[[2 * c]]], [[[2 * c]]], [[[c]]]))


def test_cell_backward_agrees_with_autograd(impl):
    given = draw(SHAPES["rnn_cell_forward"], lambda a: torch.tensor(a, requires_grad=True))
    x, h_prev, weight_ih, weight_hh, *_ = operands = list(given.values())
    h, grad_h = torch.rnn_tanh_cell(*operands), draw({"grad": (N, H)}, torch.from_numpy, seed=1)["grad"]
    got = impl.rnn_cell_backward(*[a.tolist() for a in (grad_h, h, x, h_prev, weight_ih, weight_hh)])
    assert_same(got, torch.autograd.grad(h, operands, grad_h))


@pytest.mark.parametrize("steps", [1, T])
def test_layer_backward_agrees_with_autograd(impl, steps):
    given = draw({"x": (steps, N, D), "h0": (N, H)} | parameters(1), lambda a: torch.tensor(a, requires_grad=True))
    x, h0, *weights = operands = list(given.values())
    states = itertools.accumulate(x, lambda h, token: torch.rnn_tanh_cell(token, h, *weights), initial=h0)
    y, grad_y = torch.stack(list(states)[1:]), draw({"grad": (steps, N, H)}, torch.from_numpy, seed=1)["grad"]
    got = impl.rnn_layer_backward(*[a.tolist() for a in (grad_y, y, x, h0, *weights[:2])])
    assert_same(got, torch.autograd.grad(y, operands, grad_y))


def draw_leaves(name, steps=None):
    """Return the arguments of a backward pass as tensors for autograd, then as lists. A sequence is cut to `steps`."""
    given = draw(SHAPES[name], np.asarray)
    arrays = [array[:steps] if array.ndim == 3 else array for array in given.values()]
    return [torch.tensor(array, requires_grad=True) for array in arrays], [array.tolist() for array in arrays]


# torch has no GRU of its own that resets before the product.
GRU_CELLS = {"after": torch.gru_cell, "before": partial(rnnspec_impls.torch.gru_cell, reset="before")}


@pytest.mark.parametrize("reset", GRU_CELLS)
def test_gru_cell_backward_agrees_with_autograd(impl, reset):
    (grad_h, *operands), lists = draw_leaves("gru_cell_backward")
    h = GRU_CELLS[reset](*operands)
    assert_same(impl.gru_cell_backward(*lists, reset=reset), torch.autograd.grad(h, operands, grad_h))


def test_lstm_cell_backward_agrees_with_autograd(impl):
    (grad_h, grad_c, *operands), lists = draw_leaves("lstm_cell_backward")
    x, h_prev, c_prev, *weights = operands
    state = torch.lstm_cell(x, (h_prev, c_prev), *weights)
    assert_same(impl.lstm_cell_backward(*lists), torch.autograd.grad(state, operands, (grad_h, grad_c)))


@pytest.mark.parametrize("reset", GRU_CELLS)
@pytest.mark.parametrize("steps", [1, T])
def test_gru_layer_backward_agrees_with_autograd(impl, reset, steps):
    (grad_y, *operands), lists = draw_leaves("gru_layer_backward", steps)
    x, h0, *weights = operands
    states = itertools.accumulate(x, lambda h, token: GRU_CELLS[reset](token, h, *weights), initial=h0)
    y = torch.stack(list(states)[1:])
    assert_same(impl.gru_layer_backward(*lists, reset=reset), torch.autograd.grad(y, operands, grad_y))


@pytest.mark.parametrize("steps", [1, T])
def test_lstm_layer_backward_agrees_with_autograd(impl, steps):
    (grad_y, grad_c_n, *operands), lists = draw_leaves("lstm_layer_backward", steps)
    x, h, c, *weights = operands
    y = []
    for token in x:
        h, c = torch.lstm_cell(token, (h, c), *weights)
        y.append(h)
    expected = torch.autograd.grad((torch.stack(y), c), operands, (grad_y, grad_c_n))
    assert_same(impl.lstm_layer_backward(*lists), expected)
