"""Finds the cells that a layer in the full form offers."""

import inspect
from functools import partial

from rnnspec.calling.layers import FullLayer
from rnnspec.calling.refusals import is_accident
from rnnspec.calling.subjects import Subject
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import ORDINARY
from rnnspec.judging.trials import Trial
from rnnspec.recognition.candidates import Candidate, probe_case
from rnnspec.standard.case import Case
from rnnspec.standard.catalogue import cells
from rnnspec.standard.pages import PLAIN


def layers(candidate: Candidate, names: list[str]) -> list[Subject]:
    def make(cell: str, container: str, dtype: str | None) -> Subject:
        demanded = candidate.settings.dtype is not None
        return FullLayer(candidate.symbol, candidate.code, cell, container, candidate.heartbeat, demanded)

    takes_cell = "cell" in names or len(inspect.signature(candidate.code).parameters) > len(names)
    found: list[Subject] = []
    refused: list[Subject] = []
    for cell in cells() if takes_cell else [PLAIN]:
        subject = make(cell, "arrays", None)
        if not subject.abilities.dtypes:
            _, subject = candidate.in_best_container(partial(make, cell), "arrays")
        (refused if _refuses(subject) else found).append(subject)
    for subject in found:
        subject.notes += tuple(f"The cell {each.options.cell!r} is unsupported." for each in refused)
    return found or refused[:1]


def _refuses(subject: Subject) -> bool:
    """It raises on purpose, both at the smallest sizes that it declares and at ordinary ones."""
    trial, ordinary = probe_case(subject)
    smallest = CaseMaker(subject, trial.precision, 0).case([ORDINARY], 1, dict.fromkeys(ordinary.sizes, 1))
    return _is_refused(trial, smallest) and _is_refused(trial, ordinary)


def _is_refused(trial: Trial, case: Case) -> bool:
    try:
        trial.run(case)
    except Broken as broken:
        error = broken.error
        return broken.kind == "raise" and error is not None and trial.subject.refuses(error) and not is_accident(error)
    return False
