"""Lists the functions and classes of a target that may be recurrent cells, without running any that cannot be."""

import ast
import importlib
import inspect
import keyword
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rnnspec import registry
from rnnspec.targets import backends, conventions
from rnnspec.targets.bindings import parameter_names
from rnnspec.targets.errors import Unloadable, exception_text, missing_package
from rnnspec.targets.layers import FULL_FORM
from rnnspec.targets.loading import Loader, slicer
from rnnspec.targets.pulse import IMPORTING, Fatal, Pulse

CHORE = re.compile(
    r"_*(main|train|test|check|demo|plot|show|print|load|save|read|write|download|init|update_|adam|sgd|clip|optim|eval)",
    re.I,
)
"""Functions named like this are never called on a guess."""
START = os.getcwd()
EMPTY = "The file is empty: it holds no code."
TORCH_BASE = re.compile(r"(torch\.)?nn\.(RNN|GRU|LSTM)(Cell)?$")


@dataclass(frozen=True)
class Symbol:
    name: str
    load: Callable[[], Any]
    """Gives the function or class."""
    sibling: Callable[[str], Any]
    known: bool
    """Its name, parameters or attributes are those of a known convention."""
    plausible: bool
    """It is worth probing."""
    parameters: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    """How a snippet reaches it."""
    file: str | None = None
    line: int | None = None


def _known_function(name: str, names: list[str], required: list[str]) -> bool:
    rows = conventions.by_parameters(name, required, names) + conventions.by_name(name, required, names)
    return names[:2] == FULL_FORM or any(not row.binding.from_forward or "backward" in name for row in rows)


def _described(name: str, node: ast.AST | None) -> tuple[bool, bool, list[str]]:
    """Whether it is known, whether it is plausible, and its parameters."""
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
        required = names[: len(names) - len(node.args.defaults)]
        return _known_function(name, names, required), len(names) >= 2 and not CHORE.match(name), names
    if isinstance(node, ast.ClassDef):
        attributes = {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}
        known = conventions.by_attributes(name, attributes) or any(
            TORCH_BASE.match(ast.unparse(base)) for base in node.bases
        )
        runs = any(re.search("forward|step|cell|call|run", getattr(each, "name", "").lower()) for each in node.body)
        return bool(known) or "weight_ih_l" in ast.unparse(node), runs or bool(node.bases), []
    # Made by a call or imported: only its name tells.
    return any(row.name == name for row in conventions.ROWS), node is not None, []


def _makes_function(value: ast.AST | None) -> bool:
    return isinstance(value, ast.Lambda) or (isinstance(value, ast.Call) and "partial" in ast.unparse(value.func))


def _is_data(value: ast.AST | None) -> bool:
    """A literal or an instance, as in a demo's `rnn = RNN(3, 4).to(device)`, is no convention's function."""
    return isinstance(value, ast.Constant | ast.List | ast.Dict) or (
        isinstance(value, ast.Call) and bool(re.search(r"(^|\.)[A-Z]\w*(\(|$)", ast.unparse(value.func)))
    )


def _import_lines(path: Path, names: list[str]) -> tuple[str, ...]:
    if path.suffix != ".py":
        return (f"# Run this after the definition of {names[0]}.",)
    try:
        shown = Path(os.path.relpath(path, START))
    except ValueError:
        shown = path
    lines = [] if shown.parent == Path() else ["import sys", f"sys.path.append({shown.parent.as_posix()!r})"]
    if path.stem.isidentifier() and path.stem not in registry.LIBRARIES and not keyword.iskeyword(path.stem):
        return (*lines, f"from {path.stem} import {', '.join(names)}")
    return (*lines, "import runpy", *(f"{name} = runpy.run_path({shown.as_posix()!r})[{name!r}]" for name in names))


def _with_forward(name: str, available: Any) -> list[str]:
    return [name, *[each for each in conventions.forward_names(name) if each in available][:1]]


def in_file(path: Path, pulse: Pulse, roots: list[Path], hidden: Path | None = None) -> dict[str, Symbol]:
    if not slicer(path).every:
        raise Unloadable(EMPTY)
    nodes: dict[str, tuple[ast.AST | None, int]] = {}
    data: set[str] = set()
    for statement in slicer(path).every:
        defined = {each.name: each for each in statement.running if isinstance(each, ast.FunctionDef | ast.ClassDef)}
        value = getattr(statement.node, "value", None)
        for name in sorted(statement.binds):
            node: ast.AST | None = defined.get(name) or (value if _makes_function(value) else None)
            if node or name not in nodes:
                nodes[name] = (node, getattr(node, "lineno", statement.node.lineno))
            if _is_data(value):
                data.add(name)
    loaded: dict[str, Any] = {}

    def load(name: str) -> Any:
        loaded.clear()
        loaded.update(vars(Loader(pulse, roots, hidden).load(path, _with_forward(name, nodes))))
        if not callable(loaded.get(name)):
            raise Unloadable(f"{name} is not a function or a class.")
        return loaded[name]

    def load_backend(name: str) -> Any:
        return backends.adapted(load(name))

    def load_as_backend() -> Any:
        return backends.adapted(Loader(pulse, roots, hidden).load(path, backends.INTERFACE))

    symbols = {}
    classes = [name for name, (node, _) in nodes.items() if backends.defines_one(node)]
    for name, (node, line) in nodes.items():
        known, plausible, names = _described(name, node)
        known &= node is not None or name not in data
        imports, loader = _import_lines(path, _with_forward(name, nodes)), load
        if name in classes:
            known, imports, loader = True, imports + backends.adapting(name, name), load_backend
        place = (str(path), line if path.suffix != ".ipynb" else None)
        symbols[name] = Symbol(name, partial(loader, name), loaded.get, known, plausible, tuple(names), imports, *place)
    if not classes and nodes.keys() >= set(backends.INTERFACE):
        imports = _import_lines(path, ["prepare"])
        imports += backends.adapting("backend", "type('Backend', (), {'prepare': prepare})")
        symbols["backend"] = Symbol("backend", load_as_backend, loaded.get, True, True, (), imports, str(path))
    return symbols


def of_object(name: str, code: Any, namespace: Any, imports: tuple[str, ...]) -> Symbol:
    """A module instance stands for its class, and an ONNX back end for the adapter over it."""
    if backends.is_backend(code):
        code = backends.adapted(code)
        imports += backends.adapting(name, name)
    elif not isinstance(code, type) and hasattr(code, "forward"):
        code = type(code)
    if not callable(code):
        raise Unloadable(f"{name} is not a function or a class.")
    names, required = parameter_names(code)
    known = isinstance(code, type) or _known_function(name, names, required)
    place: tuple[str | None, int | None]
    try:
        place = inspect.getsourcefile(inspect.unwrap(code)), inspect.getsourcelines(code)[1]
    except (OSError, TypeError):
        place = None, None
    plausible = len(names) >= 2 and not CHORE.match(name)
    return Symbol(name, lambda: code, namespace.get, known, plausible, tuple(names), imports, *place)


def in_module(target: str, wanted: str | None, pulse: Pulse) -> dict[str, Symbol]:
    """`target` is a registered name or an installed module."""
    dotted, _, entry = registry.registered().get(target, target).partition(":")
    wanted = wanted or entry or None
    try:
        module = pulse.enter(importlib.import_module, dotted, doing=IMPORTING)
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
    return _members(module, wanted)


def _members(module: Any, wanted: str | None) -> dict[str, Symbol]:
    namespace, dotted = vars(module), module.__name__
    if not wanted and backends.is_backend(module):
        return {"backend": of_object("backend", module, namespace, (f"import {dotted} as backend",))}
    own = [name for name, each in namespace.items() if getattr(each, "__module__", None) == dotted and callable(each)]
    names = [wanted] if wanted else getattr(module, "__all__", own)
    return {
        name: of_object(
            name,
            getattr(module, name),
            namespace,
            (f"from {dotted} import {', '.join(_with_forward(name, namespace))}",),
        )
        for name in names
        if hasattr(module, name) and (wanted or callable(getattr(module, name)))
    }


def of_live(name: str, code: Any) -> tuple[dict[str, Symbol], str | None]:
    """The symbols of an object in this process, and the one that is meant."""
    if inspect.ismodule(code) and not backends.is_backend(code):
        return _members(code, None), None
    name = name if name.isidentifier() else "function"
    names = getattr(inspect.unwrap(code), "__globals__", {})
    return {name: of_object(name, code, names, (f"# Run this after the definition of {name}.",))}, name
