"""An implementation that is put before the suites of `evidence.py`, and the hand-written ones."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rnnspec.calling.containers import mapped, to_array
from rnnspec.standard import catalogue

Array = NDArray[Any]
ROUNDED = ("rounded-sequence", "rounded-step")
FULL_LAYER = "layer, full form"
TESTS = Path(__file__).parents[1] / "tests"


@dataclass(frozen=True)
class Entrant:
    name: str
    variant: str
    function: Callable[..., Any]
    cells: tuple[str, ...] = tuple(catalogue.cells())
    """The cells on which a full-form layer is tried."""

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    @property
    def form(self) -> str:
        return FULL_LAYER if "units" in self.parameters else self.variant

    def outputs(self, arguments: Mapping[str, Any], **options: Any) -> list[Array]:
        """Call it on copies, and copy what it returns, so that no case spoils another."""
        rounded = self.variant in ROUNDED
        given = mapped(list(arguments.values()), lambda array: array.tolist() if rounded else array.copy())
        result = self.function(*given, **options)
        return [to_array(each) for each in (result if isinstance(result, tuple) else [result]) if each is not None]


def close(got: list[Array], expected: list[Array], rtol: float, atol: float) -> bool:
    """What `assert_allclose` demands of each output, and equal shapes too."""
    pairs = zip(got, expected, strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, rtol, atol, equal_nan=True) for a, b in pairs)


def rejects(outcomes: Iterator[bool]) -> bool | None:
    """Whether any case fails or raises. None if there are no cases."""
    try:
        first = next(outcomes, None)
        return None if first is None else not (first and all(outcomes))
    except Exception:
        return True


def _collection() -> Any:
    """A fresh import, because some specimens remember their calls, and one suite must not prime them for the next."""
    if str(TESTS) not in sys.path:
        sys.path.append(str(TESTS))
    for name in [name for name in sys.modules if name.partition(".")[0] == "collection"]:
        del sys.modules[name]
    return importlib.import_module("collection")


def correct() -> list[Entrant]:
    return [Entrant(each.name, each.variant, each.function) for each in _collection().CORRECT]


def exact() -> set[str]:
    """The names of the correct ones that meet float64."""
    return {each.name for each in _collection().CORRECT if each.precision == "float64"}


def faulty() -> list[Entrant]:
    return [Entrant(each.name, each.variant, each.function) for each in _collection().FAULTY]


def planted() -> list[Entrant]:
    return [each for each in faulty() if each.form == FULL_LAYER]


def gate_orders(cell: str) -> list[Entrant]:
    """The full-form layer, reading the gates of `cell` in each wrong order."""
    right = _collection().full_layer.full_layer()

    def reordered(order: tuple[str, ...]) -> Entrant:
        def shuffle(key: str, array: Array) -> Array:
            if key in ("h0", "c0"):
                return array
            blocks = dict(zip(order, np.split(np.asarray(array), len(order))))
            return np.concatenate([blocks[gate] for gate in catalogue.cells()[cell].gates])

        def layer(x: Array, units: list[list[dict[str, Array]]], **options: Any) -> Any:
            if options["cell"] == cell:
                units = [[{key: shuffle(key, unit[key]) for key in unit} for unit in level] for level in units]
            return right(x, units, **options)

        return Entrant("".join(order), "layer", layer, (cell,))

    return [
        reordered(order)
        for order in permutations(catalogue.cells()[cell].gates)
        if order != tuple(catalogue.cells()[cell].gates)
    ]
