"""What can be learnt about a function or class without calling it."""

import inspect
from typing import Any


def _inherits_from(code: Any, module: str) -> bool:
    return isinstance(code, type) and any(base.__module__ == module for base in code.__mro__)


def is_keras_layer(code: Any) -> bool:
    return _inherits_from(code, "keras.src.layers.layer")


def is_keras_cell(code: Any) -> bool:
    """A layer with `call(self, inputs, states)`. A whole recurrent layer's state is optional, and a cell's is not."""
    required = parameter_names(code.call)[1] if is_keras_layer(code) else []
    return len(required) == 3 and ("state" in required[2] or _has_state_size(code))


def _has_state_size(layer: type) -> bool:
    constructors = (getattr(vars(base).get("__init__"), "__code__", None) for base in layer.__mro__)
    return hasattr(layer, "state_size") or any("state_size" in each.co_names for each in constructors if each)


def is_module(code: Any) -> bool:
    """On its torch back end, a Keras layer is a module only underneath."""
    return _inherits_from(code, "torch.nn.modules.module") and not is_keras_layer(code)


def is_autograd_function(code: Any) -> bool:
    """A subclass of `torch.autograd.Function`. It is a class only in name, and is called through `apply`."""
    return _inherits_from(code, "torch.autograd.function")


def _takes_context(function: type) -> bool:
    """An autograd function's `forward` does, unless the class has a `setup_context` of its own."""
    owner = next((base for base in function.__mro__ if "setup_context" in vars(base)), None)
    return owner is None or owner.__module__ == "torch.autograd.function"


def parameters(code: Any) -> list[inspect.Parameter]:
    if is_autograd_function(code):
        return parameters(code.forward)[1:] if _takes_context(code) else parameters(code.forward)
    try:
        found = inspect.signature(code).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def parameter_names(code: Any) -> tuple[list[str], list[str]]:
    """All of them, and those without a default."""
    every = parameters(code)
    return [each.name for each in every], [each.name for each in every if each.default is each.empty]


def keyword_only(code: Any) -> set[str]:
    return {each.name for each in parameters(code) if each.kind is each.KEYWORD_ONLY}


def method_of(code: Any, name: str | None) -> Any:
    """The function that calling this method runs; with no such method, `code` itself."""
    if is_module(code) and name == "__call__":
        name = "forward"
    if is_keras_layer(code) and name == "__call__":
        name = "call"
    # A ScriptModule's class has no `forward`: it keeps its compiled methods apart.
    if is_module(code) and (scripted := getattr(code, "_methods", {}).get(name)):
        return scripted.original_method
    return getattr(code, name or "", code)
