"""Runs a page's Python on symbols, which makes a formula of it."""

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

NAMING = "__naming__"
OFFERED = ", ".join(function.__name__ for function in FUNCTIONS)


def _bound(statement: ast.AST) -> set[str]:
    """The names that a statement gives values to, or `return`."""
    if isinstance(statement, ast.Return):
        return {"return"}
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return {node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)} - {"_"}


class _Mistaken(ast.NodeTransformer):
    """Puts each of a mistake's lines in the place of those that bind the same names."""

    def __init__(self, lines: list[ast.stmt]) -> None:
        self.lines, self.unused = lines, set(lines)

    def visit(self, node: ast.AST) -> Any:
        for line in self.lines:
            if _bound(line) & _bound(node):
                self.unused.discard(line)
                return line
        return self.generic_visit(node)


class _Naming(ast.NodeTransformer):
    """Has each `return` tell what the function's variables are called."""

    def visit_Return(self, node: ast.Return) -> ast.Return:
        variables = ast.Call(ast.Name("locals", ast.Load()), [], [])
        told = ast.Call(ast.Name(NAMING, ast.Load()), [node.value or ast.Constant(None), variables], [])
        return ast.fix_missing_locations(ast.copy_location(ast.Return(ast.copy_location(told, node)), node))


@contextmanager
def _blaming(page: Page, code: Code) -> Iterator[None]:
    """Turns an exception in a page's code into an error with its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == page.file]
        is_unknown = isinstance(error, NameError | AttributeError) or "Expression" in str(error)
        hint = f" A formula can use + - * @ .T and {OFFERED}." if is_unknown else ""
        problem = str(error).replace("'Expression' object", "An array").replace("'Expression'", "array")
        raise page.error(lines[-1] if lines else code.line, f"{type(error).__name__}: {problem}.{hint}") from None


@cache
def trace(page: Page, mistake: Mistake | None = None, **options: Any) -> Formula:
    """`options` are keywords for the page's function."""
    assert page.formula
    tree, function = pages.syntax(page, page.formula), pages.main_function(page, page.formula)
    if mistake:
        mistaken = _Mistaken(pages.syntax(page, mistake.code).body)
        tree = mistaken.visit(tree)
        for line in mistaken.unused:
            raise page.error(line.lineno, "A near miss must assign to one of the formula's names, or return.")
    names: dict[Expression, str] = {}

    def naming(result: Any, variables: dict[str, Any]) -> Any:
        named = {value: name for name, value in variables.items() if isinstance(value, Expression)}
        names.update({value: name for value, name in named.items() if value.operation is not ARRAY and name != "_"})
        return result

    namespace: dict[str, Any] = {PAGE: page.name, NAMING: naming, **{each.__name__: each for each in FUNCTIONS}}
    with _blaming(page, page.formula):
        exec(compile(_Naming().visit(tree), page.file, "exec"), namespace)
        returned = namespace[function.name](*(array(each.arg) for each in function.args.args), **options)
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
