"""Rules about the rows of a batch, each of which is a sequence of its own."""

from dataclasses import dataclass, replace

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import ORDINARY
from rnnspec.cases.strategies import small
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rule import Rule
from rnnspec.judging.trials import Trial, mismatch
from rnnspec.standard.case import Case, select
from rnnspec.standard.variants import Outputs


def _row_alone_agrees(trial: Trial, case: Case) -> None:
    alone = case.keep("N", [case.sizes["N"] - 1])
    _last_rows_agree(trial, case, alone, "The last row gives one result alone and another in a batch.")


def _needs_one_row(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.FIXED_ROWS if maker.smallest("N") > 1 else None


def _needs_many_rows(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.ONE_ROW if maker.largest("N") == 1 else None


BATCH_OF_ONE = Rule("batch-of-one", small(ORDINARY), _row_alone_agrees, [_needs_one_row, _needs_many_rows])


def _other_rows_do_not_matter(trial: Trial, case: Case) -> None:
    arrays = {operand.name: case.arrays[operand.name].copy() for operand in case.operands if "N" in operand.shape}
    for values in arrays.values():
        values[..., :-1, :] *= -2
    _last_rows_agree(trial, case, case.changed(arrays), "The last row's result changes when only the other rows do.")


ROWS_INDEPENDENT = Rule("rows-independent", small(ORDINARY), _other_rows_do_not_matter, [_needs_many_rows])


@dataclass(frozen=True)
class _Answer:
    case: Case
    outputs: Outputs
    balls: dict[str, Ball]


def _answers(trial: Trial, *cases: Case) -> list[_Answer]:
    """To give a result for some of the cases only is to break the rule itself."""
    answers, stopped = [], []
    for case in cases:
        try:
            answers.append(_Answer(case, *trial.observe(case)))
        except Broken as broken:
            if broken.kind == "fatal":
                raise
            stopped.append(broken)
    if stopped:
        raise replace(stopped[0], kind="property") if answers else stopped[0]
    return answers


def _last_rows_agree(trial: Trial, case: Case, other: Case, message: str) -> None:
    """The last row is the same in both cases. Two right answers for it may differ, so one must also be wrong."""

    def last_row(answer: _Answer, name: str, values: Array) -> Array:
        return select(values, trial.variant.operand(name), answer.case, "N", [answer.case.sizes["N"] - 1])

    answers = _answers(trial, case, other)
    for name in answers[0].balls:
        if "N" not in trial.variant.operand(name).shape:
            continue
        first, second = (last_row(each, name, each.outputs[name]) for each in answers)
        allowed = sum(last_row(each, name, each.balls[name].radius) for each in answers)
        differ = np.abs(first - second) > allowed
        for each in answers:
            values, ball = each.outputs[name], each.balls[name]
            wrong = differ & last_row(each, name, ball.excludes(values))
            if wrong.any():
                raise mismatch("property", message, each.case, name, values, ball, wrong)
