"""What rewritten code calls for its operators, subscripts, calls and loops. Each does the same, and records it."""

import copy
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from rnnspec.calling.containers import is_tensor
from rnnspec.loading.definitions import function_in
from rnnspec.recording import numpy_calls
from rnnspec.recording.graph import Node
from rnnspec.recording.holders import arrays_in
from rnnspec.recording.memory import NUMBERS, Memory, is_array
from rnnspec.recording.sites import is_users
from rnnspec.recording.tape import NotUnderstood

UFUNCS: dict[str, Any] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "matmul": np.matmul},
    **{"pow": np.power, "neg": np.negative, "pos": np.positive, "invert": np.invert},
    **{"and": np.bitwise_and, "or": np.bitwise_or},
    **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
    **{"eq": np.equal, "ne": np.not_equal},
}
"""For each operator, by its name in the module `operator`."""
OPERATORS = {name: getattr(operator, f"__{name}__") for name in UFUNCS}
ITERATORS = (zip, enumerate, list, tuple, reversed, sorted, iter, max, min)
SUBSCRIPTED = (np.ndarray, type(np.r_), type(np.c_))
MISFITS = (NotUnderstood, TypeError, ValueError, LookupError, AttributeError)
"""A call that the code gets wrong raises its own error, when it is really made."""
LOOKS_OF_A_LOOP = 50
"""Comparisons of computed numbers, past which they are taken to go through an array's elements."""


class Hooks:
    """These only pass things on. They serve code that is still rewritten when no recording is being made."""

    index = np.s_

    def operate(self, name: str, *operands: Any) -> Any:
        return OPERATORS[name](*operands)

    def in_place(self, name: str, left: Any, right: Any) -> Any:
        return getattr(operator, f"i{name}")(left, right)

    def subscripted(self, value: Any) -> Any:
        return value

    def callee(self, function: Any) -> Any:
        return function

    def looped(self, items: Any) -> Any:
        return items

    def ends(self, span: tuple[int, int]) -> bool:
        """Whether the loop on these lines should end now."""
        return False


class _Subscripted:
    def __init__(self, hooks: "Recording", array: Any) -> None:
        self.hooks, self.array = hooks, array

    def __getitem__(self, index: Any) -> Any:
        return self.hooks.get(self.array, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.hooks.put(self.array, index, value)


def _holds_floats(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and (_holds_floats(value[0]) or _holds_floats(value[-1]))
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


class Recording(Hooks):
    def __init__(self, memory: Memory) -> None:
        self.memory, self.tape, self.looks = memory, memory.tape, 0
        self.stand_ins: dict[Any, Callable[..., Any]] = {
            sum: self._sum,
            map: lambda function, *rows: map(self.callee(function), *map(self.looped, rows)),
            functools.reduce: lambda function, *rest: functools.reduce(self.callee(function), *rest),
            copy.copy: functools.partial(self._copy, copy.copy),
            copy.deepcopy: functools.partial(self._copy, copy.deepcopy),
            np.copyto: lambda target, source, **_: self.put(target, ..., source),
            np.add.at: self._add_at,
            np.subtract.at: lambda array, index, value: self._add_at(array, index, self.operate("neg", value)),
            **{each: functools.partial(self._iterate, each) for each in ITERATORS},
            **{function: functools.partial(self.operate, name) for name, function in OPERATORS.items()},
        }

    def _matters(self, value: Any) -> bool:
        """Whether it may be a weight, or may come from one."""
        if isinstance(value, list | tuple):
            return bool(value) and (self._matters(value[0]) or self._matters(value[-1]))
        return _holds_floats(value) or self.memory.is_computed(value)

    def _recorded(self, make: Callable[[], Any], function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
        """Calls `make`, which computes `function` of these."""
        name, keywords = getattr(function, "__name__", "a function"), dict(keywords)
        if isinstance(function, np.ufunc) and len(arguments) > function.nin:
            arguments, keywords["out"] = arguments[: function.nin], arguments[function.nin]
        elif name == "clip" and len(arguments) == 4:
            arguments, keywords["out"] = arguments[:3], arguments[3]
        target, node = keywords.pop("out", None), None
        mask = keywords.pop("where") if isinstance(function, np.ufunc) and "where" in keywords else None
        if any(map(self._matters, (*arguments, *keywords.values()))):
            with suppress(*MISFITS):
                node = numpy_calls.node_of(self.memory, function, name, arguments, keywords)
        if node and mask is not None:
            elsewhere = self.memory.read(target) if np.any(target) else 0
            node = self.tape.each(np.where, self.memory.read(mask), node, elsewhere)
        sources = [] if node else self._computed_among((arguments, keywords))
        result = make()
        is_view = target is None and is_array(result) and (result.base is not None) and self.memory.is_known(result)
        if is_view or (target is None and any(result is each for each in arguments)):
            return result
        if node and (is_array(result) or isinstance(result, NUMBERS)) and np.size(result) >= node.size:
            self.looks += isinstance(result, bool | np.bool_) and node.is_computed
            self.tape.decisions += self.looks == LOOKS_OF_A_LOOP
            self.memory.write(result, node)
        elif sources and name not in numpy_calls.UNRELATED:
            self._unknown(name, result, sources, written=target)
        elif is_array(target):
            self.memory.forget(target)
        return result

    def _computed_among(self, values: Any) -> list[Node]:
        found = arrays_in(values, depth=3, objects=False).values()
        return [self.memory.read(each) for each in found if self.memory.is_computed(each)]

    def _unknown(self, name: str, result: Any, sources: list[Node], written: Any) -> None:
        self.tape.decisions += name in numpy_calls.CHOOSES
        for value in arrays_in(result, depth=2, objects=False).values():
            is_old = is_array(value) and value is not written and self.memory.is_known(value)
            if not is_old and not is_tensor(value) and np.asarray(value).dtype.kind in "fb":
                self.memory.write(value, self.tape.opaque(name, value, sources))

    def _is_arithmetic(self, operands: Sequence[Any]) -> bool:
        for each in operands:
            if isinstance(each, np.ndarray) or id(each) in self.memory.scalars:
                return all(isinstance(other, (np.ndarray, list, tuple, *NUMBERS)) for other in operands)
        return False

    def _function_for(self, name: str, operands: Sequence[Any]) -> Any:
        is_of_matrices = name == "mul" and any(isinstance(each, np.matrix) for each in operands)
        return np.dot if is_of_matrices else UFUNCS[name]

    def operate(self, name: str, *operands: Any) -> Any:
        if not self._is_arithmetic(operands):
            return OPERATORS[name](*operands)
        return self._recorded(lambda: OPERATORS[name](*operands), self._function_for(name, operands), operands, {})

    def in_place(self, name: str, left: Any, right: Any) -> Any:
        make = functools.partial(super().in_place, name, left, right)
        if isinstance(left, list) or not self._is_arithmetic((left, right)):
            return make()
        keywords = {"out": left} if is_array(left) else {}
        return self._recorded(make, self._function_for(name, (left, right)), (left, right), keywords)

    def subscripted(self, value: Any) -> Any:
        return _Subscripted(self, value) if isinstance(value, SUBSCRIPTED) else value

    def get(self, array: Any, index: Any) -> Any:
        result = array[index]
        if not isinstance(array, np.ndarray):
            if self._matters(index):
                with suppress(*MISFITS):
                    self.memory.write(result, self.tape.gather(array[tuple(self.memory.labels(index))]))
            return result
        if not is_array(array):
            return result
        is_copy = is_array(result) and not np.may_share_memory(result, array) and self._matters(array)
        if is_copy or (isinstance(result, np.floating) and self.memory.is_computed(array)):
            self.tape.decisions += self.memory.is_computed(index)
            self.memory.write(result, self.tape.gather(np.asarray(self.memory.labels(array)[index])))
        return result

    def put(self, array: Any, index: Any, value: Any) -> None:
        memory, labels = self.memory, None
        if not is_array(array):
            array[index] = value
            return
        if memory.is_computed(index) and isinstance(value, NUMBERS) and np.shape(index) == array.shape:
            chosen = self.tape.each(np.where, memory.read(index), memory.read(value), memory.read(array))
            array[index] = value
            memory.write(array, chosen)
            return
        if memory.is_assembled(array) or self._matters(value):
            memory.labels(array)  # Its other elements must be known before it changes.
            with suppress(*MISFITS):
                labels = np.array(memory.labels(value))
        is_computed = bool(self._computed_among(value))
        array[index] = value
        if labels is None:
            memory.forget(array)
        else:
            self.tape.decisions += memory.is_computed(index)
            memory.write_labels(array, index, labels.reshape(()) if labels.size == 1 else labels, is_computed)

    def callee(self, function: Any) -> Any:
        with suppress(TypeError):
            if function in self.stand_ins:
                return self.stand_ins[function]
        owner = getattr(function, "__self__", None)
        if isinstance(owner, np.ndarray | np.generic):
            return functools.partial(self._method, function, owner)
        if not self._may_compute(function):
            return function
        return lambda *given, **named: self._recorded(lambda: function(*given, **named), function, given, named)

    def _may_compute(self, function: Any) -> bool:
        """Whether it is a library's, and may make arrays out of others. torch is recorded from within."""
        if isinstance(function, np.ufunc | np.vectorize) or function in (float, abs, pow, round):
            return True
        if isinstance(function, BuiltinFunctionType):
            return isinstance(function.__self__, np.ufunc) or function.__module__ in ("math", "numpy")
        if (inner := function_in(function)) and is_users(inner.__code__.co_filename):
            return False
        package = str(getattr(function, "__module__", "numpy")).partition(".")[0]
        return package == "numpy" or (package not in ("torch", "builtins") and inner is not None)

    def _method(self, method: Any, array: Any, *arguments: Any, **keywords: Any) -> Any:
        if method.__name__ == "fill":
            return self.put(array, ..., *arguments)
        if method.__name__ == "tolist" and self.memory.is_computed(array):
            return self._listed(array)
        return self._recorded(lambda: method(*arguments, **keywords), method, (array, *arguments), keywords)

    def _listed(self, array: Any) -> Any:
        if not np.ndim(array):
            return self._method(array.item, array)
        return [self._listed(self.get(np.asarray(array), at)) for at in range(len(array))]

    def looped(self, items: Any) -> Any:
        if is_array(items) and items.ndim == 1 and self.memory.is_computed(items):
            return [self.get(items, at) for at in range(len(items))]
        return items

    def _iterate(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        is_a_limit = function in (max, min) and len(arguments) == 2 and not keywords
        if is_a_limit and self._is_arithmetic(arguments) and not any(map(np.ndim, arguments)):
            return self.callee(np.maximum if function is max else np.minimum)(*arguments)
        return function(*map(self.looped, arguments), **keywords)

    def _sum(self, items: Iterable[Any], start: Any = 0) -> Any:
        return functools.reduce(functools.partial(self.operate, "add"), self.looped(items), start)

    def _copy(self, function: Callable[..., Any], original: Any, *rest: Any) -> Any:
        duplicate = function(original, *rest)
        copies = arrays_in(duplicate)
        for path, value in arrays_in(original).items():
            if is_array(value) and path in copies and copies[path] is not value:
                self.memory.write(copies[path], self.memory.read(value))
        return duplicate

    def _add_at(self, array: Any, index: Any, value: Any) -> None:
        """A position that is named twice gets both its terms, so they are added in rounds."""
        positions = np.arange(array.size).reshape(array.shape)[index]
        terms, positions = self.callee(np.ravel)(np.broadcast_to(value, np.shape(positions))), np.ravel(positions)
        for turn in _rounds(positions):
            places = np.unravel_index(positions[turn], array.shape)
            self.put(array, places, self.operate("add", self.get(array, places), self.get(terms, turn)))


def _rounds(positions: Any) -> Iterator[Any]:
    """Splits the indices of `positions` into groups in which no position comes twice."""
    waiting = np.arange(len(positions))
    while waiting.size:
        firsts = np.unique(positions[waiting], return_index=True)[1]
        yield waiting[firsts]
        waiting = np.delete(waiting, firsts)
