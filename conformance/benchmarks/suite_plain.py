"""The plain suite, for every variant: four Hypothesis properties of 100 cases each, against a NumPy reference.

The properties are those of `plain_suite.py`: formula, shape, range and batch of one. One that means nothing for a
variant gives its cases to the formula. Cases are drawn once and replayed, since only the verdict is wanted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any
from unittest.mock import patch

import hypothesis
import numpy as np
from entrants import FULL_LAYER, ROUNDED, Array, Entrant, close, rejects
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

import rnnspec_impls.numpy as impl
from rnnspec.standard.catalogue import cells

RTOL, ATOL = 1.3e-6, 1e-5
HALF_A_DECIMAL = 5e-5
BIASED = "weight_ih:GD weight_hh:GH bias_ih:G bias_hh:G"
SHAPES = {
    "two-bias-cell": f"x:ND h_prev:NH {BIASED}",
    "rounded-sequence": "x:TD h:H Wx:HD Wh:HH b:H",
    "rounded-step": "x:ND h_prev:NH Wxh:DH Whh:HH bh:H",
    "concat-cell": "x:ND hidden:NH W_c2h:HC b_c2h:H W_c2y:OC b_c2y:O",
    "gru-cell": f"x:ND h_prev:NH {BIASED}",
    "lstm-cell": f"x:ND h_prev:NH c_prev:NH {BIASED}",
    "cell-backward": f"grad_h:NH x:ND h_prev:NH {BIASED}",
    "layer-backward": f"grad_y:TNH x:TND h0:NH {BIASED}",
    "layer": f"x:TND h0:NH {BIASED}",
}
"""Each argument's axes. G is H times the number of gates, and C is D + H."""


def _sequence(x: Array, h0: Array, *weights: Array) -> Array:
    return np.array([h0 := impl.rnn_cell_forward(step, h0, *weights) for step in x])


REFERENCES: dict[str, Any] = {
    "two-bias-cell": impl.rnn_cell_forward,
    # These two are left unrounded, so that a near tie may go either way and a wrong rounding still shows.
    "rounded-sequence": lambda x, h, W, U, b: _sequence(x[:, None], h[None], W, U, b, 0 * b)[-1, 0],
    "rounded-step": lambda x, h, W, U, b: np.tanh(x @ W + h @ U + b),
    "concat-cell": impl.concat_cell,
    "gru-cell": impl.gru_cell,
    "lstm-cell": impl.lstm_cell,
    "cell-backward": impl.rnn_cell_backward,
    "layer-backward": impl.rnn_layer_backward,
    "layer": _sequence,
    FULL_LAYER: impl.layer,
}
FORWARD = {"cell-backward": impl.rnn_cell_forward, "layer-backward": _sequence}
BOUNDED = ("two-bias-cell", "lstm-cell", "layer", *ROUNDED)
BATCHED = ("two-bias-cell", "rounded-step", "concat-cell", "gru-cell", "lstm-cell", "layer")


@dataclass(frozen=True)
class Case:
    arguments: dict[str, Any]
    options: dict[str, Any]
    expected: list[Array]


def _fill(draw: st.DrawFn, shapes: str, sizes: dict[str, int]) -> dict[str, Array]:
    return {
        name: draw(arrays(np.float64, tuple(sizes[axis] for axis in axes), elements=st.floats(-3, 3)))
        for name, axes in (each.split(":") for each in shapes.split())
    }


def _full_layer(draw: st.DrawFn, cell: str, sizes: dict[str, int]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Every option is drawn, as a careful user would draw them."""
    direction = draw(st.sampled_from(["forward", "reverse", "bidirectional"]))
    sides = 2 if direction == "bidirectional" else 1
    # A ReLU gate makes the state overflow within a few steps, which no tolerance survives.
    gate, other = st.sampled_from(["sigmoid", "tanh"]), st.sampled_from(["tanh", "sigmoid", "relu"])
    names = st.tuples(*{"rnn": [other], "gru": [gate, other], "lstm": [gate, other, other]}[cell]).map(list)
    optional: dict[str, st.SearchStrategy[Any]] = {
        "batch_first": st.just(True),
        "lengths": st.lists(st.integers(1, sizes["T"]), min_size=sizes["N"], max_size=sizes["N"]),
        "clip": st.floats(0.1, 3),
        "activations": st.lists(names, min_size=sides, max_size=sides),
    }
    options = {"cell": cell, "direction": direction, **draw(st.fixed_dictionaries({}, optional=optional))}
    if cell == "rnn" and "activations" not in options:
        options["nonlinearity"] = draw(st.sampled_from(["tanh", "relu"]))
    if cell == "gru":
        options["reset"] = draw(st.sampled_from(["after", "before"]))
    shapes = BIASED if draw(st.booleans()) else "weight_ih:GD weight_hh:GH"
    shapes += (" h0:NH c0:NH" if cell == "lstm" else " h0:NH") * draw(st.booleans())
    widths = [sizes["D"], sides * sizes["H"]][: draw(st.integers(1, 2))]
    units = [[_fill(draw, shapes, sizes | {"D": width}) for _ in range(sides)] for width in widths]
    return {**_fill(draw, "x:NTD" if "batch_first" in options else "x:TND", sizes), "units": units}, options


@st.composite
def _case(draw: st.DrawFn, form: str, cell: str) -> Case:
    sizes = {size: draw(st.integers(1, 8)) for size in "TNDHO" if size in SHAPES.get(form, "TNDH")}
    sizes |= {"G": len(cells()[cell].gates) * sizes["H"], "C": sizes["D"] + sizes["H"]}
    if form == FULL_LAYER:
        arguments, options = _full_layer(draw, cell, sizes)
    else:
        arguments = _fill(draw, SHAPES[form], sizes)
        options = {"reset": draw(st.sampled_from(["after", "before"]))} if form == "gru-cell" else {}
    if form in FORWARD:
        upstream, *inputs = arguments.items()
        arguments = dict([upstream, ("saved", FORWARD[form](*dict(inputs).values())), *inputs[:-2]])
    return Case(arguments, options, Entrant("reference", "", REFERENCES[form]).outputs(arguments, **options))


@cache
def _drawn(form: str, cell: str, seed: int) -> list[Case]:
    drawn: list[Case] = []
    usual = hypothesis.settings.get_profile("default")
    settings = hypothesis.settings(
        usual, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
    )

    @hypothesis.seed(seed)
    @settings
    @hypothesis.given(_case(form, cell))
    def keep(case: Case) -> None:
        drawn.append(case)

    # Hypothesis would otherwise mix in constants from every local module that happens to be imported.
    with patch.object(providers, "_get_local_constants", Constants):
        keep()
    return drawn


def _formula(entrant: Entrant, case: Case) -> bool:
    atol = ATOL + HALF_A_DECIMAL * (entrant.variant in ROUNDED)
    return close(entrant.outputs(case.arguments, **case.options), case.expected, RTOL, atol)


def _shape(entrant: Entrant, case: Case) -> bool:
    got = entrant.outputs(case.arguments, **case.options)
    return [each.shape for each in got] == [each.shape for each in case.expected]


def _range(entrant: Entrant, case: Case) -> bool:
    h = entrant.outputs(case.arguments, **case.options)[0]
    return bool(np.abs(h).max() <= 1) and (entrant.variant not in ROUNDED or close([h], [h.round(4)], RTOL, 0))


def _batch_of_one(entrant: Entrant, case: Case) -> bool:
    # The batch is the last axis but one of x, of each state and of each output.
    batched = [each.partition(":")[0] for each in SHAPES[entrant.form].split() if "N" in each]
    row = case.arguments | {name: case.arguments[name][..., :1, :] for name in batched}
    whole = [each[..., :1, :] for each in entrant.outputs(case.arguments, **case.options)]
    atol = ATOL + 2 * HALF_A_DECIMAL * (entrant.variant in ROUNDED)
    return close(entrant.outputs(row, **case.options), whole, RTOL, atol)


def _outcomes(entrant: Entrant) -> Iterator[bool]:
    form, takes_reset = entrant.form, entrant.variant != "gru-cell" or "reset" in entrant.parameters
    properties = [
        _formula,
        _shape,
        _range if form in BOUNDED else _formula,
        _batch_of_one if form in BATCHED else _formula,
    ]
    tried = entrant.cells if form == FULL_LAYER else [{"gru-cell": "gru", "lstm-cell": "lstm"}.get(form, "rnn")]
    # Drawn here, so that a failure to draw is not taken for the entrant's.
    tests = [(holds, _drawn(form, cell, seed)) for seed, holds in enumerate(properties) for cell in tried]
    if not takes_reset:
        after = {"reset": "after"}
        tests = [
            (holds, [Case(c.arguments, {}, c.expected) for c in cases if c.options == after]) for holds, cases in tests
        ]
    return (holds(entrant, case) for holds, cases in tests for case in cases)


def judge(entrant: Entrant) -> bool | None:
    return rejects(_outcomes(entrant))
