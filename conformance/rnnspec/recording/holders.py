"""Finds the arrays that variables, containers and objects hold, with the names that the code knows them by."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from itertools import islice
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from rnnspec.calling.containers import is_tensor
from rnnspec.recording.graph import Node
from rnnspec.recording.memory import is_array

MOST_ITEMS = 64
"""Of a list or a dict. One that is longer holds data, not weights."""
TORCH_S_OWN = ("_parameters", "_modules", "_buffers")


class Attribute(str):
    """A step in a path that is written with a dot."""


class Scope(int):
    """A first step, which tells one function's variables from another's."""


Path = tuple[Any, ...]
"""The attributes, keys and indices that lead to an array."""


def name_of(path: Path) -> str:
    """As the code would write it, such as `layers[0].W` or `params['b']`."""
    steps = (f".{step}" if isinstance(step, Attribute) else f"[{step!r}]" for step in path if type(step) is not Scope)
    return "".join(steps).removeprefix(".").removeprefix("self.")


def _parts(value: Any, objects: bool) -> Iterator[tuple[Any, Any]]:
    if hasattr(type(value), "_fields") and isinstance(value, tuple):
        yield from zip(map(Attribute, value._fields), value)  # type: ignore[attr-defined]
    elif isinstance(value, dict):
        yield from islice(value.items(), MOST_ITEMS)
    elif isinstance(value, list | tuple | deque):
        yield from enumerate(islice(value, MOST_ITEMS))
    elif objects and _is_worth_opening(value):
        attributes = dict(getattr(value, "__dict__", {}))
        attributes |= {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}
        for name in TORCH_S_OWN:
            attributes |= attributes.pop(name, {})
        yield from ((Attribute(name), part) for name, part in attributes.items())


def _is_worth_opening(value: Any) -> bool:
    if isinstance(value, type | ModuleType | FunctionType):
        return False
    package = type(value).__module__.partition(".")[0]
    return isinstance(value, SimpleNamespace) or package not in (
        "builtins",
        "rnnspec",
        "matplotlib",
        "pandas",
        "logging",
    )


def arrays_in(value: Any, depth: int = 6, objects: bool = True) -> dict[Path, Any]:
    """Arrays, tensors and floats, the nearest first."""
    found: dict[Path, Any] = {}
    waiting: deque[tuple[Path, Any]] = deque([((), value)])
    opened: set[int] = set()
    while waiting:
        path, part = waiting.popleft()
        if is_array(part) or is_tensor(part) or isinstance(part, float | np.floating):
            found[path] = part
        elif len(path) < depth and id(part) not in opened and not isinstance(part, str | int):
            opened.add(id(part))
            waiting += (((*path, step), inner) for step, inner in _parts(part, objects))
    return found


def variables(own: Mapping[str, Any], shared: Mapping[str, Any]) -> SimpleNamespace:
    """So that paths begin with a plain name. A function's own variables come before the global ones."""
    names = {**own, **{name: value for name, value in shared.items() if name not in own}}
    return SimpleNamespace(**{name: value for name, value in names.items() if not name.startswith("__")})


def _remoteness(path: Path) -> tuple[int, int]:
    """Of two names that are as short, a caller's comes before that of the function that it calls."""
    name, scope = name_of(path), path[0] if path and type(path[0]) is Scope else 0
    return name.count(".") + name.count("["), -scope


def names_in(held: Mapping[Path, Node]) -> dict[Node, str]:
    """For each node, its shortest name that no other node has, as two layers both have a `W`."""
    options: dict[Node, list[str]] = {}
    for path in sorted(held, key=_remoteness):
        options.setdefault(held[path], []).append(name_of(path))
    owners = Counter(name for names in options.values() for name in set(names))
    return {node: min(names, key=lambda name: owners[name] > 1) for node, names in options.items()}
