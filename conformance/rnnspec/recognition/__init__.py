"""Decides which subjects a function or class is."""

from rnnspec.calling.python_code import PythonCode
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.signatures import is_autograd_function, is_keras_cell
from rnnspec.calling.subjects import Subject
from rnnspec.cases.failures import Broken
from rnnspec.loading.heartbeat import Fatal
from rnnspec.recognition import classes, extras, functions, keras_cells
from rnnspec.recognition.candidates import Candidate, Doubt, Fit, Unrecognised, fit_of
from rnnspec.recognition.graphs import owes_gradients

__all__ = ["Candidate", "Doubt", "Unrecognised", "recognise"]


def _subjects(candidate: Candidate, named: bool) -> list[Subject]:
    if is_keras_cell(candidate.code) and candidate.only in (None, "call"):
        return [keras_cells.subject(candidate)]
    if isinstance(candidate.code, type) and not is_autograd_function(candidate.code):
        return [classes.subject(candidate)]
    if is_autograd_function(candidate.code) and candidate.only not in (None, "forward"):
        raise Unrecognised("An autograd function is judged as a whole, through apply.")
    if candidate.like and not candidate.like.method:
        return [functions.under_convention(candidate, candidate.like)]
    return functions.subjects(candidate, named)


def recognise(candidate: Candidate, named: bool) -> list[Subject]:
    """Raises Unrecognised if there are none. `named` is whether the user chose it."""
    try:
        subjects = _subjects(candidate, named)
        first = subjects[0]
        if isinstance(first, PythonSubject) and fit_of(first) == Fit.RIGHT and (doubt := extras.doubt(first)):
            raise Doubt(doubt)
    except (Broken, Fatal):
        raise Unrecognised(str(candidate.heartbeat.dead)) from None
    for subject in subjects:
        if isinstance(subject, PythonCode) and owes_gradients(subject):
            subject.allow_autograd()
    return subjects
