"""Runs a page's Python on symbols, which makes a formula of it."""

import __future__

import ast
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from rnnspec.arithmetic.expressions import ARRAY, PAGE, Expression, Formula, array
from rnnspec.arithmetic.functions import FUNCTIONS
from rnnspec.arithmetic.precisions import Array
from rnnspec.standard import pages
from rnnspec.standard.pages import Code, Mistake, Page

NAMING, COMPARED = "__naming__", "__compared__"
PRINTED = 5e-9
"""Published values have 8 decimals."""
OFFERED = "+ - * @ .T and tanh, sigmoid, relu, softplus, exp, clamp, split and join, which need no import"
UNEVALUATED_ANNOTATIONS = __future__.annotations.compiler_flag


def _bound(statement: ast.AST) -> set[str]:
    """The names that a statement gives values to, or `return`."""
    if isinstance(statement, ast.Return):
        return {"return"}
    targets: list[ast.expr] = statement.targets if isinstance(statement, ast.Assign) else []
    if isinstance(statement, ast.AnnAssign | ast.AugAssign):
        targets = [statement.target]
    return {node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)} - {"_"}


def _replaced(line: ast.stmt, tree: ast.Module, function: ast.FunctionDef) -> list[ast.AST]:
    """The statements that a mistake's line stands for: the function's own, or failing that a helper's."""
    for scope in (function, tree):
        if found := [node for node in ast.walk(scope) if _bound(line) & _bound(node)]:
            found = [node for node in found if _bound(node) == _bound(line)] or found
            # Of statements that follow one another it is the last. Branches each have their own.
            return found[-1:] if all(node in function.body for node in found) else found
    return []


class _Mistaken(ast.NodeTransformer):
    def __init__(self, lines: dict[ast.AST, list[ast.stmt]]) -> None:
        self.lines = lines

    def visit(self, node: ast.AST) -> Any:
        return self.lines.get(node) or self.generic_visit(node)


def _with_mistake(page: Page, tree: ast.Module, mistake: Mistake) -> Any:
    function, lines = pages.main_in(page, tree), dict[ast.AST, list[ast.stmt]]()
    for line in pages.syntax(page, mistake.code).body:
        if not (statements := _replaced(line, tree, function)):
            raise page.error(line.lineno, "A near miss must assign to one of the formula's names, or return.")
        for statement in statements:
            lines.setdefault(statement, []).append(line)
    return _Mistaken(lines).visit(tree)


def _compared(value: Any) -> Any:
    if isinstance(value, Expression):
        raise TypeError("a formula cannot compare arrays")
    return value


class _Watching(ast.NodeTransformer):
    """Has each `return` tell what the function's variables are called, and each comparison what it compares."""

    def visit_Compare(self, node: ast.Compare) -> ast.Compare:
        sides: list[ast.expr] = [
            ast.copy_location(ast.Call(ast.Name(COMPARED, ast.Load()), [side], []), node)
            for side in (node.left, *node.comparators)
        ]
        is_about_values = not isinstance(node.ops[0], ast.Is | ast.IsNot)
        watched = ast.copy_location(ast.Compare(sides[0], node.ops, sides[1:]), node)
        return ast.fix_missing_locations(watched) if is_about_values else node

    def visit_Return(self, node: ast.Return) -> ast.Return:
        self.generic_visit(node)
        variables = ast.Call(ast.Name("locals", ast.Load()), [], [])
        told = ast.Call(ast.Name(NAMING, ast.Load()), [node.value or ast.Constant(None), variables], [])
        return ast.fix_missing_locations(ast.copy_location(ast.Return(ast.copy_location(told, node)), node))


@contextmanager
def _blaming(page: Page, code: Code, offer: str = "") -> Iterator[None]:
    """Turns an exception in a page's code into an error with its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == page.file]
        is_unknown = isinstance(error, NameError | AttributeError | TypeError)
        hint = offer if is_unknown else ""
        problem = str(error).replace("'Expression' object", "An array").replace("'Expression'", "array")
        problem = problem.replace("not Expression", "not a formula's array").rstrip(".")
        raise page.error(lines[-1] if lines else code.line, f"{type(error).__name__}: {problem}.{hint}") from None


@cache
def trace(page: Page, mistake: Mistake | None = None, **options: Any) -> Formula:
    """`options` are keywords for the page's function."""
    assert page.formula
    tree, function = pages.syntax(page, page.formula), pages.main_function(page, page.formula)
    if mistake:
        tree = _with_mistake(page, tree, mistake)
    names: dict[Expression, str] = {}

    def naming(result: Any, variables: dict[str, Any]) -> Any:
        named = {value: name for name, value in variables.items() if isinstance(value, Expression)}
        names.update({value: name for value, name in named.items() if value.operation is not ARRAY and name != "_"})
        return result

    namespace: dict[str, Any] = {PAGE: page.name, NAMING: naming, COMPARED: _compared}
    namespace |= {each.__name__: each for each in FUNCTIONS}
    with _blaming(page, page.formula, f" A formula can use {OFFERED}."):
        exec(compile(_Watching().visit(tree), page.file, "exec", UNEVALUATED_ANNOTATIONS), namespace)
        returned = namespace[function.name](*map(array, pages.arrays_taken(page, function)), **options)
    results = tuple(returned) if isinstance(returned, tuple | list) else (returned,)
    if not all(isinstance(result, Expression) for result in results):
        raise page.error(function.end_lineno, "The formula must return its outputs.")
    return Formula(results, names)


def _ramp(low: float, high: float, *shape: int) -> Array:
    return np.linspace(low, high, np.prod(shape)).reshape(shape)


def published(page: Page, code: Code) -> dict[str, Any]:
    """The names that one of a page's published cases defines."""
    names: dict[str, Any] = {"np": np, "ramp": _ramp, "expected": {}}
    with _blaming(page, code):
        exec(compile(pages.syntax(page, code), page.file, "exec"), names)
    return names


def traced(function: Callable[..., tuple[Expression, ...]], *names: str) -> Formula:
    """Of a function of the checker's own."""
    return Formula(function(*map(array, names)))
