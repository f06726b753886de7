"""Reads rules, shape tables, published cases and near misses out of the pages of the standard."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Operand:
    name: str
    shape: tuple[str, ...]
    role: str
    part: str
    """Empty for the variant's own formula; otherwise `unit`, or the further formula that this array belongs to."""


@dataclass(frozen=True)
class Edit:
    """A near miss: in `function`, the text `written` stands where `right` should."""

    function: str
    right: str
    written: str
    rule: str
    cause: str


@dataclass(frozen=True)
class Page:
    name: str
    summary: str
    signature: str
    operands: tuple[Operand, ...]
    largest: dict[str, int]
    """The largest value of each size that is checked."""
    rules: tuple[str, ...]
    published: tuple[str, ...]
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Rule:
    id: str
    page: str
    text: str


@cache
def _texts() -> dict[str, str]:
    found = (path for path in files("rnnspec_spec").iterdir() if path.name.endswith(".md"))
    return dict(sorted((path.name.removesuffix(".md"), path.read_text(encoding="utf-8")) for path in found))


def _section(text: str, title: str) -> str:
    found = re.search(rf"^## {title}\n(.*?)(?=^## |\Z)", text, re.M | re.S)
    return found[1] if found else ""


def _table(text: str, first_heading: str) -> list[list[str]]:
    found = re.search(rf"^\| {first_heading} \|.*\n\|[-| ]+\n((?:\|.*\n)+)", text, re.M)
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in found[1].splitlines()] if found else []


def _code(text: str) -> list[str]:
    return re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)


def _page(name: str, text: str) -> Page:
    shapes = _section(text, "Shapes")
    operands = (
        Operand(array.strip("`"), tuple(re.findall(r"[\w+]+", shape)), role, part.strip("`"))
        for array, shape, role, part in _table(shapes, "Array")
    )
    edits = (
        Edit(function.strip("`"), right.strip("`"), written.strip("`"), rule.strip("`"), cause)
        for cause, function, right, written, rule in _table(_section(text, "Near misses"), "Cause")
    )
    return Page(
        name=name,
        summary=" ".join(text.split("\n\n")[1].split()),
        signature=_code(shapes)[0].strip(),
        operands=tuple(operands),
        largest={size: int(largest) for size, _, largest in _table(shapes, "Size")},
        rules=tuple(re.findall(r"^(?:### |- \[`)([a-z-]+)", _section(text, "Rules"), re.M)),
        published=tuple(_code(_section(text, "Published cases"))),
        edits=tuple(edits),
    )


@cache
def variants() -> dict[str, Page]:
    return {name: _page(name, text) for name, text in _texts().items() if "\n## Shapes\n" in text}


@cache
def rules() -> dict[str, Rule]:
    return {
        rule: Rule(rule, name, body.strip())
        for name, text in _texts().items()
        for rule, body in re.findall(r"^### ([a-z-]+)\n(.*?)(?=^### |\Z)", _section(text, "Rules"), re.M | re.S)
    }
