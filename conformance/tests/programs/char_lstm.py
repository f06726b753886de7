"""A character LSTM with one matrix for each gate, trained with Adam."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class LSTM:
    def __init__(self, vocab, hidden):
        self.vocab, self.hidden = vocab, hidden
        self.p = {"Wy": np.random.randn(vocab, hidden) * 0.1, "by": np.zeros((vocab, 1))}
        for gate in "figo":
            self.p["W" + gate] = np.random.randn(hidden, hidden + vocab) * 0.1
            self.p["b" + gate] = np.zeros((hidden, 1))
        self.p["bf"] += 1
        self.m = {name: np.zeros_like(value) for name, value in self.p.items()}
        self.v = {name: np.zeros_like(value) for name, value in self.p.items()}
        self.updates = 0

    def forward(self, tokens, targets, h, c):
        p, self.tape, loss = self.p, [], 0
        for token, target in zip(tokens, targets):
            x = np.zeros((self.vocab, 1))
            x[token] = 1
            z = np.vstack((h, x))
            c_prev = c
            f = sigmoid(p["Wf"] @ z + p["bf"])
            i = sigmoid(p["Wi"] @ z + p["bi"])
            g = np.tanh(p["Wg"] @ z + p["bg"])
            o = sigmoid(p["Wo"] @ z + p["bo"])
            c = f * c_prev + i * g
            h = o * np.tanh(c)
            logits = p["Wy"] @ h + p["by"]
            e = np.exp(logits - logits.max())
            probs = e / e.sum()
            loss += -np.log(probs[target, 0])
            self.tape.append((z, f, i, g, o, c_prev, c, h, probs, target))
        return loss, h, c

    def backward(self):
        p = self.p
        grads = {name: np.zeros_like(value) for name, value in p.items()}
        dh_next = np.zeros((self.hidden, 1))
        dc_next = np.zeros((self.hidden, 1))
        for z, f, i, g, o, c_prev, c, h, probs, target in reversed(self.tape):
            dy = probs.copy()
            dy[target] -= 1
            grads["Wy"] += dy @ h.T
            grads["by"] += dy
            dh = p["Wy"].T @ dy + dh_next
            dc = dh * o * (1 - np.tanh(c) ** 2) + dc_next
            do = dh * np.tanh(c) * o * (1 - o)
            df = dc * c_prev * f * (1 - f)
            di = dc * g * i * (1 - i)
            dg = dc * i * (1 - g**2)
            grads["Wf"] += df @ z.T
            grads["Wi"] += di @ z.T
            grads["Wg"] += dg @ z.T
            grads["Wo"] += do @ z.T
            grads["bf"] += df
            grads["bi"] += di
            grads["bg"] += dg
            grads["bo"] += do
            dz = p["Wf"].T @ df + p["Wi"].T @ di + p["Wg"].T @ dg + p["Wo"].T @ do
            dh_next = dz[: self.hidden]
            dc_next = f * dc
        return grads

    def adam(self, grads, lr=0.01, beta1=0.9, beta2=0.999):
        self.updates += 1
        for name, grad in grads.items():
            self.m[name] = beta1 * self.m[name] + (1 - beta1) * grad
            self.v[name] = beta2 * self.v[name] + (1 - beta2) * grad**2
            m_hat = self.m[name] / (1 - beta1**self.updates)
            v_hat = self.v[name] / (1 - beta2**self.updates)
            self.p[name] -= lr * m_hat / (np.sqrt(v_hat) + 1e-8)


def main():
    np.random.seed(7)
    text = "a small boat left the harbour at dawn and came back at dusk full of fish. " * 3
    chars = sorted(set(text))
    data = [chars.index(ch) for ch in text]
    net = LSTM(len(chars), 24)
    for epoch in range(15):
        h, c = np.zeros((24, 1)), np.zeros((24, 1))
        for start in range(0, len(data) - 12, 12):
            loss, h, c = net.forward(data[start : start + 12], data[start + 1 : start + 13], h, c)
            grads = net.backward()
            net.adam(grads)
        print("epoch", epoch, "loss", loss)


if __name__ == "__main__":
    main()
