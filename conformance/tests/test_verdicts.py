"""Refusals, blanks, randomness and other things that are easily taken for one another."""

import numpy as np
import pytest

import rnnspec
from rnnspec_impls import numpy as reference
from workspace import SUM, cell


def checked(code, **settings):
    (result,) = rnnspec.check(code, **{"profile": "quick"} | settings).results
    return result


def rule_of(result, rule_id):
    return next(rule for rule in result.rules if rule.id == rule_id)


def plain_layer(before=lambda x, options: None, **declared):
    def layer(x, units, *, cell, **options):
        assert cell == "rnn"
        before(x, options)
        return reference.layer(x, units, **options)

    layer.rnnspec = declared
    return layer


def test_a_cell_is_tried_within_its_declared_sizes():
    def layer(x, units, *, cell):
        if x.shape[2] != 8:
            raise ValueError("compiled for D = 8")
        return reference.layer(2 * x if cell == "lstm" else x, units, cell=cell)

    layer.rnnspec = {"dtypes": ["float32"], "fixed": {"D": 8}}
    results = rnnspec.check(layer, profile="quick").results
    assert [result.verdict for result in results] == ["pass", "pass", "fail"]
    assert results[0].uncovered[-1] == "sizes other than D = 8"


def test_none_for_one_output_is_a_failure():
    def layer(x, units, *, cell):
        assert cell == "lstm"
        return *reference.layer(x, units, cell=cell)[:2], None

    assert checked(layer).verdict == "fail"


def test_a_refusal_of_uneven_lengths_is_unsupported():
    def before(x, options):
        if len(set(options.get("lengths", ()))) > 1:
            raise ValueError("all rows must be equally long")

    result = checked(plain_layer(before))
    assert (result.verdict, result.uncovered) == ("pass", ("gradients", "the option lengths"))
    assert rule_of(result, "lengths").note == "ValueError: all rows must be equally long"


@pytest.mark.parametrize("refused", [lambda x: x.size == 1, lambda x: x.shape[2] > 1, lambda x: x.shape[1] == 1])
def test_refusing_an_option_at_some_sizes_is_a_failure(refused):
    def before(x, options):
        if "clip" in options and refused(x):
            raise ValueError("not at this size")

    assert rule_of(checked(plain_layer(before)), "clip").status == "fail"


@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize("size", "TNDH")
def test_a_quick_check_sets_each_size_to_1(size, compiles):
    def layer(x, units, *, cell):
        assert cell == "rnn"
        sizes = dict(zip("TNDH", (*x.shape, len(units[0][0]["weight_hh"]))))
        if [name for name, value in sizes.items() if value == 1] == [size]:
            x.squeeze()[0, 0, 0, 0]
        return reference.layer(x, units)

    layer.rnnspec = {"compiles": compiles}
    assert rule_of(checked(layer), "formula").status == "fail"


def clipping_lstm(covers_cell, **declared):
    def layer(x, units, *, cell, clip=np.inf, batch_first=False):
        ((unit,),) = units if cell == "lstm" and len(units) == 1 else {}[cell]
        h, c, y = unit["h0"], unit["c0"], []
        for x_t in x.swapaxes(0, 1) if batch_first else x:
            z = x_t @ unit["weight_ih"].T + unit["bias_ih"] + h @ unit["weight_hh"].T + unit["bias_hh"]
            i, f, g, o = np.split(np.clip(z, -clip, clip), 4, axis=1)
            i, f, o = (0.5 + 0.5 * np.tanh(each / 2) for each in (i, f, o))
            c = f * c + i * np.tanh(g)
            h = o * np.tanh(np.clip(c, -clip, clip) if covers_cell(batch_first) else c)
            y.append(h)
        return np.stack(y, int(batch_first)), h[None], c[None]

    layer.rnnspec = declared
    return layer


@pytest.mark.parametrize(("covers", "reading"), [(True, "also covers"), (False, "does not cover")])
def test_either_reading_of_clip_passes_unless_the_other_is_declared(covers, reading):
    result = checked(clipping_lstm(lambda batch_first: covers))
    assert result.verdict == "pass" and f"Its clip {reading} the cell state" in result.notes[-1]
    assert checked(clipping_lstm(lambda batch_first: covers, clip_cell=not covers)).broken[0].id == "clip"


def test_one_reading_of_clip_must_hold_throughout():
    result = checked(clipping_lstm(lambda batch_first: not batch_first))
    assert [rule.id for rule in result.broken] == ["combined-options"]


def from_file(tmp_path, text, name="rnn_cell_forward"):
    (path := tmp_path / "cell.py").write_text(text)
    exec(compile(text, str(path), "exec"), defined := {})
    return checked(defined[name])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return h * (random.random(h.shape) > 0.5) * 2", "is random"),
        ("return h * (random.random(h.shape) > 0.02)", "is random"),
        ("return h + random.normal(0, 0.01, h.shape)", "is random"),
        ("kept[h.shape] = np.tanh(h + kept.get(h.shape, 0))\nreturn kept[h.shape]", "earlier calls"),
        ("kept[h.shape] = h - kept.get(h.shape, 0)\nreturn kept[h.shape]", "earlier calls"),
        ("kept[0] = kept.get(0, 0) + 0.01\nreturn h + kept[0]", "earlier calls"),
    ],
)
def test_randomness_is_not_history(tmp_path, body, cause):
    above = "import numpy as np\nrandom, kept = np.random.default_rng(0), {}"
    result = from_file(tmp_path, cell(f"h = np.tanh({SUM})\n{body}", above))
    assert cause in result.diagnosis
    assert ("earlier calls" in str(result)) == (cause == "earlier calls")


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("z = None\nh = None\nreturn h", "unfinished"),
        ("z = None\nreturn np.tanh(z)", "unfinished"),
        ("z = None\nz += bias_hh\nreturn np.tanh(z)", "unfinished"),
        ("h, cache = None\nreturn h", "unfinished"),
        ("for row in range(None):\n    pass", "unfinished"),
        ("h = np.zeros(h_prev.shape)\nh[:] = None\nreturn h", "unfinished"),
        (f"scale = None\nif x.size > 99:\n    scale = 1\nreturn np.tanh({SUM}) * scale", "fail"),
        (f"cache = None\nreturn np.tanh({SUM}) * dict().get('scale')", "fail"),
        (f"def scaled(h, scale=None):\n    return h * scale\nreturn scaled(np.tanh({SUM}))", "fail"),
    ],
)
def test_blanks_are_unfinished_and_other_nones_are_faults(tmp_path, body, verdict):
    assert from_file(tmp_path, cell(body)).verdict == verdict


def test_a_blank_in_a_method(tmp_path):
    text = """import numpy as np
class Cell:
    def rnn_cell_forward(self, x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        z = None
        return np.tanh(z)
"""
    result = from_file(tmp_path, text, "Cell")
    assert result.verdict == "unfinished" and "line 5: return np.tanh(z)" in result.message


def test_assert_conforms_raises_with_the_report():
    def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        return reference.rnn_cell_forward(x, h_prev, weight_ih, weight_hh.T, bias_ih, bias_hh)

    (result,) = rnnspec.assert_conforms(reference.rnn_cell_forward, profile="quick").results
    assert result.uncovered == ("gradients",)
    with pytest.raises(AssertionError, match=r"(?s)^FAIL.*`weight_hh` is transposed"):
        rnnspec.assert_conforms(rnn_cell_forward, profile="quick")
