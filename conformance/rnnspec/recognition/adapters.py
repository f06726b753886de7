"""Writes the adapter for code that was not recognised, filled in as far as its names and source tell."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import MethodType
from typing import Any

from rnnspec.calling import conventions
from rnnspec.calling.cells import step_variant
from rnnspec.calling.layouts import Layout, Named, Size
from rnnspec.calling.places import CELL, Place
from rnnspec.calling.signatures import is_autograd_function, is_keras_cell, is_module, parameters
from rnnspec.recognition import guesses, libraries, schemes, slots
from rnnspec.recognition.guesses import UNKNOWN
from rnnspec.recognition.holders import Holder
from rnnspec.recognition.operations import Operation, operation_of
from rnnspec.recognition.slots import Slot, Where
from rnnspec.recognition.symbols import Symbol
from rnnspec.standard import catalogue, pages, starters
from rnnspec.standard.pages import PLAIN
from rnnspec.standard.variants import Variant, variant

LONGEST_LINE = 96


@dataclass(frozen=True)
class _Signature:
    """The parameters of a function, a method or a constructor."""

    function: Any
    slots: list[Slot]
    sizes: dict[str, Layout]

    def call(self, callee: str, arrays: dict[Slot, str]) -> str:
        """With `...` for each required parameter that nothing is known about."""
        passed = schemes.gathered([(slot, Named(arrays.get(slot, UNKNOWN))) for slot in self.slots]) | self.sizes
        items = []
        for each in parameters(self.function):
            code = str(passed.get(each.name, UNKNOWN)).replace("Fields(", "types.SimpleNamespace(**")
            by_position = each.kind is each.POSITIONAL_ONLY or is_autograd_function(self.function)
            if code != UNKNOWN or each.default is each.empty:
                items.append(code if by_position else f"{each.name}={code}")
        listed = ", ".join(items) if parameters(self.function) else UNKNOWN
        if len(callee + listed) > LONGEST_LINE:
            listed = "".join(f"\n    {item}," for item in items) + "\n"
        return f"{callee}({listed})"


def _signature(function: Any) -> _Signature:
    return _Signature(function, *slots.of_call(function, Where.PARAMETER, despite_functions=True))


def _constructor(code: type) -> _Signature:
    found = _signature(MethodType(code.__init__, code))  # type: ignore[misc]
    weights = [slot for slot in found.slots if slot.kind in ("matrix", "bias")]
    others = [each for each in parameters(found.function) if each.name not in {slot.name for slot in weights}]
    wanted = [each.name for each in others if each.default is each.empty or type(each.default) is int]
    sizes = {name: size for name in wanted if (size := slots.size_of(name)) in (Size("D"), Size("H"), Size("N"))}
    return _Signature(found.function, weights, {name: size for name, size in sizes.items() if size} | found.sizes)


def _attributes(symbol: Symbol, method: list[ast.AST]) -> Iterator[Slot]:
    """The weights that the method reads from `self`, and those of its linear layers."""
    read = {node.attr for node in method if isinstance(node, ast.Attribute)}
    for name, values in symbol.definition.assigned.items() if symbol.definition else ():
        made = values[0]
        made_by = ast.unparse(made.func).rpartition(".")[2] if isinstance(made, ast.Call) else ""
        if name in read and operation_of(made_by) is Operation.LINEAR and is_module(symbol.code):
            yield Slot(f"{name}.weight", CELL.attribute(name).attribute("weight"), "matrix")
            if "False" not in ast.unparse(made):
                yield Slot(f"{name}.bias", CELL.attribute(name).attribute("bias"), "bias")
        elif name in read and slots.kind_of(name) in ("matrix", "bias") and not slots.A_SIZE.match(name):
            yield Slot(name, CELL.attribute(name), slots.kind_of(name))


def _stored(code: type, place: Place, array: str) -> str:
    if is_keras_cell(code):
        return f"{place}.assign({array})"
    return f"{place}.data = {array}" if is_module(code) else f"{place} = {array}"


def _as_keras_passes(slot: Slot) -> Slot:
    """Even a single state comes in a tuple."""
    is_states = slot.kind == "state" and not slot.within
    return replace(slot, within=((slot.name, Holder.TUPLE),)) if is_states else slot


def _method(symbol: Symbol) -> tuple[str, Any] | None:
    """The likeliest to run the cell: the code that calls it, and a function with its parameters."""
    if is_keras_cell(symbol.code):
        return str(CELL), MethodType(symbol.code.call, symbol.code)
    for name, function in slots.methods(symbol.code, [each.name for each in symbol.recurrent], None):
        return str(CELL if name == "__call__" else CELL.attribute(name)), function
    return None


def _likely_variant(name: str, function: Any, given: list[Slot], asked: str | None) -> Variant:
    cells = [PLAIN]
    if any(slot.kind == "memory" for slot in given):
        cells.append("lstm")
    cells += [cell for cell in catalogue.cells() if cell in name.lower() and cell != PLAIN]
    cells += [page.cell for page in pages.own() if page.cell]
    if asked:
        chosen = asked
    elif conventions.forward_names(name):
        chosen = "cell-backward"
    else:
        chosen = "layer" if function and slots.has_loop(function, None) else step_variant(cells[-1])
    return variant(chosen, cells[-1] if cells[-1] in catalogue.cells_of(chosen) else None)


def _preamble(body: list[str], spec: Variant) -> list[str]:
    """The imports and sizes that the body uses."""
    text = "\n".join(body)
    imports = {"np.": "import numpy as np", "torch.": "import torch", "types.": "import types"}
    lines = [line for sign, line in imports.items() if sign in text]
    for size in "TNDHO":
        shapes = {array: spec.operand(array).shape for array in spec.signature.parameters}
        lengths = [f"{array}.shape[{shape.index(size)}]" for array, shape in shapes.items() if size in shape]
        if re.search(rf"(?<![\w.']){size}\b(?![=\w'])", text):
            lines.append(f"{size} = {lengths[0] if lengths else 1}")
    return lines


def _filled_in(symbol: Symbol, callee: str, function: Any, asked: str | None) -> str:
    code, called, nodes = symbol.code, _signature(function), list(slots.nodes_of(function))
    if is_keras_cell(code):
        called = replace(called, slots=list(map(_as_keras_passes, called.slots)))
    constructor = _constructor(code) if _is_class(code) else None
    given = constructor.slots if constructor else []
    attributes = list(_attributes(symbol, nodes)) if constructor and not given else []
    every = [*called.slots, *given, *attributes]
    spec = _likely_variant(symbol.name, function, every, asked)
    products, on_torch = guesses.products_in(nodes), is_module(code) or "torch" in libraries.named_by(code)
    arrays = guesses.arrays_for(every, spec, products, "torch.hstack([{}])" if on_torch else "np.hstack([{}])")

    body = []
    if constructor:
        body.append(f"{CELL} = {constructor.call(symbol.name, arrays)}")
        if is_keras_cell(code):
            body.append(f"{CELL}.build(x.shape)")
    for slot in attributes:
        if slot in arrays and isinstance(slot.where, Place):
            body.append(_stored(code, slot.where, arrays[slot]))
    body.append(f"result = {called.call(callee, arrays)}")
    if guesses.uses_columns(every, products):
        body.append("return result.mT  # It works on columns, and the standard on rows.")
    elif is_keras_cell(code):
        body.append("return result[1]" if spec.named("memory") else "return result[0]")
    else:
        body.append("return result")
    advice = "# The arrays are matched by their names. Check each, and fill in any `...`."
    return starters.adapter(spec, [advice, *_preamble(body, spec), *body])


def _is_class(code: Any) -> bool:
    return isinstance(code, type) and not is_autograd_function(code)


def adapter_for(symbol: Symbol | None, asked: str | None) -> str:
    """`asked` is the variant that the user chose, if any. None of the user's code is run."""
    if symbol and _is_class(symbol.code):
        if method := _method(symbol):
            return _filled_in(symbol, *method, asked)
    elif symbol and callable(symbol.code):
        callee = f"{symbol.name}.apply" if is_autograd_function(symbol.code) else symbol.name
        return _filled_in(symbol, callee, symbol.code, asked)
    name = symbol.name if symbol else "your_function"
    body = [f"return {name}(...)  # Pass the arrays as it wants them."]
    return starters.adapter(_likely_variant(name, None, [], asked), body)
