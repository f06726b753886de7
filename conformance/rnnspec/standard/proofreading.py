"""Finds the mistakes in a user's own page, and says on which line each is."""

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.expressions import ARRAY, Expression, Formula, evaluate
from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.standard.case import SIZES, shape_of
from rnnspec.standard.cells import Cell
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand
from rnnspec.standard.tracing import published, trace

ROW_OF_STATES = ("N", "H")
DERIVED_NAMES = ("y", "units", "weight_out", "bias_out", "logits", "probabilities", "log_probabilities")


def proofread(cell: Cell) -> None:
    """Raises UsageError on the first."""
    page = cell.page
    if problem := _problem_in_table(cell):
        raise page.error(cell.function.lineno, problem)
    formula = trace(page)
    _try_out(cell, formula)
    used = {each.constants[0] for each in formula.order if each.operation is ARRAY}
    for operand in cell.operands:
        if operand.name not in used:
            raise page.error(cell.function.lineno, f"The formula does not use {operand.name}.")
    for mistake in page.mistakes:
        _try_out(cell, trace(page, mistake))
    for code in page.published:
        names = published(page, code)
        for name in [operand.name for operand in cell.operands if operand.name not in names]:
            raise page.error(code.line, f"This case gives no {name}.")


def _problem_in_table(cell: Cell) -> str | None:
    inputs, states = cell.with_role("input"), cell.states
    listed = [each.name for each in cell.page.operands if each.role != "output"]
    parameters = [each.arg for each in cell.function.args.args]
    names = [each.name for each in cell.page.operands]
    if [each.shape for each in inputs] != [("N", "D")]:
        return "The table needs exactly one array with the role input, of shape (N, D)."
    if not states or any(each.shape != ROW_OF_STATES for each in (*states, *cell.outputs)):
        return "The table needs an array with the role state. Each state, and each output, has the shape (N, H)."
    if len(cell.outputs) != len(states):
        return f"The table has {len(states)} states, so it needs as many outputs: the new states, in the same order."
    if listed != [each.name for each in cell.operands]:
        return "The table lists the input, then the states, then arrays with the roles weights, recurrent or bias."
    if parameters != listed:
        return f"The function takes {', '.join(parameters)}, but the table lists {', '.join(listed)}."
    if any(len(each.shape) > 2 or set("".join(each.shape)) & set("TNOGLR") for each in cell.parameters):
        return "A weight or a bias has one axis or two, made of D and H."
    if taken := [name for name in names if names.count(name) > 1 or name in DERIVED_NAMES or name.startswith("grad_")]:
        return f"The name {taken[0]} is used twice, or is needed for the layer or the gradients. Choose another."
    return None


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
