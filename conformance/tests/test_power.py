"""The suite's own power, on one seed. `benchmarks/power.py` runs twenty."""

import tomllib
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch

import rnnspec
from collection import CORRECT, DOUBLE, FAULTY, gated_backward, modules
from rnnspec.judging.settings import Settings
from rnnspec.running.checking import results_of
from rnnspec.running.examination import Examined
from rnnspec_impls import numpy as reference

EVERY_CORRECT = [*CORRECT, *gated_backward.CORRECT, *modules.CORRECT]
EVERY_FAULTY = [*FAULTY, *gated_backward.FAULTY, *modules.FAULTY]
CAUSES = tomllib.loads((Path(__file__).parent / "collection/causes.toml").read_text(encoding="utf-8"))


def is_slow(specimen):
    is_long = specimen.variant.startswith("layer") and not specimen.name.startswith("layer/short-")
    return "rules" in CAUSES[specimen.name] if specimen.name in CAUSES else is_long


def names(specimens):
    """CI takes one in ten of the slow ones."""
    slow = [each.name for each in specimens if is_slow(each)]
    marks = {name: pytest.mark.slow for name in slow if name not in slow[::10]}
    chosen = [pytest.param(each, id=each.name, marks=marks.get(each.name, ())) for each in specimens]
    return pytest.mark.parametrize("specimen", chosen)


@pytest.fixture(autouse=True)
def without_lines(monkeypatch):
    """Finding a fault's line doubles the time, and has tests of its own."""
    monkeypatch.setattr(Examined, "has_a_line_to_find", False)


def first_failure(report):
    return next(result for result in report.results if result.verdict == "fail")


@names([each for each in EVERY_CORRECT if not each.name.startswith("layer/full-")])
def test_a_correct_implementation_passes(specimen):
    (result,) = rnnspec.check(specimen.function, variant=specimen.variant, profile="quick").results
    assert (result.verdict, result.precision) == ("pass", specimen.precision)


@names(EVERY_FAULTY)
def test_a_fault_is_caught_named_and_reproduced(specimen):
    expected = CAUSES[specimen.name]
    results = results_of(specimen.function, Settings(specimen.variant, rules=expected.get("rules")))
    result = next(result for result in results if result.verdict == "fail")
    assert result.diagnosis == expected.get("cause")
    assert "clue" not in expected or expected["clue"] in result.observed
    if specimen.kind != "history":
        symbol = result.symbol.partition("[")[0]
        with np.errstate(all="ignore"), pytest.raises((AssertionError, ArithmeticError, LookupError, ValueError)):
            exec(result.broken[0].counterexample.snippet, {symbol: specimen.function})


@names(DOUBLE)
def test_two_faults_give_both_causes_or_neither(specimen):
    diagnosis = first_failure(rnnspec.check(specimen.function, variant=specimen.variant)).diagnosis
    assert diagnosis is None or diagnosis.count(". ") >= 1


ORDERS = [*list(permutations("ifgo"))[1:], *list(permutations("rzn"))[1:]]


@pytest.mark.parametrize(
    "order",
    [pytest.param(each, marks=pytest.mark.slow if at % 4 else (), id="".join(each)) for at, each in enumerate(ORDERS)],
)
def test_a_wrong_gate_order_is_named(order):
    usual = "ifgo" if len(order) == 4 else "rzn"

    def read(*arrays):
        return [np.concatenate([np.split(each, len(usual))[order.index(gate)] for gate in usual]) for each in arrays]

    def lstm_cell(x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        return reference.lstm_cell(x, h_prev, c_prev, *read(weight_ih, weight_hh, bias_ih, bias_hh))

    def gru_cell(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        return reference.gru_cell(x, h_prev, *read(weight_ih, weight_hh, bias_ih, bias_hh))

    result = first_failure(rnnspec.check(lstm_cell if len(order) == 4 else gru_cell, profile="quick"))
    assert result.diagnosis.startswith(f"The gates are read in the order {', '.join(order)};")
    assert result.broken[0].id == "gate-order"


def test_a_counterexample_can_be_checked_by_hand():
    def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        return np.tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh + bias_hh)

    inputs = first_failure(rnnspec.check(rnn_cell_forward)).broken[0].counterexample.inputs
    assert inputs["weight_hh"] in ("[[0, 1], [0, 0]]", "[[0, 0], [1, 0]]")
    assert set("".join(inputs.values())) <= set("[], 01")


def test_a_mutation_and_a_wrong_formula_are_both_named():
    def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        bias_ih += bias_hh
        return np.tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh)

    expected = "`weight_hh` is transposed. The call changes its argument `bias_ih`."
    assert first_failure(rnnspec.check(rnn_cell_forward)).diagnosis == expected


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bits_pass_only_when_demanded_and_still_show_a_fault(dtype):
    def cell(transposed):
        def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
            x, h, w, u, b, c = (
                each.to(getattr(torch, dtype)) for each in (x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh)
            )
            return torch.tanh(x @ w.T + b + h @ (u if transposed else u.T) + c)

        return rnn_cell_forward

    assert f"--dtype {dtype}" in first_failure(rnnspec.check(cell(False))).diagnosis
    assert rnnspec.check(cell(False), dtype=dtype).results[0].precision == dtype
    assert first_failure(rnnspec.check(cell(True), dtype=dtype)).diagnosis == "`weight_hh` is transposed."


@pytest.mark.parametrize(("accident", "status"), [(True, "fail"), (False, "unsupported")])
def test_an_option_that_crashes_is_not_taken_for_one_that_is_refused(accident, status):
    def layer(x, units, *, cell, clip=None):
        if clip and accident:
            np.split(x, 7)
        if clip or cell != "rnn":
            raise ValueError("not offered")
        return reference.layer(x, units)

    (result,) = rnnspec.check(layer, profile="quick").results
    assert {rule.id: rule.status for rule in result.rules}["clip"] == status


def lstm_cell_with(gate=reference.cells.sigmoid, squash=np.tanh, squash_cell=np.tanh):
    def lstm_cell(x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        i, f, g, o = np.split(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh, 4, axis=1)
        c = gate(f) * c_prev + gate(i) * squash(g)
        return gate(o) * squash_cell(c), c

    return lstm_cell


def stack_fed_its_input(x, units, *, cell, **options):
    if options or cell != "rnn":
        raise NotImplementedError
    finals = []
    for (unit,) in units:
        y = [unit.get("h0", np.zeros((x.shape[1], len(unit["weight_hh"]))))]
        for step in x @ unit["weight_ih"].T + unit.get("bias_ih", 0) + unit.get("bias_hh", 0):
            y.append(np.tanh(step + y[-1] @ unit["weight_hh"].T))
        finals.append(y[-1])
    return np.stack(y[1:]), np.stack(finals), None


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lstm_cell_with(np.tanh, reference.cells.sigmoid, reference.cells.sigmoid), "exchanged"),
        (lstm_cell_with(squash_cell=lambda c: (np.exp(2 * c) - 1) / (np.exp(2 * c) + 1)), "It overflows"),
        (stack_fed_its_input, "is fed the stack's input"),
    ],
    ids=["exchanged activations", "overflow in the cell state", "a stack fed its input"],
)
def test_a_common_fault_is_named(function, cause):
    assert cause in first_failure(rnnspec.check(function, profile="quick")).diagnosis
