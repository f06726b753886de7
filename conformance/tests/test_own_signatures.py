"""Code for the cell on a user's page is recognised in each of the forms that the standard's cells have."""

import pytest

from rnnspec.standard import pages
from test_recognition import results

PAGE = """# A cell with a trace

It remembers a running average of its input.

```python
def traced_cell(x, h_prev, m_prev, weight_m, weight_h, weight_u, bias):
    m = 0.5 * m_prev + 0.5 * (x @ weight_m.T)
    h = tanh(m @ weight_h.T + h_prev @ weight_u.T + bias)
    return h, m
```

| Array | Shape | Role |
|---|---|---|
| `x` | (N, D) | input |
| `h_prev` | (N, H) | state |
| `m_prev` | (N, H) | memory |
| `weight_m` | (H, D) | weights |
| `weight_h` | (H, H) | weights |
| `weight_u` | (H, H) | recurrent |
| `bias` | (H) | bias |
| `h` | (N, H) | output |
| `m` | (N, H) | output |
"""
WEIGHTS = "weight_m, weight_h, weight_u, bias"
STEP = f"""
def step(x, h_prev, m_prev, {WEIGHTS}):
    m = (m_prev + x @ weight_m.T) / 2
    return np.tanh(m @ weight_h.T + h_prev @ weight_u.T + bias), m
"""
RENAMED = """
def step(x, h, m, A, B, U, b):
    m = (m + x @ A.T) / 2
    return np.tanh(m @ B.T + h @ U.T + b), m
"""
LAYER = f"""
def run(x, h0, m0, {WEIGHTS}):
    for each in x:
        h0, m0 = step(each, h0, m0, {WEIGHTS})
        yield h0
"""
BACKWARD = f"""
def step_backward(grad_h, grad_m, x, h_prev, m_prev, {WEIGHTS}):
    h, m = step(x, h_prev, m_prev, {WEIGHTS})
    dz = grad_h * (1 - h * h)
    dm = (grad_m + dz @ weight_h) / 2
    return dm @ weight_m, dz @ weight_u, dm, dm.T @ x, dz.T @ m, dz.T @ h_prev, dz.sum(0)
"""
MODULE = """
import torch
class Cell(torch.nn.Module):
    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.weight_m = torch.nn.Parameter(torch.ones(hidden_size, input_size))
        self.weight_h, self.weight_u = (torch.nn.Parameter(torch.eye(hidden_size)) for _ in "hu")
        self.bias = torch.nn.Parameter(torch.ones(hidden_size))
    def forward(self, x, state):
        m = (state[1] + x @ self.weight_m.T) / 2
        return torch.tanh(m @ self.weight_h.T + state[0] @ self.weight_u.T + self.bias), m
"""
FULL_FORM = f"""
def layer(x, units, *, cell):
    if cell != "traced" or len(units) > 1: raise NotImplementedError
    unit = dict(units[0][0])
    h, m, y = unit.pop("h0"), unit.pop("m0"), []
    for each in x:
        h, m = step(each, h, m, *(unit[name] for name in "{WEIGHTS}".split(", "))); y.append(h)
    return y, h[None], m[None]
"""


@pytest.fixture(autouse=True)
def own_page(tmp_path):
    (tmp_path / "traced.md").write_text(PAGE)
    with pages.including(tmp_path / "traced.md"):
        yield


@pytest.mark.parametrize(
    ("code", "symbol", "variant"),
    [
        (STEP, "step", "traced-cell"),
        (RENAMED, "step", "traced-cell"),
        (STEP + LAYER, "run", "layer"),
        (STEP + BACKWARD, "step_backward", "cell-backward"),
        (MODULE, "Cell", "traced-cell"),
        (STEP + FULL_FORM, "layer[traced]", "layer"),
    ],
    ids=["step", "other names", "layer", "backward", "module", "full form"],
)
def test_it_passes_and_fails_without_its_bias(code, symbol, variant):
    result = results(code)[symbol]
    assert (result.variant, result.verdict) == (variant, "pass")
    without_bias = code.replace(" + bias", "").replace(" + self.bias", "").replace(" + b)", ")")
    assert results(without_bias)[symbol].verdict == "fail"


def test_a_module_for_it_is_judged_through_autograd():
    result = results(MODULE.replace("state[1]", "state[1].detach()"))["Cell"]
    assert [rule.id for rule in result.broken] == ["autograd"]
