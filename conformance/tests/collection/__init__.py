"""Implementations, right and wrong, on which the checker's own power is measured.

They were written from the signatures alone, without sight of the checker, so that they do not mirror its diagnosis.
`gated_backward` and `modules` have lists of their own, since only rnnspec and `gradcheck` can judge those.
"""

from . import backward, concat, gated, layers, rounded, two_bias
from .specimen import KINDS, Specimen

__all__ = ["CORRECT", "DOUBLE", "FAULTY", "KINDS", "Specimen"]

_FAMILIES = (two_bias, rounded, concat, gated, backward, layers)

CORRECT = [specimen for family in _FAMILIES for specimen in family.CORRECT]
FAULTY = [specimen for family in _FAMILIES for specimen in family.FAULTY]
DOUBLE = [specimen for family in _FAMILIES for specimen in family.DOUBLE]
