"""A backward pass is judged apart from the faults of the forward function that makes its cache."""

import pytest

from test_recognition import COURSERA, CS231N, results

LSTM = """
def gate(z): return 0.5 + 0.5 * np.tanh(z / 2)
def lstm_step_forward(x, prev_h, prev_c, Wx, Wh, b):
    ai, af, ao, ag = np.split(x @ Wx + prev_h @ Wh + b, 4, 1)
    i, f, o, g = gate(ai), gate(af), gate(ao), np.tanh(ag)
    c = f * prev_c + i * g
    return o * np.tanh(c), c, (x, prev_h, prev_c, Wx, Wh, i, f, o, g, c)
def lstm_step_backward(dnext_h, dnext_c, cache):
    x, prev_h, prev_c, Wx, Wh, i, f, o, g, c = cache
    t = np.tanh(c)
    dc = dnext_c + dnext_h * o * (1 - t * t)
    da = np.hstack([dc * g * i * (1 - i), dc * prev_c * f * (1 - f), dnext_h * t * o * (1 - o), dc * i * (1 - g * g)])
    return da @ Wx.T, da @ Wh.T, dc * f, x.T @ da, prev_h.T @ da, da.sum(0)
"""
LSTM_LAYER = """
def lstm_forward(x, h0, Wx, Wh, b):
    states, caches, c = [h0], [], np.zeros_like(h0)
    for t in range(x.shape[1]):
        h, c, cache = lstm_step_forward(x[:, t], states[-1], c, Wx, Wh, b)
        states.append(h); caches.append(cache)
    return np.stack(states[1:], 1), caches
def lstm_backward(dh, cache):
    carry, dc, dx, sums = 0, 0, [], [0, 0, 0]
    for t in reversed(range(len(cache))):
        step, carry, dc, *shares = lstm_step_backward(dh[:, t] + carry, dc, cache[t])
        dx.insert(0, step); sums = [total + share for total, share in zip(sums, shares)]
    return np.stack(dx, 1), carry, *sums
"""
STEP = CS231N.partition("def rnn_forward")[0]
SLOPE, LSTM_SLOPE = (" * (1 - h * h)", ""), (" * (1 - g * g)", "")


def slow(*row):
    return pytest.param(*row, marks=pytest.mark.slow)


FAULTS = [
    (STEP, "@ Wh + b", "@ Wh + b * b"),
    (LSTM, "np.tanh(ag)", "gate(ag)"),
    slow(STEP, "np.tanh(x", "(x"),
    slow(COURSERA, ' + parameters["ba"]', ""),
    slow(CS231N, "@ Wh + b", "@ Wh.T + b"),
    slow(CS231N, "states[-1], Wx", "h0, Wx"),
    slow(LSTM, "f * prev_c + i * g", "prev_c + i * g"),
    slow(LSTM, "ai, af, ao, ag =", "ai, af, ag, ao ="),
    slow(LSTM, "0.5 + 0.5 * np.tanh(z / 2)", "np.exp(z) / (1 + np.exp(z))"),
    slow(LSTM + LSTM_LAYER, "@ Wh + b", "@ Wh"),
    slow(LSTM + LSTM_LAYER, "states[-1], c, Wx", "h0, c, Wx"),
]


def of_backward_passes(code):
    found = results(code)
    assert any(result.verdict == "fail" for name, result in found.items() if "forward" in name)
    return [result for name, result in found.items() if "backward" in name]


@pytest.mark.parametrize(("code", "right", "wrong"), FAULTS, ids=range(len(FAULTS)))
def test_a_right_backward_pass_passes(code, right, wrong):
    found = of_backward_passes(code.replace(right, wrong))
    assert {result.verdict for result in found} == {"pass"}
    assert "forward" in " ".join([*found[-1].flags, *found[-1].uncovered])


@pytest.mark.slow
@pytest.mark.parametrize(("code", "right", "wrong"), FAULTS, ids=range(len(FAULTS)))
def test_a_wrong_backward_pass_fails_with_its_own_cause(code, right, wrong):
    code = code.replace(right, wrong).replace(*SLOPE).replace(*LSTM_SLOPE).replace(" * (1 - a * a)", "")
    for result in of_backward_passes(code):
        assert result.verdict == "fail" and "slope" in result.diagnosis


@pytest.mark.parametrize("wrong", ["0 * np.tanh(x", "np.sign(x"])
def test_states_that_would_hide_a_wrong_slope_earn_no_pass(wrong):
    (result,) = of_backward_passes(STEP.replace("np.tanh(x", wrong).replace("h * h", "abs(h)"))
    assert result.verdict == "error" and "until rnn_step_forward" in result.message


@pytest.mark.slow
def test_gates_that_nothing_explains_leave_it_unjudged():
    (result,) = of_backward_passes(LSTM.replace("@ Wh + b", "@ Wh + b * b"))
    assert result.verdict == "error" and "until lstm_step_forward" in result.message
