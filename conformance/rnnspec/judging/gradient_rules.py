"""Rules about gradients, be they computed by a backward function or by autograd."""

from dataclasses import replace
from functools import partial

from hypothesis import strategies as st

from rnnspec.cases.gates import remembering
from rnnspec.cases.makers import EQUAL, CaseMaker
from rnnspec.cases.option_cases import combinations, together
from rnnspec.cases.recipes import Changes, Recipe
from rnnspec.cases.regimes import LAST_STEP, LOSSLESS, ORDINARY, SPARSE, UPSTREAM, Regime
from rnnspec.cases.strategies import Plan, one_of, recipes, sizes, small, subsets
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rule import formula_on
from rnnspec.standard.case import Sizes
from rnnspec.standard.operands import GRADIENTS

LINEAR_IN_UPSTREAM = formula_on("linear-in-upstream", small(*UPSTREAM))
CONTRIBUTIONS_ADD = formula_on("contributions-add", small(ORDINARY, Regime(recurrent=0), always=[{}, {"N": 9, "T": 9}]))
LAST_REACHES_FIRST = formula_on("last-reaches-first", small(LAST_STEP, always=[{"T": 3}, {"T": 6}, {"T": 12}]))
ONE_STEP = formula_on("one-step", small(ORDINARY, always=[{"T": 1}, {"T": 1, "N": 1}], steps=[1]))

LAYOUT_OPTIONS = ("bidirectional", "stack", "lengths", "batch-first")
"""These decide where a gradient has to go. The others only change the step."""


def _deep(maker: CaseMaker, rules: list[str]) -> Changes:
    """A stack is one of three, since only that has a layer which is neither first nor last."""
    options = together(maker.subject, rules)
    return {**options, "layers": 3} if "stack" in rules else options


def _losses(maker: CaseMaker) -> Plan:
    """A loss on all outputs and on each alone: with no option, with each, and with several."""
    subject, like = maker.subject, Recipe((ORDINARY, SPARSE), 2, part=GRADIENTS)
    upstreams = maker.upstreams()
    losses = [None, *upstreams] if len(upstreams) > 1 else [None]
    shapes: list[Sizes] = [{}, EQUAL, {"T": 1, "N": 1}]
    examples = [replace(like, calls=4, sizes=shape) for shape in maker.some(shapes)]
    examples += [replace(like, loss_on=loss) for loss in losses[1:]]
    if subject.variant.has_steps:
        lasting = (LOSSLESS, *remembering(subject.variant.cell, subject.options))
        examples.append(replace(like, regimes=lasting, calls=1, sizes={"T": 70}))

    short = replace(like, sizes={"T": 3, "N": 4, "D": 2, "H": 5})
    examples += [replace(short, options=_deep(maker, [rule])) for rule in maker.supported]
    if len(maker.supported) > 1:
        layout = [rule for rule in LAYOUT_OPTIONS if rule in maker.supported]
        examples += [replace(short, options=_deep(maker, layout), loss_on=loss) for loss in losses]
        examples += [replace(short, options=_deep(maker, rules)) for rules in maker.some(combinations(maker.supported))]

    options = subsets(maker.supported).map(partial(_deep, maker))
    drawn = st.tuples(recipes(like, sizes(maker), options), one_of(losses))
    return Plan(examples, drawn.map(lambda each: replace(each[0], loss_on=each[1])), draws=3 + len(maker.supported))


def _needs_autograd(maker: CaseMaker) -> Obstacle | None:
    subject = maker.subject
    if not subject.variant.cell.has_gradients:
        return Obstacle.OTHER_CELL
    if subject.abilities.autograd and maker.upstreams():
        return None
    is_module = subject.abilities.packages == ("torch",)
    return Obstacle.HIDDEN_STATES if is_module and not maker.upstreams() else Obstacle.NOT_A_MODULE


AUTOGRAD = formula_on("autograd", _losses, _needs_autograd)
