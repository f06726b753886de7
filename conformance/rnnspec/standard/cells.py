"""A cell: one step, with its arrays, states, gates and options, as its page gives them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import Enum
from functools import cached_property
from typing import Any

from rnnspec.arithmetic import functions
from rnnspec.arithmetic.expressions import Expression, Formula
from rnnspec.arithmetic.gradients import Shares, differentiate, is_differentiable, share_of
from rnnspec.standard import pages
from rnnspec.standard.options import Options
from rnnspec.standard.pages import Mistake, Operand, Page
from rnnspec.standard.tracing import trace

STATES = ("state", "memory")
PARAMETERS = ("weights", "recurrent", "bias")


class Slot(Enum):
    """What an activation is for, in the order of a layer's option `activations`. The value is the usual one."""

    GATE = "sigmoid"
    CANDIDATE = "tanh"
    OUTPUT = "tanh of a new state"


def slot_of(expression: Expression, formula: Formula) -> Slot | None:
    if expression.operation is functions.TANH:
        return Slot.OUTPUT if expression.operands[0] in formula.results else Slot.CANDIDATE
    return Slot.GATE if expression.operation is functions.SIGMOID else None


def gradient_of(name: str) -> str:
    return f"grad_{name}"


def _unchanged(formula: Formula) -> Formula:
    return formula


@dataclass(frozen=True, eq=False)
class Cell:
    page: Page

    # A near miss changes one of these.
    mistake: Mistake | None = None
    edit: Callable[[Formula], Formula] = _unchanged
    shares: Callable[[Cell, Formula], Shares] = lambda cell, formula: share_of
    edit_gradients: Callable[[Formula], Formula] = _unchanged

    _formulas: dict[Any, Formula] = field(default_factory=dict, init=False)
    _gradients: dict[Formula, Formula] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        """As in a layer's option `cell`."""
        return self.page.cell or pages.PLAIN

    @property
    def gates(self) -> str:
        """A letter for each block of its weights. A cell with no gates has one block."""
        return self.page.gates or "h"

    @cached_property
    def function(self) -> ast.FunctionDef:
        assert self.page.formula
        return pages.main_function(self.page, self.page.formula)

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        """The options that its formula takes, such as a GRU's `reset`. Any other keyword is a constant."""
        usual = {each.name: each.default for each in fields(Options) if isinstance(each.default, str)}
        given = zip(self.function.args.kwonlyargs, self.function.args.kw_defaults)
        defaults = {each.arg: value.value for each, value in given if isinstance(value, ast.Constant)}
        return tuple(name for name, value in defaults.items() if (name, value) in usual.items())

    def with_role(self, *roles: str) -> tuple[Operand, ...]:
        return tuple(each for each in self.page.operands if each.role in roles and not each.part)

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        """The input, the states and the parameters."""
        return (self.input, *self.states, *self.parameters)

    @cached_property
    def input(self) -> Operand:
        return self.with_role("input")[0]

    @cached_property
    def states(self) -> tuple[Operand, ...]:
        """The first is the one that a layer returns at every step."""
        return self.with_role(*STATES)

    @cached_property
    def parameters(self) -> tuple[Operand, ...]:
        return self.with_role(*PARAMETERS)

    @cached_property
    def outputs(self) -> tuple[Operand, ...]:
        """In a cell that can stand in a layer, these are the new states, in the order of the old."""
        return self.with_role("output")

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        formula = trace(self.page)
        used = {slot_of(each, formula) for each in formula.expressions()}
        return tuple(slot for slot in Slot if slot in used)

    @property
    def activations(self) -> tuple[str, ...]:
        """The usual ones, as the option `activations` lists them."""
        return tuple("sigmoid" if slot is Slot.GATE else "tanh" for slot in self.slots)

    @cached_property
    def has_gradients(self) -> bool:
        return is_differentiable(self.formula(Options()))

    def formula(self, options: Options, side: int = 0) -> Formula:
        """`side` is 1 for the second direction of a bidirectional layer."""
        keywords = {name: getattr(options, name) for name in self.keywords}
        chosen = options.activations[side] if options.activations else None
        if not chosen and options.nonlinearity != "tanh":
            chosen = (options.nonlinearity,)
        key = (*keywords.values(), chosen, options.clip, options.clip_cell)
        if key not in self._formulas:
            formula = self.edit(trace(self.page, self.mistake, **keywords))
            self._formulas[key] = self._activated(formula, chosen, options) if chosen or options.clip else formula
        return self._formulas[key]

    def _activated(self, formula: Formula, chosen: tuple[str, ...] | None, options: Options) -> Formula:
        """With a layer's options `activations` and `clip`."""
        names = dict(zip(self.slots, chosen or self.activations))

        def activate(old: Expression, new: Expression) -> Expression:
            if (slot := slot_of(old, formula)) not in names:
                return new
            assert slot
            (argument,) = new.operands
            if options.clip and (slot is not Slot.OUTPUT or options.clip_cell):
                argument = functions.clamp(argument, -options.clip, options.clip)
            return Expression(functions.ACTIVATIONS[names[slot]], (argument,), (), old.site)

        return formula.edited(activate)

    def differentiated(self, formula: Formula, shares: Shares) -> Formula:
        upstreams = [gradient_of(each.name) for each in self.outputs]
        return differentiate(formula, upstreams, {each.name: len(each.shape) == 1 for each in self.operands}, shares)

    def gradients(self, options: Options, side: int = 0) -> Formula:
        """From its operands, and the gradient of each output: the gradient of each operand."""
        formula = self.formula(options, side)
        if formula not in self._gradients:
            self._gradients[formula] = self.edit_gradients(self.differentiated(formula, self.shares(self, formula)))
        return self._gradients[formula]
