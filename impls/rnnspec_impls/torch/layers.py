"""The layer, written once over a step.

A step is a cell whose activations are parameters, and whose input product `from_x` has been taken already.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ..frameworks import declares
from ..shapes import Units, check_layer_options, check_layer_shapes
from .arrays import as_tensors

Activation = Callable[[Tensor], Tensor]
State = Sequence[Tensor]
Step = Callable[[Tensor, State, Tensor, Tensor], State]


def rnn_step(activation: Activation, from_x: Tensor, state: State, U: Tensor, b: Tensor) -> State:
    """Advance the state [h]. U (H, H) and b (H,) are the recurrent weights and bias."""
    return [activation(from_x + state[0] @ U.T + b)]


def gru_step(
    gate: Activation, candidate: Activation, from_x: Tensor, state: State, U: Tensor, b: Tensor, *, reset: str
) -> State:
    """Advance the state [h]. U is (3H, H) and b is (3H,)."""
    [h] = state
    n = 2 * h.shape[1]
    r, z = torch.chunk(gate(from_x[:, :n] + h @ U[:n].T + b[:n]), 2, dim=1)
    recalled = r * (h @ U[n:].T + b[n:]) if reset == "after" else (r * h) @ U[n:].T + b[n:]
    return [(1 - z) * candidate(from_x[:, n:] + recalled) + z * h]


def lstm_step(
    gate: Activation, candidate: Activation, output: Activation, from_x: Tensor, state: State, U: Tensor, b: Tensor
) -> State:
    """Advance the state [h, c]. U is (4H, H) and b is (4H,)."""
    h, c = state
    i, f, g, o = torch.chunk(from_x + h @ U.T + b, 4, dim=1)
    c = gate(f) * c + gate(i) * candidate(g)
    return [gate(o) * output(c), c]


ACTIVATIONS: dict[str, Activation] = {"tanh": torch.tanh, "sigmoid": torch.sigmoid, "relu": torch.relu}
STEPS: dict[tuple[str, str], Callable[..., State]] = {
    ("rnn", "after"): rnn_step,
    ("gru", "after"): partial(gru_step, reset="after"),
    ("gru", "before"): partial(gru_step, reset="before"),
    ("lstm", "after"): lstm_step,
}


def clipped(activation: Activation, clip: float | None) -> Activation:
    """Return the activation with its input clamped to [−clip, clip]."""
    return activation if clip is None else lambda a: activation(a.clamp(-float(clip), float(clip)))


def make_step(cell: str, reset: str, names: Sequence[str], clip: float | None) -> Step:
    """Give a cell's step its activations. `clip` spares the third, which an LSTM applies to its cell state."""
    activations = [clipped(ACTIVATIONS[name], clip if i < 2 else None) for i, name in enumerate(names)]
    return partial(STEPS[cell, reset], *activations)


def scan(
    step: Step, x: Tensor, unit: dict[str, Tensor], states: Sequence[str], real: Tensor | None, reverse: bool
) -> tuple[Tensor, State]:
    """Run one unit over x (T, N, D). Return every h (T, N, H) and the last state; `real` (T, N, 1) masks padding."""
    T, N, _ = x.shape
    U = unit["weight_hh"]
    b = unit.get("bias_hh", x.new_zeros(len(U)))
    state: State = [unit.get(key, x.new_zeros(N, U.shape[1])) for key in states]
    # The input's share does not depend on the state, so one large product serves every step.
    from_x = x @ unit["weight_ih"].T + unit.get("bias_ih", 0)
    outputs = []
    for t in reversed(range(T)) if reverse else range(T):
        new = step(from_x[t], state, U, b)
        state = new if real is None else [torch.where(real[t], *pair) for pair in zip(new, state)]
        outputs.append(state[0])
    y = torch.stack(outputs[::-1] if reverse else outputs)
    return y if real is None else torch.where(real, y, 0), state


@declares(clip_cell=False)
def layer(
    x: Tensor | Sequence[Sequence[Sequence[float]]],
    units: Units,
    *,
    cell: str = "rnn",
    nonlinearity: str = "tanh",
    reset: str = "after",
    direction: str = "forward",
    lengths: Sequence[int] | None = None,
    batch_first: bool = False,
    clip: float | None = None,
    activations: Sequence[Sequence[str]] | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Run L stacked layers of R directions over x (T, N, D), or (N, T, D) with `batch_first`.

    `units[layer][direction]` holds weight_ih and weight_hh, and may hold both biases and the initial state (h0, with
    c0 for an LSTM). Returns the top layer's states y (T, N, R·H), laid out like x and zero past each row's length,
    then every unit's last state: h_n (L·R, N, H), and c_n likewise for an LSTM or else None.
    """
    directions = check_layer_options(cell, nonlinearity, reset, direction, clip, activations)
    check_layer_shapes(x, units, cell, len(directions), lengths, batch_first)
    y = as_tensors(x, *[value for level in units for unit in level for value in unit.values()])[0]
    y = y.swapaxes(0, 1) if batch_first else y
    real = None
    if lengths is not None:
        real = (torch.arange(len(y))[:, None] < torch.tensor(lengths))[..., None].to(y.device)
        y = torch.where(real, y, 0)
    states = ("h0", "c0") if cell == "lstm" else ("h0",)
    finals = []
    for level in units:
        outputs = []
        for unit, (reverse, names) in zip(level, directions):
            tensors = dict(zip(unit, as_tensors(y, *unit.values())[1:]))
            output, state = scan(make_step(cell, reset, names, clip), y, tensors, states, real, reverse)
            outputs.append(output)
            finals.append(state)
        y = torch.cat(outputs, dim=2)
    h_n = torch.stack([state[0] for state in finals])
    c_n = torch.stack([state[1] for state in finals]) if cell == "lstm" else None
    return y.swapaxes(0, 1) if batch_first else y, h_n, c_n
