"""Tells a result that is random, as under dropout, from one that depends on earlier calls."""

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.cases.makers import CaseMaker
from rnnspec.diagnosis.evidence import fresh, gather
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case

RANDOM = "The result is random: the same call gives different results, as when dropout or noise is left on."
SIZES = {"T": 3, "N": 8, "D": 6, "H": 8, "O": 4}
"""Enough elements that even a rare dropout shows in most calls."""
FEW_CALLS, MANY_CALLS = 8, 64


def _repeated(trial: Trial, call: Case, times: int) -> Array | None:
    """A row of outputs for each time that the call is made, if they differ by more than rounding could."""
    case = call.changed({name: np.repeat(array, times, 0) for name, array in call.arrays.items()})
    for _, outputs in gather(trial, [case]):
        balls = trial.balls(case, outputs)
        if any((np.ptp(outputs[name], axis=0) > 2 * ball.radius.max(0)).any() for name, ball in balls.items()):
            return np.concatenate([outputs[name].reshape(times, -1) for name in balls], axis=1)
    return None


def _distance(rows: Array, lag: int) -> float:
    return float(np.abs(rows[lag:] - rows[:-lag]).mean())


def is_random(trial: Trial, maker: CaseMaker, like: Case) -> bool:
    """A state that is kept between calls settles, drifts or goes round in a cycle. Chance does none of these."""
    maker.start("randomness")
    call = fresh(maker, like, like.sizes if maker.sparing else SIZES, calls=1).call(0)
    if _repeated(trial, call, FEW_CALLS) is None or (rows := _repeated(trial, call, MANY_CALLS)) is None:
        return False
    early, late = np.split(rows, 2)
    settles = _distance(late, 1) < _distance(early, 1) / 3
    distances = [_distance(rows, lag) for lag in range(1, MANY_CALLS // 2)]
    has_pattern = min(distances) < max(distances) / 2
    return bool(np.isfinite(distances).all()) and not settles and not has_pattern
