"""Specimens of `concat-cell`."""

import numpy as np

from . import arithmetic as ar
from .specimen import correct, faulty


def log_softmax(z, axis=1):
    shifted = z - z.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def minus_logsumexp(z):
    top = z.max(1, keepdims=True)
    return z - (top + np.log(np.exp(z - top).sum(1, keepdims=True)))


def softmax(z):
    grown = np.exp(z - z.max(1, keepdims=True))
    return grown / grown.sum(1, keepdims=True)


def pair(y, h):
    return y, h


def cell(
    join=lambda x, h: np.hstack([x, h]),
    product=np.matmul,
    state=ar.same,
    read=log_softmax,
    from_new_state=False,
    out=pair,
    dtype=None,
    **changed,
):
    """`changed` maps x, h, W, b (the state's layer), V or c (the readout's) to what is done to it first."""

    def concat_cell(x, hidden, W_c2h, b_c2h, W_c2y, b_c2y):
        operands = ar.arrays(dtype, x, hidden, W_c2h, b_c2h, W_c2y, b_c2y)
        x, h, W, b, V, c = (changed.get(name, ar.same)(value) for name, value in zip("xhWbVc", operands))
        new = state(product(join(x, h), W.T) + b)
        return out(read(product(join(x, new if from_new_state else h), V.T) + c), new)

    return concat_cell


def with_torch(x, hidden, W_c2h, b_c2h, W_c2y, b_c2y):
    x, h, W, b, V, c = ar.tensors("float32", x, hidden, W_c2h, b_c2h, W_c2y, b_c2y)
    width = x.shape[1]
    return (x @ V[:, :width].T + h @ V[:, width:].T + c).log_softmax(1), x @ W[:, :width].T + h @ W[:, width:].T + b


CORRECT = correct(
    "concat-cell",
    ("shifted", "float64", cell(dtype="float64")),
    ("logsumexp-pairwise", "float32", cell(product=ar.pairwise, read=minus_logsumexp, dtype="float32")),
    (
        "logaddexp-longdouble",
        "float64",
        cell(
            read=lambda z: z - np.logaddexp.reduce(z, 1, keepdims=True),
            out=lambda *both: tuple(ar.arrays(float, *both)),
            dtype=np.longdouble,
        ),
    ),
    ("reversed-sum", "float32", cell(product=ar.backwards, dtype="float32")),
    ("torch-split-matrices", "float32", with_torch),
)

FAULTY = faulty(
    "concat-cell",
    ("tanh-on-state", "activation", "tanh is applied to the state", cell(state=np.tanh)),
    ("softmax", "activation", "y is softmax, not its logarithm", cell(read=softmax)),
    ("logits", "activation", "log-softmax is missing", cell(read=ar.same)),
    ("log2", "activation", "y is a logarithm to base 2", cell(read=lambda z: log_softmax(z) / np.log(2))),
    ("y-negated", "negated", "y is the negative log-probability", cell(read=lambda z: -log_softmax(z))),
    ("batch-axis", "rows", "log-softmax runs over the batch", cell(read=lambda z: log_softmax(z, 0))),
    ("both-axes", "rows", "log-softmax runs over the whole matrix", cell(read=lambda z: log_softmax(z, None))),
    ("from-new-state", "state", "y is read from the new state", cell(from_new_state=True)),
    ("state-first", "other", "the state is joined before x", cell(join=lambda x, h: np.hstack([h, x]))),
    ("w-reshaped", "reshaped", "W_c2h is reshaped instead of transposed", cell(W=lambda W: W.reshape(W.shape[::-1]).T)),
    ("no-state-bias", "dropped", "b_c2h is left out", cell(b=np.zeros_like)),
    ("no-readout-bias", "dropped", "b_c2y is left out", cell(c=np.zeros_like)),
    ("state-bias-twice", "doubled", "b_c2h is added twice", cell(b=lambda b: b + b)),
    (
        "unshifted",
        "overflow",
        "exp overflows on large logits",
        cell(read=lambda z: z - np.log(np.exp(z).sum(1, keepdims=True))),
    ),
    (
        "log-of-softmax",
        "overflow",
        "log(softmax) is -inf when logits are far apart",
        cell(read=lambda z: np.log(softmax(z))),
    ),
    (
        "epsilon-in-log",
        "precision",
        "1e-9 is added inside the logarithm",
        cell(read=lambda z: np.log(softmax(z) + 1e-9)),
    ),
    ("float16-state", "precision", "the state passes through float16", cell(state=ar.half)),
    ("results-swapped", "shape", "it returns (hidden, y)", cell(out=lambda y, h: (h, y))),
    (
        "past-128-units",
        "threshold",
        "state entries past the 128th are not read",
        cell(h=lambda h: h * (np.arange(h.shape[1]) < 128)),
    ),
    ("reused-buffer", "aliasing", "every call returns the same state buffer", cell(state=ar.reused_buffer())),
)

DOUBLE = faulty(
    "concat-cell",
    (
        "tanh-on-state+softmax",
        "activation+activation",
        "tanh is applied to the state; y is softmax, not its logarithm",
        cell(state=np.tanh, read=softmax),
    ),
)
