"""Calls are found for code that comes with no demo, whatever its names."""

from itertools import islice, pairwise

import numpy as np
import pytest

from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.rehearsing.finding import Uncallable, rehearsals

LOOP = """
class Loop:
    def __init__(self, input_size, hidden_size):
        self.A = np.random.randn(hidden_size, input_size)
        self.R = np.random.randn(hidden_size, hidden_size)
        self.b = np.zeros((hidden_size, 1))
    def forward(self, x, h):
        self.x, self.h = x, h
        self.new = np.tanh(self.A @ x + self.R @ h + self.b)
        return self.new
    def backward(self, d_new):
        d = d_new * (1 - self.new**2)
        self.dA, self.dB = d @ self.x.T, d @ self.h.T
        return self.A.T @ d, self.R.T @ d
"""


def found(source, name, count=1, **options):
    scope = {"np": np, "__name__": "learner"}
    exec(compile(source, "learner.py", "exec"), scope)
    return list(islice(rehearsals(scope[name], Heartbeat(), lookup=scope.get, names=list(scope), **options), count))


def test_a_step_is_fed_its_own_state():
    [rehearsal] = found(LOOP, "Loop")
    calls = rehearsal.chain(rehearsal.owner())
    assert rehearsal.text == "Loop(3, 5).forward(x[3, 1], h[5, 1])"
    assert [later.arguments["h"] is earlier.result for earlier, later in pairwise(calls)] == [True] * 3
    assert [call.made_up for call in calls] == [("x", "h"), ("x",), ("x",), ("x",)]


def test_code_that_always_raises_is_uncallable():
    with pytest.raises(Uncallable, match="NameError: name 'missing'"):
        found("def step(x, h):\n    return np.tanh(missing @ x + h)", "step")
