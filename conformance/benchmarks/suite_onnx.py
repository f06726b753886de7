"""ONNX's own cases for RNN, GRU and LSTM, at its own tolerance. The one with peepholes is outside the standard."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from entrants import FULL_LAYER, Array, Entrant, close, rejects
from onnx.backend.test.case import node as node_cases
from onnx.helper import get_attribute_value

from rnnspec.standard.catalogue import cells

ORDERS = {"rnn": "h", "gru": "zrn", "lstm": "iofg"}
STEPPED = {"two-bias-cell": "rnn", "layer": "rnn", "gru-cell": "gru", "lstm-cell": "lstm"}
Unit = dict[str, Array]


@dataclass(frozen=True)
class Case:
    """A node case, in the standard's layout."""

    x: Array
    units: list[Unit]
    options: dict[str, Any]
    expected: dict[int, Array]
    """By position in (y, h_n, c_n). Most cases ask only for some."""
    rtol: float
    atol: float


def _unit(given: dict[str, Array], side: int, cell: str) -> Unit:
    unit = {"weight_ih": given["W"][side], "weight_hh": given["R"][side]}
    if "B" in given:
        unit["bias_ih"], unit["bias_hh"] = np.split(given["B"][side], 2)
    order = [ORDERS[cell].index(gate) for gate in cells()[cell].gates]
    return {name: np.concatenate(np.array(np.split(array, len(order)))[order]) for name, array in unit.items()}


def _converted(test: Any) -> Case:
    [node], [(inputs, outputs)] = test.model.graph.node, test.data_sets
    given, cell = dict(zip(node.input, inputs)), node.op_type.lower()
    attributes = {each.name: get_attribute_value(each) for each in node.attribute}
    if unread := {*given, *attributes} - {"X", "W", "R", "B", "hidden_size", "layout", "direction"}:
        raise NotImplementedError(
            f"{test.name} uses {', '.join(sorted(unread))}, which this suite must learn to pass on"
        )
    batch_first, direction = bool(attributes.get("layout")), attributes.get("direction", b"forward").decode()
    options = {"cell": cell, "direction": direction, "batch_first": batch_first}
    expected = dict(zip([at for at, name in enumerate(node.output) if name], outputs))
    for at, array in expected.items():
        if at == 0:
            sides_last = array if batch_first else array.swapaxes(1, 2)
            expected[at] = sides_last.reshape(*sides_last.shape[:2], -1)
        elif batch_first:
            expected[at] = array.swapaxes(0, 1)
    units = [_unit(given, side, cell) for side in range(len(given["W"]))]
    return Case(
        given["X"], units, options | {"reset": "before"} if cell == "gru" else options, expected, test.rtol, test.atol
    )


@cache
def cases() -> list[Case]:
    # Importing an operator's module registers its cases. `collect_testcases` would import those of every operator.
    for cell in ORDERS:
        importlib.import_module(f"{node_cases.__name__}.{cell}")
    return [_converted(test) for test in node_cases._NodeTestCases if "peepholes" not in test.name]


def _sweep(entrant: Entrant, x: Array, unit: Unit) -> tuple[Array, list[Array]]:
    """Every h and the last state of a cell or short-form layer, from a zero state."""
    rows, width = unit["weight_hh"].shape
    weights = unit | {name: unit.get(name, np.zeros(rows, x.dtype)) for name in ("bias_ih", "bias_hh")}
    state = [np.zeros((x.shape[1], width), x.dtype)] * (2 if entrant.variant == "lstm-cell" else 1)
    if entrant.variant == "layer":
        [y] = entrant.outputs({"x": x, "h": state[0], **weights})
        return y, [y[-1]]
    options = {"reset": "before"} if entrant.variant == "gru-cell" else {}
    states = [state := entrant.outputs({"x": step, **dict(zip("hc", state)), **weights}, **options) for step in x]
    return np.array([each[0] for each in states]), state


def _stepped(entrant: Entrant, case: Case) -> list[Array]:
    x = case.x.swapaxes(0, 1) if case.options["batch_first"] else case.x
    ways = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[case.options["direction"]]
    sides, finals = zip(*(_sweep(entrant, x[::way], unit) for way, unit in zip(ways, case.units)))
    y = np.concatenate([side[::way] for side, way in zip(sides, ways)], 2)
    return [y.swapaxes(0, 1) if case.options["batch_first"] else y, *map(np.array, zip(*finals))]


def _outcomes(entrant: Entrant, chosen: list[Case]) -> Iterator[bool]:
    for case in chosen:
        if entrant.form == FULL_LAYER:
            got = entrant.outputs({"x": case.x, "units": [case.units]}, **case.options)
        else:
            got = _stepped(entrant, case)
        yield close([got[at] for at in case.expected], list(case.expected.values()), case.rtol, case.atol)


def judge(entrant: Entrant) -> bool | None:
    # ONNX's GRU cases all reset before the product.
    if entrant.variant == "gru-cell" and "reset" not in entrant.parameters:
        return None
    cells = entrant.cells if entrant.form == FULL_LAYER else [STEPPED.get(entrant.variant)]
    return rejects(_outcomes(entrant, [case for case in cases() if case.options["cell"] in cells]))
