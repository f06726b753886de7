"""Rules that hold a step to its formula: on many kinds of numbers, at many sizes, and on published cases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from rnnspec.arithmetic.balls import Ball
from rnnspec.cases.makers import EQUAL, ONES, CaseMaker
from rnnspec.cases.recipes import Recipe
from rnnspec.cases.regimes import HUGE, ORDINARY, SPARSE, VARIED, WHOLE_NUMBERS, Regime
from rnnspec.cases.strategies import Plan, recipes, sizes, small
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rule import Rule, formula_on
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case, Sizes
from rnnspec.standard.cells import Slot
from rnnspec.standard.pages import PLAIN
from rnnspec.standard.tracing import PRINTED, published

NO_BIAS = Regime(bias=0)
ONLY_BIAS = Regime(weights=0, recurrent=0, bias=2)


def _edges(maker: CaseMaker) -> Sequence[Sizes]:
    return maker.some([{}, EQUAL, ONES, *maker.one_size_at_1()], 3)


def _varied(maker: CaseMaker) -> Plan:
    pairs = [VARIED[at : at + 2] for at in range(0, len(VARIED), 2)]
    edges = _edges(maker)[1:]
    examples = [Recipe((ORDINARY,), 16), Recipe(VARIED, 16)]
    examples += [Recipe(pair, 32, edge) for pair, edge in zip(pairs, edges)]
    # However few shapes are tried, each size is 1 in one of them.
    examples += [Recipe((ORDINARY,), 2, edge) for edge in maker.one_size_at_1() if edge not in edges]
    return Plan(examples, recipes(Recipe(VARIED, 12), sizes(maker, range(1, 9))), draws=24)


FORMULA = formula_on("formula", _varied)


def _any_shape(maker: CaseMaker) -> Plan:
    like = Recipe((ORDINARY,), 2)
    return Plan([replace(like, sizes=edge) for edge in _edges(maker)], recipes(like, sizes(maker, range(1, 9))))


def _has_shapes(trial: Trial, case: Case) -> None:
    """Reading an output of another shape raises `Broken`."""
    trial.observe(case)


OUTPUT_SHAPE = Rule("output-shape", _any_shape, _has_shapes)


def _any_size(maker: CaseMaker) -> Plan:
    """Each size on both sides of the powers of two and at its largest, and then several large sizes together."""
    like = Recipe((ORDINARY, SPARSE), 2)
    alone = [] if maker.sparing else [size for size in maker.case([ORDINARY], 1).sizes if size != "T"]
    examples = [
        replace(like, sizes={"T": 2, size: rung}) for size in alone for rung in maker.ladder(size, above=5, below=257)
    ]
    together = [
        {"N": 17, "D": 33, "H": 129},
        dict.fromkeys("NDH", 16),
        dict.fromkeys("NDH", 65),
        {"D": 130, "H": 130},
    ]
    examples += [replace(like, calls=1, sizes={"T": 2, **each}) for each in maker.some(together)]
    return Plan(examples, recipes(like, sizes(maker, range(9, 41), T=[2])))


ANY_SIZE = formula_on("any-size", _any_size)


def _published(maker: CaseMaker) -> Iterator[Case]:
    """Those that the subject can take."""
    subject = maker.subject
    operands = subject.variant.inputs(subject.options, subject.abilities.parts)
    for code in subject.variant.page.published:
        names = published(subject.variant.page, code)
        if any(operand.name not in names for operand in operands):
            continue
        arrays = {operand.name: np.array(names[operand.name], float)[None] for operand in operands}
        found: dict[str, int] = {}
        for operand in operands:
            lengths = zip(operand.shape, arrays[operand.name].shape[1:])
            found |= {axis: length for axis, length in lengths if len(axis) == 1}
        fits = all(maker.smallest(size) <= value <= maker.largest(size) for size, value in found.items())
        zeros = {zero.partition(":")[0] for zero in subject.abilities.zeros}
        if fits and not any(arrays[name].any() for name in zeros & arrays.keys()):
            printed = {name: np.array(values, float)[None] for name, values in names["expected"].items()}
            yield Case(operands, found, replace(subject.options, integers=subject.abilities.lists), arrays, printed)


def _only_published(maker: CaseMaker) -> Plan:
    return Plan(list(_published(maker)), st.nothing(), draws=0)


def _reproduces(trial: Trial, case: Case) -> None:
    outputs = trial.run(case)
    balls = trial.variant.expected(case, trial.precision, {}, exact=False)
    for name in case.published.keys() & balls.keys():
        printed, ball = case.published[name], balls[name]
        unknown = np.isnan(printed)
        # A rounded output and the printed one may each be a step away from the formula.
        radius = (2 * ball.radius if ball.step else ball.radius) + PRINTED
        balls[name] = Ball(trial.precision, np.where(unknown, ball.mid, printed), np.where(unknown, np.inf, radius))
    trial.judge(case, outputs, {name: ball for name, ball in balls.items() if name in outputs})


def _needs_published(maker: CaseMaker) -> Obstacle | None:
    variant = maker.subject.variant
    if not variant.page.formula and variant.cell.name != PLAIN:  # A derived variant publishes the plain cell's cases.
        return Obstacle.OTHER_CELL
    return None if next(_published(maker), None) else Obstacle.OTHER_SIZES


PUBLISHED_CASES = Rule("published-cases", _only_published, _reproduces, [_needs_published], shrinks=False)


def _needs_no_gates(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.OTHER_CELL if Slot.GATE in maker.subject.variant.cell.slots else None


def _needs_gates(maker: CaseMaker) -> Obstacle | None:
    return None if len(maker.subject.variant.cell.gates) > 1 else Obstacle.OTHER_CELL


def _needs_lists(maker: CaseMaker) -> Obstacle | None:
    return None if maker.subject.abilities.lists else Obstacle.NO_LISTS


def _needs_linear_state(maker: CaseMaker) -> Obstacle | None:
    return None if maker.subject.options.state == "linear" else Obstacle.OTHER_CELL


SATURATION = formula_on("saturation", small(*HUGE))
SUM_BEFORE_TANH = formula_on("sum-before-tanh", small(NO_BIAS, Regime(bias=2)), _needs_no_gates)
GATE_ORDER = formula_on("gate-order", small(ONLY_BIAS, NO_BIAS), _needs_gates)
INTEGER_INPUTS = formula_on("integer-inputs", small(WHOLE_NUMBERS, calls=48, options={"integers": True}), _needs_lists)
LINEAR_STATE = formula_on("linear-state", small(Regime(input=4, bias=3)), _needs_linear_state)
LOG_PROBABILITIES = formula_on("log-probabilities", small(ORDINARY, always=[{}, {"N": 3, "O": 3}, {"O": 1}]))
OUTPUT_FROM_OLD_STATE = formula_on("output-from-old-state", small(NO_BIAS))
LARGE_LOGITS = formula_on("large-logits", small(*HUGE))
