"""Rules about gradients, be they computed by a backward function or by autograd."""

from dataclasses import replace

from rnnspec.cases.makers import EQUAL, CaseMaker
from rnnspec.cases.recipes import Recipe
from rnnspec.cases.regimes import LAST_STEP, LOSSLESS, ORDINARY, SPARSE, UPSTREAM, Regime
from rnnspec.cases.strategies import Plan, recipes, sizes, small
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rule import formula_on
from rnnspec.standard.case import Sizes

LINEAR_IN_UPSTREAM = formula_on("linear-in-upstream", small(*UPSTREAM))
CONTRIBUTIONS_ADD = formula_on("contributions-add", small(ORDINARY, Regime(recurrent=0), always=[{}, {"N": 9, "T": 9}]))
LAST_REACHES_FIRST = formula_on("last-reaches-first", small(LAST_STEP, always=[{"T": 3}, {"T": 6}, {"T": 12}]))
ONE_STEP = formula_on("one-step", small(ORDINARY, always=[{"T": 1}, {"T": 1, "N": 1}], steps=[1]))


def _losses(maker: CaseMaker) -> Plan:
    part = maker.subject.variant.operand(maker.subject.variant.named("upstream")[0]).part
    like = Recipe((ORDINARY, SPARSE), 4, part=part)
    shapes: list[Sizes] = [{}, EQUAL, {"T": 1, "N": 1}]
    examples = [replace(like, sizes=each) for each in maker.some(shapes)]
    examples.append(Recipe((LOSSLESS,), 1, {"T": 70}, part=part))
    return Plan(examples, recipes(like, sizes(maker)))


def _needs_module(maker: CaseMaker) -> Obstacle | None:
    subject = maker.subject
    if subject.abilities.autograd:
        return None
    plain = subject.abilities.packages == ("torch",) and subject.options.cell == "rnn"
    hidden = subject.variant.named("output")[0] not in subject.abilities.outputs
    return Obstacle.HIDDEN_STATES if plain and hidden else Obstacle.NOT_A_MODULE


AUTOGRAD = formula_on("autograd", _losses, _needs_module)
