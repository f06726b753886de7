"""Rewrites the user's code so that its arithmetic goes through the hooks, as pytest does for `assert`."""

import __future__

import ast
import builtins
import gc
import linecache
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

from rnnspec.loading.definitions import function_in
from rnnspec.recording.hooks import Hooks
from rnnspec.recording.sites import is_users

HOOKS = "__rnnspec_hooks__"
"""A built-in name, so that no namespace of the user's gains one."""
OWNER, INDEX = "__rnnspec_owner__", "__rnnspec_index__"
OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.MatMult: "matmul", ast.Pow: "pow"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
}
NOT_RUN = ("annotation", "returns", "pattern", "decorator_list")
"""The fields of a syntax tree that are left as they are."""


def _hook(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())


def _call(at: ast.AST, hook: str, *arguments: ast.expr | str) -> ast.expr:
    given = [ast.Constant(each) if isinstance(each, str) else each for each in arguments]
    # In parentheses of its own, as it were: Python gives a method's call the line of the method's name.
    function = ast.IfExp(ast.Constant(True), _hook(hook), ast.Constant(None))
    return ast.copy_location(ast.Call(function, given, []), at)


def _kept(name: str, value: ast.expr) -> tuple[ast.stmt, ast.expr]:
    """A statement that works something out once, and an expression that reads it."""
    return ast.Assign([ast.Name(name, ast.Store())], value), ast.Name(name, ast.Load())


class _Rewriter(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> Any:
        spared = {name: getattr(node, name) for name in NOT_RUN if hasattr(node, name)}
        for name in spared:
            delattr(node, name)
        super().generic_visit(node)
        for name, value in spared.items():
            setattr(node, name, value)
        return node

    def _operation(self, node: ast.expr, operator: ast.AST, *operands: ast.expr) -> ast.expr:
        if type(operator) not in OPERATORS or all(isinstance(each, ast.Constant) for each in operands):
            return node
        return _call(node, "operate", OPERATORS[type(operator)], *operands)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return self._operation(node, node.op, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return self._operation(node, node.op, node.operand)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        return node if node.ops[1:] else self._operation(node, node.ops[0], node.left, *node.comparators)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _call(node, "callee", node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Del):
            node.value = _call(node, "subscripted", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if type(node.op) not in OPERATORS:
            return node
        steps: list[ast.stmt] = []
        parts = {name: getattr(node.target, name) for name in node.target._fields if name != "ctx"}
        if "value" in parts:
            step, parts["value"] = _kept(OWNER, parts["value"])
            steps.append(step)
        if "slice" in parts:
            step, parts["slice"] = _kept(INDEX, ast.Subscript(_hook("index"), parts["slice"], ast.Load()))
            steps.append(step)
        old, new = (type(node.target)(**parts, ctx=context) for context in (ast.Load(), ast.Store()))
        steps.append(ast.Assign([new], _call(node, "in_place", OPERATORS[type(node.op)], old, node.value)))
        return [ast.copy_location(step, node) for step in steps]

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _call(node.iter, "looped", node.iter)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        node.iter = _call(node.iter, "looped", node.iter)
        return self._ending(node)

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        return self._ending(node)

    def _ending(self, loop: ast.For | ast.While) -> ast.AST:
        """Each round first asks whether the loop should end."""
        span = ast.Constant((loop.lineno, loop.end_lineno))  # type: ignore[arg-type]
        loop.body.insert(0, ast.copy_location(ast.If(_call(loop, "ends", span), [ast.Break()], []), loop))
        return loop


def rewritten(tree: ast.Module) -> ast.Module:
    """The tree itself is changed."""
    return ast.fix_missing_locations(_Rewriter().generic_visit(tree))  # type: ignore[no-any-return]


def _functions_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _functions_in(constant)


def _identity(code: CodeType) -> tuple[Any, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_freevars, code.co_varnames[: code.co_argcount]


@lru_cache(64)
def _rewritten_functions(file: str, text: str) -> dict[tuple[Any, ...], list[CodeType]]:
    found: dict[tuple[Any, ...], list[CodeType]] = {}
    with suppress(SyntaxError, ValueError, RecursionError):
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | __future__.annotations.compiler_flag
        for code in _functions_in(compile(rewritten(ast.parse(text)), file, "exec", flags, dont_inherit=True)):
            found.setdefault(_identity(code), []).append(code)
    return found


def _first_column(code: CodeType) -> int:
    return min((column for _, _, column, end in code.co_positions() if column is not None and end), default=0)


def _rewritten_code(code: CodeType) -> CodeType:
    text = "".join(linecache.getlines(code.co_filename))
    alike = _rewritten_functions(code.co_filename, text).get(_identity(code), [code])
    # Lambdas on one line differ only in their columns.
    return min(alike, key=lambda each: abs(_first_column(each) - _first_column(code))) if alike[1:] else alike[0]


def _namespaces_of(value: Any) -> Iterator[dict[str, Any]]:
    """The user's modules that a value comes from."""
    if isinstance(value, ModuleType):
        yield from [vars(value)] if is_users(str(vars(value).get("__file__") or "<string>")) else []
    elif function := function_in(value):
        yield from [function.__globals__] if is_users(function.__code__.co_filename) else []
    else:
        for kind in (value if isinstance(value, type) else type(value)).__mro__[:-1]:
            methods = filter(None, map(function_in, vars(kind).values()))
            yield from (each.__globals__ for each in islice(methods, 1) if is_users(each.__code__.co_filename))


def functions_around(*values: Any) -> list[FunctionType]:
    """All the user's functions in these values' modules, and in the modules that those use."""
    reached: dict[int, dict[str, Any]] = {}
    waiting = list(values)
    while waiting:
        for namespace in _namespaces_of(waiting.pop()):
            if id(namespace) not in reached:
                reached[id(namespace)] = namespace
                waiting += namespace.values()
    return [each for each in gc.get_objects() if type(each) is FunctionType and id(each.__globals__) in reached]


@contextmanager
def rewritten_functions(functions: Iterable[FunctionType]) -> Iterator[None]:
    """For a while, each runs its rewritten code."""
    originals = {each: each.__code__ for each in functions if is_users(each.__code__.co_filename)}
    vars(builtins).setdefault(HOOKS, Hooks())
    try:
        for function, code in originals.items():
            function.__code__ = _rewritten_code(code)
        yield
    finally:
        for function, code in originals.items():
            function.__code__ = code


@contextmanager
def hooked(hooks: Hooks) -> Iterator[None]:
    before = vars(builtins).get(HOOKS, Hooks())
    vars(builtins)[HOOKS] = hooks
    try:
        yield
    finally:
        vars(builtins)[HOOKS] = before
