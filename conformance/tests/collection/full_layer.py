"""A full-form `layer` in NumPy. It is correct until one of its faults is switched on by name."""

import numpy as np

from . import arithmetic as ar

ACTIVATIONS = {"tanh": np.tanh, "sigmoid": ar.sigmoid, "relu": ar.relu}


def advance(on, cell, reset, functions, clip, fed, h, c, U, b):
    """One step, from the input's product `fed`, which already holds its bias."""

    def act(index, z, clipped=True):
        return functions[index](np.clip(z, -clip, clip) if clipped and clip is not None else z)

    if cell == "rnn":
        return act(0, fed + h @ (U if "rnn-hh-transposed" in on else U.T) + b), c
    if cell == "gru":
        split = 2 * h.shape[1]
        r, z = np.split(act(0, fed[:, :split] + h @ U[:split].T + b[:split]), 2, 1)
        if reset == "before":
            recurrent = (r * h) @ U[split:].T + b[split:]
        elif "gru-bias-outside-reset" in on:
            recurrent = r * (h @ U[split:].T) + b[split:]
        else:
            recurrent = r * (h @ U[split:].T + b[split:])
        n = act(1, fed[:, split:] + recurrent, "clip-skips-candidate" not in on)
        return (z * n + (1 - z) * h if "gru-update-flipped" in on else (1 - z) * n + z * h), c
    i, f, g, o = np.split(fed + h @ U.T + b, 4, 1)
    if "lstm-gates-iofg" in on:
        o, f, g = f, g, o
    new = act(0, f) * c + act(0, i) * act(1, g, "clip-skips-candidate" not in on)
    return act(0, o) * act(2, c if "lstm-old-cell-emitted" in on else new, clipped=False), new


def parameters(on, unit, rows, dtype):
    W, U = ar.arrays(dtype, unit["weight_ih"], unit["weight_hh"])
    missing = np.zeros(len(U))
    a, b = ar.arrays(dtype, unit.get("bias_ih", missing), unit.get("bias_hh", missing))
    h, c = ar.arrays(dtype, *(unit.get(name, np.zeros((rows, U.shape[1]))) for name in ("h0", "c0")))
    if "omitted-bias-is-stale" in on and "bias_ih" not in unit:
        # Stands for a buffer that was cleared for two rows only.
        a = a + 0.25 * (np.arange(rows) >= 2)[:, None]
    if "bias-first-row-only" in on:
        a = a * (np.arange(rows) == 0)[:, None]
    if "past-128-units" in on:
        U = U * (np.arange(U.shape[1]) < 128)
    if "biases-swapped" in on:
        a, b = b, a
    return W, U, a, b * ("no-bias-hh" not in on), h * ("h0-ignored" not in on), c * ("c0-ignored" not in on)


def sweep(on, cell, reset, functions, clip, x, unit, real, backwards):
    """One direction of one layer. `real` is [T, N, 1], False at padded steps."""
    W, U, a, b, h, c = parameters(on, unit, x.shape[1], x.dtype)
    fed = x @ W.T + a
    y = np.zeros((len(x), *h.shape), x.dtype)
    for count, t in enumerate(reversed(range(len(x))) if backwards else range(len(x))):
        if "state-lost-at-256" in on and count == 256:
            h, c = 0 * h, 0 * c
        new_h, new_c = advance(on, cell, reset, functions, clip, fed[t], h, c, U, b)
        if "mask-by-product" in on:
            h, c = real[t] * new_h + ~real[t] * h, real[t] * new_c + ~real[t] * c
        else:
            moves = real[t] | (("reverse-starts-in-padding" if backwards else "state-runs-into-padding") in on)
            h, c = np.where(moves, new_h, h), np.where(moves | ("cell-runs-into-padding" in on), new_c, c)
        y[t] = np.where(real[t] | ("padding-repeats-state" in on), h, 0)
    return (y[::-1] if backwards and "reverse-output-order" in on else y), h, c


def rewired(on, units, depth, side):
    """The unit at this place, with whatever a wiring fault takes from another."""
    unit = units[depth][side]
    swaps = (
        ("first-layer-state-for-all", units[0][side], ("h0", "c0")),
        ("forward-state-for-both", units[depth][0], ("h0", "c0")),
        ("forward-bias-for-both", units[depth][0], ("bias_ih", "bias_hh")),
    )
    return unit | {key: source[key] for fault, source, keys in swaps if fault in on for key in keys if key in source}


def full_layer(*on, dtype="float64"):
    table = ACTIVATIONS | ({"tanh": ar.tanh_overflowing} if "exp-tanh" in on else {})
    table |= {"tanh": ar.tanh_overflowing_below} if "exp-tanh-below" in on else {}
    remembered = {}

    def layer(
        x,
        units,
        *,
        cell="rnn",
        nonlinearity="tanh",
        reset="after",
        direction="forward",
        lengths=None,
        batch_first=False,
        clip=None,
        activations=None,
    ):
        nonlinearity = "tanh" if "relu-ignored" in on else nonlinearity
        reset = "after" if "reset-ignored" in on else reset
        clip = None if "clip-ignored" in on else clip
        x = np.asarray(x)
        if batch_first:
            x = x.reshape(x.shape[1], len(x), -1) if "batch-first-reshaped" in on else x.swapaxes(0, 1)
        if lengths is None or "lengths-ignored" in on:
            lengths = [len(x)] * x.shape[1]
        if "lengths-assumed-sorted" in on:
            lengths = sorted(lengths, reverse=True)
        real = (np.arange(len(x))[:, None] < np.asarray(lengths))[..., None]
        if not {"mask-by-product", "reverse-starts-in-padding", "state-runs-into-padding"} & {*on}:
            x = np.where(real, x, 0)
        x = x.astype(dtype)
        sides = {"forward": [False], "reverse": ["reverse-ignored" not in on], "bidirectional": [False, True]}[
            direction
        ]
        if activations is None or "activations-ignored" in on:
            usual = {"rnn": [nonlinearity], "gru": ["sigmoid", "tanh"], "lstm": ["sigmoid", "tanh", "tanh"]}
            activations = [usual[cell]] * len(sides)
        finals = []
        for depth in range(len(units)):
            outputs = []
            for side, backwards in enumerate(sides):
                unit = rewired(on, units, depth, side)
                functions = [table[name] for name in activations[0 if "forward-activations-for-both" in on else side]]
                key = (cell, depth, side, x.shape[1], np.shape(unit["weight_hh"]))
                if "state-kept-between-calls" in on:
                    unit = remembered.get(key, {}) | unit
                if "first-row-state-for-all" in on and "h0" in unit:
                    unit["h0"] = np.repeat(np.asarray(unit["h0"])[:1], x.shape[1], 0)
                y, h, c = sweep(on, cell, reset, functions, clip, x, unit, real, backwards)
                if "state-kept-between-calls" in on:
                    remembered[key] = {"h0": h, "c0": c}
                outputs.append(y)
                finals.append((y[-1] if "final-state-from-last-output" in on else h, c))
            x = np.concatenate(outputs, 2)
            if "directions-interleaved" in on:
                x = np.stack(outputs, 3).reshape(x.shape)
        if "states-direction-major" in on:
            finals = [final for side in range(len(sides)) for final in finals[side :: len(sides)]]
        h_n, c_n = map(np.stack, zip(*finals))
        if batch_first and "states-batch-first" in on:
            h_n, c_n = h_n.swapaxes(0, 1), c_n.swapaxes(0, 1)
        y = x.swapaxes(0, 1) if batch_first and "output-stays-time-first" not in on else x
        return y, h_n, c_n if cell == "lstm" else None

    return layer
