"""Recognises Keras cells. Keras fixes how one is called, so only its weights have to be found."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from rnnspec.calling import conventions
from rnnspec.calling.bindings import Binding, Family, Gives
from rnnspec.calling.containers import to_array
from rnnspec.calling.layouts import Layout, Named, Shape
from rnnspec.calling.places import CELL, RESULT, Place
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.signatures import is_keras_layer, parameter_names
from rnnspec.calling.subjects import Subject
from rnnspec.loading.errors import exception_text
from rnnspec.recognition import probing, schemes, slots
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, fit_of, near_misses_of, result_of
from rnnspec.recognition.holders import Holder
from rnnspec.recognition.probing import UNDECIDED, EntryPoint
from rnnspec.recognition.slots import Slot, Where
from rnnspec.standard.case import SIZES

OUTPUT, NEW_STATES = RESULT.at(0), RESULT.at(1)
Weights = dict[Place, Shape]


def _state_shapes(cell: Any) -> list[Shape]:
    sizes = cell.state_size if isinstance(cell.state_size, list | tuple) else [cell.state_size]
    return [(SIZES["N"], int(size)) for size in sizes]


def _called_once(code: type, sizes: dict[str, Any]) -> Any:
    cell = code(**sizes)
    states = tuple(np.zeros(shape, "float32") for shape in _state_shapes(cell))
    cell(np.zeros((SIZES["N"], SIZES["D"]), "float32"), states)
    return cell


def _instance(candidate: Candidate) -> tuple[dict[str, Layout], Any]:
    """The sizes that its constructor takes, and a cell that has made its weights."""
    seen = "Its constructor takes something other than sizes."
    for built in slots.constructions(candidate.code, unnamed="HDO"):
        sizes = {name: size.apply(SIZES) for name, size in built.items()}
        try:
            return built, candidate.heartbeat.enter(partial(_called_once, candidate.code, sizes))
        except Exception as error:
            seen = f"It cannot be built and called as a Keras cell. {exception_text(error)}"
    raise Unrecognised(seen)


def _reachable(value: Any, place: Place, layers_seen: set[int]) -> Iterator[tuple[Place, Any]]:
    """Everything under the public attributes of a layer and of the layers inside it."""
    yield place, value
    if is_keras_layer(type(value)) and id(value) not in layers_seen:
        layers_seen.add(id(value))
        # Dense keeps its matrix in `_kernel`, behind a property.
        for name in [name for name in (*vars(value), "kernel") if not name.startswith("_")]:
            yield from _reachable(getattr(value, name, None), place.attribute(name), layers_seen)
    elif isinstance(value, list | tuple | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _reachable(value[key], place.at(key), layers_seen)


def _weights(cell: Any) -> Weights:
    places: dict[int, Place] = {}
    for place, value in _reachable(cell, CELL, set()):
        places.setdefault(id(value), place)
    if hidden := [weight.name for weight in cell.weights if id(weight) not in places]:
        raise Unrecognised(f"Its weight {hidden[0]!r} is in no public attribute, so it cannot be set.")
    return {places[id(weight)]: tuple(weight.shape) for weight in cell.weights}


def _weight_slot(place: Place, shape: Shape) -> Slot:
    """Each must be set: a weight that starts at zero would otherwise hide its part of the formula."""
    return Slot(place.path, place, "matrix" if len(shape) == 2 and min(shape) > 1 else "bias", shape=shape)


def _with_states_in_order(candidate: Candidate, found: PythonSubject) -> Subject:
    """Keras hands each new state back at the position where it was returned."""
    _, states = found.binding.takes.values()
    cell = found.variant.cell
    new = {old.name: Named(new.name) for old, new in zip(cell.states, cell.outputs)}
    _, returned = result_of(found)
    is_listed = isinstance(returned, list | tuple)
    gives: Gives = {OUTPUT: None} | {
        NEW_STATES.at(at) if is_listed else NEW_STATES: new[state.arrays[0]] for at, state in enumerate(states.parts)
    }
    return candidate.bind(replace(found.binding, gives=gives))


def _output_is_its_state(subject: Subject) -> bool:
    result = result_of(subject)
    places = subject.binding.outputs if isinstance(subject, PythonSubject) else {}
    state = next(place for place, layout in places.items() if layout == Named(subject.variant.cell.outputs[0].name))
    return np.array_equal(to_array(OUTPUT.get(result)), to_array(state.get(result)), equal_nan=True)


def _like_stock_cells(candidate: Candidate, settled: Binding, weights: Weights) -> list[Binding]:
    """The bindings of Keras's own cells that fit these weights."""
    rows = candidate.allowed([row for row in conventions.rows() if row.binding.family is Family.KERAS])
    found = []
    for binding in (row.binding for row in rows):
        blanks = schemes.blanks_for(binding)
        if weights == {place: layout.apply(blanks).shape for place, layout in binding.sets.items()}:
            named = binding.with_names(list(settled.takes))
            found.append(replace(named, built=settled.built, method=settled.method))
    return found


def _probed(candidate: Candidate, settled: Binding, cell: Any) -> Subject:
    inputs, states = settled.takes
    given = [Slot(inputs, Where.PARAMETER, "input", shape=(SIZES["N"], SIZES["D"]))]
    for at, shape in enumerate(_state_shapes(cell)):
        given.append(Slot(str(at), Where.PARAMETER, "state", shape=shape, within=((states, Holder.TUPLE),)))
    given += [_weight_slot(place, shape) for place, shape in _weights(cell).items()]
    found = probing.probe(candidate, [EntryPoint(settled, given)])
    assert isinstance(found, PythonSubject)
    return _with_states_in_order(candidate, found)


def _found(candidate: Candidate) -> Subject:
    built, cell = _instance(candidate)
    names = parameter_names(MethodType(candidate.code.call, cell))[0]
    takes = dict.fromkeys(names[:2], UNDECIDED)
    settled = Binding("", Family.PROBED, takes, built=built, method="__call__")
    stock = _like_stock_cells(candidate, settled, _weights(cell))
    fit, like_stock = candidate.choose(stock) if stock else (Fit.RAISES, None)
    if like_stock and fit == Fit.RIGHT:
        return like_stock
    try:
        return _probed(candidate, settled, cell)
    except Unrecognised:
        if like_stock and (miss := next(near_misses_of(like_stock), None)) and not miss.could_be_meant:
            return like_stock
        raise


def subject(candidate: Candidate) -> Subject:
    found = _found(candidate)
    if fit_of(found) == Fit.RIGHT and not _output_is_its_state(found):
        raise Unrecognised("Its new states are right, but its output is not the new hidden state.")
    return found
