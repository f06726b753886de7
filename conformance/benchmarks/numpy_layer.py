"""Time the NumPy `layer` against `torch.nn.RNN`, in float32 and without autograd. A ratio under 1 favours NumPy.

Run `python conformance/benchmarks/numpy_layer.py`. Each library uses its default number of threads.
"""

import time
import timeit
from collections.abc import Callable

import numpy as np
import torch

from rnnspec_impls.numpy import layer

# (T, N, D, H), and how many calls to time in each round
SIZES = {(1, 1, 8, 8): 2000, (100, 1, 32, 32): 100, (100, 32, 128, 128): 20, (256, 64, 512, 512): 2}
ROUNDS = 5


def fastest(call: Callable[[], object], repeats: int) -> float:
    """Return the shortest time of a call, in seconds: other work on the machine only ever adds to it."""
    # The other library's idle threads spin for a while, and would be charged to this one.
    time.sleep(0.2)
    return min(timeit.repeat(call, number=1, repeat=repeats))


@torch.no_grad()
def compare(size: tuple[int, int, int, int], repeats: int) -> tuple[float, float]:
    """Return the times of NumPy and torch on the same weights, input and initial state."""
    T, N, D, H = size
    module, x, h0 = torch.nn.RNN(D, H), torch.randn(T, N, D), torch.randn(1, N, H)
    unit = {name.removesuffix("_l0"): value.numpy() for name, value in module.state_dict().items()}
    array, units = x.numpy(), [[unit | {"h0": h0[0].numpy()}]]
    np.testing.assert_allclose(layer(array, units)[0], module(x, h0)[0].numpy(), atol=1e-4)
    calls = (lambda: layer(array, units), lambda: module(x, h0))
    ours, theirs = np.min([[fastest(call, repeats) for call in calls] for _ in range(ROUNDS)], axis=0)
    return ours, theirs


def main() -> None:
    """Print one line a size."""
    torch.manual_seed(0)
    print(f"numpy {np.__version__}, torch {torch.__version__}, {torch.get_num_threads()} threads")
    print(f"{'(T, N, D, H)':<22}{'NumPy, ms':>12}{'torch, ms':>12}{'ratio':>8}")
    for size, repeats in SIZES.items():
        ours, theirs = compare(size, repeats)
        print(f"{size!s:<22}{ours * 1e3:>12.3f}{theirs * 1e3:>12.3f}{ours / theirs:>8.2f}", flush=True)


if __name__ == "__main__":
    main()
