"""Guesses from names and source which of a variant's arrays each slot takes. A guess is printed, and never judged."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rnnspec.calling.conventions import GATE_SPELLINGS
from rnnspec.calling.roles import OF_INPUT, OF_STATE
from rnnspec.recognition.gates import gated
from rnnspec.recognition.operations import Operation, operation_of
from rnnspec.recognition.slots import Slot
from rnnspec.standard.variants import Variant

UNKNOWN = "..."
OF_READOUT = r".*(y|out|2o|hq|_q|^v$|^b_?o$).*"

OF_GRADIENT = r"d(?!ata|im).*|.*(grad|delta|upstream).*"


def _operands(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    """The left and right of each matrix product, as they are written."""
    for node in nodes:
        match node:
            case ast.BinOp(left, ast.MatMult(), right):
                yield ast.unparse(left), ast.unparse(right)
            case ast.Call(ast.Attribute(owner, name), [*given, right]) if operation_of(name) is Operation.PRODUCT:
                yield ast.unparse(given[-1] if given else owner), ast.unparse(right)


@dataclass(frozen=True)
class Products:
    """How code multiplies by its matrices."""

    operands: tuple[tuple[str, str], ...]

    def _find(self, slot: Slot) -> tuple[bool, bool]:
        """Whether the matrix stands on the left, and whether it is transposed there."""
        for sides in self.operands:
            for side, text in enumerate(sides):
                if found := re.search(rf"\b{re.escape(slot.key)}['\]]*(\.T|\.t\(\))?$", text):
                    return side == 0, bool(found[1])
        return False, True  # As the standard has it: x @ weight.T.

    def is_on_the_left(self, slot: Slot) -> bool:
        return self._find(slot)[0]

    def wants_transpose(self, slot: Slot) -> bool:
        on_the_left, is_transposed = self._find(slot)
        return on_the_left == is_transposed


def products_in(nodes: list[ast.AST]) -> Products:
    return Products(tuple(_operands(nodes)))


def _says(pattern: str, slot: Slot) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"\.?(weights?|bias|kernel)_?", "", slot.name.lower())))


def _of_kind(slots: list[Slot], kind: str) -> list[Slot]:
    """The cell's own, without its readout's: the input's first, then the state's."""
    own = [slot for slot in slots if slot.kind == kind and not _says(OF_READOUT, slot)]
    return sorted(own, key=lambda slot: _says(OF_STATE, slot) - _says(OF_INPUT, slot))


def _weights(slots: list[Slot], spec: Variant, join: str) -> Iterator[tuple[Slot, str]]:
    taken = spec.signature.parameters
    matrices = [name for name in spec.named("weights", "recurrent") if name in taken]
    biases = [name for name in spec.named("bias") if name in taken]
    for kind, arrays, fused in (("matrix", matrices, join.format(", ".join(matrices))), ("bias", biases, "")):
        holders = _of_kind(slots, kind)
        if len(holders) == 1 and len(arrays) > 1:
            arrays = [fused or f"({' + '.join(arrays)})"]
        yield from zip(holders, arrays)


def _gate_by_gate(slot: Slot, array: str, spec: Variant) -> Iterator[tuple[Slot, str]]:
    if not slot.gates:
        yield slot, array
    for gate, member in slot.gates.items():
        at = spec.cell.gates.index(gate)
        start, stop = ({0: "", 1: "H"}.get(blocks, f"{blocks} * H") for blocks in (at, at + 1))
        yield member, f"{array}[{start}:{stop}]"


def _role(slot: Slot, spec: Variant) -> str | None:
    return "upstream" if spec.is_backward and _says(OF_GRADIENT, slot) else slot.kind


def _vectors(slots: list[Slot], spec: Variant) -> Iterator[tuple[Slot, str]]:
    """The input, the states and their gradients. In a forward pass, what no name claims fills the slots in order."""
    roles = spec.named("input", "state", "memory", "upstream")
    arrays = [name for name in spec.signature.parameters if name in roles]
    free = [slot for slot in slots if slot.kind not in ("matrix", "bias")]
    for by_name in [True] if spec.is_backward else [True, False]:
        for array in list(arrays):
            role = spec.operand(array).role if by_name else None
            if slot := next((each for each in free if _role(each, spec) == role), None):
                free.remove(slot)
                arrays.remove(array)
                yield slot, array


def arrays_for(slots: list[Slot], spec: Variant, products: Products, join: str) -> dict[Slot, str]:
    """The code for each slot that has a likely array. `join` is the code that sets matrices side by side."""
    grouped = gated(slots, spec.cell.name) if spec.cell.name in GATE_SPELLINGS else None
    weights = [part for pair in _weights(grouped or slots, spec, join) for part in _gate_by_gate(*pair, spec)]
    by_columns = uses_columns(slots, products)
    found = {}
    for slot, array in weights:
        if slot.kind == "matrix":
            found[slot] = f"{array}.T" if products.wants_transpose(slot) else array
        else:
            found[slot] = f"{array}[:, None]" if by_columns else array
    for slot, array in _vectors(slots, spec):
        found[slot] = f"{array}.mT" if by_columns else array
    return found | {slot: slot.key for slot in slots if slot.key in spec.signature.parameters and slot not in found}


def uses_columns(slots: list[Slot], products: Products) -> bool:
    return any(products.is_on_the_left(slot) for slot in slots if slot.kind == "matrix")
