"""Rules about a sequence of steps."""

from dataclasses import replace

from rnnspec.cases.gates import counting, remembering
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.recipes import Recipe
from rnnspec.cases.regimes import CONTRACTIVE, LATCHING, LOSSLESS, ORDINARY, Regime
from rnnspec.cases.strategies import Plan, recipes, sizes, small
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rule import Rule, formula_on
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case
from rnnspec.standard.operands import final_states, initial_states

EVERY_STEP = formula_on("every-step", small(ORDINARY, LOSSLESS, always=[{"T": 3}, {"T": 2}, {"T": 7}]))
STEP_ORDER = formula_on("step-order", small(Regime(recurrent=0.3)))


def _needs_state(maker: CaseMaker) -> Obstacle | None:
    states = maker.subject.variant.named("state")
    return Obstacle.ZERO_STATE if set(states) & set(maker.subject.abilities.zeros) else None


INITIAL_STATE = formula_on("initial-state", small(ORDINARY, always=[{"T": 2}, {"T": 1}], steps=[1, 2]), _needs_state)


def _long(maker: CaseMaker) -> Plan:
    variant, options = maker.subject.variant, maker.subject.options
    like = Recipe((CONTRACTIVE, LATCHING, LOSSLESS, ORDINARY, *remembering(variant.cell, options)), 1)
    *shorter, longest = maker.ladder("T", above=8, below=130)
    if maker.carries_both_ways:
        shorter = [steps for steps in shorter if steps in (16, 33, 64)]
    examples = [replace(like, sizes={"T": steps, "N": 2}) for steps in shorter]
    examples.append(Recipe((*like.regimes, *counting(variant.cell, options)), 1, {"T": longest, "N": 2}))
    return Plan(examples, recipes(like, sizes(maker, T=range(10, 26))))


LONG_SEQUENCE = formula_on("long-sequence", _long)


def _continues(trial: Trial, case: Case) -> None:
    """The second half of the steps, started from the final states of the first half."""
    steps = range(case.sizes["T"])
    head = case.keep("T", steps[: (len(steps) + 1) // 2])
    tail = case.keep("T", steps[-max(1, len(steps) // 2) :])
    outputs = trial.run(head)
    trial.judge(head, outputs, trial.balls(head, outputs))
    cell, finals = trial.variant.cell, {}
    for initial, final in zip(initial_states(cell), final_states(cell)):
        finals[initial.name] = outputs[final.name][:, 0] if final.name in outputs else outputs["y"][:, -1]
    trial.matches(tail.changed({name: trial.precision.round(values) for name, values in finals.items()}))


def _needs_final_states(maker: CaseMaker) -> Obstacle | None:
    outputs = set(maker.subject.abilities.outputs)
    first, *others = (final.name for final in final_states(maker.subject.variant.cell))
    # The first state's final value is also the last step of `y`.
    return None if outputs & {"y", first} and outputs >= set(others) else Obstacle.NO_FINAL_STATE


def _needs_any_length(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.FIXED_STEPS if maker.smallest("T") > 1 else None


CHUNKS = Rule(
    "chunks",
    small(ORDINARY, always=[{"T": 4}, {"T": 7}]),
    _continues,
    [_needs_final_states, _needs_state, _needs_any_length],
    refines_formula=True,
)
