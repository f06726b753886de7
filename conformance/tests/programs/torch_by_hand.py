"""A name generator on torch tensors, with every gradient written by hand."""

import torch

torch.manual_seed(0)
names = ["maple", "birch", "cedar", "alder", "aspen", "larch", "hazel", "rowan", "elder", "beech"]
letters = [".", *sorted(set("".join(names)))]
data = torch.tensor([[letters.index(ch) for ch in f".{name}."] for name in names])
X, Y = data[:, :-1], data[:, 1:]
batch, steps = X.shape
n_vocab, n_hidden = len(letters), 20

Wx = torch.randn(n_vocab, n_hidden) * 0.1
Wh = torch.randn(n_hidden, n_hidden) * 0.1
bh = torch.zeros(n_hidden)
Wy = torch.randn(n_hidden, n_vocab) * 0.1
by = torch.zeros(n_vocab)
rows = torch.arange(batch)

for epoch in range(300):
    # forward
    onehots = torch.eye(n_vocab)[X]
    hs = [torch.zeros(batch, n_hidden)]
    probs = []
    loss = 0
    for t in range(steps):
        h = torch.tanh(onehots[:, t] @ Wx + hs[t] @ Wh + bh)
        hs.append(h)
        probs.append(torch.softmax(h @ Wy + by, dim=1))
        loss = loss - probs[t][rows, Y[:, t]].log().mean()

    # backward
    dWx, dWh, dWy = torch.zeros_like(Wx), torch.zeros_like(Wh), torch.zeros_like(Wy)
    dbh, dby = torch.zeros_like(bh), torch.zeros_like(by)
    dnext = torch.zeros(batch, n_hidden)
    for t in reversed(range(steps)):
        dlogits = probs[t].clone()
        dlogits[rows, Y[:, t]] -= 1
        dlogits /= batch
        dWy += hs[t + 1].T @ dlogits
        dby += dlogits.sum(0)
        dh = dlogits @ Wy.T + dnext
        dpre = (1 - hs[t + 1] ** 2) * dh
        dWx += onehots[:, t].T @ dpre
        dWh += hs[t].T @ dpre
        dbh += dpre.sum(0)
        dnext = dpre @ Wh.T

    # update
    for param, grad in zip([Wx, Wh, bh, Wy, by], [dWx, dWh, dbh, dWy, dby]):
        param -= 0.1 * grad
    if epoch % 50 == 0:
        print(epoch, loss.item() / steps)
