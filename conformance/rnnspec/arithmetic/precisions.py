"""The floating-point formats that an implementation can be held to."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

REFERENCE_UNIT = 2.0**-53


@dataclass(frozen=True)
class Precision:
    name: str
    unit: float
    """The unit roundoff: half the distance from 1 to the next number."""
    smallest: float
    """The smallest normal number."""
    largest: float
    activation_units: int
    activation_error: float = 0.0
    """What the user allows tanh and sigmoid on top of `allowance`."""

    @property
    def u(self) -> float:
        """One rounding by the implementation, and one by the float64 reference."""
        return self.unit + REFERENCE_UNIT

    @property
    def allowance(self) -> float:
        return self.activation_units * self.unit + 4 * REFERENCE_UNIT

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.name == "bfloat16":
            import ml_dtypes

            half: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
            return half
        return np.dtype(self.name)

    def nearest(self, values: Array) -> Array:
        """The nearest numbers of this format, as float64."""
        if self.name != "bfloat16":
            return values.astype(self.name).astype(np.float64)
        # It is float32 with 8 significant bits. ml_dtypes takes longer to import than most diagnoses take to run.
        single = values.astype(np.float32).astype(np.float64)
        spacing = np.ldexp(self.unit, np.frexp(np.maximum(np.abs(single), self.smallest))[1])
        held: Array = (np.rint(single / spacing) * spacing).astype(np.float32).astype(np.float64)
        return held

    def round(self, values: Array) -> Array:
        """The nearest normal numbers of this format, or zero, as float64."""
        rounded = self.nearest(values)
        rounded[np.abs(rounded) < self.smallest] = 0
        return rounded


PRECISIONS = {
    precision.name: precision
    for precision in (
        Precision("float64", 2.0**-53, 2.0**-1022, 1.79e308, 16),
        Precision("float32", 2.0**-24, 2.0**-126, 3.4e38, 16),
        Precision("float16", 2.0**-11, 2.0**-14, 65504.0, 4),
        Precision("bfloat16", 2.0**-8, 2.0**-126, 3.38e38, 4),
    )
}
