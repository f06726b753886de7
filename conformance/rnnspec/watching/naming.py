"""Finds the user's own words for a recorded value."""

import ast
import linecache
from functools import lru_cache

from rnnspec.judging.results import SourceLine
from rnnspec.recording.graph import Node
from rnnspec.recording.sites import Spot

LONGEST_NAME = 40


@lru_cache(64)
def _parsed(text: str) -> list[ast.stmt]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
    except SyntaxError:
        return []


def _statements(file: str) -> list[ast.stmt]:
    return sorted(_parsed("".join(linecache.getlines(file))), key=lambda each: (each.lineno, each.col_offset))


def _holds(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= (statement.end_lineno or 0)


@lru_cache(4096)
def statement_at(spot: Spot) -> ast.stmt | None:
    """The innermost."""
    around = [each for each in _statements(spot.file) if _holds(each, spot.line)]
    return next((each for each in reversed(around) if (each.lineno, each.col_offset) <= (spot.line, spot.column)), None)


def loop_at(spot: Spot) -> ast.stmt | None:
    """The innermost one around it."""
    loops = [each for each in _statements(spot.file) if isinstance(each, ast.For | ast.While)]
    return next((each for each in reversed(loops) if _holds(each, spot.line)), None)


def source_line(file: str, line: int) -> SourceLine:
    return SourceLine(file, line, linecache.getline(file, line).strip())


def _is_at(spot: Spot, code: ast.AST | None) -> bool:
    places = ("lineno", "end_lineno", "col_offset", "end_col_offset")
    return spot.span == tuple(getattr(code, each, None) for each in places)


def _assignments(statement: ast.stmt | None) -> list[tuple[ast.expr, ast.AST | None]]:
    """Each target, with what it is given."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets), *_], value=value):
            return list(zip(targets, value.elts if isinstance(value, ast.Tuple) else [None] * len(targets)))
        case ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=value):
            return [(target, value)]
        case ast.AugAssign(target=target):
            return [(target, statement)]
    return []


def _text(expression: ast.expr) -> str:
    return ast.unparse(expression).removeprefix("self.")


def _target_of(node: Node) -> ast.expr | None:
    for spot in node.site.spots:
        statement = statement_at(spot)
        for target, value in _assignments(statement):
            if _is_at(spot, value):
                return target
        if not (isinstance(statement, ast.Return) and _is_at(spot, statement.value)):
            break
    return None


def _without_steps(expression: ast.expr) -> ast.expr:
    """`hs[t]` is `hs`, and `cache["h"][t]` is `cache["h"]`."""
    while isinstance(expression, ast.Subscript) and not isinstance(getattr(expression.slice, "value", None), str):
        expression = expression.value
    return expression


def variable_of(node: Node) -> str | None:
    """What the value is assigned to, also by way of a `return`."""
    target = _target_of(node)
    return _text(target) if target else None


def plain_variable_of(node: Node) -> str | None:
    """Without an index for the step."""
    target = _target_of(node)
    return _text(_without_steps(target)) if target else None


def _operand(node: Node, at: int) -> ast.expr | None:
    if not node.site.spots or node.is_gather or not (statement := statement_at(node.site.spots[0])):
        return None
    operands: list[ast.expr] = []
    match next((each for each in ast.walk(statement) if _is_at(node.site.spots[0], each)), None):
        case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right):
            operands = [left, right]
        case ast.Call(func=ast.Attribute(value=owner), args=arguments) if len(arguments) == len(node.operands) - 1:
            operands = [owner, *arguments]
        case ast.Call(args=arguments):
            operands = arguments
    return operands[at] if len(operands) == len(node.operands) else None


def operand_text(node: Node, at: int) -> str | None:
    """An operand as it is written, without a transpose."""
    text = _text(operand).removesuffix(".T") if (operand := _operand(node, at)) else None
    return text if text and len(text) <= LONGEST_NAME else None


def _variable(node: Node, at: int) -> str | None:
    operand = _operand(node, at)
    while isinstance(operand, ast.Attribute) and operand.attr == "T":
        operand = operand.value
    return _text(operand) if isinstance(operand, ast.Name | ast.Attribute) else None


def is_a_variable(node: Node, at: int) -> bool:
    return _variable(node, at) is not None


def is_carried(node: Node, at: int) -> bool:
    """Whether an operand's variable was given its value by a later line, in the loop's round before, or by a caller."""
    origin = origin_of(node, at)
    return is_a_variable(node, at) and (origin is None or origin.lineno > node.site.spots[0].line)


def origin_of(node: Node, at: int) -> ast.stmt | None:
    """The assignment that gave an operand's variable its value: the one before, or else the last in the loop."""
    spot, name = node.site.spots[0], _variable(node, at)
    own, loop = statement_at(spot), loop_at(spot)
    giving = [each for each in _statements(spot.file) if any(_text(target) == name for target, _ in _assignments(each))]
    if loop:
        giving = [each for each in giving if _holds(loop, each.lineno)]
    start = (own.lineno, own.col_offset) if own else (spot.line, 0)
    before = [each for each in giving if (spot.code.co_firstlineno, 0) <= (each.lineno, each.col_offset) < start]
    return next(iter((before or (giving if loop else []))[::-1]), None)


def return_of(node: Node) -> ast.stmt | None:
    """The `return` that hands a value's variable back as it is."""
    if not node.site.spots or not (name := variable_of(node)):
        return None
    spot = node.site.spots[0]
    last = max(line or 0 for _, _, line in spot.code.co_lines())
    for statement in _statements(spot.file):
        if isinstance(statement, ast.Return) and statement.value and spot.line < statement.lineno <= last:
            return statement if name in map(_text, getattr(statement.value, "elts", [statement.value])) else None
    return None
