"""Takes a torch module's gradients through autograd, and puts them in the spec's layout."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling import containers
from rnnspec.calling.subjects import Arguments, compiled, evaluate
from rnnspec.standard.case import Case

if TYPE_CHECKING:
    from rnnspec.calling.python_subjects import PythonSubject


def renamed(layout: str, old: str, new: str) -> str:
    return re.sub(rf"\b{old}\b", new, layout)


def wanted(subject: PythonSubject) -> list[str]:
    return [name for name in subject.variant.named("output") if name.removeprefix("grad_") in subject.binding.used]


def gradients(
    forward: Callable[[], Any], place: str, subject: PythonSubject, passed: Arguments, case: Case
) -> dict[str, Array]:
    import torch

    positions, total = {}, 0
    for name, array in case.arrays.items():
        positions[name] = total + np.arange(array[0].size).reshape(array[0].shape)
        total += array[0].size
    tensors, where = [], []
    for own, layout in subject.layouts.items():
        if any(f"grad_{name}" in wanted(subject) for name in compiled(layout).co_names):
            like = evaluate(layout, {**case.sizes, **positions})
            tensors += [tensor.requires_grad_() for _, tensor in containers.leaves(passed[own], like)]
            where += [moved for _, moved in containers.leaves(like, like)]
    flat = np.zeros(total)
    with torch.enable_grad():
        output = evaluate(place, {"result": forward()})
        output = torch.stack(list(output)) if isinstance(output, list | tuple) else output
        if output.requires_grad:
            found = torch.autograd.grad(output, tensors, passed["upstream"], materialize_grads=True)
            for moved, gradient in zip(where, found):
                flat[moved] = containers.to_array(gradient)
    return {name: flat[positions[name.removeprefix("grad_")]] for name in wanted(subject)}


def code(call: str, place: str, subject: PythonSubject) -> list[str]:
    """The same, for a snippet: `result` holds each gradient as the module lays it out."""
    owners = {name: own for own, layout in subject.layouts.items() for name in compiled(layout).co_names}
    held = {name: owners[name.removeprefix("grad_")] for name in wanted(subject)}
    return [
        f"held = {{{', '.join(f'{name!r}: {own}.requires_grad_()' for name, own in held.items())}}}",
        call,
        f"found = torch.autograd.grad({place}, list(held.values()), upstream, materialize_grads=True)",
        "result = dict(zip(held, found))",
    ]
