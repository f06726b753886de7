"""Adapters that present each framework's recurrent layers as the standard's `layer`.

An adapter only moves data, so whatever a check finds belongs to the framework. It raises `NotImplementedError` for an
option that the framework does not have, and passes on every option that it does.
"""

from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


def declares(**facts: object) -> Callable[[Function], Function]:
    """Add `facts` to a function's `rnnspec` attribute, which the checker validates. A later key wins."""

    def attach(function: Function) -> Function:
        vars(function)["rnnspec"] = {**getattr(function, "rnnspec", {}), **facts}
        return function

    return attach
