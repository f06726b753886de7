"""Finds the binding of a backward pass that has no known signature, from that of its forward function."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from rnnspec.arithmetic.balls import Ball
from rnnspec.calling.bindings import Binding, Family
from rnnspec.calling.cells import step_variant
from rnnspec.calling.containers import to_array
from rnnspec.calling.layouts import FromForward, Layout, OnlyUnit
from rnnspec.calling.places import FROM_FORWARD, RESULT, Place
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.signatures import parameter_names
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import LOSSLESS, UPSTREAM
from rnnspec.diagnosis.near_misses import Tag
from rnnspec.loading.errors import exception_text
from rnnspec.recognition import extras, outputs, schemes
from rnnspec.recognition.candidates import Candidate, Doubt, Unrecognised, near_misses_of, probe_case
from rnnspec.standard.cells import gradient_of
from rnnspec.standard.variants import Variant, variant

GRADIENT = re.compile(r"d(?!ata)|g($|_|h|c)|.*(grad|upstream)", re.I)
GRADIENT_MARK = re.compile(r"^(grad|d|g)_?|_grad$")
A_CACHE = re.compile(r".*(cache|saved|memo(?!ry)|ctx|stash|tape)", re.I)
OLD_STATE = re.compile(r".*(prev|old|init|0$)", re.I)
# Not `a` or `z`, which may be the sum before tanh.
NEW_STATE = re.compile(r"(?!.*(pre|raw))(h|.*(state|hidden))", re.I)
MEMORY = re.compile(r"(next_?|new_?|prev_?|old_?)?c($|_|\d|[nstT]$|next|prev)|.*(_c$|cell|memory)")
CACHE = FromForward(FROM_FORWARD.at(-1))


def backward_variant(forward: PythonSubject) -> str | None:
    names = {step_variant(forward.binding.cell): "cell-backward", "layer": "layer-backward"}
    return names.get(forward.variant.name) if forward.variant.cell.has_gradients else None


def _for_its_state(name: str, choices: list[Layout]) -> Layout:
    """`choices` has one for each state, in order. A name such as `c_next` stands for a later one than the first."""
    return choices[1] if MEMORY.match(name) and len(choices) > 1 else choices[0]


def _arguments_again(names: list[str], forward: PythonSubject) -> dict[str, Layout]:
    """What the forward function got. Beside a name such as `h_prev`, its own `h` is left for the new state."""
    given = dict(forward.binding.takes)
    states = set(forward.variant.named("state", "memory"))
    owners = {layout: own for own, layout in given.items() if states & set(layout.arrays)}
    choices = sorted(owners, key=lambda layout: layout.arrays[0] not in forward.variant.named("state"))
    for name in names:
        if choices and OLD_STATE.match(name) and name not in given and not GRADIENT.match(name):
            state = _for_its_state(name, choices)
            if not OLD_STATE.match(owners[state]) or owners[state] not in names:
                given.pop(owners[state], None)
            given[name] = state
    return given


def _upstreams(forward: PythonSubject, spec: Variant) -> list[Layout]:
    """Each is laid out as its output was returned. A backward pass's have no axis for layers and directions."""

    def of_one_unit(node: Layout) -> Layout | None:
        return node.of if isinstance(node, OnlyUnit) else None

    found = []
    for upstream in spec.named("upstream"):
        for layout in forward.binding.outputs.values():
            if layout.gradient.arrays == (upstream,):
                is_stacked = forward.variant.operand(layout.arrays[0]).shape[0] == "LR" and not layout.has(OnlyUnit)
                gradient = layout.gradient.rewritten(of_one_unit)
                found.append(schemes.as_row(gradient) if is_stacked else gradient)
    return found


def _takes(names: list[str], forward: PythonSubject, spec: Variant) -> dict[str, Layout]:
    """Each parameter gets what the forward function got, what that returned, or an upstream gradient."""
    given, upstreams = _arguments_again(names, forward), _upstreams(forward, spec)
    order = forward.variant.named("output")
    returned = sorted(forward.binding.outputs.items(), key=lambda output: order.index(output[1].arrays[0]))
    new_states: list[Layout] = [FromForward(place.whole.under(FROM_FORWARD)) for place, _ in returned]
    takes: dict[str, Layout] = {}
    for name in names:
        if name in given:
            meaning = given[name]
        elif A_CACHE.match(name):
            meaning = CACHE
        elif GRADIENT.match(name):
            meaning = _for_its_state(GRADIENT_MARK.sub("", name), upstreams)
            if meaning in takes.values():
                meaning = next((each for each in upstreams if each not in takes.values()), meaning)
        elif NEW_STATE.match(name) or (MEMORY.match(name) and len(new_states) > 1 and not spec.has_steps):
            meaning = _for_its_state(name, new_states)
        else:
            raise Unrecognised(
                f"Its parameter {name} is not one of {forward.symbol}'s, a gradient, a state or a cache."
            )
        if meaning in takes.values():
            raise Unrecognised(f"Its parameter {name} looks like another of them, and the standard has only one such.")
        takes[name] = meaning
    return takes


def _values_in(result: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    """The items of a result, with any tuple or dict of gradients among them taken apart."""
    if isinstance(result, dict) and all(isinstance(key, str) for key in result):
        keys: Any = result
    elif isinstance(result, tuple) or (isinstance(result, list) and place == RESULT):
        keys = range(len(result))
    else:
        yield place, result
        return
    for key in keys:
        yield from _values_in(result[key], place.at(key))


def _gradient_layouts(forward: PythonSubject, balls: Mapping[str, Ball]) -> dict[Layout, str]:
    """A gradient is laid out as its array was given. Each comes with the forward function's name for that array."""
    found = {}
    for own, whole in forward.binding.entries():
        for _, layout in whole.leaves(Place(own)):
            if layout.arrays and all(gradient_of(name) in balls for name in layout.arrays):
                found[layout.gradient] = own
    return found


def _gives(forward: PythonSubject, result: Any, balls: Mapping[str, Ball]) -> list[dict[Place, Layout]]:
    """The ways to read everything in the result as a gradient."""
    layouts = _gradient_layouts(forward, balls)
    mids = {name: ball.mid[0] for name, ball in balls.items()}
    try:
        arrays = {place: to_array(value) for place, value in _values_in(result, RESULT)}
    except outputs.NOT_AN_ARRAY:
        return []

    def matches_at(place: Place, order: list[Layout]) -> list[outputs.Match]:
        """A key such as `dW_f` says whose gradient it is."""
        fitting = [layout for layout in order if layout.apply(mids).shape == arrays[place].shape]
        spellings = {spelling for key in place.words[-1:] for spelling in (key, GRADIENT_MARK.sub("", key))}
        named = [layout for layout in fitting if layouts[layout] in spellings]
        return [outputs.Match(place, layout, arrays[place]) for layout in named or fitting]

    found = []
    # For one row, the state's gradient has the shape of a bias's.
    for order in (list(layouts), list(reversed(layouts))):
        chosen = outputs.one_each([match for place in arrays for match in matches_at(place, order)], balls)
        if len(chosen) == len(arrays) and _is_enough(list(chosen.values()), list(layouts), forward):
            gives = {place: chosen[place] for place in arrays}
            if gives not in found:
                found.append(gives)
    return found


def _is_enough(returned: list[Layout], every: list[Layout], forward: PythonSubject) -> bool:
    """It must return the recurrent weights' gradient, and every gate's share of each gradient that it returns."""
    names = {name for layout in returned for name in layout.arrays}
    recurrent = set(map(gradient_of, forward.variant.named("recurrent") or forward.variant.named("weights")))
    return recurrent <= names and all(layout in returned for layout in every if names & set(layout.arrays))


def _unsummed(forward: PythonSubject, result: Any, balls: Mapping[str, Ball]) -> str | None:
    """Says so if a bias's gradient is returned only with a row for each example. On one example, that looks right."""
    biases = [balls[name].mid[0] for name in map(gradient_of, forward.variant.named("bias")) if name in balls]
    try:
        arrays = {place: to_array(value) for place, value in _values_in(result, RESULT)}
    except outputs.NOT_AN_ARRAY:
        return None
    if forward.binding.single or any(extras.is_among(array, biases) for array in arrays.values()):
        return None
    for place, array in arrays.items():
        if any(extras.is_among(array.sum(axis), biases) for axis in range(array.ndim)):
            return f"{place} is the bias's gradient for each example, and not their sum over the batch."
    return None


def _doubt(subject: PythonSubject) -> str | None:
    """Why it cannot be judged: training code often clips, truncates or averages its gradients on purpose."""
    trial, case = probe_case(subject, calls=8)
    if trial.attempt(case):
        return _doubt_about_fault(subject)
    maker = CaseMaker(subject, trial.precision, 0)
    if trial.attempt(maker.case(UPSTREAM[-1:], 4)) or trial.attempt(maker.case([LOSSLESS], 1, {"T": 130})):
        return "it is right only for small gradients or short sequences. It may clip or truncate on purpose."
    return None


def _doubt_about_fault(subject: PythonSubject) -> str | None:
    misses = list(near_misses_of(subject))
    if not misses:
        return "it returns the right shapes, but no known formula's values."
    # What was taken for the state by its name may be the sum before tanh.
    has_guessed_state = any(not A_CACHE.match(name) for name in subject.binding.from_forward)
    doubtful = {Tag.AVERAGES, Tag.SLOPE_OF_A_SUM} if has_guessed_state else {Tag.AVERAGES}
    meant = misses[:1] if misses[0].could_be_meant else [miss for miss in misses if doubtful.intersection(miss.tags)]
    return f"it is right but for this, which may be meant: {meant[0].cause}" if meant else None


def following(binding: Binding, forward: PythonSubject) -> Binding:
    """A backward pass has its forward function's container and conventions."""
    like = forward.binding
    conventions = {name: getattr(forward.options, name) for name in forward.variant.cell.keywords}
    return replace(binding, options={**like.options, **conventions}, container=like.container, dtype=like.dtype)


def is_laid_out_like(binding: Binding, forward: PythonSubject) -> bool:
    """It has each weight's gradient as the forward function takes that weight. Shapes do not show the gates' order."""
    weights = set(map(gradient_of, forward.variant.named("weights", "recurrent")))
    taken = {
        leaf.gradient for own, whole in forward.binding.entries() for _, leaf in whole.leaves(Place(own)) if leaf.arrays
    }
    return all(layout in taken for layout in binding.outputs.values() if weights & set(layout.arrays))


def probe(candidate: Candidate, forward: PythonSubject) -> PythonSubject:
    name = backward_variant(forward)
    assert name
    takes = _takes(parameter_names(candidate.code)[1], forward, variant(name, forward.binding.cell))
    if candidate.settings.variant not in (None, name):
        raise Unrecognised(f"Its forward function makes it {name}, not {candidate.settings.variant}.")
    binding = following(Binding(name, Family.PROBED, takes, single=forward.binding.single), forward)
    subject = candidate.bind(binding, forward)
    trial, case = probe_case(subject)
    saved = trial.saved(case)
    called = f"Called as {binding.describe_call(candidate.symbol)},"
    try:
        _, _, result = next(trial.calls(case, saved))
    except Broken as broken:
        raise Unrecognised(f"{called} it fails. {broken.message or exception_text(broken.error or broken)}") from None
    balls = subject.variant.expected(case, trial.precision, saved)
    doubts = []
    for gives in _gives(forward, result and result[0], balls):
        found = candidate.bind(replace(binding, gives=gives), forward)
        if not (doubt := _doubt(found)):
            return found
        doubts.append(doubt)
    if unsummed := _unsummed(forward, result and result[0], balls):
        raise Doubt(f"{called} {unsummed}")
    doubts.append(f"it does not return gradients in the shapes of {forward.symbol}'s arrays.")
    raise Unrecognised(f"{called} {doubts[0]}")
