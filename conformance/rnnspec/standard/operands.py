"""Derives the arrays of a cell's layer, backward passes and readout from those of the cell."""

from collections.abc import Iterable
from dataclasses import replace

from rnnspec.standard.cells import Cell, gradient_of
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Operand

UNIT, READOUT, GRADIENTS = "unit", "readout", "gradients"
"""The parts: once for each layer and direction; for a subject that also predicts; for a subject with autograd."""
READOUT_RESULTS = ("logits", "probabilities", "log_probabilities")
X = Operand("x", ("T", "N", "D"), "input")
Y = Operand("y", ("T", "N", "H"), "output")
Operands = tuple[Operand, ...]


def initial_states(cell: Cell) -> Operands:
    return tuple(replace(old, name=f"{new.name}0") for old, new in zip(cell.states, cell.outputs))


def final_states(cell: Cell) -> Operands:
    return tuple(replace(new, name=f"{new.name}_n") for new in cell.outputs)


def gradients(operands: Iterable[Operand], role: str, part: str = "") -> Operands:
    return tuple(Operand(gradient_of(each.name), each.shape, role, part) for each in operands)


def readout(*leading: str) -> Operands:
    return (
        Operand("weight_out", ("O", "H"), "readout", READOUT),
        Operand("bias_out", ("O",), "readout", READOUT),
        *(Operand(name, (*leading, "O"), "output", READOUT) for name in READOUT_RESULTS),
    )


def _with_gradients(inputs: Operands, outputs: Operands, more: Operands, cell: Cell) -> Operands:
    derived = (*gradients(outputs, "upstream", GRADIENTS), *gradients(inputs, "output", GRADIENTS))
    return (*inputs, *outputs, *more, *(derived if cell.has_gradients else ()))


def of_step(cell: Cell) -> Operands:
    inputs = tuple(each for each in cell.page.operands if each.role != "output")
    return _with_gradients(inputs, cell.outputs, readout("N") if cell.page.cell else (), cell)


def of_layer(cell: Cell) -> Operands:
    of_unit = (replace(each, part=UNIT) for each in (*initial_states(cell), *cell.parameters))
    finals = (replace(each, shape=("LR", *each.shape)) for each in final_states(cell))
    outputs = (replace(Y, shape=("T", "N", "RH")), *finals)
    return _with_gradients((X, *of_unit), outputs, readout("T", "N"), cell)


def of_step_backward(cell: Cell, saved: Operands) -> Operands:
    return (*gradients(cell.outputs, "upstream"), *saved, *cell.operands, *gradients(cell.operands, "output"))


def of_layer_backward(cell: Cell, saved: Operands) -> Operands:
    """The first state's final value is the last step of `y`, so it has no gradient of its own."""
    inputs = (X, *initial_states(cell), *cell.parameters)
    return (*gradients((Y, *final_states(cell)[1:]), "upstream"), *saved, *inputs, *gradients(inputs, "output"))


def in_each_unit(operand: Operand, options: Options) -> Operands:
    """A layer above the first reads the outputs of the one below."""
    above = tuple(axis.replace("D", "RH") for axis in operand.shape)
    return tuple(
        replace(operand, name=operand.name + suffix, shape=above if level else operand.shape)
        for level, suffixes in enumerate(options.suffixes)
        for suffix in suffixes
    )
