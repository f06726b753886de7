"""The hand-written Python on the pages of the layer and the backward passes gives what the checker derives."""

import inspect
import re
from importlib.resources import files

import numpy as np
import pytest

from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.cases.abilities import Abilities, Interface
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import ORDINARY
from rnnspec.standard import pages
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

FLOAT64 = PRECISIONS["float64"]
CELLS = ["rnn", "gru", "lstm"]
BACKWARD = ["cell-backward", "layer-backward"]
SIZES = [{"T": 4, "N": 3, "D": 2, "H": 5}, dict.fromkeys("TNDH", 3), dict.fromkeys("TNDH", 1)]
VOCABULARY = {
    "np": np,
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "split": lambda z, count: np.split(z, count, axis=-1),
    "join": lambda *parts: np.concatenate(parts, axis=-1),
}
WIRINGS = [
    {},
    {"direction": "reverse"},
    {"lengths": ()},
    {"direction": "reverse", "lengths": ()},
    {"layers": 3, "direction": "bidirectional", "lengths": ()},
]


def text_of(name):
    return files("rnnspec_spec").joinpath(f"{name}.md").read_text(encoding="utf-8")


def code_on(name):
    section = text_of(name).partition("\n## Executable definition\n")[2].partition("\n## ")[0]
    return "\n".join(re.findall(r"^```python\n(.*?)^```", section, re.M | re.S))


CODE = "\n".join(map(code_on, ["two-bias-cell", "gru-cell", "lstm-cell", *pages.DERIVED]))


def defined(function, code):
    names = dict(VOCABULARY)
    exec(code, names)
    return names[function]


def cases(chosen, **options):
    maker = CaseMaker(Interface(chosen, Options(cell=chosen.cell.name), Abilities(())), FLOAT64, 0)
    return [maker.case([ORDINARY], 1, sizes, **options) for sizes in SIZES]


def outside(balls, outputs):
    for name, values in outputs.items():
        assert values.shape == balls[name].mid.shape[1:], name
        assert balls[name].radius.max() < 1e-9, name
    return {name for name, values in outputs.items() if balls[name].excludes(values[None]).any()}


def wrong_results(name, cell, code=CODE, function=None, **options):
    """Of a function with the variant's signature."""
    chosen, wrong = variant(name, cell), set()
    signature = chosen.signature
    written = defined(function or signature.name, code)
    assert tuple(inspect.signature(written).parameters) == signature.parameters
    for case in cases(chosen, **options):
        saved = chosen.saved(case, FLOAT64)
        arrays = {**case.arrays, **saved}
        results = written(*(arrays[each][0] for each in signature.parameters))
        outputs = dict(zip(signature.results, results if isinstance(results, tuple) else [results], strict=True))
        wrong |= outside(chosen.expected(case, FLOAT64, saved), outputs)
    return wrong


def wrong_in_full_form(cell, code=CODE, **options):
    chosen, layer, wrong = variant("layer", cell), defined("layer", code), set()
    of_unit = [each.name for each in chosen.operands if each.part == "unit"]
    for case in cases(chosen, **options):
        arrays, asked = {name: array[0].copy() for name, array in case.arrays.items()}, case.options
        for row, length in enumerate(asked.lengths or ()):
            arrays["x"][length:, row] = np.nan
        units = [[{name: arrays[name + side] for name in of_unit} for side in level] for level in asked.suffixes]
        results = layer(arrays["x"], units, cell=cell, direction=asked.direction, lengths=asked.lengths)
        outputs = {name: values for name, values in zip(("y", "h_n", "c_n"), results) if values is not None}
        balls = chosen.expected(case, FLOAT64, {})
        assert outputs.keys() == balls.keys()
        wrong |= outside(balls, outputs)
    return wrong


def mistaken(right, wrong):
    assert right in CODE
    return CODE.replace(right, wrong)


def test_the_short_form_of_the_layer():
    assert wrong_results("layer", "rnn") == set()


@pytest.mark.parametrize("options", WIRINGS, ids=str)
@pytest.mark.parametrize("cell", CELLS)
def test_the_full_form_of_the_layer(cell, options):
    assert wrong_in_full_form(cell, **options) == set()


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("name", BACKWARD)
def test_a_backward_pass(name, cell):
    assert wrong_results(name, cell) == set()


def test_the_backward_pass_of_a_gru_that_resets_before_the_product():
    function = "gru_cell_backward_reset_before"
    assert wrong_results("cell-backward", "gru", function=function, reset="before") == set()
    assert wrong_results("cell-backward", "gru", function=function, reset="after")


@pytest.mark.parametrize(
    ("name", "cell", "right", "wrong", "result"),
    [
        ("layer", "rnn", "rnn_cell_forward(x_t, h,", "rnn_cell_forward(x_t, h0,", "y"),
        ("cell-backward", "rnn", "delta @ weight_hh", "delta @ weight_hh.T", "grad_h_prev"),
        ("cell-backward", "gru", "delta_z, r * delta_n", "delta_z, delta_n", "grad_bias_hh"),
        ("cell-backward", "lstm", "grad_c_prev = e * f", "grad_c_prev = grad_c * f", "grad_c_prev"),
        ("layer-backward", "rnn", "sum(steps)", "steps[-1]", "grad_weight_hh"),
        ("layer-backward", "gru", "grad_y[t] + carry\n", "grad_y[t]\n", "grad_h0"),
        ("layer-backward", "lstm", "np.zeros_like(h0), grad_c_n", "np.zeros_like(h0), 0", "grad_c0"),
    ],
)
def test_a_mistake_on_a_page_would_show(name, cell, right, wrong, result):
    assert result in wrong_results(name, cell, mistaken(right, wrong))


def test_a_mistake_in_the_full_form_would_show():
    assert "h_n" in wrong_in_full_form("gru", mistaken("np.where(is_real, new, old)", "new"), lengths=())


@pytest.mark.parametrize(("cell", "column"), [("gru", 1), ("lstm", 2)])
@pytest.mark.parametrize("name", BACKWARD)
def test_the_table_of_a_gated_cell_s_arguments(name, cell, column):
    chosen = variant(name, cell)
    table = text_of(name).partition("| Argument | GRU | LSTM |\n")[2].partition("\n\n")[0]
    rows = [[each.strip(" `") for each in line.split("|")[1:]] for line in table.splitlines()[1:]]
    derived = [(each, f"({', '.join(chosen.operand(each).shape)})") for each in chosen.signature.parameters]
    assert [(row[0], row[column]) for row in rows if row[column]] == derived
