"""A torch module with a hand-written LSTM cell learns to recall its first token. Autograd does the rest."""

import torch
from torch import nn


class Cell(nn.Module):
    def __init__(self, n_in, n_hidden):
        super().__init__()
        self.from_input = nn.Linear(n_in, 4 * n_hidden)
        self.from_state = nn.Linear(n_hidden, 4 * n_hidden, bias=False)

    def forward(self, x, h, c):
        gates = self.from_input(x) + self.from_state(h)
        write, keep, new, show = gates.chunk(4, dim=1)
        write = torch.sigmoid(write)
        keep = torch.sigmoid(keep)
        new = torch.tanh(new)
        show = torch.sigmoid(show)
        c_next = keep * c + write * new
        h_next = show * torch.tanh(c_next)
        return h_next, c_next


class Recall(nn.Module):
    def __init__(self, n_tokens, n_hidden):
        super().__init__()
        self.n_hidden = n_hidden
        self.embed = nn.Embedding(n_tokens, 7)
        self.cell = Cell(7, n_hidden)
        self.head = nn.Linear(n_hidden, n_tokens)

    def forward(self, tokens):
        vectors = self.embed(tokens)
        h = torch.zeros(len(tokens), self.n_hidden)
        c = torch.zeros(len(tokens), self.n_hidden)
        for t in range(tokens.size(1)):
            h, c = self.cell(vectors[:, t], h, c)
        return self.head(h)


torch.manual_seed(1)
model = Recall(5, 16)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
criterion = nn.CrossEntropyLoss()
for step in range(150):
    tokens = torch.randint(0, 5, (24, 6))
    loss = criterion(model(tokens), tokens[:, 0])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 25 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
