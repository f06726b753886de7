"""A ReLU RNN says which of three channels is loudest. Functions only, with the parameters in a dict."""

import numpy as np


def init_params(rng, n_in, n_hidden, n_classes):
    return {
        "input": rng.normal(0, 0.3, (n_in, n_hidden)),
        "recurrent": 0.5 * np.eye(n_hidden),
        "bias": np.full(n_hidden, 0.01),
        "readout": rng.normal(0, 0.3, (n_hidden, n_classes)),
        "readout_bias": np.zeros(n_classes),
    }


def relu(x):
    return np.maximum(0, x)


def forward(params, xs):
    hs = [np.zeros((xs.shape[1], params["bias"].size))]
    pre = []
    for x in xs:
        pre.append(x @ params["input"] + hs[-1] @ params["recurrent"] + params["bias"])
        hs.append(relu(pre[-1]))
    logits = hs[-1] @ params["readout"] + params["readout_bias"]
    return logits, pre, hs


def cross_entropy(logits, labels):
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_probs = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    one_hot = np.eye(logits.shape[1])[labels]
    loss = -(one_hot * log_probs).sum() / len(labels)
    dlogits = (np.exp(log_probs) - one_hot) / len(labels)
    return loss, dlogits


def backward(params, xs, pre, hs, dlogits):
    grads = {key: np.zeros_like(value) for key, value in params.items()}
    grads["readout"] = hs[-1].T @ dlogits
    grads["readout_bias"] = dlogits.sum(axis=0)
    dh = dlogits @ params["readout"].T
    for t in reversed(range(len(xs))):
        dpre = dh * (pre[t] > 0)
        grads["input"] += xs[t].T @ dpre
        grads["recurrent"] += hs[t].T @ dpre
        grads["bias"] += dpre.sum(axis=0)
        dh = dpre @ params["recurrent"].T
    return grads


def sgd(params, grads, lr):
    return {key: params[key] - lr * grads[key] for key in params}


def train(steps=400):
    rng = np.random.default_rng(9)
    params = init_params(rng, 3, 11, 3)
    for step in range(steps):
        xs = rng.normal(size=(6, 20, 3))
        labels = xs.sum(axis=0).argmax(axis=1)
        logits, pre, hs = forward(params, xs)
        loss, dlogits = cross_entropy(logits, labels)
        grads = backward(params, xs, pre, hs, dlogits)
        params = sgd(params, grads, 0.05)
        if step % 50 == 0:
            print(f"{step}: {loss:.3f}")
    return params


if __name__ == "__main__":
    train()
