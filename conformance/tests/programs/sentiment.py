"""Is a review good or bad? A many-to-one RNN whose backward method also takes the SGD step."""

import numpy as np

REVIEWS = [
    ("the food was very good", 1),
    ("the food was not good", 0),
    ("this place is really bad", 0),
    ("this place is not bad at all", 1),
    ("i was happy with it", 1),
    ("i was not happy at all", 0),
    ("really very good", 1),
    ("it was very bad", 0),
]
WORDS = sorted({word for review, _ in REVIEWS for word in review.split()})
rng = np.random.default_rng(3)


def encode(review):
    return [np.eye(len(WORDS))[WORDS.index(word)] for word in review.split()]


def softmax(v):
    e = np.exp(v - v.max())
    return e / e.sum()


class Classifier:
    def __init__(self, n_in, n_hidden, n_out):
        self.W_in = rng.normal(0, 0.1, (n_hidden, n_in))
        self.W_rec = rng.normal(0, 0.1, (n_hidden, n_hidden))
        self.W_out = rng.normal(0, 0.1, (n_out, n_hidden))
        self.b = np.zeros(n_hidden)
        self.b_out = np.zeros(n_out)

    def forward(self, words):
        self.words = words
        state = np.zeros(len(self.b))
        self.states = [state]
        for word in words:
            state = np.tanh(self.W_in @ word + self.W_rec @ state + self.b)
            self.states.append(state)
        return self.W_out @ state + self.b_out

    def backward(self, d_logits, lr=0.05):
        d_W_out = np.outer(d_logits, self.states[-1])
        d_W_in = np.zeros_like(self.W_in)
        d_W_rec = np.zeros_like(self.W_rec)
        d_b = np.zeros_like(self.b)
        d_state = self.W_out.T @ d_logits
        for t in range(len(self.words) - 1, -1, -1):
            delta = d_state * (1 - self.states[t + 1] ** 2)
            d_b += delta
            d_W_in += np.outer(delta, self.words[t])
            d_W_rec += np.outer(delta, self.states[t])
            d_state = self.W_rec.T @ delta
        self.W_in -= lr * d_W_in
        self.W_rec -= lr * d_W_rec
        self.b -= lr * d_b
        self.W_out -= lr * d_W_out
        self.b_out -= lr * d_logits


model = Classifier(len(WORDS), 12, 2)
for epoch in range(200):
    total = 0.0
    for review, label in REVIEWS:
        probs = softmax(model.forward(encode(review)))
        total += -np.log(probs[label])
        error = probs.copy()
        error[label] -= 1
        model.backward(error)
    if epoch % 40 == 0:
        print(f"epoch {epoch}: loss {total / len(REVIEWS):.3f}")
