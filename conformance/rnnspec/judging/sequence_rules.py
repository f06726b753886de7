"""Rules about a sequence of steps."""

from dataclasses import replace

from rnnspec.arithmetic.precisions import Array
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.recipes import Recipe
from rnnspec.cases.regimes import CONTRACTIVE, COUNTING, LATCHING, LOSSLESS, ORDINARY, Regime
from rnnspec.cases.strategies import Plan, recipes, sizes, small
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rule import Rule, formula_on
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case

EVERY_STEP = formula_on("every-step", small(ORDINARY, LOSSLESS, always=[{"T": 3}, {"T": 2}, {"T": 7}]))
STEP_ORDER = formula_on("step-order", small(Regime(recurrent=0.3)))


def _needs_state(maker: CaseMaker) -> Obstacle | None:
    states = maker.subject.variant.named("state")
    return Obstacle.ZERO_STATE if set(states) & set(maker.subject.abilities.zeros) else None


INITIAL_STATE = formula_on("initial-state", small(ORDINARY, always=[{"T": 2}, {"T": 1}], steps=[1, 2]), _needs_state)


def _long(maker: CaseMaker) -> Plan:
    like = Recipe((CONTRACTIVE, LATCHING, LOSSLESS, ORDINARY), 1)
    examples = [replace(like, sizes={"T": steps, "N": 2}) for steps in maker.ladder("T", above=8, below=130)]
    if maker.subject.options.cell == "lstm":
        examples[-1] = replace(examples[-1], regimes=(*like.regimes, COUNTING))
    return Plan(examples, recipes(like, sizes(maker, T=range(10, 26))))


LONG_SEQUENCE = formula_on("long-sequence", _long)


def _continues(trial: Trial, case: Case) -> None:
    """The second half of the steps, started from the final states of the first half."""
    steps = range(case.sizes["T"])
    head = case.keep("T", steps[: (len(steps) + 1) // 2])
    tail = case.keep("T", steps[-max(1, len(steps) // 2) :])
    outputs = trial.run(head)
    trial.judge(head, outputs, trial.balls(head, outputs))
    finals: dict[str, Array] = {"h0": outputs["h_n"][:, 0] if "h_n" in outputs else outputs["y"][:, -1]}
    finals |= {"c0": outputs["c_n"][:, 0]} if "c_n" in outputs else {}
    trial.matches(tail.changed({name: trial.precision.round(values) for name, values in finals.items()}))


def _needs_final_states(maker: CaseMaker) -> Obstacle | None:
    outputs = set(maker.subject.abilities.outputs)
    if not outputs & {"y", "h_n"} or (maker.subject.options.cell == "lstm" and "c_n" not in outputs):
        return Obstacle.NO_FINAL_STATE
    return None


def _needs_any_length(maker: CaseMaker) -> Obstacle | None:
    return Obstacle.FIXED_STEPS if maker.smallest("T") > 1 else None


CHUNKS = Rule(
    "chunks",
    small(ORDINARY, always=[{"T": 4}, {"T": 7}]),
    _continues,
    [_needs_final_states, _needs_state, _needs_any_length],
    refines_formula=True,
)
