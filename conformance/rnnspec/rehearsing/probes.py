"""Values that are passed only during the search, and that tell more than plain ones would."""

import dis
import math
import sys
from collections.abc import Iterator
from itertools import islice
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from rnnspec.rehearsing.recipes import Container, Slot
from rnnspec.rehearsing.stage import Stage


class Accident(ValueError):
    """Shapes that agree only by broadcasting, as (5,) and (5, 1) do."""


def _plain(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    return value.view(np.ndarray) if isinstance(value, StrictArray) else value


def strict(value: Any) -> Any:
    return value.view(StrictArray) if type(value) is np.ndarray else value


class StrictArray(np.ndarray[Any, Any]):
    """Raises where an operation would run only by accident. What is computed from it is strict too."""

    stretchable: ClassVar[set[int]] = set()
    """The lengths of the batch and of time, along which a bias may be repeated."""
    roles: ClassVar[dict[int, str]] = {}
    """Of the arrays that were invented for a forward call, by their ids."""
    misfits: ClassVar[dict[int, str]] = {}
    """The ids of the operands of the product or sum that failed, and the role that a weight would have had there."""

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other, out)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *operands: Any, **options: Any) -> Any:
        if not self.size:
            raise Accident("a slice is empty")
        try:
            if ufunc is np.matmul:
                self._check_product(operands)
            result = getattr(ufunc, method)(*_plain(operands), **{key: _plain(each) for key, each in options.items()})
            if method == "__call__" and ufunc in (np.add, np.subtract):
                self._check_broadcast(operands, np.size(result), is_sum=ufunc is np.add)
        except ValueError:
            role = {"matmul": "matrix", "add": "bias"}.get(ufunc.__name__, "state")
            StrictArray.misfits = dict.fromkeys(map(id, operands), role)
            raise
        return options["out"][0] if "out" in options else strict(result)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        try:
            if function is np.dot:
                self._check_product(arguments[:2])
            return strict(super().__array_function__(function, types, arguments, options))
        except ValueError:
            StrictArray.misfits = dict.fromkeys(map(id, arguments), "matrix") if function is np.dot else {}
            raise

    def _check_product(self, factors: tuple[Any, ...]) -> None:
        roles = {self.roles.get(id(each)) for each in factors}
        if "bias" in roles or roles <= {"input", "state", "target"} or roles == {"matrix"}:
            raise Accident("a product is not one of weights and values")
        if not all(map(np.ndim, factors)) and self.size > max(self.shape, default=1):
            raise Accident(f"a matrix of shape {self.shape} is multiplied by a single number")

    def _check_broadcast(self, terms: tuple[Any, ...], size: int, is_sum: bool) -> None:
        """A difference may stretch one term along any axis, as a softmax does with the largest value."""
        if is_sum and any(self.roles.get(id(each)) == "matrix" for each in terms):
            raise Accident("a matrix of weights is added")
        shapes = [np.shape(_plain(each)) for each in terms]
        copies = [size // math.prod(shape) for shape in shapes if 1 < math.prod(shape) < size]
        if len(copies) == 2 or (is_sum and not self.stretchable.issuperset(copies)):
            raise Accident(f"shapes {shapes[0]} and {shapes[1]} agree only by broadcasting")


class OpenContainer(dict[Any, Any]):
    """Stands for a dict, list, tuple or object. It makes each member that is asked for, and adds it to the plan."""

    def __init__(self, stage: Stage, slot: Slot, known: dict[Any, Any]) -> None:
        super().__init__(known)
        self._stage, self._slot = stage, slot

    def _learn(self, kind: type, keys: list[Any]) -> None:
        for key in keys:
            if key not in self:
                self[key] = self._stage.make(Slot(str(key), self._slot, len(self.keys())))
        role = self._stage.recipe(self._slot).role
        self._stage.plan = self._stage.plan.using({self._slot: Container(role, kind, tuple(self.keys()))})

    def __array__(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("it is not an array")

    def __len__(self) -> int:
        """A loop over nothing would seem to be a call that ran."""
        if not self.keys():
            raise TypeError("its members are not known")
        return len(self.keys())

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, str):
            self._learn(dict, [key])
        elif isinstance(key, int) and 0 <= key < 16:
            self._learn(list, list(range(key + 1)))
        else:
            raise KeyError(key)
        return self[key]

    def __getattr__(self, name: str) -> Any:
        is_of_arrays = hasattr(np.ndarray, name) or hasattr(getattr(sys.modules.get("torch"), "Tensor", None), name)
        if name.startswith("_") or is_of_arrays:
            raise AttributeError(name)
        self._learn(SimpleNamespace, [name])
        return self[name]

    def __iter__(self) -> Iterator[Any]:
        """In `W, U, b = weights`, the names on the left are its members."""
        frame = sys._getframe(1)
        first, *rest = (each for each in dis.get_instructions(frame.f_code) if each.offset >= frame.f_lasti)
        if first.opname != "UNPACK_SEQUENCE":
            return islice(self.keys(), len(self))
        stored = [each.argval for each in rest if each.opname.startswith("STORE")]
        names = [name for each in stored for name in (each if isinstance(each, tuple) else [each])][: first.argval]
        self._learn(tuple, [f"{name}{at}" if names.count(name) > 1 else name for at, name in enumerate(names)])
        return iter(self.values())
