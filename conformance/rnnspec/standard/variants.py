"""A variant: a page and its formula, applied to cases."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.standard import formulas, pages
from rnnspec.standard.case import Case, shape_of
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand, Page

Outputs = Mapping[str, Array]
MEANINGLESS = (ArithmeticError, LookupError, TypeError, ValueError)
"""What a near miss raises at shapes where it has no meaning, such as the transpose of a matrix that is not square."""
LEADING = ("T", "LR")


@dataclass(frozen=True, eq=False)
class Variant:
    page: Page
    code: Mapping[str, Any]
    """The formulas, by name."""
    cell: str

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(each for each in self.page.operands if self.cell == "lstm" or each.name not in ("c0", "c_n"))

    @property
    def largest(self) -> dict[str, int]:
        return self.page.largest

    @property
    def rules(self) -> tuple[str, ...]:
        return self.page.rules

    @property
    def is_backward(self) -> bool:
        return any(each.role == "upstream" and not each.part for each in self.operands)

    @property
    def has_steps(self) -> bool:
        return "T" in self.largest

    @property
    def name(self) -> str:
        return self.page.name

    @property
    def formula(self) -> str:
        return self.name.replace("-", "_")

    def operand(self, name: str) -> Operand:
        return next(operand for operand in self.operands if operand.name == name)

    def named(self, *roles: str) -> list[str]:
        return [operand.name for operand in self.operands if operand.role in roles]

    def inputs(self, options: Options, parts: Iterable[str] = ()) -> tuple[Operand, ...]:
        return _inputs(self, options.cell, tuple(map(tuple, options.suffixes)), frozenset(parts))

    def outputs(self, part: str) -> list[Operand]:
        return [operand for operand in self.operands if operand.role == "output" and operand.part == part]

    def saved(self, case: Case, precision: Precision) -> dict[str, Array]:
        """The states that a forward pass would have kept for this backward one: the true ones, rounded."""
        found = {}
        for operand in self.operands:
            if operand.role == "saved":
                state = self._apply(operand.part, _lift(case, precision), case.options)[0]
                found[operand.name] = precision.round(_lower(state, operand, case).mid)
        return found

    def expected(self, case: Case, precision: Precision, returned: Outputs, exact: bool = True) -> dict[str, Ball]:
        """A ball for each output. Where `returned` has a sequence's states, `y`, each step starts from them."""
        balls = _lift(case, precision, exact)
        if "y" in returned:
            balls["y"] = Ball.stored(precision, _raised(returned["y"], self.operand("y")))
        found = {}
        for part in dict.fromkeys(["", *(operand.part for operand in case.operands if operand.part != "unit")]):
            results = self._apply(part or self.formula, balls, case.options)
            balls.setdefault("state", results[0])
            for operand, ball in zip(self.outputs(part), results):
                if ball is not None:
                    balls.setdefault(operand.name, ball)
                    found[operand.name] = _lower(ball, operand, case)
        return found

    def _apply(self, name: str, balls: dict[str, Ball], options: Options) -> tuple[Ball, ...]:
        function = self.code[name]
        wanted = function.__code__.co_varnames[: function.__code__.co_argcount - len(function.__defaults__ or ())]
        given: dict[str, Any] = {**balls, "options": options}
        if "units" in wanted:
            given["units"] = [[_unit(balls, suffix) for suffix in level] for level in options.suffixes]
        chosen = options.nonlinearity != "tanh" and "tanh" in function.__code__.co_varnames
        results = function(*map(given.get, wanted), *[formulas.activation(options.nonlinearity, None)] * chosen)
        return results if isinstance(results, tuple) else (results,)


@cache
def _inputs(
    variant: Variant, cell: str, suffixes: tuple[tuple[str, ...], ...], parts: frozenset[str]
) -> tuple[Operand, ...]:
    found = []
    for operand in variant.operands:
        if operand.role in ("output", "saved") or (operand.role == "memory" and cell != "lstm"):
            continue
        if operand.part == "unit":
            above = tuple("RH" if axis == "D" else axis for axis in operand.shape)
            for level, names in enumerate(suffixes):
                shape = above if level else operand.shape
                found += [replace(operand, name=operand.name + suffix, shape=shape) for suffix in names]
        elif not operand.part or operand.part in parts:
            found.append(operand)
    return tuple(found)


def _unit(balls: dict[str, Ball], suffix: str) -> formulas.Unit:
    names = [field.name for field in fields(formulas.Unit)]
    return formulas.Unit(**{name: balls[name + suffix] for name in names if name + suffix in balls})


def _lift(case: Case, precision: Precision, exact: bool = True) -> dict[str, Ball]:
    make = Ball.exact if exact else Ball.stored
    return {operand.name: make(precision, _raised(case.arrays[operand.name], operand)) for operand in case.operands}


def _raised(values: Array, operand: Operand) -> Array:
    """From a case's order of axes to the formulas'."""
    timed = operand.shape[0] in LEADING
    if len(operand.shape) - timed == 1:
        values = values[..., None, :]
    return values.swapaxes(0, 1) if timed else values


def _lower(ball: Ball, operand: Operand, case: Case) -> Ball:
    shape = (len(case), *shape_of(operand, case.sizes, case.options))
    timed = operand.shape[0] in LEADING
    mid, radius = ((part.swapaxes(0, 1) if timed else part).reshape(shape) for part in (ball.mid, ball.radius))
    return Ball(ball.precision, mid, radius, step=ball.step)


@cache
def variant(name: str, cell: str) -> Variant:
    return Variant(pages.variants()[name], vars(formulas), cell)


def published(code: str) -> dict[str, Any]:
    """The names that a page's published case defines."""

    def ramp(low: float, high: float, *shape: int) -> Array:
        return np.linspace(low, high, np.prod(shape)).reshape(shape)

    names: dict[str, Any] = {"np": np, "ramp": ramp, "expected": {}}
    exec(code, names)
    return names
