"""An instance is checked as its class, built with the instance's own configuration."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, partialmethod
from typing import Any

from rnnspec.calling.signatures import is_module, parameters
from rnnspec.loading.definitions import definition_of, function_in
from rnnspec.loading.errors import Unloadable
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.recognition import slots
from rnnspec.recognition.recurrence import Recurrence
from rnnspec.recognition.symbols import Symbol, describe
from rnnspec.standard.case import SIZES

OTHER_SIZES = {name: size + 6 for name, size in SIZES.items()}
CHECKED_AS_OPTIONS = ("num_layers", "bidirectional", "batch_first", "nonlinearity", "bias", "dropout", "mode")
"""In a class with torch's interface, each of these has a rule of its own."""
Configuration = dict[str, Any]


def is_instance(code: Any) -> bool:
    holds_weights = not inspect.isroutine(code) and not isinstance(code, type) and bool(slots.attributes(code))
    return not isinstance(code, type) and (hasattr(code, "forward") or (holds_weights and not function_in(code)))


def _settings(owner: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Everything about an object that may change what it computes, apart from its arrays' values."""
    for name, value in getattr(owner, "__dict__", {}).items():
        if name.endswith("_hooks"):
            yield prefix + name, len(value or ())
        elif name.startswith("_") or name == "training":
            continue
        elif isinstance(value, bool | int | float | str):
            yield prefix + name, value
        elif callable(value):
            function = function_in(value)
            yield prefix + name, function.__code__ if function else getattr(value, "__name__", type(value))
    if is_module(type(owner)):
        for name, child in owner.named_children():
            yield prefix + name, type(child)
            yield from _settings(child, f"{prefix}{name}.")
            yield f"{prefix}{name}'s parameters", [each for each, _ in child.named_parameters(recurse=False)]


def _differences(instance: Any, kind: type, heartbeat: Heartbeat) -> list[str]:
    """The settings in which an instance differs from a new one, apart from those that follow the sizes."""
    own = dict(_settings(instance))
    for built in slots.constructions(kind):
        with suppress(Exception):
            small, large = (
                dict(
                    _settings(
                        heartbeat.enter(partial(kind, **{name: each.apply(sizes) for name, each in built.items()}))
                    )
                )
                for sizes in (SIZES, OTHER_SIZES)
            )
            return [name for name in small | own if small.get(name) == large.get(name) != own.get(name)]
    return []


def _read_while_running(symbol: Symbol, name: str) -> bool:
    """Whether a setting can matter. A count of epochs, say, cannot."""
    if not symbol.definition or not name.isidentifier() or name.endswith("_hooks"):
        return True
    recurrence = Recurrence()
    running = [each for each in recurrence.functions_in(symbol.definition) if recurrence.findings(each).does]
    running += [called for each in running for called in recurrence.findings(each).called]
    read = {getattr(node, "attr", None) for each in running for node in each.nodes()}
    return not running or name in read or name in {each.name for each in running}


def as_its_class(symbol: Symbol, heartbeat: Heartbeat) -> Symbol:
    """Raises Unloadable if the class cannot be built to match the instance."""
    instance, kind = symbol.code, type(symbol.code)
    if hasattr(instance, "original_name"):
        raise Unloadable(
            f"It was compiled by torch.jit, and has lost its class. Check {instance.original_name} itself."
        )
    described = describe(symbol.name, kind, definition_of(kind), Recurrence())
    has_torch_s_interface = hasattr(instance, "weight_ih_l0") or (is_module(kind) and hasattr(instance, "weight_ih"))
    defaults = {each.name: each.default for each in parameters(kind) if each.default is not each.empty}
    own = {name: getattr(instance, name) for name in defaults if hasattr(instance, name)}
    exempt = CHECKED_AS_OPTIONS if has_torch_s_interface else ()
    sizes = next(slots.constructions(kind), {})
    keywords = {name: value for name, value in own.items() if name not in (*exempt, *sizes) and _is_setting(value)}
    keywords = {name: value for name, value in keywords.items() if value != defaults[name]}
    if keywords:
        kind = type(kind.__name__, (kind,), {"__init__": partialmethod(kind.__init__, **keywords)})
    differing = [name for name in _differences(instance, kind, heartbeat) if name not in exempt]
    differing += ["proj_size"] if getattr(instance, "proj_size", 0) else []
    if differing := [name for name in differing if _read_while_running(described, name)]:
        raise Unloadable(
            f"This instance differs in {differing[0]} from what its class builds, so a verdict on the class would "
            "say nothing of it. Check a subclass that is built this way."
        )
    listed = ", ".join(f"{name}={getattr(value, '__name__', None) or repr(value)}" for name, value in keywords.items())
    lines = [f"{symbol.name} = {symbol.name} if isinstance({symbol.name}, type) else type({symbol.name})"]
    lines += ["import functools", f"{symbol.name} = functools.partial({symbol.name}, {listed})"] if keywords else []
    return replace(described, code=kind, namespace=symbol.namespace, imports=(*symbol.imports, *lines))


def _is_setting(value: Any) -> bool:
    return isinstance(value, bool | int | float | str) or (callable(value) and not slots.attributes(value))
