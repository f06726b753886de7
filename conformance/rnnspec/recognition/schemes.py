"""Lists the bindings that unknown code might have, the commonest first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from rnnspec.calling.bindings import Binding, options_for
from rnnspec.calling.conventions import GATE_SPELLINGS
from rnnspec.calling.layouts import (
    AddedAxis,
    Gates,
    Joined,
    Layout,
    Named,
    OneRow,
    OnlyUnit,
    Shape,
    StateFirst,
    StepsJoined,
    Swapped,
    Transposed,
    TupleOf,
    dict_of,
)
from rnnspec.recognition.gates import gated, paired_by_position
from rnnspec.recognition.holders import Holder
from rnnspec.recognition.slots import Slot, Where
from rnnspec.standard.case import SIZES, shape_of
from rnnspec.standard.catalogue import cells
from rnnspec.standard.cells import Cell
from rnnspec.standard.options import Options
from rnnspec.standard.pages import PLAIN
from rnnspec.standard.variants import Variant, variant

Arrange = Callable[[Layout], Layout]


def as_it_is(array: Layout) -> Layout:
    return array


def as_row(vector: Layout) -> Layout:
    return AddedAxis(vector, 0)


def as_column(vector: Layout) -> Layout:
    return AddedAxis(vector, 1)


def columns_each_step(sequence: Layout) -> Layout:
    return Swapped(sequence, 1, 2)


def one_row_by_columns(sequence: Layout) -> Layout:
    return Transposed(OneRow(sequence))


@dataclass(frozen=True)
class Style:
    """How code arranges its input, its states and its biases."""

    input: Arrange
    state: Arrange
    biases: tuple[Arrange, ...]
    """Those that are possible."""
    single: bool = False
    """It takes one row at a time."""
    rarity: int = 0


STEPS = [
    Style(as_it_is, as_it_is, (as_it_is, as_row)),
    Style(OneRow, OneRow, (as_it_is,), single=True),
    Style(Transposed, Transposed, (as_column, as_it_is)),
    Style(Transposed, Transposed, (as_column, as_it_is), single=True, rarity=3),
    Style(as_it_is, as_it_is, (as_row, as_it_is), single=True, rarity=3),
    Style(OneRow, Transposed, (as_column,), single=True, rarity=3),
]
SEQUENCES = [
    Style(as_it_is, as_it_is, (as_it_is, as_row)),
    Style(Swapped, as_it_is, (as_it_is, as_row)),
    Style(as_it_is, as_row, (as_it_is,)),
    Style(Swapped, as_row, (as_it_is,)),
    Style(OneRow, OneRow, (as_it_is,), single=True),
    Style(Transposed, Transposed, (as_column,), rarity=1),
    Style(columns_each_step, Transposed, (as_column,), rarity=1),
    Style(columns_each_step, Transposed, (as_column,), single=True, rarity=1),
    Style(OneRow, Transposed, (as_column,), single=True, rarity=1),
    Style(OneRow, as_it_is, (as_row, as_it_is), single=True, rarity=1),
    Style(one_row_by_columns, OneRow, (as_it_is,), single=True, rarity=1),
]
OUTPUT_STYLES: dict[int, list[Arrange]] = {
    1: [as_it_is],
    2: [as_it_is, Transposed, OneRow],
    3: [as_it_is, Swapped, Transposed, columns_each_step, OneRow, one_row_by_columns, StepsJoined],
}
"""By the number of axes."""
FINAL_STATE_STYLES: list[Arrange] = [
    OnlyUnit,
    lambda final: Transposed(OnlyUnit(final)),
    lambda final: OnlyUnit(OneRow(final)),
    as_it_is,
]


@dataclass(frozen=True)
class Argument:
    """One array that a scheme passes."""

    kind: str
    """One of `slots.KINDS`."""
    array: Layout
    arrange: Arrange
    has_gates: bool = False

    def layout(self, gates: str | None, spec: Variant) -> Layout:
        """Of only some gates' blocks, if any are given."""
        return self.arrange(Gates(self.array, gates, spec.cell.gates) if gates else self.array)


@dataclass(frozen=True)
class Scheme:
    """The arrays that code might take, before it is known which goes where."""

    spec: Variant
    single: bool
    arguments: tuple[Argument, ...]
    rarity: int


def _schemes_of(spec: Variant, styles: list[Style]) -> Iterator[Scheme]:
    x, weights, recurrent = (Named(spec.named(role)[0]) for role in ("input", "weights", "recurrent"))
    matrix_choices: list[list[Layout]] = [[weights, recurrent]]
    if spec.operand(weights.name).shape[0] != "D":
        matrix_choices += [[Joined((weights, recurrent))], [Joined((recurrent, weights))]]
    every_state = spec.named("state", "memory")
    state_choices = [every_state]
    if spec.has_steps:
        state_choices += [every_state[:count] for count in range(len(every_state))]
    bias_choices = [spec.named("bias")[:count] for count in range(len(spec.named("bias")) + 1)]
    readout_choices = [spec.named("readout")[:count] for count in range(len(spec.named("readout")) + 1)]

    is_gated = spec.cell.name != PLAIN
    choices = product(styles, (as_it_is, Transposed), matrix_choices, bias_choices, readout_choices, state_choices)
    for style, orient, matrices, biases, readout, states in choices:
        oddities = [len(matrices) == 1, not biases, bool(readout), len(readout) == 1, not states, is_gated]
        has_a_bias = bool(biases or readout[1:])
        for arrange_bias in style.biases if has_a_bias else style.biases[:1]:
            arguments = (
                Argument("input", x, style.input),
                *(Argument(spec.operand(name).role, Named(name), style.state) for name in states),
                *(Argument("matrix", matrix, orient, has_gates=True) for matrix in matrices),
                *(Argument("bias", Named(name), arrange_bias, has_gates=True) for name in biases),
                *(Argument("matrix", Named(name), orient) for name in readout[:1]),
                *(Argument("bias", Named(name), arrange_bias) for name in readout[1:]),
            )
            yield Scheme(spec, style.single, arguments, style.rarity + sum(oddities))


def _concat_schemes() -> Iterator[Scheme]:
    for style, orient, order in product(STEPS, (as_it_is, Transposed), (as_it_is, StateFirst)):
        arguments = [Argument("input", Named("x"), style.input), Argument("state", Named("hidden"), style.state)]
        for ending in ("c2h", "c2y"):
            arguments.append(Argument("matrix", order(Named(f"W_{ending}")), orient))
            arguments.append(Argument("bias", Named(f"b_{ending}"), style.biases[0]))
        yield Scheme(variant("concat-cell"), style.single, tuple(arguments), 1)


def has_the_usual_parameters(cell: Cell) -> bool:
    """A matrix for the input and one for the state, and biases, all with a row for each unit of each gate."""
    matrices = [(each.role, *each.shape[1:]) for each in cell.parameters if each.role != "bias"]
    heights = {each.shape[0] for each in cell.parameters}
    return sorted(matrices) == [("recurrent", "H"), ("weights", "D")] and len(heights) == 1


@cache
def _schemes(every_cell: tuple[Cell, ...]) -> list[Scheme]:
    """Where some slots may be left empty, those that fill the most come first."""
    families = [
        (variant("two-bias-cell"), STEPS),
        (variant("rounded-step"), STEPS[:2]),
        (variant("layer"), SEQUENCES),
        (variant("rounded-sequence"), [Style(as_it_is, as_it_is, (as_it_is,))]),
    ]
    others = [cell for cell in every_cell if cell.name != PLAIN and has_the_usual_parameters(cell)]
    families += [(variant(cell.page.name), STEPS) for cell in others]
    families += [(variant("layer", cell.name), SEQUENCES) for cell in others]
    every = [*(scheme for family in families for scheme in _schemes_of(*family)), *_concat_schemes()]
    every = [scheme for scheme in every if len(scheme.arguments) > 2]
    return sorted(every, key=lambda scheme: (-len(scheme.arguments), scheme.rarity))


@cache
def blanks(spec: Variant, single: bool = False) -> dict[str, Any]:
    """Sizes, and an array of the right shape for each of a variant's operands."""
    sizes = {**SIZES, "N": 1} if single else SIZES
    shapes = {operand.name: shape_of(operand, sizes, Options()) for operand in spec.operands}
    return {**sizes, **{name: np.full(shape, 0.25) for name, shape in shapes.items()}}


def blanks_for(binding: Binding) -> dict[str, Any]:
    return blanks(variant(binding.variant, binding.cell), binding.single)


@cache
def output_layouts(spec: Variant, single: bool) -> dict[Shape, list[Layout]]:
    """For a shape that a result may hold: a layout for each output that it could be."""
    found: dict[Shape, dict[str, Layout]] = {}
    for operand in spec.outputs("") + spec.outputs("readout"):
        for arrange in FINAL_STATE_STYLES if operand.shape[0] == "LR" else OUTPUT_STYLES[len(operand.shape)]:
            layout = arrange(Named(operand.name))
            if single or not layout.has(OneRow):
                shape = layout.apply(blanks(spec, single)).shape
                found.setdefault(shape, {}).setdefault(operand.name, layout)
    return {shape: list(layouts.values()) for shape, layouts in found.items()}


@cache
def _shape(argument: Argument, gates: str | None, spec: Variant, single: bool) -> Shape:
    return tuple(argument.layout(gates, spec).apply(blanks(spec, single)).shape)


def _suits(slot: Slot, argument: Argument, scheme: Scheme, gate_by_gate: bool) -> bool:
    if slot.kind and slot.kind != argument.kind and not {slot.kind, argument.kind} <= {"state", "memory"}:
        return False
    if bool(slot.gates) != (gate_by_gate and argument.has_gates):
        return False
    first_gates = next(iter(slot.gates), None)
    return slot.shape is None or slot.shape == _shape(argument, first_gates, scheme.spec, scheme.single)


def _assignments(fits: list[list[int]], required: set[int], taken: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """A different slot for each argument, among those that suit it, leaving no required slot empty."""
    if len(required.difference(taken)) > len(fits) - len(taken):
        return
    if len(taken) == len(fits):
        yield taken
        return
    for slot in fits[len(taken)]:
        if slot not in taken:
            yield from _assignments(fits, required, (*taken, slot))


def gathered(filled: list[tuple[Slot, Layout]], depth: int = 0) -> dict[str, Layout]:
    """With the slots that lie within one holder gathered into it. They share their first `depth` holders."""
    found: dict[str, Layout] = {}
    for slot, layout in filled:
        if len(slot.within) == depth:
            found[slot.key] = layout
        elif slot.within[depth][0] not in found:
            name, holder = slot.within[depth]
            inside = [each for each in filled if each[0].within[: depth + 1] == slot.within[: depth + 1]]
            entries = gathered(inside, depth + 1)
            is_tuple = holder is Holder.TUPLE
            found[name] = TupleOf(tuple(entries.values())) if is_tuple else dict_of(entries, holder is Holder.FIELDS)
    return found


def _parameters(filled: list[tuple[Slot, Layout]], where: Where) -> dict[str, Layout]:
    return gathered([(slot, layout) for slot, layout in filled if slot.where is where])


def _bound(base: Binding, scheme: Scheme, filled: list[tuple[Slot, Layout]]) -> Binding:
    return replace(
        base,
        variant=scheme.spec.name,
        takes={**base.takes, **_parameters(filled, Where.PARAMETER)},
        built={**base.built, **_parameters(filled, Where.CONSTRUCTOR)},
        sets={slot.where: layout for slot, layout in filled if not isinstance(slot.where, Where)},
        options=options_for(scheme.spec.cell.name),
        single=scheme.single,
    )


def bindings(base: Binding, slots: list[Slot], only: str | None) -> Iterator[Binding]:
    """`base` holds what is settled: the method, the sizes to pass, and every parameter's place in the order."""
    for cell in GATE_SPELLINGS:
        if grouped := gated(slots, cell):
            yield from _bindings(base, slots, only, grouped, cell)
            return
    yield from _bindings(base, slots, only, slots, None)
    for grouped in paired_by_position(slots):
        yield from _bindings(base, slots, only, grouped, "gru")


def _bindings(
    base: Binding, slots: list[Slot], only: str | None, chosen: list[Slot], evident_cell: str | None
) -> Iterator[Binding]:
    """`chosen` is `slots`, with those that make up one array of `evident_cell` made one."""
    required = {at for at, slot in enumerate(chosen) if slot.required}
    for scheme in _schemes(tuple(cells().values())):
        is_wanted = only in (None, scheme.spec.name) and evident_cell in (None, scheme.spec.cell.name)
        if not is_wanted or not len(required) <= len(scheme.arguments) <= len(chosen):
            continue
        fits = [
            [at for at, slot in enumerate(chosen) if _suits(slot, argument, scheme, bool(evident_cell))]
            for argument in scheme.arguments
        ]
        for taken in _assignments(fits, required) if all(fits) else ():
            layouts = {}
            for at, argument in zip(taken, scheme.arguments):
                for gates, member in (chosen[at].gates or {"": chosen[at]}).items():
                    layouts[id(member)] = argument.layout(gates, scheme.spec)
            yield _bound(base, scheme, [(slot, layouts[id(slot)]) for slot in slots if id(slot) in layouts])
