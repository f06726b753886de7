"""Recognises functions: by their parameters' names, by their own name, or else by probing."""

from dataclasses import replace

from rnnspec.calling import conventions
from rnnspec.calling.bindings import Binding, parameter_names
from rnnspec.calling.layers import FULL_FORM
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.subjects import Subject
from rnnspec.diagnosis.evidence import gather
from rnnspec.diagnosis.near_misses import Tag
from rnnspec.recognition import full_form, gradients, probing, slots
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, fit_of, near_misses_of, probe_case
from rnnspec.recognition.names import contradiction


def subjects(candidate: Candidate, named: bool) -> list[Subject]:
    names, required = parameter_names(candidate.code)
    asked = candidate.settings.variant
    if names[:2] == FULL_FORM and asked in (None, "layer"):
        return full_form.layers(candidate, names)
    by_parameters = conventions.by_parameters(candidate.symbol, required, names)
    if rows := [row for row in candidate.allowed(by_parameters) if _has_its_forward(candidate, row.binding)]:
        subject = held(candidate, *(row.binding for row in rows))
        is_fixed = asked or rows[0].name == candidate.symbol
        return [_with_hint(candidate, subject if is_fixed else _under_another_name(candidate, subject))]
    if guessed := _by_name(candidate, names, required):
        return [guessed]
    if named and asked:
        signature = conventions.signature_of(asked).binding
        if len(required) <= len(signature.takes) <= (len(names) or len(signature.takes)):
            return [held(candidate, signature)]
    if by_parameters and not candidate.allowed(by_parameters):
        raise Unrecognised(f"It has the signature of {by_parameters[0].binding.variant}, not of {asked}.")
    if conventions.forward_names(candidate.symbol):
        return [gradients.probe(candidate, _required_forward(candidate))]
    return [probing.probe(candidate, [_way(candidate)])]


def _way(candidate: Candidate) -> probing.Approach:
    found, sizes = slots.of_call(candidate.code, "takes")
    return probing.settled(candidate.code, sizes, found), found


def _has_its_forward(candidate: Candidate, binding: Binding) -> bool:
    """A forward function of another family may have another layout, which its backward pass then follows."""
    if not binding.from_forward:
        return True
    forward = _forward(candidate, binding.variant)
    return forward is not None and (
        forward.binding.family == binding.family or fit_of(held(candidate, binding)) >= Fit.FITS
    )


def _under_another_name(candidate: Candidate, subject: Subject) -> Subject:
    """A signature's parameters fix its layout. Only with its name do they fix its activation and rounding too."""
    miss = next(near_misses_of(subject), None) if fit_of(subject) == Fit.FITS and not candidate.heartbeat.dead else None
    if (
        miss
        and miss.rule in ("four-decimals", "no-rounding")
        and (other := probing.exactly(candidate, _way(candidate)))
    ):
        return candidate.fitted(other)[1]
    if miss and (Tag.ANOTHER_ACTIVATION in miss.tags or miss.rule == "linear-state"):
        raise probing.ambiguous(subject, miss)
    return subject


def _with_hint(candidate: Candidate, subject: Subject) -> Subject:
    """Code that has a convention's names and another layout fails, and should be told which layout it has."""
    unfit = isinstance(subject, PythonSubject) and not subject.forward and fit_of(subject) < Fit.FITS
    if unfit and (other := probing.exactly(candidate, _way(candidate))):
        subject.notes += (
            f"Its parameters' names hold it to this binding. Under other names it would be judged as: "
            f"{other.describe(candidate.symbol)}",
        )
    return subject


def held(candidate: Candidate, *bindings: Binding) -> Subject:
    own = [binding.with_names(parameter_names(candidate.code)[0]) for binding in bindings]
    if not own[0].from_forward and not (
        own[0].family == probing.PROBED and conventions.forward_names(candidate.symbol)
    ):
        return candidate.held_to(own)
    forward = _required_forward(candidate, own[0].variant)
    return candidate.bind(replace(own[0], container=forward.binding.container, dtype=forward.binding.dtype), forward)


def _by_name(candidate: Candidate, names: list[str], required: list[str]) -> Subject | None:
    """A name alone fixes nothing, so its row is only a good guess, unless there is nothing else to go by."""
    bindings = [row.binding for row in candidate.allowed(conventions.by_name(candidate.symbol, required, names))]
    for binding in [binding for binding in bindings if binding.from_forward]:
        if (forward := _forward(candidate, binding.variant)) and forward.binding.family == binding.family:
            subject = held(candidate, binding)
            return None if fit_of(subject) == Fit.WRONG_SHAPE else subject
    plain = [binding.with_names(names) for binding in bindings if not binding.from_forward]
    fit, found = candidate.choose(plain) if plain else (Fit.RAISES, None)
    if isinstance(found, PythonSubject) and fit == Fit.RIGHT and not contradiction(found.binding):
        return found
    return found if fit == Fit.FITS and (not names or not _gives_values(found)) else None


def _gives_values(subject: Subject | None) -> bool:
    """A stub does not, nor does code that no way of calling would get past."""
    assert subject
    trial, case = probe_case(subject)
    return not subject.heartbeat.dead and bool(gather(trial, [case]))


def _required_forward(candidate: Candidate, backward: str | None = None) -> PythonSubject:
    if forward := _forward(candidate, backward):
        return forward
    name = next(iter(conventions.forward_names(candidate.symbol)), "the same, with forward for backward")
    raise Unrecognised(f"This backward pass needs a function {name} beside it that returns every plain tanh state.")


def _forward(candidate: Candidate, backward: str | None) -> PythonSubject | None:
    """The function that makes a backward pass's cache. Its readout is no part of that, and is not judged here."""
    name = next((each for each in conventions.forward_names(candidate.symbol) if callable(candidate.sibling(each))), "")
    if not name or isinstance(code := candidate.sibling(name), type):
        return None
    forward = Candidate(name, code, replace(candidate.settings, variant=None), candidate.heartbeat)
    try:
        found = subjects(forward, named=False)[0]
    except Unrecognised:
        return None
    own = conventions.BACKWARD.get(found.variant.name)
    if not isinstance(found, PythonSubject) or found.options.cell != "rnn" or not own or backward not in (None, own):
        return None
    state = found.variant.named("output")[0]
    gives = {place: each for place, each in found.binding.gives.items() if each and found.output_of(each) == state}
    return forward.bind(replace(found.binding, gives=gives)) if gives else None
