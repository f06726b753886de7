"""Lists the bindings that unknown code might have, the commonest first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from rnnspec.calling.bindings import Binding
from rnnspec.calling.subjects import evaluate
from rnnspec.recognition.gates import gated
from rnnspec.recognition.slots import Slot
from rnnspec.standard.case import SIZES, shape_of
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

SWAP, COLUMN, ROW = "{}.swapaxes(0, 1)", "[:, None]", "[None]"

# The input's layout, the state's, the biases' possible ones, and whether it takes one row at a time.
Layouts = list[tuple[str, str, tuple[str, ...], bool]]
STEPS: Layouts = [
    ("{}", "{}", ("", ROW), False),
    ("row({})", "row({})", ("",), True),
    ("{}.T", "{}.T", (COLUMN, ""), False),
    ("{}.T", "{}.T", (COLUMN, ""), True),
    ("{}", "{}", (ROW, ""), True),
    ("row({})", "{}.T", (COLUMN,), True),
]
SEQUENCES: Layouts = [
    ("{}", "{}", ("", ROW), False),
    (SWAP, "{}", ("", ROW), False),
    ("{}", "{}[None]", ("",), False),
    (SWAP, "{}[None]", ("",), False),
    ("row({})", "row({})", ("",), True),
    ("{}.T", "{}.T", (COLUMN,), False),
    ("{}.swapaxes(1, 2)", "{}.T", (COLUMN,), False),
    ("{}.swapaxes(1, 2)", "{}.T", (COLUMN,), True),
    ("row({})", "{}.T", (COLUMN,), True),
    ("row({})", "{}", (ROW, ""), True),
    ("row({}).T", "row({})", ("",), True),
]
FAMILIES: list[tuple[str, str, Layouts]] = [
    ("two-bias-cell", "rnn", STEPS),
    ("rounded-step", "rnn", STEPS[:2]),
    ("layer", "rnn", SEQUENCES),
    ("rounded-sequence", "rnn", [("{}", "{}", ("",), False)]),
    ("gru-cell", "gru", STEPS),
    ("lstm-cell", "lstm", STEPS),
    ("layer", "gru", SEQUENCES),
    ("layer", "lstm", SEQUENCES),
]
HOLDERS = {"tuple": ("(", ")"), "dict": ("{", "}"), "fields": ("Fields({", "})")}
OUTPUT_LAYOUTS = {
    1: ["{}"],
    2: ["{}", "{}.T", "row({})"],
    3: ["{}", SWAP, "{}.T", "{}.swapaxes(1, 2)", "row({})", "row({}).T", "{0}.reshape(-1, {0}.shape[-1])"],
    "final": ["{}[0]", "{}[0].T", "row({})[0]", "{}"],
}


@dataclass(frozen=True)
class Ingredient:
    kind: str
    array: str
    suffix: str = ""
    gated: bool = False

    def layout(self, gate: str | None = None) -> str:
        return (f"gates({self.array}, {gate!r})" if gate else self.array) + self.suffix


@dataclass(frozen=True)
class Scheme:
    variant: str
    cell: str
    single: bool
    ingredients: tuple[Ingredient, ...]
    rarity: int


def _schemes_of(name: str, cell: str, layouts: Layouts) -> Iterator[Scheme]:
    spec = variant(name, cell)
    (x,), (h,), (ih,), (hh,) = (spec.named(role) for role in ("input", "state", "weights", "recurrent"))
    forms = [[ih, hh]] + [[f"join({ih}, {hh})"], [f"join({hh}, {ih})"]] * (spec.operand(ih).shape[0] != "D")
    biases, readouts = spec.named("bias"), spec.named("readout")
    states = [
        [Ingredient("state", h), *(Ingredient("memory", each) for each in spec.named("memory") if cell == "lstm")]
    ]
    if "T" in spec.operand(x).shape:
        states += [[], states[0][:1]][: 1 + (cell == "lstm")]
    for (at, layout), flip, form, count, read, state in product(
        enumerate(layouts), ("", ".T"), forms, range(len(biases) + 1), range(len(readouts) + 1), states
    ):
        for suffix in layout[2] if count or read == 2 else layout[2][:1]:
            ingredients = [Ingredient("input", layout[0].format(x))]
            ingredients += [replace(each, array=layout[1].format(each.array)) for each in state]
            ingredients += [Ingredient("matrix", each, flip, gated=True) for each in form]
            ingredients += [Ingredient("bias", each, suffix, gated=True) for each in biases[:count]]
            ingredients += [Ingredient("matrix", "weight_out", flip), Ingredient("bias", "bias_out", suffix)][:read]
            rarity = (
                (3 * (at > 2) if layouts is STEPS else at > 4)
                + (len(form) == 1)
                + (count == 0)
                + bool(read)
                + (read == 1)
                + (not state)
                + (cell != "rnn")
            )
            yield Scheme(name, cell, layout[3], tuple(ingredients), rarity)


def _concat_schemes() -> Iterator[Scheme]:
    for (x, h, suffixes, single), flip, order in product(STEPS, ("", ".T"), ("{}", "join({0}[:, D:], {0}[:, :D])")):
        ingredients = [Ingredient("input", x.format("x")), Ingredient("state", h.format("hidden"))]
        for ending in ("c2h", "c2y"):
            ingredients += [
                Ingredient("matrix", order.format(f"W_{ending}"), flip),
                Ingredient("bias", f"b_{ending}", suffixes[0]),
            ]
        yield Scheme("concat-cell", "rnn", single, tuple(ingredients), 1)


@cache
def _schemes() -> list[Scheme]:
    every = [*(scheme for family in FAMILIES for scheme in _schemes_of(*family)), *_concat_schemes()]
    return sorted((scheme for scheme in every if len(scheme.ingredients) > 2), key=lambda scheme: scheme.rarity)


def sizes_of(single: bool) -> dict[str, int]:
    return {**SIZES, "N": 1} if single else SIZES


@cache
def blanks(name: str, cell: str, single: bool) -> dict[str, object]:
    """Sizes, and an array of the right shape for each of a variant's operands."""
    sizes, options = sizes_of(single), Options(cell=cell)
    operands = variant(name, cell).operands
    return {**sizes, **{operand.name: np.full(shape_of(operand, sizes, options), 0.25) for operand in operands}}


@cache
def _shape(layout: str, name: str, cell: str, single: bool) -> tuple[int, ...]:
    return tuple(evaluate(layout, blanks(name, cell, single)).shape)


@cache
def output_layouts(name: str, cell: str, single: bool) -> dict[tuple[int, ...], list[tuple[str, str]]]:
    """For a shape that a result may hold: the outputs that it could be, each with that layout."""
    spec = variant(name, cell)
    found: dict[tuple[int, ...], dict[str, str]] = {}
    for operand in spec.outputs("") + spec.outputs("readout"):
        for template in OUTPUT_LAYOUTS["final" if operand.shape[0] == "LR" else len(operand.shape)]:
            layout = template.format(operand.name)
            if (single or "row" not in layout) and (cell == "lstm" or operand.name != "c_n"):
                found.setdefault(_shape(layout, name, cell, single), {}).setdefault(operand.name, layout)
    return {shape: list(layouts.items()) for shape, layouts in found.items()}


def _suits(slot: Slot, ingredient: Ingredient, scheme: Scheme, separate: bool) -> bool:
    states = {"state", "memory"}
    if slot.kind and slot.kind != ingredient.kind and not {slot.kind, ingredient.kind} <= states:
        return False
    if bool(slot.gates) != (separate and ingredient.gated):
        return False
    layout = ingredient.layout(next(iter(slot.gates), None))
    return slot.shape in (None, slot.shape and _shape(layout, scheme.variant, scheme.cell, scheme.single))


def _assignments(fits: list[list[int]], required: set[int], taken: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """A different slot for each ingredient, among those that suit it, leaving no required slot empty."""
    if len(required.difference(taken)) <= len(fits) - len(taken):
        if len(taken) == len(fits):
            yield taken
        else:
            for slot in fits[len(taken)]:
                if slot not in taken:
                    yield from _assignments(fits, required, (*taken, slot))


def _filled(base: Binding, every: list[Slot], layouts: Mapping[tuple[str, str], str]) -> dict[str, dict[str, str]]:
    fields = {"takes": dict(base.takes), "built": dict(base.built), "sets": {}}
    for slot in every:
        if (layout := layouts.get((slot.where, slot.name))) is None:
            continue
        name, holder = slot.within or (slot.name, "")
        if holder:
            opening, closing = HOLDERS[holder]
            inside = fields[slot.where].get(name, "").removeprefix(opening).removesuffix(closing)
            entry = layout if holder == "tuple" else f"{slot.name!r}: {layout}"
            layout = opening + f"{inside} {entry},".lstrip() + closing
        fields[slot.where][name] = layout
    return fields


def bindings(base: Binding, slots: list[Slot], only: str | None) -> Iterator[Binding]:
    """`base` holds what is settled: the method, the sizes to pass, and every parameter's place in the order."""
    groups = {cell: gated(slots, cell) for cell in ("lstm", "gru")}
    evident = next((cell for cell, grouped in groups.items() if grouped), None)
    chosen = (evident and groups[evident]) or slots
    required = {at for at, slot in enumerate(chosen) if slot.required}
    # Where some slots may be left empty, fill as many as can be.
    for scheme in sorted(_schemes(), key=lambda scheme: -len(scheme.ingredients)):
        if not len(required) <= len(scheme.ingredients) <= len(chosen) or only not in (None, scheme.variant):
            continue
        if evident not in (None, scheme.cell):
            continue
        fits = [
            [at for at, slot in enumerate(chosen) if _suits(slot, ingredient, scheme, bool(evident))]
            for ingredient in scheme.ingredients
        ]
        options = {"cell": scheme.cell} if scheme.cell != "rnn" else {}
        for taken in _assignments(fits, required) if all(fits) else ():
            layouts = {
                (member.where, member.name): ingredient.layout(gate)
                for at, ingredient in zip(taken, scheme.ingredients)
                for gate, member in (chosen[at].gates or {"": chosen[at]}).items()
            }
            fields = _filled(base, slots, layouts)
            yield Binding(
                scheme.variant, base.family, fields["takes"], {}, fields["built"], fields["sets"], base.method, options,
                scheme.single,
            )  # fmt: skip
