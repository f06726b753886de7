"""Rules about what a call leaves behind: in its arguments, in earlier results, and in later calls."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import leaves, to_array
from rnnspec.calling.subjects import Unreadable
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import EQUAL, ONES, CaseMaker
from rnnspec.cases.regimes import HUGE, ORDINARY
from rnnspec.cases.strategies import small
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rule import Rule
from rnnspec.judging.trials import Trial, mismatch
from rnnspec.standard.case import Case, Sizes
from rnnspec.standard.variants import Outputs

ANY_SHAPE: Sequence[Sizes] = ({}, {"N": 1, "T": 1}, EQUAL, ONES, {"N": 33, "H": 33})


def _needs_objects(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.EXTERNAL if maker.subject.abilities.external else None


def _another(case: Case) -> Case:
    """Other numbers in the same shapes."""
    return case.changed({name: -2 * array for name, array in case.arrays.items()})


def _leaves_inputs(trial: Trial, case: Case) -> None:
    convert = trial.subject.converter(case, trial.precision)
    stored, saved = getattr(trial.subject, "stored", ()), trial.saved(case)
    for index, (arrays, passed, _) in enumerate(trial.calls(case, saved)):
        for name, original in arrays.items():
            if name not in stored and (path := _changed_path(passed[name], original, convert)) is not None:
                where = name + path
                raise Broken("property", f"The call changes its argument `{where}`.", case, index, changed=where)
    trial.count(case, trial.variant.expected(case, trial.precision, saved))


def _changed_path(passed: Any, original: Any, convert: Callable[[Array], Any]) -> str | None:
    """Where in an argument the first change is, such as `[0]`; or an empty path, if it is the argument itself."""
    try:
        for (path, now), (_, before) in zip(leaves(passed, original), leaves(original, original)):
            if not np.array_equal(to_array(now), to_array(convert(before))):
                return path
    except (LookupError, TypeError, ValueError):
        return ""
    return None


INPUTS_UNCHANGED = Rule(
    "inputs-unchanged", small(ORDINARY, HUGE[0], calls=2, always=ANY_SHAPE), _leaves_inputs, [_needs_objects]
)


def _keeps_results(trial: Trial, case: Case) -> None:
    message = "A later call overwrites the result of an earlier one."
    reader = trial.subject.reader(case)
    for index in range(len(case)):
        first, later = case.call(index), _another(case.call(index))
        outputs, balls = trial.observe(first)
        _, _, result = next(trial.calls(first, trial.saved(first)))
        before = reader.assemble([reader.read(result)])
        trial.run(later)
        try:
            after = reader.assemble([reader.read(result)])
        except Unreadable:
            raise Broken("property", message, first, 0, after=(later,)) from None
        for name, ball in balls.items():
            if not np.array_equal(before[name], after[name], equal_nan=True):
                everywhere = np.ones(outputs[name].shape, bool)
                broken = mismatch("property", message, first, name, after[name], ball, everywhere)
                raise replace(broken, after=(later,))


RESULT_KEPT = Rule("result-kept", small(ORDINARY, calls=1, always=ANY_SHAPE), _keeps_results, [_needs_objects])


def _has_no_history(trial: Trial, case: Case) -> None:
    """One call gives the same before and after another, and that other does not use the first one's arrays."""
    message = "The result depends on earlier calls."
    for index in range(len(case)):
        first, second = case.call(index), _another(case.call(index))
        early, early_balls = trial.observe(first)
        between, between_balls = trial.observe(second)
        late, late_balls = trial.observe(first)
        for name in early_balls:
            differ = np.abs(early[name] - late[name]) > early_balls[name].radius + late_balls[name].radius
            for values, ball in ((late[name], late_balls[name]), (early[name], early_balls[name])):
                wrong = differ & ball.excludes(values)
                if wrong.any():
                    broken = mismatch("property", message, first, name, values, ball, wrong)
                    raise replace(broken, before=(first, second))
        if not _is_right(early, early_balls):
            continue  # A wrong formula can fit the first call's arrays by chance.
        for name, ball in between_balls.items():
            wrong = ball.excludes(between[name])
            if wrong.any() and _is_stale(trial, first, second, between):
                raise replace(mismatch("property", message, second, name, between[name], ball, wrong), before=(first,))


def _is_right(outputs: Outputs, balls: dict[str, Ball]) -> bool:
    return not any(ball.excludes(outputs[name]).any() for name, ball in balls.items())


def _is_stale(trial: Trial, first: Case, second: Case, outputs: Outputs) -> bool:
    """Whether the second call's outputs are right for some of the first call's arrays."""
    biases, matrices = first.named("bias"), first.named("weights", "recurrent")
    each_alone = [[name] for name in first.arrays]
    for names in [*each_alone, biases, matrices, matrices + biases, list(first.arrays)]:
        balls = trial.balls(second.changed({name: first.arrays[name] for name in names}), outputs)
        if _is_right(outputs, balls):
            return True
    return False


NO_HISTORY = Rule(
    "no-history", small(ORDINARY, calls=2, always=[dict.fromkeys(ONES, 2), {}]), _has_no_history, shrinks=False
)
