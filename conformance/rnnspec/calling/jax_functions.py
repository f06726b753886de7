"""Makes a JAX function quick to call thousands of times.

As it stands, JAX compiles each operation for each new shape, and the body of a `lax.scan` at every call. Under `jit`
it compiles once for each shape.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from rnnspec.calling.containers import Fields, is_jax_array

CLOSE = 1e-4
"""Compiling may change the order of a sum, and should change nothing else."""


@cache
def _jax() -> Any:
    """JAX, told how to look inside what stands in for a named tuple of weights."""
    import jax

    jax.tree_util.register_pytree_node(
        Fields, lambda fields: (list(fields.values()), tuple(fields)), lambda keys, values: Fields(zip(keys, values))
    )
    return jax


@contextmanager
def plain_tracebacks() -> Iterator[None]:
    """JAX tidies a traceback by asking the disk about each frame, which takes far longer than the call.

    The exception keeps its frames, and they can be read afterwards.
    """
    if not (jax := sys.modules.get("jax")):
        yield
        return
    filtering, limit = jax.config.jax_traceback_filtering, getattr(sys, "tracebacklimit", None)
    jax.config.update("jax_traceback_filtering", "off")
    sys.tracebacklimit = 0
    try:
        yield
    finally:
        jax.config.update("jax_traceback_filtering", filtering)
        if limit is None:
            del sys.tracebacklimit
        else:
            sys.tracebacklimit = limit


def _agree(first: Any, second: Any) -> bool:
    (ones, structure), (others, other_structure) = map(_jax().tree.flatten, (first, second))
    return structure == other_structure and all(
        np.shape(one) == np.shape(other) and np.allclose(one, other, CLOSE, CLOSE, equal_nan=True)
        for one, other in zip(ones, others)
    )


class Compiled:
    """A function that runs under `jit`, once that has been seen to change nothing."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.jitted = _jax().jit(self._on_leaves, static_argnums=(1, 2))
        self.may_jit: bool | None = None
        """None until a call has worked."""

    def _on_leaves(self, arrays: list[Any], others: tuple[Any, ...], structure: Any) -> Any:
        leaves = [other if array is None else array for array, other in zip(arrays, others)]
        positional, keywords = _jax().tree.unflatten(structure, leaves)
        return self.function(*positional, **keywords)

    def _under_jit(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Sizes and options stay ordinary Python values."""
        leaves, structure = _jax().tree.flatten((positional, keywords))
        arrays = [leaf if is_jax_array(leaf) else None for leaf in leaves]
        others = tuple(None if is_jax_array(leaf) else leaf for leaf in leaves)
        return self.jitted(arrays, others, structure)

    def _is_pure(self, result: Any, positional: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        """`jit` would hide that a function is random, keeps a state or changes its arguments."""
        try:
            repeats = _agree(result, self.function(*positional, **keywords))
            return repeats and _agree(result, self._under_jit(positional, keywords))
        except Exception:
            return False  # It branches on a value, say, or returns something that is no array.

    @plain_tracebacks()
    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        if self.may_jit:
            try:
                return self._under_jit(positional, keywords)
            except Exception:
                pass  # What counts is what the function does as it stands.
        result = self.function(*positional, **keywords)
        if self.may_jit is None:
            self.may_jit = self._is_pure(result, positional, keywords)
        return result
