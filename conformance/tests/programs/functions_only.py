"""The functions of a word-level RNN language model, with nothing that calls them."""

import numpy as np


def make_model(vocab_size, hidden_size):
    return {
        "U": np.random.randn(hidden_size, vocab_size) * 0.1,
        "W": np.random.randn(hidden_size, hidden_size) * 0.1,
        "V": np.random.randn(vocab_size, hidden_size) * 0.1,
        "b": np.zeros(hidden_size),
    }


def softmax(scores):
    e = np.exp(scores - np.max(scores))
    return e / np.sum(e)


def predict(model, tokens):
    """Return the next word's probabilities at each step, and the states from the initial one on."""
    states = [np.zeros_like(model["b"])]
    probs = []
    for token in tokens:
        states.append(np.tanh(model["U"][:, token] + model["W"] @ states[-1] + model["b"]))
        probs.append(softmax(model["V"] @ states[-1]))
    return probs, states


def sentence_loss(model, tokens, targets):
    probs, _ = predict(model, tokens)
    return -sum(np.log(p[target]) for p, target in zip(probs, targets))


def gradients(model, tokens, targets):
    """Return the gradient of sentence_loss for each entry of the model."""
    probs, states = predict(model, tokens)
    grads = {name: np.zeros_like(value) for name, value in model.items()}
    back = np.zeros_like(model["b"])
    for t in reversed(range(len(tokens))):
        error = probs[t].copy()
        error[targets[t]] -= 1
        grads["V"] += np.outer(error, states[t + 1])
        delta = (model["V"].T @ error + back) * (1 - states[t + 1] ** 2)
        grads["U"][:, tokens[t]] += delta
        grads["W"] += np.outer(delta, states[t])
        grads["b"] += delta
        back = model["W"].T @ delta
    return grads
