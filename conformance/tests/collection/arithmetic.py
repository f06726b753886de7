"""Ways to sum, squash and remember that the specimens share."""

import numpy as np


def same(value):
    return value


def arrays(dtype, *values):
    """With dtype None, arrays pass through uncopied, as they would in most people's code."""
    return [np.asarray(value, dtype) for value in values]


def tensors(dtype, *values):
    import torch

    return [torch.tensor(np.array(value, dtype)) for value in values]


def backwards(a, b):
    """a @ b, adding the last term first."""
    total = np.zeros((len(a), b.shape[1]), a.dtype)
    for k in reversed(range(len(b))):
        total += a[:, k, None] * b[k]
    return total


def pairwise(a, b):
    if len(b) <= 4:
        return a @ b
    half = len(b) // 2
    return pairwise(a[:, :half], b[:half]) + pairwise(a[:, half:], b[half:])


def kahan(a, b):
    total = lost = np.zeros((len(a), b.shape[1]), a.dtype)
    for k in range(len(b)):
        term = a[:, k, None] * b[k] - lost
        ahead = total + term
        total, lost = ahead, (ahead - total) - term
    return total


def einsum(a, b):
    return np.einsum("ik,kj->ij", a, b)


def sigmoid(z):
    small = np.exp(-np.abs(z))
    return np.where(z >= 0, 1, small) / (1 + small)


def sigmoid_by_tanh(z):
    return 0.5 * np.tanh(0.5 * z) + 0.5


def sigmoid_clamped(z):
    return 1 / (1 + np.exp(-np.clip(z, -60, 60)))


def sigmoid_overflowing(z):
    return np.exp(z) / (1 + np.exp(z))


def tanh_by_exp(z):
    small = np.exp(-2 * np.abs(z))
    return np.sign(z) * (1 - small) / (1 + small)


def tanh_by_sigmoid(z):
    return 2 * sigmoid(2 * z) - 1


def tanh_clamped(z):
    grown = np.expm1(2 * np.clip(z, -20, 20))
    return grown / (grown + 2)


def tanh_overflowing(z):
    return (np.exp(z) - np.exp(-z)) / (np.exp(z) + np.exp(-z))


def tanh_overflowing_above(z):
    return (np.exp(2 * z) - 1) / (np.exp(2 * z) + 1)


def tanh_overflowing_below(z):
    return (1 - np.exp(-2 * z)) / (1 + np.exp(-2 * z))


def relu(z):
    return np.maximum(z, 0)


def half(value):
    return value.astype(np.float16).astype(value.dtype)


def chopped(value, bits):
    """Keeps `bits` binary digits of each number, as bfloat16 (8) and TF32 (11) units do."""
    mantissa, exponent = np.frexp(value)
    return np.ldexp(np.trunc(mantissa * 2**bits), exponent - bits)


def first_seen():
    """A cache keyed by shape alone: it answers with the first array of that shape."""
    cache = {}
    return lambda value: cache.setdefault(value.shape, value.copy())


def reused_buffer():
    """Copies each result into one preallocated array a shape."""
    buffers = {}

    def store(value):
        buffer = buffers.setdefault((value.shape, value.dtype), np.empty_like(value))
        buffer[...] = value
        return buffer

    return store
