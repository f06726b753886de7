"""Splits code into top-level statements, which can be run one at a time."""

import __future__

import ast
import dis
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType

from rnnspec.loading.sources import Passage

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
LAZY_ANNOTATIONS = __future__.annotations.compiler_flag
IMPORTS = (ast.Import, ast.ImportFrom)


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    code: CodeType

    @property
    def place(self) -> str:
        return f"{Path(self.code.co_filename).name}, line {self.node.lineno}"

    @cached_property
    def binds(self) -> frozenset[str]:
        return frozenset(names_in(self.code, ("STORE_NAME", "STORE_GLOBAL", "DELETE_NAME")))

    @cached_property
    def running(self) -> list[ast.AST]:
        return list(running(self.node))

    @property
    def imports(self) -> bool:
        return any(isinstance(node, IMPORTS) for node in self.running)

    @property
    def is_star_import(self) -> bool:
        return isinstance(self.node, ast.ImportFrom) and self.node.names[0].name == "*"

    @property
    def only_defines(self) -> bool:
        return isinstance(self.node, (*IMPORTS, *FUNCTIONS, ast.ClassDef))


@cache
def names_in(code: CodeType, operations: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.argval for each in dis.get_instructions(code) if each.opname in operations))


def running(top: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run when `top` does, so not the bodies of the functions that it defines."""
    waiting = [top]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, FUNCTIONS):
            waiting += [node.args, *getattr(node, "decorator_list", [])]
        else:
            waiting += ast.iter_child_nodes(node)


def statements(passage: Passage, after: Sequence[Statement] = ()) -> Iterator[Statement]:
    """An import gives one for each of its names, so that a missing one does not cost the others."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    for earlier in after:
        flags |= earlier.code.co_flags & LAZY_ANNOTATIONS
    for whole in passage.tree.body:
        for node in _parts(whole):
            try:
                code = compile(ast.Module([node], []), passage.name, "exec", flags, dont_inherit=True)
            except SyntaxError:
                continue  # A line of a broken cell, such as a `return` that has lost its function.
            flags |= code.co_flags & LAZY_ANNOTATIONS
            yield Statement(node, code)


def _parts(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([alias]), node) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), node) for alias in node.names]
    return [node]
