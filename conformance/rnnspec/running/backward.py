"""Tells a backward pass's own faults from those of the forward function that makes its cache."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import islice

import numpy as np

from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.cases.failures import Broken
from rnnspec.diagnosis.faulty_caches import FromReturnedStates, from_near_miss, from_returned_states, states_of
from rnnspec.diagnosis.verdicts import judge
from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.recognition.candidates import Fit, fit_of, near_misses_of, probe_case
from rnnspec.standard.variants import MEANINGLESS, Variant

HARMLESS = {"inputs-unchanged", "result-kept"}
"""A forward function may break these rules and still make a right cache."""
MOST_NEAR_MISSES = 3
LEAST_SPREAD = 0.03
"""States whose size varies less than this, as with zeros or signs, would hide a wrong slope."""


def _readings(backward: PythonSubject, forward: PythonSubject) -> Iterator[Variant]:
    """The ways to know what is in the cache."""
    trial, case = probe_case(backward, calls=8)
    if not np.abs(states_of(forward, case, trial.precision)).std(axis=0).mean() > LEAST_SPREAD:
        return
    for miss in islice(near_misses_of(forward), MOST_NEAR_MISSES):
        if not miss.after:  # That changes the result, and says nothing of the cache.
            yield from_near_miss(backward.variant, miss)
    if backward.variant.named("saved"):
        yield from_returned_states(backward.variant, forward)


def _may_blame(reading: Variant) -> bool:
    """A layer's states do not show what each step was given, and a slip there looks like one on the way back."""
    return not (reading.is_layer and isinstance(reading, FromReturnedStates))


def _on_its_own_cache(backward: PythonSubject, settings: Settings, result: Result, imports: list[str]) -> Result | None:
    """A pass, or a failure whose cause is confirmed. Any other failure may come of a cache that was misread."""
    assert backward.forward
    fitting, blamable = [], []
    for reading in _readings(backward, backward.forward):
        subject = copy(backward)
        subject.variant = reading
        with suppress(*MEANINGLESS):
            if fit_of(subject) == Fit.RIGHT:
                fitting.append(subject)
            elif _may_blame(reading):
                blamable.append(subject)
    for subject in fitting or blamable:
        with suppress(*MEANINGLESS):
            found = judge(subject, settings, result.target, imports)
            if found.verdict == "pass" or (found.verdict == "fail" and found.diagnosis):
                name = backward.forward.symbol
                return found.flagged(f"Judged from the cache that {name} makes, so that its fault does not count here.")
    return None


def _on_other_rules(
    backward: PythonSubject, settings: Settings, result: Result, imports: list[str], spoiled: set[str]
) -> Result | None:
    """The forward function is right but for the rules that are `spoiled`, as when it overflows."""
    assert backward.forward
    rules = tuple(rule for rule in settings.rules or backward.variant.rules if rule not in spoiled)
    found = judge(backward, replace(settings, rules=rules), result.target, imports)
    if found.verdict == "pass":
        uncovered = f"{', '.join(sorted(spoiled))}, where {backward.forward.symbol} is wrong"
        return replace(found, uncovered=(*found.uncovered, uncovered))
    return found if found.verdict == "fail" and fit_of(backward) != Fit.RIGHT else None


def apart_from_forward(backward: PythonSubject, settings: Settings, result: Result, imports: list[str]) -> Result:
    """`result` is the backward pass's failure. It stands if the forward function is right."""
    assert backward.forward
    forward = backward.forward
    before = judge(forward, replace(settings, profile="default", rules=None), result.target, [])
    spoiled = {rule.id for rule in before.broken} - HARMLESS
    if not spoiled:
        return result
    found = None
    with suppress(Broken):  # The forward function gives no result.
        if "formula" not in spoiled:
            found = _on_other_rules(backward, settings, result, imports, spoiled)
        elif before.verdict == "fail":
            found = _on_its_own_cache(backward, settings, result, imports)
    message = f"It cannot be judged until {forward.symbol}, which makes its cache, is right. {before.diagnosis or ''}"
    error = Result(result.target, result.symbol, result.variant, "error", message=message.strip(), cell=result.cell)
    return found or error
