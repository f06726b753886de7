"""Words a confirmed near miss for one subject: with the outputs that are wrong, and in the subject's own names."""

import re
from collections.abc import Mapping, Sequence

from rnnspec.diagnosis.near_misses import Altered, Tag
from rnnspec.judging.trials import Trial
from rnnspec.standard.operands import GRADIENTS
from rnnspec.standard.variants import Variant

MOST_LISTED = 4


def _listed(names: Sequence[str]) -> str:
    quoted = [f"`{name}`" for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def _are_wrong(names: Sequence[str]) -> str:
    return f"{_listed(names)} {'is' if len(names) == 1 else 'are'} wrong."


def which_gradients(variant: Variant, wrong: Sequence[str]) -> str:
    every = [each.name for each in variant.outputs("" if variant.is_backward else GRADIENTS)]
    right = [name for name in every if name not in wrong]
    if len(wrong) <= MOST_LISTED or len(right) > 1:
        return _are_wrong(wrong)
    return f"Every gradient but {_listed(right)} is wrong." if right else "Every gradient is wrong."


def in_own_names(text: str, names: Mapping[str, str]) -> str:
    def own(name: str) -> str:
        operand = name.removeprefix("grad_")
        if name not in names and names.get(operand, operand) != operand:
            return f"`{names[operand]}`'s gradient"
        return f"`{names.get(name, name)}`"

    return re.sub(r"`(\w+)`", lambda found: own(found[1]), text)


def sentence(altered: Altered, trial: Trial) -> str:
    miss, abilities, wrong = altered.miss, trial.subject.abilities, altered.wrong or frozenset()
    outputs = [name for name in trial.variant.named("output") if name in wrong] or sorted(wrong)
    are_gradients = trial.variant.is_backward or trial.variant.operand(outputs[0]).part == GRADIENTS
    cause = miss.cause
    if Tag.OF_THE_RESULT in miss.tags and len(outputs) == 1 and (are_gradients or abilities.outputs[1:]):
        cause = re.sub("[Tt]he result", _listed(outputs), cause)
    elif are_gradients:
        cause = f"{which_gradients(trial.variant, outputs)} {cause}"
    elif miss.after and len(outputs) < len(abilities.outputs):
        cause = f"{_are_wrong(outputs)} {cause}"
    if are_gradients and abilities.autograd and Tag.CUT_FROM_GRAPH in miss.tags:
        cause += " A tensor is cut out of the graph, as by `detach`."
    return in_own_names(cause, trial.subject.names)
