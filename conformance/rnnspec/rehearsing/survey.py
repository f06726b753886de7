"""What the code's methods and global variables say about how to call it."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rnnspec.loading.errors import is_library
from rnnspec.rehearsing.names import words_in
from rnnspec.rehearsing.recipes import MOST_NUMBERS, is_array, parts


def is_own(function: Any) -> bool:
    """Whether it is a function of the user's."""
    inner = inspect.unwrap(function) if inspect.isfunction(function) else None
    return inspect.isfunction(inner) and not is_library(inner.__code__.co_filename)


def _package_of(value: Any) -> str:
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or type(value).__module__
    return str(home).partition(".")[0]


class Survey:
    def __init__(self, code: Any) -> None:
        self.code = code
        self.methods = dict(inspect.getmembers(code if isinstance(code, type) else type(code), is_own))
        functions = list(filter(is_own, (code, *self.methods.values())))
        self.scope: dict[str, Any] = inspect.unwrap(functions[0]).__globals__ if functions else {}
        functions += filter(is_own, self._mentioned_by(functions))
        self.mentioned = self._mentioned_by(functions)
        """The values of the global variables that it uses, itself or through a function that it calls."""
        self.literals = [word for each in functions for word in words_in(each) if type(word) is int and word > 4]
        arrays = [part for _, part in parts(self.mentioned, depth=2) if isinstance(part, np.ndarray)]
        self._originals = [(each, each.copy()) for each in arrays if each.flags.writeable and each.size < MOST_NUMBERS]

    def _mentioned_by(self, functions: list[Any]) -> list[Any]:
        names = dict.fromkeys(word for each in functions for word in words_in(each) if isinstance(word, str))
        return [self.scope[name] for name in names if name in self.scope]

    def vocabulary(self) -> list[str]:
        """The keys of the largest table of words that it uses."""
        tables = [each for each in self.mentioned if isinstance(each, dict)]
        return max((list(each) for each in tables if all(type(key) is str for key in each)), key=len, default=[])

    def libraries(self) -> list[str]:
        """Whose arrays it may take, likeliest first."""
        torch = sys.modules.get("torch")
        if torch and isinstance(self.code, torch.nn.Module):
            return ["torch64" if any(each.dtype == torch.float64 for each in self.code.parameters()) else "torch"]
        if torch and isinstance(self.code, type) and issubclass(self.code, torch.nn.Module):
            return ["torch"]
        for values in (self.mentioned, self.scope.values()):
            telling = [each for each in values if inspect.ismodule(each) or inspect.isroutine(each) or is_array(each)]
            if used := [name for name in ("torch", "numpy") if name in map(_package_of, telling)]:
                return used
        return ["numpy", "lists"]

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """A wrong call must not leave a global variable with the wrong shape, or full of NaN."""
        scope = dict(self.scope)
        try:
            yield
        finally:
            self.scope.update(scope)
            for array, original in self._originals:
                array[...] = original
