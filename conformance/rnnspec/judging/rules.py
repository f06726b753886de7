"""One property for each rule of the standard, with the cases that it is tried on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.cases import option_cases, regimes
from rnnspec.cases.abilities import OPTION_RULES
from rnnspec.cases.makers import LADDER, CaseMaker
from rnnspec.cases.regimes import ORDINARY, SPARSE, Regime
from rnnspec.judging import properties
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case, Sizes
from rnnspec.standard.tracing import published

Cases = Callable[[CaseMaker], Iterator[Case]]
PRINTED = 5e-9
"""Published values have 8 decimals."""


@dataclass(frozen=True)
class Rule:
    cases: Cases
    holds: Callable[[Trial, Case], None] = properties.matches
    obstacle: Callable[[CaseMaker], Obstacle | None] = lambda maker: None
    """Why the rule cannot be tried on a subject, if it cannot."""
    shrinks: bool = True

    @property
    def refines_formula(self) -> bool:
        """It is the formula on special cases, so it says nothing new once the formula fails on ordinary ones."""
        return self.holds in (properties.matches, properties.continues)


def _small(*kinds: Regime, calls: int = 8, shapes: Sequence[Sizes] = ({}, {}, {}), **options: Any) -> Cases:
    return lambda maker: (maker.case(kinds, calls, sizes, **options) for sizes in maker.some(shapes))


def _edges(maker: CaseMaker) -> Sequence[Sizes]:
    return maker.some([{}, EQUAL, ONES, *maker.one_size_at_1()], 3)


def _varied(maker: CaseMaker) -> Iterator[Case]:
    yield maker.case([ORDINARY], 16)
    yield maker.case(regimes.VARIED, 16)
    shapes = [*_edges(maker)[1:], *(sizes for sizes, _ in maker.drawn(23))]
    for at, sizes in enumerate(shapes):
        yield maker.case([regimes.VARIED[(2 * at + step) % len(regimes.VARIED)] for step in range(2)], 32, sizes)
    # However few shapes are tried, each size is 1 in one of them.
    yield from (maker.case([ORDINARY], 2, sizes) for sizes in maker.one_size_at_1() if sizes not in shapes)


def _shapes(maker: CaseMaker) -> Iterator[Case]:
    return (maker.case([ORDINARY], 2, sizes) for sizes in _edges(maker))


def _ladder(maker: CaseMaker, size: str, top: int) -> list[int]:
    largest = maker.largest(size)
    rungs = [rung for rung in LADDER if maker.smallest(size) <= rung < min(largest, top)]
    if maker.subject.abilities.external:
        rungs = [rung for rung in rungs if rung <= 65 or rung == 128]
    if maker.sparing or maker.quick:
        rungs = [] if maker.sparing else [rung for rung in rungs if rung in (16, 33)]
    return [*rungs, largest]


def _sizes(maker: CaseMaker) -> Iterator[Case]:
    sizes = [size for size in maker.case([ORDINARY], 1).sizes if size != "T"]
    for size in [] if maker.sparing else sizes:
        for rung in _ladder(maker, size, 257):
            if rung > 5 or rung == maker.largest(size):
                yield maker.case([ORDINARY, SPARSE], 2, {"T": 2, size: rung})
    together = [
        {"N": 17, "D": 33, "H": 129},
        dict.fromkeys("NDH", 16),
        dict.fromkeys("NDH", 65),
        {"D": 130, "H": 130},
    ]
    for chosen in maker.some(together):
        yield maker.case([ORDINARY, SPARSE], 1, {"T": 2, **chosen})


def _long(maker: CaseMaker) -> Iterator[Case]:
    kinds = [regimes.CONTRACTIVE, regimes.LATCHING, regimes.LOSSLESS, ORDINARY]
    for steps in _ladder(maker, "T", 130):
        last = steps == maker.largest("T")
        if steps > 8 or last:
            counting = [regimes.COUNTING] * (last and maker.subject.options.cell == "lstm")
            yield maker.case(kinds + counting, 1, {"T": steps, "N": 2})


def _published(maker: CaseMaker) -> Iterator[Case]:
    subject = maker.subject
    for code in subject.variant.page.published:
        names = published(subject.variant.page, code)
        operands = subject.variant.inputs(subject.options, subject.abilities.parts)
        if any(operand.name not in names for operand in operands):
            continue
        arrays = {operand.name: np.array(names[operand.name], float)[None] for operand in operands}
        sizes = {
            axis: n for each in operands for axis, n in zip(each.shape, arrays[each.name].shape[1:]) if len(axis) == 1
        }
        fits = all(maker.smallest(size) <= value <= maker.largest(size) for size, value in sizes.items())
        if fits and not any(arrays[zero.partition(":")[0]].any() for zero in subject.abilities.zeros):
            printed = {name: np.array(values, float)[None] for name, values in names["expected"].items()}
            yield Case(operands, sizes, replace(subject.options, integers=subject.abilities.lists), arrays, printed)


def _reproduces(trial: Trial, case: Case) -> None:
    outputs = trial.run(case)
    balls = trial.variant.expected(case, trial.precision, {}, exact=False)
    for name in case.published.keys() & balls.keys():
        printed = case.published[name]
        radius = np.where(np.isnan(printed), np.inf, balls[name].radius * (2 if balls[name].step else 1) + PRINTED)
        balls[name] = Ball(trial.precision, np.where(np.isnan(printed), balls[name].mid, printed), radius)
    trial.judge(case, outputs, {name: ball for name, ball in balls.items() if name in outputs})


def _autograd(maker: CaseMaker) -> Iterator[Case]:
    part = maker.subject.variant.operand(maker.subject.variant.named("upstream")[0]).part
    for sizes in maker.some([{}, dict.fromkeys("TNDH", 3), {"T": 1, "N": 1}]):
        yield maker.case([ORDINARY, SPARSE], 4, sizes, part)
    yield maker.case([regimes.LOSSLESS], 1, {"T": 70}, part)


def _needs_published(maker: CaseMaker) -> Obstacle | None:
    if maker.subject.options.cell not in ("rnn", maker.subject.variant.name.removesuffix("-cell")):
        return Obstacle.OTHER_CELL
    return None if next(_published(maker), None) else Obstacle.OTHER_SIZES


def _needs_rows(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.FIXED_ROWS if maker.smallest("N") > 1 else _needs_batch(maker)


def _needs_batch(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.ONE_ROW if maker.largest("N") == 1 else None


def _needs_lists(maker: CaseMaker) -> Obstacle | None:
    return None if maker.subject.abilities.lists else Obstacle.NO_LISTS


def _needs_module(maker: CaseMaker) -> Obstacle | None:
    subject = maker.subject
    if subject.abilities.autograd:
        return None
    plain = subject.abilities.packages == ("torch",) and subject.options.cell == "rnn"
    hidden = subject.variant.named("output")[0] not in subject.abilities.outputs
    return Obstacle.HIDDEN_STATES if plain and hidden else Obstacle.NOT_A_MODULE


def _needs_objects(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.EXTERNAL if maker.subject.abilities.external else None


def _needs_state(maker: CaseMaker) -> Obstacle | None:
    states = maker.subject.variant.named("state")
    return Obstacle.ZERO_STATE if set(states) & set(maker.subject.abilities.zeros) else None


def _needs_chunks(maker: CaseMaker) -> Obstacle | None:
    outputs = set(maker.subject.abilities.outputs)
    if not outputs & {"y", "h_n"} or (maker.subject.options.cell == "lstm" and "c_n" not in outputs):
        return Obstacle.NO_FINAL_STATE
    return _needs_state(maker) or (Obstacle.FIXED_STEPS if maker.smallest("T") > 1 else None)


def _needs_cell(*cells: str) -> Callable[[CaseMaker], Obstacle | None]:
    return lambda maker: None if maker.subject.options.cell in cells else Obstacle.OTHER_CELL


def _needs_linear_state(maker: CaseMaker) -> Obstacle | None:
    return None if maker.subject.options.state == "linear" else Obstacle.OTHER_CELL


def _needs_option(rule: str, maker: CaseMaker) -> Obstacle | None:
    if rule in option_cases.ONLY_FOR and (other := _needs_cell(option_cases.ONLY_FOR[rule])(maker)):
        return other
    if rule in maker.subject.abilities.options:
        return None
    return Obstacle.NO_OPTION if "T" in maker.subject.variant.largest else Obstacle.CELL_WITHOUT_OPTION


def _needs_options(maker: CaseMaker) -> Obstacle | None:
    if not maker.subject.abilities.options:
        return Obstacle.NO_OPTION
    return None if maker.supported[1:] else Obstacle.FEW_OPTIONS


NO_BIAS = Regime(bias=0)
EQUAL, ONES = dict.fromkeys("TNDHO", 3), dict.fromkeys("TNDHO", 1)
ANY_SHAPE: Sequence[Sizes] = ({}, {"N": 1, "T": 1}, EQUAL, ONES, {"N": 33, "H": 33})

# fmt: off
RULES: dict[str, Rule] = {
    # First, while no other rule has left a history behind.
    "no-history": Rule(_small(ORDINARY, calls=2, shapes=[dict.fromkeys("TNDHO", 2), {}]), properties.has_no_history,
                       shrinks=False),
    "formula": Rule(_varied),
    "output-shape": Rule(_shapes, properties.has_shapes),
    "published-cases": Rule(_published, _reproduces, _needs_published, shrinks=False),
    "any-size": Rule(_sizes),
    "batch-of-one": Rule(_small(ORDINARY), properties.row_alone_agrees, _needs_rows),
    "rows-independent": Rule(_small(ORDINARY), properties.other_rows_do_not_matter, _needs_batch),
    "output-range": Rule(_small(regimes.VARIED[1], Regime(bias=20)), properties.in_range),
    "saturation": Rule(_small(*regimes.HUGE)),
    "sum-before-tanh": Rule(_small(NO_BIAS, Regime(bias=2)), obstacle=_needs_cell("rnn")),
    "gate-order": Rule(_small(Regime(weights=0, recurrent=0, bias=2), NO_BIAS), obstacle=_needs_cell("gru", "lstm")),
    "no-rounding": Rule(_small(ORDINARY), properties.not_rounded),
    "four-decimals": Rule(_small(ORDINARY), properties.has_four_decimals),
    "round-final-only": Rule(_small(regimes.AMPLIFYING, calls=16, shapes=[{"T": 2}, {"T": 2, "H": 1}, {"T": 3}])),
    "integer-inputs": Rule(_small(regimes.WHOLE_NUMBERS, calls=48, integers=True),
                           obstacle=_needs_lists),
    "every-step": Rule(_small(ORDINARY, regimes.LOSSLESS, shapes=[{"T": 3}, {"T": 2}, {"T": 7}])),
    "step-order": Rule(_small(Regime(recurrent=0.3))),
    "initial-state": Rule(_small(ORDINARY, shapes=[{"T": 2}, {"T": 1}]), obstacle=_needs_state),
    "long-sequence": Rule(_long),
    "linear-state": Rule(_small(Regime(input=4, bias=3)), obstacle=_needs_linear_state),
    "log-probabilities": Rule(_small(ORDINARY, shapes=[{}, {"N": 3, "O": 3}, {"O": 1}])),
    "output-from-old-state": Rule(_small(NO_BIAS)),
    "large-logits": Rule(_small(*regimes.HUGE)),
    "linear-in-upstream": Rule(_small(*regimes.UPSTREAM)),
    "contributions-add": Rule(_small(ORDINARY, Regime(recurrent=0), shapes=[{}, {"N": 9, "T": 9}])),
    "last-reaches-first": Rule(_small(regimes.LAST_STEP, shapes=[{"T": 3}, {"T": 6}, {"T": 12}])),
    "one-step": Rule(_small(ORDINARY, shapes=[{"T": 1}, {"T": 1, "N": 1}])),
    "autograd": Rule(_autograd, obstacle=_needs_module),
    "inputs-unchanged": Rule(_small(ORDINARY, regimes.HUGE[0], calls=2, shapes=ANY_SHAPE), properties.leaves_inputs,
                             _needs_objects),
    "result-kept": Rule(_small(ORDINARY, calls=1, shapes=ANY_SHAPE), properties.keeps_results, _needs_objects),
    "chunks": Rule(_small(ORDINARY, shapes=[{"T": 4}, {"T": 7}]), properties.continues, _needs_chunks),
    **{rule: Rule(partial(option_cases.with_option, rule=rule), obstacle=partial(_needs_option, rule))
       for rule in OPTION_RULES},
    "combined-options": Rule(option_cases.combined,
                             obstacle=_needs_options),
}
# fmt: on
