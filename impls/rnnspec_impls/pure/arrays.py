"""Vectors and matrices as lists, and the little linear algebra that the cells need."""

from collections.abc import Sequence
from functools import partial
from operator import mul
from typing import Any

from ..shapes import checked

Vector = list[float]
Matrix = list[Vector]


def as_lists(*values: Any) -> list[Any]:
    """Return a copy of each value as nested lists of floats."""
    plain = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    return [as_lists(*value) if isinstance(value, (list, tuple)) else float(value) for value in plain]


shaped = partial(checked, as_lists)


def add(*vectors: Vector) -> Vector:
    """The sum, element by element."""
    return [sum(terms) for terms in zip(*vectors)]


def times(u: Vector, v: Vector) -> Vector:
    """The product, element by element."""
    return list(map(mul, u, v))


def matvec(matrix: Matrix, vector: Vector) -> Vector:
    """The product of a matrix (M, K) and a vector (K,)."""
    return [sum(map(mul, row, vector)) for row in matrix]


def transpose(matrix: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """Swap the first two axes."""
    return [list(column) for column in zip(*matrix)]


def matmul(a: Matrix, b: Matrix) -> Matrix:
    """The product of matrices (M, K) and (K, P)."""
    columns = transpose(b)
    return [matvec(columns, row) for row in a]


def split(items: list[Any], parts: int) -> list[list[Any]]:
    """Cut a vector, or the rows of a matrix, into equal parts."""
    size = len(items) // parts
    return [items[start : start + size] for start in range(0, len(items), size)]
