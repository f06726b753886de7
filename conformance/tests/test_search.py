"""Rules run under Hypothesis, and nothing of Hypothesis's shows through."""

import random
import sys

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import rnnspec
from rnnspec.cases.recipes import Recipe
from rnnspec.cases.regimes import ORDINARY
from rnnspec.cases.search import drawn, search
from rnnspec.cases.strategies import Plan, no_larger_than, recipes
from rnnspec_impls.numpy import rnn_cell_forward

LIKE = Recipe((ORDINARY,), 1)
PLAN = Plan(
    [Recipe((ORDINARY,), 1, {"H": 257}), Recipe((ORDINARY,), 1, {"H": 129})],
    recipes(LIKE, {"N": range(1, 9), "H": range(1, 9)}),
    draws=10,
)


def tried(seed=0, fails=lambda recipe: False):
    seen = []
    search(PLAN, lambda recipe: seen.append(recipe) or fails(recipe), seed)
    return seen


def test_the_examples_come_first_and_the_draws_follow_from_the_seed():
    assert tried(3) == [*PLAN.examples, *drawn(PLAN, 3)]
    assert len(drawn(PLAN, 3)) == 10
    assert drawn(PLAN, 3) != drawn(PLAN, 4)


@pytest.mark.parametrize("position", [0, 1, 2, 5])
def test_nothing_is_tried_after_the_first_failure(position):
    answers = iter([*(False for _ in range(position)), True])
    assert tried(fails=lambda recipe: next(answers)) == tried()[: position + 1]


@pytest.mark.parametrize("seed", range(3))
def test_hypothesis_shrinks_sizes_and_options(seed):
    options = {"layers": 2, "batch_first": True, "direction": "reverse", "clip": 0.5}
    large = Recipe((ORDINARY,), 1, {"T": 18, "N": 17, "H": 33}, options)

    def fails(recipe):
        return recipe.sizes["T"] >= 3 and {"layers", "clip"} <= recipe.options.keys()

    smallest = search(Plan([], no_larger_than(large, resize=True), 30), fails, seed, shrinks=True)
    assert (smallest.sizes, smallest.options) == ({"T": 3, "N": 1, "H": 1}, {"layers": 2, "clip": 0.5})


def test_a_failure_that_comes_and_goes_is_not_flaky():
    chance, failed = random.Random(0), []

    def fails(recipe):
        if chance.random() < 0.5:
            failed.append(recipe)
        return recipe in failed

    assert search(Plan([], PLAN.strategy, 30), fails, 0, shrinks=True) in failed


def test_the_code_keeps_its_recursion_limit_and_gets_new_random_numbers():
    seen = []
    tried(fails=lambda recipe: seen.append((sys.getrecursionlimit(), random.random(), np.random.rand())))
    limits, from_python, from_numpy = map(set, zip(*seen))
    assert limits == {sys.getrecursionlimit()}
    assert len(from_python) == len(from_numpy) == 12


def test_a_check_is_the_same_inside_a_users_own_test_and_profile(capsys):
    def check():
        return rnnspec.check(rnn_cell_forward, profile="quick")

    reports, earlier = [], hypothesis.settings.get_current_profile_name()
    hypothesis.settings.register_profile("loud", max_examples=1, verbosity=hypothesis.Verbosity.debug, deadline=1)
    hypothesis.settings.load_profile("loud")
    try:
        reports.append(check())
    finally:
        hypothesis.settings.load_profile(earlier)

    @hypothesis.settings(database=None, deadline=None)
    @hypothesis.given(st.none())
    def users_test(_):
        reports.append(check())

    users_test()
    assert reports == [check(), check()]
    assert capsys.readouterr().out == ""


def test_code_that_compiles_each_shape_meets_few_even_when_it_fails():
    shapes = set()

    def cell(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        shapes.add((x.shape, h_prev.shape))
        return rnn_cell_forward(x, h_prev, weight_ih, weight_hh.T, bias_ih, bias_hh)

    cell.rnnspec = {"compiles": True}
    (result,) = rnnspec.check(cell, variant="two-bias-cell").results
    assert result.diagnosis == "`weight_hh` is transposed."
    assert len(shapes) <= 20


def test_code_that_exits_while_its_failure_is_shrunk_is_not_called_again():
    calls = []

    def cell(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        calls.append(len(weight_hh))
        if calls[-1] == 33 and x.shape == (1, 1):  # Only shrinking comes here.
            calls.append("exit")
            sys.exit()
        return rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh) + (len(weight_hh) > 32)

    (result,) = rnnspec.check(cell, variant="two-bias-cell").results
    assert result.verdict == "fail"
    assert calls.index("exit") == len(calls) - 1
