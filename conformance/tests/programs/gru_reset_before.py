"""A GRU that learns to add two binary numbers. The reset gate acts before the recurrent product."""

import numpy as np

np.random.seed(4)
BITS, HIDDEN = 6, 10


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def bits(number):
    return [(number >> k) & 1 for k in range(BITS)]


class GRU:
    def __init__(self, n_in, n):
        self.Wz, self.Wr, self.Wh = (np.random.uniform(-0.5, 0.5, (n, n_in)) for _ in range(3))
        self.Uz, self.Ur, self.Uh = (np.random.uniform(-0.5, 0.5, (n, n)) for _ in range(3))
        self.bz, self.br, self.bh = (np.zeros((n, 1)) for _ in range(3))
        self.V = np.random.uniform(-0.5, 0.5, (1, n))
        self.names = ["Wz", "Wr", "Wh", "Uz", "Ur", "Uh", "bz", "br", "bh", "V"]

    def forward(self, xs):
        self.h = {-1: np.zeros((HIDDEN, 1))}
        self.z, self.r, self.cand, ys = {}, {}, {}, []
        for t, x in enumerate(xs):
            prev = self.h[t - 1]
            self.z[t] = sigmoid(self.Wz.dot(x) + self.Uz.dot(prev) + self.bz)
            self.r[t] = sigmoid(self.Wr.dot(x) + self.Ur.dot(prev) + self.br)
            self.cand[t] = np.tanh(self.Wh.dot(x) + self.Uh.dot(self.r[t] * prev) + self.bh)
            self.h[t] = (1 - self.z[t]) * prev + self.z[t] * self.cand[t]
            ys.append(sigmoid(self.V.dot(self.h[t])))
        return ys

    def backward(self, xs, ys, answers):
        grad = {name: np.zeros_like(getattr(self, name)) for name in self.names}
        carry = np.zeros((HIDDEN, 1))
        for t in reversed(range(len(xs))):
            z, r, cand, prev = self.z[t], self.r[t], self.cand[t], self.h[t - 1]
            dy = ys[t] - answers[t]
            grad["V"] += dy.dot(self.h[t].T)
            dh = self.V.T.dot(dy) + carry
            dcand = dh * z * (1 - cand**2)
            grad["Wh"] += dcand.dot(xs[t].T)
            grad["Uh"] += dcand.dot((r * prev).T)
            grad["bh"] += dcand
            dgated = self.Uh.T.dot(dcand)
            dr = dgated * prev * r * (1 - r)
            grad["Wr"] += dr.dot(xs[t].T)
            grad["Ur"] += dr.dot(prev.T)
            grad["br"] += dr
            dz = dh * (cand - prev) * z * (1 - z)
            grad["Wz"] += dz.dot(xs[t].T)
            grad["Uz"] += dz.dot(prev.T)
            grad["bz"] += dz
            carry = dh * (1 - z)
            carry += dgated * r
            carry += self.Uz.T.dot(dz) + self.Ur.T.dot(dr)
        return grad

    def update(self, grad, alpha):
        for name in self.names:
            setattr(self, name, getattr(self, name) - alpha * grad[name])


net = GRU(2, HIDDEN)
for trial in range(1500):
    a, b = np.random.randint(1, 2 ** (BITS - 1), size=2)
    xs = [np.array([[p], [q]], dtype=float) for p, q in zip(bits(a), bits(b))]
    answers = bits(a + b)
    ys = net.forward(xs)
    cost = -sum(k * np.log(y) + (1 - k) * np.log(1 - y) for y, k in zip(ys, answers)).item()
    grad = net.backward(xs, ys, answers)
    net.update(grad, 0.2)
    if trial % 250 == 0:
        print(f"{a} + {b}: cost {cost:.4f}")
