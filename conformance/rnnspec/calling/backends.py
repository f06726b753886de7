"""Runtimes with ONNX's `Backend` interface, which are checked through the adapter over it."""

import inspect
from typing import Any

from rnnspec.loading.errors import Unloadable, missing_package

INTERFACE = ["prepare", "supports_device"]


def is_backend(code: Any) -> bool:
    """ONNX's own base class is none: it prepares nothing."""
    is_abstract = getattr(code, "__module__", None) == "onnx.backend.base"
    return all(inspect.getattr_static(code, name, None) for name in INTERFACE) and not is_abstract


def adapted(backend: Any) -> Any:
    try:
        from rnnspec_impls.frameworks.onnx_backend import adapt
    except ModuleNotFoundError as error:
        raise Unloadable(missing_package(error)) from None
    return adapt(backend)


def adapting(name: str) -> tuple[str, str]:
    """The lines with which a snippet does the same."""
    return "from rnnspec_impls.frameworks.onnx_backend import adapt", f"{name} = adapt({name})"
