"""Times the check of a character-level RNN as a whole program, and measures its memory.

usage: programs.py [STEPS...]      the length of a training sequence; 25 and 1,000 by default
"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

PROGRAM = """\
import numpy as np

text = open("input.txt").read()
ids = np.unique(list(text), return_inverse=True)[1]
V, H, T = ids.max() + 1, 100, {steps}
U, W, P = (0.01 * np.random.randn(*shape) for shape in [(H, V), (H, H), (V, H)])
b, c = np.zeros((H, 1)), np.zeros((V, 1))


def learn(inputs, targets, start):
    xs, hs, ps, loss = {{}}, {{-1: start}}, {{}}, 0
    for t, token in enumerate(inputs):
        xs[t] = np.zeros((V, 1))
        xs[t][token] = 1
        hs[t] = np.tanh(U @ xs[t] + W @ hs[t - 1] + b)
        powers = np.exp(P @ hs[t] + c)
        ps[t] = powers / powers.sum()
        loss -= np.log(ps[t][targets[t], 0])
    dU, dW, dP, db, dc, carry = map(np.zeros_like, (U, W, P, b, c, start))
    for t in reversed(range(len(inputs))):
        dy = ps[t].copy()
        dy[targets[t]] -= 1
        dP += dy @ hs[t].T
        dc += dy
        delta = (P.T @ dy + carry) * (1 - hs[t] ** 2)
        dU += delta @ xs[t].T
        dW += delta @ hs[t - 1].T
        db += delta
        carry = {matrix} @ delta
    return loss, [np.clip(each, -5, 5) for each in (dU, dW, dP, db, dc)], hs[len(inputs) - 1]


def sample(h, token, count):
    for _ in range(count):
        h = np.tanh(U[:, [token]] + W @ h + b)
        powers = np.exp(P @ h + c).ravel()
        token = np.random.choice(V, p=powers / powers.sum())
        yield token


memories, h = [np.zeros_like(each) for each in (U, W, P, b, c)], np.zeros((H, 1))
while True:
    for at in range(0, len(ids) - T - 1, T):
        if at % (100 * T) == 0:
            print(list(sample(h, ids[at], 200)))
        loss, gradients, h = learn(ids[at : at + T], ids[at + 1 : at + T + 1], h)
        for weights, gradient, memory in zip((U, W, P, b, c), gradients, memories):
            memory += gradient * gradient
            weights -= 0.1 * gradient / np.sqrt(memory + 1e-8)
"""


def measure(folder: Path) -> tuple[str, float, float]:
    """The first word of the worst verdict, the seconds, and the peak in MB. Shared pages count once."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "rnnspec", "check", "train.py"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as child:
        while child.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(child.pid)
                peak = max(peak, sum(each.memory_full_info().pss for each in [parent, *parent.children(True)]))
            time.sleep(0.05)
    return ("pass", "fail", "error")[min(child.returncode, 2)], time.perf_counter() - start, peak / 2**20


def main(*lengths: str) -> None:
    text = "".join(random.Random(0).choices([chr(code) for code in range(48, 113)], k=1_000_000))
    for steps in map(int, lengths or (25, 1000)):
        for kind, matrix in (("right", "W.T"), ("wrong", "W")):
            with tempfile.TemporaryDirectory() as name:
                (Path(name) / "input.txt").write_text(text)
                (Path(name) / "train.py").write_text(PROGRAM.format(steps=steps, matrix=matrix))
                verdict, seconds, memory = measure(Path(name))
            print(f"{steps:>5} steps, {kind}: {verdict} in {seconds:.1f} s and {memory:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
