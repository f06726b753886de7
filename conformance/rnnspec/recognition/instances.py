"""An instance is checked as its class, built with the instance's own configuration."""

import ast
import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, partialmethod
from numbers import Number
from typing import Any

from rnnspec.calling.layouts import Layout
from rnnspec.calling.signatures import is_keras_cell, is_module, parameters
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
ARRAY = object()
"""Stands for any array, whatever it holds."""


@dataclass(frozen=True)
class Setting:
    """Something about an object that may change what it computes."""

    path: str
    word: str | None = None
    """The attribute or key by which the user's code would read it. None if a library reads it."""
    is_private: bool = False
    """It is not known to be a setting, unless the user's code reads it."""


def is_instance(code: Any) -> bool:
    if isinstance(code, type):
        return False
    holds_weights = not inspect.isroutine(code) and bool(slots.attributes(code))
    return hasattr(code, "forward") or is_keras_cell(type(code)) or (holds_weights and not function_in(code))


def _comparable(value: Any) -> Any:
    """A value in a form that is equal in two instances that compute alike. Weights and data are all alike."""
    if value is None or isinstance(value, Number | str):
        return value
    if callable(value):
        function = function_in(value)
        return function.__code__ if function else getattr(value, "__name__", type(value))
    return tuple(map(_comparable, value)) if isinstance(value, tuple) else ARRAY


def _entries(configuration: Any, path: str) -> Iterator[tuple[Setting, Any]]:
    """The settings in a dict, or in an object such as a dataclass."""
    entries = configuration if isinstance(configuration, dict) else getattr(configuration, "__dict__", {})
    for key, value in entries.items():
        if isinstance(key, str) and _is_setting(value):
            yield Setting(f"{path}.{key}", key, is_private=True), _comparable(value)


def _settings(owner: Any, prefix: str = "") -> Iterator[tuple[Setting, Any]]:
    for name, value in getattr(owner, "__dict__", {}).items():
        path, is_private = prefix + name, name.startswith("_")
        if name.endswith("_hooks"):
            yield Setting(path), len(value or ())
        elif name not in ("training", "_modules"):  # A torch module's layers come below.
            is_layer_s = prefix and not is_private and _is_setting(value)
            setting = Setting(path) if is_layer_s else Setting(path, name, is_private or not _is_setting(value))
            yield setting, _comparable(value)
            yield from _entries(value, path)
    if is_module(type(owner)):
        for name, child in owner.named_children():
            is_read_by_name = not prefix and name.isidentifier()
            yield Setting(prefix + name, name if is_read_by_name else None), type(child)
            yield from _settings(child, f"{prefix}{name}.")
            held = [each for each, _ in child.named_parameters(recurse=False)]
            yield Setting(f"{prefix}{name}'s parameters"), held


def _by_path(instance: Any) -> dict[str, Any]:
    return {setting.path: value for setting, value in _settings(instance)}


def _build(kind: type, built: dict[str, Layout], sizes: dict[str, int], heartbeat: Heartbeat) -> Any:
    arguments = {name: each.apply(sizes) for name, each in built.items()}
    return heartbeat.enter(partial(kind, **arguments))


def _differences(instance: Any, kind: type, heartbeat: Heartbeat) -> list[Setting]:
    """The settings in which an instance differs from a new one, apart from those that follow the sizes."""
    for built in slots.constructions(kind):
        with suppress(Exception):
            fresh = _build(kind, built, SIZES, heartbeat)
            own, small = _by_path(instance), _by_path(fresh)
            large = _by_path(_build(kind, built, OTHER_SIZES, heartbeat))
            settings = [setting for each in (fresh, instance) for setting, _ in _settings(each)]
            return [each for each in settings if small.get(each.path) == large.get(each.path) != own.get(each.path)]
    return []


def _those_that_matter(settings: list[Setting], symbol: Symbol) -> list[Setting]:
    """A count of epochs is not read while a cell runs, and a cache is written by it."""
    recurrence = Recurrence()
    functions = recurrence.functions_in(symbol.definition) if symbol.definition else []
    running = [each for each in functions if recurrence.findings(each).does]
    running += [called for each in running for called in recurrence.findings(each).called]
    if not running:
        return [each for each in settings if not each.is_private]

    nodes = [node for each in running for node in each.nodes()]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    keys = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    read = {node.attr for node in attributes} | keys | {each.name for each in running}
    written = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    return [each for each in settings if each.word is None or each.word in read - written]


def _keywords(instance: Any, exempt: tuple[str, ...]) -> dict[str, Any]:
    """The optional arguments that the instance was built with, as far as its attributes tell."""
    kind = type(instance)
    sizes = next(slots.constructions(kind), {})
    keywords = {}
    for parameter in parameters(kind):
        name, value = parameter.name, getattr(instance, parameter.name, None)
        is_optional = parameter.default is not parameter.empty and name not in (*exempt, *sizes)
        if is_optional and _is_setting(value) and value != parameter.default:
            keywords[name] = value
    return keywords


def _rebuilding(name: str, keywords: dict[str, Any]) -> list[str]:
    """The lines by which a snippet gets from the instance to its configured class."""
    lines = [f"{name} = {name} if isinstance({name}, type) else type({name})"]
    if keywords:
        shown = {key: getattr(value, "__name__", None) or repr(value) for key, value in keywords.items()}
        listed = ", ".join(f"{key}={text}" for key, text in shown.items())
        lines += ["import functools", f"{name} = functools.partial({name}, {listed})"]
    return lines


def _made_by_first_call(instance: Any) -> tuple[str, ...]:
    """A Keras cell that has been used has its weights, and a new one does not."""
    if not is_keras_cell(type(instance)):
        return ()
    weights = set(map(id, instance.weights))
    return "built", *(name for name, value in vars(instance).items() if id(value) in weights)


def as_its_class(symbol: Symbol, heartbeat: Heartbeat) -> Symbol:
    """Raises Unloadable if the class cannot be built to match the instance."""
    instance, kind = symbol.code, type(symbol.code)
    if hasattr(instance, "original_name"):
        raise Unloadable(
            f"It was compiled by torch.jit, and has lost its class. Check {instance.original_name} itself."
        )
    described = describe(symbol.name, kind, definition_of(kind), Recurrence())
    has_torch_s_interface = hasattr(instance, "weight_ih_l0") or (is_module(kind) and hasattr(instance, "weight_ih"))
    exempt = CHECKED_AS_OPTIONS if has_torch_s_interface else _made_by_first_call(instance)
    keywords = _keywords(instance, exempt)
    if keywords:
        kind = type(kind.__name__, (kind,), {"__init__": partialmethod(kind.__init__, **keywords)})
    differing = [each for each in _differences(instance, kind, heartbeat) if each.path not in exempt]
    if getattr(instance, "proj_size", 0):
        differing.append(Setting("proj_size", "proj_size"))
    if differing := _those_that_matter(differing, described):
        raise Unloadable(
            f"This instance differs in {differing[0].path} from what its class builds, so a verdict on the class "
            "would say nothing of it. Check a subclass that is built this way."
        )
    imports = (*symbol.imports, *_rebuilding(symbol.name, keywords))
    return replace(described, code=kind, namespace=symbol.namespace, imports=imports)


def _is_setting(value: Any) -> bool:
    return isinstance(value, Number | str) or (callable(value) and not slots.attributes(value))
