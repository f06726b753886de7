"""What names suggest. They only decide what is tried first."""

import dis
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import SequenceMatcher
from functools import cache
from types import CodeType
from typing import Any

from rnnspec.calling.signatures import parameter_names

ROLES = {
    "rate": r"lr|.*learn.*|(.*_)?rate|eta|alpha|step_size",
    "dropout": r".*drop.*",
    "temperature": r"temp(erature)?|diversity",
    "generator": r"rng|random_state|generator",
    "shape": r".*shape",
    "optimiser": r"optim.*",
    "criterion": r"criterion|(loss|cost)_?(f|fn|func|function|layer)",
    "epochs": r".*(epoch|iter(?!ion)).*",
    "layers": r"(n|num|number_of)_?layers?|layers?_(num|count|dim|size)|depth",
    "widths": r"layers|(layers?_)?sizes|layers?_dims|architecture|topology|structure",
    "batch": r"(n|num)?_?batch_?(size|sz|dim)|bs|bsz|n_batch",
    "length": r".*(seq|sequence|sentence|time|max)_?(len|size|step).*|(input_)?length"
    r"|(n|num)_(steps|unroll.*)|.*trunc.*|.*look_?back|horizon",
    "config": r"config|cfg|conf|args|opts?|options|hparams|hp|settings|dicts|.*(reader|tokenizer)",
    "size": r"(.*_)?(size|sz|dims?|dimensions?|units|features|neurons|nodes|classes)(_.*)?|(n|num|nb)_.+|.+_(n|num|len)"
    r"|.*(size|dim)|n(in|out|hid|h|x|y|inp|token)[a-z]*|d_(model|in|out|hid.*)",
    "device": r"device",
    "path": r".*(path|file|folder|dir$).*",
    "vocabulary": r"vocab(ulary)?|chars|alphabet|corpus|.*_to_(i[a-z]*|ch|(char|word|token)s?)"
    r"|(char|ch|word|token|idx?|ix|index|int|[cwi])(2|to)[cwit].*|(char|word)_?(index|indices|map)|stoi|itos",
    "activation": r".*(activ|nonlin).*|act(_f.*)?",
    "index": r"step|time_?step|time",
    "flag": r"(is|use|return|with)_.*|train(ing)?|verbose|debug|bidirectional|batch_first|reverse",
    "cache": r".*(cache|memo$|ctx|saved|history|tape).*",
    "gradient": r"d(?!ata|ev|ec|ict).*|.*(grad|delta|diff|err|upstream).*",
    "container": r".*param.*|weights|theta|model|net|network|cell|rnn|lstm|gru",
    "bias": r"b_?[a-z]{1,2}\d?|b_.*|b\d|.*bias.*|.*_b",
    "matrix": r"[wu]_?[a-z]{1,3}\d?|[wuvr]_.*|[wu]\d|.*(weight|kernel|matrix).*|.*_[wu]"
    r"|(input|hidden)_(to_)?(hidden|output)",
    "start": r"(.*_)?(seed|start|prompt|prime|prefix|first)(_(?!h|state).*)?",
    "result": r".*(pred|hat|prob|logit).*|out(put)?_?s?|ps|hs",
    "target": r"ys|y_.*|.*(target|label|categor|true|expected).*|.*_y",
    "input": r"x.{0,2}|x_.*|.*_x|.*(input|token|seq|sentence|word|char|data|text).*|inp|idx|ids|batch|src",
    "state": r"[hcas]_?(t|0|x|t_?1|tm1)?|[hcas]_.*|pre.*|.*(prev|hid|state|cell|mem|carry|init|old|last).*|hc",
}
LETTERS = {"x": "input", "X": "input", "y": "target", "Y": "target", "h": "state", "T": "length", "t": "index"}
LETTERS |= dict.fromkeys("WUwu", "matrix")
"""The names of one letter that mean much the same to everyone."""
SIZES: dict[str, int | str] = {
    r"vocab|token|char|word": 7,
    r"emb": 9,
    r"hid|unit|neuron|node|width|state|cell|mem|(^|_|n)h(_|$)|n_?a$": "H",
    r"^z_|concat|combined": "J",
    r"out|class|label|target|(^|_|n)[yo](_|$)": 4,
    r"in|feat|(^|_|n)[xd](_|$)": 3,
}

BACKWARD = r"back|bptt|bwd|bprop|grad"
FORWARD = r"forward|fwd|fprop|^__call__$|^call$"
SAMPLING = r"sampl|generat|synth"
BUILDING = r"^_?(reset|init|zero|clear|build|connect|compile|set_?up|create)"
COUNT = r"^(n|num|count|steps|(n|num|max)_?(new_|to_)?(char|token|word|sample|step|pred|gen).*)$"
"""Of the steps that a call is to take. In a constructor, the same names are of sizes."""
DATASET = r"dataset|examples|pairs|samples|batches|train.*data|loader"
TEXT = r"text|sentence|str|prompt|prime|prefix|(char|letter|word)s?$"
TRAINING = r"train|fit|learn|loss|sgd|update_?(w|p)|optimi"
ASIDE = (
    rf"{SAMPLING}|{BUILDING}|init|reset|zero|clip|clear|check|numer|sigm|tanh|relu|softmax|save|load|plot|print|test"
    r"|^__(?!call)"
)
GRADIENT_WORDS = r"^(reversed|d|d(?!ot$|im|ata|ic)_?[A-Za-z]{1,3}|d_.*|.*grad.*|.*delta.*)$"
AFFIXES = r"prev(ious)?|next|new|old|_?t$|(?<=^.)_s$|_|\d"
DIRECTIONS = r"(feed_?)?forwards?|backwards?|back|fwd|bwd|bptt|prop(agat[a-z]+)?|pass|call"


def says(pattern: str, name: str) -> bool:
    return re.search(pattern, name, re.IGNORECASE) is not None


@cache
def role_of(name: str) -> str | None:
    if len(name) == 1:
        return LETTERS.get(name)
    return next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, name.lower())), None)


def trains_alone(parameters: Iterable[str]) -> bool:
    """Whether a function with these goes through a set of examples, with a forward pass of its own for each."""
    return any(role_of(name) == "epochs" or says(DATASET, name) for name in parameters)


def size_for(name: str) -> int | str | None:
    return next((size for pattern, size in SIZES.items() if says(pattern, name)), None)


@cache
def likeness(one: str, other: str) -> float:
    """From 0 to 1. `h_prev` is more like `h_next` than like `c_prev`."""
    stem, other_stem = (re.sub(AFFIXES, "", name.lower()) for name in (one, other))
    return (2 * SequenceMatcher(None, stem, other_stem).ratio() + SequenceMatcher(None, one, other).ratio()) / 3


def _codes(function: Any) -> list[CodeType]:
    """Its code, and that of the functions and comprehensions inside it."""
    found = [code] if (code := getattr(inspect.unwrap(function), "__code__", None)) else []
    for each in found:
        found.extend(inner for inner in each.co_consts if isinstance(inner, CodeType))
    return found


def words_in(function: Any) -> list[Any]:
    """The names and constants that it mentions."""
    return [word for code in _codes(function) for word in (*code.co_names, *code.co_varnames, *code.co_consts)]


def mentions(function: Any, pattern: str) -> bool:
    return any(re.search(pattern, str(word)) for word in words_in(function) if isinstance(word, str | tuple))


def has_loop(function: Any) -> bool:
    return any("BACKWARD" in each.opname for code in _codes(function) for each in dis.get_instructions(code))


def forward_methods(methods: Mapping[str, Callable[..., Any]], known: str | None) -> list[str]:
    """A method that drives the known one may come before it, since a backward method usually goes with that."""

    def lacks_backward(name: str) -> bool:
        return not says(FORWARD, name) or not backward_partners(name, methods, are_methods=True)

    def rank(name: str) -> tuple[bool, ...]:
        by_name = not says(FORWARD, name), lacks_backward(name), says(TRAINING, name), not says("step|cell", name)
        return *by_name, not has_loop(methods[name])

    usable = [name for name in methods if says(FORWARD, name) or not says(f"{ASIDE}|{BACKWARD}", name)]
    usable.sort(key=rank)
    if known is None:
        return usable[:3] or [name for name in methods if says(BACKWARD, name)][:1]
    drivers = [name for name in usable if name != known and known in words_in(methods[name])]
    if drivers and not says(FORWARD, known) and says(FORWARD, drivers[0]):
        return [drivers[0], known]
    return sorted([known, *drivers[:1]], key=lacks_backward)


def backward_partners(forward: str, others: Mapping[str, Callable[..., Any]], *, are_methods: bool) -> list[str]:
    """Those that may hold its hand-written gradients, likeliest first."""

    called = words_in(others.get(forward))

    def stem(name: str) -> str:
        return re.sub(f"{DIRECTIONS}|_", "", name.lower())

    def is_partner(name: str) -> bool:
        if name == forward or says(f"{ASIDE}|{FORWARD}", name):
            return False
        if says(BACKWARD, name):
            rivals = [other for other in others if not says(BACKWARD, other) and stem(other) == stem(name)]
            if are_methods:
                rivals = [other for other in rivals if says(FORWARD, other) and other not in called]
            return stem(name) == stem(forward) or not rivals
        if trains_alone(parameter_names(others[name])[0]):
            return False
        transposes = mentions(others[name], r"^(T|outer|transpose)$")
        return transposes and mentions(others[name], GRADIENT_WORDS)

    def rank(name: str) -> tuple[bool, bool, float]:
        return not says(BACKWARD, name), stem(name) != stem(forward), -likeness(stem(name), stem(forward))

    if says(f"{BACKWARD}|{TRAINING}|{SAMPLING}", forward):
        return []
    found = sorted(filter(is_partner, others), key=rank)
    return found[:2] if are_methods else found[:1]
