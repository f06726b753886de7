"""Near misses in what a formula is given: an array or an option that is ignored, misread or rounded."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import PRECISIONS, Array
from rnnspec.diagnosis.near_misses import NearMiss, Tag
from rnnspec.diagnosis.odd_operations import HALVES, blocks_transposed
from rnnspec.standard.case import Case
from rnnspec.standard.cells import Cell
from rnnspec.standard.options import Options

Move = Callable[[Array], Array]
ORIENTATION = (Tag.ORIENTATION,)
OTHER_CONVENTIONS = {
    "reset": {
        "before": "The reset gate is applied before the recurrent product; it belongs after it here.",
        "after": "The reset gate is applied after the recurrent product; it belongs before it here.",
    },
    "update": dict.fromkeys(
        ("keeps-old", "takes-new"), "The update gate is the wrong way round: `z` and `1 - z` are exchanged."
    ),
}
"""For each value of a formula's option: what to say of code that follows it, when it should not."""
UPPER_UNITS = ("_l1", "_l2", "_reverse")
RESHAPES: list[Move] = [
    lambda values: values.reshape(len(values), values.shape[2], -1).swapaxes(1, 2),
    lambda values: values.swapaxes(1, 2).reshape(values.shape),
]


def _in_every_unit(names: list[str], case: Case) -> list[str]:
    """The same code runs each layer and direction, so a mistake with `weight_hh` is one with `weight_hh_l1` too."""
    suffixes = [suffix for level in case.options.suffixes for suffix in level]
    return [name + suffix for name in names for suffix in suffixes if name + suffix in case.arrays]


def _moved(names: list[str], move: Move) -> Callable[[Case], Case]:
    return lambda case: case.changed({name: move(case.arrays[name]) for name in _in_every_unit(names, case)})


def _zeroed(*roles: str) -> Callable[[Case], Case]:
    return lambda case: _moved(case.named(*roles), np.zeros_like)(case)


def _exchanged(first: str, second: str, both: bool, case: Case) -> Case:
    if case.arrays[first].shape != case.arrays[second].shape:
        raise ValueError("the shapes differ")
    arrays = {}
    for one, other in zip(_in_every_unit([first], case), _in_every_unit([second], case)):
        arrays[one] = case.arrays[other]
        if both:
            arrays[other] = case.arrays[one]
    return case.changed(arrays)


def _blocks(values: Array, gates: int) -> Array:
    return values.reshape(len(values), gates, -1, *values.shape[2:])


def _each_square_transposed(matrices: Array) -> Array:
    return blocks_transposed(matrices, max(matrices.shape[-2] // matrices.shape[-1], 1))


def of_matrices(case: Case) -> Iterator[NearMiss]:
    names = [each.name for each in case.operands if each.role in ("weights", "recurrent", "readout") and each.shape[1:]]
    for name in names:
        yield NearMiss(f"`{name}` is transposed.", tags=ORIENTATION, before=_moved([name], _each_square_transposed))
    yield NearMiss(
        "Both weight matrices are transposed.",
        tags=ORIENTATION,
        before=_moved(case.named("weights", "recurrent"), _each_square_transposed),
    )
    for name in names:
        for move in RESHAPES:
            cause = f"`{name}` is reshaped where it should be transposed, or read in the wrong order."
            yield NearMiss(cause, tags=ORIENTATION, before=_moved([name], move))
    for name in case.named("recurrent"):
        identity = _moved([name], lambda each: 0 * each + np.resize(np.eye(each.shape[2]), each.shape[1:]))
        yield NearMiss(f"The state is added as it is; it should be multiplied by `{name}` first.", before=identity)
        cause = f"Only the diagonal of `{name}` is used."
        yield NearMiss(
            cause,
            tags=ORIENTATION,
            before=_moved([name], lambda each: each * np.resize(np.eye(each.shape[2]), each.shape[1:])),
        )


def _repeated(name: str, sizes: str, case: Case) -> Case:
    times = sum(case.sizes[size] for size in sizes)
    return _moved([name], lambda values: times * values)(case)


def of_upstreams(case: Case) -> Iterator[NearMiss]:
    for name in case.named("upstream"):
        yield NearMiss(f"`{name}` has no effect.", tags=(Tag.CUT_FROM_GRAPH,), before=_moved([name], np.zeros_like))


def of_operands(case: Case) -> Iterator[NearMiss]:
    for name in case.named("state", "memory", "input", "bias", "upstream", "readout"):
        starts = "T" in case.sizes and name in case.named("state", "memory")
        cause = f"`{name}` is ignored: the sequence starts from zeros." if starts else f"`{name}` has no effect."
        if name not in case.named("upstream"):
            yield NearMiss(cause, "initial-state" if starts else "formula", before=_moved([name], np.zeros_like))
        yield NearMiss(f"`{name}` is counted twice.", before=_moved([name], lambda values: 2 * values))
        yield NearMiss(f"`{name}` has the wrong sign.", before=_moved([name], np.negative))
    yield NearMiss("The biases have no effect.", before=_zeroed("bias"))
    yield NearMiss(
        "The biases are averaged; they should be added.", before=_moved(case.named("bias"), lambda each: each / 2)
    )
    cause = "The initial states are ignored: the sequence starts from zeros."
    yield NearMiss(cause, "initial-state", before=_zeroed("state", "memory"))
    for name in case.named("bias"):
        yield NearMiss(
            f"The first entry of `{name}` is used for every unit.",
            before=_moved([name], lambda each: each[:, :1] + 0 * each),
        )
        for sizes, what in (("D", "input feature"), ("H", "unit"), ("DH", "term"), ("N", "row")):
            cause = f"`{name}` is added once for each {what}, as when it is inside the inner loop."
            yield NearMiss(cause, before=partial(_repeated, name, sizes))
    for roles in (("bias",), ("weights", "recurrent"), ("input", "state", "memory")):
        for first, second in permutations(case.named(*roles)[:3], 2):
            yield NearMiss(
                f"`{second}` is used in place of `{first}`.", before=partial(_exchanged, first, second, False)
            )
            yield NearMiss(
                f"`{first}` and `{second}` are exchanged.",
                tags=ORIENTATION,
                before=partial(_exchanged, first, second, True),
            )
    for name in case.named("input", "state", "memory", "upstream"):
        for limit in (1, 3, 5, 10, 100):
            yield NearMiss(
                f"`{name}` is clamped to ±{limit}.", before=_moved([name], partial(np.clip, a_min=-limit, a_max=limit))
            )


def _cut(bits: int, values: Array) -> Array:
    fraction, exponent = np.frexp(values)
    cut: Array = np.ldexp(np.trunc(fraction * 2**bits), exponent - bits)
    return cut


def of_precision(case: Case) -> Iterator[NearMiss]:
    groups = {f"`{name}` is": [name] for name in case.arrays if not name.endswith(UPPER_UNITS)}
    groups |= {"the weights are": case.named("weights", "recurrent"), "the arguments are": list(case.arrays)}
    for phrase, names in groups.items():
        for dtype in HALVES:
            yield NearMiss(
                f"Precision is lost: {phrase} held in {dtype}.", before=_moved(names, PRECISIONS[dtype].nearest)
            )
        for kept in (8, 11):
            cause = f"Precision is lost: {phrase} cut to {kept} significant bits."
            yield NearMiss(cause, before=_moved(names, partial(_cut, kept)))
        yield NearMiss(
            f"Precision is lost: {phrase} rounded to 4 decimals.", before=_moved(names, lambda each: each.round(4))
        )
        yield NearMiss(f"Precision is lost: {phrase} cut to whole numbers.", before=_moved(names, np.trunc))


def of_rows(case: Case) -> Iterator[NearMiss]:
    names = [operand.name for operand in case.operands if "N" in operand.shape]
    alone = {f"`{name}`": [name] for name in names if not name.endswith(UPPER_UNITS)}
    moves: dict[str, Move] = {
        "every row uses the first row of {}": lambda values: values[..., :1, :] + 0 * values,
        "every row uses the last row of {}": lambda values: values[..., -1:, :] + 0 * values,
        "every row uses the mean of the rows of {}": lambda values: values.mean(-2, keepdims=True) + 0 * values,
        "every row uses the sum of the rows of {}": lambda values: values.sum(-2, keepdims=True) + 0 * values,
        "the rows of {} are taken in reverse order": lambda values: values[..., ::-1, :],
        "only the first row gets {}": lambda values: values * (np.arange(values.shape[-2]) == 0)[:, None],
        "each row uses the previous row of {}": lambda values: np.roll(values, 1, -2),
    }
    for phrase, chosen in {**alone, "the batch": names}.items() if names else ():
        for cause, move in moves.items():
            yield NearMiss(f"Rows are mixed: {cause.format(phrase)}.", "rows-independent", before=_moved(chosen, move))


def of_steps(case: Case) -> Iterator[NearMiss]:
    if "T" not in case.sizes:
        return
    kept = {
        "Only the first step is taken, as when `return` is inside the loop.": slice(1),
        "The last step is skipped.": slice(-1),
        "The first step is skipped.": slice(1, None),
        "Every second step is skipped.": slice(None, None, 2),
    }
    for cause, steps in kept.items():
        yield NearMiss(cause, "every-step", before=partial(_only_steps, steps))
    inputs = case.named("input")
    if "N" in case.sizes:
        cause = f"`{inputs[0]}` is reshaped where its batch and time axes should be exchanged."
        yield NearMiss(cause, before=_moved(inputs, lambda each: each.swapaxes(1, 2).reshape(each.shape)))
        as_rows = _moved(inputs, lambda each: each.reshape(each.swapaxes(1, 2).shape).swapaxes(1, 2))
        yield NearMiss(cause, before=as_rows)
    yield NearMiss(
        "The steps are taken in reverse order.", "step-order", before=_moved(inputs, lambda each: each[:, ::-1])
    )
    yield NearMiss(
        "Every step uses the first input.", "every-step", before=_moved(inputs, lambda each: each[:, :1] + 0 * each)
    )
    yield NearMiss(
        "Every step uses the last input.", "every-step", before=_moved(inputs, lambda each: each[:, -1:] + 0 * each)
    )
    yield NearMiss(
        "Each step uses the input of the step before.",
        "step-order",
        before=_moved(inputs, partial(np.roll, shift=1, axis=1)),
    )


def _only_steps(steps: slice, case: Case) -> Case:
    return case.keep("T", range(case.sizes["T"])[steps])


def of_gates(cell: Cell, case: Case, own_order: str) -> Iterator[NearMiss]:
    usual = cell.gates
    names = [each.name for each in cell.parameters if each.shape[0] == f"{len(usual)}H"]

    def reordered(blocks: list[int], values: Array) -> Array:
        return _blocks(values, len(usual))[:, blocks].reshape(values.shape)

    def without(gate: int, values: Array) -> Array:
        return np.where(np.repeat(np.arange(len(usual)) == gate, values.shape[1] // len(usual)), 0, values)

    for read in list(permutations(own_order))[1:]:
        blocks = [usual.index(own_order[read.index(gate)]) for gate in usual]
        cause = (
            f"The gates are read in the order {', '.join(read)}; they are given in the order {', '.join(own_order)}."
        )
        yield NearMiss(cause, "gate-order", before=_moved(names, partial(reordered, blocks)))
    for at, gate in enumerate(usual if len(usual) > 1 else ""):
        for name in (each for each in case.named("bias") if each in names):
            yield NearMiss(f"`{name}` is left out of gate {gate}.", before=_moved([name], partial(without, at)))


def _with_options(changes: dict[str, Any], case: Case) -> Case:
    return replace(case, options=replace(case.options, **changes))


def of_options(cell: Cell, case: Case, base: Options) -> Iterator[NearMiss]:
    for name in case.options.differences(base):
        if name in ("nonlinearity", "reset", "lengths", "clip", "activations") or case.options.direction == "reverse":
            yield NearMiss(
                f"The option `{name}` is accepted and ignored.",
                before=partial(_with_options, {name: getattr(base, name)}),
            )
    for name in (keyword for keyword in cell.keywords if keyword in OTHER_CONVENTIONS):
        for value, cause in OTHER_CONVENTIONS[name].items():
            if value != getattr(case.options, name):
                tags = (Tag.OTHER_CONVENTION,) if name == "reset" else ()
                yield NearMiss(cause, tags=tags, before=partial(_with_options, {name: value}))
    if case.options.clip and base.clip_cell is not None:
        covers = "does not cover" if base.clip_cell else "also covers"
        cause = f"`clip` {covers} the cell state, against its own convention."
        yield NearMiss(cause, "clip", before=partial(_with_options, {"clip_cell": not base.clip_cell}))
    if case.options.batch_first:
        cause = "`batch_first` input is reshaped where it should be transposed."
        yield NearMiss(cause, "batch-first", before=_moved(["x"], lambda each: each.swapaxes(1, 2).reshape(each.shape)))
