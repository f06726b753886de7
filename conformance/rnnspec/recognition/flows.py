"""What can be known of a value without running the code: where it comes from, and what arithmetic made it.

A *new state* is what sets a cell apart from other layers. It is made in one of three ways:

- two products that share no operand are combined and activated, as in `tanh(x @ W + h @ U)`;
- a product of two joined arrays is activated, as in `tanh(join(x, h) @ W)`;
- a gate scales an old state, and something is added, as in `f * c + i * g`.

Where the arithmetic alone could be a feed-forward layer's, the names of its operands settle it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from rnnspec.loading.definitions import Definition
from rnnspec.recognition.operations import Operation

STATE = re.compile(r"(h|c|a|s)_?(0|prev|t|tm1|old|x|s)|[hc]\d?|.*(prev|state|hidden|memory|carry).*")
INPUT = re.compile(r"x_?(t|s|\d|seq|in)?|(.*_)?(inputs?|inp|tokens?|ix|char|word|emb\w*|seq\w*)(_.*)?")
WEIGHT = re.compile(r"[wuvb](_.*|.{0,3})|.*(weight|kernel|bias|size|dim).*")
MATRIX = re.compile(r"[wu](_.*|.{0,3})|.*(weight|kernel).*")
Loop = int
"""A loop, by the id of a node of its own."""
Carried = frozenset[tuple[Loop, str]]
"""Variables that keep their values from one round of a loop to the next, each with that loop."""


@dataclass(frozen=True)
class Product:
    left: frozenset[str]
    right: frozenset[str]

    def is_apart_from(self, other: Product) -> bool:
        return (self.left | self.right).isdisjoint(other.left | other.right)


@dataclass(frozen=True)
class Flow:
    sources: frozenset[str] = frozenset()
    """The parameters, attributes and globals that it depends on."""
    direct: frozenset[str] = frozenset()
    """Those that have been through one product at most."""
    products: frozenset[Product] = frozenset()
    """The latest products that went into it."""

    joined: bool = False
    mixed: bool = False
    """It combines two products that are apart."""
    fused: bool = False
    """It comes from a product of joined arrays."""
    activated: bool = False
    is_gate: bool = False
    gated_state: bool = False
    is_new_state: bool = False
    is_item: bool = False
    """It was taken out of a container by a variable index, so it may be a single number."""
    has_slope: bool = False
    """It has a factor like `1 - h * h`, as a gradient does."""
    from_step: bool = False
    """It is what a call of a cell gave, and has been through no product since."""
    from_recurrent_call: bool = False
    """It comes from a call of a cell or a layer, and has not been reduced to a loss or a label."""

    varies_with: frozenset[Loop] = frozenset()
    carries: Carried = frozenset()
    """The variables whose value from a loop's previous round it depends on."""
    feeds_back: Carried = frozenset()
    """Those of them that have been through a product with fixed weights, or through a cell."""

    parts: tuple[Flow, ...] = ()
    """Of a tuple."""
    code: Definition | Operation | None = None
    """The definition of the function or class that it is, or is an instance of; or its kind of layer."""

    @property
    def is_plain(self) -> bool:
        return not self.products and not self.activated

    def renamed(self, name: str) -> Flow:
        """A value of its own, which keeps only its place in the loops, and whether recurrent code gave it."""
        own = frozenset([name])
        return Flow(
            sources=own,
            direct=own,
            from_step=self.from_step,
            from_recurrent_call=self.from_recurrent_call,
            varies_with=self.varies_with,
            carries=self.carries,
            feeds_back=self.feeds_back,
        )


SETS = [each.name for each in fields(Flow) if isinstance(each.default, frozenset)]
FLAGS = [each.name for each in fields(Flow) if isinstance(each.default, bool)]


def named(name: str, code: Definition | Operation | None = None) -> Flow:
    """A value of which only the name is known."""
    return replace(Flow().renamed(name), code=code)


def either(*flows: Flow) -> Flow:
    """A value that may be any of these, or is made from them in some way that does not matter."""
    if len(flows) == 1:
        return flows[0]
    merged: dict[str, Any] = {name: frozenset().union(*(getattr(each, name) for each in flows)) for name in SETS}
    merged |= {name: any(getattr(each, name) for each in flows) for name in FLAGS}
    return Flow(**merged, code=next((each.code for each in flows if each.code), None))


def _last_word(source: str) -> str:
    """`h` for `self.h`, `cache["h"]` and `h[t]` alike."""
    without_indices = re.sub(r"\[[^'\"]*\]", "", source)
    return str(re.findall(r"\w+", without_indices)[-1]).lower()


def _is_named(pattern: re.Pattern[str], sources: Iterable[str]) -> bool:
    words = [_last_word(each) for each in sources if not each.endswith(")")]
    return any(pattern.fullmatch(word) and not WEIGHT.fullmatch(word) for word in words)


def is_named_as_state(name: str) -> bool:
    return _is_named(STATE, [name])


def states_among(variables: Carried) -> Carried:
    """A training loop also carries its weights around recurrent code."""
    return frozenset((loop, name) for loop, name in variables if is_named_as_state(name))


def include_input_and_state(parameters: list[str]) -> bool:
    return _is_named(STATE, parameters) and _is_named(INPUT, parameters)


def has_a_cell_s_names(flow: Flow) -> bool:
    return _is_named(STATE, flow.direct) and _is_named(INPUT, flow.sources)


def _is_old_state(flow: Flow) -> bool:
    return flow.is_plain and not flow.from_step and _is_named(STATE, flow.direct)


def combined(left: Flow, right: Flow) -> Flow:
    """By an operation on each element."""
    flow = replace(either(left, right), code=None)
    if any(one.is_apart_from(other) for one in left.products for other in right.products):
        return replace(flow, mixed=True, is_new_state=flow.is_new_state or (left.activated and right.activated))
    return flow


def added(left: Flow, right: Flow) -> Flow:
    """A cell's result plus the old state is a leaky cell's new state."""
    leaks = (left.from_step and _is_old_state(right)) or (right.from_step and _is_old_state(left))
    flow = subtracted(left, right)
    return replace(flow, is_new_state=flow.is_new_state or leaks)


def subtracted(left: Flow, right: Flow) -> Flow:
    flow = combined(left, right)
    return replace(flow, is_new_state=flow.is_new_state or flow.gated_state, is_item=False)


def _weighs(weights: Flow, value: Flow) -> bool:
    """As in `w * x` for a cell of one unit, or in `(W * x).sum(1)`."""
    words = [_last_word(each) for each in weights.sources]
    are_weights = weights.is_plain and len(words) == 1 and MATRIX.fullmatch(words[0])
    return bool(are_weights) and (_is_named(STATE, value.direct) or _is_named(INPUT, value.direct))


def scaled(left: Flow, right: Flow) -> Flow:
    if all(each.is_item and each.sources and not each.activated for each in (left, right)):
        return product(left, right)
    if _weighs(left, right) or _weighs(right, left):
        return product(left, right)
    flow = combined(left, right)
    for gate, old in ((left, right), (right, left)):
        if gate.is_gate and gate.sources != old.sources and _is_old_state(old):
            return replace(flow, gated_state=True)
    return flow


def joined(*flows: Flow) -> Flow:
    are_apart = any(one.sources.isdisjoint(flows[0].sources) and one.sources for one in flows[1:])
    return replace(either(*flows), joined=are_apart, is_item=False)


def product(left: Flow, right: Flow) -> Flow:
    both = either(left, right)
    return Flow(
        both.sources,
        frozenset().union(*(each.direct for each in (left, right) if not each.products)),
        frozenset([Product(left.sources, right.sources)]),
        fused=both.joined,
        from_recurrent_call=both.from_recurrent_call,
        varies_with=both.varies_with,
        carries=both.carries,
        feeds_back=both.feeds_back | fed_back(left, right) | fed_back(right, left),
    )


def fed_back(value: Flow, weights: Flow) -> Carried:
    """Weights that change from round to round make a loop over layers, not over time."""
    return frozenset((loop, name) for loop, name in value.carries if loop not in weights.varies_with)


def activated(flow: Flow, bounded: bool) -> Flow:
    """ReLU of a fused product, which is not `bounded`, is as common in networks that are not recurrent."""
    is_cell = flow.mixed or (flow.fused and bounded) or (bool(flow.products) and has_a_cell_s_names(flow))
    return replace(
        flow, activated=True, is_gate=bounded, is_new_state=flow.is_new_state or is_cell, is_item=False, parts=()
    )


def normalised(flow: Flow) -> Flow:
    """By a softmax, which leaves no state."""
    cleared = ("mixed", "fused", "gated_state", "is_new_state", "activated", "is_gate", "from_step")
    changes: dict[str, Any] = dict.fromkeys(cleared, False)
    return replace(flow, parts=(), **changes)


def summarised(flow: Flow) -> Flow:
    """By a sum or the like, which leaves neither a state nor a readout."""
    return replace(normalised(flow), from_recurrent_call=False)


def as_tuple(parts: list[Flow]) -> Flow:
    return replace(either(Flow(), *parts), parts=tuple(parts))


def is_state(flow: Flow) -> bool:
    """Whether it is a cell's result. A linear cell is known by its names."""
    return flow.is_new_state or ((flow.mixed or flow.fused) and has_a_cell_s_names(flow))
