"""Each variant's formula, on balls. The pages show this code, and the near misses are edits of it.

The last two axes of a ball are a matrix's rows and columns; a vector is one row. The axis before them holds many
cases at once, and time, where there is any, comes first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rnnspec.arithmetic.balls import (
    Ball,
    clamp,
    exp,
    join,
    log_softmax,
    relu,
    rounded,
    sigmoid,
    split,
    stack,
    tanh,
    tanh_slope,
    total,
)
from rnnspec.standard.options import Options

Activation = Callable[[Ball], Ball]
Balls = tuple[Ball, ...]


def two_bias_cell(
    x: Ball, h_prev: Ball, weight_ih: Ball, weight_hh: Ball, bias_ih: Ball, bias_hh: Ball, tanh: Activation = tanh
) -> Ball:
    return tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh)


def rounded_sequence(input_sequence: Ball, initial_hidden_state: Ball, Wx: Ball, Wh: Ball, b: Ball) -> Ball:
    h = initial_hidden_state
    for x in input_sequence:
        h = tanh(x @ Wx.T + h @ Wh.T + b)
    return rounded(h, 4)


def rounded_step(x: Ball, h_prev: Ball, Wxh: Ball, Whh: Ball, bh: Ball) -> Ball:
    return rounded(tanh(x @ Wxh + h_prev @ Whh + bh), 4)


def concat_cell(x: Ball, hidden: Ball, W_c2h: Ball, b_c2h: Ball, W_c2y: Ball, b_c2y: Ball, options: Options) -> Balls:
    combined = join(x, hidden)
    hidden_next = combined @ W_c2h.T + b_c2h
    y = log_softmax(combined @ W_c2y.T + b_c2y)
    return y, tanh(hidden_next) if options.state == "tanh" else hidden_next


def gru_cell(
    x: Ball,
    h_prev: Ball,
    weight_ih: Ball,
    weight_hh: Ball,
    bias_ih: Ball,
    bias_hh: Ball,
    options: Options,
    sigmoid: Activation = sigmoid,
    tanh: Activation = tanh,
) -> Ball:
    x_r, x_z, x_n = split(x @ weight_ih.T + bias_ih, 3)
    h_r, h_z, h_n = split(h_prev @ weight_hh.T + bias_hh, 3)
    r = sigmoid(x_r + h_r)
    z = sigmoid(x_z + h_z)
    recalled = r * h_n if options.reset == "after" else split((r * h_prev) @ weight_hh.T + bias_hh, 3)[2]
    n = tanh(x_n + recalled)
    return (1 - z) * n + z * h_prev if options.update == "keeps-old" else z * n + (1 - z) * h_prev


def lstm_cell(
    x: Ball,
    h_prev: Ball,
    c_prev: Ball,
    weight_ih: Ball,
    weight_hh: Ball,
    bias_ih: Ball,
    bias_hh: Ball,
    sigmoid: Activation = sigmoid,
    tanh: Activation = tanh,
    tanh_out: Activation = tanh,
) -> Balls:
    i, f, g, o = split(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh, 4)
    c = sigmoid(f) * c_prev + sigmoid(i) * tanh(g)
    h = sigmoid(o) * tanh_out(c)
    return h, c


def readout(state: Ball, weight_out: Ball, bias_out: Ball) -> Balls:
    logits = state @ weight_out.T + bias_out
    log_probabilities = log_softmax(logits)
    return logits, exp(log_probabilities), log_probabilities


@dataclass(frozen=True)
class Unit:
    """One layer in one direction."""

    weight_ih: Ball
    weight_hh: Ball
    bias_ih: Ball
    bias_hh: Ball
    h0: Ball
    c0: Ball | None = None


Step = Callable[[Ball, Ball, Ball | None], tuple[Ball, Ball | None]]


def layer(x: Ball, units: list[list[Unit]], options: Options, y: Ball | None) -> tuple[Ball, Ball, Ball | None]:
    """`y`, if given, is what the implementation returned: each top-layer step then starts from its previous state."""
    lengths = np.array(options.lengths or [len(x)] * x.mid.shape[-2])
    final_h, final_c = [], []
    for level in units:
        outputs = []
        for side, unit in enumerate(level):
            backwards = side == 1 or options.direction == "reverse"
            ordered = partial(in_order, lengths=lengths, backwards=backwards)
            returned = ordered(split(y, len(level))[side]) if y and level is units[-1] else None
            h, c = unroll(step_of(unit, side, options), ordered(x), unit, returned)
            final_h.append(last(h, lengths))
            final_c += [last(c, lengths)] if c else []
            outputs.append(padded(ordered(h), unit.h0 if backwards else final_h[-1], lengths, options))
        x = join(*outputs)
    return x, stack(final_h), stack(final_c) if final_c else None


def unroll(step: Step, x: Ball, unit: Unit, returned: Ball | None) -> tuple[Ball, Ball | None]:
    if returned and not unit.c0:
        return step(x, previous(unit.h0, returned), None)
    h, c = unit.h0, unit.c0
    all_h, all_c = [], []
    for t in range(len(x)):
        h, c = step(x[t], returned[t - 1] if returned and t else h, c)
        all_h.append(h)
        all_c += [c] if c else []
    return stack(all_h), stack(all_c) if all_c else None


def step_of(unit: Unit, side: int, options: Options) -> Step:
    usual = {"rnn": [options.nonlinearity], "gru": ["sigmoid", "tanh"], "lstm": ["sigmoid", "tanh", "tanh"]}
    names = options.activations[side] if options.activations else usual[options.cell]
    chosen = [activation(name, options.clip if at < 2 or options.clip_cell else None) for at, name in enumerate(names)]
    weights = unit.weight_ih, unit.weight_hh, unit.bias_ih, unit.bias_hh

    def step(x: Ball, h: Ball, c: Ball | None) -> tuple[Ball, Ball | None]:
        if c:
            h, c = lstm_cell(x, h, c, *weights, *chosen)
            return h, c
        if options.cell == "gru":
            return gru_cell(x, h, *weights, options, *chosen), None
        return two_bias_cell(x, h, *weights, *chosen), None

    return step


def activation(name: str, clip: float | None) -> Activation:
    function: Activation = {"tanh": tanh, "sigmoid": sigmoid, "relu": relu}[name]
    return (lambda z: function(clamp(z, -clip, clip))) if clip else function


def previous(first: Ball, states: Ball) -> Ball:
    return join(stack([first]), states[:-1], axis=0)


def in_order(steps: Ball, lengths: np.ndarray, backwards: bool) -> Ball:
    """Each row's real steps, turned round if `backwards`. The padding stays behind them."""
    t = np.arange(len(steps))[:, None]
    source = np.where(t < lengths, lengths - 1 - t, t)[:, None, :, None]
    return steps.rearranged(lambda values: np.take_along_axis(values, source, 0)) if backwards else steps


def last(states: Ball, lengths: np.ndarray) -> Ball:
    return states.rearranged(lambda values: np.take_along_axis(values, lengths[None, None, :, None] - 1, 0)[0])


def padded(states: Ball, held: Ball, lengths: np.ndarray, options: Options) -> Ball:
    """`states`, with what the convention puts at padded steps."""
    if not options.lengths:
        return states
    real = (np.arange(len(states))[:, None] < lengths)[:, None, :, None]
    zero, anything = held.constant(0), Ball(held.precision, 0 * held.mid, np.full(held.mid.shape, np.inf))
    filler = {"zero": zero, "previous": held, "unspecified": anything}[options.padding]
    mid, radius = filler.mid, filler.radius
    return Ball(states.precision, np.where(real, states.mid, mid), np.where(real, states.radius, radius))


def cell_backward(
    grad_h: Ball, x: Ball, h_prev: Ball, weight_ih: Ball, weight_hh: Ball, bias_ih: Ball, bias_hh: Ball
) -> Balls:
    h = two_bias_cell(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh)
    grad_z = grad_h * tanh_slope(h)
    grad_bias = total(grad_z, -2)
    return grad_z @ weight_ih, grad_z @ weight_hh, grad_z.T @ x, grad_z.T @ h_prev, grad_bias, grad_bias


def layer_backward(
    grad_y: Ball, y: Ball, x: Ball, h0: Ball, weight_ih: Ball, weight_hh: Ball, bias_ih: Ball, bias_hh: Ball
) -> Balls:
    h_prev = previous(h0, y)
    carry = h0.constant(0)
    grad_x, shares = {}, []
    for t in reversed(range(len(x))):
        grad_h = grad_y[t] + carry
        grad_x[t], carry, *share = cell_backward(grad_h, x[t], h_prev[t], weight_ih, weight_hh, bias_ih, bias_hh)
        shares.append(share)
    return stack([grad_x[t] for t in range(len(x))]), carry, *(sum(each[1:], each[0]) for each in zip(*shares))


def concat_backward(grad_hidden_next: Ball, x: Ball, hidden: Ball, W_c2h: Ball, b_c2h: Ball, options: Options) -> Balls:
    if options.state == "tanh":
        grad_hidden_next = grad_hidden_next * tanh_slope(tanh(join(x, hidden) @ W_c2h.T + b_c2h))
    grad_combined, width = grad_hidden_next @ W_c2h, x.mid.shape[-1]
    grad_x = grad_combined.rearranged(lambda values: values[..., :width])
    grad_hidden = grad_combined.rearranged(lambda values: values[..., width:])
    return grad_x, grad_hidden, grad_hidden_next.T @ join(x, hidden), total(grad_hidden_next, -2)
