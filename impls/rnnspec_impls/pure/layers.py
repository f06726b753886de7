"""The layer, written once over a step. Each row of the batch runs alone, so its padding is never read.

A step is a cell whose activations are parameters, and whose input product `from_x` has been taken already.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..frameworks import declares
from ..shapes import Units, check_layer_options, check_layer_shapes
from .arrays import Matrix, Vector, add, as_lists, matvec, split, times, transpose
from .cells import sigmoid, tanh

Activation = Callable[[Vector], Vector]
State = list[Vector]
Step = Callable[[Vector, State, Matrix, Vector], State]


def rnn_step(activation: Activation, from_x: Vector, state: State, U: Matrix, b: Vector) -> State:
    """Advance the state [h]. U (H, H) and b (H,) are the recurrent weights and bias."""
    return [activation(add(from_x, matvec(U, state[0]), b))]


def gru_step(
    gate: Activation, candidate: Activation, from_x: Vector, state: State, U: Matrix, b: Vector, *, reset: str
) -> State:
    """Advance the state [h]. U is (3H, H) and b is (3H,)."""
    [h] = state
    n = 2 * len(h)
    r, z = split(gate(add(from_x[:n], matvec(U[:n], h), b[:n])), 2)
    recalled = times(r, add(matvec(U[n:], h), b[n:])) if reset == "after" else add(matvec(U[n:], times(r, h)), b[n:])
    return [[(1 - z_j) * n_j + z_j * h_j for z_j, n_j, h_j in zip(z, candidate(add(from_x[n:], recalled)), h)]]


def lstm_step(
    gate: Activation, candidate: Activation, output: Activation, from_x: Vector, state: State, U: Matrix, b: Vector
) -> State:
    """Advance the state [h, c]. U is (4H, H) and b is (4H,)."""
    h, c = state
    i, f, g, o = split(add(from_x, matvec(U, h), b), 4)
    c = add(times(gate(f), c), times(gate(i), candidate(g)))
    return [times(gate(o), output(c)), c]


ACTIVATIONS: dict[str, Activation] = {"tanh": tanh, "sigmoid": sigmoid, "relu": lambda v: [max(a, 0.0) for a in v]}
STEPS: dict[tuple[str, str], Callable[..., State]] = {
    ("rnn", "after"): rnn_step,
    ("gru", "after"): partial(gru_step, reset="after"),
    ("gru", "before"): partial(gru_step, reset="before"),
    ("lstm", "after"): lstm_step,
}


def clipped(activation: Activation, clip: float | None) -> Activation:
    """Return the activation with its input clamped to [−clip, clip]."""
    return activation if clip is None else lambda v: activation([float(min(max(a, -clip), clip)) for a in v])


def make_step(cell: str, reset: str, names: Sequence[str], clip: float | None) -> Step:
    """Give a cell's step its activations. `clip` spares the third, which an LSTM applies to its cell state."""
    activations = [clipped(ACTIVATIONS[name], clip if i < 2 else None) for i, name in enumerate(names)]
    return partial(STEPS[cell, reset], *activations)


def scan(step: Step, x: Matrix, unit: dict[str, Any], state: State, reverse: bool) -> tuple[Matrix, State]:
    """Run one unit over one sequence x (T, D). Return every h (T, H) and the last state."""
    U = unit["weight_hh"]
    bias_ih, bias_hh = (unit.get(key, [0.0] * len(U)) for key in ("bias_ih", "bias_hh"))
    y = []
    for token in reversed(x) if reverse else x:
        state = step(add(matvec(unit["weight_ih"], token), bias_ih), state, U, bias_hh)
        y.append(state[0])
    return y[::-1] if reverse else y, state


@declares(clip_cell=False)
def layer(
    x: Sequence[Sequence[Sequence[float]]],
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
) -> tuple[list[Matrix], list[Matrix], list[Matrix] | None]:
    """Run L stacked layers of R directions over x (T, N, D), or (N, T, D) with `batch_first`.

    `units[layer][direction]` holds weight_ih and weight_hh, and may hold both biases and the initial state (h0, with
    c0 for an LSTM). Returns the top layer's states y (T, N, R·H), laid out like x and zero past each row's length,
    then every unit's last state: h_n (L·R, N, H), and c_n likewise for an LSTM or else None.
    """
    directions = check_layer_options(cell, nonlinearity, reset, direction, clip, activations)
    check_layer_shapes(x, units, cell, len(directions), lengths, batch_first)
    rows = as_lists(*x) if batch_first else transpose(as_lists(*x))
    N, T, H = len(rows), len(rows[0]), len(units[0][0]["weight_hh"][0])
    if lengths is not None:
        rows = [row[:length] for row, length in zip(rows, lengths)]
    states, zeros = ("h0", "c0") if cell == "lstm" else ("h0",), [[0.0] * H] * N
    finals = []
    for level in units:
        outputs: list[list[Matrix]] = []
        for unit, (reverse, names) in zip(level, directions):
            step, lists = make_step(cell, reset, names, clip), dict(zip(unit, as_lists(*unit.values())))
            initial = transpose([lists.get(key, zeros) for key in states])
            runs = [scan(step, row, lists, state, reverse) for row, state in zip(rows, initial)]
            outputs.append([output for output, _ in runs])
            finals.append([state for _, state in runs])
        rows = [[[value for h in sides for value in h] for sides in zip(*row)] for row in zip(*outputs)]
    y = [row + [[0.0] * len(row[0]) for _ in range(T - len(row))] for row in rows]
    h_n = [[state[0] for state in final] for final in finals]
    c_n = [[state[1] for state in final] for final in finals] if cell == "lstm" else None
    return y if batch_first else transpose(y), h_n, c_n
