"""The published cases of each page, and nothing else."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from entrants import FULL_LAYER, ROUNDED, Array, Entrant, rejects

from rnnspec.standard import pages
from rnnspec.standard.tracing import published

UNIT = ("h0", "weight_ih", "weight_hh", "bias_ih", "bias_hh")
RELATIVE_ERROR = 1e-7
"""CS231n prints |a − b| / (|a| + |b|), and tells the reader to expect about 1e-8."""


@cache
def _cases(variant: str) -> list[dict[str, Any]]:
    return [published(pages.variants()[variant], code) for code in pages.variants()[variant].published]


def _agrees(got: Array, printed: Array, rounded: bool) -> bool:
    if got.shape != printed.shape:
        return False
    # NaN stands for a value that the source does not print.
    got, printed = got[~np.isnan(printed)], printed[~np.isnan(printed)]
    allowed = 0 if rounded else RELATIVE_ERROR * (np.abs(got) + np.abs(printed))
    return bool(np.isfinite(got).all() and (np.abs(got - printed) <= allowed).all())


def _outcomes(entrant: Entrant) -> Iterator[bool]:
    for case in _cases(entrant.variant):
        if entrant.form != FULL_LAYER:
            got = entrant.outputs({name: np.array(case[name]) for name in entrant.parameters})
        else:
            got = entrant.outputs({"x": case["x"], "units": [[{name: case[name] for name in UNIT}]]}, cell="rnn")
        printed = [np.array(values) for name, values in case["expected"].items() if name != "probabilities"]
        yield all(_agrees(got[at], values, entrant.variant in ROUNDED) for at, values in enumerate(printed))


def judge(entrant: Entrant) -> bool | None:
    return rejects(_outcomes(entrant))
