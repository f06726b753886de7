"""Code for a user to fill in."""

from importlib.resources import files

from rnnspec.standard.pages import own
from rnnspec.standard.variants import variant


def page() -> str:
    return (files("rnnspec.standard") / "starter-page.md").read_text(encoding="utf-8")


def starter(name: str, cell: str | None = None, body: str = "raise NotImplementedError", called: str = "") -> str:
    chosen = variant(name, cell)
    signature = chosen.signature

    def shaped(array: str) -> str:
        # The short form of a layer has one direction.
        return f"{array}: ({', '.join(axis.removeprefix('R') for axis in chosen.operand(array).shape)})"

    summary = chosen.page.summary
    if chosen.cell.page in own():
        summary = summary.replace("plain, GRU or LSTM", chosen.cell.name)
    summary = summary.replace("\\", "\\\\").replace('"', "'")  # It must not end the docstring.
    lines = [summary, "", *map(shaped, signature.parameters), "", "Returns:"]
    lines += [f"    {shaped(result)}" for result in signature.results]
    docstring = "\n".join(f"    {line}".rstrip() for line in lines).lstrip()
    head = f"def {called or signature.name}({', '.join(signature.parameters)})"
    return f'{head}:\n    """{docstring}\n    """\n    {body}\n'


def adapter(name: str, symbol: str | None) -> str:
    body = f"return {symbol or 'your_function'}(...)  # Pass the arrays as it wants them."
    return "# For another variant, such as layer, start from: rnnspec new VARIANT\n" + starter(
        name, None, body, "adapter"
    )
