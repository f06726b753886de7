"""An LSTM layer for use elsewhere: backward stores the weights' gradients and returns the input's."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class MemoryLayer:
    def __init__(self, input_size, hidden_size):
        self.hidden_size = hidden_size
        self.kernel = np.random.randn(input_size, 4 * hidden_size) * 0.1
        self.loop = np.random.randn(hidden_size, 4 * hidden_size) * 0.1
        self.bias = np.zeros(4 * hidden_size)

    def forward(self, inputs):
        """Map inputs (time, batch, input_size) to outputs (time, batch, hidden_size)."""
        self.inputs = inputs
        self.outs = [np.zeros((inputs.shape[1], self.hidden_size))]
        self.cells = [np.zeros((inputs.shape[1], self.hidden_size))]
        self.gates = []
        for x in inputs:
            total = x @ self.kernel + self.outs[-1] @ self.loop + self.bias
            a_in, a_forget, a_new, a_out = np.split(total, 4, axis=1)
            i, f, g, o = sigmoid(a_in), sigmoid(a_forget), np.tanh(a_new), sigmoid(a_out)
            self.cells.append(f * self.cells[-1] + i * g)
            self.outs.append(o * np.tanh(self.cells[-1]))
            self.gates.append((i, f, g, o))
        return np.array(self.outs[1:])

    def backward(self, grad_outputs):
        """Take the gradient of the loss for each output of the last forward call."""
        self.grad_kernel = np.zeros_like(self.kernel)
        self.grad_loop = np.zeros_like(self.loop)
        self.grad_bias = np.zeros_like(self.bias)
        grad_inputs = np.zeros_like(self.inputs)
        later_h = np.zeros_like(self.outs[0])
        later_c = np.zeros_like(self.cells[0])
        for t in reversed(range(len(self.inputs))):
            i, f, g, o = self.gates[t]
            tanh_c = np.tanh(self.cells[t + 1])
            grad_h = grad_outputs[t] + later_h
            grad_c = later_c + grad_h * o * (1 - tanh_c**2)
            grad_i = grad_c * g * i * (1 - i)
            grad_f = grad_c * self.cells[t] * f * (1 - f)
            grad_g = grad_c * i * (1 - g**2)
            grad_o = grad_h * tanh_c * o * (1 - o)
            grad_total = np.concatenate([grad_i, grad_f, grad_g, grad_o], axis=1)
            self.grad_kernel += self.inputs[t].T @ grad_total
            self.grad_loop += self.outs[t].T @ grad_total
            self.grad_bias += grad_total.sum(axis=0)
            grad_inputs[t] = grad_total @ self.kernel.T
            later_h = grad_total @ self.loop.T
            later_c = grad_c * f
        return grad_inputs
