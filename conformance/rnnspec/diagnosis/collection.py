"""Lists the near misses of a variant."""

from collections.abc import Iterator

from rnnspec.diagnosis import (
    array_misses,
    backward_misses,
    formula_misses,
    gradient_misses,
    result_misses,
    wiring_misses,
)
from rnnspec.diagnosis.near_misses import NearMiss
from rnnspec.standard.case import Case
from rnnspec.standard.options import Options
from rnnspec.standard.variants import Variant


def near_misses(variant: Variant, case: Case, base: Options, gate_order: str | None = None) -> Iterator[NearMiss]:
    """Where several behave alike, the one with the best sentence comes first.

    `base` has the subject's usual options, and `gate_order` the order in which it is given its gates.
    """
    cell, order = variant.cell, gate_order or variant.cell.gates
    yield result_misses.ALWAYS_ZERO
    if case.options.lengths and not case.named("upstream"):
        yield from wiring_misses.of_padding(cell)
    yield from array_misses.of_options(cell, case, base)
    if case.named("upstream"):
        yield from array_misses.of_upstreams(case)
        yield from backward_misses.through_time(cell) if variant.is_layer else ()
        yield from gradient_misses.of_cell(cell, case.options, order)
    else:
        yield from formula_misses.of_readout() if case.named("readout") else ()
        yield from wiring_misses.forward(cell) if variant.is_layer else ()
        yield from array_misses.of_gates(cell, case, order)
        yield from formula_misses.of_cell(cell, case.options)
        yield from array_misses.of_matrices(case)
        yield from array_misses.of_steps(case)
    yield from result_misses.of_results(variant, case)
    yield from array_misses.of_operands(case)
    yield from array_misses.of_rows(case)
    yield from array_misses.of_precision(case)
