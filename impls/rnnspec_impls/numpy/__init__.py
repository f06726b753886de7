"""The standard in NumPy."""

from .cells import concat_cell, gru_cell, lstm_cell, rnn_cell_forward, rnn_forward, vanilla_rnn_step_forward
from .gradients import (
    gru_cell_backward,
    gru_layer_backward,
    lstm_cell_backward,
    lstm_layer_backward,
    rnn_cell_backward,
    rnn_layer_backward,
)
from .layers import layer

__all__ = [
    "concat_cell",
    "gru_cell",
    "gru_cell_backward",
    "gru_layer_backward",
    "layer",
    "lstm_cell",
    "lstm_cell_backward",
    "lstm_layer_backward",
    "rnn_cell_backward",
    "rnn_cell_forward",
    "rnn_forward",
    "rnn_layer_backward",
    "vanilla_rnn_step_forward",
]
