"""Specimens of `gru-cell` and `lstm-cell`."""

import numpy as np

from . import arithmetic as ar
from .specimen import correct, faulty


def gru(
    gate=ar.sigmoid,
    act=np.tanh,
    mix=lambda z, n, h: (1 - z) * n + z * h,
    after=lambda r, h, U, b: r * (h @ U.T + b),
    before=lambda r, h, U, b: (r * h) @ U.T + b,
    mode=ar.same,
    dtype=None,
    **changed,
):
    """`changed` maps x, h, W, U, a or b to what is done to that operand first."""

    def gru_cell(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh, *, reset="after"):
        operands = ar.arrays(dtype, x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh)
        x, h, W, U, a, b = (changed.get(name, ar.same)(value) for name, value in zip("xhWUab", operands))
        split = 2 * h.shape[1]
        fed = x @ W.T + a
        r, z = np.split(gate(fed[:, :split] + h @ U[:split].T + b[:split]), 2, 1)
        recurrent = after if mode(reset) == "after" else before
        return mix(z, act(fed[:, split:] + recurrent(r, h, U[split:], b[split:])), h)

    return gru_cell


def lstm(
    gate=ar.sigmoid,
    act=np.tanh,
    update=lambda i, f, g, c: f * c + i * g,
    emit=lambda o, new, old: o * np.tanh(new),
    forget_bias=0,
    product=np.matmul,
    out=lambda h, c: (h, c),
    dtype=None,
    **changed,
):
    def lstm_cell(x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        operands = ar.arrays(dtype, x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh)
        x, h, c, W, U, a, b = (changed.get(name, ar.same)(value) for name, value in zip("xhcWUab", operands))
        i, f, g, o = np.split(product(x, W.T) + product(h, U.T) + (a + b), 4, 1)
        new = update(gate(i), gate(f + forget_bias), act(g), c)
        return out(emit(gate(o), new, c), new)

    return lstm_cell


def gru_with_torch(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    import torch

    return torch.gru_cell(*ar.tensors("float32", x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh))


def lstm_with_torch(x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    import torch

    x, h, c, *parameters = ar.tensors("float64", x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh)
    return torch.lstm_cell(x, (h, c), *parameters)


def blocks_transposed(U):
    return np.vstack([block.T for block in np.split(U, len(U) // U.shape[1])])


def z_weights_candidate(z, n, h):
    return z * n + (1 - z) * h


def update_in_place(i, f, g, c):
    c *= f
    return c + i * g


CORRECT = correct(
    "gru-cell",
    ("float64", "float64", gru(dtype="float64")),
    ("lerp-from-candidate", "float32", gru(ar.sigmoid_by_tanh, mix=lambda z, n, h: n + z * (h - n), dtype="float32")),
    (
        "lerp-from-state",
        "float64",
        gru(ar.sigmoid_clamped, ar.tanh_by_exp, lambda z, n, h: h + (1 - z) * (n - h), dtype="float64"),
    ),
    ("reset-distributed", "float32", gru(after=lambda r, h, U, b: r * (h @ U.T) + r * b, dtype="float32")),
    ("torch", "float32", gru_with_torch),
) + correct(
    "lstm-cell",
    ("float64", "float64", lstm(dtype="float64")),
    ("tanh-only", "float32", lstm(ar.sigmoid_by_tanh, product=ar.pairwise, dtype="float32")),
    (
        "sigmoid-only",
        "float32",
        lstm(
            ar.sigmoid_clamped,
            ar.tanh_by_sigmoid,
            emit=lambda o, new, old: 2 * o * ar.sigmoid(2 * new) - o,
            dtype="float32",
        ),
    ),
    ("torch", "float64", lstm_with_torch),
)

FAULTY = faulty(
    "gru-cell",
    ("update-flipped", "gates", "z weights the candidate and 1 - z the old state", gru(mix=z_weights_candidate)),
    (
        "no-reset",
        "dropped",
        "the reset gate is not applied",
        gru(after=lambda r, h, U, b: h @ U.T + b, before=lambda r, h, U, b: h @ U.T + b),
    ),
    (
        "bias-outside-reset",
        "outside",
        "b_hn is added outside the reset gate",
        gru(after=lambda r, h, U, b: r * (h @ U.T) + b),
    ),
    ("always-after", "option", "reset='before' is ignored", gru(mode=lambda reset: "after")),
    ("always-before", "option", "the reset gate always comes before the product", gru(mode=lambda reset: "before")),
    ("no-complement", "dropped", "the candidate is not scaled by 1 - z", gru(mix=lambda z, n, h: n + z * h)),
    ("no-bias-hh", "dropped", "bias_hh is left out", gru(b=np.zeros_like)),
    ("blocks-transposed", "transposed", "each gate's block of weight_hh is transposed", gru(U=blocks_transposed)),
    ("sigmoid-candidate", "activation", "the candidate uses sigmoid", gru(act=ar.sigmoid)),
    ("exp-sigmoid", "overflow", "exp(z) / (1 + exp(z)) overflows in the gates", gru(ar.sigmoid_overflowing)),
) + faulty(
    "lstm-cell",
    ("forget-bias", "other", "1 is added to the forget gate's input", lstm(forget_bias=1)),
    ("no-output-tanh", "activation", "h is o * c, with no tanh", lstm(emit=lambda o, new, old: o * new)),
    ("output-gate-inside", "outside", "h is tanh(o * c)", lstm(emit=lambda o, new, old: np.tanh(o * new))),
    ("old-cell-emitted", "state", "h is computed from c_prev", lstm(emit=lambda o, new, old: o * np.tanh(old))),
    ("no-forget", "dropped", "the forget gate is not applied", lstm(update=lambda i, f, g, c: c + i * g)),
    ("coupled-gates", "gates", "1 - f is used for the input gate", lstm(update=lambda i, f, g, c: f * c + (1 - f) * g)),
    ("hard-sigmoid", "activation", "the gates use a hard sigmoid", lstm(lambda z: np.clip(0.2 * z + 0.5, 0, 1))),
    ("sigmoid-candidate", "activation", "the candidate uses sigmoid", lstm(act=ar.sigmoid)),
    ("squashed-cell", "activation", "the returned c has passed through tanh", lstm(out=lambda h, c: (h, np.tanh(c)))),
    ("results-swapped", "shape", "it returns (c, h)", lstm(out=lambda h, c: (c, h))),
    ("bias-ih-twice", "doubled", "bias_ih is added twice", lstm(a=lambda a: a + a)),
    (
        "hh-reshaped",
        "reshaped",
        "weight_hh is reshaped instead of transposed",
        lstm(U=lambda U: U.reshape(U.shape[::-1]).T),
    ),
    ("float16-cell", "precision", "c_prev passes through float16", lstm(c=ar.half)),
    ("cell-overwritten", "mutation", "the caller's c_prev is scaled in place", lstm(update=update_in_place)),
)

DOUBLE = faulty(
    "gru-cell",
    (
        "update-flipped+no-bias-hh",
        "gates+dropped",
        "z weights the candidate; bias_hh is left out",
        gru(mix=z_weights_candidate, b=np.zeros_like),
    ),
) + faulty(
    "lstm-cell",
    (
        "forget-bias+no-output-tanh",
        "other+activation",
        "1 is added to the forget gate's input; h is o * c, with no tanh",
        lstm(forget_bias=1, emit=lambda o, new, old: o * new),
    ),
)
