"""Conversion of arguments to tensors of one floating dtype."""

from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..shapes import checked


def as_tensors(*values: Any) -> list[Tensor]:
    """Return the values as tensors in the widest floating dtype among them, or float64 if there is none."""
    # The copy is for read-only and reversed NumPy arrays, which torch cannot share.
    given = [torch.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value for value in values]
    tensors = [value for value in given if isinstance(value, Tensor)]
    dtype = reduce(torch.promote_types, {t.dtype for t in tensors if t.is_floating_point()} or {torch.float64})
    device = tensors[0].device if tensors else None
    return [torch.as_tensor(value, dtype=dtype, device=device) for value in given]


shaped = partial(checked, as_tensors)
