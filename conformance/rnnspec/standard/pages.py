"""Reads formulas, shape tables, rules, published cases and near misses out of pages. It runs none of their code."""

import ast
import os
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from rnnspec.standard.choices import UsageError, one_of

ROLES = ("input", "state", "memory", "weights", "recurrent", "bias", "upstream", "saved", "output")
AXIS = re.compile(r"[1-9]?\d*[GLR]*[TNDHO](\+[1-9]?\d*[DHO])*|LR")
MISTAKE = re.compile(r"^((?: *#.*\n)+)(?: *\n)*((?: *[^#\s].*\n)+)", re.M)
USUAL_SIZES = {"N": 257, "D": 257, "H": 257, "O": 33}
LARGEST_PAGE = 100_000
PYTHON = ("python", "py", "python3")
DERIVED = ("layer", "cell-backward", "layer-backward")
"""These are derived from any cell. A test holds the code on their pages to what is derived."""
PLAIN = "rnn"
"""The cell that is meant where none is named."""


@dataclass(frozen=True)
class Operand:
    name: str
    shape: tuple[str, ...]
    role: str
    part: str = ""
    """Empty for the variant's own formula; otherwise `unit`, `readout` or `gradients`."""
    line: int | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Code:
    """A block of Python, and the line of its page on which it starts."""

    text: str
    line: int


@dataclass(frozen=True)
class Mistake:
    """A near miss on a page: lines that take the place of the formula's own."""

    cause: str
    rule: str
    code: Code


@dataclass(frozen=True, eq=False)
class Page:
    name: str
    file: str
    summary: str
    formula: Code | None
    """None if the variant is derived from a cell, as the layer and the backward passes are."""
    cell: str | None
    """Its name in a layer, if it can stand in one."""
    gates: str
    """A letter for each block of its weights."""
    operands: tuple[Operand, ...]
    largest: dict[str, int]
    """The largest value of each size that is checked."""
    rules: tuple[str, ...]
    published: tuple[Code, ...]
    mistakes: tuple[Mistake, ...]

    @property
    def is_backward(self) -> bool:
        return any(operand.role == "upstream" for operand in self.operands)

    def error(self, line: int | None, problem: str) -> UsageError:
        return _error(self.file, line, problem)


@dataclass(frozen=True)
class Rule:
    id: str
    page: str
    text: str


def _error(file: str, line: int | None, problem: str) -> UsageError:
    return UsageError(f"{Path(file).name}, line {line}: {problem}" if line else f"{Path(file).name}: {problem}")


@dataclass(frozen=True)
class _Text:
    """A stretch of a page, which knows its line numbers."""

    text: str
    line: int = 1

    def _at(self, found: re.Match[str], group: int | str = 1) -> "_Text":
        return _Text(found[group], self.line + self.text.count("\n", 0, found.start(group)))

    def section(self, title: str) -> "_Text":
        found = re.search(rf"^## {title} *\n(.*?)(?=^## |\Z)", self.text, re.M | re.S | re.I)
        return self._at(found) if found else _Text("")

    def rows(self, first_heading: str) -> Iterator[tuple[int, list[str]]]:
        """Of the table that starts with this heading, each with its line."""
        found = re.search(rf"^\|[ *]*{first_heading}[ *]*\|.*\n\|[-|: ]+\n((?:\|.*(?:\n|\Z))+)", self.text, re.M | re.I)
        for line, row in enumerate(found[1].splitlines(), self._at(found).line) if found else ():
            yield line, [cell.strip(" `") for cell in row.strip().strip("|").split("|")]

    def blocks(self, languages: tuple[str, ...] = PYTHON) -> list[Code]:
        fenced = re.finditer(r"^```(?P<language>\w*)[^\n`]*\n(?P<code>.*?)^```", self.text, re.M | re.S)
        found = (self._at(each, "code") for each in fenced if each["language"].lower() in languages)
        return [Code(each.text, each.line) for each in found]


def _operands(file: str, text: _Text) -> Iterator[Operand]:
    for line, cells in text.rows("Array"):
        try:
            name, shape, role, part, *_ = [*cells, ""]
        except ValueError:
            raise _error(file, line, "A row needs an array's name, its shape and its role.") from None
        axes = tuple(filter(None, re.sub(r"[\s()\[\]*×]", "", shape).split(",")))
        if not name.isidentifier():
            raise _error(file, line, f"{name!r} is not a Python name.")
        if not axes or not all(map(AXIS.fullmatch, axes)):
            raise _error(file, line, f"{shape} is not a shape such as (N, H), (3H, D) or (H, D+H).")
        try:
            one_of("role", role.lower(), ROLES)
        except UsageError as error:
            raise _error(file, line, str(error)) from None
        yield Operand(name, axes, role.lower(), part, line)


def _sizes(file: str, text: _Text) -> Iterator[tuple[str, int]]:
    for line, (size, *rest) in text.rows("Size"):
        if size not in list("TNDHO") or not rest or not re.fullmatch(r"[1-9]\d{0,2}|10[0-2]\d", rest[-1]):
            raise _error(file, line, "A row needs a size, such as H, and ends in its largest value, from 1 to 1029.")
        yield size, int(rest[-1])


def _mistakes(block: Code) -> Iterator[Mistake]:
    """Each starts with a comment that gives its cause, and perhaps the rule that it breaks, in square brackets."""
    for found in MISTAKE.finditer(block.text):
        comment = " ".join(found[1].replace("#", "").split())
        ruled = re.fullmatch(r"(.*) \[([a-z-]+)\]", comment)
        cause, rule = ruled.groups() if ruled else (comment, "formula")
        line = block.line + block.text.count("\n", 0, found.start(2))
        yield Mistake(cause, rule, Code(textwrap.dedent(found[2]), line))


def _page(name: str, file: str, text: _Text) -> Page:
    cell, gates = next(([*cells, ""][:2] for _, cells in text.rows("Cell")), (None, ""))
    return Page(
        name=name,
        file=file,
        summary=" ".join([*text.text.split("\n\n"), ""][1].split()),
        formula=None if name in DERIVED else next(iter(text.section("Executable definition").blocks()), None),
        cell=cell,
        gates="".join(re.findall(r"\b[a-z]\b", gates)),
        operands=tuple(_operands(file, text)),
        largest=dict(_sizes(file, text)),
        rules=tuple(re.findall(r"^(?:### |- \[?`)([a-z-]+)", text.section("Rules").text, re.M)),
        published=tuple(text.section("Published cases").blocks()),
        mistakes=tuple(each for block in text.section("Near misses").blocks() for each in _mistakes(block)),
    )


@cache
def _texts() -> dict[str, _Text]:
    found = (path for path in files("rnnspec_spec").iterdir() if path.name.endswith(".md"))
    texts = sorted((path.name.removesuffix(".md"), path.read_text(encoding="utf-8")) for path in found)
    return {name: _Text(text) for name, text in texts}


@cache
def _standard() -> dict[str, Page]:
    return {name: _page(name, f"{name}.md", text) for name, text in _texts().items() if text.section("Shapes").text}


@cache
def rules() -> dict[str, Rule]:
    return {
        rule: Rule(rule, name, body.strip())
        for name, text in _texts().items()
        for rule, body in re.findall(r"^### ([a-z-]+)\n(.*?)(?=^### |\Z)", text.section("Rules").text, re.M | re.S)
    }


_own: list[Page] = []


def variants() -> dict[str, Page]:
    """The standard's pages, and then the user's own."""
    return _standard() | {page.name: page for page in _own}


def own() -> list[Page]:
    return list(_own)


@contextmanager
def including(path: str | Path | None) -> Iterator[None]:
    """Meanwhile the cell on this page is a variant like any other."""
    before = list(_own)
    _own[:] = [own_page(path)] if path else before
    try:
        yield
    finally:
        _own[:] = before


def own_page(path: str | Path) -> Page:
    """The same text gives the same page, so that what is derived from it is derived once."""
    file = os.path.abspath(path)
    try:
        with open(file, encoding="utf-8-sig") as opened:
            text = opened.read(LARGEST_PAGE + 1)
    except (OSError, UnicodeError) as error:
        raise _error(file, None, f"The page cannot be read: {getattr(error, 'strerror', error)}.") from None
    if len(text) > LARGEST_PAGE:
        raise _error(file, None, f"The page is longer than the limit of {LARGEST_PAGE:,} characters.")
    return _own_page(file, _Text(text))


@cache
def _own_page(file: str, text: _Text) -> Page:
    """It may leave out all but its formula and its table of arrays."""
    page = _page("", file, text)
    functions = (block for block in text.blocks((*PYTHON, "")) if re.search(r"^def ", block.text, re.M))
    operands = tuple(replace(each, part="") for each in page.operands)  # A fourth column holds the author's notes.
    page = replace(page, formula=page.formula or next(functions, None), operands=operands)
    if not page.formula:
        raise _error(file, None, "A page needs a block of Python with a function in it. `rnnspec new page` prints one.")
    if not page.operands:
        raise _error(
            file, None, "A page needs a table headed `| Array | Shape | Role |`, with a bar at each end of a row."
        )
    _check_extras(page, text)
    function = main_function(page, page.formula).name
    cell = page.cell or function.removesuffix("_forward").removesuffix("_cell")
    name = f"{cell.lower().replace('_', '-')}-cell"
    if name in _standard() or cell in [each.cell for each in _standard().values()] or not cell.isidentifier():
        raise _error(file, page.formula.line, f"The cell cannot be called {cell}. Give it a name of its own.")
    named = [(rule, None) for rule in page.rules] + [(each.rule, each.code.line - 1) for each in page.mistakes]
    for rule, line in named:
        if rule not in rules():
            raise _error(file, line, f"There is no rule called {rule}.")
    return replace(page, name=name, cell=cell, largest=USUAL_SIZES | page.largest, rules=_rules_for(page))


def _check_extras(page: Page, text: _Text) -> None:
    """What the optional parts of a user's page hold must not be dropped in silence."""
    for line, (size, *_) in text.rows("Size"):
        if size not in list("NDH"):
            raise page.error(line, "A cell has the sizes N, D and H.")
    blocks = {axis for each in page.operands for axis in each.shape}
    for line, (_, *rest) in text.rows("Cell"):
        count = len(page.gates)
        if rest and rest[0].strip(" -–—") and (not count or len(set(page.gates)) < count):
            raise page.error(line, "Each gate needs one small letter of its own, as in `z, r, n`.")
        if count > 1 and f"{count}H" not in blocks:
            raise page.error(
                line, f"There are {count} gates, but no array has an axis of {count}H. Mend them, or leave them out."
            )
    for block in text.section("Near misses").blocks():
        unread = MISTAKE.sub(lambda found: "\n" * found[0].count("\n"), block.text)
        for line, row in enumerate(unread.splitlines(), block.line):
            if row.strip() and not row.lstrip().startswith("#"):
                raise page.error(line, "A near miss needs a comment above it that gives its cause.")


def _rules_for(page: Page) -> tuple[str, ...]:
    """Those that all the standard's cells have, and any more that the page lists."""
    first, *others = (each.rules for each in _standard().values() if each.cell)
    shared = [rule for rule in first if all(rule in each for each in others)]
    earned = [rule for rule, has in (("gate-order", page.gates), ("published-cases", page.published)) if has]
    return tuple(dict.fromkeys([*shared, *earned, *page.rules]))


def syntax(page: Page, code: Code) -> ast.Module:
    """With the page's own line numbers."""
    try:
        return ast.parse("\n" * (code.line - 1) + code.text)
    except (SyntaxError, ValueError) as error:
        raise page.error(getattr(error, "lineno", code.line), f"{getattr(error, 'msg', error)}.") from None


def main_function(page: Page, code: Code) -> ast.FunctionDef:
    return main_in(page, syntax(page, code))


def main_in(page: Page, tree: ast.Module) -> ast.FunctionDef:
    """The last of those that take the most of the table's arrays. Any others are its helpers."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    if not functions:
        line = page.formula.line if page.formula else None
        raise page.error(line, "The formula must be a function, such as `def my_cell(x, h_prev, ...):`.")
    listed = {each.name for each in page.operands}
    return max(reversed(functions), key=lambda each: len(listed.intersection(arrays_taken(page, each))))


def arrays_taken(page: Page, function: ast.FunctionDef) -> list[str]:
    """Its last parameters are constants, such as `dt=0.1`, if they have defaults and are not in the table."""
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    required = len(names) - len(function.args.defaults)
    while len(names) > required and all(each.name != names[-1] for each in page.operands):
        names.pop()
    return names
