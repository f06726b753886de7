"""The places where unknown code takes arrays, with what their names and shapes suggest."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import permutations
from types import MethodType
from typing import Any, TypeVar

import numpy as np

from rnnspec.calling.containers import is_jax_array, is_tensor
from rnnspec.calling.layouts import Constant, Layout, Shape, Size
from rnnspec.calling.places import CELL, Place, attribute_path
from rnnspec.calling.signatures import is_autograd_function, is_module, method_of, parameters
from rnnspec.recognition import holders
from rnnspec.recognition.holders import Holder, Within
from rnnspec.recognition.operations import Operation, operation_of

KINDS = {
    "bias": r"b(?!atch)|.*bias|.*_b$",
    "matrix": r"[wuv](?!ec|al)|.*(weight|kernel|matri|_[wu]$)",
    "memory": r"c($|_|\d|prev|t|x)|.*(_c$|cell|memory)",
    "state": r"h|[as]($|_|\d|prev|t$)|.*(state|prev|hidden)",
    "input": r"x|in(?!it)|.*(seq|data|input|emb)",
}
SIZES: dict[Layout, str] = {
    Constant(0): r".*(drop|rate$)|lr$",
    Constant("cpu"): r"device$",
    Constant(1): r".*layers",
    Size("N"): r".*batch",
    Size("T"): r".*(seq|step|time)",
    Size("H"): r"(n_?|d_?|dim_?)?[ha]$|.*(hid|unit|state|neuron|cell|mem)|h_",
    Size("O"): r"(n_?|d_?|dim_?)?[oy]$|.*(out|class|categor|label)|y_",
    Size("D"): r"(n_?|d_?|dim_?)?[idx]$|.*(in(p|_|$)|vocab|emb|feat|letter)|x_",
}
"""What is passed to a parameter that takes no array, and the names of such parameters."""
A_SIZE = re.compile(r".*(size|dim|units|width|features|hiddens|len$|length)|n_|num")
TENSOR_METHODS = ("unsqueeze", "unbind", "view_as", "bmm", "bfloat16", "bool", "values")
RUNS_A_CELL = re.compile("forward|step|cell|^__call__$|^call$|^run$", re.I)
BOOKKEEPING = re.compile(r"_?(d|m|v|grad|delta)_?[WwUVb]|.*(grad|momentum|cache|velocity)")


Meaning = TypeVar("Meaning")


class Where(Enum):
    PARAMETER = auto()
    CONSTRUCTOR = auto()


@dataclass(frozen=True)
class Slot:
    name: str
    where: Where | Place
    """A place, if it is an attribute."""
    kind: str | None
    required: bool = True
    shape: Shape | None = None
    within: Within = ()
    """For an entry of a dict, tuple or object: what holds it."""
    gates: dict[str, "Slot"] = field(default_factory=dict, compare=False)
    """If it stands for one slot a gate: those."""

    @property
    def key(self) -> str:
        """Its name in what holds it."""
        return self.name.removeprefix(_outer_keys(self.within))


def _outer_keys(within: Within) -> str:
    """They tell `params["z"]["W"]` from `params["r"]["W"]`, so a slot's name begins with them."""
    return "".join(f"{name}." for name, holder in within[1:] if holder is Holder.DICT)


def _first_match(table: dict[Meaning, str], name: str) -> Meaning | None:
    return next((key for key, pattern in table.items() if re.match(pattern, name.lower())), None)


def _last_word(path: str) -> str:
    return str(["", *re.findall(r"\w+", path)][-1]).lstrip("_")


def size_of(name: str) -> Layout | None:
    return _first_match(SIZES, name)


def kind_of(name: str) -> str | None:
    return _first_match(KINDS, _last_word(name))


def nodes_of(function: Any, with_helpers: bool = True) -> Iterator[ast.AST]:
    """The syntax of a function, and of the functions of its module that it names."""
    function = inspect.unwrap(function.forward if is_autograd_function(function) else function)
    named = map(getattr(function, "__globals__", {}).get, getattr(getattr(function, "__code__", None), "co_names", ()))
    for each in (function, *filter(inspect.isfunction, named if with_helpers else ())):
        try:
            yield from ast.walk(ast.parse(textwrap.dedent(inspect.getsource(each))))
        except (OSError, TypeError, SyntaxError):
            continue


def _is_scan(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and operation_of(ast.unparse(node.func).rpartition(".")[2]) is Operation.SCAN


def has_python_loop(code: Any, method: str | None) -> bool:
    return any(isinstance(node, ast.For | ast.While | ast.comprehension) for node in nodes_of(method_of(code, method)))


def has_loop(code: Any, method: str | None) -> bool:
    return has_python_loop(code, method) or any(map(_is_scan, nodes_of(method_of(code, method))))


def _is_field(parameter: str, attribute: str) -> bool:
    """Whether `parameter.attribute` is a weight in an object, and not a method of an array."""
    is_named_so = kind_of(attribute) in ("matrix", "bias") and kind_of(parameter) != "input"
    return is_named_so and not hasattr(np.ndarray, attribute) and attribute not in TENSOR_METHODS


def _is_called(function: Any, name: str) -> bool:
    calls = (node for node in nodes_of(function, with_helpers=False) if isinstance(node, ast.Call))
    return any(isinstance(call.func, ast.Name) and call.func.id == name for call in calls)


def of_call(function: Any, where: Where, despite_functions: bool = False) -> tuple[list[Slot], dict[str, Layout]]:
    """The parameters that may take arrays, and those that take sizes. There are none if one must take a function."""
    slots, sizes, nodes = [], {}, list(nodes_of(function))
    for each in parameters(function):
        required = each.default is each.empty
        if not required and (each.default is not None or kind_of(each.name) is None or each.kind is each.KEYWORD_ONLY):
            break
        if required and _is_called(function, each.name):
            if despite_functions:
                continue
            return [], {}
        if A_SIZE.match(each.name) and (size := size_of(each.name)):
            sizes[each.name] = size
            continue
        for key, within in holders.entries(nodes, each.name, partial(_is_field, each.name)):
            slots.append(Slot(_outer_keys(within) + key, where, kind_of(key), within=within))
    return slots, sizes


def constructions(code: type, unnamed: str = "DHO") -> Iterator[dict[str, Layout]]:
    """Ways to give a constructor its sizes, the likeliest first. Those that no name suggests come in this order."""
    required = [each.name for each in parameters(code) if each.default is each.empty]
    if any(kind_of(name) == "matrix" and not A_SIZE.match(name) for name in required):
        return
    built: dict[str, Layout | None] = {}
    for each in parameters(code):
        size = size_of(each.name)
        if each.name in required or (type(each.default) is int and size in list(map(Size, "DHON"))):
            built[each.name] = size
    unknown = [name for name, size in built.items() if size is None]
    unused = [size for size in map(Size, unnamed) if size not in built.values()]
    for chosen in permutations(unused, len(unknown)):
        yield {name: size or chosen[unknown.index(name)] for name, size in built.items()}


def _members(name: str, value: Any) -> dict[Place, Any]:
    """Of an attribute that is a dict or an object."""
    place = CELL.attribute(name)
    if isinstance(value, dict) and not name.startswith("_") and not BOOKKEEPING.match(name):
        return {place.at(key): each for key, each in value.items() if isinstance(key, str) and key}
    return {place.attribute(key): each for key, each in getattr(value, "__dict__", {}).items()}


def attributes(cell: Any) -> dict[Place, Shape]:
    """The shape of each attribute that holds floats."""
    named = cell.named_parameters() if is_module(type(cell)) else ()
    found = {attribute_path(name): tuple(value.shape) for name, value in named}
    own = getattr(cell, "__dict__", {})
    seen = {id(value) for value in own.values()}
    for name, value in own.items():
        inside = {place: each for place, each in _members(name, value).items() if id(each) not in seen}
        for place, array in ({CELL.attribute(name): value} if _shape(value) else inside).items():
            if (shape := _shape(array)) and not BOOKKEEPING.match(place.words[-1].lstrip("_")):
                found[place] = shape
    return found


def _shape(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, list) and value:
        inner = () if isinstance(value[0], float | int) else isinstance(value[0], list) and _shape(value[0])
        return (len(value), *inner) if isinstance(inner, tuple) else None
    is_array = isinstance(value, np.ndarray) or is_tensor(value) or is_jax_array(value)
    return tuple(value.shape) if is_array else None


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
