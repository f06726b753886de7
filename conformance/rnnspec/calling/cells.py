"""What calling code needs to know about the cells in the catalogue."""

from rnnspec.calling.layouts import GateOrder
from rnnspec.standard import pages
from rnnspec.standard.options import GATES
from rnnspec.standard.variants import variant


def cell_names() -> list[str]:
    return list(GATES)


def gates_of(cell: str) -> GateOrder:
    return tuple(GATES[cell])


def has_option(cell: str, option: str) -> bool:
    return cell == "gru"


def step_variant(cell: str) -> str:
    return "two-bias-cell" if cell == "rnn" else f"{cell}-cell"


def cells_of(name: str) -> list[str]:
    """The cells that a variant can have."""
    if any(operand.part == "unit" for operand in pages.variants()[name].operands):
        return list(GATES)
    return [next((cell for cell in GATES if name.startswith(cell)), "rnn")]


def layer_outputs(cell: str) -> tuple[str, ...]:
    return tuple(operand.name for operand in variant("layer", cell).outputs(""))


def unit_arrays(cell: str) -> tuple[list[str], list[str]]:
    """The names of one unit's parameters, and of its initial states."""
    layer = variant("layer", cell)
    states = layer.named("state", "memory")
    return [each.name for each in layer.operands if each.part == "unit" and each.name not in states], states
