"""Adapters that present each framework's recurrent layers as the standard's `layer`.

An adapter only moves data, so whatever a check finds belongs to the framework. It raises `NotImplementedError` for an
option that the framework does not have, and passes on every option that it does.
"""

from collections.abc import Callable
from typing import Literal, TypedDict, TypeVar, Unpack

Function = TypeVar("Function", bound=Callable[..., object])


class Declaration(TypedDict, total=False):
    """What the checker must know about a function in order to judge it fairly."""

    dtypes: list[Literal["float64", "float32", "float16", "bfloat16"]]
    """The precisions offered. The function receives arrays of exactly these types."""
    compiles: bool
    """Whether a new shape is costly."""
    padding: Literal["zero", "previous", "unspecified"]
    """The output at padded steps."""
    clip_cell: bool
    """Whether `clip` also covers the LSTM's cell state before its output activation."""
    zeros: dict[str, list[str]]
    """For each cell, the biases that must stay zero: `bias_hh` for all of one, `bias_hh:rz` for some gates' blocks."""
    network: bool
    """Whether it needs the network, to reach a device."""
    packages: list[str]
    """The distributions whose versions the report records."""


def declares(**facts: Unpack[Declaration]) -> Callable[[Function], Function]:
    """Add `facts` to a function's `rnnspec` attribute. A key that is given again takes its new value."""

    def attach(function: Function) -> Function:
        vars(function)["rnnspec"] = {**getattr(function, "rnnspec", {}), **facts}
        return function

    return attach
