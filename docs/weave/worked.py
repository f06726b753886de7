"""Works an example line by line, and holds its results to the variant's own formula."""

import ast
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import PRECISIONS, Array
from rnnspec.standard.case import Case
from rnnspec.standard.options import Options
from rnnspec.standard.variants import Variant, variant

VOCABULARY = {
    **{name: getattr(np, name) for name in ("concatenate", "exp", "hstack", "log", "round", "split", "stack", "tanh")},
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
}


def _written(values: Array) -> str:
    if values.ndim:
        return f"[{', '.join(map(_written, values))}]"
    return f"{round(float(values), 6) + 0:g}"


def _radii(chosen: Variant, given: dict[str, Array], results: dict[str, Array]) -> dict[str, float]:
    options = Options(cell=chosen.cell.name)
    operands = chosen.inputs(options)
    sizes = {axis: n for each in operands for axis, n in zip(each.shape, given[each.name].shape) if len(axis) == 1}
    case = Case(operands, sizes, options, {each.name: given[each.name][None] for each in operands})
    precision = PRECISIONS["float32"]
    balls = chosen.expected(case, precision, chosen.saved(case, precision))
    if wrong := [output for output, ball in balls.items() if ball.excludes(results[output][None]).any()]:
        raise ValueError(f"The worked example of {chosen.name} is wrong in {wrong}.")
    return {output: float(ball.radius.max()) for output, ball in balls.items() if ball.radius.max() > ball.step / 4}


def example(name: str, code: str, cell: str | None = None) -> str:
    """`code` has one assignment a line: literals are the inputs, and the rest are steps that end in the outputs."""
    names: dict[str, Any] = dict(VOCABULARY)
    given, inputs, rows = {}, [], []
    for line in filter(None, map(str.strip, code.splitlines())):
        targets, _, value = line.partition(" = ")
        if value.startswith("["):
            given[targets] = names[targets] = np.array(ast.literal_eval(value), float)
            inputs.append(line)
        else:
            exec(line, names)
            values = "<br>".join(f"`{_written(names[target])}`" for target in targets.split(", "))
            rows.append(f"| `{line}` | {values} |")
    radii = _radii(variant(name, cell), given, names)
    accepted = f"the checker accepts errors of up to {max(radii.values()):.1e}" if radii else "no other answer is right"
    note = f"In float32, {accepted} on these inputs.\n{{.aside}}"
    return "\n".join(["```python", *inputs, "```", "", "| Step | Value |", "|---|---|", *rows, "", note])
