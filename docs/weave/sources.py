"""Quotes the project's own source. It is read and not imported, so that the site builds without torch."""

import ast
from importlib.resources import files
from textwrap import indent

IMPLEMENTATIONS = {"Pure Python": "pure", "NumPy": "numpy", "PyTorch": "torch"}


def _definitions(text: str) -> dict[str, str]:
    lines, found = text.splitlines(), {}
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            first = min(each.lineno for each in [node, *node.decorator_list])
            found[node.name] = "\n".join(lines[first - 1 : node.end_lineno])
    return found


def _quoted(package: str, path: str, names: tuple[str, ...]) -> str:
    definitions = _definitions(files(package).joinpath(path).read_text(encoding="utf-8"))
    code = "\n\n\n".join(definitions[name] for name in names or definitions)
    return f'```python title="{package}/{path}"\n{code}\n```'


def implementations(file: str, *names: str) -> str:
    """A tab for each implementation, with the named definitions of `file`, or all of them."""
    return "\n\n".join(
        f'=== "{title}"\n\n' + indent(_quoted("rnnspec_impls", f"{folder}/{file}", names), "    ")
        for title, folder in IMPLEMENTATIONS.items()
    )
