"""Finds the cells that a layer in the full form offers."""

import inspect
from functools import partial

from rnnspec.options import GATES
from rnnspec.recognition.candidates import Candidate, Fit, fit_of, probe_case
from rnnspec.targets.layers import FullLayer
from rnnspec.targets.subjects import Subject
from rnnspec.trials import Broken


def layers(candidate: Candidate, names: list[str]) -> list[Subject]:
    def make(cell: str, container: str, dtype: str | None) -> Subject:
        demanded = candidate.settings.dtype is not None
        return FullLayer(candidate.symbol, candidate.code, cell, container, candidate.pulse, demanded)

    takes_cell = "cell" in names or len(inspect.signature(candidate.code).parameters) > len(names)
    found: list[Subject] = []
    refused: list[Subject] = []
    for cell in GATES if takes_cell else ["rnn"]:
        subject = make(cell, "arrays", None)
        if not subject.abilities.dtypes:
            _, subject = candidate.in_best_container(partial(make, cell), "arrays")
        (refused if _refuses(subject) else found).append(subject)
    for subject in found:
        subject.notes += tuple(f"The cell {each.options.cell!r} is unsupported." for each in refused)
    return found or refused[:1]


def _refuses(subject: Subject) -> bool:
    """It raises on the smallest case, and not just because that is small."""
    trial, case = probe_case(subject)
    try:
        trial.run(case.keep("T", [0]).keep("N", [0]).keep("D", [0]).keep("H", [0]))
    except Broken as broken:
        return subject.refuses(broken.error) and fit_of(subject) != Fit.RIGHT
    return False
