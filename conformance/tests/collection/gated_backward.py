"""Specimens of `cell-backward` and `layer-backward` for the GRU and the LSTM.

A step is a table of formulas, worked out from the top, and a specimen replaces some of them. Each formula reads the
values so far from `v`. W, U, a and b are weight_ih, weight_hh, bias_ih and bias_hh; gh and gc are the gradients that
come in; a_r is the sum under gate r, and dr is that sum's gradient.
"""

from types import SimpleNamespace

import numpy as np

from . import arithmetic as ar
from .gated import blocks_transposed
from .specimen import correct, faulty

PARAMETERS = ("dW", "dU", "da", "db")

SHARED = {
    "gate": lambda v: ar.sigmoid,
    "dot": lambda v: np.matmul,
    "gate_slope": lambda v: lambda value, total: value * (1 - value),
    "tanh_slope": lambda v: lambda value, total: 1 - value**2,
}

GRU = SHARED | {
    "fed": lambda v: np.hsplit(v.dot(v.x, v.W.T) + v.a, 3),
    "Us": lambda v: np.split(v.U, 3),
    "bs": lambda v: np.split(v.b, 3),
    "a_r": lambda v: v.fed[0] + v.dot(v.h, v.Us[0].T) + v.bs[0],
    "a_z": lambda v: v.fed[1] + v.dot(v.h, v.Us[1].T) + v.bs[1],
    "r": lambda v: v.gate(v.a_r),
    "z": lambda v: v.gate(v.a_z),
    "read": lambda v: v.h if v.after else v.r * v.h,
    "product": lambda v: v.dot(v.read, v.Us[2].T) + v.bs[2],
    "a_n": lambda v: v.fed[2] + (v.r * v.product if v.after else v.product),
    "n": lambda v: np.tanh(v.a_n),
    "new_h": lambda v: (1 - v.z) * v.n + v.z * v.h,
    "dn": lambda v: v.gh * (1 - v.z) * v.tanh_slope(v.n, v.a_n),
    "dz": lambda v: v.gh * (v.h - v.n) * v.gate_slope(v.z, v.a_z),
    "dproduct": lambda v: v.dn * v.r if v.after else v.dn,
    "dread": lambda v: v.dot(v.dproduct, v.Us[2]),
    "grad_r": lambda v: v.dn * v.product if v.after else v.dread * v.h,
    "dr": lambda v: v.grad_r * v.gate_slope(v.r, v.a_r),
    "d": lambda v: np.hstack([v.dr, v.dz, v.dn]),
    "direct": lambda v: v.gh * v.z,
    "by_gates": lambda v: v.dot(v.dr, v.Us[0]) + v.dot(v.dz, v.Us[1]),
    "by_n": lambda v: v.dread if v.after else v.dread * v.r,
    "dx": lambda v: v.dot(v.d, v.W),
    "dh": lambda v: v.direct + v.by_gates + v.by_n,
    "dW": lambda v: v.dot(v.d.T, v.x),
    "dU_n": lambda v: v.dot(v.dproduct.T, v.read),
    "dU": lambda v: np.vstack([v.dot(v.dr.T, v.h), v.dot(v.dz.T, v.h), v.dU_n]),
    "da": lambda v: v.d.sum(0),
    "db": lambda v: np.hstack([v.dr, v.dz, v.dproduct]).sum(0),
}

LSTM = SHARED | {
    "sums": lambda v: np.hsplit(v.dot(v.x, v.W.T) + v.dot(v.h, v.U.T) + (v.a + v.b), 4),
    "i": lambda v: v.gate(v.sums[0]),
    "f": lambda v: v.gate(v.sums[1]),
    "g": lambda v: np.tanh(v.sums[2]),
    "o": lambda v: v.gate(v.sums[3]),
    "new_c": lambda v: v.f * v.c + v.i * v.g,
    "shown": lambda v: np.tanh(v.new_c),
    "new_h": lambda v: v.o * v.shown,
    "by_h": lambda v: v.gh * v.o * v.tanh_slope(v.shown, v.new_c),
    "total": lambda v: v.gc + v.by_h,
    "di": lambda v: v.total * v.g * v.gate_slope(v.i, v.sums[0]),
    "df": lambda v: v.total * v.c * v.gate_slope(v.f, v.sums[1]),
    "dg": lambda v: v.total * v.i * v.tanh_slope(v.g, v.sums[2]),
    "do": lambda v: v.gh * v.shown * v.gate_slope(v.o, v.sums[3]),
    "d": lambda v: np.hstack([v.di, v.df, v.dg, v.do]),
    "dx": lambda v: v.dot(v.d, v.W),
    "dh": lambda v: v.dot(v.d, v.U),
    "dc": lambda v: v.total * v.f,
    "dW": lambda v: v.dot(v.d.T, v.x),
    "dU": lambda v: v.dot(v.d.T, v.h),
    "da": lambda v: v.d.sum(0),
    "db": lambda v: v.d.sum(0),
}


def work_out(formulas, last="db", **known):
    v = SimpleNamespace(**known)
    for name, formula in formulas.items():
        setattr(v, name, formula(v))
        if name == last:
            break
    return v


def always(value):
    return lambda v: value


def gru(dtype=None, mode=ar.same, **instead):
    def gru_cell_backward(grad_h, x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh, *, reset="after"):
        gh, x, h, W, U, a, b = ar.arrays(dtype, grad_h, x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh)
        v = work_out(GRU | instead, gh=gh, x=x, h=h, W=W, U=U, a=a, b=b, after=mode(reset) == "after")
        return v.dx, v.dh, v.dW, v.dU, v.da, v.db

    return gru_cell_backward


def lstm(dtype=None, **instead):
    def lstm_cell_backward(grad_h, grad_c, x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        gh, gc, x, h, c = ar.arrays(dtype, grad_h, grad_c, x, h_prev, c_prev)
        W, U, a, b = ar.arrays(dtype, weight_ih, weight_hh, bias_ih, bias_hh)
        v = work_out(LSTM | instead, gh=gh, gc=gc, x=x, h=h, c=c, W=W, U=U, a=a, b=b)
        return v.dx, v.dh, v.dc, v.dW, v.dU, v.da, v.db

    return lstm_cell_backward


def summed(steps):
    return [sum(getattr(v, name) for v in steps) for name in PARAMETERS]


def through_time(
    formulas,
    gy,
    gc,
    x,
    h,
    c,
    known,
    order=lambda count: reversed(range(count)),
    merge=lambda g, carry, t, count: g + carry,
    merge_c=lambda gc, carry, t, count: carry,
    gather=summed,
    stack=np.stack,
    **instead,
):
    """Return dx, dh0, dc0 and the parameters' gradients. A GRU's c is None. A formula may also read t, hs and cs."""
    hs, cs = [h], [c]
    for token in x:
        v = work_out(formulas, "new_h", x=token, h=hs[-1], c=cs[-1], **known)
        hs.append(v.new_h)
        cs.append(getattr(v, "new_c", None))
    dx, steps = [np.zeros_like(token) for token in x], []
    carry_h, carry_c = np.zeros_like(h), gc
    for t in order(len(x)):
        incoming = {"gh": merge(gy[t], carry_h, t, len(x)), "gc": merge_c(gc, carry_c, t, len(x))}
        v = work_out(formulas | instead, x=x[t], h=hs[t], c=cs[t], t=t, hs=hs, cs=cs, **incoming, **known)
        dx[t], carry_h, carry_c = v.dx, v.dh, getattr(v, "dc", None)
        steps.append(v)
    return stack(dx), carry_h, carry_c, *gather(steps)


def gru_layer(dtype=None, mode=ar.same, **changes):
    def gru_layer_backward(grad_y, x, h0, weight_ih, weight_hh, bias_ih, bias_hh, *, reset="after"):
        gy, x, h, W, U, a, b = ar.arrays(dtype, grad_y, x, h0, weight_ih, weight_hh, bias_ih, bias_hh)
        known = {"W": W, "U": U, "a": a, "b": b, "after": mode(reset) == "after"}
        dx, dh, _, *rest = through_time(GRU, gy, None, x, h, None, known, **changes)
        return dx, dh, *rest

    return gru_layer_backward


def lstm_layer(dtype=None, **changes):
    def lstm_layer_backward(grad_y, grad_c_n, x, h0, c0, weight_ih, weight_hh, bias_ih, bias_hh):
        known = dict(zip("WUab", ar.arrays(dtype, weight_ih, weight_hh, bias_ih, bias_hh)))
        return through_time(LSTM, *ar.arrays(dtype, grad_y, grad_c_n, x, h0, c0), known, **changes)

    return lstm_layer_backward


def lstm_by_rows(dtype):
    whole = lstm(dtype)

    def lstm_cell_backward(grad_h, grad_c, x, h_prev, c_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        rows = zip(*ar.arrays(dtype, grad_h, grad_c, x, h_prev, c_prev))
        results = [whole(*(part[None] for part in row), weight_ih, weight_hh, bias_ih, bias_hh) for row in rows]
        dx, dh, dc, *shares = zip(*results)
        return np.vstack(dx), np.vstack(dh), np.vstack(dc), *map(sum, shares)

    return lstm_cell_backward


def one_product(steps):
    d, x, h = (np.vstack([getattr(v, name) for v in steps]) for name in "dxh")
    return d.T @ x, d.T @ h, d.sum(0), d.sum(0)


def sech_squared(total):
    # Past 40 the slope is nothing in either precision, and the square of cosh would overflow in float32.
    return 1 / np.cosh(np.clip(total, -40, 40)) ** 2


FROM_COSH = {
    "gate_slope": always(lambda value, total: sech_squared(total / 2) / 4),
    "tanh_slope": always(lambda value, total: sech_squared(total)),
}
EXPANDED = {
    "gate_slope": always(lambda value, total: value - value * value),
    "tanh_slope": always(lambda value, total: (1 - value) * (1 + value)),
}
DISTRIBUTED = {
    "di": lambda v: (v.gc * v.g + v.o * (1 - v.shown**2) * v.g * v.gh) * v.i * (1 - v.i),
    "df": lambda v: (v.gc * v.c + v.o * (1 - v.shown**2) * v.c * v.gh) * v.f * (1 - v.f),
    "dg": lambda v: (v.gc * v.i + v.o * (1 - v.shown**2) * v.i * v.gh) * (1 - v.g**2),
    "dc": lambda v: v.gc * v.f + v.o * (1 - v.shown**2) * v.f * v.gh,
}
INTERPOLATED = {
    "new_h": lambda v: v.n + v.z * (v.h - v.n),
    "dn": lambda v: (v.gh - v.gh * v.z) * (1 - v.n * v.n),
    "dz": lambda v: (v.gh * v.h - v.gh * v.n) * v.z * (1 - v.z),
}


def changed_sum(names, change):
    """A `gather` in which each named gradient is `change(shares)`; the shares run from the last step to the first."""

    def gather(steps):
        shares = {name: [getattr(v, name) for v in steps] for name in PARAMETERS}
        return [change(parts) if name in names else sum(parts) for name, parts in shares.items()]

    return gather


def never_zeroed():
    totals = {}

    def add(shares):
        shape = shares[0].shape
        totals[shape] = totals.get(shape, 0) + sum(shares)
        return totals[shape].copy()

    return add


def total_in_place(v):
    v.gc += v.by_h
    return v.gc


def merge_in_place(g, carry, t, count):
    g += carry
    return g


def slope_of_overflowing_exp(value, total):
    return np.exp(-total) / (1 + np.exp(-total)) ** 2


def cells(prefix, *rows):
    return faulty("cell-backward", *[(f"{prefix}-{name}", *rest) for name, *rest in rows])


def layers(prefix, *rows):
    return faulty("layer-backward", *[(f"{prefix}-{name}", *rest) for name, *rest in rows])


CORRECT = correct(
    "cell-backward",
    ("gru-float64", "float64", gru("float64")),
    ("gru-interpolated-float32", "float32", gru("float32", gate=always(ar.sigmoid_by_tanh), **INTERPOLATED)),
    ("gru-cosh-einsum", "float64", gru("float64", dot=always(ar.einsum), **FROM_COSH)),
    ("lstm-distributed", "float64", lstm("float64", **DISTRIBUTED)),
    ("lstm-expanded-reversed-sum", "float32", lstm("float32", dot=always(ar.backwards), **EXPANDED)),
    ("lstm-by-rows", "float64", lstm_by_rows("float64")),
) + correct(
    "layer-backward",
    ("gru-float32", "float32", gru_layer("float32")),
    ("gru-interpolated-pairwise", "float64", gru_layer("float64", dot=always(ar.pairwise), **INTERPOLATED)),
    ("lstm-one-product", "float64", lstm_layer("float64", gather=one_product, gate=always(ar.sigmoid_by_tanh))),
    ("lstm-distributed-float32", "float32", lstm_layer("float32", **DISTRIBUTED)),
    ("lstm-cosh-oldest-first", "float64", lstm_layer("float64", gather=lambda steps: summed(steps[::-1]), **FROM_COSH)),
)

GRU_CELLS = cells(
    "gru",
    ("no-update-slope", "slope", "the update gate's slope is missing", gru(dz=lambda v: v.gh * (v.h - v.n))),
    ("no-reset-slope", "slope", "the reset gate's slope is missing", gru(dr=lambda v: v.grad_r)),
    (
        "tanh-again",
        "slope",
        "the candidate's slope is 1 - tanh(n)^2",
        gru(tanh_slope=always(lambda n, _: 1 - np.tanh(n) ** 2)),
    ),
    (
        "reset-slope-of-update",
        "slope",
        "the reset gate takes the update gate's slope",
        gru(dr=lambda v: v.grad_r * v.z * (1 - v.z)),
    ),
    (
        "update-negated",
        "negated",
        "the update gate's gradient has n - h_prev for h_prev - n",
        gru(dz=lambda v: -GRU["dz"](v)),
    ),
    (
        "update-without-candidate",
        "dropped",
        "the update gate's gradient has h_prev for h_prev - n",
        gru(dz=lambda v: v.gh * v.h * v.z * (1 - v.z)),
    ),
    (
        "update-from-new-state",
        "state",
        "the update gate's gradient has h - n for h_prev - n",
        gru(dz=lambda v: v.gh * (v.new_h - v.n) * v.z * (1 - v.z)),
    ),
    (
        "candidate-times-z",
        "gates",
        "the candidate's gradient is scaled by z instead of 1 - z",
        gru(dn=lambda v: v.gh * v.z * (1 - v.n**2)),
    ),
    ("no-direct-path", "dropped", "grad_h_prev lacks the direct path, grad_h * z", gru(direct=always(0))),
    ("no-gate-paths", "dropped", "grad_h_prev lacks the paths through both gates", gru(by_gates=always(0))),
    (
        "candidate-path-not-reset",
        "dropped",
        "the path from the candidate to h_prev is not scaled by r",
        gru(by_n=lambda v: v.dn @ v.Us[2]),
    ),
    (
        "reset-without-bias",
        "dropped",
        "with the reset after, the gradient of r leaves out the candidate's bias_hh",
        gru(grad_r=lambda v: v.dn * (v.h @ v.Us[2].T) if v.after else v.dread * v.h),
    ),
    (
        "biases-alike",
        "outside",
        "grad_bias_hh copies grad_bias_ih, though r scales the candidate's block",
        gru(db=lambda v: v.da.copy()),
    ),
    (
        "grad-hh-not-reset",
        "dropped",
        "the candidate's block of grad_weight_hh leaves out r",
        gru(dU_n=lambda v: v.dn.T @ v.h),
    ),
    (
        "candidate-transposed",
        "transposed",
        "the gradient goes back through the transpose of the candidate's block of weight_hh",
        gru(dread=lambda v: v.dproduct @ v.Us[2].T),
    ),
    (
        "reset-outside-product",
        "outside",
        "with the reset after, the path to h_prev applies r after going back through the matrix",
        gru(by_n=lambda v: (v.dn @ v.Us[2]) * v.r),
    ),
    (
        "grad-ih-zrn",
        "gates",
        "grad_weight_ih is stacked z, r, n",
        gru(dW=lambda v: np.hstack([v.dz, v.dr, v.dn]).T @ v.x),
    ),
    ("reset-ignored", "option", "reset='before' is ignored", gru(mode=always("after"))),
)

LSTM_CELLS = cells(
    "lstm",
    (
        "forget-value-for-slope",
        "slope",
        "the forget gate's slope is sigmoid(f)",
        lstm(df=lambda v: v.total * v.c * ar.sigmoid(v.f)),
    ),
    (
        "sigmoid-again",
        "slope",
        "each gate's slope applies the sigmoid to the gate a second time",
        lstm(gate_slope=always(lambda s, _: ar.sigmoid(s) * (1 - ar.sigmoid(s)))),
    ),
    (
        "candidate-sigmoid-slope",
        "slope",
        "the candidate's slope is g(1 - g)",
        lstm(dg=lambda v: v.total * v.i * v.g * (1 - v.g)),
    ),
    ("no-cell-slope", "slope", "the slope of tanh(c) is missing", lstm(by_h=lambda v: v.gh * v.o)),
    (
        "cell-slope-without-tanh",
        "slope",
        "the slope of tanh(c) is 1 - c^2",
        lstm(by_h=lambda v: v.gh * v.o * (1 - v.new_c**2)),
    ),
    (
        "no-output-gate",
        "dropped",
        "the path from h to c is not scaled by o",
        lstm(by_h=lambda v: v.gh * (1 - v.shown**2)),
    ),
    ("grad-c-ignored", "dropped", "grad_c is ignored", lstm(total=lambda v: v.by_h)),
    ("no-path-through-h", "dropped", "the gradient of c lacks the path through h", lstm(total=lambda v: v.gc)),
    (
        "grad-c-prev-partial",
        "dropped",
        "grad_c_prev is grad_c * f, without the path through h",
        lstm(dc=lambda v: v.gc * v.f),
    ),
    ("grad-c-prev-ungated", "dropped", "grad_c_prev is not scaled by f", lstm(dc=lambda v: v.total)),
    (
        "forget-from-new-cell",
        "state",
        "the forget gate's gradient uses c for c_prev",
        lstm(df=lambda v: v.total * v.new_c * v.f * (1 - v.f)),
    ),
    (
        "output-without-tanh",
        "activation",
        "the output gate's gradient uses c for tanh(c)",
        lstm(do=lambda v: v.gh * v.new_c * v.o * (1 - v.o)),
    ),
    (
        "input-times-itself",
        "gates",
        "the input gate's gradient is scaled by i instead of g",
        lstm(di=lambda v: v.total * v.i * v.i * (1 - v.i)),
    ),
    (
        "blocks-ifog",
        "gates",
        "the gates' gradients are stacked i, f, o, g",
        lstm(d=lambda v: np.hstack([v.di, v.df, v.do, v.dg])),
    ),
    (
        "blocks-transposed",
        "transposed",
        "grad_h_prev uses each block of weight_hh transposed",
        lstm(dh=lambda v: v.d @ blocks_transposed(v.U)),
    ),
    (
        "bias-mean",
        "mean",
        "both biases' gradients are means over the batch",
        lstm(da=lambda v: v.d.mean(0), db=lambda v: v.d.mean(0)),
    ),
    (
        "recomputed-without-bias-hh",
        "dropped",
        "the gates are recomputed without bias_hh",
        lstm(sums=lambda v: np.hsplit(v.x @ v.W.T + v.h @ v.U.T + v.a, 4)),
    ),
    (
        "slope-overflows",
        "overflow",
        "each gate's slope is exp(-a) / (1 + exp(-a))^2, which is NaN for a very negative a",
        lstm(gate_slope=always(slope_of_overflowing_exp)),
    ),
    (
        "grad-c-overwritten",
        "mutation",
        "the path through h is added into the caller's grad_c",
        lstm(total=total_in_place),
    ),
)

GRU_LAYERS = layers(
    "gru",
    ("no-carry", "carry", "the carry is dropped", gru_layer(merge=lambda g, carry, t, count: g)),
    (
        "last-output-only",
        "carry",
        "only the last step's grad_y is used",
        gru_layer(merge=lambda g, carry, t, count: g if t == count - 1 else carry),
    ),
    (
        "truncated",
        "carry",
        "the carry is cut every four steps",
        gru_layer(merge=lambda g, carry, t, count: g + carry if (count - 1 - t) % 4 else g),
    ),
    ("direct-path-only", "dropped", "the carry is grad_h * z alone", gru_layer(dh=lambda v: v.direct)),
    (
        "direct-path-flipped",
        "gates",
        "the carry's direct path is scaled by 1 - z instead of z",
        gru_layer(direct=lambda v: v.gh * (1 - v.z)),
    ),
    ("forward-order", "steps", "the backward loop runs from the first step to the last", gru_layer(order=range)),
    (
        "grad-hh-overwritten",
        "accumulate",
        "= for += in grad_weight_hh",
        gru_layer(gather=changed_sum(["dU"], lambda shares: shares[-1])),
    ),
    (
        "one-product",
        "dropped",
        "grad_weight_hh and grad_bias_hh reuse the input side's deltas, which leaves out r",
        gru_layer(gather=one_product),
    ),
    (
        "mean-over-steps",
        "mean",
        "the parameters' gradients are means over the steps",
        gru_layer(gather=changed_sum(PARAMETERS, lambda shares: np.mean(shares, 0))),
    ),
    (
        "state-wraps-round",
        "state",
        "at step 0 the update gate's gradient uses the last state for h0",
        gru_layer(dz=lambda v: v.gh * (v.hs[v.t or -1] - v.n) * v.z * (1 - v.z)),
    ),
    (
        "grad-x-reversed",
        "steps",
        "grad_x comes in reverse order of time",
        gru_layer(stack=lambda dx: np.stack(dx[::-1])),
    ),
    (
        "grad-x-candidate-only",
        "dropped",
        "grad_x has only the path through the candidate",
        gru_layer(dx=lambda v: v.dn @ np.split(v.W, 3)[2]),
    ),
    (
        "upstream-overwritten",
        "mutation",
        "the carry is added into the caller's grad_y",
        gru_layer(merge=merge_in_place),
    ),
)

LSTM_LAYERS = layers(
    "lstm",
    ("no-hidden-carry", "carry", "the carry through h is dropped", lstm_layer(merge=lambda g, carry, t, count: g)),
    (
        "no-cell-carry",
        "carry",
        "the carry through c is dropped between steps",
        lstm_layer(merge_c=lambda gc, carry, t, count: gc * (t == count - 1)),
    ),
    (
        "grad-c-n-ignored",
        "dropped",
        "grad_c_n is ignored",
        lstm_layer(merge_c=lambda gc, carry, t, count: carry * (t < count - 1)),
    ),
    (
        "cell-carry-never-updated",
        "carry",
        "every step takes grad_c_n as its carry through c",
        lstm_layer(merge_c=lambda gc, carry, t, count: gc),
    ),
    (
        "cell-carry-added",
        "accumulate",
        "+= for = in the carry through c",
        lstm_layer(dc=lambda v: v.gc + v.total * v.f),
    ),
    (
        "first-step-skipped",
        "steps",
        "the backward loop stops before step 0, unless that is the only step",
        lstm_layer(order=lambda count: range(count - 1, 0, -1) or [0]),
    ),
    (
        "cell-wraps-round",
        "state",
        "at step 0 the forget gate's gradient uses the last cell state for c0",
        lstm_layer(df=lambda v: v.total * v.cs[v.t or -1] * v.f * (1 - v.f)),
    ),
    ("current-state", "state", "grad_weight_hh uses each step's own state", lstm_layer(dU=lambda v: v.d.T @ v.new_h)),
    (
        "h0-taken-as-zero",
        "state",
        "grad_weight_hh takes zeros for h0",
        lstm_layer(dU=lambda v: v.d.T @ v.h * (v.t > 0)),
    ),
    (
        "slope-at-old-cell",
        "state",
        "the slope of tanh(c) is taken at the previous cell state",
        lstm_layer(by_h=lambda v: v.gh * v.o * (1 - np.tanh(v.c) ** 2)),
    ),
    (
        "biases-overwritten",
        "accumulate",
        "= for += in both biases' gradients",
        lstm_layer(gather=changed_sum(["da", "db"], lambda shares: shares[-1])),
    ),
    (
        "bias-from-forget",
        "gates",
        "the input and output blocks of grad_bias_ih copy the forget gate's",
        lstm_layer(da=lambda v: np.hstack([v.df, v.df, v.dg, v.df]).sum(0)),
    ),
    ("no-grad-bias-hh", "dropped", "grad_bias_hh is zero", lstm_layer(db=lambda v: np.zeros_like(v.b))),
    (
        "clipped",
        "other",
        "the parameters' gradients are clipped to [-1, 1]",
        lstm_layer(gather=changed_sum(PARAMETERS, lambda shares: sum(shares).clip(-1, 1))),
    ),
    (
        "never-zeroed",
        "history",
        "grad_weight_ih is not zeroed between calls",
        lstm_layer(gather=changed_sum(["dW"], never_zeroed())),
    ),
)

FAULTY = GRU_CELLS + LSTM_CELLS + GRU_LAYERS + LSTM_LAYERS

DOUBLE = []
