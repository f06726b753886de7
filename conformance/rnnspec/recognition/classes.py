"""Recognises classes: as torch.nn's layers, by their attributes' names and shapes, or else by probing."""

from dataclasses import replace
from functools import partial
from types import MethodType
from typing import Any

from rnnspec.calling import conventions
from rnnspec.calling.bindings import Binding, Family
from rnnspec.calling.layouts import Layout, Shape
from rnnspec.calling.places import Place
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.signatures import is_module, method_of, parameter_names
from rnnspec.calling.subjects import Subject
from rnnspec.calling.torch_modules import TorchCell, TorchLayer, torch_cell
from rnnspec.loading.errors import Unloadable, exception_text, missing_package
from rnnspec.loading.heartbeat import JUDGING
from rnnspec.recognition import probing, schemes, slots
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, is_near_miss
from rnnspec.recognition.probing import EntryPoint
from rnnspec.recognition.slots import Slot, Where
from rnnspec.standard.case import SIZES
from rnnspec.standard.variants import variant

Shapes = dict[Place, Shape]


def subject(candidate: Candidate) -> Subject:
    like = candidate.like
    if not like or not like.method:
        return _found(candidate)
    attributes = next((shapes for built, shapes in _instances(candidate) if built == like.built), {})
    method = method_of(candidate.code, like.method)
    if like.sets and like.sets.keys() <= attributes.keys() and method is not candidate.code:
        names = [name for name in parameter_names(method)[0] if name != "self"]
        return _with_its_options(candidate.under_signature([like.with_names(names)]))
    # A class may name its attributes as it likes. Those that stand for the solution's are still held to its layout.
    found = _found(replace(candidate, like=None))
    if not isinstance(found, PythonSubject):
        return found
    own = found.binding
    sets = {place: _solution_s_layout(layout, own, like) for place, layout in own.sets.items()}
    if (sets, like.options) == (own.sets, own.options):
        return found
    return candidate.bind(replace(own, sets=sets, options=like.options))


def _solution_s_layout(layout: Layout, own: Binding, like: Binding) -> Layout:
    """Of the same arrays, if the solution holds them in one attribute of the same shape."""
    parameters = set(variant(own.variant, own.cell).named("weights", "recurrent", "bias"))
    blanks = schemes.blanks_for(replace(own, single=False))
    if not parameters.intersection(layout.arrays):
        return layout
    same_arrays = [each for each in like.sets.values() if set(each.arrays) == set(layout.arrays)]
    alike = [each for each in same_arrays if each.apply(blanks).shape == layout.apply(blanks).shape]
    return alike[0] if len(alike) == 1 else layout


def _with_its_options(found: Subject) -> Subject:
    if isinstance(found, PythonSubject) and found.binding.family is Family.TORCH and is_module(found.target):
        return TorchCell(found)
    return found


def _found(candidate: Candidate) -> Subject:
    code, is_whole = candidate.code, candidate.only in (None, "forward")
    if is_whole and candidate.settings.variant in (None, "layer") and (cell := torch_cell(code, candidate.heartbeat)):
        return TorchLayer(candidate.symbol, code, cell, candidate.heartbeat)
    instances, entries = _instances(candidate), []
    for method, function in slots.methods(code, candidate.methods, candidate.only):
        if known := _as_a_function(candidate, method, function):
            return known
        entry = probing.entry_point(function)
        for built, attributes in instances:
            settled = replace(entry.settled, method=method, built=built)
            if not candidate.only and (known := _by_attributes(candidate, settled, function, attributes)):
                return known
            entries.append(EntryPoint(settled, [*entry.slots, *(_slot(*each) for each in attributes.items())]))
        if not instances:
            given, built = slots.of_call(MethodType(code.__init__, code), Where.CONSTRUCTOR)
            entries.append(EntryPoint(replace(entry.settled, method=method, built=built), [*entry.slots, *given]))
    return probing.probe(candidate, entries)


def _as_a_function(candidate: Candidate, method: str, function: Any) -> Subject | None:
    """A class may only hold a function that has a known signature."""
    if parameter_names(candidate.code)[1]:
        return None
    names, required = parameter_names(function)
    rows = candidate.allowed(conventions.by_parameters(method, required, names))
    bindings = [replace(row.binding.with_names(names), method=method) for row in rows if not row.binding.from_forward]
    return candidate.under_signature(bindings) if bindings else None


def _instances(candidate: Candidate) -> list[tuple[dict[str, Layout], Shapes]]:
    """Each way to build it from sizes, with the arrays that it then holds."""
    found = []
    for built in slots.constructions(candidate.code):
        sizes = {name: size.apply(SIZES) for name, size in built.items()}
        try:
            cell = candidate.heartbeat.enter(partial(candidate.code, **sizes), doing=JUDGING)
        except ModuleNotFoundError as error:
            raise Unloadable(missing_package(error)) from None
        except (NameError, NotImplementedError) as error:
            verdict = "fail" if isinstance(error, NameError) else "unfinished"
            raise Unloadable(f"It cannot be built. {exception_text(error)}", verdict) from None
        except Exception as error:
            if probing.is_certain(error):
                raise Unrecognised(f"It cannot be built. {exception_text(error)}") from None
            continue  # These were not the sizes that it takes.
        if attributes := slots.attributes(cell):
            found.append((built, attributes))
    if not found and not any(slots.methods(candidate.code, candidate.methods, candidate.only)):
        raise Unrecognised("It has no method such as forward or step.")
    return found


def _by_attributes(candidate: Candidate, settled: Binding, method: Any, attributes: Shapes) -> Subject | None:
    """A variant's own module is held to its layout. Others' attribute names are so common that shapes must fit."""
    names, required = parameter_names(method)
    owners = {place.words[0] for place in attributes}
    bindings = [
        replace(row.binding.with_names(names), built=settled.built, method=settled.method)
        for row in candidate.allowed(conventions.by_attributes(candidate.symbol, owners))
        if len(required) <= len(row.binding.takes) <= len(names) and row.binding.sets.keys() <= attributes.keys()
    ]
    if own := [binding for binding in bindings if binding.family is Family.SPEC]:
        return candidate.under_signature(own)
    fitting = [binding for binding in bindings if _has_these_shapes(binding, attributes)]
    if not fitting:
        return None
    fit, found = candidate.choose(fitting)
    found = _with_its_options(found)
    return found if fit >= Fit.FITS or (fit == Fit.RAISES and is_near_miss(found)) else None


def _has_these_shapes(binding: Binding, attributes: Shapes) -> bool:
    blanks = schemes.blanks_for(binding)
    return all(layout.apply(blanks).shape == attributes[place] for place, layout in binding.sets.items())


def _slot(place: Place, shape: Shape) -> Slot:
    """A weight or bias of the cell's own size must be used; a readout's, or a stored state, may be left alone."""
    kind = slots.kind_of(place.path)
    own_size = SIZES["O"] not in shape and any(length % SIZES["H"] == 0 for length in shape)
    # `forget_hidden` is named like a state, but no state is as tall as this.
    matrix = len(shape) == 2 and min(shape) > SIZES["N"]
    return Slot(place.path, place, "matrix" if matrix else kind, kind in ("matrix", "bias") and own_size, shape)
