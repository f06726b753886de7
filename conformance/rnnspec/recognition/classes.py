"""Recognises classes: as torch.nn's layers, by their attributes' names and shapes, or else by probing."""

from dataclasses import replace
from functools import partial
from types import MethodType

from rnnspec.cases import SIZES
from rnnspec.loading.errors import Unloadable, exception_text, missing_package
from rnnspec.recognition import probing, schemes, slots
from rnnspec.recognition.candidates import Candidate, Fit, Unrecognised, is_near_miss
from rnnspec.recognition.slots import Slot
from rnnspec.targets import conventions
from rnnspec.targets.bindings import Binding, is_module, parameter_names
from rnnspec.targets.bound import Bound
from rnnspec.targets.subjects import Subject, evaluate
from rnnspec.targets.torch_modules import TorchCell, TorchLayer, torch_cell

Shapes = dict[str, tuple[int, ...]]


def subject(candidate: Candidate) -> Subject:
    code = candidate.code
    if candidate.settings.variant in (None, "layer") and (cell := torch_cell(code, candidate.pulse)):
        return TorchLayer(candidate.symbol, code, cell, candidate.pulse)
    instances, ways, required_sizes = _instances(candidate), [], parameter_names(code)[1]
    for method, function in slots.methods(code):
        names, required = parameter_names(function)
        if not required_sizes and (rows := candidate.allowed(conventions.by_parameters(method, required, names))):
            # The class only holds a function that has a known signature.
            plain = [row.binding.with_names(names) for row in rows if not row.binding.from_forward]
            if plain:
                return candidate.held_to([replace(binding, method=method) for binding in plain])
        taken, sizes = slots.of_call(function, "takes")
        base = replace(probing.settled(function, sizes, taken), method=method)
        for built, attributes in instances:
            if known := _known(candidate, replace(base, built=built), names, len(required), attributes):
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
            cell = candidate.pulse.enter(partial(candidate.code, **sizes))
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
    if not found and not any(slots.methods(candidate.code)):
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
    if isinstance(found, Bound) and found.binding.family == conventions.TORCH and is_module(candidate.code):
        found = TorchCell(found)
    return found if fit >= Fit.FITS or (fit == Fit.RAISES and is_near_miss(found)) else None


def _slot(path: str, shape: tuple[int, ...]) -> Slot:
    """A weight or bias of the cell's own size must be used; a readout's, or a stored state, may be left alone."""
    kind = slots.kind_of(path)
    own_size = SIZES["O"] not in shape and any(length % SIZES["H"] == 0 for length in shape)
    # `forget_hidden` is named like a state, but no state is as tall as this.
    matrix = len(shape) == 2 and min(shape) > SIZES["N"]
    return Slot(path, "sets", "matrix" if matrix else kind, kind in ("matrix", "bias") and own_size, shape)
