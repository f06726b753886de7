"""Cases for a layer's options, one at a time and together."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import CONTRACTIVE, ORDINARY, SPARSE, Regime
from rnnspec.standard.case import Case, Sizes
from rnnspec.standard.options import Options

STRONG = Regime(weights=2, bias=1, memory=3)
ACTIVATIONS: dict[str, list[tuple[str, ...]]] = {
    "rnn": [("sigmoid",), ("relu",), ("tanh",)],
    "gru": [("tanh", "sigmoid"), ("sigmoid", "relu"), ("sigmoid", "tanh")],
    "lstm": [("tanh", "sigmoid", "sigmoid"), ("sigmoid", "relu", "relu"), ("sigmoid", "tanh", "relu")],
}
ONLY_FOR = {"relu": "rnn", "reset": "gru"}
LEAST_WITH_EFFECT = {"T": 2, "N": 2, "D": 1, "H": 1}
"""With one step or one row, an option such as `reverse` or `lengths` changes nothing."""


def choices(rule: str, base: Options, supported: list[str]) -> list[dict[str, Any]]:
    """The values to try for an option. The first is the one that decides whether it is supported."""
    one, two, three = ACTIVATIONS[base.cell]
    pairs = [(one, two), (three, one)] if "bidirectional" in supported else []
    table: dict[str, list[dict[str, Any]]] = {
        "reset": [{"reset": "before" if base.reset == "after" else "after"}],
        "relu": [{"nonlinearity": "relu"}],
        "reverse": [{"direction": "reverse"}],
        "bidirectional": [{"direction": "bidirectional"}],
        "stack": [{"layers": 2}, {"layers": 3}],
        "lengths": [{"lengths": ()}],
        "batch-first": [{"batch_first": True}],
        "clip": [{"clip": 0.5}, {"clip": 1.25}],
        "activations": [
            {"activations": (one,)},
            *({"activations": pair, "direction": "bidirectional"} for pair in pairs),
            {"activations": (two,)},
            {"activations": (three,)},
        ],
        "omitted-state": [{"omit_state": True}],
        "omitted-biases": [{"omit_biases": True}],
    }
    return table[rule]


def smallest(maker: CaseMaker, rule: str) -> Case:
    return maker.case([ORDINARY], 1, dict.fromkeys("TNDHO", 1), **choices(rule, maker.subject.options, [])[0])


def in_effect(maker: CaseMaker, rule: str, sizes: Sizes) -> Case:
    """One call at which the option makes a difference. Its lengths, if it has any, are uneven."""
    case = maker.case([ORDINARY], 1, sizes, **choices(rule, maker.subject.options, [])[0])
    if lengths := case.options.lengths:
        uneven = (lengths[0], *(case.sizes["T"] for _ in lengths[1:]))
        return replace(case, options=replace(case.options, lengths=uneven))
    return case


def with_option(maker: CaseMaker, rule: str) -> Iterator[Case]:
    values = choices(rule, maker.subject.options, maker.supported)
    for chosen in maker.some(values, 2):
        shapes: list[Sizes] = [{}, dict.fromkeys("TNDH", 3), {"N": 9, "T": 3}]
        for sizes in maker.some(shapes):
            yield from paddings(maker.case([ORDINARY, STRONG, SPARSE], 3, sizes, **chosen))
        if not maker.sparing and not maker.quick:
            yield maker.case([CONTRACTIVE], 1, {"T": 18, "N": 17, "H": 33}, **chosen)
            yield maker.case([SPARSE], 1, {"T": 2, "N": 3, "H": 129}, **chosen)
    if not maker.sparing:
        yield from (maker.case([ORDINARY], 2, sizes, **values[0]) for sizes in maker.one_size_at_1())


def paddings(case: Case) -> Iterator[Case]:
    yield case
    if case.options.lengths:
        padded = np.arange(case.sizes["T"])[:, None, None] >= np.array(case.options.lengths)[:, None]
        for filler in (2.0**14, np.nan):
            yield case.changed({"x": np.where(padded, filler, case.arrays["x"])})


def combined(maker: CaseMaker) -> Iterator[Case]:
    """Every pair of options meets in some case: first each direction with all the rest, then drawn subsets."""
    directions = [rule for rule in ("bidirectional", "reverse") if rule in maker.supported]
    rest = [rule for rule in maker.supported if rule not in directions]
    given = [rule for rule in rest if not rule.startswith("omitted")]
    subsets: list[tuple[list[str], Sizes]] = [
        ([*directions[at : at + 1], *given], {}) for at in range(len(directions) + 1)
    ]
    subsets += [([way, rule], {}) for way in directions for rule in rest]
    subsets = list(maker.some(subsets, 3))
    for drawn, recipe in maker.drawn(16):
        subsets.append(([rule for at, rule in enumerate(maker.supported) if recipe.choices >> at & 1], drawn))
    for rules, sizes in subsets:
        chosen: dict[str, Any] = {}
        for rule in rules:
            chosen |= choices(rule, maker.subject.options, [])[0]
        if "activations" in chosen:
            chosen.pop("nonlinearity", None)
            chosen["activations"] = tuple(
                ACTIVATIONS[maker.subject.options.cell][: replace(Options(), **chosen).directions]
            )
        yield maker.case([ORDINARY, SPARSE], 3, sizes, **chosen)
