"""Turns a forward call on tensors into one that gives its gradients."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from rnnspec.calling.calls import Build, Call, Step, Store, Variables
from rnnspec.calling.containers import is_tensor
from rnnspec.calling.layouts import Layout
from rnnspec.calling.places import RESULT, Place
from rnnspec.standard.cells import gradient_of


@dataclass(frozen=True)
class Track(Step):
    places: tuple[Place, ...]
    """Of tensors among the arguments."""

    def run(self, variables: Variables) -> None:
        for place in self.places:
            variables.tracked[str(place)] = place.get(variables.arguments[place.root]).requires_grad_()

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return ["tracked = {" + ", ".join(f"{str(place)!r}: {place}.requires_grad_()" for place in self.places) + "}"]


def _weighted(output: Any, upstream: Any) -> Any:
    """An output may be a list or a dict of steps."""
    if is_tensor(output):
        return (output * upstream).sum()
    return sum((output[at] * each).sum() for at, each in enumerate(upstream))


@dataclass(frozen=True)
class Differentiate(Step):
    """Of the sum of all outputs, each weighted by its upstream gradient. One that is cut off contributes nothing."""

    upstreams: Mapping[Place, str]
    """For each output, the variable with its upstream gradient."""

    def loss(self, variables: Variables) -> Any:
        pairs = self.upstreams.items()
        return sum(_weighted(place.get(variables.result), variables.arguments[name]) for place, name in pairs)

    def run(self, variables: Variables) -> None:
        import torch

        loss = self.loss(variables)
        found = torch.autograd.grad(loss.requires_grad_(), list(variables.tracked.values()), materialize_grads=True)
        variables.result = dict(zip(variables.tracked, found))

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        pairs = ", ".join(f"({place}, {upstream})" for place, upstream in self.upstreams.items())
        return [
            f"pairs = [{pairs}]",
            "loss = sum((output[at] * each).sum() for output, upstream in pairs for at, each in enumerate(upstream))",
            "found = torch.autograd.grad(loss.requires_grad_(), list(tracked.values()), materialize_grads=True)",
            "result = dict(zip(tracked, found))",
        ]


class IsAttached(Differentiate):
    """Only asks whether a gradient reaches any of the tracked tensors."""

    def run(self, variables: Variables) -> None:
        import torch

        loss, tracked = self.loss(variables).requires_grad_(), list(variables.tracked.values())
        variables.result = any(each is not None for each in torch.autograd.grad(loss, tracked, allow_unused=True))


def differentiated(forward: Call, inputs: Collection[str], upstreams: Collection[str], only_asks: bool) -> Call:
    """The call that gives the gradients of these of the spec's inputs, in the layouts in which they are passed."""
    tracked: dict[Place, Layout] = {}
    for variable, whole in forward.arguments.items():
        for place, layout in whole.leaves(Place(variable)):
            if layout.arrays and all(name in inputs for name in layout.arrays):
                tracked[place] = layout

    arguments, weighted = dict(forward.arguments), {}
    for place, layout in forward.outputs.items():
        if (upstream := gradient_of(layout.arrays[0])) in upstreams:
            arguments[upstream] = layout.gradient
            weighted[place] = upstream

    setting_up = list(takewhile(lambda step: isinstance(step, Build | Store), forward.steps))
    calling = forward.steps[len(setting_up) :]
    last = IsAttached(weighted) if only_asks else Differentiate(weighted)
    steps = (*setting_up, Track(tuple(tracked)), *calling, last)
    outputs = {RESULT.at(str(place)): layout.gradient for place, layout in tracked.items()}
    return replace(forward, arguments=arguments, steps=steps, outputs=outputs, records_graph=True)
