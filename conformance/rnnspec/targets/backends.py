"""Runtimes with ONNX's `Backend` interface, which are checked through the adapter over it."""

import ast
from typing import Any

from rnnspec.loading.errors import Unloadable, missing_package

INTERFACE = ["prepare", "supports_device"]


def is_backend(code: Any) -> bool:
    return all(hasattr(code, name) for name in INTERFACE)


def defines_one(node: ast.AST | None) -> bool:
    if not isinstance(node, ast.ClassDef):
        return False
    methods = {getattr(each, "name", "") for each in node.body}
    inherits = any(ast.unparse(base).endswith("Backend") for base in node.bases)
    return methods >= set(INTERFACE) or (inherits and "prepare" in methods)


def adapted(backend: Any) -> Any:
    try:
        from rnnspec_impls.frameworks.onnx_backend import adapt
    except ModuleNotFoundError as error:
        raise Unloadable(missing_package(error)) from None
    return adapt(backend)


def adapting(name: str, backend: str) -> tuple[str, str]:
    """The lines with which a snippet does the same."""
    return "from rnnspec_impls.frameworks.onnx_backend import adapt", f"{name} = adapt({backend})"
