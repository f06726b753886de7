"""Recognises classes: as torch.nn's layers, by their attributes' names and shapes, or else by probing."""

from dataclasses import replace
from functools import partial
from types import MethodType

from rnnspec.calling import conventions
from rnnspec.calling.bindings import Binding, is_module, method_of, parameter_names
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.subjects import Subject, compiled, evaluate
from rnnspec.calling.torch_modules import TorchCell, TorchLayer, torch_cell
from rnnspec.loading.errors import Unloadable, exception_text, missing_package
from rnnspec.recognition import probing, schemes, slots
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, is_near_miss
from rnnspec.recognition.slots import Slot
from rnnspec.standard.case import SIZES
from rnnspec.standard.variants import variant

Shapes = dict[str, tuple[int, ...]]


def subject(candidate: Candidate) -> Subject:
    like = candidate.like
    if not like or not like.method:
        return _found(candidate)
    attributes = next((held for built, held in _instances(candidate) if built == like.built), {})
    if (
        like.sets
        and like.sets.keys() <= attributes.keys()
        and (method := method_of(candidate.code, like.method)) is not candidate.code
    ):
        names = [name for name in parameter_names(method)[0] if name != "self"]
        return _with_its_options(candidate, candidate.held_to([like.with_names(names)]))
    # A class may name its attributes as it likes. Those that stand for the solution's are still held to its layout.
    found = _found(replace(candidate, like=None))
    if not isinstance(found, PythonSubject):
        return found
    own = found.binding
    sets = {path: _solution_s_layout(layout, own, like) for path, layout in own.sets.items()}
    return (
        found
        if (sets, like.options) == (own.sets, own.options)
        else candidate.bind(replace(own, sets=sets, options=like.options))
    )


def _solution_s_layout(layout: str, own: Binding, like: Binding) -> str:
    """Of the same arrays, if the solution holds them in one attribute of the same shape."""
    arrays, blanks = (
        set(variant(own.variant, own.cell).named("weights", "recurrent", "bias")),
        schemes.blanks(own.variant, own.cell, False),
    )

    def key(each: str) -> tuple[set[str], tuple[int, ...]]:
        return arrays.intersection(compiled(each).co_names), evaluate(each, blanks).shape

    alike = [each for each in like.sets.values() if key(each) == key(layout)]
    return alike[0] if len(alike) == 1 and key(layout)[0] else layout


def _with_its_options(candidate: Candidate, found: Subject) -> Subject:
    has_torch_s = (
        isinstance(found, PythonSubject) and found.binding.family == conventions.TORCH and is_module(candidate.code)
    )
    return TorchCell(found) if has_torch_s and isinstance(found, PythonSubject) else found


def _found(candidate: Candidate) -> Subject:
    code, is_whole = candidate.code, candidate.only in (None, "forward")
    if is_whole and candidate.settings.variant in (None, "layer") and (cell := torch_cell(code, candidate.heartbeat)):
        return TorchLayer(candidate.symbol, code, cell, candidate.heartbeat)
    instances, ways, required_sizes = _instances(candidate), [], parameter_names(code)[1]
    for method, function in slots.methods(code, candidate.methods, candidate.only):
        names, required = parameter_names(function)
        if not required_sizes and (rows := candidate.allowed(conventions.by_parameters(method, required, names))):
            # The class only holds a function that has a known signature.
            plain = [row.binding.with_names(names) for row in rows if not row.binding.from_forward]
            if plain:
                return candidate.held_to([replace(binding, method=method) for binding in plain])
        taken, sizes = slots.of_call(function, "takes")
        base = replace(probing.settled(function, sizes, taken), method=method)
        for built, attributes in instances:
            if not candidate.only and (
                known := _known(candidate, replace(base, built=built), names, len(required), attributes)
            ):
                return known
            ways.append((replace(base, built=built), [*taken, *(_slot(*each) for each in attributes.items())]))
        if not instances:
            given, built = slots.of_call(MethodType(code.__init__, code), "built")
            ways.append((replace(base, built=built), [*taken, *given]))
    return probing.probe(candidate, ways)


def _instances(candidate: Candidate) -> list[tuple[dict[str, str], Shapes]]:
    """Each way to build it from sizes, with the arrays that it then holds."""
    found = []
    for built in slots.constructions(candidate.code):
        sizes = {name: evaluate(size, SIZES) for name, size in built.items()}
        try:
            cell = candidate.heartbeat.enter(partial(candidate.code, **sizes))
        except ModuleNotFoundError as error:
            raise Unloadable(missing_package(error)) from None
        except (NameError, NotImplementedError) as error:
            verdict = "fail" if isinstance(error, NameError) else "unfinished"
            raise Unloadable(f"It cannot be built. {exception_text(error)}", verdict) from None
        except Exception as error:
            if probing.is_certain(error):
                raise Unrecognised(f"It cannot be built. {exception_text(error)}") from None
            continue  # These were not the sizes that it takes.
        found += [(built, attributes)] if (attributes := slots.attributes(cell)) else []
    if not found and not any(slots.methods(candidate.code, candidate.methods, candidate.only)):
        raise Unrecognised("It has no method such as forward or step.")
    return found


def _known(candidate: Candidate, base: Binding, names: list[str], required: int, attributes: Shapes) -> Subject | None:
    """The variant's own module is held to its layout. Others' attribute names are so common that shapes must fit."""
    fitting = []
    owners = {path.partition(".")[0] for path in attributes}
    for row in candidate.allowed(conventions.by_attributes(candidate.symbol, owners)):
        binding = replace(row.binding.with_names(names), built=base.built, method=base.method)
        if required <= len(row.binding.takes) <= len(names) and binding.sets.keys() <= attributes.keys():
            if binding.family == conventions.SPEC:
                return candidate.held_to([binding])
            blanks = schemes.blanks(binding.variant, binding.cell, False)
            if all(evaluate(layout, blanks).shape == attributes[path] for path, layout in binding.sets.items()):
                fitting.append(binding)
    if not fitting:
        return None
    fit, found = candidate.choose(fitting)
    found = _with_its_options(candidate, found)
    return found if fit >= Fit.FITS or (fit == Fit.RAISES and is_near_miss(found)) else None


def _slot(path: str, shape: tuple[int, ...]) -> Slot:
    """A weight or bias of the cell's own size must be used; a readout's, or a stored state, may be left alone."""
    kind = slots.kind_of(path)
    own_size = SIZES["O"] not in shape and any(length % SIZES["H"] == 0 for length in shape)
    # `forget_hidden` is named like a state, but no state is as tall as this.
    matrix = len(shape) == 2 and min(shape) > SIZES["N"]
    return Slot(path, "sets", "matrix" if matrix else kind, kind in ("matrix", "bias") and own_size, shape)
