"""Runs the rules that a known failure kept from running, so that excusing one fault hides no other."""

from dataclasses import replace
from functools import partial

from rnnspec.cases.shrinking import shrink
from rnnspec.diagnosis.near_misses import Altered
from rnnspec.judging.counterexamples import describe
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.rules import RULES
from rnnspec.judging.runs import Run

TRUE_FORMULA_ONLY = ("published-cases", "autograd")
"""A near miss has no published values, and no gradients."""


def _second_run(run: Run, near_miss: Altered | None, rules: list[str], imports: list[str]) -> Run:
    trial = replace(run.trial, variant=near_miss or run.trial.variant)
    second = Run(trial, run.maker, run.rounds, notes=run.notes)
    for rule in rules:
        if near_miss and rule in TRUE_FORMULA_ONLY:
            second.skip(rule, Obstacle.NO_NEAR_MISS)
        else:
            second.consider(rule)
    for rule, (case, broken) in second.failures.items():
        if RULES[rule].shrinks and not second.ended:
            broken = shrink(partial(second.holds, rule), case, broken, run.maker)
        second.results[rule] = replace(second.results[rule], counterexample=describe(trial, broken, imports))
    return second


def run_the_rest(run: Run, near_miss: Altered | None, imports: list[str]) -> str | None:
    """Add the blocked rules' results to `run`. Returns why no known failure can excuse it, if none can."""
    if run.stub:
        return "it is unfinished"
    if run.stopped_by(Obstacle.ENDED):
        return _ended_early(run)
    if not (blocked := run.stopped_by(Obstacle.BLOCKED)):
        return None
    if run.basics_fail and not near_miss:
        if not run.trial.judged:
            return "it gives no result on ordinary inputs, so the other rules cannot run"
        return "no near miss explains the fault, so the other rules have nothing to be judged against"

    # The rules that are broken already must show no fault but the near miss.
    explained = [rule for rule in run.failures if near_miss and RULES[rule].refines_formula]
    explained = [rule for rule in explained if rule not in TRUE_FORMULA_ONLY]
    # Options that were blocked could not be combined either.
    waiting = [*blocked, *run.stopped_by(Obstacle.FEW_OPTIONS)]
    second = _second_run(run, near_miss, [rule for rule in RULES if rule in (*explained, *waiting)], imports)
    for rule in waiting:
        del run.obstacles[rule]
        run.results[rule] = replace(second.results[rule], against_near_miss=near_miss is not None)
    run.obstacles |= {rule: obstacle for rule, obstacle in second.obstacles.items() if rule in waiting}
    run.refusals |= second.refusals
    run.declined |= second.declined
    if near_miss:
        run.notes.append("The rules that this fault blocks were judged with the fault taken as the formula.")
    if near_miss and second.failures:
        run.notes.append(f"Judged so, it breaks {', '.join(second.failures)}, which the cause above does not explain.")
    if further := [rule for rule in explained if rule in second.failures]:
        run.results |= {rule: second.results[rule] for rule in further}
        return f"it has a further fault under {', '.join(further)}"
    return _ended_early(second) if second.stopped_by(Obstacle.ENDED) else None


def _ended_early(run: Run) -> str:
    return f"a crash or hang kept {len(run.stopped_by(Obstacle.ENDED))} of the rules from running"
