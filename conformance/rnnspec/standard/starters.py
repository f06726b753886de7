"""Code for a user to fill in."""

import textwrap
from collections.abc import Sequence
from importlib.resources import files

from rnnspec.standard.pages import own
from rnnspec.standard.variants import Variant, variant


def page() -> str:
    return (files("rnnspec.standard") / "starter-page.md").read_text(encoding="utf-8")


def _shaped(chosen: Variant, array: str) -> str:
    # The short form of a layer has one direction.
    return f"{array}: ({', '.join(axis.removeprefix('R') for axis in chosen.operand(array).shape)})"


def starter(name: str, cell: str | None = None) -> str:
    chosen = variant(name, cell)
    signature = chosen.signature
    summary = chosen.page.summary
    if chosen.cell.page in own():
        summary = summary.replace("plain, GRU or LSTM", chosen.cell.name)
    summary = summary.replace("\\", "\\\\").replace('"', "'")  # It must not end the docstring.
    lines = [summary, "", *(_shaped(chosen, array) for array in signature.parameters), "", "Returns:"]
    lines += [f"    {_shaped(chosen, result)}" for result in signature.results]
    docstring = "\n".join(f"    {line}".rstrip() for line in lines).lstrip()
    head = f"def {signature.name}({', '.join(signature.parameters)})"
    return f'{head}:\n    """{docstring}\n    """\n    raise NotImplementedError\n'


def adapter(chosen: Variant, body: Sequence[str]) -> str:
    """A function with the variant's signature, around these lines."""
    signature = chosen.signature
    lines = []
    for verb, arrays in (("Takes", signature.parameters), ("Returns", signature.results)):
        listed = "  ".join(_shaped(chosen, array).replace(": ", "").replace(" ", "") for array in arrays)
        lines += textwrap.wrap(f"{verb} {listed}", 100, initial_indent="# ", subsequent_indent="#   ")
    indented = textwrap.indent("\n".join([*lines, *body]), "    ")
    other = f"# This is {chosen.name}. For another variant, start from: rnnspec new VARIANT"
    return f"{other}\ndef adapter({', '.join(signature.parameters)}):\n{indented}\n"
