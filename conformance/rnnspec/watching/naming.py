"""Finds the user's own words for a recorded value."""

import ast
import linecache
from functools import lru_cache

from rnnspec.judging.results import SourceLine
from rnnspec.recording.graph import Node
from rnnspec.recording.sites import Spot


@lru_cache(64)
def _statements(text: str) -> list[ast.stmt]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
    except SyntaxError:
        return []


def loop_at(spot: Spot) -> ast.stmt | None:
    """The innermost one around it."""
    loops = [
        each for each in _statements("".join(linecache.getlines(spot.file))) if isinstance(each, ast.For | ast.While)
    ]
    around = [each for each in loops if each.lineno <= spot.line <= (each.end_lineno or 0)]
    return max(around, key=lambda each: each.lineno, default=None)


def statements_in(file: str) -> list[ast.stmt]:
    """Those that hold no others."""
    return [each for each in _statements("".join(linecache.getlines(file))) if not hasattr(each, "body")]


def statement_at(spot: Spot) -> ast.stmt | None:
    around = [each for each in statements_in(spot.file) if each.lineno <= spot.line <= (each.end_lineno or 0)]
    begun = [each for each in around if (each.lineno, each.col_offset) <= (spot.line, spot.column)]
    return max(begun, key=lambda each: (each.lineno, each.col_offset), default=None)


def assigned(statement: ast.stmt | None) -> ast.expr | None:
    match statement:
        case ast.Assign(targets=[target, *_]) | ast.AugAssign(target=target) | ast.AnnAssign(target=target):
            return target
    return None


def _covers(spot: Spot, value: ast.expr) -> bool:
    return spot.span == (value.lineno, value.end_lineno, value.col_offset, value.end_col_offset)


def variable_of(node: Node) -> str | None:
    """What the value is assigned to, also by way of a `return`."""
    for spot in node.site.spots:
        statement = statement_at(spot)
        target, value = assigned(statement), getattr(statement, "value", None)
        pairs = (
            zip(target.elts, value.elts)
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
            else [(target, value)]
        )
        for name, expression in pairs:
            if name and expression and (isinstance(statement, ast.AugAssign) or _covers(spot, expression)):
                return None if isinstance(name, ast.Tuple) else ast.unparse(name).removeprefix("self.")
        if not (isinstance(statement, ast.Return) and value and _covers(spot, value)):
            break
    return None


def source_line(file: str, line: int) -> SourceLine:
    return SourceLine(file, line, linecache.getline(file, line).strip())
