"""Specimens of `cell-backward` and `layer-backward`. g is a state's gradient, and dz that of the sum under its tanh."""

import numpy as np

from . import arithmetic as ar
from .specimen import correct, faulty

GRADIENTS = ("dx", "dh", "dW", "dU", "da", "db")


def through_tanh(g, new, old):
    return g * (1 - new**2)


def factored(g, new, old):
    return g * (1 - new) * (1 + new)


def expanded(g, new, old):
    return g - g * new * new


def no_slope(g, new, old):
    return g


def slope_at_old(g, new, old):
    return g * (1 - old**2)


def tanh_again(g, new, old):
    return g * (1 - np.tanh(new) ** 2)


def step(dz, x, h, W, U, product):
    return product(dz, W), product(dz, U), product(dz.T, x), product(dz.T, h), dz.sum(0), dz.sum(0)


def finish(gradients, changed):
    return tuple(changed.get(name, ar.same)(value) for name, value in zip(GRADIENTS, gradients))


def cell(slope=through_tanh, product=np.matmul, dtype=None, U=ar.same, **instead):
    """`instead` maps a gradient's name to its formula, which picks what it needs by keyword."""

    def rnn_cell_backward(grad_h, h_next, x, h_prev, weight_ih, weight_hh):
        g, new, x, h, W, recurrent = ar.arrays(dtype, grad_h, h_next, x, h_prev, weight_ih, weight_hh)
        dz = slope(g, new, h)
        known = {"g": g, "dz": dz, "new": new, "x": x, "h": h, "W": W}
        usual = zip(GRADIENTS, step(dz, x, h, W, U(recurrent), product))
        return tuple(instead[name](**known) if name in instead else value for name, value in usual)

    return rnn_cell_backward


def layer(
    slope=through_tanh,
    merge=lambda g, carry, t, steps: g + carry,
    previous=lambda y, h0, t: y[t - 1] if t else h0,
    order=lambda steps: reversed(range(steps)),
    overwritten=(),
    averaged=(),
    product=np.matmul,
    dtype=None,
    U=ar.same,
    **changed,
):
    """`changed` maps a gradient's name to what is done to it last."""

    def rnn_layer_backward(grad_y, y, x, h0, weight_ih, weight_hh):
        g, y, x, h0, W, recurrent = ar.arrays(dtype, grad_y, y, x, h0, weight_ih, weight_hh)
        dx, carry = np.zeros_like(x), np.zeros_like(h0)
        totals = dict(zip(GRADIENTS[2:], map(np.zeros_like, (W, recurrent, h0[0], h0[0]))))
        for t in order(len(x)):
            old = previous(y, h0, t)
            dz = slope(merge(g[t], carry, t, len(x)), y[t], old)
            dx[t], carry, *parts = step(dz, x[t], old, W, U(recurrent), product)
            for name, part in zip(GRADIENTS[2:], parts):
                totals[name] = part if name in overwritten else totals[name] + part
        sums = (value / len(x) if name in averaged else value for name, value in totals.items())
        return finish((dx, carry, *sums), changed)

    return rnn_layer_backward


def hoisted(dtype, earlier=lambda y, h0: np.concatenate([h0[None], y[:-1]])):
    def rnn_layer_backward(grad_y, y, x, h0, weight_ih, weight_hh):
        g, y, x, h0, W, U = ar.arrays(dtype, grad_y, y, x, h0, weight_ih, weight_hh)
        dz, carry = 1 - y * y, 0
        for t in reversed(range(len(x))):
            dz[t] *= g[t] + carry
            carry = dz[t] @ U
        dW, dU = (np.tensordot(dz, source, ((0, 1), (0, 1))) for source in (x, earlier(y, h0)))
        return dz @ W, carry, dW, dU, dz.sum((0, 1)), dz.sum(0).sum(0)

    return rnn_layer_backward


def cell_with_torch(grad_h, h_next, x, h_prev, weight_ih, weight_hh):
    g, new, x, h, W, U = ar.tensors("float32", grad_h, h_next, x, h_prev, weight_ih, weight_hh)
    dz = g * (1 - new.square())
    return dz @ W, dz @ U, dz.T @ x, dz.T @ h, dz.sum(0), dz.sum(0)


def slope_in_place(g, new, old):
    g *= 1 - new**2
    return g


def merge_in_place(g, carry, t, steps):
    g += carry
    return g


def last_step_only(g, carry, t, steps):
    return g if t == steps - 1 else carry


def no_carry(g, carry, t, steps):
    return g


def cut_every(period):
    return lambda g, carry, t, steps: g + carry if (steps - 1 - t) % period else g


def bias_mean(dz, **_):
    return dz.mean(0)


CORRECT = correct(
    "cell-backward",
    ("float64", "float64", cell(dtype="float64")),
    ("float32", "float32", cell(dtype="float32")),
    ("factored-einsum", "float64", cell(factored, ar.einsum, "float64")),
    ("expanded-reversed-sum", "float32", cell(expanded, ar.backwards, "float32")),
    ("torch", "float32", cell_with_torch),
) + correct(
    "layer-backward",
    ("float64", "float64", layer(dtype="float64")),
    ("factored-float32", "float32", layer(factored, dtype="float32")),
    ("expanded-einsum", "float64", layer(expanded, product=ar.einsum, dtype="float64")),
    ("hoisted-float32", "float32", hoisted("float32")),
    ("hoisted-float64", "float64", hoisted("float64")),
)

FAULTY = faulty(
    "cell-backward",
    ("no-slope", "slope", "the tanh slope is missing", cell(no_slope)),
    ("tanh-again", "slope", "the slope is 1 - tanh(h_next)^2", cell(tanh_again)),
    ("slope-at-old", "slope", "the slope is taken at h_prev", cell(slope_at_old)),
    ("sigmoid-slope", "slope", "the slope is sigmoid's, h (1 - h)", cell(lambda g, new, old: g * new * (1 - new))),
    ("unsquared-slope", "slope", "the slope is 1 - h", cell(lambda g, new, old: g * (1 - new))),
    ("bias-without-slope", "slope", "grad_bias_ih lacks the tanh slope", cell(da=lambda g, **_: g.sum(0))),
    ("hh-transposed", "transposed", "grad_h_prev uses weight_hh transposed", cell(U=np.transpose)),
    ("grad-hh-transposed", "transposed", "grad_weight_hh is transposed", cell(dU=lambda dz, h, **_: h.T @ dz)),
    ("grad-ih-transposed", "transposed", "grad_weight_ih is (D, H)", cell(dW=lambda dz, x, **_: x.T @ dz)),
    (
        "grad-ih-reshaped",
        "reshaped",
        "grad_weight_ih is reshaped from (D, H) instead of transposed",
        cell(dW=lambda dz, x, W, **_: (x.T @ dz).reshape(W.shape)),
    ),
    ("grad-hh-from-new", "state", "grad_weight_hh uses h_next for h_prev", cell(dU=lambda dz, new, **_: dz.T @ new)),
    ("bias-mean", "mean", "both bias gradients are means over the batch", cell(da=bias_mean, db=bias_mean)),
    ("weight-mean", "mean", "grad_weight_ih is a mean over the batch", cell(dW=lambda dz, x, **_: dz.T @ x / len(x))),
    ("no-grad-bias-hh", "dropped", "grad_bias_hh is zero", cell(db=lambda dz, **_: np.zeros_like(dz[0]))),
    ("grad-x-negated", "negated", "grad_x has the wrong sign", cell(dx=lambda dz, W, **_: -dz @ W)),
    ("bias-last-row", "accumulate", "grad_bias_ih keeps only the last row", cell(da=lambda dz, **_: dz[-1])),
    ("bias-unsummed", "shape", "grad_bias_hh is not summed over the batch", cell(db=lambda dz, **_: dz)),
    ("upstream-overwritten", "mutation", "the caller's grad_h is scaled in place", cell(slope_in_place)),
) + faulty(
    "layer-backward",
    ("no-slope", "slope", "the tanh slope is missing", layer(no_slope)),
    ("tanh-again", "slope", "the slope is 1 - tanh(y)^2", layer(tanh_again)),
    ("slope-at-old", "slope", "the slope is taken at the previous state", layer(slope_at_old)),
    ("hh-transposed", "transposed", "the carry uses weight_hh transposed", layer(U=np.transpose)),
    ("grad-hh-transposed", "transposed", "grad_weight_hh is transposed", layer(dU=np.transpose)),
    ("all-overwritten", "accumulate", "= for += in every parameter gradient", layer(overwritten=GRADIENTS[2:])),
    ("grad-hh-overwritten", "accumulate", "= for += in grad_weight_hh", layer(overwritten=["dU"])),
    ("biases-overwritten", "accumulate", "= for += in both bias gradients", layer(overwritten=["da", "db"])),
    ("mean-over-steps", "mean", "parameter gradients are means over the steps", layer(averaged=GRADIENTS[2:])),
    ("no-carry", "carry", "the carry between steps is dropped", layer(merge=no_carry)),
    ("last-loss-only", "dropped", "grad_y is read at the last step only", layer(merge=last_step_only)),
    ("truncated-at-4", "carry", "the carry is cut every 4 steps", layer(merge=cut_every(4))),
    ("truncated-at-32", "threshold", "the carry is cut every 32 steps", layer(merge=cut_every(32))),
    ("forward-order", "steps", "the steps run first to last", layer(order=range)),
    ("first-step-skipped", "steps", "the loop stops before step 0", layer(order=lambda steps: range(steps - 1, 0, -1))),
    ("wraps-around", "state", "step 0 takes y[-1] for its previous state", layer(previous=lambda y, h0, t: y[t - 1])),
    (
        "zero-start",
        "state",
        "step 0 takes zeros for its previous state",
        layer(previous=lambda y, h0, t: y[t - 1] if t else 0 * h0),
    ),
    ("current-state", "state", "grad_weight_hh uses each step's own state", layer(previous=lambda y, h0, t: y[t])),
    ("no-grad-h0", "dropped", "grad_h0 is zero", layer(dh=np.zeros_like)),
    ("grad-x-reversed", "steps", "grad_x comes in reverse order of time", layer(dx=np.flipud)),
    (
        "bias-halved",
        "other",
        "the bias gradient is split between the two biases",
        layer(da=lambda value: value / 2, db=lambda value: value / 2),
    ),
    ("clipped", "other", "grad_weight_hh is clipped to [-5, 5]", layer(dU=lambda value: value.clip(-5, 5))),
    (
        "one-step-crash",
        "other",
        "it raises at T = 1",
        hoisted(None, lambda y, h0: np.concatenate([h0[None], np.stack(list(y[:-1]))])),
    ),
    ("upstream-overwritten", "mutation", "the carry is added into the caller's grad_y", layer(merge=merge_in_place)),
)

DOUBLE = faulty(
    "cell-backward",
    (
        "no-slope+hh-transposed",
        "slope+transposed",
        "the tanh slope is missing; grad_h_prev uses weight_hh transposed",
        cell(no_slope, U=np.transpose),
    ),
) + faulty(
    "layer-backward",
    (
        "no-carry+grad-hh-overwritten",
        "carry+accumulate",
        "the carry is dropped; = for += in grad_weight_hh",
        layer(merge=no_carry, overwritten=["dU"]),
    ),
)
