"""What a backward function may take: things from the forward call, upstream gradients and targets."""

import re
from dataclasses import dataclass
from typing import Any

from rnnspec.rehearsing import shapes
from rnnspec.rehearsing.names import likeness, role_of, says
from rnnspec.rehearsing.recipes import WEIGHTS, Array, Path, Plan, Recipe, Slot, Taken, is_array, members

EARLIER = "prev|old|0|init|tm1"


@dataclass(frozen=True, eq=False)
class Source:
    """Something that the forward call took, returned or stored."""

    path: Path
    name: str
    value: Any
    role: str
    """That of an argument's recipe, or "result", or "attribute"."""


@dataclass(frozen=True)
class Aftermath:
    """What a forward call leaves for a backward function."""

    sources: list[Source]
    parameters: list[str]
    """The backward function's."""

    def passed(self, slot: Slot) -> list[Recipe]:
        """The forward call's argument of the same name, unless it returned something under that name too."""
        namesakes = [each for each in self.sources if each.name == slot.name]
        if any(each.role == "result" for each in namesakes):
            return []
        return [Taken("taken", each.path) for each in namesakes if each.path[0] == "arguments"]

    def options(self, slot: Slot, role: str, plan: Plan) -> list[Recipe]:
        is_returned = any(each.name == slot.name and each.role == "result" for each in self.sources)
        has_other_target = any(role_of(name) == "target" for name in self.parameters if name != slot.name)
        if role == "gradient" and not is_returned:
            return self._invented(slot, "gradient", plan)
        targets = self._invented(slot, "target", plan)
        if role == "target" and not (is_returned and has_other_target):
            return targets
        sources = [each for each in self.sources if each.name == slot.name or _goes_by_other_names(each)]
        sources.sort(key=lambda each: -_affinity(slot, role, each, plan))
        taken: list[Recipe] = [Taken("taken", each.path) for each in sources]
        is_recognised = any(likeness(slot.name, each.name) > 0.7 for each in sources)
        if role == "unknown" and slot.position == 0 and not is_recognised:
            return [*targets[:3], *taken, *targets[3:]]
        return [*taken[:6], *targets, *taken[6:]]

    def _invented(self, slot: Slot, role: str, plan: Plan) -> list[Recipe]:
        """Shaped like what its name points at, or like a result, or like the last step of one."""
        subject = re.sub(r"^(dl_?d|diff|delta|grad|d)_?", "", slot.name.lower())
        numbers = [each for each in self.sources if _is_numbers(each.value) and each.role not in WEIGHTS]
        named = [each for each in numbers if role == "gradient" and likeness(subject, each.name.lower()) > 0.7]
        results = [each for each in numbers if each.role == "result" and len(each.path) < 3]
        results.sort(key=lambda each: role_of(each.name) not in ("result", "target"))
        models = sorted([*named, *results], key=lambda each: (each.role != "result", each not in named))
        paths = [each.path for each in models] + [(*each.path, -1) for each in results if isinstance(each.value, list)]
        found: list[Recipe] = [Taken(role, path, "dense") for path in paths]
        if role == "target":
            # With no readout, the state itself is set against the target.
            of_a_state = [*shapes.dense(role, "H", plan, plan.is_sequence)[:1], Array(role, ("H",), listed=True)]
            return [*found[:3], *shapes.targets(plan), *found[3:], *of_a_state]
        for is_sequence in (plan.is_sequence, not plan.is_sequence):
            found += shapes.dense(role, "H", plan, is_sequence)[:3] + shapes.dense(role, "O", plan, is_sequence)
        return found


def _goes_by_other_names(source: Source) -> bool:
    if source.role == "attribute":
        return role_of(source.name) in ("cache", "state", "result")
    return len(source.path) < 3 and source.role != "setting"


def _is_numbers(value: Any) -> bool:
    """An array, or a list or dict of arrays of one shape."""
    inside = [member for _, member in members(value)] or [value]
    return all(map(is_array, inside)) and len({tuple(each.shape) for each in inside}) == 1 and inside[0].shape != ()


def _affinity(slot: Slot, role: str, source: Source, plan: Plan) -> float:
    """How likely it is that the parameter means this source."""
    is_earlier = says(EARLIER, slot.name)
    fits = {
        "cache": source.role == "result" and not is_array(source.value),
        "state": source.role == ("state" if is_earlier else "result"),
    }
    score = likeness(slot.name, source.name) + (slot.name == source.name) + fits.get(role, source.role == role)
    score -= 0.5 * (is_earlier != says(EARLIER, source.name))
    is_used = Taken("taken", source.path) in plan.recipes.values()
    return score - 1.5 * is_used - 0.6 * (source.role == "attribute") - 0.1 * (source.path == ("result",))
