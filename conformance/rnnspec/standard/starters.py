"""Code for a user to fill in."""

from rnnspec.standard import pages


def starter(variant: str, body: str = "raise NotImplementedError") -> str:
    page = pages.variants()[variant]
    head = page.signature.partition(": ...")[0]
    names = head.partition("(")[2].rstrip(")").split(", ")
    shapes = {
        each.name: ", ".join(each.shape).replace("GH", "H").replace("RH", "H") for each in reversed(page.operands)
    }
    own = [each.name for each in page.operands if each.role == "output" and not each.part and each.shape[0] != "LR"]
    lines = [page.summary, "", *(f"{name}: ({shapes[name]})" for name in names), "", "Returns:"]
    lines += [f"    {name}: ({shapes[name]})" for name in own]
    docstring = "\n".join(f"    {line}".rstrip() for line in lines).lstrip()
    return f'{head}:\n    """{docstring}\n    """\n    {body}\n'


def adapter(variant: str, symbol: str | None) -> str:
    code = starter(variant, f"return {symbol or 'your_function'}(...)  # Pass the arrays as it wants them.")
    return (
        f"# For another variant, such as layer, start from: rnnspec new VARIANT\ndef adapter({code.partition('(')[2]}"
    )
