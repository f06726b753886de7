"""Specimens of `two-bias-cell`. W and U are the input and recurrent weights, a and b their biases."""

import math
from operator import mul

import numpy as np

from . import arithmetic as ar
from .specimen import correct, faulty


def total(x, h, W, U, a, b):
    return x @ W.T + a + h @ U.T + b


def cell(pre=total, act=np.tanh, out=ar.same, dtype=None, **changed):
    """`changed` maps x, h, W, U, a or b to what is done to that operand first."""

    def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        operands = ar.arrays(dtype, x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh)
        return out(act(pre(*(changed.get(name, ar.same)(value) for name, value in zip("xhWUab", operands)))))

    return rnn_cell_forward


def whole(formula):
    return cell(formula, ar.same)


def summed(product):
    return lambda x, h, W, U, a, b: product(h, U.T) + b + product(x, W.T) + a


def fused(x, h, W, U, a, b):
    return np.hstack([x, h, np.ones((len(x), 2), x.dtype)]) @ np.column_stack([W, U, a, b]).T


def with_lists(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    x, h, W, U, a, b = (v.tolist() for v in ar.arrays(float, x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh))
    units = list(zip(W, U, a, b))
    return [
        [math.tanh(math.fsum([*map(mul, row, w), *map(mul, state, u), p, q])) for w, u, p, q in units]
        for row, state in zip(x, h)
    ]


def with_torch(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    x, h, W, U, a, b = ar.tensors("float32", x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh)
    return (a.addmm(x, W.T) + b.addmm(h, U.T)).tanh()


def bias_merged_in_place(x, h, W, U, a, b):
    a += b
    return x @ W.T + h @ U.T + a


def state_updated_in_place(x, h, W, U, a, b):
    h[...] = np.tanh(total(x, h, W, U, a, b))
    return h.copy()


def keeps_own_state():
    states = {}

    def step(x, h, W, U, a, b):
        states[h.shape] = np.tanh(total(x, states.get(h.shape, h), W, U, a, b))
        return states[h.shape].copy()

    return step


def zero_from(index, axis):
    def cut(value):
        value = value.copy()
        np.moveaxis(value, axis, 0)[index:] = 0
        return value

    return cut


def tail_dropped(x):
    width = x.shape[1]
    return x if width < 32 else zero_from(width - width % 8, 1)(x)


def pade(z):
    z = np.clip(z, -4.97, 4.97)
    s = z * z
    return z * (135135 + s * (17325 + s * (378 + s))) / (135135 + s * (62370 + s * (3150 + 28 * s)))


CORRECT = correct(
    "two-bias-cell",
    ("float64", "float64", cell(dtype="float64")),
    ("float32", "float32", cell(dtype="float32")),
    ("longdouble", "float64", cell(dtype=np.longdouble, out=lambda h: h.astype(float))),
    ("float64-returning-float32", "float32", cell(dtype="float64", out=lambda h: h.astype("float32"))),
    ("reversed-sum-exp-tanh", "float32", cell(summed(ar.backwards), ar.tanh_by_exp, dtype="float32")),
    ("pairwise-sum-sigmoid-tanh", "float64", cell(summed(ar.pairwise), ar.tanh_by_sigmoid, dtype="float64")),
    ("kahan-sum", "float32", cell(summed(ar.kahan), dtype="float32")),
    ("einsum-clamped-tanh", "float64", cell(summed(ar.einsum), ar.tanh_clamped, dtype="float64")),
    ("biases-first", "float32", cell(lambda x, h, W, U, a, b: (a + b) + h @ U.T + x @ W.T, dtype="float32")),
    ("fused-matrix", "float32", cell(fused, ar.tanh_by_sigmoid, dtype="float32")),
    ("lists-fsum", "float64", with_lists),
    ("torch", "float32", with_torch),
)

FAULTY = faulty(
    "two-bias-cell",
    ("hh-transposed", "transposed", "weight_hh is transposed", cell(U=np.transpose)),
    (
        "square-ih-transposed",
        "transposed",
        "weight_ih is transposed when it is square",
        cell(W=lambda W: W.T if W.shape[0] == W.shape[1] else W),
    ),
    (
        "ih-reshaped",
        "reshaped",
        "weight_ih is reshaped to (D, H) instead of transposed",
        cell(W=lambda W: W.reshape(W.shape[::-1]).T),
    ),
    ("no-bias-hh", "dropped", "bias_hh is left out", cell(b=np.zeros_like)),
    ("no-bias-ih", "dropped", "bias_ih is left out", cell(a=np.zeros_like)),
    ("no-biases", "dropped", "both biases are left out", cell(lambda x, h, W, U, a, b: x @ W.T + h @ U.T)),
    ("no-recurrence", "dropped", "the recurrent term is left out", cell(h=np.zeros_like)),
    ("no-hh", "dropped", "h_prev is added without weight_hh", cell(U=lambda U: np.eye(len(U)))),
    ("bias-hh-twice", "doubled", "bias_hh is added twice", cell(b=lambda b: b + b)),
    (
        "bias-ih-for-both",
        "other",
        "bias_ih is used in place of bias_hh",
        cell(lambda x, h, W, U, a, b: total(x, h, W, U, a, a)),
    ),
    ("recurrence-subtracted", "negated", "the recurrent product is subtracted", cell(h=np.negative)),
    (
        "biases-outside",
        "outside",
        "both biases are added after tanh",
        whole(lambda x, h, W, U, a, b: np.tanh(x @ W.T + h @ U.T) + a + b),
    ),
    (
        "bias-hh-outside",
        "outside",
        "bias_hh is added after tanh",
        whole(lambda x, h, W, U, a, b: np.tanh(x @ W.T + a + h @ U.T) + b),
    ),
    (
        "tanh-of-each",
        "outside",
        "tanh is applied to the input and recurrent parts separately",
        whole(lambda x, h, W, U, a, b: np.tanh(x @ W.T + a) + np.tanh(h @ U.T + b)),
    ),
    (
        "parts-multiplied",
        "other",
        "the input and recurrent parts are multiplied",
        cell(lambda x, h, W, U, a, b: (x @ W.T + a) * (h @ U.T + b)),
    ),
    ("sigmoid", "activation", "sigmoid is used for tanh", cell(act=ar.sigmoid)),
    ("relu", "activation", "ReLU is used for tanh", cell(act=ar.relu)),
    ("linear", "activation", "tanh is missing", cell(act=ar.same)),
    ("hard-tanh", "activation", "a clamp to [-1, 1] is used for tanh", cell(act=lambda z: np.clip(z, -1, 1))),
    ("half-slope", "activation", "tanh is written 2 sigmoid(z) - 1", cell(act=lambda z: 2 * ar.sigmoid(z) - 1)),
    ("pade-tanh", "activation", "tanh is a rational approximation, off by up to 1e-4", cell(act=pade)),
    ("clamped-at-5", "activation", "tanh's input is clamped to [-5, 5]", cell(act=lambda z: np.tanh(z.clip(-5, 5)))),
    ("exp-tanh", "overflow", "tanh from exp overflows for either sign", cell(act=ar.tanh_overflowing)),
    (
        "exp-tanh-below",
        "overflow",
        "tanh from exp(-2z) overflows for negative sums in float32",
        cell(act=ar.tanh_overflowing_below, dtype="float32"),
    ),
    ("float16-result", "precision", "the result passes through float16", cell(out=ar.half)),
    ("bfloat16-weights", "precision", "weight_hh is cut to bfloat16", cell(U=lambda U: ar.chopped(U, 8))),
    ("tf32-input", "precision", "x is cut to 11 bits", cell(x=lambda x: ar.chopped(x, 11))),
    ("result-scaled", "other", "the result is too small by one part in 50,000", cell(out=lambda h: h * (1 - 2e-5))),
    ("sum-scaled", "other", "the sum is too large by one part in 50,000", cell(act=lambda z: np.tanh(z * (1 + 2e-5)))),
    ("epsilon-added", "other", "1e-4 is added to the sum", cell(act=lambda z: np.tanh(z + 1e-4))),
    ("rounded-to-4", "rounding", "the result is rounded to 4 decimals", cell(out=lambda h: h.round(4))),
    ("first-state-for-all", "rows", "every row uses the first row of h_prev", cell(h=lambda h: h[:1])),
    ("state-averaged", "rows", "h_prev is averaged over the batch", cell(h=lambda h: h.mean(0, keepdims=True))),
    ("squeezed", "shape", "axes of size 1 are squeezed out of the result", cell(out=np.squeeze)),
    ("result-transposed", "shape", "the result is (H, N)", cell(out=np.transpose)),
    ("past-128-units", "threshold", "units past the 128th stay zero", cell(out=zero_from(128, 1))),
    ("past-256-inputs", "threshold", "inputs past the 256th are ignored", cell(x=zero_from(256, 1))),
    (
        "past-64-rows",
        "threshold",
        "rows past the 64th reuse the states of the first 64",
        cell(h=lambda h: h[np.arange(len(h)) % 64]),
    ),
    ("vector-tail", "threshold", "from D = 32, inputs past the last multiple of 8 are ignored", cell(x=tail_dropped)),
    ("bias-merged-in-place", "mutation", "bias_hh is added into the caller's bias_ih", cell(bias_merged_in_place)),
    ("state-overwritten", "mutation", "the caller's h_prev is overwritten", whole(state_updated_in_place)),
    ("cached-weights", "history", "weight_hh is cached by shape from an earlier call", cell(U=ar.first_seen())),
    ("own-state", "history", "the state of the last call replaces h_prev", whole(keeps_own_state())),
    ("reused-buffer", "aliasing", "every call returns the same buffer", cell(out=ar.reused_buffer())),
)

DOUBLE = faulty(
    "two-bias-cell",
    (
        "hh-transposed+no-bias-hh",
        "transposed+dropped",
        "weight_hh is transposed; bias_hh is left out",
        cell(U=np.transpose, b=np.zeros_like),
    ),
    (
        "sigmoid+bias-ih-twice",
        "activation+doubled",
        "sigmoid is used for tanh; bias_ih is added twice",
        cell(act=ar.sigmoid, a=lambda a: a + a),
    ),
    (
        "exp-tanh+no-bias-ih",
        "overflow+dropped",
        "tanh from exp overflows; bias_ih is left out",
        cell(act=ar.tanh_overflowing, a=np.zeros_like),
    ),
)
