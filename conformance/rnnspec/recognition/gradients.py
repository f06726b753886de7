"""Finds the binding of a backward pass that has no known signature, from that of its forward function."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rnnspec.arithmetic.balls import Ball
from rnnspec.calling.autograd import renamed
from rnnspec.calling.bindings import Binding, parameter_names
from rnnspec.calling.conventions import BACKWARD, CACHE
from rnnspec.calling.python_subjects import PythonSubject, entries
from rnnspec.calling.subjects import compiled
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import LOSSLESS, UPSTREAM
from rnnspec.diagnosis.near_misses import Tag
from rnnspec.loading.errors import exception_text
from rnnspec.recognition import outputs
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, fit_of, near_misses_of, probe_case
from rnnspec.recognition.probing import PROBED

GRADIENT = re.compile(r"d(?!ata)|g($|_|h)|.*(grad|upstream)", re.I)
A_CACHE = re.compile(r".*(cache|saved|memo|ctx|stash|tape)", re.I)
OLD_STATE = re.compile(r".*(prev|old|init|0$)", re.I)
# Not `a` or `z`, which may be the sum before tanh.
NEW_STATE = re.compile(r"(?!.*(pre|raw))(h|.*(state|hidden))", re.I)


def _takes(names: list[str], forward: PythonSubject) -> dict[str, str]:
    """Each parameter gets what the forward function got, what that returned, or the upstream gradient."""
    (place, layout), given = next(iter(forward.binding.gives.items())), dict(forward.binding.takes)
    state, output = next(iter(forward.variant.named("state"))), forward.output_of(str(layout))
    for own in [own for own in given if state in compiled(given[own]).co_names]:
        if old := next(filter(OLD_STATE.match, (name for name in names if name == own or name not in given)), None):
            given[old] = given.pop(own)
    meanings = {
        A_CACHE: CACHE,
        GRADIENT: renamed(str(layout), output, f"grad_{output}"),
        NEW_STATE: place.replace("result", "from_forward").removesuffix("[1:]"),
    }
    takes: dict[str, str] = {}
    for name in names:
        if not (meaning := given.get(name) or next((meanings[each] for each in meanings if each.match(name)), None)):
            raise Unrecognised(
                f"Its parameter {name} is not one of {forward.symbol}'s, a gradient, a state or a cache."
            )
        if meaning in takes.values():
            raise Unrecognised(f"Its parameter {name} looks like another of them, and the standard has only one such.")
        takes[name] = meaning
    return takes


def _gives(subject: PythonSubject, result: Any, balls: Mapping[str, Ball]) -> list[outputs.Places]:
    """A gradient is laid out as its operand was given. Everything in the result must be one."""
    assert subject.forward
    layouts: dict[str, str] = {}
    for _, layout in (each for given in subject.forward.layouts.items() for each in entries(*given)):
        operands = [name for name in compiled(layout).co_names if f"grad_{name}" in balls]
        layouts |= {f"grad_{name}": renamed(layout, name, f"grad_{name}") for name in operands if not operands[1:]}
    keys = result if isinstance(result, dict) else range(len(result)) if isinstance(result, tuple | list) else ()
    values, found = {f"result[{key!r}]": result[key] for key in keys}, []
    # For one row, the state's gradient has the shape of a bias's.
    for order in (layouts, dict(reversed(layouts.items()))):
        gives = outputs.each_of(values, order, balls)
        if gives and gives not in found and layouts.get("grad_weight_hh") in gives.values():
            found.append(gives)
    return found


def _doubt(subject: PythonSubject) -> str | None:
    """Why it cannot be judged: training code often clips, truncates or averages its gradients on purpose."""
    trial, case = probe_case(subject, calls=8)
    if trial.attempt(case):
        if not (misses := list(near_misses_of(subject))):
            return "it returns the right shapes, but no known formula's values."
        # What was taken for the state by its name may be the sum before tanh.
        guessed = any(not A_CACHE.match(name) for name in subject.binding.from_forward)
        meant = (
            miss.cause for miss in misses if Tag.AVERAGES in miss.tags or (guessed and Tag.SLOPE_OF_A_SUM in miss.tags)
        )
        cause = misses[0].cause if misses[0].could_be_meant else next(meant, None)
        return cause and f"it is right but for this, which may be meant: {cause}"
    source = CaseMaker(subject, trial.precision, 0)
    if trial.attempt(source.case(UPSTREAM[-1:], 4)) or trial.attempt(source.case([LOSSLESS], 1, {"T": 130})):
        return "it is right only for small gradients or short sequences. It may clip or truncate on purpose."
    return None


def _in_columns(forward: PythonSubject) -> PythonSubject:
    def turned(layout: str) -> str:
        sequence = r"\1.swapaxes(1, 2)" if forward.variant.name == "layer" else r"\1.T"
        layout = re.sub(r"row\(([xy])\)", sequence, layout)
        return re.sub(r"\bbias_\w+", r"\g<0>[:, None]", re.sub(r"row\((\w+)\)", r"\1.T", layout))

    takes = {name: turned(layout) for name, layout in forward.binding.takes.items()}
    gives = {place: turned(str(layout)) for place, layout in forward.binding.gives.items()}
    binding = replace(forward.binding, takes=takes, gives=gives)
    return PythonSubject(forward.symbol, forward.target, binding, forward.heartbeat, forward.demanded)


def probe(candidate: Candidate, forward: PythonSubject) -> PythonSubject:
    """A forward function that takes vectors often takes columns too, and its backward pass only those."""
    try:
        return _following(candidate, forward)
    except Unrecognised:
        vectors = any("row(" in layout for layout in forward.layouts.values())
        if vectors and fit_of(columns := _in_columns(forward)) == Fit.RIGHT:
            return _following(candidate, columns)
        raise


def _following(candidate: Candidate, forward: PythonSubject) -> PythonSubject:
    name = BACKWARD[forward.variant.name]
    takes = _takes(parameter_names(candidate.code)[1], forward)
    if candidate.settings.variant not in (None, name):
        raise Unrecognised(f"Its forward function makes it {name}, not {candidate.settings.variant}.")
    like = forward.binding
    binding = Binding(name, PROBED, takes, {}, single=like.single, container=like.container, dtype=like.dtype)
    subject = candidate.bind(binding, forward)
    trial, case = probe_case(subject)
    called = f"Called as {subject.description.partition(' -> ')[0]},"
    try:
        result = next(trial.calls(case, saved := trial.saved(case)))[2]
    except Broken as broken:
        raise Unrecognised(f"{called} it fails. {broken.message or exception_text(broken.error or broken)}") from None
    balls = subject.variant.expected(case, trial.precision, saved)
    doubts = []
    for gives in _gives(subject, result and result[0], balls):
        found = candidate.bind(replace(binding, gives=gives), forward)
        if not (doubt := _doubt(found)):
            return found
        doubts.append(doubt)
    doubts.append(f"it does not return gradients in the shapes of {forward.symbol}'s arrays.")
    raise Unrecognised(f"{called} {doubts[0]}")
