"""Finds the mistakes in a user's own page, and says on which line each is."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.expressions import ARRAY, Expression, Formula, evaluate
from rnnspec.arithmetic.precisions import PRECISIONS, Array
from rnnspec.standard.case import SIZES, shape_of
from rnnspec.standard.cells import Cell
from rnnspec.standard.operands import READOUT_RESULTS, X, Y, final_states, initial_states
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Code, Operand, arrays_taken
from rnnspec.standard.tracing import PRINTED, published, trace

ROW_OF_STATES = ("N", "H")
DERIVED_NAMES = ("units", "weight_out", "bias_out", *READOUT_RESULTS)


def proofread(cell: Cell) -> None:
    """Raises UsageError on the first."""
    page = cell.page
    _check_table(cell)
    formula = trace(page)
    _try_out(cell, formula)
    used = {each.constants[0] for each in formula.order if each.operation is ARRAY}
    for operand in cell.operands:
        if operand.name not in used:
            raise page.error(cell.function.lineno, f"The formula does not use {operand.name}.")
    for mistake in page.mistakes:
        _try_out(cell, trace(page, mistake))
    for code in page.published:
        _check_published(cell, formula, code)


def _check_table(cell: Cell) -> None:
    page, inputs, states = cell.page, cell.with_role("input"), cell.states
    listed = [each for each in page.operands if each.role != "output"]

    def refuse(culprits: Iterable[Operand], problem: str) -> None:
        for each in culprits:
            raise page.error(each.line, problem.format(name=each.name))

    refuse(
        [each for each in inputs[:1] if each.shape != ("N", "D")] or inputs[1:] if inputs else page.operands,
        "The table needs exactly one array with the role input, of shape (N, D).",
    )
    refuse(
        [each for each in (*states, *cell.outputs) if each.shape != ROW_OF_STATES] if states else page.operands,
        "The table needs an array with the role state. Each state, and each output, has the shape (N, H).",
    )
    if len(cell.outputs) != len(states):
        raise page.error(
            page.operands[-1].line,
            f"The outputs are the new states, in the same order, but the table has {len(states)} with the role state "
            f"and {len(cell.outputs)} with the role output.",
        )
    refuse(
        [each for each, due in zip_longest(listed, cell.operands) if each != due],
        "The table lists the input, then the states, then arrays with the roles weights, recurrent or bias.",
    )
    taken, due = (", ".join(each) for each in (arrays_taken(page, cell.function), [each.name for each in listed]))
    if taken != due:
        raise page.error(cell.function.lineno, f"The function takes {taken}, but the table lists {due}.")
    refuse(
        [each for each in cell.parameters if len(each.shape) > 2 or set("".join(each.shape)) & set("TNOGLR")],
        "A weight or a bias has one axis or two, made of D and H.",
    )
    names = [each.name for each in page.operands]
    refuse(
        [each for at, each in enumerate(page.operands) if each.name in names[:at]],
        "The name {name} is used twice. Choose another: an output's need not be the one that the formula gives it.",
    )
    # A layer keeps the parameters' names, and has others for the input and the states.
    of_layer = [each.name for each in (X, Y, *initial_states(cell), *final_states(cell))]
    refuse(
        [each for each in page.operands if each.name in DERIVED_NAMES or each.name.startswith("grad_")]
        + [each for each in cell.parameters if each.name in of_layer],
        "The name {name} is needed for the layer or the gradients. Choose another.",
    )


def _check_published(cell: Cell, formula: Formula, code: Code) -> None:
    """A case that the formula itself does not reproduce would fail every right implementation."""
    page, names = cell.page, published(cell.page, code)
    expected, outputs = names["expected"], [each.name for each in cell.outputs]
    for name in [operand.name for operand in cell.operands if operand.name not in names]:
        raise page.error(code.line, f"This case gives no {name}.")
    if not isinstance(expected, dict) or not expected or not set(expected) <= {*outputs, *READOUT_RESULTS}:
        raise page.error(
            code.line, f'This case must give an output under its name, as in `expected["{outputs[0]}"] = ...`.'
        )
    sizes: dict[str, int] = {}

    def array_of(operand: Operand, given: Any) -> Array:
        try:
            values = np.array(given, float)
        except (TypeError, ValueError):
            raise page.error(code.line, f"In this case, {operand.name} is not an array of numbers.") from None
        for axis, length in zip(operand.shape, values.shape):
            sizes.setdefault(axis, length)
        if values.shape != shape_of(operand, sizes, Options()):
            shape = f"{values.shape}, which does not fit ({', '.join(operand.shape)})"
            raise page.error(code.line, f"In this case, {operand.name} has the shape {shape}.")
        return np.atleast_2d(values)

    arrays = {each.name: Ball.stored(PRECISIONS["float64"], array_of(each, names[each.name])) for each in cell.operands}
    for output, ball in zip(cell.outputs, formula(arrays)):
        if output.name in expected:
            printed = array_of(output, expected[output.name])
            for at in map(tuple, np.argwhere(np.abs(printed - ball.mid) > ball.radius + PRINTED)):
                given, true = f"{printed[at]:.10g}", f"{ball.mid[at]:.10g}"
                problem = f"This case expects {given} in {output.name}, where the formula gives {true}."
                raise page.error(code.line, f"{problem} They must agree to 8 decimals.")


def _blank(operand: Operand) -> Ball:
    shape = shape_of(operand, SIZES, Options())
    return Ball.exact(PRECISIONS["float64"], np.zeros((1, *shape) if len(shape) == 1 else shape))


def _try_out(cell: Cell, formula: Formula) -> None:
    """On sizes that all differ, so that a matrix which is the wrong way round shows."""
    arrays = {operand.name: _blank(operand) for operand in cell.operands}
    sizes = ", ".join(f"{size} = {SIZES[size]}" for size in "NDH")
    values: dict[Expression, Ball] = {}

    def line_of(expression: Expression) -> int:
        return expression.site[0][0] if expression.site else cell.function.lineno

    for expression in formula.order:
        try:
            values[expression] = evaluate(expression, values, arrays)
        except ValueError:
            shapes = " and ".join(str(values[operand].mid.shape) for operand in expression.operands)
            problem = f"The shapes do not fit in `{formula.definition(expression)}`: at {sizes}, it meets {shapes}."
            raise cell.page.error(line_of(expression), problem) from None
    if len(formula.results) != len(cell.outputs):
        problem = f"The formula returns {len(formula.results)} arrays, and the table has {len(cell.outputs)} outputs."
        raise cell.page.error(cell.function.end_lineno, problem)
    for result, output in zip(formula.results, cell.outputs):
        if (shape := values[result].mid.shape) != _blank(output).mid.shape:
            raise cell.page.error(line_of(result), f"At {sizes}, {output.name} has the shape {shape}, not (N, H).")
