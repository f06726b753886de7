"""Predict the next point of a sine wave. Each step's error goes back through a window of a few steps only."""

import numpy as np

np.random.seed(5)
length = 12
hidden_dim = 14
window = 4
learning_rate = 0.005

wave = np.sin(0.3 * np.arange(1, 60))
X = np.array([wave[k : k + length] for k in range(40)])
Y = np.array([wave[k + 1 : k + length + 1] for k in range(40)])

U = np.random.uniform(-0.5, 0.5, (hidden_dim, 1))
W = np.random.uniform(-0.3, 0.3, (hidden_dim, hidden_dim))
V = np.random.uniform(-0.3, 0.3, (1, hidden_dim))


def run(x, U, W, V):
    # The extra last row stays zero, so s[-1] is the state before the first step.
    s = np.zeros((length + 1, hidden_dim))
    out = np.zeros(length)
    for t in range(length):
        s[t] = np.tanh(U.dot(x[t : t + 1]) + W.dot(s[t - 1]))
        out[t] = V.dot(s[t])[0]
    return s, out


def bptt(x, y, s, out, W, V):
    dU = np.zeros((hidden_dim, 1))
    dW = np.zeros((hidden_dim, hidden_dim))
    dV = np.zeros((1, hidden_dim))
    for t in range(length):
        miss = out[t] - y[t]
        dV += miss * s[t]
        delta = miss * V[0] * (1 - s[t] ** 2)
        for k in range(t, max(-1, t - window), -1):
            dW += np.outer(delta, s[k - 1])
            dU += np.outer(delta, x[k])
            delta = W.T.dot(delta) * (1 - s[k - 1] ** 2)
    return dU, dW, dV


for epoch in range(15):
    epoch_loss = 0.0
    for x, y in zip(X, Y):
        s, out = run(x, U, W, V)
        epoch_loss += 0.5 * np.sum((out - y) ** 2)
        dU, dW, dV = bptt(x, y, s, out, W, V)
        U = U - learning_rate * dU
        W = W - learning_rate * dW
        V = V - learning_rate * dV
    print(f"Epoch {epoch + 1}, loss {epoch_loss / len(X):.4f}")
