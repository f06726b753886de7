"""The implementations that are known by name. Any installed package can add to them, with an entry point."""

import difflib
import sys
from functools import cache
from importlib import metadata

GROUP = "rnnspec.implementations"
NEEDED = ("rnnspec", "rnnspec_impls", "rnnspec_spec", "hypothesis", "IPython", "ml_dtypes", "orjson", "psutil")
LIBRARIES = {*sys.stdlib_module_names, *NEEDED, "numpy", "torch", "jax", "scipy", "onnx"}
"""A file of the user's with one of these names does not hide the library."""


@cache
def registered() -> dict[str, str]:
    return {entry.name: entry.value for entry in sorted(metadata.entry_points(group=GROUP))}


def how_to_install(name: str) -> str:
    extra = name.removesuffix("-nn")
    if extra not in (metadata.metadata("rnnspec").get_all("Provides-Extra") or ()):
        return ""
    return f'Install the extra {extra!r}: in a clone of rnnspec, run pip install ".[{extra}]"'


def not_found(target: str) -> str:
    nearest = difflib.get_close_matches(target, registered(), n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"There is no file, folder, module or registered implementation of this name.{hint}"
