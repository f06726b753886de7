"""The recipes that are worth trying for a slot, likeliest first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any

import numpy as np

from rnnspec.rehearsing import shapes
from rnnspec.rehearsing.backward import Aftermath
from rnnspec.rehearsing.names import BUILDING, COUNT, DATASET, TEXT, likeness, role_of, says, size_for, trains_alone
from rnnspec.rehearsing.recipes import (
    BACKWARD,
    FORWARD,
    LETTERS,
    LOSS,
    OWNER,
    PREPARATION,
    Array,
    Container,
    Given,
    Made,
    Omitted,
    Plan,
    Recipe,
    Size,
    Slot,
    is_array,
    is_own_class,
    parts,
)


class Numbering(dict[str, int]):
    """Also knows any word that the code has of its own, such as one that ends a text."""

    def __missing__(self, word: str) -> int:
        if not isinstance(word, str):
            raise KeyError(word)
        return len(self) - 1


def _settings(*values: Any) -> list[Recipe]:
    return [Given("setting", value) for value in values]


NOTHING = _settings(None)
SETTINGS: dict[str, list[Recipe]] = {
    "rate": _settings(0.1),
    "dropout": _settings(0.0),
    "temperature": _settings(1.0),
    "generator": _settings(np.random.default_rng(0), 0),
    "shape": [Container("setting", tuple, ("batch_size", "seq_len", "input_size")[at:]) for at in (1, 0, 2)],
    "optimiser": _settings(SimpleNamespace(zero_grad=lambda: None, step=lambda: None), None),
    "criterion": _settings(lambda outputs, targets: (outputs * outputs).sum()),
    "count": [Size("T"), Size(len(LETTERS)), Size("H")],
    "epochs": [Size(1)],
    "layers": [Size("L"), Size(1)],
    "widths": [
        Container("setting", list, ("input_size", "hidden_size", "output_size")),
        Container("setting", list, ("input_size", "hidden_size")),
        Container("setting", list, ("hidden", "hidden2")),
        Size("L"),
        Size("H"),
        Size(1),
    ],
    "batch": [Size("B")],
    "length": [Size("T")],
    "config": [Container("setting")],
    "activation": _settings("tanh", np.tanh),
    "index": [Size(0, "index"), Size(1, "index")],
    "flag": _settings(False, True),
    "device": _settings("cpu"),
    "path": NOTHING,
    "vocabulary": _settings(Numbering(zip(LETTERS, range(7))), dict(enumerate(LETTERS)), LETTERS * 9, list(LETTERS)),
}
OVERRIDDEN = {"dropout", "epochs", "batch", "length", "size", "shape", "count"}
"""Defaults that may be large, or make a call random."""
CLASSES = {"activation": "^tanh", "optimiser": "sgd|descent|optim|adam", "criterion": "loss|mse|entropy"}
"""What the file's own class for a role may be called."""
SHORT_TEXT, LONGER_TEXT = (0, 1, 2, 0, 1, 3), (0, 1, 2, 0, 1, 3, 2, 1)
"""The numbers of their words. A text to train on must be a little longer than one sequence."""
UNNAMED_SIZES = (3, 5, 4, 7, 9)


def interleaved(*lists: Sequence[Recipe]) -> list[Recipe]:
    return [recipe for row in zip_longest(*lists) for recipe in row if recipe]


@lru_cache
def _texts_of(words: tuple[str, ...], role: str, is_sequence: bool) -> list[Recipe]:
    """The very same recipes each time, so that the search knows which it has tried."""
    texts = [list(words), "".join(words), " ".join(words)] if is_sequence else words[:1]
    return [Given(role, text) for text in texts]


def _in_a_set(arrays: list[Array], slot: Slot) -> list[Array]:
    """A training loop is first given a set of one example, so that it makes one update."""
    if not trains_alone(slot.siblings):
        return arrays
    sets = [replace(each, axes=(1, *each.axes), listed=False) for each in arrays]
    return [each for pair in zip(sets, arrays) for each in pair]


def _suits(annotation: str, recipe: Recipe) -> bool:
    if isinstance(recipe, Array):
        return recipe.fill == "ids" and says(r"\[int\]|long", annotation)
    if isinstance(recipe, Size):
        return annotation == "int"
    return isinstance(recipe, Given) and type(recipe.value).__name__ == annotation


@dataclass
class Options:
    owner: Recipe
    methods: Mapping[str, Callable[..., Any]]
    symbols: Mapping[str, Any]
    example: tuple[Any, ...] | None
    words: list[str]
    """Keys of a table in which the code may look its inputs up."""
    aftermath: Aftermath | None = None

    def usual(self, slot: Slot, plan: Plan) -> list[Recipe]:
        if slot == OWNER:
            return [self.owner]
        if slot == PREPARATION:
            makers = [name for pattern in (BUILDING, "^(fit|train)$") for name in self.methods if says(pattern, name)]
            return [Omitted(), *(Made("setting", name) for name in makers)]
        role = _role(slot, plan)
        if self.example is not None and slot.parent == FORWARD:
            return [_given(role, self.example[slot.position]) if slot.position < len(self.example) else Omitted()]
        found = [*self._instances(role, slot), *self._named(role, slot, plan)]
        if slot.name in self.symbols:
            found += _settings(self.symbols[slot.name])
        if slot.default is None:
            if role_of(slot.name) is None:
                found = [*found[:1], *interleaved(found[1:], self._any(slot, plan))]
            return sorted(found or NOTHING, key=lambda recipe: not _suits(slot.annotation, recipe))
        is_data = slot.parent == FORWARD and role in ("input", "start", "state", "target")
        is_upstream = slot.parent in (LOSS, BACKWARD) and slot.position == 0
        is_wanted = (is_data or is_upstream) if slot.default == "NoneType" else is_data and slot.default == "str"
        is_wanted |= role in OVERRIDDEN and slot.default != "bool"
        return [*found[:1], Omitted(), *found[1:]] if is_wanted else [Omitted(), *found]

    def unusual(self, slot: Slot, plan: Plan) -> list[Recipe]:
        """For when its name misleads."""
        is_fixed = slot.parent is None or slot.default or (self.example is not None and slot.parent == FORWARD)
        if is_fixed or slot.parent in (LOSS, BACKWARD) or role_of(slot.name) == "path":
            return []
        return [*self._any(slot, plan), Size("H"), Size("T"), *NOTHING]

    def _any(self, slot: Slot, plan: Plan) -> list[Recipe]:
        if slot.parent in (LOSS, BACKWARD):
            return [] if self.aftermath and self.aftermath.passed(slot) else SETTINGS["rate"]
        roles = ["matrix", "bias", "container"]
        if slot.parent == FORWARD:
            roles += ["state", "target", "input"]
        elif not isinstance(plan.recipes.get(slot.parent or OWNER), Container):
            roles = ["rate", "config", "size", "vocabulary", *roles, "activation"]
        return interleaved(*(self._named(role, slot, plan)[:6] for role in roles))

    def _named(self, role: str, slot: Slot, plan: Plan) -> list[Recipe]:
        if self.aftermath and slot.parent in (LOSS, BACKWARD):
            if passed := self.aftermath.passed(slot):
                return passed
            if role not in (*SETTINGS, "size"):
                return [*self.aftermath.options(slot, role, plan), *self._texts("target", plan.is_sequence)]
        match role:
            case "input":
                return self._inputs(slot, plan)
            case "start":
                return self._starts(slot, plan)
            case "target":
                return [*_in_a_set(shapes.targets(plan), slot), *self._texts(role, plan.is_sequence)]
            case "examples":
                return [Container("input", list, ("example",)), *self._inputs(slot, plan)]
            case "example":
                return [Container("input", tuple, ("x", "y"))]
            case "vocabulary" if says("^i", slot.name):
                return SETTINGS[role][1:]
            case "state":
                return self._states(slot, plan)
            case "matrix":
                return [*shapes.matrices(slot.name, plan), Container("container")]
            case "bias":
                return [*shapes.biases(slot.name, plan), Container("container")]
            case "container":
                return self._containers(slot)
            case "size":
                first = size_for(slot.name) or UNNAMED_SIZES[slot.position % len(UNNAMED_SIZES)]
                return [Size(first), *map(Size, "DHJO1"), Container("setting", list, ("hidden", "hidden2"))]
        return list(SETTINGS.get(role, []))

    def _inputs(self, slot: Slot, plan: Plan) -> list[Recipe]:
        arrays = _in_a_set(shapes.data("input", "D", plan, plan.is_sequence), slot)
        if slot.parent != FORWARD:
            return [arrays[0], *SETTINGS["vocabulary"][2:3], *arrays[1:]]
        texts = self._texts("input", plan.is_sequence, LONGER_TEXT if trains_alone(slot.siblings) else SHORT_TEXT)
        return [*texts, *arrays] if says("text|corpus|string", slot.name) else [*arrays, *texts]

    def _texts(self, role: str, is_sequence: bool, numbers: tuple[int, ...] = SHORT_TEXT) -> list[Recipe]:
        return _texts_of(tuple(self.words[at % len(self.words)] for at in numbers), role, is_sequence)

    def _starts(self, slot: Slot, plan: Plan) -> list[Recipe]:
        """What a sampler begins with: one id, some text, one vector or a sequence."""
        ids: list[Recipe] = [Array("input", (), "ids")]
        texts = [*reversed(self._texts("input", True)), *self._texts("input", False)]
        arrays = [shapes.data("input", "D", plan, is_sequence) for is_sequence in (False, True)]
        return [*(texts + ids if says(TEXT, slot.name) else ids + texts), *interleaved(*arrays)]

    def _instances(self, role: str, slot: Slot) -> list[Recipe]:
        """Of the file's classes that its annotation, its name or its role points at."""
        if slot.parent != OWNER and (slot.parent is None or slot.parent.parent or role in ("input", "target")):
            return []
        if slot.parent in (LOSS, BACKWARD) and role not in CLASSES:
            return []
        own = self.owner.maker if isinstance(self.owner, Made) else None
        classes = {name: each for name, each in self.symbols.items() if is_own_class(each) and each is not own}
        pattern = CLASSES.get(role) or f"{slot.name.replace('_', '')}$"
        names = [name for name in classes if name == slot.annotation or (len(slot.name) > 3 and says(pattern, name))]
        return [Made("container" if role == "container" else "setting", classes[name]) for name in names[:2]]

    def _states(self, slot: Slot, plan: Plan) -> list[Recipe]:
        plain, *stacked = shapes.states(plan)
        pair = Container("state", tuple, ("h", "c"))
        if slot.parent != FORWARD:
            return [plain, *stacked, *([pair] if slot.parent and slot.parent.parent == FORWARD else [])]
        likeliest: list[Recipe] = [plain, Container("state")]
        if says("state|tuple|hc|carry", slot.name):
            likeliest.reverse()
        makers = [Made("state", name) for name in self.methods if says("(init|zero|begin).*(hid|state|_h)", name)]
        return [*likeliest, *makers, pair, Container("state", list, ("h1", "h2", "h3")), *stacked]

    def _containers(self, slot: Slot) -> list[Recipe]:
        """What a function of the file's makes, members that are invented, or an instance of one of its classes."""
        if slot.parent and slot.parent.parent:
            return [Container("container")]
        own = self.owner.maker if isinstance(self.owner, Made) else None
        names = [name for name, each in self.symbols.items() if callable(each) and each is not own]
        names.sort(key=lambda name: -likeness(name.lower(), slot.name.lower()))
        makers = [
            name for name in names if says(r"init|(get|make|create|build|new|random).*(param|weight|model)", name)
        ]
        makers = [name for name in makers if not says("state|hidden|adam|grad|orthog|xavier", name)]
        classes = [name for name in names if isinstance(self.symbols[name], type)]
        made, built = ([Made("container", self.symbols[name]) for name in each[:3]] for each in (makers, classes))
        if says("model|net|cell|rnn|lstm|gru", slot.name):
            return [*made, *built, Container("container")]
        return [*made, Container("container"), *built]


def _given(role: str, value: Any) -> Given:
    """The arrays of a state are alike, so a collection of unlike ones holds weights, wherever it stands."""
    are_unlike = len({tuple(part.shape) for _, part in parts(value, 2) if is_array(part)}) > 1
    return Given("container" if role == "state" and are_unlike else role, value)


def _role(slot: Slot, plan: Plan) -> str:
    """What its name suggests, or else its place."""
    role = role_of(slot.name)
    if slot.name == "batch" and (slot.position > 0 or "x" in slot.siblings):
        return "batch"
    if slot.parent == FORWARD and says(COUNT, slot.name):
        return "count"
    if slot.parent in (FORWARD, PREPARATION) and role not in ("size", "config") and says(DATASET, slot.name):
        return "examples"
    if slot.name == "example" and slot.parent and slot.parent.parent:
        return "example"
    if slot.parent in (LOSS, BACKWARD):
        return role or "unknown"
    siblings = [recipe.role for each, recipe in plan.recipes.items() if each.parent == slot.parent]
    is_a_member = slot.parent is not None and isinstance(plan.recipes.get(slot.parent), Container)
    if slot.name == "b" and (is_a_member or "matrix" in siblings[: slot.position]):
        return "bias"
    if slot.parent == FORWARD:
        follows_a_model = siblings[: slot.position] == ["container"] and "input" not in map(role_of, slot.siblings)
        by_place = "input" if follows_a_model else ("input", "state", "state", "matrix")[min(slot.position, 3)]
        return by_place if role in (None, "gradient", "result", "cache") else role or by_place
    holder = plan.recipes[slot.parent or OWNER]
    if isinstance(holder, Container) and holder.role == "state":
        return "state"
    if isinstance(holder, Container) and holder.role == "container":
        return role if role and role in ("bias", "size", *SETTINGS) else "matrix"
    # The arguments of a constructor, and the members of a configuration, are mostly sizes.
    is_data = role in ("input", "target") and says(r"^[xy]s?(_t)?$|data|text|train|s$", slot.name)
    if role and (is_data or role in ("matrix", "bias", "container", "size", *SETTINGS)):
        return role
    is_optional = slot.default is not None
    return "unknown" if is_optional and not (slot.default == "int" and size_for(slot.name)) else "size"
