"""Moves numbers between NumPy and the containers that an implementation uses."""

import sys
from collections.abc import Callable
from itertools import count, takewhile
from operator import methodcaller
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import PRECISIONS, Array

JAX_ARRAYS = "JAX arrays"


class Fields(dict[str, Any]):
    """Stands in for a dataclass or a named tuple of weights."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_jax_array(value: object) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(value, jax.Array)


def converter(container: str, dtype: str, integers: bool) -> Callable[[Array], Any]:
    """Makes a fresh `container`: lists, arrays, tensors or JAX arrays."""
    if container == "lists":
        return _with_integers if integers else lambda values: values.tolist()
    if container == "tensors":
        import torch

        if dtype in ("float32", "float64"):  # NumPy converts a small array several times as fast.
            return lambda values: torch.from_numpy(values.astype(dtype, "C"))
        return lambda values: torch.from_numpy(values.copy()).to(getattr(torch, dtype))
    cast = methodcaller("astype", PRECISIONS[dtype].dtype, "C")
    if container == JAX_ARRAYS:
        import jax

        return lambda values: jax.device_put(cast(values))
    return cast


def _with_integers(values: Array) -> Any:
    return (values.astype(np.int64) if (values == np.rint(values)).all() else values).tolist()


def mapped(value: Any, convert: Callable[[Array], Any]) -> Any:
    """`value` with `convert` applied to each array in it."""
    if isinstance(value, np.ndarray):
        return convert(value)
    if isinstance(value, dict):
        copy = type(value)()
        for key, item in value.items():
            copy[key] = convert(item) if type(item) is np.ndarray else mapped(item, convert)
        return copy
    if isinstance(value, tuple | list):
        return type(value)(mapped(item, convert) for item in value)
    return value


def leaves(value: Any, like: Any, path: str = "") -> list[tuple[str, Any]]:
    """What stands in `value` wherever `like` has an array, each with the subscripts that lead there."""
    if isinstance(like, np.ndarray):
        return [(path, value)]
    keys = like if isinstance(like, dict) else range(len(like)) if isinstance(like, tuple | list) else ()
    return [leaf for key in keys for leaf in leaves(value[key], like[key], f"{path}[{key!r}]")]


def to_array(value: Any) -> Array:
    """A float64 copy. Raises ValueError or TypeError for anything but a rectangular block of real numbers."""
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return value.astype(np.float64)
    if is_tensor(value):
        # NumPy converts faster, but lacks some of torch's short formats.
        is_usual = value.is_floating_point() and value.element_size() >= 4
        value = (value if is_usual else value.detach().cpu().double()).numpy(force=True)
    elif isinstance(value, dict) and 0 in value:
        value = [to_array(value[step]) for step in takewhile(value.__contains__, count())]
    elif isinstance(value, list | tuple) and value and is_tensor(_first(value)):
        value = [to_array(item) for item in value]
    array = np.asarray(value)
    if array.dtype.kind in "USc" or (array.dtype.kind == "O" and any(item is None for item in array.flat)):
        raise TypeError("not real numbers")
    return array.astype(np.float64)


def _first(value: Any) -> Any:
    return _first(value[0]) if isinstance(value, list | tuple) and value else value
