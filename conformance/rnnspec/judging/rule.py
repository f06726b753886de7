"""A rule: an id, the examples and the strategy that it is tried on, a property, and reasons for not running."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.recipes import Example, Recipe
from rnnspec.cases.search import drawn, search
from rnnspec.cases.strategies import SEEDS, Plan, Planner
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case

Need = Callable[[CaseMaker], Obstacle | None]


@dataclass(frozen=True)
class Rule:
    id: str
    plan: Planner
    holds: Callable[[Trial, Case], None]
    """The property. It returns, or raises `Broken`."""
    needs: Sequence[Need] = ()
    refines_formula: bool = False
    """It is the formula on special cases, so it says nothing new once the formula fails on ordinary ones."""
    shrinks: bool = True

    def obstacle(self, maker: CaseMaker) -> Obstacle | None:
        """Why the rule cannot be tried on a subject, if it cannot."""
        return next(filter(None, (need(maker) for need in self.needs)), None)

    def first_failure(self, maker: CaseMaker, holds: Callable[[Case], None]) -> tuple[Case, Broken] | None:
        """Run `holds` under Hypothesis, until it raises `Broken`."""
        failures: dict[Example, tuple[Case, Broken]] = {}

        def fails(example: Example) -> bool:
            case = maker.made(example)
            try:
                holds(case)
            except Broken as broken:
                if isinstance(example, Recipe):
                    broken.recipe = _narrowed(example, case, broken.index)
                failures[example] = case, broken
            return example in failures

        failing = search(self._plan_for(maker), fails, maker.stream)
        return None if failing is None else failures[failing]

    def cases(self, maker: CaseMaker) -> Iterator[Case]:
        """The cases that `first_failure` goes through, without the property."""
        plan, seed = self._plan_for(maker), maker.stream
        yield from map(maker.made, plan.examples)
        yield from map(maker.made, drawn(plan, seed))

    def _plan_for(self, maker: CaseMaker) -> Plan:
        """With as many draws as the check can afford, and with numbers of its own for each example."""
        plan, stream = self.plan(maker), maker.stream
        examples = [
            replace(example, seed=stream + len(SEEDS) + index) if isinstance(example, Recipe) else example
            for index, example in enumerate(plan.examples)
        ]
        strategy = plan.strategy.map(lambda recipe: replace(recipe, seed=stream + recipe.seed))
        return Plan(examples, strategy, maker.draws(plan.draws))


def _narrowed(recipe: Recipe, case: Case, index: int) -> Recipe:
    """With all its sizes stated, and only the regime of the call that failed."""
    regime = recipe.regimes[min(index, len(case) - 1) * len(recipe.regimes) // len(case)]
    return replace(recipe, regimes=(regime,), sizes=case.sizes)


def formula_on(rule: str, plan: Planner, *needs: Need) -> Rule:
    """A rule whose property is the formula itself: each output lies in its ball."""
    return Rule(rule, plan, Trial.matches, needs, refines_formula=True)
