"""A batched word-level LSTM: an embedding, one matrix for all four gates, and SGD with momentum."""

import numpy as np

rng = np.random.default_rng(0)
words = ["the", "cat", "sat", "on", "the", "mat", "and", "the", "dog", "lay", "by", "the", "old", "door"] * 20
vocab = sorted(set(words))
ids = np.array([vocab.index(word) for word in words])
V, D, H, B, T = len(vocab), 6, 16, 4, 7

E = rng.normal(size=(V, D)) * 0.3
W = rng.normal(size=(D + H, 4 * H)) / np.sqrt(D + H)
b = np.zeros(4 * H)
U = rng.normal(size=(H, V)) / np.sqrt(H)
d = np.zeros(V)


def sigmoid(a):
    return 1.0 / (1.0 + np.exp(-a))


def forward(X, Y):
    h, c = np.zeros((B, H)), np.zeros((B, H))
    cache, loss = [], 0.0
    for t in range(T):
        xh = np.concatenate([E[X[:, t]], h], axis=1)
        a = xh @ W + b
        i = sigmoid(a[:, :H])
        f = sigmoid(a[:, H : 2 * H])
        o = sigmoid(a[:, 2 * H : 3 * H])
        g = np.tanh(a[:, 3 * H :])
        c_old = c
        c = f * c_old + i * g
        squashed = np.tanh(c)
        h = o * squashed
        logits = h @ U + d
        probs = np.exp(logits - logits.max(axis=1, keepdims=True))
        probs /= probs.sum(axis=1, keepdims=True)
        loss += -np.log(probs[np.arange(B), Y[:, t]]).sum() / (B * T)
        cache.append((xh, i, f, o, g, c_old, squashed, h, probs))
    return loss, cache


def backward(X, Y, cache):
    dE, dW, db, dU, dd = (np.zeros_like(w) for w in (E, W, b, U, d))
    dh, dc = np.zeros((B, H)), np.zeros((B, H))
    for t in reversed(range(T)):
        xh, i, f, o, g, c_old, squashed, h, probs = cache[t]
        dlogits = probs.copy()
        dlogits[np.arange(B), Y[:, t]] -= 1
        dlogits /= B * T
        dU += h.T @ dlogits
        dd += dlogits.sum(axis=0)
        dh = dh + dlogits @ U.T
        dc = dc + dh * o * (1 - squashed**2)
        da_i = dc * g * i * (1 - i)
        da_f = dc * c_old * f * (1 - f)
        da_o = dh * squashed * o * (1 - o)
        da_g = dc * i * (1 - g * g)
        da = np.hstack([da_i, da_f, da_o, da_g])
        dW += xh.T @ da
        db += da.sum(axis=0)
        dxh = da @ W.T
        np.add.at(dE, X[:, t], dxh[:, :D])
        dh = dxh[:, D:]
        dc = dc * f
    return dE, dW, db, dU, dd


params = [E, W, b, U, d]
velocity = [np.zeros_like(w) for w in params]
for step in range(300):
    starts = rng.integers(0, len(ids) - T - 1, size=B)
    X = np.stack([ids[s : s + T] for s in starts])
    Y = np.stack([ids[s + 1 : s + T + 1] for s in starts])
    loss, cache = forward(X, Y)
    grads = backward(X, Y, cache)
    for k in range(len(params)):
        velocity[k] = 0.9 * velocity[k] - 0.2 * grads[k]
        params[k] += velocity[k]
    if step % 50 == 0:
        print(f"step {step:3d}  perplexity {np.exp(loss):.2f}")
