"""Derives a formula's gradients, as another formula, by the chain rule from its results back to its arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from rnnspec.arithmetic import balls
from rnnspec.arithmetic import expressions as basic
from rnnspec.arithmetic import functions as named
from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.expressions import Expression, Formula, Operation, applied, array


def _part_of_join(gradient: Ball, before: Ball, part: Ball) -> Ball:
    end = before.mid.shape[-1]
    return gradient.rearranged(lambda values: values[..., end - part.mid.shape[-1] : end])


TANH_SLOPE = Operation("1 - {}**2", balls.tanh_slope, precedence=1)
SIGMOID_SLOPE = Operation("{0} * (1 - {0})", balls.sigmoid_slope, precedence=2)
BETWEEN = Operation("({1:g} < {0} < {2:g})", balls.between)
TOTAL = Operation("{}.sum({})", balls.total)
ZEROS = Operation("zeros_like({})", lambda like: like.constant(0))
PART = Operation("part({})", _part_of_join)
ROWS, COLUMNS = -2, -1


@dataclass(frozen=True, eq=False)
class Link:
    """One operand of an expression, on the way back."""

    expression: Expression
    index: int
    upstream: Expression
    """The gradient of the expression."""

    @property
    def operand(self) -> Expression:
        return self.expression.operands[self.index]

    @property
    def other(self) -> Expression:
        """Of a product: its other factor."""
        return self.expression.operands[1 - self.index]


def _of_product(link: Link) -> Expression:
    return link.upstream @ link.other.T if link.index == 0 else link.other.T @ link.upstream


def _of_join(link: Link) -> Expression:
    so_far = named.join(*link.expression.operands[: link.index + 1])
    return applied(PART, link.upstream, so_far, link.operand)


def _of_log_softmax(link: Link) -> Expression:
    return link.upstream - named.exp(link.expression) * applied(TOTAL, link.upstream, constants=(COLUMNS,))


SLOPES: dict[Operation, Callable[[Expression], Expression]] = {
    named.TANH: lambda y: applied(TANH_SLOPE, y),
    named.SIGMOID: lambda y: applied(SIGMOID_SLOPE, y),
    named.RELU: lambda y: applied(BETWEEN, *y.operands, constants=(0, math.inf)),
    named.CLAMP: lambda y: applied(BETWEEN, *y.operands, constants=y.constants),
    named.SOFTPLUS: lambda y: named.sigmoid(*y.operands),
    named.EXP: lambda y: y,
}
"""Of the functions that act on each element."""
SHARES: dict[Operation, Callable[[Link], Expression]] = {
    basic.ADD: lambda link: link.upstream,
    basic.SUBTRACT: lambda link: -link.upstream if link.index else link.upstream,
    basic.NEGATE: lambda link: -link.upstream,
    basic.TRANSPOSE: lambda link: link.upstream.T,
    basic.MULTIPLY: lambda link: link.upstream * link.other,
    basic.PRODUCT: _of_product,
    named.JOIN: _of_join,
    named.BLOCK: lambda link: link.upstream,
    named.LOG_SOFTMAX: _of_log_softmax,
    **dict.fromkeys(SLOPES, lambda link: link.upstream * SLOPES[link.expression.operation](link.expression)),
}
"""What each operation passes back to an operand."""


def share_of(link: Link) -> Expression | None:
    return SHARES[link.expression.operation](link)


def is_differentiable(formula: Formula) -> bool:
    return all(each.operation in SHARES for each in formula.order if each.operands)


Shares = Callable[[Link], Expression | None]
"""The chain rule's one step. A near miss has its own, and may pass nothing back."""


def _sum(terms: Sequence[Expression]) -> Expression:
    return reduce(operator.add, terms)


def _joined(whole: Expression, count: int, blocks: Mapping[int, list[Expression]]) -> Expression:
    """The gradient of an array that was split, from those of its blocks."""
    zeros = applied(ZEROS, _sum(next(iter(blocks.values()))))
    return named.join(*(_sum(blocks[index]) if index in blocks else zeros for index in range(count)))


def differentiate(
    formula: Formula, upstreams: Sequence[str], wanted: Mapping[str, bool], shares: Shares = share_of
) -> Formula:
    """`upstreams` names the gradient of each result. `wanted` has the arrays, and whether every row shares each."""
    arriving: dict[Expression, list[Expression]] = {each: [] for each in formula.order}
    by_block: dict[Expression, dict[int, dict[int, list[Expression]]]] = {}
    of_arrays: dict[str, list[Expression]] = {name: [] for name in wanted}
    for result, name in zip(formula.results, upstreams, strict=True):
        arriving[result].append(array(name))
    for expression in reversed(formula.order):
        terms = arriving[expression]
        terms += [_joined(expression, *each) for each in by_block.get(expression, {}).items()]
        if expression.operation is basic.ARRAY:
            of_arrays[expression.constants[0]] += terms
        upstream = _sum(terms) if terms else None
        for index, operand in enumerate(expression.operands):
            if upstream is None or (share := shares(Link(expression, index, upstream))) is None:
                continue
            if expression.operation is named.BLOCK:
                block, count = expression.constants
                by_block.setdefault(operand, {}).setdefault(count, {}).setdefault(block, []).append(share)
            else:
                arriving[operand].append(share)
    gradients = (_gradient(name, of_arrays[name], is_shared) for name, is_shared in wanted.items())
    return Formula(tuple(gradients), formula.names)


def _gradient(name: str, terms: list[Expression], is_shared: bool) -> Expression:
    if not terms:
        return applied(ZEROS, array(name))
    return applied(TOTAL, _sum(terms), constants=(ROWS,)) if is_shared else _sum(terms)
