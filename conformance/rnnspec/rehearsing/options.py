"""The recipes that are worth trying for a slot, likeliest first."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rnnspec.rehearsing.names import likeness, role_of, says, size_for
from rnnspec.rehearsing.recipes import (
    BACKWARD,
    FORWARD,
    OWNER,
    PREPARATION,
    Array,
    Container,
    Given,
    Made,
    Omitted,
    Path,
    Plan,
    Recipe,
    Size,
    Slot,
    Taken,
    is_array,
    members,
)

LETTERS = "abcdefg"
SETTINGS: dict[str, list[Recipe]] = {
    "rate": [Given("setting", 0.1)],
    "dropout": [Given("setting", 0.0)],
    "epochs": [Size(1)],
    "layers": [Size("L"), Size(1)],
    "batch": [Size("B")],
    "length": [Size("T")],
    "config": [Container("setting")],
    "activation": [Given("setting", "tanh"), Given("setting", np.tanh)],
    "index": [Size(0, "index"), Size(1, "index")],
    "flag": [Given("setting", False), Given("setting", True)],
    "device": [Given("setting", "cpu")],
}
VOCABULARIES = [{letter: at for at, letter in enumerate(LETTERS)}, dict(enumerate(LETTERS)), list(LETTERS), LETTERS]
OVERRIDDEN = {"dropout", "epochs", "batch", "length", "size"}
"""Defaults that may be large, or make a call random."""


@dataclass(frozen=True)
class Source:
    """Something that the forward call took, returned or stored."""

    path: Path
    name: str
    value: Any
    role: str


@dataclass
class Options:
    owner: Recipe
    methods: Mapping[str, Callable[..., Any]]
    symbols: Mapping[str, Any]
    example: tuple[Any, ...] | None
    words: list[str]
    """Keys of a table in which the code may look its inputs up."""
    sources: list[Source] = field(default_factory=list)
    backward_names: list[str] = field(default_factory=list)

    def of(self, slot: Slot, plan: Plan) -> list[Recipe]:
        if slot == OWNER:
            return [self.owner]
        if slot == PREPARATION:
            return [
                Omitted(),
                *(Made("setting", name) for name in self.methods if says("^_?(reset|init|zero|clear)", name)),
            ]
        role = self._role(slot, plan)
        if self.example is not None and slot.parent == FORWARD:
            is_given = slot.position < len(self.example)
            return [Given(role, self.example[slot.position]) if is_given else Omitted()]
        found = self._from_forward(slot, role, plan) if slot.parent == BACKWARD else self._for_role(role, slot, plan)
        if slot.name in self.symbols:
            found.append(Given("setting", self.symbols[slot.name]))
        if slot.default is None:
            return [*found, *self._others(slot, plan)] or [Given("setting", None)]
        is_wanted = role in OVERRIDDEN and slot.default != "bool"
        is_wanted |= slot.parent == FORWARD and role in ("input", "state", "target") and slot.default == "NoneType"
        is_wanted |= slot.parent == BACKWARD and slot.position == 0 and slot.default == "NoneType"
        return [*found[:1], Omitted(), *found[1:]] if is_wanted else [Omitted(), *found]

    def _role(self, slot: Slot, plan: Plan) -> str:
        role = role_of(slot.name)
        assert slot.parent
        holder = plan.recipes.get(slot.parent)
        if isinstance(holder, Container) and holder.role != "setting":
            if holder.role == "state":
                return "state"
            return role if role in ("bias", "size", *SETTINGS) else "matrix"
        if holder is not None:
            # The arguments of a constructor, or the like, are mostly sizes.
            is_data = role in ("input", "target") and says(r"^[xy]s?$|data|train|text|_to_|2|s$", slot.name)
            is_size = role in (None, "gradient", "state", "result", "input", "target") and not is_data
            is_size |= role in ("matrix", "bias") and slot.name in "VB"
            if slot.default is not None and is_size:
                return "size" if slot.default == "int" and size_for(slot.name) else "unknown"
            return "size" if is_size else role or "size"
        if slot.name == "batch" and slot.position > 0:
            return "batch"
        if slot.parent == BACKWARD:
            return role or "unknown"
        if role in (None, "gradient", "result", "cache") or (slot.position == 0 and slot.name in ("a", "s", "u", "v")):
            return ("input", "state", "state", "matrix")[min(slot.position, 3)]
        return role or "unknown"

    def _for_role(self, role: str, slot: Slot, plan: Plan) -> list[Recipe]:
        match role:
            case "input":
                words = [self.words[at % len(self.words)] for at in (0, 1, 2, 0, 1, 3)]
                texts = ["".join(words), words, " ".join(words)] if plan.is_sequence else words[:1]
                return [*_data(role, "D", plan, plan.is_sequence), *(Given(role, text) for text in texts)]
            case "target" | "gradient":
                return [*_data(role, "O", plan, plan.is_sequence), *_data(role, "O", plan, not plan.is_sequence)]
            case "state":
                return self._states(slot, plan)
            case "matrix":
                return _matrices(slot.name, plan)
            case "bias":
                return _biases(slot.name, plan)
            case "container":
                return [*self._makers(slot), Container("weight")]
            case "size":
                usual = (3, 5, 4, 7, 9)
                first = size_for(slot.name) or usual[slot.position % len(usual)]
                return [Size(first), *map(Size, "DHJO1"), Container("setting", list, ("hidden", "hidden2"))]
        return list(SETTINGS.get(role, []))

    def _others(self, slot: Slot, plan: Plan) -> list[Recipe]:
        """For when its name misleads."""
        if slot.parent == BACKWARD:
            return [] if role_of(slot.name) else [*SETTINGS["rate"], Size("T"), Size(0)]
        if slot.parent and isinstance(plan.recipes.get(slot.parent), Made):
            found = [
                *SETTINGS["rate"],
                *self._for_role("size", slot, plan)[:1],
                Container("setting"),
                *self._makers(slot),
            ]
            found += [Given("setting", each) for each in (*VOCABULARIES, None)]
            return [*found, *_matrices(slot.name, plan)[:3], *_biases(slot.name, plan)[:1], *SETTINGS["activation"]]
        roles = ("bias", "matrix", "state", "container", "input", "target")
        ranked = [list(enumerate(self._for_role(role, slot, plan)[:6])) for role in roles]
        interleaved = sorted((each for options in ranked for each in options), key=lambda each: each[0])
        return [*(recipe for _, recipe in interleaved), Size("H"), Size("T"), Given("setting", None)]

    def _states(self, slot: Slot, plan: Plan) -> list[Recipe]:
        vector = plan.vector.replace("n", "H")
        arrays: list[Recipe] = [Array("state", tuple(axes)) for axes in (vector, f"L{vector}", f"1{vector}", "H")]
        makers = [Made("state", name) for name in self.methods if says("(init|zero|begin).*(hid|state|_h)", name)]
        if slot.parent != FORWARD:
            return [*arrays, Container("state", tuple, ("h", "c"))][
                : 5 if slot.parent and slot.parent.parent == FORWARD else 4
            ]
        containers: list[Recipe] = [
            Container("state"),
            Container("state", tuple, ("h", "c")),
            Container("state", list, ("h1", "h2")),
        ]
        likeliest = (
            [containers[0], arrays[0]] if says("state|tuple|hc|carry", slot.name) else [arrays[0], containers[0]]
        )
        return [*likeliest, *makers, *containers[1:], *arrays[1:], Given("setting", None)]

    def _makers(self, slot: Slot) -> list[Recipe]:
        """The file's functions that seem to make weights, and its classes."""
        if slot.parent and slot.parent.parent:
            return []
        own = self.owner.maker if isinstance(self.owner, Made) else None
        usable = {name: each for name, each in self.symbols.items() if callable(each) and each is not own}
        functions = [
            name for name in usable if says(r"init|(get|make|create|build|new|random).*(param|weight|model)", name)
        ]
        functions = [name for name in functions if not says("state|hidden|adam|grad", name)]
        classes = [name for name, each in usable.items() if isinstance(each, type)]
        ordered = sorted([*functions, *classes], key=lambda name: -likeness(name.lower(), slot.name.lower()))
        return [Made("weight", usable[name]) for name in ordered[:4]]

    def _from_forward(self, slot: Slot, role: str, plan: Plan) -> list[Recipe]:
        results = [each for each in self.sources if each.role == "result" and len(each.path) < 3]
        results = [each for each in results if _is_numbers(each.value)]
        results.sort(key=lambda each: likeness(slot.name.removeprefix("d"), each.name) < 0.6)
        kind = "gradient" if role == "gradient" else "target"
        invented: list[Recipe] = [Taken(kind, each.path, "dense") for each in results]
        invented += [Taken(kind, (*each.path, -1), "dense") for each in results if isinstance(each.value, list)]
        invented += [
            *self._for_role(kind, slot, plan),
            *_data(kind, "H", plan, False)[:1],
            *_data(kind, "H", plan, True)[:3],
        ]
        sources = sorted(self.sources, key=lambda each: -_affinity(slot, role, each, plan))
        taken = [Taken("taken", each.path) for each in sources if each.name == slot.name or _is_for_anyone(each)]
        namesakes = [each for each in sources if each.name == slot.name]
        passed = [Taken("taken", each.path) for each in namesakes if each.path[0] == "arguments"]
        is_returned = any(each.role == "result" for each in namesakes)
        has_other_target = any(role_of(name) == "target" for name in self.backward_names if name != slot.name)
        if passed and not is_returned:
            return [*passed]
        if role in SETTINGS or role == "size":
            return [*self._for_role(role, slot, plan), *taken]
        if role == "gradient" or (role == "target" and not (is_returned and has_other_target)):
            return invented
        if role == "unknown" and slot.position == 0 and not namesakes:
            return [*invented[:3], *taken, *invented[3:]]
        return [*taken[:6], *invented, *taken[6:]]


def _is_for_anyone(source: Source) -> bool:
    """Whether a parameter of another name may mean it."""
    if source.role == "attribute":
        return role_of(source.name) in ("cache", "state", "result")
    return len(source.path) < 3 and source.role != "setting"


def _is_numbers(value: Any) -> bool:
    """An array, or a list or dict of arrays of one shape."""
    inside = [member for _, member in members(value)] or [value]
    return all(map(is_array, inside)) and len({tuple(each.shape) for each in inside}) == 1 and inside[0].shape != ()


def _affinity(slot: Slot, role: str, source: Source, plan: Plan) -> float:
    """How likely it is that a backward function's parameter means this."""
    is_earlier = says("prev|old|0|init|tm1", slot.name)
    fits = {
        "cache": source.role == "result" and not is_array(source.value),
        "state": source.role == ("state" if is_earlier else "result"),
        "container": source.role == "weight",
    }
    is_used = any(
        isinstance(each, Taken) and each.path == source.path and not each.fill for each in plan.recipes.values()
    )
    score = likeness(slot.name, source.name) + (slot.name == source.name) + fits.get(role, source.role == role)
    return score - 1.5 * is_used - 0.6 * (source.role == "attribute") - 0.1 * (source.path == ("result",))


def _data(role: str, width: str, plan: Plan, is_sequence: bool) -> list[Recipe]:
    vector = plan.vector.replace("n", width)
    is_single = plan.sizes["B"] == 1
    if not is_sequence:
        dense, ids = [vector, *([width] if is_single else [])], ["", "B", "B1"] if is_single else ["B", "B1"]
        steps = [*(Array(role, tuple(axes)) for axes in dense), *(Array(role, tuple(axes), "ids") for axes in ids)]
        return [*steps, Array(role, ())]
    batched = {"Bn": ["BTn", "TBn"], "nB": ["TnB", "nBT", "BTn", "TBn"], "n": ["Tn", "BTn"]}[plan.vector]
    dense = [axes.replace("n", width) for axes in [*batched, *(["Tn", "nT"] if is_single else [])]]
    found: list[Recipe] = [Array(role, tuple(axes)) for axes in dense]
    found.insert(2, Array(role, ("T", *vector), listed=True))
    if is_single:
        found += [Array(role, ("T",), "ids", listed=True), Array(role, ("T",), "ids")]
    found += [Array(role, tuple(axes), "ids") for axes in ("BT", "TB")]
    return [*found, Array(role, ("T",) if is_single else ("B", "T"))]


def _is_readout(name: str) -> bool:
    return says(r"y|q|out(?!put_?gate)|^v$|_v$|fc|dense", name)


def _matrices(name: str, plan: Plan) -> list[Recipe]:
    shapes = ["GD", "GH", "GJ", "HD", "HH", "HJ", "OH"]
    if says(r"hh|aa|rec|^[wu]_?h|^u", name):
        shapes.insert(0, "GH")
    if _is_readout(name):
        shapes.insert(0, "OH")
    turned = [axes[::-1] for axes in shapes]
    pairs = zip(turned, shapes) if plan.vector == "Bn" else zip(shapes, turned)
    return [Array("weight", tuple(axes)) for pair in pairs for axes in pair]


def _biases(name: str, plan: Plan) -> list[Recipe]:
    forms = ["n1", "n"] if plan.vector == "nB" else ["n", "1n"]
    widths = "OGH" if _is_readout(name) else "GHO"
    return [Array("weight", tuple(form.replace("n", width))) for width in widths for form in forms]
