"""Two recurrent layers and a dense one, as objects, learn to repeat a signal two steps late."""

import numpy as np

np.random.seed(2)


class Recurrent:
    def __init__(self, n_in, n_out):
        self.Wx = np.random.randn(n_in, n_out) / np.sqrt(n_in)
        self.Wh = np.random.randn(n_out, n_out) * 0.5 / np.sqrt(n_out)
        self.b = np.zeros(n_out)

    def forward(self, xs):
        batch, steps, _ = xs.shape
        self.xs = xs
        self.hs = np.zeros((batch, steps + 1, len(self.b)))
        for t in range(steps):
            self.hs[:, t + 1] = np.tanh(xs[:, t] @ self.Wx + self.hs[:, t] @ self.Wh + self.b)
        return self.hs[:, 1:]

    def backward(self, dhs):
        self.dWx = np.zeros_like(self.Wx)
        self.dWh = np.zeros_like(self.Wh)
        self.db = np.zeros_like(self.b)
        dxs = np.zeros_like(self.xs)
        dprev = 0
        for t in reversed(range(dhs.shape[1])):
            dh = dhs[:, t] + dprev
            da = dh * (1 - np.square(self.hs[:, t + 1]))
            self.dWx += self.xs[:, t].T @ da
            self.dWh += self.hs[:, t].T @ da
            self.db += da.sum(axis=0)
            dxs[:, t] = da @ self.Wx.T
            dprev = da @ self.Wh.T
        return dxs

    def pairs(self):
        return [(self.Wx, self.dWx), (self.Wh, self.dWh), (self.b, self.db)]


class Dense:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_in, n_out) / np.sqrt(n_in)
        self.c = np.zeros(n_out)

    def forward(self, xs):
        self.xs = xs
        return xs @ self.W + self.c

    def backward(self, dys):
        self.dW = self.xs.reshape(-1, self.W.shape[0]).T @ dys.reshape(-1, self.W.shape[1])
        self.dc = dys.sum(axis=(0, 1))
        return dys @ self.W.T

    def pairs(self):
        return [(self.W, self.dW), (self.c, self.dc)]


layers = [Recurrent(3, 10), Recurrent(10, 10), Dense(10, 3)]
for step in range(400):
    signal = np.random.uniform(-1, 1, (8, 9, 3))
    target = np.zeros_like(signal)
    target[:, 2:] = signal[:, :-2]

    out = signal
    for layer in layers:
        out = layer.forward(out)
    loss = np.mean((out - target) ** 2)

    upstream = 2 * (out - target) / out.size
    for layer in reversed(layers):
        upstream = layer.backward(upstream)
    for layer in layers:
        for weight, gradient in layer.pairs():
            weight -= 0.3 * gradient
    if step % 50 == 0:
        print("step", step, "loss", loss)
