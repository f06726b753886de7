"""Conversion of arguments to arrays of one floating dtype."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..shapes import checked

Array = NDArray[Any]


def float_dtype(*values: ArrayLike) -> np.dtype[Any]:
    """Return the widest dtype among the floating arrays, or float64 if there are none."""
    dtypes = {value.dtype for value in values if isinstance(value, np.ndarray) and value.dtype.kind == "f"}
    return max(dtypes, default=np.dtype(np.float64))


def as_arrays(*values: ArrayLike) -> list[Array]:
    """Return the values as arrays of their common floating dtype."""
    dtype = float_dtype(*values)
    return [np.asarray(value, dtype) for value in values]


shaped = partial(checked, as_arrays)
