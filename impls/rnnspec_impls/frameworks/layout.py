"""The standard's arrangement of arrays, and the moves that several adapters make on it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Unit = Mapping[str, Array]
Units = Sequence[Sequence[Unit]]
Activations = Sequence[Sequence[str]]
Outputs = tuple[Array, Array, Array | None]

GATES = {"rnn": "h", "gru": "rzn", "lstm": "ifgo"}
STATES = {"rnn": ["h0"], "gru": ["h0"], "lstm": ["h0", "c0"]}


def gates(array: Array, cell: str, order: str) -> Array:
    """The blocks of a weight or bias that belong to the gates in `order`, joined in that order."""
    blocks = dict(zip(GATES[cell], np.split(array, len(GATES[cell]))))
    return np.concatenate([blocks[gate] for gate in order])


def outputs(y: Array, states: Sequence[Sequence[Array]]) -> Outputs:
    """`(y, h_n, c_n)`, given the final `[h]` or `[h, c]` of each unit."""
    h_n, *c_n = (np.stack(state) for state in zip(*states))
    return np.asarray(y), h_n, c_n[0] if c_n else None


def activation_pairs(
    cell: str, nonlinearity: str, activations: Activations | None, directions: int
) -> tuple[tuple[str, str], ...]:
    """Each direction's activations, for a framework that has one setting for the gates and one for all else."""
    if activations is None:
        return (("sigmoid", nonlinearity),) * directions
    if cell == "lstm" and any(candidate != output for _, candidate, output in activations):
        raise NotImplementedError("an LSTM's candidate and output share one activation")
    return tuple((names[0], names[-1]) for names in activations)
