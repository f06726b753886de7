"""Specimens of `rounded-sequence` and `rounded-step`: lists in, lists of 4 decimals out."""

import math
from decimal import ROUND_HALF_UP, Decimal
from operator import mul

import numpy as np

from . import arithmetic as ar
from .specimen import correct, faulty


def each(rounder):
    """Lifts a function of one Python float to arrays."""
    return lambda h: np.reshape([rounder(value) for value in h.ravel().tolist()], h.shape)


def round4(h):
    return np.round(h, 4)


def floor_half_up(h):
    return np.floor(h * 1e4 + 0.5) / 1e4


def truncated(h):
    return np.trunc(h * 1e4) / 1e4


by_decimal = each(lambda value: float(Decimal(repr(value)).quantize(Decimal("0.0001"), ROUND_HALF_UP)))
by_format = each(lambda value: float(f"{value:.4f}"))


def column_total(x, h, W, U, b):
    return W @ x + U @ h + b


def last_state(advance, xs, h):
    for x in xs:
        h = advance(x, h)
    return h


def sequence(pre=column_total, act=np.tanh, out=round4, loop=last_state, dtype="float64", **changed):
    """`changed` maps x, h, W, U or b to what is done to that argument first."""

    def rnn_forward(input_sequence, initial_hidden_state, Wx, Wh, b):
        operands = ar.arrays(dtype, input_sequence, initial_hidden_state, Wx, Wh, b)
        xs, h0, W, U, bias = (changed.get(name, ar.same)(value) for name, value in zip("xhWUb", operands))
        return out(loop(lambda x, h: act(pre(x, h, W, U, bias)), xs, h0)).tolist()

    return rnn_forward


def row_total(x, h, W, U, b):
    return x @ W + h @ U + b


def step(pre=row_total, act=np.tanh, out=round4, dtype="float64", **changed):
    def vanilla_rnn_step_forward(x, h_prev, Wxh, Whh, bh):
        operands = ar.arrays(dtype, x, h_prev, Wxh, Whh, bh)
        return out(act(pre(*(changed.get(name, ar.same)(value) for name, value in zip("xhWUb", operands))))).tolist()

    return vanilla_rnn_step_forward


def unit(x, h, w, u, bias):
    return math.tanh(sum(map(mul, w, x)) + sum(map(mul, u, h)) + bias)


def sequence_with_lists(input_sequence, initial_hidden_state, Wx, Wh, b):
    h = initial_hidden_state
    for x in input_sequence:
        h = [unit(x, h, *row) for row in zip(Wx, Wh, b)]
    return [round(value, 4) for value in h]


def step_with_lists(x, h_prev, Wxh, Whh, bh):
    # The + joins lists here, so this one does not take arrays.
    columns = list(zip(*(Wxh + Whh + [bh])))
    rows = [row + state + [1] for row, state in zip(x, h_prev)]
    return [[round(math.tanh(math.fsum(map(mul, row, column))), 4) for column in columns] for row in rows]


def step_with_torch(x, h_prev, Wxh, Whh, bh):
    x, h, W, U, b = ar.tensors("float32", x, h_prev, Wxh, Whh, bh)
    return (x @ W + h @ U + b).tanh().round(decimals=4).tolist()


def units_updated_one_by_one(input_sequence, initial_hidden_state, Wx, Wh, b):
    h = list(initial_hidden_state)
    for x in input_sequence:
        for j, row in enumerate(zip(Wx, Wh, b)):
            h[j] = unit(x, h, *row)
    return [round(value, 4) for value in h]


def consumes_sequence(input_sequence, initial_hidden_state, Wx, Wh, b):
    h, W, U, bias = ar.arrays(float, initial_hidden_state, Wx, Wh, b)
    while input_sequence:
        h = np.tanh(W @ input_sequence.pop(0) + U @ h + bias)
    return round4(h).tolist()


def integer_state(input_sequence, initial_hidden_state, Wx, Wh, b):
    h = np.array(initial_hidden_state)
    W, U, bias = ar.arrays(float, Wx, Wh, b)
    for x in input_sequence:
        h[:] = np.tanh(W @ x + U @ h + bias)
    return round4(h).tolist()


def integer_result(x, h_prev, Wxh, Whh, bh):
    result = np.zeros_like(h_prev)
    result[:] = step()(x, h_prev, Wxh, Whh, bh)
    return result.tolist()


def writes_into_state(x, h_prev, Wxh, Whh, bh):
    rows = step()(x, h_prev, Wxh, Whh, bh)
    for state, row in zip(h_prev, rows):
        state[:] = row
    return rows


def shared_row(x, h_prev, Wxh, Whh, bh):
    result = [[0.0] * len(bh)] * len(x)
    for target, row in zip(result, step()(x, h_prev, Wxh, Whh, bh)):
        target[:] = row
    return result


def reuses_list():
    result = []

    def vanilla_rnn_step_forward(x, h_prev, Wxh, Whh, bh):
        result[:] = step()(x, h_prev, Wxh, Whh, bh)
        return result

    return vanilla_rnn_step_forward


def resumes():
    states = {}

    def loop(advance, xs, h):
        states[len(h)] = last_state(advance, xs, states.get(len(h), h))
        return states[len(h)]

    return loop


def every_state(advance, xs, h):
    return np.array([h := advance(x, h) for x in xs])


def reset_every_32(advance, xs, h):
    for t, x in enumerate(xs):
        h = advance(x, 0 * h if t and t % 32 == 0 else h)
    return h


CORRECT = correct(
    "rounded-sequence",
    ("lists-round", None, sequence_with_lists),
    ("numpy-round", None, sequence()),
    ("float32-format", None, sequence(out=by_format, dtype="float32")),
    ("bias-first-decimal", None, sequence(lambda x, h, W, U, b: b + U @ h + W @ x, ar.tanh_by_exp, by_decimal)),
    ("longdouble-floor", None, sequence(out=lambda h: floor_half_up(h.astype(float)), dtype=np.longdouble)),
) + correct(
    "rounded-step",
    ("lists-fsum", None, step_with_lists),
    ("float32-numpy-round", None, step(dtype="float32")),
    ("kahan-decimal", None, step(lambda x, h, W, U, b: ar.kahan(x, W) + ar.kahan(h, U) + b, out=by_decimal)),
    (
        "fused-floor",
        None,
        step(lambda x, h, W, U, b: np.hstack([h, x]) @ np.vstack([U, W]) + b, ar.tanh_by_sigmoid, floor_half_up),
    ),
    ("torch", None, step_with_torch),
)

FAULTY = faulty(
    "rounded-sequence",
    ("wh-transposed", "transposed", "Wh is transposed", sequence(U=np.transpose)),
    ("wx-reshaped", "reshaped", "Wx is read in column-major order", sequence(W=lambda W: W.reshape(W.shape[::-1]).T)),
    ("no-bias", "dropped", "b is left out", sequence(b=np.zeros_like)),
    ("bias-twice", "doubled", "b is added to both products", sequence(b=lambda b: b + b)),
    ("bias-subtracted", "negated", "b is subtracted", sequence(b=np.negative)),
    (
        "bias-outside",
        "outside",
        "b is added after tanh",
        sequence(lambda x, h, W, U, b: np.tanh(W @ x + U @ h) + b, ar.same),
    ),
    ("diagonal-wh", "other", "only the diagonal of Wh is used", sequence(U=lambda U: np.diag(np.diag(U)))),
    ("sigmoid", "activation", "sigmoid is used for tanh", sequence(act=ar.sigmoid)),
    (
        "tanh-at-end",
        "activation",
        "tanh is applied once, after the last step",
        sequence(act=ar.same, out=lambda h: round4(np.tanh(h))),
    ),
    (
        "exp-tanh",
        "overflow",
        "tanh from math.exp raises on large sums",
        sequence(act=each(lambda z: (math.exp(z) - math.exp(-z)) / (math.exp(z) + math.exp(-z)))),
    ),
    ("float16-state", "precision", "the state is kept in float16", sequence(act=lambda z: ar.half(np.tanh(z)))),
    ("unrounded", "rounding", "the result is not rounded", sequence(out=ar.same)),
    ("rounded-each-step", "rounding", "the state is rounded at every step", sequence(act=lambda z: round4(np.tanh(z)))),
    ("rounded-to-3", "rounding", "the result is rounded to 3 decimals", sequence(out=lambda h: h.round(3))),
    ("truncated", "rounding", "the result is truncated to 4 decimals", sequence(out=truncated)),
    (
        "significant-digits",
        "rounding",
        "the result is rounded to 4 significant digits",
        sequence(out=each(lambda value: float(f"{value:.4g}"))),
    ),
    ("zero-start", "state", "the initial state is replaced by zeros", sequence(h=np.zeros_like)),
    (
        "state-not-carried",
        "state",
        "every step starts from the initial state",
        sequence(loop=lambda advance, xs, h: advance(xs[-1], h)),
    ),
    ("units-one-by-one", "state", "later units read the new values of earlier ones", units_updated_one_by_one),
    ("return-in-loop", "steps", "it returns after the first step", sequence(x=lambda xs: xs[:1])),
    ("first-step-skipped", "steps", "the first step is skipped", sequence(x=lambda xs: xs[1:])),
    ("last-step-skipped", "steps", "the last step is skipped", sequence(x=lambda xs: xs[:-1])),
    ("reversed", "steps", "the steps run in reverse", sequence(x=np.flipud)),
    ("every-state", "shape", "every state is returned", sequence(loop=every_state)),
    ("column", "shape", "the result is a column (H, 1)", sequence(out=lambda h: round4(h)[:, None])),
    ("past-100-steps", "threshold", "steps past the 100th are ignored", sequence(x=lambda xs: xs[:100])),
    ("last-128-steps", "threshold", "only the last 128 steps are used", sequence(x=lambda xs: xs[-128:])),
    ("chunks-of-32", "threshold", "the state is zeroed after every 32 steps", sequence(loop=reset_every_32)),
    ("integer-state", "other", "an initial state of integers makes every state an integer", integer_state),
    ("sequence-consumed", "mutation", "the caller's input_sequence is emptied", consumes_sequence),
    ("resumes", "history", "it starts from the final state of an earlier call", sequence(loop=resumes())),
) + faulty(
    "rounded-step",
    ("whh-transposed", "transposed", "Whh is transposed", step(U=np.transpose)),
    ("wxh-transposed", "transposed", "Wxh is transposed, which raises unless D = H", step(W=np.transpose)),
    ("no-input", "dropped", "the input term is left out", step(x=np.zeros_like)),
    ("no-bias", "dropped", "bh is left out", step(b=np.zeros_like)),
    (
        "bias-in-inner-loop",
        "other",
        "bh is added once for each input feature",
        step(lambda x, h, W, U, b: row_total(x, h, W, U, len(W) * b)),
    ),
    ("recurrence-twice", "doubled", "the recurrent product is added twice", step(h=lambda h: h + h)),
    ("result-negated", "negated", "tanh has the wrong sign", step(act=lambda z: -np.tanh(z))),
    (
        "recurrence-outside",
        "outside",
        "the recurrent product is added after tanh",
        step(lambda x, h, W, U, b: np.tanh(x @ W + b) + h @ U, ar.same),
    ),
    ("arctan", "activation", "arctan is used for tanh", step(act=np.arctan)),
    ("tanh-twice", "activation", "tanh is applied twice", step(act=lambda z: np.tanh(np.tanh(z)))),
    ("short-e", "precision", "tanh is computed with e = 2.718", step(act=lambda z: np.tanh(z * math.log(2.718)))),
    (
        "exp-tanh-above",
        "overflow",
        "tanh from exp(2z) overflows for positive sums",
        step(act=ar.tanh_overflowing_above),
    ),
    ("unrounded", "rounding", "the result is not rounded", step(out=ar.same)),
    ("rounded-to-5", "rounding", "the result is rounded to 5 decimals", step(out=lambda h: h.round(5))),
    ("floored", "rounding", "the result is rounded down", step(out=lambda h: np.floor(h * 1e4) / 1e4)),
    ("ceiled", "rounding", "the result is rounded up", step(out=lambda h: np.ceil(h * 1e4) / 1e4)),
    (
        "int-plus-half",
        "rounding",
        "int(v + 0.5) rounds negative values the wrong way",
        step(out=lambda h: np.trunc(h * 1e4 + 0.5) / 1e4),
    ),
    (
        "rounded-twice",
        "rounding",
        "the result is rounded to 5 decimals, then to 4",
        step(out=lambda h: round4(h.round(5))),
    ),
    ("sum-rounded", "rounding", "the sum is also rounded before tanh", step(act=lambda z: np.tanh(round4(z)))),
    ("input-rounded", "rounding", "x is also rounded to 4 decimals", step(x=round4)),
    ("shared-row", "rows", "all rows of the result are one list, holding the last row", shared_row),
    (
        "sum-not-reset",
        "rows",
        "the sum carries over from one row to the next",
        step(act=lambda z: np.tanh(z.cumsum(0))),
    ),
    ("first-row-only", "shape", "only the first row is returned", step(out=lambda h: round4(h)[:1])),
    (
        "past-32-rows",
        "threshold",
        "rows past the 32nd repeat the 32nd",
        step(out=lambda h: round4(h)[np.arange(len(h)).clip(max=31)]),
    ),
    ("unit-64", "threshold", "the 64th unit gets no bias", step(b=lambda b: b * (np.arange(len(b)) < 63))),
    ("integer-result", "other", "an h_prev of integers makes the result integers", integer_result),
    ("state-overwritten", "mutation", "the caller's h_prev is overwritten", writes_into_state),
    ("reused-list", "aliasing", "every call returns the same list", reuses_list()),
)

DOUBLE = faulty(
    "rounded-sequence",
    (
        "wh-transposed+unrounded",
        "transposed+rounding",
        "Wh is transposed; the result is not rounded",
        sequence(U=np.transpose, out=ar.same),
    ),
    (
        "zero-start+reversed",
        "state+steps",
        "the initial state is replaced by zeros; the steps run in reverse",
        sequence(h=np.zeros_like, x=np.flipud),
    ),
) + faulty(
    "rounded-step",
    (
        "no-bias+truncated",
        "dropped+rounding",
        "bh is left out; the result is truncated to 4 decimals",
        step(b=np.zeros_like, out=truncated),
    ),
)
