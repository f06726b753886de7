"""Changes a plan, one thing at a time, and goes on from whichever change gets furthest into the code."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

from rnnspec.rehearsing.names import role_of, says, size_for
from rnnspec.rehearsing.options import interleaved
from rnnspec.rehearsing.recipes import (
    FORWARD,
    LETTERS,
    OWNER,
    PREPARATION,
    WEIGHTS,
    Array,
    Container,
    Given,
    Made,
    Plan,
    Recipe,
    Size,
    Slot,
    Taken,
    is_array,
    parts,
)
from rnnspec.rehearsing.trials import Trial

LARGEST_SIZE, LARGEST_UNQUOTED = 10_000, 512
PATIENCE = 50
"""Trials in a row that may get no further."""
HINTS = {
    "ids": r"KeyError \d|indices|scalar index|as an integer",
    "one-hot": r"is not in list|truth value",
    "list": r"truth value|be (a )?list",
    "text": r"KeyError '|unhashable|no attribute .+(split|lower|strip)|not in list|substring|'(in <string>|str)'",
}
"""The errors that call for each kind of data."""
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


def _quoted(trial: Trial) -> set[int]:
    return {int(number) for number in re.findall(r"\b\d{1,6}\b", str(trial.error))}


def _resizings(trial: Trial, fixed: list[int], is_bold: bool) -> Iterator[Move]:
    """To sizes that the code or its owner has, and above all to those that the error quotes."""
    plan = trial.plan
    recipes = {slot: plan.recipes[slot] for slot in trial.values}
    used = trial.letters
    if "G" in used and trial.phase <= 2:
        yield from ((1, plan.resized(gates=gates)) for gates in (4, 3, 2))
    if any(recipe.role == "matrix" for recipe in recipes.values()) and not (fixed or is_bold):
        return
    made = [trial.values[slot] for slot, recipe in recipes.items() if not isinstance(recipe, Array | Container | Taken)]
    known = sizes_in([*fixed, *made[:10], *(each for value in made for each in _held_by(value))])
    quoted = _quoted(trial)
    known = [size for size in known if size <= LARGEST_UNQUOTED or size in quoted]
    for letter in (each for each in "DHOT" if each in used):
        for place, size in enumerate([*known, 1] if letter in "DO" else known):
            is_taken = letter != "O" and size in map(plan.length, used & {"D", "H"})
            cost = (0.5 if size in quoted else 4) + (0 if plan.sizes[letter] in quoted else 3) + place / 10
            if letter != "T" or (size > 2 and (is_bold or not is_taken)):
                yield cost + is_taken + 3 * (letter == "T") + 3 * (size == 1), plan.resized(**{letter: size})
    if {"D", "H"} <= used:
        for place, (inputs, hidden) in enumerate(permutations(known[:5], 2)):
            yield 9 + place / 2, plan.resized(D=inputs, H=hidden)


def _levellings(trial: Trial) -> Iterator[Move]:
    """Inputs and outputs are often of one width: that of a vocabulary, or 1 for a series of numbers."""
    plan = trial.plan
    sizes = [slot for slot, recipe in plan.recipes.items() if isinstance(recipe, Size) and recipe.length in (3, 4, 7)]
    widths = [slot for slot in sizes if size_for(slot.name) in (3, 4, 7)]
    is_hinted = len(LETTERS) in _quoted(trial) or says("out of bounds|same size", str(trial.error))
    for cost, width in ((1.2 if is_hinted else 5, len(LETTERS)), (6, 1)):
        yield cost, plan.using(dict.fromkeys(widths, Size(width))).resized(D=width, O=width)


def _is_called_for(recipe: Recipe, error: Exception | None) -> bool:
    is_text = isinstance(recipe, Given) and isinstance(recipe.value, str | list) and recipe.role != "setting"
    is_list = isinstance(recipe, Array) and recipe.listed and "T" not in recipe.axes
    kind = "text" if is_text else "list" if is_list else getattr(recipe, "fill", None)
    return kind in HINTS and says(HINTS[kind], f"{type(error).__name__} {error}")


def _costs(trial: Trial, slots: list[Slot]) -> dict[Slot, float]:
    """For each slot, how unlikely it is to be the cause of the error."""
    recipes, suspects = trial.plan.recipes, trial.suspects

    def remoteness(slot: Slot) -> tuple[float, bool]:
        place = suspects.index(slot) if slot in suspects else len(suspects)
        return place - 1.5 * _is_unsure(slot, recipes[slot]), slot.root != FORWARD

    costs = {}
    for place, slot in enumerate(sorted(slots, key=remoteness)):
        recipe = recipes[slot]
        # Data with its axes in the wrong order fails far from where it is named.
        cost = 1.5 * min(place, {"input": 1, "target": 3}.get(recipe.role, place))
        has_worked = isinstance(recipe, Made | Container) and isinstance(trial.error, ValueError | RuntimeError)
        is_innocent = slot.root == OWNER and trial.phase > 0
        is_innocent |= recipe.role == "state" and trial.error is not None and slot not in suspects
        costs[slot] = cost + 4 * has_worked + 3 * is_innocent
    if trial.is_unprepared:
        costs[PREPARATION] = 0
    return costs


def _is_unsure(slot: Slot, recipe: Recipe) -> bool:
    return recipe.role in WEIGHTS or role_of(slot.name) is None


def _replacements(trial: Trial, slot: Slot, cost: float, fixed: list[int], is_bold: bool) -> Iterator[Move]:
    plan, present = trial.plan, trial.plan.recipes[slot]
    widths = sorted(_quoted(trial).intersection(fixed))
    recipes = trial.options.usual(slot, plan)
    if is_bold:
        recipes = interleaved(recipes, trial.options.unusual(slot, plan))
    if isinstance(present, Size) and present.role == "setting":
        recipes = [*map(Size, widths), *recipes]
    if isinstance(present, Array | Taken) and present.fill == "dense" and present.role in ("input", "target"):
        recipes.insert(2, replace(present, fill="one-hot"))
    if present.role == "target" and says(HINTS["one-hot"], str(trial.error)):
        recipes += [replace(each, fill="one-hot") for each in recipes[:8] if isinstance(each, Array)]
    others = {each: recipe for each, recipe in plan.recipes.items() if not _is_inside(each, slot)}
    for rank, recipe in enumerate(dict.fromkeys(recipes)):
        changed = replace(plan, recipes={**others, slot: recipe})
        if recipe.role == trial.misfits.get(slot) and _is_unsure(slot, present):
            yield (rank - slot.position) / 10, changed
        else:
            yield (cost + rank / 2) / (10 if _is_called_for(recipe, trial.error) else 1), changed
        if recipe.role == "input" and isinstance(recipe, Array) and "D" in recipe.axes:
            yield from ((cost + rank / 2 + 2, changed.resized(D=width)) for width in widths[:2])


def _is_inside(slot: Slot, outer: Slot) -> bool:
    return slot.parent is not None and (slot.parent == outer or _is_inside(slot.parent, outer))


def _exchanges(trial: Trial, slots: list[Slot]) -> Iterator[Move]:
    """The state may come before the input."""
    plan = trial.plan
    pair = [slot for slot in slots if slot.parent == FORWARD and plan.recipes[slot].role in ("input", "state")][:2]
    if len(pair) == 2 and trial.options.example is None and None in (role_of(slot.name) for slot in pair):
        exchanged = plan.using({pair[0]: plan.recipes[pair[1]], pair[1]: plan.recipes[pair[0]]})
        yield 0.5, exchanged
        yield 2, exchanged.resized(D=plan.sizes["H"], H=plan.sizes["D"])


def _pairings(trial: Trial, slots: list[Slot]) -> Iterator[Move]:
    """Inputs that are ids mostly come with targets that are, and the code may check that they are as many."""
    recipes = trial.plan.recipes
    data = {slot: recipes[slot].role for slot in slots if slot.parent == FORWARD and isinstance(recipes[slot], Array)}
    ids = {slot: Array(role, ("T",), "ids", listed=True) for slot, role in data.items() if role in ("input", "target")}
    if len(ids) == 2 and trial.plan.is_sequence and says(HINTS["ids"], str(trial.error)):
        yield 0, trial.plan.using(ids)


def _identity(plan: Plan) -> Any:
    return tuple(plan.sizes.values()), frozenset(plan.recipes.items())


@dataclass(frozen=True)
class Search:
    attempt: Callable[[Plan], Trial]
    roots: tuple[Slot, ...]
    """Only their slots are changed."""
    fixed: list[int]
    """Sizes that the code may depend on."""
    is_bold: bool = False
    """Also tries what goes against the names."""

    def climb(self, start: Plan) -> Iterator[Trial]:
        """Every trial that it makes."""
        trial = self.attempt(start)
        yield trial
        tried = {_identity(trial.plan)}
        trail = [(trial, self._changes(trial))]
        furthest, patience = trial.progress, PATIENCE
        while trail and patience > 0:
            parent, changes = trail[-1]
            plan = next(changes, None)
            if plan is None:
                trail.pop()
            elif _identity(plan) not in tried:
                tried.add(_identity(plan))
                trial = self.attempt(plan)
                yield trial
                patience -= trial.cost
                # A preparation that is needed may take some search of its own.
                is_preparing = parent.is_unprepared and OWNER in trial.values and trial.phase == 0
                if trial.progress > parent.progress or is_preparing:
                    trail.append((trial, self._changes(trial)))
                if trial.progress > furthest:
                    furthest, patience = trial.progress, PATIENCE

    def _changes(self, trial: Trial) -> Iterator[Plan]:
        if isinstance(trial.error, NameError | ImportError) and not isinstance(trial.error, UnboundLocalError):
            return
        slots = [slot for slot in trial.plan.recipes if slot.root in self.roots]
        moves = [*_exchanges(trial, slots), *_pairings(trial, slots)]
        for slot, cost in _costs(trial, slots).items():
            moves += _replacements(trial, slot, cost, self.fixed, self.is_bold)
        moves += _resizings(trial, self.fixed, self.is_bold)
        if FORWARD in self.roots:
            moves += _levellings(trial)
        yield from (plan for _, plan in sorted(moves, key=lambda move: move[0]))
