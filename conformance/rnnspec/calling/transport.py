"""Takes a binding from one process to another, as JSON."""

from dataclasses import fields, is_dataclass
from typing import Any

from rnnspec.calling import layouts, places
from rnnspec.calling.bindings import Binding, Family

KINDS: dict[str, Any] = {
    name: kind
    for name, kind in {**vars(layouts), **vars(places), "Binding": Binding}.items()
    if isinstance(kind, type) and is_dataclass(kind)
}


def to_json(value: Any) -> Any:
    """All but a number or a string becomes a list that begins with its kind."""
    if is_dataclass(value):
        return [type(value).__name__, *(to_json(getattr(value, each.name)) for each in fields(value))]
    if isinstance(value, Family):
        return ["Family", value.value]
    if isinstance(value, dict):
        return ["dict", *map(to_json, value.items())]
    if isinstance(value, tuple):
        return ["tuple", *map(to_json, value)]
    return value


def from_json(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    kind, items = value[0], [from_json(item) for item in value[1:]]
    if kind == "Family":
        return Family(items[0])
    if kind == "dict":
        return dict(items)
    if kind == "tuple":
        return tuple(items)
    return KINDS[kind](*items)
