"""Says in a few phrases what a run did not cover."""

from dataclasses import replace

from rnnspec.cases.abilities import OPTION_RULES, Abilities
from rnnspec.judging.obstacles import Obstacle
from rnnspec.judging.results import Result
from rnnspec.judging.runs import Run

LIMITING = (Obstacle.EXTERNAL, Obstacle.NO_EVIDENCE, Obstacle.NO_FINAL_STATE)
"""The other obstacles either mean that a rule does not apply, or have a phrase of their own."""


def _listed(noun: str, names: list[str]) -> list[str]:
    if not names:
        return []
    return [f"the {noun}{'s' if len(names) > 1 else ''} {', '.join(names)}"]


def _gradients(run: Run) -> list[str]:
    by_autograd = "autograd" in run.results and "autograd" not in {*run.obstacles, *run.refusals}
    return [] if run.trial.subject.variant.is_backward or by_autograd else ["gradients"]


def _options(run: Run) -> list[str]:
    lacking = [rule for rule in OPTION_RULES if rule in run.refusals or run.obstacles.get(rule) is Obstacle.NO_OPTION]
    phrases = _listed("option", lacking)
    if Obstacle.ZERO_STATE in run.obstacles.values():
        phrases.append("an initial state")
    for rule, phrase in (("activations", "some activations"), ("combined-options", "some combinations of options")):
        if rule in run.declined and rule not in lacking:
            phrases.append(phrase)
    return phrases


def _sizes(abilities: Abilities) -> list[str]:
    phrases = []
    for words, limits in (("other than", abilities.fixed), ("above", abilities.largest)):
        if limits:
            phrases.append(f"sizes {words} " + ", ".join(f"{size} = {value}" for size, value in limits.items()))
    return phrases


def uncovered(run: Run) -> tuple[str, ...]:
    rules = [rule for rule, obstacle in run.obstacles.items() if obstacle in LIMITING]
    return (*_gradients(run), *_options(run), *_listed("rule", rules), *_sizes(run.trial.subject.abilities))


def with_gradients_covered(results: list[Result]) -> list[Result]:
    """A class's forward pass does not say that gradients were left out, if its backward method was judged."""
    backward = [each for each in results if each.variant == "layer-backward" and each.verdict in ("pass", "fail")]
    classes = {str(each.symbol).partition(".")[0] for each in backward}
    return [
        replace(each, uncovered=tuple(phrase for phrase in each.uncovered if phrase != "gradients"))
        if str(each.symbol).partition(".")[0] in classes
        else each
        for each in results
    ]
