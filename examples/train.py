"""A character RNN with one mistake in its backward pass. It trains all the same."""

import numpy as np

text = "hello world, " * 20
letters = sorted(set(text))
ids = [letters.index(letter) for letter in text]
V, H = len(letters), 16

W_in, W_rec, W_out = (0.1 * np.random.randn(*shape) for shape in [(H, V), (H, H), (V, H)])
b = np.zeros(H)


def learn(inputs: list[int], targets: list[int]) -> tuple[float, tuple[np.ndarray, ...]]:
    states, probabilities, loss = [np.zeros(H)], [], 0.0
    for letter, target in zip(inputs, targets):
        states.append(np.tanh(W_in[:, letter] + W_rec @ states[-1] + b))
        powers = np.exp(W_out @ states[-1])
        probabilities.append(powers / powers.sum())
        loss -= np.log(probabilities[-1][target])

    dW_in, dW_rec, dW_out, db, carry = map(np.zeros_like, (W_in, W_rec, W_out, b, b))
    for t in reversed(range(len(inputs))):
        error = probabilities[t] - np.eye(V)[targets[t]]
        delta = (W_out.T @ error + carry) * (1 - states[t + 1] ** 2)
        dW_out += np.outer(error, states[t + 1])
        dW_rec += np.outer(delta, states[t])
        dW_in[:, inputs[t]] += delta
        db += delta
        carry = W_rec @ delta
    return loss, (dW_in, dW_rec, dW_out, db)


for epoch in range(100):
    for at in range(0, len(ids) - 13, 12):
        loss, gradients = learn(ids[at : at + 12], ids[at + 1 : at + 13])
        for weights, gradient in zip((W_in, W_rec, W_out, b), gradients):
            weights -= 0.02 * gradient
    print(epoch, loss)
