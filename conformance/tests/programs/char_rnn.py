"""A character RNN with global weights and Adagrad. It trains until it is interrupted."""

import numpy as np

np.random.seed(1)
text = "the rain fell on the roof and ran down the wall into the garden where the roses grow. " * 8
alphabet = sorted(set(text))
index_of = {ch: i for i, ch in enumerate(alphabet)}
V, H, CHUNK = len(alphabet), 40, 16
rate = 0.1

Wxh = np.random.randn(H, V) * 0.01
Whh = np.random.randn(H, H) * 0.01
Why = np.random.randn(V, H) * 0.01
bh = np.zeros((H, 1))
by = np.zeros((V, 1))


def loss_and_gradients(inputs, targets, h_start):
    x, h, p = {}, {-1: h_start.copy()}, {}
    loss = 0.0
    for t, token in enumerate(inputs):
        x[t] = np.zeros((V, 1))
        x[t][token] = 1
        h[t] = np.tanh(np.dot(Wxh, x[t]) + np.dot(Whh, h[t - 1]) + bh)
        scores = np.dot(Why, h[t]) + by
        p[t] = np.exp(scores) / np.sum(np.exp(scores))
        loss -= np.log(p[t][targets[t], 0])

    dWxh, dWhh, dWhy = np.zeros_like(Wxh), np.zeros_like(Whh), np.zeros_like(Why)
    dbh, dby = np.zeros_like(bh), np.zeros_like(by)
    from_future = np.zeros((H, 1))
    for t in reversed(range(len(inputs))):
        dscores = p[t].copy()
        dscores[targets[t]] -= 1
        dWhy += np.dot(dscores, h[t].T)
        dby += dscores
        dh = np.dot(Why.T, dscores) + from_future
        dz = (1 - h[t] ** 2) * dh
        dbh += dz
        dWxh += np.dot(dz, x[t].T)
        dWhh += np.dot(dz, h[t - 1].T)
        from_future = np.dot(Whh.T, dz)
    gradients = [dWxh, dWhh, dWhy, dbh, dby]
    for gradient in gradients:
        np.clip(gradient, -5, 5, out=gradient)
    return loss, gradients, h[len(inputs) - 1]


def babble(state, token, length):
    letters = []
    for _ in range(length):
        state = np.tanh(Wxh[:, [token]] + Whh @ state + bh)
        odds = np.exp(Why @ state + by).ravel()
        token = np.random.choice(V, p=odds / odds.sum())
        letters.append(alphabet[token])
    return "".join(letters)


weights = [Wxh, Whh, Why, bh, by]
squares = [np.zeros_like(w) for w in weights]
memory = np.zeros((H, 1))
position, step = 0, 0
while True:
    if position + CHUNK + 1 > len(text):
        position, memory = 0, np.zeros((H, 1))
    inputs = [index_of[ch] for ch in text[position : position + CHUNK]]
    targets = [index_of[ch] for ch in text[position + 1 : position + CHUNK + 1]]
    loss, gradients, memory = loss_and_gradients(inputs, targets, memory)
    for w, g, square in zip(weights, gradients, squares):
        square += g * g
        w -= rate * g / np.sqrt(square + 1e-8)
    position += CHUNK
    step += 1
    if step % 200 == 0:
        print(step, loss, babble(memory, inputs[0], 60))
