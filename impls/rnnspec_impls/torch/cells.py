"""One step of each cell, and the two variants that round."""

import torch
from torch import Tensor, nn

from ..shapes import RESETS, check_option, match, shape_of
from .arrays import shaped


@shaped(x="N D", h_prev="N H", weight_ih="H D", weight_hh="H H", bias_ih="H", bias_hh="H")
def rnn_cell_forward(
    x: Tensor, h_prev: Tensor, weight_ih: Tensor, weight_hh: Tensor, bias_ih: Tensor, bias_hh: Tensor
) -> Tensor:
    """Step a batch x (N, D) from the state h_prev (N, H) to the next state (N, H)."""
    return torch.tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh)


@shaped(input_sequence="T D", initial_hidden_state="H", Wx="H D", Wh="H H", b="H")
def rnn_forward(input_sequence: Tensor, initial_hidden_state: Tensor, Wx: Tensor, Wh: Tensor, b: Tensor) -> list[float]:
    """Read one sequence (T, D) and return its last state (H,), rounded to 4 decimals."""
    h = initial_hidden_state
    for x in input_sequence:
        h = torch.tanh(Wx @ x + Wh @ h + b)
    return [round(value, 4) for value in h.tolist()]


@shaped(x="N D", h_prev="N H", Wxh="D H", Whh="H H", bh="H")
def vanilla_rnn_step_forward(x: Tensor, h_prev: Tensor, Wxh: Tensor, Whh: Tensor, bh: Tensor) -> list[list[float]]:
    """Step a batch x (N, D) from the state h_prev (N, H) to the next state (N, H), rounded to 4 decimals."""
    h = torch.tanh(x @ Wxh + h_prev @ Whh + bh)
    return [[round(value, 4) for value in row] for row in h.tolist()]


@shaped(x="N D", hidden="N H", W_c2h="H D+H", b_c2h="H", W_c2y="O D+H", b_c2y="O")
def concat_cell(
    x: Tensor, hidden: Tensor, W_c2h: Tensor, b_c2h: Tensor, W_c2y: Tensor, b_c2y: Tensor
) -> tuple[Tensor, Tensor]:
    """Return log-probabilities (N, O) and the next state (N, H), both from x (N, D) joined to the old state."""
    combined = torch.cat([x, hidden], dim=1)
    return torch.log_softmax(combined @ W_c2y.T + b_c2y, dim=1), combined @ W_c2h.T + b_c2h


class RNN(nn.Module):
    """`concat_cell` as a module that owns its weights: D is `vocab_size`, H `hidden_size` and O `output_size`."""

    def __init__(self, vocab_size: int, hidden_size: int, output_size: int) -> None:
        super().__init__()
        if min(vocab_size, hidden_size, output_size) < 1:
            raise ValueError(f"sizes: got {(vocab_size, hidden_size, output_size)}, expected at least 1 each")
        self.sizes = {"D": vocab_size, "H": hidden_size}
        self.W_c2h = nn.Linear(vocab_size + hidden_size, hidden_size)
        self.W_c2y = nn.Linear(vocab_size + hidden_size, output_size)

    def forward(self, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """From x (N, D) and the state (N, H), return log-probabilities (N, O) and the next state (N, H)."""
        # concat_cell takes its sizes from x and hidden, so it would blame the weights for a fault in either.
        match(("x", "N D", shape_of("x", x)), ("hidden", "N H", shape_of("hidden", hidden)), **self.sizes)
        return concat_cell(x, hidden, self.W_c2h.weight, self.W_c2h.bias, self.W_c2y.weight, self.W_c2y.bias)


@shaped(x="N D", h_prev="N H", weight_ih="3H D", weight_hh="3H H", bias_ih="3H", bias_hh="3H")
def gru_cell(
    x: Tensor,
    h_prev: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
    *,
    reset: str = "after",
) -> Tensor:
    """Return the next state (N, H). Gates are stacked r, z, n; r acts "after" or "before" the recurrent product."""
    check_option("reset", reset, RESETS)
    x_r, x_z, x_n = torch.chunk(x @ weight_ih.T + bias_ih, 3, dim=1)
    U_r, U_z, U_n = torch.chunk(weight_hh, 3)
    b_r, b_z, b_n = torch.chunk(bias_hh, 3)
    r = torch.sigmoid(x_r + h_prev @ U_r.T + b_r)
    z = torch.sigmoid(x_z + h_prev @ U_z.T + b_z)
    recalled = r * (h_prev @ U_n.T + b_n) if reset == "after" else (r * h_prev) @ U_n.T + b_n
    return (1 - z) * torch.tanh(x_n + recalled) + z * h_prev


@shaped(x="N D", h_prev="N H", c_prev="N H", weight_ih="4H D", weight_hh="4H H", bias_ih="4H", bias_hh="4H")
def lstm_cell(
    x: Tensor, h_prev: Tensor, c_prev: Tensor, weight_ih: Tensor, weight_hh: Tensor, bias_ih: Tensor, bias_hh: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the next hidden state and cell state, each (N, H). Gates are stacked i, f, g, o."""
    i, f, g, o = torch.chunk(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh, 4, dim=1)
    c = torch.sigmoid(f) * c_prev + torch.sigmoid(i) * torch.tanh(g)
    return torch.sigmoid(o) * torch.tanh(c), c
