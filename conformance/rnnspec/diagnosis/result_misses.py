"""Near misses in what becomes of a right result: it is rounded, scaled, rearranged or returned in another's place."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from rnnspec.arithmetic.balls import Ball, clamp, rounded
from rnnspec.diagnosis.array_misses import RESHAPES
from rnnspec.diagnosis.near_misses import NearMiss, Tag
from rnnspec.diagnosis.odd_operations import HALVES, blocks_transposed, narrowed
from rnnspec.standard.case import Case
from rnnspec.standard.operands import GRADIENTS, READOUT
from rnnspec.standard.variants import Variant

MOST_OUTPUTS = 8


def _changed(cause: str, change: Callable[[Ball], Ball], rule: str = "formula", *tags: Tag) -> NearMiss:
    return NearMiss(cause, rule, (Tag.OF_THE_RESULT, *tags), after=lambda ball, case, balls: change(ball))


def _averaged(sizes: str, ball: Ball, case: Case, balls: Mapping[str, Ball]) -> Ball:
    return 1 / float(np.prod([case.sizes[size] for size in sizes])) * ball


def _other_output(name: str, ball: Ball, case: Case, balls: Mapping[str, Ball]) -> Ball:
    return balls[name]


def _steps_reversed(ball: Ball, case: Case, balls: Mapping[str, Ball]) -> Ball:
    return ball.rearranged(lambda values: values[:, ::-1])


ALWAYS_ZERO = _changed(
    "The result is always zero.", lambda ball: 0 * ball, "formula", Tag.ANOTHER_ACTIVATION, Tag.CUT_FROM_GRAPH
)


def of_results(variant: Variant, case: Case) -> Iterator[NearMiss]:
    for decimals in range(6):
        cause = f"The result is rounded to {decimals} decimals; this variant has no rounding."
        yield _changed(cause, partial(rounded, decimals=decimals), "no-rounding")
    for dtype in HALVES:
        yield _changed(f"Precision is lost: the result is held in {dtype}.", partial(narrowed, dtype=dtype))
    yield _changed("The result has the wrong sign.", lambda ball: -ball)
    yield _changed("The result is twice what it should be.", lambda ball: 2 * ball)
    yield _changed("The result is half what it should be.", lambda ball: 0.5 * ball)
    yield _changed("The result is transposed.", lambda ball: ball.T, "formula", Tag.ORIENTATION)
    if len(variant.cell.gates) > 1:
        move = partial(blocks_transposed, count=len(variant.cell.gates))
        yield _changed("The result has each gate's block transposed.", partial(Ball.rearranged, move=move))
    for reshape in RESHAPES:
        cause = "The result is reshaped where it should be transposed."
        yield _changed(cause, partial(Ball.rearranged, move=reshape), "formula", Tag.ORIENTATION)
    for limit in (1, 5, 10):
        yield _changed(f"The result is clamped to ±{limit}.", partial(clamp, low=-limit, high=limit))
    if case.named("upstream"):
        for sizes, over in (("N", "the batch"), ("T", "the steps"), ("TN", "the steps and the batch")):
            cause = f"A mean is taken over {over}; it should be a sum."
            yield NearMiss(cause, "contributions-add", (Tag.AVERAGES,), after=partial(_averaged, sizes))
    if "T" in case.sizes:
        yield NearMiss("The steps are returned in reverse order.", "step-order", after=_steps_reversed)
    parts = ["", *(part for part in (READOUT, GRADIENTS) if any(each.part == part for each in case.operands))]
    outputs = [output.name for part in parts for output in variant.outputs(part)]
    for name in outputs[-MOST_OUTPUTS:] if len(outputs) > 1 else ():
        yield NearMiss(f"`{name}` is returned in its place.", after=partial(_other_output, name))
