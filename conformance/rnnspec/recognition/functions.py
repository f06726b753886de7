"""Recognises functions: by their parameters' names, by their own name, or else by probing."""

from dataclasses import replace

from rnnspec.calling import conventions
from rnnspec.calling.bindings import Binding, Family
from rnnspec.calling.layers import FULL_FORM
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.roles import contradiction
from rnnspec.calling.signatures import is_autograd_function, parameter_names
from rnnspec.calling.subjects import Subject
from rnnspec.diagnosis.evidence import gather
from rnnspec.diagnosis.near_misses import Tag
from rnnspec.recognition import full_form, gradients, probing, schemes
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, fit_of, near_misses_of, probe_case


def subjects(candidate: Candidate, named: bool) -> list[Subject]:
    names, required = parameter_names(candidate.code)
    asked = candidate.settings.variant
    if names[:2] == FULL_FORM and asked in (None, "layer"):
        return full_form.layers(candidate, names)
    by_parameters = conventions.by_parameters(candidate.symbol, required, names)
    if rows := [row for row in candidate.allowed(by_parameters) if _has_its_forward(candidate, row.binding)]:
        subject = under_convention(candidate, *(row.binding for row in rows))
        is_fixed = asked or any(row.name == candidate.symbol for row in rows)
        return [_with_hint(candidate, subject if is_fixed else _under_another_name(candidate, subject))]
    if guessed := _by_name(candidate, names, required):
        return [guessed]
    signatures = [each for each in conventions.signatures() if conventions.can_take(each, required, names)]
    if named and (of_that_variant := [each for each in signatures if each.variant == asked]):
        return [under_convention(candidate, *of_that_variant)]
    if by_parameters and not candidate.allowed(by_parameters):
        raise Unrecognised(f"It has the signature of {by_parameters[0].binding.variant}, not of {asked}.")
    own = [each.with_names(names) for each in signatures if conventions.is_own(each) and asked in (None, each.variant)]
    return [_unknown(candidate, own)]


def _unknown(candidate: Candidate, own: list[Binding]) -> Subject:
    """`own` are the signatures of the user's own cell. Code may follow the order of one under other names."""
    in_order = [(binding, *candidate.fitted(binding)) for binding in own]
    for binding, fit, subject in in_order:
        if fit == Fit.RIGHT and not contradiction(binding):
            return subject
    shaped = [subject for _, fit, subject in in_order if fit == Fit.FITS]
    # Probing can tell a fault from another layout only in a cell that it has schemes for.
    if near := _near_miss([each for each in shaped if not schemes.has_the_usual_parameters(each.variant.cell)]):
        return near
    try:
        if _is_named_as_backward(candidate):
            return gradients.probe(candidate, _required_forward(candidate))
        return probing.probe(candidate, [probing.entry_point(candidate.code)])
    except Unrecognised:
        if near := _near_miss(shaped):
            return near
        raise


def _near_miss(subjects: list[Subject]) -> Subject | None:
    for subject in subjects:
        if miss := next(near_misses_of(subject), None):
            if miss.could_be_meant:
                raise probing.ambiguous(subject, miss)
            return subject
    return None


def _is_named_as_backward(candidate: Candidate) -> bool:
    return bool(conventions.forward_names(candidate.symbol)) and not is_autograd_function(candidate.code)


def _has_its_forward(candidate: Candidate, binding: Binding) -> bool:
    """A forward function of another family may have another layout, which its backward pass then follows."""
    if not binding.from_forward:
        return True
    forward = _forward(candidate, binding.variant, binding.cell)
    if not forward:
        return False
    if forward.binding.family is binding.family:
        return True
    if not gradients.is_laid_out_like(binding, forward) and _follows(candidate, forward):
        return False
    return fit_of(under_convention(candidate, binding)) >= Fit.FITS


def _follows(candidate: Candidate, forward: PythonSubject) -> bool:
    try:
        gradients.probe(candidate, forward)
    except Unrecognised:
        return False
    return True


def _under_another_name(candidate: Candidate, subject: Subject) -> Subject:
    """A signature's parameters fix its layout. Only with its name do they fix its activation and rounding too."""
    miss = next(near_misses_of(subject), None) if fit_of(subject) == Fit.FITS and not candidate.heartbeat.dead else None
    differs_in_rounding = miss and miss.rule in ("four-decimals", "no-rounding")
    if differs_in_rounding and (other := probing.exactly(candidate)):
        return candidate.fitted(other)[1]
    if miss and (Tag.ANOTHER_ACTIVATION in miss.tags or miss.rule == "linear-state"):
        raise probing.ambiguous(subject, miss)
    return subject


def _with_hint(candidate: Candidate, subject: Subject) -> Subject:
    """Code that has a convention's names and another layout fails, and should be told which layout it has."""
    unfit = isinstance(subject, PythonSubject) and not subject.forward and fit_of(subject) < Fit.FITS
    if unfit and (other := probing.exactly(candidate)):
        subject.notes += (
            f"Its parameters' names hold it to this binding. Under other names it would be judged as: "
            f"{other.describe(candidate.symbol)}",
        )
    return subject


def under_convention(candidate: Candidate, *bindings: Binding) -> Subject:
    """The subject that is held to one of these bindings, whatever it returns."""
    own = [binding.with_names(parameter_names(candidate.code)[0]) for binding in bindings]
    first = own[0]
    follows_forward = first.from_forward or (first.family is Family.PROBED and _is_named_as_backward(candidate))
    if not follows_forward:
        return candidate.under_signature(own)
    forward = _required_forward(candidate, first.variant, first.cell)
    return candidate.bind(gradients.following(first, forward), forward)


def _by_name(candidate: Candidate, names: list[str], required: list[str]) -> Subject | None:
    """A name alone fixes nothing, so its row is only a good guess, unless there is nothing else to go by."""
    bindings = [row.binding for row in candidate.allowed(conventions.by_name(candidate.symbol, required, names))]
    for binding in [binding for binding in bindings if binding.from_forward]:
        forward = _forward(candidate, binding.variant, binding.cell)
        if forward and forward.binding.family is binding.family:
            subject = under_convention(candidate, binding)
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


def _required_forward(candidate: Candidate, backward: str | None = None, cell: str | None = None) -> PythonSubject:
    if forward := _forward(candidate, backward, cell):
        return forward
    name = next(iter(conventions.forward_names(candidate.symbol)), "the same, with forward for backward")
    raise Unrecognised(
        f"This backward pass needs a function {name} beside it that returns every state of a known cell."
    )


def _forward(candidate: Candidate, backward: str | None, cell: str | None) -> PythonSubject | None:
    """The function that makes a backward pass's cache. Its readout is no part of that, and is not judged here."""
    name = next((each for each in conventions.forward_names(candidate.symbol) if callable(candidate.sibling(each))), "")
    if not name or isinstance(code := candidate.sibling(name), type):
        return None
    settings = replace(candidate.settings, variant=None)
    forward = Candidate(name, code, settings, candidate.heartbeat, is_last_resort=candidate.is_last_resort)
    try:
        found = subjects(forward, named=False)[0]
    except Unrecognised:
        return None
    if not isinstance(found, PythonSubject) or cell not in (None, found.binding.cell):
        return None
    own = gradients.backward_variant(found)
    if not own or backward not in (None, own):
        return None
    # The first state's final value is the last step of the sequence.
    first, *others = (operand.name for operand in found.variant.outputs(""))
    states = [first, *others[1:]] if found.variant.has_steps else [first, *others]
    gives = {place: layout for place, layout in found.binding.outputs.items() if layout.arrays[0] in states}
    return forward.bind(replace(found.binding, gives=gives)) if first in found.abilities.outputs else None
