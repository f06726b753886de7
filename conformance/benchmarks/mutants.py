"""Mutants of the NumPy and pure implementations, made by cosmic-ray's operators and loaded in memory."""

import ast
import importlib
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.operators.provider import OperatorProvider
from entrants import Entrant

import rnnspec_impls
from rnnspec.standard import catalogue

Place = tuple[int, int]
ROOT = Path(rnnspec_impls.__file__).parent
PACKAGES = ("numpy", "pure")
FUNCTIONS = {
    "cells": {
        "rnn_cell_forward": "two-bias-cell",
        "rnn_forward": "rounded-sequence",
        "vanilla_rnn_step_forward": "rounded-step",
        "concat_cell": "concat-cell",
        "gru_cell": "gru-cell",
        "lstm_cell": "lstm-cell",
    },
    "gradients": {"rnn_cell_backward": "cell-backward", "rnn_layer_backward": "layer-backward"},
    "layers": {"layer": "layer"},
}
SECONDS_A_CALL = 2
"""Of CPU. A call that takes longer raises, in whichever suite made it."""


@dataclass(frozen=True)
class Mutant:
    package: str
    module: str
    owner: str | None
    """The function that was changed, if it was one."""
    line: str
    source: str

    @property
    def name(self) -> str:
        return f"{self.package}/{self.module}.py: {self.line}"


@cache
def _source(package: str, module: str) -> str:
    return (ROOT / package / f"{module}.py").read_text(encoding="utf-8")


def _spared(code: str) -> Iterator[tuple[Place, Place]]:
    """Where there is no arithmetic: in annotations, and on the lines of the decorators that validate arguments."""
    for node in ast.walk(ast.parse(code)):
        for each in filter(None, [getattr(node, "annotation", None), getattr(node, "returns", None)]):
            yield (each.lineno, each.col_offset), (each.end_lineno, each.end_col_offset)
        for each in getattr(node, "decorator_list", []):
            yield (each.lineno, 0), (each.end_lineno + 1, 0)


def _changed(code: str) -> Iterator[str]:
    """Each mutation of one statement."""
    spans = list(_spared(code))
    nodes, provider = list(ast_nodes(get_ast(code))), OperatorProvider()
    for kind in (provider[name] for name in provider if name != "NoOp"):
        if kind.arguments():
            continue
        operator = kind()
        places = [(node, start) for node in nodes for start, _ in operator.mutation_positions(node)]
        for occurrence, (node, start) in enumerate(places):
            # The bare * in a signature is taken for a product.
            if node.parent.type != "parameters" and not any(low <= start < high for low, high in spans):
                yield mutate_code(code, operator, occurrence)


def generate() -> Iterator[Mutant]:
    """Those that can affect one of FUNCTIONS."""
    return (each for each in _every_mutant() if any(_affected(each) & set(names) for names in FUNCTIONS.values()))


def _every_mutant() -> Iterator[Mutant]:
    for package in PACKAGES:
        for module in FUNCTIONS:
            lines = _source(package, module).splitlines(keepends=True)
            for statement in ast.parse("".join(lines)).body:
                first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", [])]) - 1
                before, own, after = lines[:first], lines[first : statement.end_lineno], lines[statement.end_lineno :]
                for code in dict.fromkeys(_changed("".join(own))):
                    line = next(new for new, old in zip(code.splitlines(), own) if new != old.rstrip("\n"))
                    owner = getattr(statement, "name", None)
                    yield Mutant(package, module, owner, " ".join(line.split()), "".join([*before, code, *after]))


def _affected(mutant: Mutant) -> set[str]:
    """The top-level names that were changed, or that mention one that was."""
    mentions = _mentions(mutant.package)
    found = {mutant.owner} if mutant.owner else set(FUNCTIONS[mutant.module])
    while more := {name for name, used in mentions.items() if used & found} - found:
        found |= more
    return found


@cache
def _mentions(package: str) -> dict[str, set[str]]:
    found = {}
    for statement in (each for module in FUNCTIONS for each in ast.parse(_source(package, module)).body):
        # An assignment's first name is the one that it defines.
        if names := [node.id for node in ast.walk(statement) if isinstance(node, ast.Name)]:
            found[getattr(statement, "name", names[0])] = set(names)
    return found


def _limited(function: Callable[..., Any]) -> Callable[..., Any]:
    def expire(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGPROF, expire)

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        signal.setitimer(signal.ITIMER_PROF, SECONDS_A_CALL)
        try:
            return function(*arguments, **options)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    return call


@cache
def _compiled(package: str, module: str) -> CodeType:
    return compile(_source(package, module), module, "exec")


def entrants(mutant: Mutant) -> list[Entrant]:
    """The public functions that the mutant can affect."""
    parent, affected, found = f"rnnspec_impls.{mutant.package}", _affected(mutant), []
    cells = tuple(cell for cell in catalogue.cells() if mutant.owner == f"{cell}_step") or tuple(catalogue.cells())
    importlib.import_module(parent)
    originals = {f"{parent}.{name}": sys.modules[f"{parent}.{name}"] for name in FUNCTIONS}
    try:
        for name, functions in FUNCTIONS.items():
            module = sys.modules[f"{parent}.{name}"] = ModuleType(f"{parent}.{name}")
            module.__package__ = parent
            exec(mutant.source if name == mutant.module else _compiled(mutant.package, name), vars(module))
            chosen = [each for each in functions if each in affected]
            found += [Entrant(mutant.name, functions[each], _limited(vars(module)[each]), cells) for each in chosen]
    finally:
        sys.modules.update(originals)
    return found
