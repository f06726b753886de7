"""The adding problem with a batched GRU and RMSprop. The reset gate acts after the recurrent product."""

import numpy as np

rng = np.random.RandomState(11)
STEPS, BATCH, N = 8, 16, 12

w_ih = rng.uniform(-0.3, 0.3, (3 * N, 2))
w_hh = rng.uniform(-0.3, 0.3, (3 * N, N))
b_ih = np.zeros(3 * N)
b_hh = np.zeros(3 * N)
w_out = rng.uniform(-0.3, 0.3, (1, N))


def logistic(v):
    return 1 / (1 + np.exp(-v))


def make_batch():
    values = rng.rand(STEPS, BATCH)
    marks = (rng.rand(STEPS, BATCH) < 0.25).astype(float)
    return np.stack([values, marks], axis=2), (values * marks).sum(axis=0)[:, None]


def cell(x, h):
    xr, xz, xn = np.split(x @ w_ih.T + b_ih, 3, axis=1)
    hr, hz, hn = np.split(h @ w_hh.T + b_hh, 3, axis=1)
    r = logistic(xr + hr)
    z = logistic(xz + hz)
    n = np.tanh(xn + r * hn)
    h_new = (1 - z) * n + z * h
    return h_new, (x, h, r, z, n, hn)


def cell_backward(dh, saved, grads):
    x, h, r, z, n, hn = saved
    dn = dh * (1 - z) * (1 - n**2)
    dz = dh * (h - n) * z * (1 - z)
    dr = dn * hn * r * (1 - r)
    d_input = np.concatenate([dr, dz, dn], axis=1)
    d_hidden = np.concatenate([dr, dz, dn * r], axis=1)
    grads[0] += d_input.T @ x
    grads[1] += d_hidden.T @ h
    grads[2] += d_input.sum(axis=0)
    grads[3] += d_hidden.sum(axis=0)
    return d_hidden @ w_hh + dh * z


params = [w_ih, w_hh, b_ih, b_hh, w_out]
averages = [np.zeros_like(p) for p in params]
for iteration in range(400):
    inputs, wanted = make_batch()
    state = np.zeros((BATCH, N))
    history = []
    for x_t in inputs:
        state, saved = cell(x_t, state)
        history.append(saved)
    guess = state @ w_out.T
    mse = np.mean((guess - wanted) ** 2)

    grads = [np.zeros_like(p) for p in params]
    d_guess = 2 * (guess - wanted) / BATCH
    grads[4] += d_guess.T @ state
    d_state = d_guess @ w_out
    for saved in history[::-1]:
        d_state = cell_backward(d_state, saved, grads)

    for p, g, average in zip(params, grads, averages):
        average[:] = 0.9 * average + 0.1 * g**2
        p -= 0.005 * g / (np.sqrt(average) + 1e-8)
    if iteration % 50 == 0:
        print(iteration, round(mse, 4))
