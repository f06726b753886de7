"""The balls hold the exact value, as mpmath computes it, and what floating point gives in any order."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rnnspec.arithmetic import balls
from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import PRECISIONS

mpmath.mp.prec = 200
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
precisions = st.sampled_from(list(PRECISIONS.values()))
seeds = st.integers(0, 2**32)
scales = st.sampled_from([1e-3, 1.0, 4.0, 60.0])
exactly = np.frompyfunc(mpmath.mpf, 1, 1)


def numbers(precision, random, scale, *shape):
    return precision.round(scale * random.uniform(-1, 1, shape))


def holds(ball, values):
    return bool((np.abs(values - exactly(ball.mid)) <= exactly(ball.radius)).all())


@seeded
@given(precisions, seeds, st.integers(1, 40), scales)
def test_a_sum_of_products_holds_the_exact_value_and_every_order(precision, seed, terms, scale):
    random = np.random.default_rng(seed)
    x, w = numbers(precision, random, scale, 1, terms), numbers(precision, random, 1, terms, 1)
    bias = numbers(precision, random, 100, 1, 1)
    lift = lambda values: Ball.exact(precision, values)  # noqa: E731
    ball = lift(x) @ lift(w) + lift(bias) + lift(-bias)
    assert holds(ball, exactly(x) @ exactly(w))
    products = [*(x[0].astype(precision.dtype) * w[:, 0].astype(precision.dtype)), *np.r_[bias[0], -bias[0]]]
    for _ in range(10):
        total = precision.dtype.type(0)
        for term in random.permutation(np.array(products, precision.dtype)):
            total += term
        assert not ball.excludes(np.array([[float(total)]])).any()


FUNCTIONS = {
    "tanh": (balls.tanh, mpmath.tanh),
    "sigmoid": (balls.sigmoid, lambda z: 1 / (1 + mpmath.exp(-z))),
    "relu": (balls.relu, lambda z: max(z, 0)),
    "slope": (lambda z: balls.tanh_slope(balls.tanh(z)), lambda z: mpmath.sech(z) ** 2),
    "square": (lambda z: z * z, lambda z: z * z),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@seeded
@given(precisions, seeds, scales, st.sampled_from([0, 1e-6, 0.01, 3]))
def test_a_function_holds_its_exact_value_at_every_point_of_its_operand(name, precision, seed, scale, radius):
    random = np.random.default_rng(seed)
    z = Ball(precision, numbers(precision, random, scale, 1, 8), np.full((1, 8), float(radius)))
    on_balls, exact = FUNCTIONS[name]
    for shift in (-0.999999, 0, 0.3, 0.999999):
        assert holds(on_balls(z), np.frompyfunc(exact, 1, 1)(exactly(z.mid) + shift * radius))


@seeded
@given(precisions, seeds, st.integers(1, 30), scales, st.sampled_from([0, 0.01]))
def test_log_softmax_holds_the_exact_value(precision, seed, classes, scale, radius):
    random = np.random.default_rng(seed)
    z = Ball(precision, numbers(precision, random, scale, 1, classes), np.full((1, classes), float(radius)))
    point = exactly(z.mid + radius * random.uniform(-1, 1, classes))
    assert holds(balls.log_softmax(z), point - mpmath.log(sum(map(mpmath.exp, point[0]))))


def test_a_ball_is_narrow_enough_to_tell_one_part_in_50_000():
    one = Ball.exact(PRECISIONS["float32"], np.array([[0.5]]))
    assert balls.tanh(one @ one + one).excludes(np.tanh([[0.75]]) * (1 + 2e-5)).all()


@pytest.mark.parametrize(
    ("value", "accepted", "rejected"),
    [
        (0.12345, [0.1234, 0.1235, np.float32(0.1235)], [0.1233, 0.12345, 0.1236, np.nan]),
        (0.12342, [0.1234], [0.1235, 0.12342]),
        (-1e-9, [0.0, -0.0], [-0.0001, 1e-9]),
    ],
)
def test_rounding_accepts_either_side_of_a_tie_and_nothing_else(value, accepted, rejected):
    ball = balls.rounded(Ball.exact(PRECISIONS["float32"], np.array([value])), 4)
    assert not ball.excludes(np.array(accepted, float)).any()
    assert ball.excludes(np.array(rejected, float)).all()


def test_a_sum_that_may_overflow_is_not_judged():
    large = Ball.exact(PRECISIONS["float16"], np.array([60000.0]))
    assert not (large + large).excludes(np.array([np.inf])).any()


@pytest.mark.parametrize("name", PRECISIONS)
def test_the_nearest_numbers_are_those_of_the_dtype(name):
    random = np.random.default_rng(0)
    ties = np.arange(-4096, 4096) / 4
    values = np.ldexp(np.tile(ties, 4), random.integers(-160, 130, 4 * len(ties)))
    values = np.concatenate([values, random.normal(size=999), [np.inf, -np.inf, np.nan, 3.4e38]])
    with np.errstate(all="ignore"):
        expected = values.astype(PRECISIONS[name].dtype).astype(np.float64)
        np.testing.assert_array_equal(PRECISIONS[name].nearest(values), expected)
