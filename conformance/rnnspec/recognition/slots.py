"""The places where unknown code takes arrays, with what their names and shapes suggest."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from types import MethodType
from typing import Any

import numpy as np

from rnnspec.calling.bindings import is_module, method_of, parameters
from rnnspec.calling.containers import is_tensor

KINDS = {
    "bias": r"b(?!atch)|.*bias|.*_b$",
    "matrix": r"[wuv](?!ec|al)|.*(weight|kernel|matri|_[wu]$)",
    "memory": r"c($|_|\d|prev|t|x)|.*(_c$|cell|memory)",
    "state": r"h|[as]($|_|\d|prev|t$)|.*(state|prev|hidden)",
    "input": r"x|in(?!it)|.*(seq|data|input|emb)",
}
SIZES = {
    "0": r".*(drop|rate$)|lr$",
    "'cpu'": r"device$",
    "1": r".*layers",
    "N": r".*batch",
    "T": r".*(seq|step|time)",
    "H": r"(n_?|d_?|dim_?)?[ha]$|.*(hid|unit|state|neuron|cell|mem)|h_",
    "O": r"(n_?|d_?|dim_?)?[oy]$|.*(out|class|categor|label)|y_",
    "D": r"(n_?|d_?|dim_?)?[idx]$|.*(in(p|_|$)|vocab|emb|feat|letter)|x_",
}
A_SIZE = re.compile(r".*(size|dim|units|features|hiddens|len$|length)|n_|num")
TENSOR_METHODS = ("unsqueeze", "unbind", "view_as", "bmm", "bfloat16", "bool", "values")
RUNS_A_CELL = re.compile("forward|step|cell|^__call__$|^call$|^run$", re.I)
BOOKKEEPING = re.compile(r"_?(d|m|v|grad|delta)_?[WwUVb]|.*(grad|momentum|cache|velocity)")


@dataclass(frozen=True)
class Slot:
    name: str
    where: str
    """The field of a binding that it belongs to: `takes`, `built` or `sets`."""
    kind: str | None
    required: bool = True
    shape: tuple[int, ...] | None = None
    within: tuple[str, str] | None = None
    """For an entry of a dict, tuple or object: that parameter's name, and which of them it is."""
    gates: dict[str, "Slot"] = field(default_factory=dict, compare=False)
    """If it stands for one slot a gate: those."""


def _first_match(table: dict[str, str], name: str) -> str | None:
    return next((key for key, pattern in table.items() if re.match(pattern, name.lower())), None)


def _last_word(path: str) -> str:
    return str(re.findall(r"\w+", path)[-1]).lstrip("_")


def kind_of(name: str) -> str | None:
    return _first_match(KINDS, _last_word(name))


def _trees(function: Any) -> Iterator[ast.AST]:
    """The syntax of a function, and of the functions of its module that it names."""
    function = inspect.unwrap(function)
    named = map(getattr(function, "__globals__", {}).get, getattr(getattr(function, "__code__", None), "co_names", ()))
    for each in (function, *filter(inspect.isfunction, named)):
        try:
            yield from ast.walk(ast.parse(textwrap.dedent(inspect.getsource(each))))
        except (OSError, TypeError, SyntaxError):
            continue


def has_loop(code: Any, method: str | None) -> bool:
    function = method_of(code, method)
    return any(isinstance(node, ast.For | ast.While | ast.comprehension) for node in _trees(function))


def _entries(function: Any, name: str) -> tuple[str, list[str]]:
    """The keys or fields that `function` reads from its parameter, or the names that it unpacks it into."""
    keys, fields = [], []
    for node in _trees(function):
        holder = getattr(getattr(node, "value", None), "id", "")
        if holder == name or ("param" in holder and "param" in name):
            match node:
                case ast.Subscript(slice=ast.Constant(value=str(key))):
                    keys.append(key)
                case ast.Attribute(attr=field) if kind_of(field) in ("matrix", "bias") and kind_of(name) != "input":
                    fields += [field] * (not hasattr(np.ndarray, field) and field not in TENSOR_METHODS)
                case ast.Assign(targets=[ast.Tuple(elts=targets) | ast.List(elts=targets)]):
                    return "tuple", list(map(ast.unparse, targets))
    return ("dict", list(dict.fromkeys(keys))) if keys else ("fields", list(dict.fromkeys(fields)))


def of_call(function: Any, where: str) -> tuple[list[Slot], dict[str, str]]:
    """The parameters that may take arrays, and those that take sizes."""
    slots, sizes = [], {}
    for each in parameters(function):
        required = each.default is each.empty
        if not required and (each.default is not None or kind_of(each.name) is None or each.kind is each.KEYWORD_ONLY):
            break
        holder, entries = _entries(function, each.name)
        if A_SIZE.match(each.name) and (size := _first_match(SIZES, each.name)):
            sizes[each.name] = size
        elif entries:
            slots += [Slot(entry, where, kind_of(entry), within=(each.name, holder)) for entry in entries]
        else:
            slots.append(Slot(each.name, where, kind_of(each.name)))
    return slots, sizes


def constructions(code: type) -> Iterator[dict[str, str]]:
    """Ways to give a constructor its sizes, the likeliest first."""
    if any(
        kind_of(each.name) == "matrix" and not A_SIZE.match(each.name)
        for each in parameters(code)
        if each.default is each.empty
    ):
        return
    built: dict[str, str | None] = {}
    for each in parameters(code):
        size = _first_match(SIZES, each.name)
        if each.default is each.empty or (type(each.default) is int and size in ("D", "H", "O", "N")):
            built[each.name] = size
    unknown = [name for name, size in built.items() if size is None]
    for chosen in permutations([size for size in "DHO" if size not in built.values()], len(unknown)):
        yield {name: size or chosen[unknown.index(name)] for name, size in built.items()}


def attributes(cell: Any) -> dict[str, tuple[int, ...]]:
    """The shape of each attribute that holds floats, by its path as Python spells it."""
    named = cell.named_parameters() if is_module(type(cell)) else ()
    found = {re.sub(r"\.(\d+)", r"[\1]", name): tuple(value.shape) for name, value in named}
    seen = {id(value) for value in getattr(cell, "__dict__", {}).values()}
    for name, value in getattr(cell, "__dict__", {}).items():
        inner = {f"{name}.{key}": each for key, each in getattr(value, "__dict__", {}).items()}
        if isinstance(value, dict) and not name.startswith("_") and not BOOKKEEPING.match(name):
            inner = {f"{name}[{key!r}]": each for key, each in value.items() if isinstance(key, str) and key}
        inner = {path: each for path, each in inner.items() if id(each) not in seen}
        for path, held in ({name: value} if _shape(value) else inner).items():
            if (shape := _shape(held)) and not BOOKKEEPING.match(_last_word(path)):
                found[path] = shape
    return found


def _shape(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, list) and value:
        inner = () if isinstance(value[0], float | int) else isinstance(value[0], list) and _shape(value[0])
        return (len(value), *inner) if isinstance(inner, tuple) else None
    return tuple(value.shape) if isinstance(value, np.ndarray) or is_tensor(value) else None


def methods(code: type, recurrent: Sequence[str], only: str | None) -> Iterator[tuple[str, Any]]:
    """Each method that may run the cell: the name to call, and a function with the parameters that it then takes."""
    if is_module(code) and only in (None, "forward"):
        yield "__call__", MethodType(method_of(code, "__call__"), code)
    names = [name for name in dir(code) if RUNS_A_CELL.search(name) or name in recurrent]
    for name in sorted(names, key=lambda each: (each != "forward", each.startswith("_"))):
        inherited = is_module(code) and (name == "forward" or hasattr(sys.modules["torch"].nn.Module, name))
        if only not in (None, name) or inherited or name == "__init__" or "back" in name.lower():
            continue
        if inspect.isroutine(method := getattr(code, name)) and hasattr(method, "__code__"):
            plain = inspect.isfunction(inspect.getattr_static(code, name, None))
            yield name, MethodType(method, code) if plain else method
