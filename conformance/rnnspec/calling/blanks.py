"""Finds the blanks that a starter file leaves to be filled in, such as `h = None`."""

import ast
import inspect
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from rnnspec.loading.errors import is_library


def _tree(code: Any) -> ast.AST:
    """A function's syntax tree, with its file's line numbers. It is empty if the source cannot be had."""
    try:
        lines, first = inspect.getsourcelines(code)
        # A method is indented, so it needs a line to stand under.
        above = "if True:\n" if lines[0][0].isspace() else "\n"
        function = ast.parse(above + "".join(lines)).body[0]
    except (OSError, TypeError, SyntaxError, IndexError):
        return ast.Pass()
    return ast.increment_lineno(function.body[0] if isinstance(function, ast.If) else function, first - 2)


def _is_none(node: ast.AST | None) -> bool:
    if isinstance(node, ast.Tuple):
        return bool(node.elts) and all(map(_is_none, node.elts))
    return isinstance(node, ast.Constant) and node.value is None


def _names(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, use)}


def _set_to_none(function: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and _is_none(node.value):
            yield from node.targets
        elif isinstance(node, ast.AnnAssign) and _is_none(node.value):
            yield node.target


def _blank_names(function: ast.AST) -> set[str]:
    """Those set to None. One that a condition tests or sets is an optional value, and no blank."""
    names = {name for target in _set_to_none(function) for name in _names(target, ast.Store)}
    for node in ast.walk(function):
        if isinstance(node, ast.If | ast.IfExp):
            names -= _names(node.test, ast.Load) | _names(node, ast.Store)
    return names


def _is_blank_itself(node: ast.AST) -> bool:
    """Whether it is code that could never run, as `h, c = None`, `total += None` and `range(None)` are."""
    if isinstance(node, ast.Assign | ast.AugAssign):
        return _is_none(node.value)
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "range" and any(map(_is_none, node.args))


def _stopped_at_blank(frame: FrameType, line: int) -> bool:
    function = _tree(frame.f_code)
    here = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.expr | ast.Assign | ast.AugAssign) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    read = {name for node in here for name in _names(node, ast.Load)}
    read |= {name for node in here if isinstance(node, ast.AugAssign) for name in _names(node.target, ast.Store)}
    still_none = {name for name, value in frame.f_locals.items() if value is None}
    return any(map(_is_blank_itself, here)) or bool(read & still_none & _blank_names(function))


def raised_at_blank(error: BaseException) -> bool:
    """Whether the line that raised is a blank or uses one."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_library(frame.f_code.co_filename)
    ]
    # A function that was handed a blank may fail for a reason of its own.
    suspects = frames if "None" in str(error) else frames[-1:]
    return any(_stopped_at_blank(frame, line) for frame, line in suspects)


def _functions(code: Any) -> list[ast.AST]:
    members = vars(code).values() if isinstance(code, type) else [code]
    return [_tree(each) for each in members if inspect.isroutine(each)]


def returns_blank(code: Any) -> bool:
    """Whether a function, or a class's method, has a blank that it goes on to use."""
    return any(_blank_names(each) & _names(each, ast.Load) for each in _functions(code))


def stores_blank(code: Any) -> bool:
    """Whether it has a line like `states[t] = None`, which NumPy takes for NaN."""
    return any(isinstance(target, ast.Subscript) for each in _functions(code) for target in _set_to_none(each))
