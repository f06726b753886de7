"""Changes a plan, one thing at a time, and goes on from whichever change gets furthest into the code."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

from rnnspec.rehearsing.names import role_of
from rnnspec.rehearsing.recipes import FORWARD, Array, Plan, Slot, is_array, parts
from rnnspec.rehearsing.trials import Trial

LARGEST_SIZE = 10_000
Move = tuple[float, Plan]
"""A changed plan. Those with the lowest cost are tried first."""


def sizes_in(values: Iterable[Any]) -> list[int]:
    """Whole numbers, and the lengths of arrays."""
    found: list[int] = []
    for _, part in parts(list(values), depth=2):
        if type(part) is int:
            found.append(part)
        elif is_array(part):
            found.extend(part.shape)
            if len(part.shape) == 2:
                # One matrix may take the state and the input, joined.
                found.append(abs(part.shape[0] - part.shape[1]))
    return [size for size in dict.fromkeys(found) if isinstance(size, int) and 1 < size <= LARGEST_SIZE]


def _held_by(value: Any) -> list[Any]:
    if hasattr(type(value), "state_dict"):
        return [*vars(value).values(), *value.state_dict().values()]
    return list(getattr(value, "__dict__", {}).values())


def _resizings(trial: Trial, fixed: list[int]) -> Iterator[Move]:
    plan = trial.plan
    invented = [recipe for slot in trial.values if isinstance(recipe := plan.recipes[slot], Array)]
    made = [value for slot, value in trial.values.items() if not isinstance(plan.recipes[slot], Array)]
    known = sizes_in([*fixed, *made[:10], *(each for value in made for each in _held_by(value))])
    quoted = {int(number) for number in re.findall(r"\b\d+\b", str(trial.error))}
    used = {axis for recipe in invented for axis in recipe.axes}
    if trial.options.example is not None:
        used = {"D", "H", "O"}
    for letter in (each for each in "DHOT" if each in used):
        for place, size in enumerate([*known, 1] if letter in "DO" else known):
            is_taken = letter != "O" and size in map(plan.length, used & {"D", "H"})
            cost = (0.5 if size in quoted else 4) + (0 if plan.sizes[letter] in quoted else 3) + place / 10
            if letter != "T" or size > 2:
                yield cost + 2 * is_taken + 3 * (letter == "T") + 3 * (size == 1), plan.resized(**{letter: size})
    if {"D", "H"} <= used:
        for place, (inputs, hidden) in enumerate(permutations(known[:5], 2)):
            yield 9 + place / 2, plan.resized(D=inputs, H=hidden)
    if "G" in used:
        for gates in (4, 3, 2):
            yield 2.5, plan.resized(gates=gates)


def _replacements(trial: Trial, slots: list[Slot]) -> Iterator[Move]:
    plan, suspects = trial.plan, trial.suspects

    def suspicion(slot: Slot) -> tuple[float, bool]:
        place = suspects.index(slot) if slot in suspects else len(suspects)
        is_weight = plan.recipes[slot].role == "weight"
        return place - 1.5 * is_weight, slot.root != FORWARD

    for place, slot in enumerate(sorted(slots, key=suspicion)):
        present = plan.recipes[slot]
        is_named = role_of(slot.name) is not None
        others = {each: recipe for each, recipe in plan.recipes.items() if not _is_inside(each, slot)}
        for rank, recipe in enumerate(dict.fromkeys(trial.options.of(slot, plan))):
            doubt = 4 * (is_named and recipe.role != present.role) + 4 * (slot.root.name == "<owner>")
            if recipe != present:
                yield 1.5 * place + rank / 2 + doubt, replace(plan, recipes={**others, slot: recipe})


def _is_inside(slot: Slot, outer: Slot) -> bool:
    return slot.parent is not None and (slot.parent == outer or _is_inside(slot.parent, outer))


def _exchanges(trial: Trial, slots: list[Slot]) -> Iterator[Move]:
    """The state may come before the input."""
    plan = trial.plan
    pair = [slot for slot in slots if slot.parent == FORWARD and plan.recipes[slot].role in ("input", "state")][:2]
    if len(pair) == 2 and trial.options.example is None and None in (role_of(slot.name) for slot in pair):
        exchanged = plan.using({pair[0]: plan.recipes[pair[1]], pair[1]: plan.recipes[pair[0]]})
        yield 0, exchanged
        yield 2, exchanged.resized(D=plan.sizes["H"], H=plan.sizes["D"])


def _changes(trial: Trial, roots: tuple[Slot, ...], fixed: list[int]) -> Iterator[Plan]:
    slots = [slot for slot in trial.plan.recipes if slot.root in roots]
    moves = [*_replacements(trial, slots), *_resizings(trial, fixed), *_exchanges(trial, slots)]
    return (plan for _, plan in sorted(moves, key=lambda move: move[0]))


def _identity(plan: Plan) -> Any:
    return tuple(plan.sizes.values()), frozenset(plan.recipes.items())


def climb(
    start: Plan, attempt: Callable[[Plan], Trial], roots: tuple[Slot, ...], fixed: list[int], patience: int
) -> Iterator[Trial]:
    """Every trial that it makes, until `patience` of them in a row have got no further. Slots of `roots` change."""
    trial = attempt(start)
    yield trial
    tried = {_identity(trial.plan)}
    trail = [(trial.progress, _changes(trial, roots, fixed))]
    furthest, left = trial.progress, patience
    while trail and left > 0:
        progress, changes = trail[-1]
        plan = next(changes, None)
        if plan is None:
            trail.pop()
        elif _identity(plan) not in tried:
            tried.add(_identity(plan))
            trial = attempt(plan)
            yield trial
            left -= 1 + trial.lines // 2000
            if trial.progress > progress:
                trail.append((trial.progress, _changes(trial, roots, fixed)))
            if trial.progress > furthest:
                furthest, left = trial.progress, patience
