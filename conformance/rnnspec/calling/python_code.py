"""A subject that is Python code. Each kind describes its call, and all else follows from that description."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling import autograd, containers
from rnnspec.calling.calls import Arguments, Call
from rnnspec.calling.declarations import Declaration
from rnnspec.calling.layouts import Layout
from rnnspec.calling.places import Place
from rnnspec.calling.subjects import Subject
from rnnspec.standard.case import SIZES, Case
from rnnspec.standard.cells import gradient_of


class PythonCode(Subject):
    target: Any
    declared: Declaration
    container: str
    demanded: bool
    """The user asked for a dtype."""
    only_dtype: str | None = None
    _latest: tuple[Case, Call] | None = None

    @abstractmethod
    def describe_call(self, case: Case) -> Call:
        """It may depend on the case's options and sizes, and on nothing else in it."""

    def call_for(self, case: Case) -> Call:
        if self._latest and self._latest[0] is case:
            return self._latest[1]
        if self._latest and _are_called_alike(self._latest[0], case):
            call = self._latest[1]
        elif self._goes_through_autograd(case):
            call = self.describe_gradients(case)
        else:
            call = self.describe_call(case)
        self._latest = case, call
        return call

    def describe_gradients(self, case: Case, only_asks: bool = False) -> Call:
        # Code need not use an array that it declares to be zero.
        suffixes = [suffix for level in case.options.suffixes for suffix in level]
        zeros = {zero.partition(":")[0] + suffix for zero in self.abilities.zeros for suffix in suffixes}
        inputs = case.arrays.keys() - zeros - set(case.named("upstream", "readout"))
        if only_asks:
            # An adapter that copies the weights into a module still passes gradients to the input and the state.
            inputs -= set(case.named("input", "state", "memory"))
        return autograd.differentiated(self.describe_call(case), inputs, case.named("upstream"), only_asks)

    @property
    def may_have_autograd(self) -> bool:
        if self.container != "tensors" or self.variant.is_backward or self.declared.inference_only:
            return False
        upstreams = self.variant.named("upstream")
        return any(gradient_of(name) in upstreams for name in self.abilities.outputs)

    def allow_autograd(self) -> None:
        returned = set(map(gradient_of, self.abilities.outputs))
        unused = [name for name in self.variant.named("upstream") if name not in returned]
        self.abilities = replace(self.abilities, autograd=True, zeros=(*self.abilities.zeros, *unused))

    def dtype(self, precision: Precision) -> str:
        follows = self.demanded or self.container == "tensors" or precision.name in self.abilities.dtypes
        return self.only_dtype or (precision.name if follows else "float64")

    def converter(self, case: Case, precision: Precision) -> Callable[[Array], Any]:
        return containers.converter(self.container, self.dtype(precision), case.options.integers)

    def arguments(self, case: Case, saved: Mapping[str, Array], precision: Precision) -> Iterator[Arguments]:
        return arguments_of(self.call_for(case), case, saved)

    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any:
        return self.call_for(case).run(arguments, self.dtype(precision))

    def places(self, case: Case) -> Mapping[Place, Layout]:
        return self.call_for(case).outputs

    def name_of_output(self, place: Place, case: Case) -> str | None:
        return f"{place.words[0]}.grad" if self._goes_through_autograd(case) else None

    def _goes_through_autograd(self, case: Case) -> bool:
        return bool(case.named("upstream")) and not self.variant.is_backward

    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        return self.call_for(case).write(arguments, self.dtype(precision))


def _are_called_alike(first: Case, second: Case) -> bool:
    return (first.sizes, first.options, first.arrays.keys()) == (second.sizes, second.options, second.arrays.keys())


def arguments_of(call: Call, case: Case, saved: Mapping[str, Array]) -> Iterator[Arguments]:
    # Code may insist on a readout that this variant does not judge, or a size that it does not have.
    unjudged = {"weight_out": np.zeros((SIZES["O"], case.sizes["H"])), "bias_out": np.zeros(SIZES["O"])}
    values: dict[str, Any] = {**unjudged, **SIZES, **case.sizes}
    arrays, layouts = {**case.arrays, **saved}, list(call.arguments.items())
    for of_one_call in zip(*arrays.values()):
        values.update(zip(arrays, of_one_call))
        yield {name: layout.apply(values) for name, layout in layouts}
