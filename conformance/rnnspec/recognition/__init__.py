"""Decides which subjects a function or class is."""

from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.subjects import Subject
from rnnspec.cases.failures import Broken
from rnnspec.loading.heartbeat import Fatal
from rnnspec.recognition import classes, extras, functions
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, fit_of

__all__ = ["Candidate", "Unrecognised", "recognise"]


def recognise(candidate: Candidate, named: bool) -> list[Subject]:
    """Raises Unrecognised if there are none. `named` is whether the user chose it."""
    try:
        if isinstance(candidate.code, type):
            subjects = [classes.subject(candidate)]
        elif candidate.like and not candidate.like.method:
            subjects = [functions.held(candidate, candidate.like)]
        else:
            subjects = functions.subjects(candidate, named)
        subject = subjects[0]
        if isinstance(subject, PythonSubject) and fit_of(subject) == Fit.RIGHT and (doubt := extras.doubt(subject)):
            raise Unrecognised(doubt)
        return subjects
    except (Broken, Fatal):
        raise Unrecognised(str(candidate.heartbeat.dead)) from None
