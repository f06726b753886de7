"""A formula as a small graph, which can be evaluated on balls, edited and printed."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from rnnspec.arithmetic.balls import Ball

PAGE = "__page__"
"""A name in the globals of code that comes from a page."""
NUMBERS = (int, float, np.integer, np.floating)
Site = tuple[tuple[int, int], ...]
"""Where in a page an expression was made: the line and the instruction, in each call that led there."""


@dataclass(frozen=True, eq=False)
class Operation:
    template: str
    """How it is printed, with a place for each operand and then for each constant."""
    on_balls: Callable[..., Ball]
    precedence: int = 9


def _unevaluated(*arguments: Any) -> NoReturn:
    raise TypeError("A leaf takes its value from the formula's arrays.")


ARRAY = Operation("{}", _unevaluated)
NUMBER = Operation("{:g}", _unevaluated)
ADD = Operation("{} + {}", operator.add, precedence=1)
SUBTRACT = Operation("{} - {}", operator.sub, precedence=1)
MULTIPLY = Operation("{} * {}", operator.mul, precedence=2)
PRODUCT = Operation("{} @ {}", operator.matmul, precedence=2)
NEGATE = Operation("-{}", operator.neg, precedence=3)
TRANSPOSE = Operation("{}.T", operator.attrgetter("T"), precedence=4)


def _here() -> Site:
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    site = []
    while frame and PAGE in frame.f_globals:
        site.append((frame.f_lineno, frame.f_lasti))
        frame = frame.f_back
    return tuple(site)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    operation: Operation
    operands: tuple[Expression, ...] = ()
    constants: tuple[Any, ...] = ()
    """One that is a Formula is the body of a loop."""
    site: Site = field(default_factory=_here)

    def __array_ufunc__(self, function: np.ufunc, method: str, *arguments: Any, **keywords: Any) -> Any:
        name = function.__name__ if method == "__call__" else f"{function.__name__}.{method}"
        return _as_in_numpy(name, arguments, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        return _as_in_numpy(function.__name__, arguments, keywords)

    @property
    def key(self) -> tuple[Site, Operation, tuple[Any, ...]]:
        """The same for this part of a formula however often, and with whatever options, the page is traced."""
        return self.site, self.operation, tuple(each for each in self.constants if not isinstance(each, Formula))

    def of(self, *operands: Expression) -> Expression:
        """The same operation on other operands."""
        return replace(self, operands=operands)

    @property
    def T(self) -> Expression:
        return Expression(TRANSPOSE, (self,))

    def __neg__(self) -> Expression:
        return Expression(NEGATE, (self,))

    def __add__(self, other: Expression | float) -> Expression:
        return Expression(ADD, (self, _operand(other)))

    def __radd__(self, other: float) -> Expression:
        return _operand(other) + self

    def __sub__(self, other: Expression | float) -> Expression:
        return Expression(SUBTRACT, (self, _operand(other)))

    def __rsub__(self, other: float) -> Expression:
        return _operand(other) - self

    def __mul__(self, other: Expression | float) -> Expression:
        return Expression(MULTIPLY, (self, _operand(other)))

    def __rmul__(self, other: float) -> Expression:
        return _operand(other) * self

    def __truediv__(self, divisor: float) -> Expression:
        if not isinstance(divisor, NUMBERS):
            raise TypeError("a formula can divide only by a number")
        return self * (1 / float(divisor))

    def __rtruediv__(self, dividend: float) -> NoReturn:
        raise TypeError("a formula can divide only by a number")

    def __pow__(self, power: int) -> Expression:
        if power != 2:
            raise TypeError("the only power in a formula is 2")
        return self * self

    def __matmul__(self, other: Expression) -> Expression:
        return Expression(PRODUCT, (self, _operand(other)))

    def __bool__(self) -> NoReturn:
        raise TypeError("a formula cannot branch on an array's values")


def _as_in_numpy(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    from rnnspec.arithmetic.spellings import NUMPY  # It is built on this module.

    if name not in NUMPY:
        raise TypeError(f"a formula cannot call NumPy's {name}")
    if any(isinstance(each, np.ndarray) and each.ndim for each in arguments):
        raise TypeError("a formula holds only its own arrays and numbers, not a NumPy array")
    plain = (each.item() if isinstance(each, np.generic | np.ndarray) else each for each in arguments)
    return NUMPY[name](*plain, **keywords)


def array(name: str) -> Expression:
    return Expression(ARRAY, constants=(name,), site=())


def _operand(value: Expression | float) -> Expression:
    if isinstance(value, Expression):
        return value
    if not isinstance(value, NUMBERS):
        raise TypeError(f"a formula holds only its own arrays and numbers, not a {type(value).__name__}")
    return Expression(NUMBER, constants=(float(value),))


def applied(operation: Operation, *operands: Expression | float, constants: tuple[Any, ...] = ()) -> Expression:
    return Expression(operation, tuple(map(_operand, operands)), constants)


Edit = Callable[[Expression, Expression], Expression]
"""Given an expression as it was, and as it is now that its operands have been edited: what takes its place."""


@dataclass(frozen=True, eq=False)
class Formula:
    results: tuple[Expression, ...]
    names: Mapping[Expression, str] = field(default_factory=dict)
    """What the page calls an expression, if it gives it a name."""

    @cached_property
    def order(self) -> list[Expression]:
        """Each expression, after its operands."""
        ordered: dict[Expression, None] = {}

        def visit(expression: Expression) -> None:
            if expression not in ordered:
                for operand in expression.operands:
                    visit(operand)
                ordered[expression] = None

        for result in self.results:
            visit(result)
        return list(ordered)

    def expressions(self) -> Iterator[Expression]:
        """With those in the bodies of loops."""
        for expression in self.order:
            for body in expression.constants:
                if isinstance(body, Formula):
                    yield from body.expressions()
            yield expression

    def values(self, arrays: Mapping[str, Ball]) -> dict[Expression, Ball]:
        values: dict[Expression, Ball] = {}
        for expression in self.order:
            values[expression] = evaluate(expression, values, arrays)
        return values

    def __call__(self, arrays: Mapping[str, Ball]) -> list[Ball]:
        values = self.values(arrays)
        return [values[result] for result in self.results]

    def edited(self, edit: Edit) -> Formula:
        new: dict[Expression, Expression] = {}
        for old in self.order:
            operands = tuple(new[operand] for operand in old.operands)
            constants = tuple(each.edited(edit) if isinstance(each, Formula) else each for each in old.constants)
            unchanged = (operands, constants) == (old.operands, old.constants)
            new[old] = edit(old, old if unchanged else Expression(old.operation, operands, constants, old.site))
        names = {new.get(old, old): name for old, name in self.names.items()}
        return Formula(tuple(new[result] for result in self.results), names)

    def name_of(self, expression: Expression) -> str | None:
        return str(expression.constants[0]) if expression.operation is ARRAY else self.names.get(expression)

    def text(self, expression: Expression) -> str:
        """Its name, or else its definition."""
        return self.name_of(expression) or self.definition(expression)

    def definition(self, expression: Expression) -> str:
        operands = []
        for at, operand in enumerate(expression.operands):
            outer, inner = expression.operation.precedence, operand.operation.precedence
            binds_less = outer < ARRAY.precedence and (inner < outer or (inner == outer and at > 0))
            needs_brackets = binds_less and not self.name_of(operand)
            operands.append(f"({self.text(operand)})" if needs_brackets else self.text(operand))
        return expression.operation.template.format(*operands, *expression.constants, all=", ".join(operands))


def evaluate(expression: Expression, values: Mapping[Expression, Ball], arrays: Mapping[str, Ball]) -> Ball:
    """`values` holds those of its operands."""
    if expression.operation is ARRAY:
        return arrays[expression.constants[0]]
    if expression.operation is NUMBER:
        return Ball.number(next(iter(arrays.values())).precision, expression.constants[0])
    constants = [_body(each, arrays) if isinstance(each, Formula) else each for each in expression.constants]
    return expression.operation.on_balls(*[values[operand] for operand in expression.operands], *constants)


def _body(formula: Formula, arrays: Mapping[str, Ball]) -> Callable[[Mapping[str, Ball]], Ball]:
    return lambda changing: formula({**arrays, **changing})[0]
