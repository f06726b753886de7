"""What code calls the things that it returns, so that a report can use those names."""

import ast
import inspect
import textwrap
from functools import lru_cache
from types import FunctionType
from typing import Any

from rnnspec.calling.places import Key, Place


@lru_cache(maxsize=32)
def _returned(function: FunctionType) -> ast.expr | None:
    """The expression that ends a function."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError, IndexError):
        return None
    last = definition.body[-1] if isinstance(definition, ast.FunctionDef) else None
    return last.value if isinstance(last, ast.Return) else None


def _item(node: ast.expr | None, position: int) -> ast.expr | None:
    if not isinstance(node, ast.Tuple | ast.List) or any(isinstance(each, ast.Starred) for each in node.elts):
        return None
    return node.elts[position] if position < len(node.elts) else None


def name_at(function: Any, place: Place) -> str | None:
    """Of what a function returns at this place: its key in a dict, or the variable in the `return` statement."""
    if place.skips_first:
        return None
    if place.moves and isinstance(last := place.moves[-1], Key) and isinstance(last.key, str):
        return last.key
    written = inspect.unwrap(function)
    node = _returned(written) if isinstance(written, FunctionType) else None
    for move in place.moves:
        node = _item(node, move.key) if isinstance(move, Key) and isinstance(move.key, int) else None
    return node.id if isinstance(node, ast.Name) else None
