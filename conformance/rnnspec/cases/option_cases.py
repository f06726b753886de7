"""The values that are tried for a layer's options, one at a time and together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rnnspec.cases.abilities import Interface
from rnnspec.cases.makers import ONES, CaseMaker
from rnnspec.cases.recipes import Changes
from rnnspec.cases.regimes import ORDINARY, Regime
from rnnspec.standard.case import Case, Sizes
from rnnspec.standard.cells import Slot

STRONG = Regime(weights=2, bias=1, memory=3)
FILLERS = (2.0**14, np.nan)
"""What is put past a row's length, where it must have no effect."""
ACTIVATIONS = {
    Slot.GATE: ("tanh", "sigmoid", "sigmoid"),
    Slot.CANDIDATE: ("sigmoid", "relu", "tanh"),
    Slot.OUTPUT: ("sigmoid", "relu", "relu"),
}
"""What stands in each slot, in the three sets of activations that are tried."""
LEAST_WITH_EFFECT = {"T": 2, "N": 2, "D": 1, "H": 1}
"""With one step or one row, an option such as `reverse` or `lengths` changes nothing."""


def applies(rule: str, subject: Interface) -> bool:
    """Whether the option has a meaning for the subject's cell."""
    cell = subject.variant.cell
    conditions = {
        "relu": cell.activations == ("tanh",),
        "reset": "reset" in cell.keywords,
        "activations": bool(cell.activations),
        "clip": bool(cell.activations),
    }
    return conditions.get(rule, True)


def _activations(subject: Interface) -> list[tuple[str, ...]]:
    return [tuple(ACTIVATIONS[slot][at] for slot in subject.variant.cell.slots) for at in range(3)]


def choices(rule: str, subject: Interface, supported: Sequence[str] = ()) -> list[Changes]:
    """The values to try for an option. The first is the one that decides whether it is supported."""
    one, two, three = _activations(subject)
    pairs = [(one, two), (three, one)] if "bidirectional" in supported else []
    table: dict[str, list[Changes]] = {
        "reset": [{"reset": "before" if subject.options.reset == "after" else "after"}],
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


def together(subject: Interface, rules: Sequence[str]) -> Changes:
    """The first value of each of these options. Of two that clash, the later wins."""
    chosen: dict[str, Any] = {}
    for rule in rules:
        chosen |= choices(rule, subject)[0]
    if "activations" in chosen:
        chosen.pop("nonlinearity", None)
        directions = 2 if chosen.get("direction") == "bidirectional" else 1
        chosen["activations"] = tuple(_activations(subject)[:directions])
    return chosen


def combinations(supported: Sequence[str]) -> list[list[str]]:
    """Sets of options in which every pair meets: each direction with all the rest, and then with each alone."""
    directions = [rule for rule in ("bidirectional", "reverse") if rule in supported]
    rest = [rule for rule in supported if rule not in directions]
    given = [rule for rule in rest if not rule.startswith("omitted")]
    with_all = [[direction, *given] for direction in directions]
    with_each = [[direction, rule] for direction in directions for rule in rest]
    return [*with_all, given, *with_each]


def smallest(maker: CaseMaker, rule: str) -> Case:
    return maker.case([ORDINARY], 1, ONES, **choices(rule, maker.subject)[0])


def in_effect(maker: CaseMaker, rule: str, sizes: Sizes) -> Case:
    """One call at which the option makes a difference. Its lengths, if it has any, are uneven."""
    case = maker.case([ORDINARY], 1, sizes, **choices(rule, maker.subject)[0])
    if lengths := case.options.lengths:
        uneven = (lengths[0], *(case.sizes["T"] for _ in lengths[1:]))
        return replace(case, options=replace(case.options, lengths=uneven))
    return case
