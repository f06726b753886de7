"""Reads from a function's source what it expects inside a parameter that takes several arrays."""

import ast
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto


class Holder(Enum):
    """What a parameter that takes several arrays is."""

    TUPLE = auto()
    DICT = auto()
    FIELDS = auto()


Within = tuple[tuple[str, Holder], ...]
"""The holders around an entry, from the parameter inwards: each one's name or key, and what it is."""
Entry = tuple[str, Within]


def _is_reference(node: ast.AST | None, parameter: str, keys: Sequence[str]) -> bool:
    """Whether a node is `parameter[key][key]`. A helper may shorten `parameters` to `params`."""
    match node:
        case ast.Subscript(value=outer, slice=ast.Constant(value=key)) if keys:
            return key == keys[-1] and _is_reference(outer, parameter, keys[:-1])
        case ast.Name(id=name) if not keys:
            return name == parameter or ("param" in name and "param" in parameter)
    return False


def _unpacked(target: ast.expr, name: str, outer: Within) -> Iterator[Entry]:
    """The variables in a target such as `(W, b), (U, c)`."""
    if not isinstance(target, ast.Tuple | ast.List):
        yield name, outer
        return
    for item in target.elts:
        yield from _unpacked(item, ast.unparse(item), (*outer, (name, Holder.TUPLE)))


def entries(nodes: list[ast.AST], name: str, is_field: Callable[[str], bool], outer: Within = ()) -> list[Entry]:
    """Each array that these nodes take out of `name`, by unpacking it or by a key or field. Or else `name` itself."""
    parameter, *path = [*(holder for holder, _ in outer), name]
    keys, fields = [], []
    for node in nodes:
        if _is_reference(getattr(node, "value", None), parameter, path):
            match node:
                case ast.Subscript(slice=ast.Constant(value=str(key))):
                    keys.append(key)
                case ast.Attribute(attr=field) if not outer and is_field(field):
                    fields.append(field)
                case ast.Assign(targets=[ast.Tuple() | ast.List() as target]):
                    return list(_unpacked(target, name, outer))
    if keys:
        inside = (*outer, (name, Holder.DICT))
        return [entry for key in dict.fromkeys(keys) for entry in entries(nodes, key, is_field, inside)]
    return [(field, ((name, Holder.FIELDS),)) for field in dict.fromkeys(fields)] or [(name, outer)]
