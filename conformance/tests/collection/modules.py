"""Torch modules whose forward values are all right. The faulty ones are wrong in their gradients alone."""

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence

from .specimen import correct, faulty


class Rerouted(torch.autograd.Function):
    """The identity, whose backward pass applies `change` to the gradient."""

    @staticmethod
    def forward(ctx, value, change):
        ctx.change = change
        return value.clone()

    @staticmethod
    def backward(ctx, grad):
        return ctx.change(grad), None


def with_gradient_changed(module, names, change, input, hx):
    """Run torch's own GRU on the module's parameters, changing the gradients of those in `names`."""
    options = (module.num_layers, module.bias, module.batch_first, module.dropout, module.bidirectional)
    plain = nn.GRU(module.input_size, module.hidden_size, *options, device="meta").train(module.training)
    parameters = {
        name: Rerouted.apply(value, change) if name in names else value for name, value in module.named_parameters()
    }
    return torch.func.functional_call(plain, parameters, (input, hx))


class ClonedLSTM(nn.LSTM):
    def forward(self, input, hx=None):
        y, state = super().forward(input, hx)
        return y, tuple(Rerouted.apply(part, torch.clone) for part in state)


class MiddleLayersFrozen(nn.GRU):
    def forward(self, input, hx=None):
        names = [f"weight_ih_l{depth}{side}" for depth in range(1, self.num_layers - 1) for side in ("", "_reverse")]
        return with_gradient_changed(self, names, torch.zeros_like, input, hx)


class BatchFirstReshaped(nn.GRU):
    def forward(self, input, hx=None):
        if self.batch_first and not isinstance(input, PackedSequence) and input.dim() == 3:
            input = Rerouted.apply(input, lambda grad: grad.transpose(0, 1).reshape(grad.shape))
        return super().forward(input, hx)


class ReverseNotFlipped(nn.RNN):
    def forward(self, input, hx=None):
        y, h_n = super().forward(input, hx)
        if not self.bidirectional or isinstance(y, PackedSequence):
            return y, h_n
        time = 1 if self.batch_first and y.dim() == 3 else 0
        ahead, back = y.chunk(2, -1)
        return torch.cat([ahead, Rerouted.apply(back, lambda grad: grad.flip(time))], -1), h_n


class ShortRowsLoseFinalState(nn.GRU):
    def forward(self, input, hx=None):
        y, h_n = super().forward(input, hx)
        if not isinstance(input, PackedSequence):
            return y, h_n
        full = torch.arange(h_n.shape[1]) < input.batch_sizes[-1]
        if input.unsorted_indices is not None:
            full = full[input.unsorted_indices]
        return y, torch.where(full[:, None], h_n, h_n.detach())


class FinalCellDetached(nn.LSTM):
    def forward(self, input, hx=None):
        y, (h_n, c_n) = super().forward(input, hx)
        return y, (h_n, c_n.detach())


class InitialStateDetached(nn.RNN):
    def forward(self, input, hx=None):
        return super().forward(input, None if hx is None else hx.detach())


class GRUGates(torch.autograd.Function):
    """A GRU's arithmetic after its two products, as fused kernels do it."""

    @staticmethod
    def forward(ctx, fed, recalled, h, resets_gradient):
        x_r, x_z, x_n = fed.chunk(3, -1)
        h_r, h_z, h_n = recalled.chunk(3, -1)
        r, z = torch.sigmoid(x_r + h_r), torch.sigmoid(x_z + h_z)
        n = torch.tanh(x_n + r * h_n)
        ctx.save_for_backward(r, z, n, h_n, h)
        ctx.resets_gradient = resets_gradient
        return n + z * (h - n)

    @staticmethod
    def backward(ctx, grad):
        r, z, n, h_n, h = ctx.saved_tensors
        dn = grad * (1 - z) * (1 - n * n)
        dz = grad * (h - n) * z * (1 - z)
        dr = dn * h_n * r * (1 - r)
        recalled = dn * r if ctx.resets_gradient else dn
        return torch.cat([dr, dz, dn], -1), torch.cat([dr, dz, recalled], -1), grad * z, None


class FusedGRUCell(nn.GRUCell):
    resets_gradient = True

    def forward(self, input, hx=None):
        h = input.new_zeros(*input.shape[:-1], self.hidden_size) if hx is None else hx
        fed = nn.functional.linear(input, self.weight_ih, self.bias_ih)
        recalled = nn.functional.linear(h, self.weight_hh, self.bias_hh)
        return GRUGates.apply(fed, recalled, h, self.resets_gradient)


class UnresetGRUCell(FusedGRUCell):
    resets_gradient = False


class LSTMGates(torch.autograd.Function):
    """An LSTM's arithmetic after its two products."""

    @staticmethod
    def forward(ctx, sums, c_prev, saves_old_cell):
        i, f, g, o = sums.chunk(4, -1)
        i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
        c = f * c_prev + i * g
        ctx.save_for_backward(i, f, g, o, c.tanh(), c_prev if saves_old_cell else c)
        return o * c.tanh(), c

    @staticmethod
    def backward(ctx, grad_h, grad_c):
        i, f, g, o, shown, c_prev = ctx.saved_tensors
        total = grad_c + grad_h * o * (1 - shown * shown)
        di = total * g * i * (1 - i)
        df = total * c_prev * f * (1 - f)
        dg = total * i * (1 - g * g)
        do = grad_h * shown * o * (1 - o)
        return torch.cat([di, df, dg, do], -1), total * f, None


class FusedLSTMCell(nn.LSTMCell):
    saves_old_cell = True

    def forward(self, input, hx=None):
        zeros = input.new_zeros(*input.shape[:-1], self.hidden_size)
        h, c = (zeros, zeros) if hx is None else hx
        fed = nn.functional.linear(input, self.weight_ih, self.bias_ih)
        recalled = nn.functional.linear(h, self.weight_hh, self.bias_hh)
        return LSTMGates.apply(fed + recalled, c, self.saves_old_cell)


class NewCellSaved(FusedLSTMCell):
    saves_old_cell = False


CORRECT = [
    *correct("layer", ("module-cloned-state", "float64", ClonedLSTM)),
    *correct("gru-cell", ("module-fused", "float64", FusedGRUCell)),
    *correct("lstm-cell", ("module-fused", "float64", FusedLSTMCell)),
]

FAULTY = [
    *faulty(
        "layer",
        (
            "module-middle-layers",
            "dropped",
            "weight_ih has a zero gradient in every layer but the first and the last",
            MiddleLayersFrozen,
        ),
        (
            "module-batch-first",
            "reshaped",
            "with batch_first, the input's gradient is reshaped from (T, N, D) instead of transposed",
            BatchFirstReshaped,
        ),
        (
            "module-reverse-not-flipped",
            "steps",
            "without packing, the reverse direction takes the gradient of y in the wrong order of time",
            ReverseNotFlipped,
        ),
        (
            "module-short-rows",
            "dropped",
            "in a packed batch, the gradient of h_n is lost for every row shorter than the longest",
            ShortRowsLoseFinalState,
        ),
        ("module-final-cell-detached", "dropped", "c_n is detached", FinalCellDetached),
        ("module-initial-state-detached", "dropped", "the initial state is detached", InitialStateDetached),
    ),
    *faulty(
        "gru-cell",
        (
            "module-gradient-not-reset",
            "dropped",
            "the gradient of the candidate's recurrent product is not scaled by r",
            UnresetGRUCell,
        ),
    ),
    *faulty(
        "lstm-cell", ("module-new-cell-saved", "state", "the forget gate's gradient uses c for c_prev", NewCellSaved)
    ),
]
