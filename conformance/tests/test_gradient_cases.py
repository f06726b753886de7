"""The cases for gradients are ones in which a gradient survives, and in which each output's loss is tried."""

import numpy as np
import pytest

from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.cases.abilities import Abilities, Interface
from rnnspec.cases.gates import counting, remembering
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import LAST_STEP
from rnnspec.judging.rules import RULES
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

FLOAT32 = PRECISIONS["float32"]
LAYOUT = ["bidirectional", "stack", "lengths", "batch-first"]


def maker_for(name, outputs=(), supported=(), **options):
    subject = Interface(variant(name, options["cell"]), Options(**options), Abilities(outputs, autograd=True))
    return CaseMaker(subject, FLOAT32, 0, supported=list(supported))


@pytest.mark.parametrize(
    ("options", "initial"),
    [({"cell": "gru"}, "grad_h0"), ({"cell": "gru", "update": "takes-new"}, "grad_h0"), ({"cell": "lstm"}, "grad_c0")],
)
def test_the_last_step_s_gradient_reaches_the_first_of_300_and_its_ball_is_narrow(options, initial):
    maker = maker_for("layer-backward", **options)
    spec = maker.subject.variant
    case = maker.case(remembering(spec.cell, maker.subject.options), 1, {"T": 300, "N": 2})
    for name in case.named("upstream"):
        case.arrays[name][:] = 0
    case.arrays["grad_y"][:, -1] = 1
    ball = spec.expected(case, FLOAT32, {})[initial]
    assert np.median(np.abs(ball.mid)) > 0.05
    assert np.median(ball.radius / np.abs(ball.mid)) < 0.02


def test_a_cell_with_no_gates_has_none_to_hold_open():
    cell = variant("layer").cell
    assert remembering(cell, Options()) == counting(cell, Options()) == ()


def test_a_memory_counts_the_steps():
    maker = maker_for("layer", cell="lstm")
    spec = maker.subject.variant
    case = maker.case(counting(spec.cell, maker.subject.options), 1, {"T": 100, "N": 2})
    climb = spec.expected(case.keep("T", range(45)), FLOAT32, {})["c_n"].mid - case.arrays["c0"]
    assert np.abs(climb).max() == pytest.approx(45, abs=0.01)


def test_a_loss_on_the_last_step_keeps_the_final_memory_s():
    case = maker_for("layer-backward", cell="lstm").case([LAST_STEP], 1, {"T": 3, "N": 2})
    assert case.arrays["grad_y"].any((0, 2, 3)).tolist() == [False, False, True]
    assert case.arrays["grad_c_n"].all()


def losses(case):
    return tuple(name for name in case.named("upstream") if case.arrays[name].any())


def test_autograd_has_a_loss_on_each_output_alone_and_on_all_with_every_option():
    cases = RULES["autograd"].cases(maker_for("layer", ("y", "h_n", "c_n"), LAYOUT, cell="lstm"))
    deep = [
        case
        for case in cases
        if (case.options.layers, case.options.directions) == (3, 2)
        and case.options.lengths
        and case.options.batch_first
    ]
    assert set(map(losses, deep)) == {("grad_y",), ("grad_h_n",), ("grad_c_n",), ("grad_y", "grad_h_n", "grad_c_n")}


def test_autograd_has_no_loss_on_an_output_that_is_not_given():
    cases = RULES["autograd"].cases(maker_for("layer", ("y",), cell="lstm"))
    assert set(map(losses, cases)) == {("grad_y",)}


@pytest.mark.parametrize(("padding", "has_loss"), [("zero", True), ("previous", False), ("unspecified", False)])
def test_padded_steps_have_a_loss_only_where_they_are_zero(padding, has_loss):
    maker = maker_for("layer", ("y",), ["lengths"], cell="gru", padding=padding)
    case = next(case for case in RULES["autograd"].cases(maker) if case.options.lengths)
    length = case.options.lengths[0]
    assert case.arrays["grad_y"][:, :length, 0].all()
    assert case.arrays["grad_y"][:, length:, 0].any() == has_loss
