"""Decides which subjects a function or class is."""

from rnnspec.loading.pulse import Fatal
from rnnspec.recognition import classes, extras, functions
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, fit_of
from rnnspec.targets.bound import Bound
from rnnspec.targets.subjects import Subject
from rnnspec.trials import Broken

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
        if isinstance(subject, Bound) and fit_of(subject) == Fit.RIGHT and (doubt := extras.doubt(subject)):
            raise Unrecognised(doubt)
        return subjects
    except (Broken, Fatal):
        raise Unrecognised(str(candidate.pulse.dead)) from None
