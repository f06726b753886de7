"""Lists the functions and classes of a target, with what their names and their arithmetic say they are."""

import ast
import importlib
import inspect
import keyword
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from rnnspec.calling import backends, conventions
from rnnspec.calling.layers import FULL_FORM, KEYWORDS
from rnnspec.calling.signatures import is_keras_cell, is_keras_layer, parameter_names
from rnnspec.loading import registry, sources
from rnnspec.loading.definitions import TOP_LEVEL, Definition, definition_of, function_in, module_at
from rnnspec.loading.errors import Unloadable, exception_text, is_library, missing_package
from rnnspec.loading.heartbeat import IMPORTING, Fatal, Heartbeat
from rnnspec.loading.loader import Loaded, Loader
from rnnspec.loading.setbacks import Setback
from rnnspec.recognition import flows, libraries
from rnnspec.recognition.findings import Does
from rnnspec.recognition.reading import method_around
from rnnspec.recognition.recurrence import Recurrence, is_stub

TORCH_BASE = re.compile(r"(RNN|GRU|LSTM)(Cell)?")
MENTIONS_A_CELL = re.compile(r"rnn|gru|lstm|recurr|tanh|sigmoid", re.I)
"""For code that cannot be read, or that does nothing yet."""


class Empty(Unloadable):
    def __init__(self) -> None:
        super().__init__("The file is empty: it holds no code.")


@dataclass(frozen=True)
class Symbol:
    name: str
    code: Any
    """The function, class or instance. None if it could not be made, and `setback` then says why."""
    known: bool = False
    """Its name, parameters or attributes are those of a known convention."""
    recurrent: tuple[Definition, ...] = ()
    """The functions in it that do recurrent arithmetic. Each is owed a result."""
    calls_a_cell: bool = False
    definition: Definition | None = None
    setback: Setback | None = None
    namespace: Mapping[str, Any] = field(default_factory=dict)
    imports: tuple[str, ...] = ()
    """How a snippet reaches it."""
    imported: bool = False
    """It is defined in another file."""
    file: str | None = None
    line: int | None = None

    @property
    def parameters(self) -> list[str]:
        return [] if isinstance(self.code, type) else parameter_names(self.code)[0]

    @property
    def needs_network(self) -> bool:
        declared = inspect.getattr_static(self.code, "rnnspec", None)
        return isinstance(declared, dict) and declared.get("network") is True

    @cached_property
    def is_watchable(self) -> bool:
        """Watching would pass over a declaration, and it cannot record JAX or Keras."""
        if inspect.getattr_static(self.code, "rnnspec", None) is not None:
            return False
        return self.code is None or not (is_keras_layer(self.code) or libraries.uses_jax(self.code))

    @property
    def recurrent_methods(self) -> list[str]:
        is_class = self.definition is not None and self.definition.is_class
        return list(dict.fromkeys(method_around(each).name for each in self.recurrent)) if is_class else []

    def inherits(self, function: Definition) -> bool:
        return self.definition is not None and function not in self.definition.descendants()

    @property
    def is_stub(self) -> bool:
        return self.definition is not None and is_stub(self.definition)

    @property
    def may_hold_a_cell(self) -> bool:
        """It is tried, or its setback told, if the target has nothing likelier."""
        return self.calls_a_cell or (bool(self.setback) and bool(MENTIONS_A_CELL.search(self.name)))

    @property
    def is_unwritten_cell(self) -> bool:
        """A stub that is named as a cell, and takes an input and a state."""
        is_named = MENTIONS_A_CELL.search(self.name) and flows.include_input_and_state(self.parameters)
        return self.is_stub and bool(is_named or self.known)


def _is_known_function(name: str, code: Any, definition: Definition | None) -> bool:
    names, required = parameter_names(code) if code else (definition.parameters if definition else [], [])
    if names[:2] == FULL_FORM:
        return name == "layer" or hasattr(code, "rnnspec") or not {"cell", *KEYWORDS}.isdisjoint(names)
    if conventions.by_name(name, required, names):
        return True
    rows = conventions.by_parameters(name, required, names)
    gives_nothing = definition and not is_stub(definition) and not any(map(_gives_a_value, definition.nodes()))
    return not gives_nothing and any(not row.binding.from_forward or "backward" in name for row in rows)


def _gives_a_value(node: ast.AST) -> bool:
    return isinstance(node, ast.Return | ast.Yield) and node.value is not None


def _is_known_class(code: Any, definition: Definition | None) -> bool:
    if is_keras_cell(code):
        return True
    bases = [base.__name__ for base in getattr(code, "__mro__", ()) if base.__module__.startswith("torch.")]
    if not definition:
        return any(map(TORCH_BASE.fullmatch, bases))
    bases += [ast.unparse(base).rpartition("nn.")[2] for base in getattr(definition.node, "bases", ())]
    nodes = [node for each in definition.lineage for node in ast.walk(each.node)]
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    has_torch_s = any(map(TORCH_BASE.fullmatch, bases)) or "weight_ih_l" in ast.unparse(definition.node)
    holds_one = any(_is_known_method(each) for each in definition.members.values())
    return has_torch_s or holds_one or bool(conventions.by_attributes(definition.name, attributes))


def _is_known_method(method: Definition) -> bool:
    names = [name for name in method.parameters if name not in ("self", "cls")]
    return any(row.name == method.name for row in conventions.by_parameters(method.name, names, names))


def describe(name: str, code: Any, definition: Definition | None, recurrence: Recurrence) -> Symbol:
    if backends.is_backend(code):
        return _backend(name, code, definition)
    is_class = definition.is_class if definition else isinstance(code, type)
    known = _is_known_class(code, definition) if is_class else _is_known_function(name, code, definition)
    # Keras's own cells also hold arithmetic that only another configuration runs.
    if not definition or (is_keras_cell(code) and is_library(definition.file)):
        return Symbol(name, code, known)
    file, in_notebook, _ = definition.file.partition(", cell ")
    recurrent, calls_a_cell = tuple(recurrence.recurrent_in(definition)), recurrence.calls_a_cell(definition)
    if is_keras_cell(code) and not recurrent:
        # It is a step, even if Keras does the arithmetic for it.
        recurrent = tuple(each for each in definition.members.values() if each.name == "call")
    line = None if in_notebook else getattr(definition.node, "lineno", None)
    return Symbol(name, code, known, recurrent, calls_a_cell, definition, file=file, line=line)


def _backend(name: str, code: Any, definition: Definition | None) -> Symbol:
    place = definition.place if definition else (None, None)
    try:
        return Symbol(name, backends.adapted(code), True, imports=backends.adapting(name), file=place[0], line=place[1])
    except Unloadable as error:
        return Symbol(name, None, True, setback=Setback(error), file=place[0], line=place[1])


def _import_lines(path: Path, names: list[str], start: Path) -> tuple[str, ...]:
    if path.suffix != ".py":
        return (f"# Run this after the definition of {names[0]}.",)
    shown = Path(os.path.relpath(path, start)) if path.anchor == start.anchor else path
    lines = [] if shown.parent == Path() else ["import sys", f"sys.path.append({shown.parent.as_posix()!r})"]
    if path.stem.isidentifier() and path.stem not in registry.LIBRARIES and not keyword.iskeyword(path.stem):
        return (*lines, f"from {path.stem} import {', '.join(names)}")
    return (*lines, "import runpy", *(f"{name} = runpy.run_path({shown.as_posix()!r})[{name!r}]" for name in names))


def _with_forward(name: str, available: Mapping[str, Any]) -> list[str]:
    return [name, *[each for each in conventions.forward_names(name) if each in available][:1]]


def _is_code(value: Any) -> bool:
    """A function or a class, and not an instance, as a demo's `rnn = RNN(3, 4)` is."""
    is_instance = hasattr(type(value), "forward") or definition_of(type(value))
    return isinstance(value, type) or (callable(value) and (not is_instance or bool(function_in(value))))


@dataclass
class _FileReader:
    loaded: Loaded
    loader: Loader
    recurrence: Recurrence = field(default_factory=Recurrence)

    @property
    def namespace(self) -> dict[str, Any]:
        return vars(self.loaded.module)

    def symbols(self) -> dict[str, Symbol]:
        passages = [passage for passage in self.loaded.passages if not passage.problem]
        modules = [module_at(passage.name, self.namespace) for passage in passages]
        written = {child.name: child for module in modules for child in module.children if child.name.isidentifier()}
        bound = [name for statement in self.loaded.statements for name in sorted(statement.binds)]
        found = {name: self.symbol(name, written.get(name)) for name in dict.fromkeys([*bound, *written])}
        for passage in self.loaded.passages:
            if passage.problem:
                found |= self.unparsed(sources.definitions_in(passage), found)
        if loops := [module for module in modules if Does.LOOP in self.recurrence.findings(module).does]:
            why = Unloadable("A loop outside any function does recurrent arithmetic, and could not be judged.")
            found[TOP_LEVEL] = Symbol(TOP_LEVEL, None, True, tuple(loops), setback=Setback(why))
        if backends.is_backend(self.loaded.module) and not any(map(backends.is_backend, self.namespace.values())):
            found["backend"] = _backend("backend", self.loaded.module, None)
        return found

    def unparsed(self, texts: Mapping[str, str], earlier: Mapping[str, Symbol]) -> dict[str, Symbol]:
        """The symbols whose latest definition is among these texts, which are not valid Python."""
        found = {}
        for name, text in texts.items():
            if setback := self.loader.setbacks.at(self.namespace, name):
                before = earlier.get(name) or describe(name, None, None, self.recurrence)
                is_cell = bool(before.known or before.recurrent or MENTIONS_A_CELL.search(text))
                found[name] = Symbol(name, None, is_cell, setback=setback)
        return found

    def is_imported(self, name: str) -> bool:
        return any(name in each.binds and each.imports for each in self.loaded.statements)

    def symbol(self, name: str, written: Definition | None) -> Symbol:
        value, setback = self.namespace.get(name), self.loader.setbacks.at(self.namespace, name)
        if name in self.loaded.defined and not _is_code(value):
            value, setback = self.loaded.defined[name], None
        if _is_code(value) and not setback:
            symbol = describe(name, value, definition_of(value) or written, self.recurrence)
            is_own = written or isinstance(value, partial) or (symbol.file or "") == str(self.loaded.path)
            return symbol if is_own else replace(symbol, imported=True)
        if not written and (not setback or name in self.namespace or not self.is_imported(name)):
            return Symbol(name, None if setback else value, setback=setback)
        why = Unloadable(f"{name} is not defined when the file is imported, since its definition is never reached.")
        return replace(describe(name, None, written, self.recurrence), setback=setback or Setback(why))


def in_file(path: Path, loader: Loader, start: Path) -> dict[str, Symbol]:
    """`start` is the folder that snippets are run from."""
    loaded = loader.load(path)
    if not loaded.statements:
        raise Empty
    found = _FileReader(loaded, loader).symbols()
    namespace = {name: symbol.code for name, symbol in found.items()}
    for name, symbol in found.items():
        imports = _import_lines(path, _with_forward(name, namespace), start)
        if name == "backend" and name not in vars(loaded.module):
            imports = (*_import_lines(path, ["prepare"], start), "backend = type('Backend', (), {'prepare': prepare})")
        file = symbol.file or str(path)
        found[name] = replace(symbol, namespace=namespace, imports=imports + symbol.imports, file=file)
    return found


def in_module(target: str, wanted: str | None, heartbeat: Heartbeat) -> dict[str, Symbol]:
    """`target` is a registered name or an installed module."""
    dotted, _, entry = registry.registered().get(target, target).partition(":")
    try:
        module = heartbeat.enter(importlib.import_module, dotted, doing=IMPORTING)
    except ModuleNotFoundError as error:
        if target in registry.registered():
            raise Unloadable(f"{missing_package(error)} {registry.how_to_install(target)}".strip()) from None
        if f"{dotted}.".startswith(f"{error.name}."):
            raise Unloadable(registry.not_found(target)) from None
        raise Unloadable(missing_package(error)) from None
    except Fatal as error:
        raise Unloadable(f"It cannot be imported. {error}") from None
    except Exception as error:
        raise Unloadable(f"It cannot be imported. {exception_text(error)}") from None
    return _members(module, (wanted or entry).partition(".")[0])


def _members(module: ModuleType, wanted: str | None) -> dict[str, Symbol]:
    namespace, dotted, recurrence = vars(module), module.__name__, Recurrence()
    if not wanted and backends.is_backend(module):
        backend = _backend("backend", module, None)
        return {"backend": replace(backend, imports=(f"import {dotted} as backend", *backend.imports))}
    own = [name for name, each in namespace.items() if _is_code(each) and getattr(each, "__module__", None) == dotted]
    found = {}
    for name in [wanted] if wanted else dict.fromkeys([*getattr(module, "__all__", ()), *own]):
        if hasattr(module, name) and (wanted or callable(getattr(module, name))):
            code = getattr(module, name)
            symbol = describe(name, code, definition_of(code, namespace), recurrence)
            imports = (f"from {dotted} import {', '.join(_with_forward(name, namespace))}", *symbol.imports)
            found[name] = replace(symbol, namespace=namespace, imports=imports)
    return found


def of_live(name: str, code: Any) -> tuple[dict[str, Symbol], str | None]:
    """The symbols of an object in this process, and the one that is meant."""
    if inspect.ismodule(code) and not backends.is_backend(code):
        return _members(code, None), None
    name = name if name.isidentifier() else "function"
    symbol = describe(name, code, definition_of(code), Recurrence())
    namespace = getattr(function_in(code), "__globals__", {})
    imports = (f"# Run this after the definition of {name}.", *symbol.imports)
    return {name: replace(symbol, namespace=namespace, imports=imports)}, name
