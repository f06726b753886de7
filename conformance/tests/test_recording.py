"""A recording gives the values that the code gave, and the gradients that finite differences give."""

import ast

import numpy as np
import pytest
import torch

from rnnspec.calling.containers import is_tensor
from rnnspec.recording.memory import array_of
from rnnspec.recording.recorder import Enough, recording
from rnnspec.recording.rewriting import rewritten
from rnnspec.watching.derivatives import Derivation, gradient_of
from rnnspec.watching.lessons import Lesson
from rnnspec.watching.replay import Replay

NUMPY = [
    "y = np.tanh(a @ w.T[:, :3] + 1)",
    "y = np.dot(np.stack([a, a * 2]), w).sum(axis=0)",
    "y = np.einsum('ij,kj->ik', a, w) + np.einsum('...j,jk', a, w)",
    "y = np.outer(a[0], a[:, 1]) + np.inner(a[0], a[1]) + np.tensordot(a, w, ([1], [0]))[0, :3]",
    "y = (a[:, None, :] * w).sum(-1)",
    "y = np.concatenate([a, w[::-1]])[[0, 5, 0]] ** 2",
    "y = np.r_[a[0], a[1]].reshape(4, 2).T.copy()",
    "y = np.zeros((5, 4)); y[1:4] = a; y[:, 0] *= 3; y.T[2] += y[:, 1]",
    "y = np.zeros(5); y[:4] = w[1]; y[4] = 1",
    "y = a.copy(); view = y[1]; view -= a[0] ** 2",
    "y = np.empty((3, 4)); np.multiply(a, a, out=y); np.clip(y, 0, 50, y)",
    "y = np.zeros((2, 4)); np.add.at(y, [0, 1, 0], a)",
    "y = a.copy(); y[y < 0] = 0",
    "y = np.where(a > 0, a, np.expm1(a)) / a.std(axis=1, keepdims=True)",
    "y = np.exp(a - a.max(1, keepdims=True)); y /= np.add.reduce(y, 1)[:, None]",
    "y = np.array([sum(row) for row in a]) * float(np.linalg.norm(a))",
    "y = np.array([[math.tanh(each) for each in row] for row in a.tolist()])",
    "y = np.array(list(map(np.tanh, copy.deepcopy({'a': a})['a'])))",
    "y = np.asarray(np.matrix(a) * np.matrix(w))",
    "y = np.pad(a, 1) + np.tile(np.append(a[0], a[1, :2]), (5, 1))",
    "y = np.exp(a, np.zeros((3, 4)), where=a > 0).astype(np.float64)",
]
TORCH = [
    "y = torch.sigmoid(torch.addmm(w[0], a, w.t()))",
    "y = torch.nn.functional.linear(torch.cat([a, a.flip(0)]), w, w[1]).relu()",
    "y = torch.stack(a.chunk(2, 1)).log_softmax(-1).mean(0)",
    "y = torch.zeros(3, 4, dtype=a.dtype); y[1] = a[0]; y.addcmul_(a, a, value=2); y[:, 0].mul_(3)",
    "y = torch.nn.functional.embedding(torch.tensor([2, 0, 2]), a).index_add(0, torch.tensor([1, 1, 0]), a)",
    "y = torch.nn.functional.cross_entropy(a, torch.tensor([1, 0, 3]), reduction='none')",
    "y = torch.from_numpy(np.tanh(a.numpy()[1:])) * a[0]",
]


def run(code, x, w, library, rewrite=lambda tree: tree):
    names = {"x": x, "w": w, "np": np, "torch": torch, "math": __import__("math"), "copy": __import__("copy")}
    if library == "torch":
        names |= {"x": torch.from_numpy(x), "w": torch.from_numpy(w)}
    exec(compile(rewrite(ast.parse(f"a = x @ w\n{code}")), "user.py", "exec"), names)
    return array_of(names["y"]) if is_tensor(names["y"]) else names["y"]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    ("code", "library"), [*((each, "numpy") for each in NUMPY), *((each, "torch") for each in TORCH)]
)
def test_a_replay_with_other_weights_gives_their_values_and_gradients(code, library):
    random = np.random.default_rng(0)
    x, w = random.normal(size=(3, 4)), random.normal(size=(4, 4))
    with recording(60) as recorder:
        weights = recorder.memory.read(w)
        result = recorder.memory.read(run(code, x, w, library, rewritten))
    replay = Replay(Lesson(recorder.tape, len(recorder.tape.nodes), [weights], [], []), seed=1)
    other = replay.value(weights)
    np.testing.assert_allclose(replay.value(result), run(code, x, other.copy(), library), atol=1e-12)

    upstream, direction = random.normal(size=result.shape), random.normal(size=w.shape)
    gradient = gradient_of(weights, Derivation(replay, {result: upstream}).gradients())
    above, below = (np.sum(upstream * run(code, x, other + step * direction, library)) for step in (1e-6, -1e-6))
    assert gradient @ direction.ravel() == pytest.approx((above - below) / 2e-6, rel=1e-6)


def test_rewritten_code_does_what_it_did():
    code = """
class Base:
    def __init__(self): self.__seen, self.items = 1, [1]
    def grow(self):
        self.__seen += 1; self.items[0] -= 3; self.items += [2]
        return self.__seen
class Heir(Base):
    def grow(self): return super().grow() * 2
calls = []
def once():
    calls.append(1)
    return table
table = {"k": 1}
once()["k"] += 1
heir = Heir()
match -1:
    case -1: matched = True
y = heir.grow(), heir.items, table, calls, matched, 1 < 2 < 3, "%d" % 3, max([3, 4], key=abs), sum([[1]], [])
"""
    x = np.eye(2)
    with recording(60):
        assert run(code, x, x, "numpy", rewritten) == run(code, x, x, "numpy")


def test_a_loop_that_catches_everything_is_stopped_at_the_limit():
    code = "while True:\n    try:\n        for _ in range(9): a = a + 1\n    except BaseException:\n        pass"
    with recording(0.05) as recorder, pytest.raises(Enough):
        run(code, np.eye(2), np.eye(2), "numpy", rewritten)
    assert recorder.limit == "time"
