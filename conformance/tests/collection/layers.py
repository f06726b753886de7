"""Specimens of `layer`: the short form under "short-" names, and the full form under "full-"."""

import numpy as np

from . import arithmetic as ar
from .full_layer import full_layer
from .specimen import correct, faulty


def short(act=np.tanh, carried=lambda new, old, t: new, out=ar.same, dtype=None, **changed):
    """`changed` maps x, h, W, U, a or b to what is done to that operand first."""

    def rnn_layer(x, h0, weight_ih, weight_hh, bias_ih, bias_hh):
        operands = ar.arrays(dtype, x, h0, weight_ih, weight_hh, bias_ih, bias_hh)
        x, h, W, U, a, b = (changed.get(name, ar.same)(value) for name, value in zip("xhWUab", operands))
        states = []
        for t, fed in enumerate(x @ W.T + a):
            states.append(act(fed + h @ U.T + b))
            h = carried(states[-1], h, t)
        return out(np.stack(states))

    return rnn_layer


def with_torch(x, h0, weight_ih, weight_hh, bias_ih, bias_hh):
    import torch

    x, h, *parameters = ar.tensors("float32", x, h0, weight_ih, weight_hh, bias_ih, bias_hh)
    return torch.stack([h := torch.rnn_tanh_cell(row, h, *parameters) for row in x])


def carried_in_place(new, old, t):
    old[...] = new
    return old


def planted(*rows):
    return [(f"full-{name}", kind, cause, full_layer(name)) for name, kind, cause in rows]


CORRECT = correct(
    "layer",
    ("short-float64", "float64", short(dtype="float64")),
    ("short-float32-exp-tanh", "float32", short(ar.tanh_by_exp, dtype="float32")),
    ("short-wider-state", "float32", short(out=lambda y: y.astype("float32"), dtype="float64")),
    ("short-torch", "float32", with_torch),
    ("full-float64", "float64", full_layer()),
    ("full-float32", "float32", full_layer(dtype="float32")),
)

FAULTY = faulty(
    "layer",
    ("short-hh-transposed", "transposed", "weight_hh is transposed", short(U=np.transpose)),
    ("short-no-bias-hh", "dropped", "bias_hh is left out", short(b=np.zeros_like)),
    ("short-zero-start", "state", "h0 is replaced by zeros", short(h=np.zeros_like)),
    ("short-state-not-carried", "state", "every step starts from h0", short(carried=lambda new, old, t: old)),
    ("short-reversed", "steps", "the steps run in reverse", short(x=np.flipud, out=np.flipud)),
    (
        "short-last-state-everywhere",
        "steps",
        "every step's output is the final state",
        short(out=lambda y: np.repeat(y[-1:], len(y), 0)),
    ),
    ("short-last-state-only", "shape", "only the final state is returned", short(out=lambda y: y[-1])),
    ("short-batch-first-result", "shape", "the result is (N, T, H)", short(out=lambda y: y.swapaxes(0, 1))),
    (
        "short-rows-rotated",
        "rows",
        "each row continues from its neighbour's state",
        short(carried=lambda new, old, t: np.roll(new, 1, 0)),
    ),
    ("short-relu", "activation", "ReLU is used for tanh", short(ar.relu)),
    (
        "short-float16-carry",
        "precision",
        "the state is carried in float16",
        short(carried=lambda new, old, t: ar.half(new)),
    ),
    (
        "short-chunks-of-64",
        "threshold",
        "the state is zeroed after every 64 steps",
        short(carried=lambda new, old, t: new * (t % 64 != 63)),
    ),
    ("short-h0-overwritten", "mutation", "the caller's h0 is overwritten", short(carried=carried_in_place)),
    ("short-reused-buffer", "aliasing", "every call returns the same buffer", short(out=ar.reused_buffer())),
    *planted(
        ("relu-ignored", "option", "nonlinearity is ignored"),
        ("reset-ignored", "option", "the GRU's reset option is ignored"),
        ("reverse-ignored", "option", "direction='reverse' runs forward"),
        ("clip-ignored", "option", "clip is ignored"),
        ("clip-skips-candidate", "option", "clip does not cover the candidate of a GRU or LSTM"),
        ("activations-ignored", "option", "activations is ignored"),
        ("forward-activations-for-both", "option", "the reverse direction uses the forward one's activations"),
        ("lengths-ignored", "option", "lengths is ignored"),
        ("lengths-assumed-sorted", "rows", "lengths are taken to be in falling order"),
        ("reverse-starts-in-padding", "steps", "a reverse pass starts at T, not at each row's last step"),
        ("reverse-output-order", "steps", "a reverse pass gives its outputs in processing order"),
        ("state-runs-into-padding", "state", "a forward pass goes on updating the state through the padding"),
        ("cell-runs-into-padding", "state", "the LSTM's c goes on changing through the padding"),
        ("padding-repeats-state", "other", "padded steps output the state instead of zero"),
        ("mask-by-product", "other", "padding is masked by a product, so NaN in it spreads"),
        ("h0-ignored", "state", "h0 is replaced by zeros"),
        ("c0-ignored", "state", "c0 is replaced by zeros"),
        ("first-layer-state-for-all", "state", "every layer starts from the first layer's initial state"),
        ("forward-state-for-both", "state", "the reverse direction starts from the forward one's initial state"),
        (
            "final-state-from-last-output",
            "state",
            "h_n is the output at step T, even for reverse passes and short rows",
        ),
        ("states-direction-major", "state", "final states are ordered by direction, then layer"),
        ("no-bias-hh", "dropped", "bias_hh is left out"),
        ("biases-swapped", "other", "bias_ih and bias_hh are swapped, which matters in a GRU"),
        ("gru-bias-outside-reset", "outside", "the GRU's b_hn is added outside the reset gate"),
        ("forward-bias-for-both", "other", "the reverse direction uses the forward one's biases"),
        ("bias-first-row-only", "rows", "bias_ih reaches only the first row"),
        ("omitted-bias-is-stale", "other", "an omitted bias is not zero from the third row on"),
        ("rnn-hh-transposed", "transposed", "the plain cell's weight_hh is transposed"),
        ("gru-update-flipped", "gates", "the GRU's z weights the candidate and 1 - z the old state"),
        ("lstm-gates-iofg", "gates", "the LSTM's gates are read as i, o, f, g"),
        ("lstm-old-cell-emitted", "state", "the LSTM's h is computed from the previous c"),
        ("batch-first-reshaped", "reshaped", "a batch-first x is reshaped instead of transposed"),
        ("output-stays-time-first", "shape", "y is time-first even with batch_first"),
        ("states-batch-first", "shape", "batch_first also swaps the axes of the final states"),
        ("directions-interleaved", "shape", "the two directions' outputs are interleaved instead of joined"),
        ("state-kept-between-calls", "history", "an omitted initial state is the final state of an earlier call"),
        ("first-row-state-for-all", "rows", "every row starts from the first row of h0"),
        ("exp-tanh", "overflow", "tanh from exp overflows for either sign"),
        ("past-128-units", "threshold", "units past the 128th are not fed back"),
        ("state-lost-at-256", "threshold", "the state is zeroed after 256 steps"),
    ),
    (
        "full-exp-tanh-below",
        "overflow",
        "tanh from exp(-2z) overflows below -44 in float32",
        full_layer("exp-tanh-below", dtype="float32"),
    ),
)

DOUBLE = faulty(
    "layer",
    (
        "short-zero-start+hh-transposed",
        "state+transposed",
        "h0 is replaced by zeros; weight_hh is transposed",
        short(h=np.zeros_like, U=np.transpose),
    ),
)
