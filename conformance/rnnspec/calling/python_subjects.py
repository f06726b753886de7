"""A function or class, called through a binding."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

from rnnspec.arithmetic.precisions import Precision
from rnnspec.calling import calls
from rnnspec.calling.bindings import Binding, Family
from rnnspec.calling.calls import Arguments, Call, Passing, Step
from rnnspec.calling.cells import has_option
from rnnspec.calling.containers import JAX_ARRAYS
from rnnspec.calling.declarations import declaration_of
from rnnspec.calling.jax_functions import plain_tracebacks
from rnnspec.calling.layouts import Constant, GateOrder, Gates, Layout, Size, arrays_in
from rnnspec.calling.places import RESULT, Place
from rnnspec.calling.python_code import PythonCode
from rnnspec.calling.returned_names import name_at
from rnnspec.calling.signatures import (
    is_autograd_function,
    is_keras_layer,
    is_module,
    keyword_only,
    method_of,
    parameters,
)
from rnnspec.cases.abilities import CONVENTIONS, Abilities
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.standard.case import Case
from rnnspec.standard.options import Options
from rnnspec.standard.variants import Variant, variant

GRADIENTS, OF_FORWARD = RESULT.at(0), RESULT.at(1)
"""The two halves of the result of a backward pass that follows its forward function."""


class PythonSubject(PythonCode):
    def __init__(
        self,
        symbol: str,
        code: Any,
        binding: Binding,
        heartbeat: Heartbeat,
        demanded: bool,
        forward: PythonSubject | None = None,
        run_as: Any = None,
    ) -> None:
        """`forward` makes the private cache that a backward pass takes. `run_as` is a quicker form of a function."""
        self.run_as = code if run_as is None else run_as
        self.target, self.binding, self.forward, self.demanded = code, binding, forward, demanded
        self.container, self.only_dtype, self.method = binding.container, binding.dtype, binding.method or ""
        self.declared = declaration_of(code)
        self.by_keyword = keyword_only(method_of(code, binding.method))
        self.bindings = [forward.binding, binding] if forward else [binding]

        spec = variant(binding.variant, binding.cell)
        options = Options(**{**binding.options, **self.declared.conventions})
        if reset := _default_reset(code, binding.cell):
            options = replace(options, reset=reset)
        offers_reset = bool(reset) and (not forward or "reset" in forward.abilities.options)
        abilities = self.declared.applied_to(self._abilities(spec, options, offers_reset))
        super().__init__(spec, options, abilities, symbol, binding.describe(symbol), heartbeat)
        self.names, self.gate_order = self._own_names(), self._gate_order()
        self.has_standard_binding = binding.family in (Family.SPEC, Family.TORCH)

        states = set(spec.named("state", "memory"))
        self.state_attributes = [place for place, layout in binding.sets.items() if states & set(layout.arrays)]
        self.stored = list(map(str, self.state_attributes))
        """The arguments that the object keeps as its state, and so may change."""

    def _abilities(self, spec: Variant, options: Options, offers_reset: bool) -> Abilities:
        used = {name for binding in self.bindings for name in binding.used}
        if used & set(spec.named("saved")):
            used |= set(spec.named("bias"))  # They are in the saved state.
        parts = ("readout",) if "weight_out" in used else ()
        given = arrays_in(self.binding.gives.values())
        return Abilities(
            outputs=tuple(name for name in spec.named("output") if name in given),
            options=("reset",) if offers_reset else (),
            parts=parts,
            zeros=tuple(operand.name for operand in spec.inputs(options, parts) if operand.name not in used),
            fixed={"N": 1} if self.binding.single else {},
            lists=self.container == "lists",
            packages=("torch",) if is_module(self.target) else (),
            compiles=self.container == JAX_ARRAYS or is_keras_layer(self.target),
        )

    def _returned_names(self) -> dict[Layout, str]:
        function = method_of(self.target, self.binding.method)
        names = {layout: name_at(function, place) for place, layout in self.binding.outputs.items()}
        return {layout: name for layout, name in names.items() if name}

    def name_of_output(self, place: Place, case: Case) -> str | None:
        if self._goes_through_autograd(case) or self.state_attributes:
            return super().name_of_output(place, case)
        layout = self.places(case)[place]
        name = self._returned_names().get(layout)
        # Where `h` and `c` have changed places, "expected c" would be followed by the value of `h`.
        return None if name in self.variant.named("output") and name not in layout.arrays else name

    def _own_names(self) -> dict[str, str]:
        """Of the arrays that the code gets, and the gradients that it gives, whole and alone."""
        entries = [entry for binding in self.bindings for entry in binding.entries()]
        gradients = self._returned_names() if self.variant.is_backward else {}
        return _one_to_one(entries) | _one_to_one([(own, layout) for layout, own in gradients.items()])

    def _gate_order(self) -> GateOrder | None:
        for layout in self.bindings[0].layouts.values():
            for node in layout.nodes():
                if isinstance(node, Gates) and len(node.chosen) == len(node.among):
                    return node.chosen
        return None

    @property
    def may_have_autograd(self) -> bool:
        """An object that keeps its state must cut that off from earlier calls' graphs."""
        return super().may_have_autograd and not self.state_attributes

    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any:
        if not self.abilities.compiles:
            return super().call(arguments, case, precision)
        with plain_tracebacks():
            return super().call(arguments, case, precision)

    def describe_call(self, case: Case) -> Call:
        return self._call_through(self.binding, case)

    def _call_through(self, binding: Binding, case: Case) -> Call:
        options = {"reset": case.options.reset} if "reset" in self.abilities.options else {}
        passed = calls.passing(binding.takes, self.by_keyword, options)
        if binding.method:
            return Call(binding.layouts, self._object_steps(binding, passed), binding.outputs)
        own = calls.call_function(self.symbol, self.run_as, passed)
        if self.forward:
            return self._after(self.forward.describe_call(case), own)
        return Call(binding.layouts, (own,), binding.outputs)

    def _object_steps(self, binding: Binding, passed: Passing) -> tuple[Step, ...]:
        # An object that is not told its state may keep it, so each call gets a new one.
        may_keep_state = any(name in self.abilities.zeros for name in self.variant.named("state"))
        is_built_from_sizes = all(isinstance(layout, Size | Constant) for layout in binding.built.values())
        sizes = Passing(by_keyword={name: binding.variable_of(name) for name in binding.built})
        steps: list[Step] = [calls.Build(self.symbol, self.target, sizes, is_built_from_sizes and not may_keep_state)]
        steps += [calls.Store(str(place), place, is_module(self.target)) for place in binding.sets]
        steps.append(calls.CallMethod(self.method, passed))
        if self.state_attributes:
            steps.append(calls.ReadBack(tuple(self.state_attributes)))
        return tuple(steps)

    def _after(self, forward: Call, backward: Step) -> Call:
        taken = self.binding.from_forward
        own = {name: layout for name, layout in self.binding.takes.items() if name not in taken}
        outputs: dict[Place, Layout] = {place.under(GRADIENTS): each for place, each in self.binding.outputs.items()}
        # Each step back is judged from the states that the forward function really had.
        for place, layout in forward.outputs.items():
            if layout.arrays[0] in self.variant.named("saved"):
                outputs[place.under(OF_FORWARD)] = layout
        steps = (*forward.steps, calls.HandOver(taken), backward, calls.PairWithForward())
        return Call({**forward.arguments, **own}, steps, outputs)


def _one_to_one(entries: list[tuple[str, Layout]]) -> dict[str, str]:
    """The code's name for each array that has only one, and shares it with no other."""
    pairs = {(name, own) for own, layout in entries for name in layout.arrays}
    holders, contents = Counter(name for name, _ in pairs), Counter(own for _, own in pairs)
    return {name: own for name, own in sorted(pairs) if holders[name] == contents[own] == 1}


def _default_reset(code: Any, cell: str) -> str | None:
    """Of a function that takes the keyword `reset`, for a cell that has that option."""
    if not has_option(cell, "reset") or is_autograd_function(code):
        return None
    default = next((each.default for each in parameters(code) if each.name == "reset"), None)
    return default if isinstance(default, str) and default in CONVENTIONS["reset"] else None
