"""Tells which array library code is written in, from the globals that it names."""

import inspect
import sys
from collections.abc import Iterator
from functools import partial
from types import CodeType
from typing import Any

from rnnspec.loading.errors import is_library

JAX = {"jax", "jaxlib"}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _functions_of(code: Any) -> list[Any]:
    members = vars(code).values() if isinstance(code, type) else [code]
    return [each for each in map(inspect.unwrap, filter(callable, members)) if inspect.isfunction(each)]


def _package_of(value: Any) -> str:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return str(name).partition(".")[0]


def named_by(code: Any) -> set[str]:
    """The top-level packages of the globals that the function, or the class's methods, name."""
    return {_package_of(each.__globals__.get(name)) for each in _functions_of(code) for name in each.__code__.co_names}


def uses_jax(code: Any) -> bool:
    """Whether it names something of JAX's or made by JAX: itself, in a nested function or in the user's helpers."""
    waiting, seen = [code] if "jax" in sys.modules else [], set()
    while waiting:
        value = waiting.pop()
        if JAX & {_package_of(value), _package_of(type(value))}:
            return True
        if isinstance(value, partial):
            waiting.append(value.func)
        for function in _functions_of(value):
            if function not in seen and (value is code or not is_library(function.__code__.co_filename)):
                seen.add(function)
                waiting += map(function.__globals__.get, _names_in(function.__code__))
    return False
