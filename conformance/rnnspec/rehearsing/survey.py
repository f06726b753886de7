"""What the code's methods and global variables say about how to call it."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rnnspec.calling.signatures import parameter_names
from rnnspec.loading.errors import is_library
from rnnspec.rehearsing.names import role_of, says, words_in
from rnnspec.rehearsing.recipes import LETTERS, MOST_NUMBERS, is_array, members, parts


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
        helpers = list(filter(is_own, self._mentioned_by(functions)))
        functions += helpers
        self.mentioned = self._mentioned_by(functions)
        """The values of the global variables that it uses, itself or through a function that it calls."""
        written = [word for each in functions for word in words_in(each)]
        written += [default for each in helpers for default in inspect.unwrap(each).__defaults__ or ()]
        self.literals = [word for word in written if type(word) is int and word > 4]
        """Numbers that may be sizes. A helper's default counts, since no call from outside can change it."""
        arrays = [part for _, part in parts(self.mentioned, depth=2) if isinstance(part, np.ndarray)]
        self._originals = [(each, each.copy()) for each in arrays if each.flags.writeable and each.size < MOST_NUMBERS]

    def _mentioned_by(self, functions: list[Any]) -> list[Any]:
        names = dict.fromkeys(word for each in functions for word in words_in(each) if isinstance(word, str))
        return [self.scope[name] for name in names if name in self.scope]

    def vocabulary(self) -> list[str]:
        """The keys of the largest table of words that it uses."""
        tables = [each for _, each in [*enumerate(self.mentioned), *members(self.code)] if isinstance(each, dict)]
        return max((list(each) for each in tables if all(type(key) is str for key in each)), key=len, default=[])

    def sizes(self) -> dict[str, int]:
        """Those that its existing weights suggest, or else a vocabulary that it takes."""
        held = [part for _, part in parts([*self.mentioned, self.code], depth=2) if is_array(part)]
        shapes = [tuple(each.shape) for each in held if len(each.shape) == 2 and min(each.shape) > 1]
        hidden = next((rows for rows, columns in shapes if rows == columns), None)
        if hidden is None:
            names = [name for each in (self.code, *self.methods.values()) for name in parameter_names(each)[0]]
            takes_vocabulary = any(says("vocab", name) or role_of(name) == "vocabulary" for name in names)
            return dict.fromkeys("DO", len(LETTERS)) if takes_vocabulary else {}
        others = [size for shape in shapes if hidden in shape for size in shape if size != hidden]
        return {"H": hidden, "D": others[0], "O": others[-1]} if others else {"H": hidden}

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
