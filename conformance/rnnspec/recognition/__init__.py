"""Decides which subjects a function or class is."""

from dataclasses import replace

from rnnspec.loading.pulse import Fatal
from rnnspec.recognition import classes, functions
from rnnspec.recognition.candidates import Candidate, Unrecognised
from rnnspec.targets.bindings import Binding
from rnnspec.targets.subjects import Subject
from rnnspec.trials import Broken

__all__ = ["Candidate", "Unrecognised", "recognise"]


def recognise(candidate: Candidate, named: bool, like: Binding | None = None) -> list[Subject]:
    """Raises Unrecognised if there are none. `named` is whether the user chose it; `like` is a solution's binding."""
    if like:
        candidate = replace(candidate, settings=replace(candidate.settings, variant=like.variant))
    try:
        if isinstance(candidate.code, type):
            # Even under a solution's binding, a class may name its attributes as it likes.
            return [classes.subject(candidate)]
        return [functions.held(candidate, like)] if like and not like.method else functions.subjects(candidate, named)
    except (Broken, Fatal):
        raise Unrecognised(str(candidate.pulse.dead)) from None
