"""Finds the syntax of the user's functions and classes."""

from __future__ import annotations

import ast
import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import CodeType, FunctionType, MappingProxyType, MethodType
from typing import Any

from rnnspec.loading.errors import is_library
from rnnspec.loading.statements import FUNCTIONS, running

Node = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef | ast.Module
NOWHERE: Mapping[str, Any] = MappingProxyType({})
TOP_LEVEL = "<top level>"
"""The name in a report for code outside any function."""
Place = tuple[str, int]
"""A file, and the first line of a definition in it, or 0 for its top level."""


@dataclass(frozen=True)
class Definition:
    node: Node
    file: str
    namespace: Mapping[str, Any] = field(compare=False)
    """The globals of its module."""
    parent: Definition | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return str(getattr(self.node, "name", "<lambda>"))

    @property
    def place(self) -> Place:
        first = next(iter(getattr(self.node, "decorator_list", ())), self.node)
        return self.file, getattr(first, "lineno", 0)

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def body(self) -> list[ast.stmt]:
        return [ast.Return(self.node.body)] if isinstance(self.node, ast.Lambda) else self.node.body

    @property
    def parameters(self) -> list[str]:
        if not isinstance(self.node, FUNCTIONS):
            return []
        given = self.node.args
        return [each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)]

    @property
    def owner(self) -> Definition | None:
        """The class that it is a method of, or is nested in a method of."""
        return self.parent and (self.parent if self.parent.is_class else self.parent.owner)

    @cached_property
    def children(self) -> list[Definition]:
        found: list[Definition] = []
        waiting: list[ast.AST] = list(reversed(self.body))
        while waiting:
            if isinstance(node := waiting.pop(), (*FUNCTIONS, ast.ClassDef)):
                found.append(Definition(node, self.file, self.namespace, self))
            else:
                waiting += reversed(list(ast.iter_child_nodes(node)))
        return found

    def descendants(self) -> Iterator[Definition]:
        yield self
        for child in self.children:
            yield from child.descendants()

    def nodes(self) -> Iterator[ast.AST]:
        """Those that run when it is called."""
        for statement in self.body:
            yield from running(statement)

    def lookup(self, name: str) -> Definition | None:
        """The function or class that a name stands for in its body."""
        if self.parent is None and name in self.namespace:
            return definition_of(self.namespace[name], self.namespace)
        visible = [] if self.is_class else [child for child in self.children if child.name == name]
        return visible[-1] if visible else self.parent and self.parent.lookup(name)

    def resolve(self, dotted: str) -> Definition | None:
        return definition_of(value_of(dotted, self.namespace), self.namespace) or self.lookup(dotted)

    @cached_property
    def lineage(self) -> list[Definition]:
        """A class and those of its bases that the user wrote, the nearest first."""
        names = [ast.unparse(base) for base in getattr(self.node, "bases", ())]
        bases = [self.resolve(name) for name in names]
        earlier = [base for base in bases if base and base.is_class and base != self]
        return [self, *(each for base in earlier for each in base.lineage)]

    @cached_property
    def members(self) -> dict[str, Definition]:
        """A class's methods, with those that it inherits."""
        return {child.name: child for each in reversed(self.lineage) for child in each.children}

    @cached_property
    def assigned(self) -> dict[str, list[ast.expr]]:
        """What a class's methods put in each attribute of `self`."""
        found: dict[str, list[ast.expr]] = {}
        for node in (node for each in self.lineage for node in ast.walk(each.node) if isinstance(node, ast.Assign)):
            for whole in node.targets:
                targets = getattr(whole, "elts", [whole])
                values = getattr(node.value, "elts", []) if targets[1:] else []
                for target, value in zip(targets, values or [node.value] * len(targets)):
                    if isinstance(target, ast.Attribute):
                        found.setdefault(target.attr, []).append(value)
        return found


def value_of(dotted: str, namespace: Mapping[str, Any]) -> Any:
    """What a name such as `layers.step` stands for, or None. No code of the user's is run."""
    first, *rest = dotted.split(".")
    value = namespace.get(first)
    for name in rest:
        value = inspect.getattr_static(value, name, None)
    return value


def _parsed(text: str) -> ast.Module:
    with suppress(SyntaxError, ValueError):
        return ast.parse(text)
    return ast.Module([], [])


_modules: dict[str, tuple[list[str], Definition]] = {}


def module_at(file: str, namespace: Mapping[str, Any]) -> Definition:
    """It is read again only if the file's text, or its module, is a new one."""
    lines = linecache.getlines(file)
    known_lines, known = _modules.get(file, (None, None))
    if not known or known_lines is not lines or known.namespace is not namespace:
        known = Definition(_parsed("".join(lines)), file, namespace)
        _modules[file] = lines, known
    return known


def place_of(code: CodeType) -> Place:
    return code.co_filename, 0 if code.co_name == "<module>" else code.co_firstlineno


def function_in(value: Any) -> FunctionType | None:
    """The Python function inside a method, a partial, or a decorator that keeps `__wrapped__`."""
    for _ in range(20):
        if isinstance(value, MethodType | staticmethod | classmethod):
            value = value.__func__
        elif isinstance(value, partial):
            value = value.func
        elif callable(value) and (inner := inspect.getattr_static(value, "__wrapped__", None)):
            value = inner
        else:
            break
    return value if isinstance(value, FunctionType) else None


def _is_readable(file: str, namespace: Mapping[str, Any], within: Mapping[str, Any]) -> bool:
    """An installed package is read only from inside itself."""
    own, other = (str(each.get("__name__")).partition(".")[0] for each in (namespace, within))
    return not is_library(file) or own == other


def definition_of(value: Any, within: Mapping[str, Any] = NOWHERE) -> Definition | None:
    """None for a library's code, and for code whose text is lost. `within` is the module that names the value."""
    if isinstance(value, type):
        return _class_definition(value, within)
    function = function_in(value)
    if not function or not _is_readable(function.__code__.co_filename, function.__globals__, within):
        return None
    code = function.__code__
    defined = module_at(code.co_filename, function.__globals__).descendants()
    return next((each for each in defined if each.place == place_of(code) and each.name == code.co_name), None)


def _class_definition(kind: type, within: Mapping[str, Any]) -> Definition | None:
    for member in vars(kind).values():
        method = None if isinstance(member, type) else definition_of(member, within)
        if method and method.parent and method.parent.is_class and method.parent.name == kind.__name__:
            return method.parent
    namespace = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    if not (file := namespace.get("__file__")) or not _is_readable(file, namespace, within):
        return None
    named = [each for each in module_at(file, namespace).descendants() if each.is_class and each.name == kind.__name__]
    return named[-1] if named else None
