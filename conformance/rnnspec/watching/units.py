"""Reads one step of one unit out of a recording."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rnnspec.recording.graph import Node, descendants, in_order
from rnnspec.recording.loops import Series
from rnnspec.recording.operations import SUMS, Opaque, Reduction
from rnnspec.recording.sites import Site
from rnnspec.watching import terms
from rnnspec.watching.elements import Element, curve_of, element
from rnnspec.watching.naming import plain_variable_of
from rnnspec.watching.replay import Replay
from rnnspec.watching.terms import Atom, Drive, Function, Offset, Recall, State, States, Sum, alone, atoms_in, number

STEPS_READ = 8
"""Products of a series that are looked at, from the one that showed it to be recurrent."""
ARITHMETIC = {np.add: Sum.__add__, np.subtract: Sum.__sub__, np.multiply: Sum.__mul__}


@dataclass
class Loop:
    """The series that feed one another: one cell, in one layer."""

    series: list[Series]
    own: set[Node]
    """What depends on their products, in the steps that are looked at."""


def loops_among(cells: Sequence[Series], nodes: Sequence[Node]) -> list[Loop]:
    loops: list[Loop] = []
    for series in cells:
        products = series.products[: series.noticed + STEPS_READ]
        own = descendants(products, nodes[products[0].index : products[-1].index + 500])
        for loop in loops:
            feeds_back = any(loop.series[0].vector(each) in own for each in loop.series[0].products)
            if feeds_back and any(series.vector(each) in loop.own for each in products):
                loop.series.append(series)
                loop.own |= own
                break
        else:
            loops.append(Loop([series], own))
    return loops


@dataclass
class Unit:
    states: States
    product: Node
    """The step's first."""
    blocks: int
    """How many rows of weights this step multiplies the state by, for each unit."""
    is_mixed: bool
    """A state's old value is taken from more than one unit or step."""
    loses_a_state: bool
    """It multiplies by an array of zeros."""
    misspelt: Node | None
    """An activation that is written out, and is upside down or scaled."""
    repeated: Node | None
    """An activation that gives what an earlier one gave."""
    shares_its_rows: bool = False
    """The other units multiply the state by the very same weights."""

    @property
    def rows(self) -> set[Hashable]:
        return {atom.label for atom in atoms_in(self.states) if isinstance(atom, Recall)}


@dataclass
class _Reader:
    loop: Loop
    replay: Replay
    names: Mapping[Node, str]
    product: Node
    vector: list[Element]
    """The state, as the step's first product reads it."""
    unit: int
    old: dict[Site, Element] = field(default_factory=dict)
    read: dict[Element, Sum] = field(default_factory=dict)
    is_mixed: bool = False
    loses_a_state: bool = False
    misspelt: Node | None = None

    def _is_old(self, each: Element) -> bool:
        return each.node in self.loop.own and each.node.index < self.product.index and each.node not in self._early

    @cached_property
    def _early(self) -> set[Node]:
        """What this step makes of the state before its first product."""
        states = {each.node for each in self.vector}
        made = set(states)
        for node in self.replay.lesson.tape.nodes[self.vector[self.unit].node.index : self.product.index]:
            own = self.loop.own.intersection(node.operands)
            # The other state of an LSTM, if the two are exchanged, is made from this one and from old gates.
            if own and own <= made:
                made.add(node)
        return made - states

    def _name(self, node: Node) -> str:
        return self.names.get(self._as_held(node)) or plain_variable_of(node) or "w"

    def _as_held(self, node: Node) -> Node:
        """An array that was first read in parts is recorded flat. A variable holds it whole, in its own shape."""
        whole = (each for each in self.names if each.original is node.original and each.size == node.original.size)
        return node if node in self.names else next(whole, node)

    def _state(self, old: Element) -> State:
        self.is_mixed |= self.old.setdefault(old.node.site, old) != old
        return State(old.node.site, plain_variable_of(old.node) or "h", old.node)

    def _successor(self, old: Element) -> Element | None:
        tape = self.replay.lesson.tape
        later = tape.nodes[self.product.index : max(node.index for node in self.loop.own) + 1]
        alike = (each for each in later if each.site is old.node.site and each.shape == old.node.shape)
        follows = descendants([old.node], tape.nodes[old.node.index : later[-1].index + 1])
        for node in alike:
            if (
                type(node.operation) is type(old.node.operation)
                and node.function is old.node.function
                and node in follows
            ):
                return Element(node, old.position)
        return None

    def whole(self) -> Unit | None:
        states: dict[State, Sum] = {}
        self._state(self.vector[self.unit])
        while waiting := [old for site, old in self.old.items() if State(site) not in states]:
            if not (new := self._successor(waiting[0])):
                return None
            states[self._state(waiting[0])] = self.sum(new)
        return Unit(
            states,
            self.product,
            self._blocks(states),
            self.is_mixed,
            self.loses_a_state,
            self.misspelt,
            self._repeated(),
        )

    def _blocks(self, states: States) -> int:
        old, last = self.vector[0].node, max(total.node.index for total in states.values() if total.node)
        step = self.replay.lesson.tape.nodes[old.index : last + 1]
        products = [node for node in step if node.is_product and node in self.loop.own and self._is_of_cell(node)]
        return sum(node.size // old.size for node in products if not node.size % old.size)

    def _is_of_cell(self, product: Node) -> bool:
        """And not a readout, or a product of the next layer or the next example."""
        own = {each.node for each in self.read if each.node.is_product}
        read = {source for node in own for each in node.operands for source in each.sources if source in self.loop.own}
        takes_the_same = any(not read.isdisjoint(each.sources) for each in product.operands)
        return product in own or (takes_the_same and self._fits_a_gate(product, own))

    def _fits_a_gate(self, product: Node, gates: set[Node]) -> bool:
        """It has a gate's shapes, and an activation follows it."""
        tape = self.replay.lesson.tape
        after = descendants([product], tape.nodes[product.index : product.index + 12])
        curves = (curve_of(Element(node, 0)) for node in after if node.function)
        is_gated = any(curve and curve.activation for curve in curves)
        return is_gated and any(
            [each.shape for each in product.operands] == [each.shape for each in gate.operands] for gate in gates
        )

    def _repeated(self) -> Node | None:
        made: dict[Atom, set[Node]] = {}
        for total in self.read.values():
            for atom in (atom for factors in total.terms for atom in factors if isinstance(atom, Function)):
                made.setdefault(atom, set()).update(filter(None, [atom.node]))
        return next((in_order(nodes)[-1] for nodes in made.values() if len({each.site for each in nodes}) > 1), None)

    def sum(self, each: Element) -> Sum:
        if each not in self.read:
            total = self._sum(each)
            # A mask of ones, or a copy, makes nothing new.
            operands = each.operands() if each.node.function in (*ARITHMETIC, np.where) else []
            same = (self.read[other] for other in operands if self.read.get(other) == total)
            self.read[each] = next(same, total.at(each.node))
        return self.read[each]

    def _sum(self, each: Element) -> Sum:
        node = each.node
        if node.number is not None:
            return number(node.number)
        if self._is_old(each):
            return alone(self._state(each))
        if not node.is_computed or (node not in self.loop.own and self._is_a_weight(node)):
            return self._given(each)
        if node.is_product:
            return self._product(each)
        if node not in self.loop.own and node.function not in ARITHMETIC:
            return alone(Offset(each, self._name(node), node, is_entry=True))
        if node.function:
            return self._of_each(each)
        if isinstance(node.operation, Reduction):
            return terms.function(f"{node.operation.function.__name__}_over_units", node=node)
        assert isinstance(node.operation, Opaque)
        alike = [element(operand, each.position) for operand in node.operands if operand.shape == node.shape]
        return terms.function(node.operation.name.removeprefix("native_"), *map(self.sum, alike), node=node)

    def _is_a_weight(self, node: Node) -> bool:
        """One that has been trained was computed, by way of a backward pass."""
        lesson = self.replay.lesson
        is_trained = node in self.names and any(node.upstream & loop.bit for loop in lesson.loops)
        is_updated = node.function in SUMS and not any(each.is_product for each in node.operands)
        is_older = node in self.names and node.index < self.loop.series[0].products[0].index
        return node in lesson.drawn or is_trained or (is_older and is_updated)

    def _given(self, each: Element) -> Sum:
        """An element of a matrix is an entry of a table. What is scaled during the loop comes from the input too."""
        node, lesson = each.node, self.replay.lesson
        if node not in lesson.active and (self.replay.value(node) == 1).all():
            return number(1)
        is_new = node.index > self.loop.series[0].products[0].index and node.function in (np.multiply, np.divide)
        is_matrix = node.size > max(self._as_held(node).shape, default=1)
        return alone(Offset(each, self._name(node), node, is_entry=is_new or is_matrix))

    def _of_each(self, each: Element) -> Sum:
        node = each.node
        curve = curve_of(each, lambda other: self._is_old(other) or other.node not in self.loop.own)
        if curve and (curve.is_plain_activation or not curve.activation or node.function not in ARITHMETIC):
            inner = self.sum(curve.of)
            self.misspelt = node if curve.activation and not curve.is_plain_activation else self.misspelt
            bent = terms.function(curve.activation, inner, node=node) if curve.activation else inner
            return number(curve.scale) * bent + number(curve.shift)
        assert node.function
        operands = each.operands()
        if node.function is np.multiply:
            return self._factor(operands[0]) * self._factor(operands[1])
        if node.function is np.where and not operands[0].node.is_computed:
            return self.sum(operands[1] if self._value(operands[0]) else operands[2])
        if node.function in ARITHMETIC:
            return ARITHMETIC[node.function](*map(self.sum, operands))
        if node.function is np.divide and (divisor := operands[1].node.number):
            return self.sum(operands[0]) * number(1 / divisor)
        return terms.function(getattr(node.function, "__name__", "f"), *map(self.sum, operands), node=node)

    def _value(self, each: Element) -> float:
        return float(self.replay.value(each.node).flat[each.position])

    def _factor(self, each: Element) -> Sum:
        """A mask for padding is its 0 or 1. One for dropout is left out."""
        if each.node.is_computed or each.node in self.replay.lesson.active or each.node.number is not None:
            return self.sum(each)
        levels = set(np.unique(self.replay.value(each.node)).tolist())
        self.loses_a_state |= levels == {0} and each.node.size == self.vector[0].node.size
        if levels <= {0, 1}:
            return number(self._value(each))
        return number(1) if len(levels - {0}) == 1 and max(levels) > 1 else self.sum(each)

    def _product(self, each: Element) -> Sum:
        lesson, node = self.replay.lesson, each.node

        def likeness_to_data(side: int) -> tuple[int, ...]:
            """The matrix is the operand that is used again and again."""
            nodes, operand = {one.node for one in rows[side]}, node.operands[side]
            is_computed = any(one.is_computed and not self._is_a_weight(one) for one in nodes)
            return not nodes.isdisjoint(self.loop.own), is_computed, operand not in lesson.active, -lesson.uses[operand]

        rows = each.factors(lesson.tape)
        row, vector = (rows[side] for side in sorted((0, 1), key=likeness_to_data))
        if any(one.node in self.loop.own for one in row):
            return terms.function("product_of_states", node=node)
        parts: dict[Site | None, list[int]] = {}
        for at, one in enumerate(vector):
            parts.setdefault(one.node.site if one.node in self.loop.own else None, []).append(at)
        total = number(0)
        for site, places in parts.items():
            name = self._name(row[0].node)
            if site and len(places) == len(self.vector):
                total += alone(Recall(row[places[0]], name, node, arguments=(self.sum(vector[places[self.unit]]),)))
            elif site and vector[places[0]].node.index > self.product.index:
                # A layer of another width, inside the step.
                total += alone(Recall(row[places[0]], name, node, arguments=(self.sum(vector[places[0]]),)))
            else:
                total += alone(Drive(frozenset([row[places[0]], vector[places[0]]]), name, node))
        return total


def units_of(loop: Loop, series: Series, replay: Replay, names: Mapping[Node, str]) -> Iterator[Unit]:
    """A few units in a few steps, taking the vector of this series for the state."""
    tape = replay.lesson.tape
    recurrent = [each for each in series.products[: series.noticed + STEPS_READ] if series.vector(each) in loop.own]
    for product in dict.fromkeys([*recurrent[:2], *recurrent[-2:-1]]):
        row = Element(product, 0).factors(tape)[1 - series.side]
        sites = [one.node.site for one in row if one.node in loop.own]
        commonest = max(reversed(sites), key=sites.count, default=None)
        vector = [one for one in row if one.node.site is commonest]
        first = _first_of_step(product, vector, loop)
        chosen = dict.fromkeys([0, len(vector) // 2, len(vector) - 1]) if vector else {}
        units = filter(None, (_Reader(loop, replay, names, first, vector, unit).whole() for unit in chosen))
        # A padded step only keeps its state.
        recalling = [unit for unit in units if unit.rows]
        is_one_array = len({each.node for each in vector}) == 1
        is_shared = is_one_array and len(recalling) > 1 and recalling[0].rows == recalling[-1].rows
        yield from (replace(unit, shares_its_rows=is_shared) for unit in recalling)


def _first_of_step(product: Node, vector: list[Element], loop: Loop) -> Node:
    """Other gates may have multiplied the same state already."""
    states = {one.node for one in vector}
    earlier = [
        each
        for series in loop.series
        for each in series.products
        if each.index <= product.index and states.intersection(series.vector(each).sources)
    ]
    return min(earlier, key=lambda node: node.index, default=product)
