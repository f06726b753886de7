"""Works out which top-level statements a symbol depends on."""

import __future__

import ast
import dis
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from types import CodeType

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
SEARCH_PATH = "sys.path"
"""Stands for a name that every statement that changes the search path stores into."""
CONFIGURES = re.compile(r"set|enable|disable|use|update")
"""A library's functions change nothing that a symbol can see, apart from those named like this."""


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    code: CodeType

    @cached_property
    def reads(self) -> set[str]:
        return _names(self.code, ("LOAD_NAME", "LOAD_GLOBAL"), nested=True)

    @cached_property
    def binds(self) -> set[str]:
        return _names(self.code, ("STORE_NAME", "DELETE_NAME"), nested=False)

    @cached_property
    def running(self) -> list[ast.AST]:
        """The nodes that run when the statement does, so not its functions' bodies."""
        return list(_running(self.node))

    @property
    def imports(self) -> bool:
        return any(isinstance(node, ast.Import | ast.ImportFrom) for node in self.running)

    @property
    def is_star(self) -> bool:
        return any(isinstance(node, ast.alias) and node.name == "*" for node in self.running)


def _names(code: CodeType, operations: tuple[str, ...], nested: bool) -> set[str]:
    found = {each.argval for each in dis.get_instructions(code) if each.opname in operations}
    inner = (each for each in code.co_consts if nested and isinstance(each, CodeType))
    return found.union(*(_names(each, operations, nested) for each in inner))


def _running(top: ast.AST) -> Iterator[ast.AST]:
    waiting = [top]
    while waiting:
        yield (node := waiting.pop())
        waiting += getattr(node, "decorator_list", []) if isinstance(node, FUNCTIONS) else ast.iter_child_nodes(node)


def _root(node: ast.AST) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _touched(nodes: Iterable[ast.AST], libraries: set[str]) -> set[str]:
    """The names that these nodes store into, or call a method of."""
    found: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            found |= _root(node)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            found |= _root(node.func) - libraries
        elif isinstance(node, ast.Call) and _root(node.func) == {"setattr"} and node.args:
            found |= _root(node.args[0])
        for decorator in getattr(node, "decorator_list", ()):
            found.update(*map(_root, getattr(decorator, "args", ())))
    return found


def _called(nodes: Iterable[ast.AST]) -> set[str]:
    targets = [node.func for node in nodes if isinstance(node, ast.Call)]
    return set().union(*map(_root, targets + [each for node in nodes for each in getattr(node, "decorator_list", ())]))


def attributes_used(kept: list[Statement], name: str) -> set[str] | None:
    """What is read from the module of this name; None if it is also passed around whole."""
    nodes = [node for statement in kept for node in ast.walk(statement.node)]
    used = [node.attr for node in nodes if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == name]
    return set(used) if len(used) == sum(getattr(node, "id", "") == name for node in nodes) else None


def statements(cells: list[tuple[str, ast.Module]]) -> list[Statement]:
    """One for each top-level statement, and one for each name of an import, so that each can be left out alone."""
    found, flags = [], ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    for name, tree in cells:
        for whole in tree.body:
            if isinstance(whole, ast.ImportFrom) and whole.module == "__future__":
                flags |= __future__.annotations.compiler_flag * any(each.name == "annotations" for each in whole.names)
                continue
            for node in _parts(whole):
                found.append(Statement(node, compile(ast.Module([node], []), name, "exec", flags, dont_inherit=True)))
    return found


def _parts(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([alias]), node) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), node) for alias in node.names]
    if isinstance(node, ast.If) and isinstance(node.test, ast.Compare):
        sides = {ast.unparse(side) for side in (node.test.left, *node.test.comparators)}
        if sides == {"__name__", "'__main__'"} and isinstance(node.test.ops[0], ast.Eq):
            return node.orelse
    return [node]


class Slicer:
    def __init__(self, every: list[Statement]) -> None:
        self.every = every
        self.bound = set().union(*(each.binds for each in every))
        libraries = set().union(*(each.binds for each in every if each.imports))
        effects: dict[str, set[str]] = {}
        calls: dict[str, set[str]] = {}
        for each in every:
            if isinstance(each.node, ast.FunctionDef | ast.ClassDef):
                inside = list(ast.walk(each.node))
                stored = _names(each.code, ("STORE_GLOBAL",), nested=True)
                effects[each.node.name] = (_touched(inside, libraries) & each.reads) | stored
                calls[each.node.name] = _called(inside) & each.reads
        self.changers: dict[str, list[Statement]] = {}
        for each in every:
            changed = each.binds | _touched(each.running, libraries) | _configured(each.node)
            waiting, seen = list(_called(each.running)), set()
            while waiting:
                if (name := waiting.pop()) in effects and name not in seen:
                    seen.add(name)
                    changed |= effects[name]
                    waiting += calls[name]
            for name in changed:
                self.changers.setdefault(name, []).append(each)

    def needed(self, wanted: Iterable[str]) -> tuple[list[Statement], set[str]]:
        """The statements to run for `wanted`, in order, and every name that they reach."""
        reached: set[str] = set()
        kept: set[Statement] = set()
        waiting = list(wanted)
        while waiting:
            if (name := waiting.pop()) not in reached:
                reached.add(name)
                for each in self.changers.get(name, ()):
                    kept.add(each)
                    waiting += each.reads
        return [each for each in self.every if each in kept or each.is_star], reached


def _configured(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
        function = node.value.func
        if ast.unparse(function.value) == "sys.path":
            return {SEARCH_PATH}
        return _root(function) if CONFIGURES.match(function.attr) else set()
    return set()
