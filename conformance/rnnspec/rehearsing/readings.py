"""What a call that ran shows: whether it was meant, which results are states, and what a backward call may take."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import islice, product
from typing import Any

from rnnspec.rehearsing.backward import Source
from rnnspec.rehearsing.names import likeness, role_of
from rnnspec.rehearsing.recipes import (
    FORWARD,
    Array,
    Container,
    Omitted,
    Path,
    Plan,
    Recipe,
    Slot,
    Taken,
    members,
    outline,
    parts,
)
from rnnspec.rehearsing.trials import Trial


class Flaw(IntEnum):
    """Why a call that ran may not be what the code was written for. The worst is last."""

    NONE = 0
    NARROW = 1
    """A width of 1 broadcasts with anything."""
    NO_BACKWARD = 2
    STEP_THAT_LOOPS = 3
    SEQUENCE_WITHOUT_LOOP = 4
    STATE_NOT_RETURNED = 5
    NO_INPUT = 6
    ACCIDENT = 7


def flaw_of(trial: Trial, loops_over_time: bool) -> Flaw:
    plan = trial.plan
    given = [plan.recipes[slot] for slot in trial.values if slot.parent == FORWARD]
    if any(recipe.role != "setting" for recipe in given) and not any(recipe.role == "input" for recipe in given):
        return Flaw.NO_INPUT
    if plan.is_sequence and not loops_over_time:
        return Flaw.SEQUENCE_WITHOUT_LOOP
    if not plan.is_sequence and (_states(trial) or trial.owner is None) and not feedings(trial):
        return Flaw.STATE_NOT_RETURNED
    if not plan.is_sequence and trial.turns > 2:
        return Flaw.STEP_THAT_LOOPS
    dense = [recipe for recipe in given if isinstance(recipe, Array) and recipe.fill == "dense"]
    widths = [[plan.length(axis) for axis in recipe.axes if axis not in ("B", "T")] for recipe in dense]
    return Flaw.NARROW if any(max(each, default=1) == 1 for each in widths) else Flaw.NONE


def _states(trial: Trial) -> list[Slot]:
    recipes = {slot: trial.plan.recipes[slot] for slot in trial.values if slot.root == FORWARD}
    return [slot for slot, recipe in recipes.items() if recipe.role == "state" and not isinstance(recipe, Container)]


def _name_for(trial: Trial, path: Path, value: Any) -> str:
    """What the code calls a value."""
    if isinstance(path[-1], str) and len(path) > 1:
        return path[-1]
    return next((name for name, each in trial.variables.items() if each is value), "")


def feedings(trial: Trial) -> list[dict[Slot, Path]]:
    """The ways in which a step's results may be the next step's states, likeliest first."""
    states = _states(trial)
    if trial.plan.is_sequence or not states:
        return []
    seen = {id(value) for value in trial.values.values()}
    new = []
    everything = [each for key in ("result", "attributes") for each in parts(trial.earlier[key], 3, (key,))]
    for path, value in sorted(everything, key=lambda each: (each[0][0] != "result", len(each[0]))):
        if id(value) not in seen:
            seen.add(id(value))
            new.append((path, _name_for(trial, path, value), outline(value)))
    choices = []
    for slot in states:
        fitting = [(path, name) for path, name, shape in new if shape == outline(trial.values[slot])]
        returned = [each for each in fitting if each[0][0] == "result"]
        unnested = [each for each in returned if len(each[0]) <= 2]
        fitting = unnested if len(unnested) >= len(states) else returned or fitting
        scored = [(path, max(likeness(slot.name, name), 0.65)) for path, name in fitting]
        choices.append(sorted(scored, key=lambda each: -each[1])[: len(states) + 1])
    distinct = [way for way in map(dict, islice(product(*choices), 5000)) if len(way) == len(states)]
    distinct.sort(key=lambda way: -round(sum(way.values()), 6))
    if distinct and min(distinct[0].values()) > 0.7:
        # The names tell which results are states, and at most their order is in doubt.
        distinct = [way for way in distinct if way.keys() == distinct[0].keys()]
    return [dict(zip(states, way)) for way in distinct[:3]]


def sources(trial: Trial) -> list[Source]:
    result = trial.earlier["result"]
    is_several = isinstance(result, tuple | dict) or (isinstance(result, list) and len(result) < 5)
    returned = list(parts(result, int(is_several), ("result",)))
    records = [(path, value) for path, value in returned[1:] if isinstance(value, tuple | dict)]
    nested = [((*path, key), member) for path, record in records for key, member in members(record)[:40]]
    ordered = [*returned[1:], returned[0], *nested]
    found = [Source(path, _name_for(trial, path, value), value, "result") for path, value in ordered]
    for slot, value in trial.values.items():
        recipe = trial.plan.recipes[slot]
        if slot.parent == FORWARD and not isinstance(recipe, Omitted):
            found.append(Source(("arguments", slot.name), slot.name, value, recipe.role))
    stored = trial.earlier["attributes"].items()
    found += [Source(("attributes", name), name, value, "attribute") for name, value in stored]
    stacks = [(name, value) for name, value in stored if role_of(name) == "cache" and isinstance(value, list) and value]
    return found + [Source(("attributes", name, -1), name, value[-1], "attribute") for name, value in stacks]


def other_readings(plan: Plan, forward: Trial) -> Iterator[Plan]:
    """Plans that run as well, and that only the arithmetic can tell from this one."""
    one_hot: dict[Slot, Recipe] = {
        slot: replace(recipe, fill="one-hot")
        for slot, recipe in plan.recipes.items()
        if isinstance(recipe, Array | Taken) and recipe.role == "target" and recipe.fill == "dense"
    }
    if one_hot:
        yield plan.using(one_hot)
    names = {each.path: each.name for each in sources(forward)}
    taken = {slot: recipe for slot, recipe in plan.recipes.items() if isinstance(recipe, Taken) and not recipe.fill}
    unsure = [slot for slot, recipe in taken.items() if likeness(slot.name, names.get(recipe.path, "")) <= 0.8]
    for at, one in enumerate(unsure):
        for other in unsure[:at]:
            yield plan.using({one: plan.recipes[other], other: plan.recipes[one]})
