"""What a known failure excuses, and what is still checked behind it."""

import numpy as np
import pytest

from rnnspec.judging.known_failures import KnownFailure, marked
from rnnspec.judging.settings import Settings
from rnnspec.running.checking import results_of
from rnnspec_impls import numpy as reference


def listed(code, *rules, cause=None, **settings):
    (result,) = results_of(code, Settings(profile="quick", known=rules, **settings))
    return marked(result, [KnownFailure("", rule, "a reason", cause) for rule in rules])


def transposed_layer(ignored=()):
    def layer(x, units, *, cell, **options):
        assert cell == "rnn"
        units = [[unit | {"weight_hh": unit["weight_hh"].T} for unit in level] for level in units]
        return reference.layer(x, units, **{name: value for name, value in options.items() if name not in ignored})

    return layer


def test_the_other_rules_are_judged_against_the_near_miss():
    result = listed(transposed_layer(), "formula", "published-cases", "stack", cause="`weight_hh` is transposed")
    assert result.excused and not result.stale
    judged = {rule.id for rule in result.rules if rule.status == "pass" and rule.against_near_miss}
    assert judged >= {"any-size", "saturation", "stack", "bidirectional", "lengths", "combined-options"}


def test_a_further_fault_is_not_excused():
    result = listed(transposed_layer(ignored=["clip"]), "formula", "published-cases")
    assert [rule.id for rule in result.broken if rule.known is None] == ["clip"]


def test_another_cause_is_not_excused():
    result = listed(transposed_layer(), "formula", "published-cases", cause="`bias_hh` has no effect")
    assert not result.excused and "the diagnosis does not contain" in result.notes[-1]


@pytest.mark.parametrize(
    ("body", "why"),
    [(lambda z: np.sin(3 * z) * z, "no near miss explains"), (lambda z: 1 / 0, "no result on ordinary inputs")],
)
def test_rules_that_stay_blocked_are_not_excused(body, why):
    def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        return body(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh)

    result = listed(rnn_cell_forward, "formula", "published-cases", "output-range")
    assert not result.excused and why in result.notes[-1]


def test_a_required_rule_that_did_not_run_is_not_excused():
    def layer(x, units, *, cell):
        assert cell == "rnn"
        return reference.layer(x, units)

    result = listed(layer, "lengths", require=["lengths"])
    assert not result.excused and "the required rule lengths did not run" in result.notes[-1]


def test_a_required_rule_that_is_blocked_fails():
    assert "lengths" in [rule.id for rule in listed(transposed_layer(), require=["lengths"]).broken]
