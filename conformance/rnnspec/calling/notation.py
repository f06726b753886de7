"""Reads the short notation of the table of conventions, which is how a binding prints itself."""

import ast

from rnnspec.calling import layouts
from rnnspec.calling.layouts import GateOrder, Layout
from rnnspec.calling.places import FROM_FORWARD, RESULT, Place


def _layout(node: ast.expr, gates: GateOrder) -> Layout:
    def each(nodes: list[ast.expr]) -> tuple[Layout, ...]:
        return tuple(_layout(node, gates) for node in nodes)

    match node:
        case ast.Name(name):
            return layouts.Named(name)
        case ast.Attribute(of, "T"):
            return layouts.Transposed(_layout(of, gates))
        case ast.Subscript(ast.Name(FROM_FORWARD.root), index):
            return layouts.FromForward(FROM_FORWARD.at(ast.literal_eval(index)))
        case ast.Subscript(of, ast.Constant(None)):
            return layouts.AddedAxis(_layout(of, gates), 0)
        case ast.Subscript(of, ast.Constant(0)):
            return layouts.OnlyUnit(_layout(of, gates))
        case ast.Subscript(of, ast.Tuple([ast.Slice(), ast.Constant(None)])):
            return layouts.AddedAxis(_layout(of, gates), 1)
        case ast.Call(ast.Attribute(of, "swapaxes"), axes):
            return layouts.Swapped(_layout(of, gates), *map(ast.literal_eval, axes))
        case ast.Call(ast.Attribute(of, "reshape"), [_, ast.Name(width)]):
            return layouts.StepsJoined(_layout(of, gates), width)
        case ast.Call(ast.Name("row"), [of]):
            return layouts.OneRow(_layout(of, gates))
        case ast.Call(ast.Name("gates"), [of, ast.Constant(str(chosen))]):
            return layouts.Gates(_layout(of, gates), chosen, gates)
        case ast.Call(ast.Name("join"), items):
            return layouts.Joined(each(items))
        case ast.Call(ast.Name("stack"), items):
            return layouts.Stacked(each(items))
        case ast.Call(ast.Name("dict"), [], entries):
            return layouts.dict_of({str(entry.arg): _layout(entry.value, gates) for entry in entries})
        case ast.Tuple(items):
            return layouts.TupleOf(each(items))
        case ast.List(items):
            return layouts.ListOf(each(items))
    raise ValueError(f"{ast.unparse(node)} is not a layout.")


def _items(text: str, gates: GateOrder) -> list[tuple[str | None, Layout]]:
    """Of `x; prev_h=h_prev`: each layout, with the name that it is given, if any."""
    found: list[tuple[str | None, Layout]] = []
    for statement in ast.parse(text).body:
        assert isinstance(statement, ast.Assign | ast.Expr)
        name = ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else None
        found.append((name, _layout(statement.value, gates)))
    return found


def named_layouts(text: str, gates: GateOrder) -> dict[str, Layout]:
    """Parameters or attributes. One that stands alone has its array's name."""
    return {name or str(layout): layout for name, layout in _items(text, gates)}


def result_layouts(text: str, gates: GateOrder) -> dict[Place, Layout | None]:
    """A dict if the items have names, a tuple if there are several. `_` is not judged."""
    items = _items(text, gates)
    found: dict[Place, Layout | None] = {}
    for at, (key, layout) in enumerate(items):
        place = RESULT.at(key or at) if key or len(items) > 1 else RESULT
        if layout == layouts.Named("_"):
            found[place] = None
        else:
            found.update(layout.leaves(place))
    return found
