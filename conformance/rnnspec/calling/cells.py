"""What calling code needs to know about the cells in the catalogue."""

from rnnspec.calling.layouts import GateOrder
from rnnspec.standard import operands
from rnnspec.standard.catalogue import cells


def gates_of(cell: str) -> GateOrder:
    return cells()[cell].gates


def has_option(cell: str, option: str) -> bool:
    return option in cells()[cell].keywords


def step_variant(cell: str) -> str:
    return cells()[cell].page.name


def unit_parameters(cell: str) -> list[str]:
    return [operand.name for operand in cells()[cell].parameters]


def initial_states(cell: str) -> list[str]:
    return [operand.name for operand in operands.initial_states(cells()[cell])]


def layer_outputs(cell: str) -> tuple[str, ...]:
    return tuple(operand.name for operand in (operands.Y, *operands.final_states(cells()[cell])))
