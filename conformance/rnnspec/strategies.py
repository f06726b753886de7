"""Hypothesis strategies for your own `@given` tests, and the standard's bounds to assert in them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from hypothesis.strategies import SearchStrategy

from rnnspec.arithmetic.precisions import PRECISIONS, Array, Precision
from rnnspec.calling.containers import to_array
from rnnspec.standard import pages, variants
from rnnspec.standard.case import Case, shape_of
from rnnspec.standard.catalogue import cells_of
from rnnspec.standard.choices import DTYPES, one_of
from rnnspec.standard.options import Options

__all__ = ["Inputs", "arrays", "assert_in_bounds", "sizes"]

LARGEST_SIZE = 8
NUMBERS = st.floats(-3, 3, width=32, allow_subnormal=False)


class Inputs(Mapping[str, Array]):
    """The arrays of one call, by their names on the variant's page. Pass them as `**inputs`.

    Each look-up gives a new float64 array, so code that changes its arguments cannot change what is expected of it.
    """

    sizes: Mapping[str, int]
    """The sizes that were drawn, such as `{"N": 2, "D": 3, "H": 1}`."""

    def __init__(self, variant: variants.Variant, case: Case, precision: Precision) -> None:
        self.sizes = case.sizes
        self._variant, self._case, self._precision = variant, case, precision
        self._arrays = {**case.arrays, **variant.saved(case, precision)}

    def __getitem__(self, name: str) -> Array:
        return np.array(self._arrays[name][0])

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return repr({name: values.tolist() for name, values in self.items()})


def _variant(name: str, cell: str | None) -> tuple[variants.Variant, Options]:
    one_of("variant", name, pages.variants())
    cell = cell or cells_of(name)[0]
    one_of("cell", cell, cells_of(name))
    return variants.variant(name, cell), Options(cell=cell)


def sizes(variant: str, **chosen: int | SearchStrategy[int]) -> SearchStrategy[dict[str, int]]:
    """The sizes of a variant's arrays, each from 1 to 8.

    Args:
        variant: A variant's name, such as `two-bias-cell`.
        **chosen: A number or a strategy for any size on its page: `N=1`, or `T=st.integers(1, 50)`.
    """
    spec, options = _variant(variant, None)
    letters = "".join(axis for operand in spec.inputs(options) for axis in operand.shape)
    each = {size: st.integers(1, LARGEST_SIZE) for size in spec.largest if size in letters}
    for size, value in chosen.items():
        one_of("size", size, each)
        each[size] = value if isinstance(value, SearchStrategy) else st.just(value)
    return st.fixed_dictionaries(each)


def arrays(
    variant: str,
    cell: str | None = None,
    *,
    dtype: str = "float32",
    elements: SearchStrategy[float] = NUMBERS,
    **chosen: int | SearchStrategy[int],
) -> SearchStrategy[Inputs]:
    """The arrays of one call of a variant. Hypothesis shrinks both their sizes and their numbers.

    Args:
        variant: A variant's name, such as `two-bias-cell`.
        cell: For a variant that has several cells, which one, such as `lstm`. By default, the first.
        dtype: The precision that the code works in. The numbers are exact in it, and the bounds allow its rounding.
        elements: The numbers. By default they lie between −3 and 3.
        **chosen: As for `sizes`.
    """
    spec, options = _variant(variant, cell)
    one_of("dtype", dtype, DTYPES)
    operands, precision = spec.inputs(options), PRECISIONS[dtype]

    @st.composite
    def inputs(draw: st.DrawFn, drawn_sizes: SearchStrategy[dict[str, int]]) -> Inputs:
        lengths, values = draw(drawn_sizes), {}
        for operand in operands:
            shape = (1, *shape_of(operand, lengths, options))
            values[operand.name] = precision.round(draw(numpy_strategies.arrays(np.float64, shape, elements=elements)))
        return Inputs(spec, Case(operands, lengths, options, values), precision)

    return inputs(sizes(variant, **chosen))


def assert_in_bounds(inputs: Inputs, **outputs: Any) -> None:
    """Assert that outputs have the right shapes, and differ from the formula by no more than rounding can explain.

    Args:
        inputs: What `arrays` drew.
        **outputs: Any of the variant's outputs, by their names on its page, as lists, arrays or tensors.

    Raises:
        AssertionError: With the first element that is out of bounds.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line, not this one.
    spec, case, precision = inputs._variant, inputs._case, inputs._precision
    if not outputs:
        raise TypeError("Name at least one output, as in assert_in_bounds(inputs, h=result).")
    returned = {}
    for name, value in outputs.items():
        one_of("output", name, [operand.name for operand in spec.outputs("")])
        values, shape = to_array(value), shape_of(spec.operand(name), case.sizes, case.options)
        if values.shape != shape:
            raise AssertionError(f"{name} has shape {values.shape}; it should have shape {shape}.")
        returned[name] = values[None]
    with np.errstate(all="ignore"):
        balls = spec.expected(case, precision, spec.saved(case, precision) | returned)
    for name, values in returned.items():
        ball = balls[name]
        for place in map(tuple, np.argwhere(ball.excludes(values))):
            element = f"{name}[{', '.join(map(str, place[1:]))}]"
            allowed = f"{ball.mid[place]:.9g} ± {ball.radius[place]:.2g}"
            raise AssertionError(f"{element} is {values[place]:.9g}; it should be {allowed}.")
