"""Rules about the numbers that come out: their range, and how they are rounded."""

import numpy as np

from rnnspec.arithmetic.balls import on_grid
from rnnspec.cases.regimes import AMPLIFYING, LARGE, ORDINARY, Regime
from rnnspec.cases.strategies import small
from rnnspec.judging.rule import Rule, formula_on
from rnnspec.judging.trials import Trial, mismatch
from rnnspec.standard.case import Case


def _in_range(trial: Trial, case: Case) -> None:
    outputs, balls = trial.observe(case)
    name = trial.variant.outputs("")[0].name
    if name not in balls:
        return
    limit = 1 + 3 * (trial.precision.allowance + trial.precision.activation_error)
    # A user's own cell may have a formula that leaves the range.
    wrong = (np.abs(outputs[name]) > limit) & ~(np.abs(balls[name].mid) > 1 + trial.precision.allowance)
    if wrong.any():
        raise mismatch("property", f"{name} leaves the range −1 to 1.", case, name, outputs[name], balls[name], wrong)


OUTPUT_RANGE = Rule("output-range", small(LARGE, Regime(bias=20)), _in_range)


def _is_not_rounded(trial: Trial, case: Case) -> None:
    outputs, balls = trial.observe(case)
    for name, ball in balls.items():
        values = outputs[name]
        outside = ball.excludes(values) & (np.abs(values) != 1)
        if not outside.any() or not values.any():
            continue
        for step in (1e-1, 1e-2, 1e-3, 1e-4, 1e-5):
            wrong = outside & (np.abs(values - ball.mid) <= step + ball.radius)
            if wrong.any() and on_grid(values, step).all():
                message = f"{name} is rounded to multiples of {step:g}."
                raise mismatch("property", message, case, name, values, ball, wrong)


NO_ROUNDING = Rule("no-rounding", small(ORDINARY), _is_not_rounded)


def _has_four_decimals(trial: Trial, case: Case) -> None:
    outputs, balls = trial.observe(case)
    for name, ball in balls.items():
        wrong = ~on_grid(outputs[name], 1e-4) & np.isfinite(outputs[name])
        if wrong.any():
            raise mismatch("property", f"{name} has more than 4 decimals.", case, name, outputs[name], ball, wrong)


FOUR_DECIMALS = Rule("four-decimals", small(ORDINARY), _has_four_decimals)
ROUND_FINAL_ONLY = formula_on(
    "round-final-only", small(AMPLIFYING, calls=16, always=[{"T": 2}, {"T": 2, "H": 1}, {"T": 3}], steps=[2, 3])
)
