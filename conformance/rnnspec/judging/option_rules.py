"""Rules about a layer's options: one for each, and one for their combinations."""

from dataclasses import replace
from functools import partial

from rnnspec.cases.abilities import OPTION_RULES
from rnnspec.cases.makers import EQUAL, CaseMaker
from rnnspec.cases.option_cases import FILLERS, STRONG, applies, choices, combinations, together
from rnnspec.cases.recipes import Recipe
from rnnspec.cases.regimes import CONTRACTIVE, ORDINARY, SPARSE
from rnnspec.cases.strategies import Plan, one_of, recipes, sizes, subsets
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rule import formula_on
from rnnspec.standard.case import Sizes


def _with_option(rule: str, maker: CaseMaker) -> Plan:
    values = choices(rule, maker.subject, maker.supported)
    like = Recipe((ORDINARY, STRONG, SPARSE), 3)
    shapes: list[Sizes] = [{}, EQUAL, {"N": 9, "T": 3}]
    fillers = (None, *FILLERS) if rule == "lengths" else (None,)
    examples = []
    for chosen in maker.some(values, 2):
        for shape in maker.some(shapes):
            examples += [replace(like, sizes=shape, options=chosen, filler=filler) for filler in fillers]
        if not maker.sparing and not maker.quick:
            examples.append(Recipe((CONTRACTIVE,), 1, {"T": 18, "N": 17, "H": 33}, chosen))
            examples.append(Recipe((SPARSE,), 1, {"T": 2, "N": 3, "H": 129}, chosen))
    if not maker.sparing:
        examples += [Recipe((ORDINARY,), 2, shape, values[0]) for shape in maker.one_size_at_1()]
    return Plan(examples, recipes(like, sizes(maker), options=one_of(values)), draws=2)


def _needs_option(rule: str, maker: CaseMaker) -> Obstacle | None:
    if not applies(rule, maker.subject):
        return Obstacle.OTHER_CELL
    if rule in maker.subject.abilities.options:
        return None
    return Obstacle.NO_OPTION if maker.subject.variant.has_steps else Obstacle.CELL_WITHOUT_OPTION


EACH_OPTION = [formula_on(rule, partial(_with_option, rule), partial(_needs_option, rule)) for rule in OPTION_RULES]


def _combined(maker: CaseMaker) -> Plan:
    like = Recipe((ORDINARY, SPARSE), 3)
    always = maker.some(combinations(maker.supported), 3)
    examples = [replace(like, options=together(maker.subject, rules)) for rules in always]
    options = subsets(maker.supported).map(partial(together, maker.subject))
    return Plan(examples, recipes(like, sizes(maker, range(1, 9)), options), draws=17)


def _needs_two_options(maker: CaseMaker) -> Obstacle | None:
    if not maker.subject.abilities.options:
        return Obstacle.NO_OPTION
    return None if len(maker.supported) > 1 else Obstacle.FEW_OPTIONS


COMBINED_OPTIONS = formula_on("combined-options", _combined, _needs_two_options)
