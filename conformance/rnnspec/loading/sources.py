"""Reads a Python file or a notebook into syntax trees."""

import ast
import json
import linecache
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from rnnspec.loading.errors import Unloadable, quoted

CODE_SUFFIXES = ("", ".ipynb")
"""Besides any name with .py in it. A script may have no suffix."""
LARGEST = {".ipynb": 100 * 2**20}
LARGEST_CODE = 2**20
PYTHON_CELL_MAGICS = ("time", "capture", "prun")
"""These run their cell as Python, and keep what it defines."""


@dataclass(frozen=True)
class Passage:
    """A file, or one cell of a notebook."""

    name: str
    """As in a traceback."""
    text: str
    tree: ast.Module
    problem: str | None = None
    """The syntax error of a cell that does not parse. Its tree then holds those of its lines that parse alone."""


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def read(path: Path) -> list[Passage]:
    try:
        if not path.is_file():
            raise Unloadable("It is not a file that can be read." if path.exists() else "There is no such file.")
        if path.stat().st_size > (largest := LARGEST.get(path.suffix.lower(), LARGEST_CODE)):
            raise Unloadable(f"The file is larger than the limit of {largest >> 20} MB.")
        data = path.read_bytes()
    except OSError as error:
        raise Unloadable(f"The file cannot be read: {error.strerror}.") from None
    if path.suffix.lower() not in CODE_SUFFIXES and ".py" not in path.name.lower():
        raise Unloadable("It is neither a Python file nor a notebook.")
    if b"\0" in data:
        raise Unloadable("The file is binary (an archive, perhaps) or saved as UTF-16; Python reads neither.")
    if is_notebook(path) and data.strip():
        return _notebook(path, data)
    return [parse(str(path), _decoded(data))]


def _decoded(data: bytes) -> str:
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise Unloadable(f"The file is not text in UTF-8 or in an encoding that it declares: {error}.") from None


def _notebook(path: Path, data: bytes) -> list[Passage]:
    try:
        cells = enumerate(json.loads(data)["cells"], start=1)
        texts = {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise Unloadable(f"The file is not a Jupyter notebook of format 4: {error!r}.") from None
    if sum(map(len, texts.values())) > LARGEST_CODE:
        raise Unloadable(f"The notebook's code is larger than the limit of {LARGEST_CODE >> 20} MB.")
    passages = []
    for number, text in texts.items():
        name = f"{path}, cell {number}"
        try:
            passages.append(parse(name, text))
        except Unloadable as error:
            passages.append(Passage(name, text, _lines_that_parse(text), f"In cell {number}: {error}"))
    problems = [passage.problem for passage in passages if passage.problem]
    if problems and not any(passage.tree.body for passage in passages if not passage.problem):
        raise Unloadable(problems[0])
    return passages


def _lines_that_parse(text: str) -> ast.Module:
    body = []
    for line in text.splitlines():
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            body += ast.parse(line).body
    return ast.Module(body, [])


def definitions_in(broken: Passage) -> dict[str, str]:
    """The text of each function and class that a cell would have defined."""
    found = re.finditer(r"^(?:async +)?(?:def|class) +(\w+).*?(?=^\w|\Z)", broken.text, re.M | re.S)
    return {each[1]: each[0] for each in found}


def _tree(name: str, text: str) -> ast.Module:
    tree = ast.parse(text, name)
    compile(tree, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return tree


def _as_python(text: str) -> str:
    """With IPython's own syntax turned into calls of `get_ipython()`. Lines keep their numbers."""
    from IPython.core.inputtransformer2 import TransformerManager

    blank_lines = "\n" * text[: len(text) - len(text.lstrip())].count("\n")
    first, _, rest = text.lstrip().partition("\n")
    if first.startswith("%%") and first[2:].partition(" ")[0].strip() in PYTHON_CELL_MAGICS:
        return f"{blank_lines}\n{_as_python(rest)}"
    return blank_lines + str(TransformerManager().transform_cell(text))  # type: ignore[no-untyped-call]


def parse(name: str, text: str) -> Passage:
    try:
        try:
            tree = _tree(name, text)
        except SyntaxError:
            # A notebook that is saved as a .py file keeps its magics, so this is not for notebooks alone.
            text = _as_python(text)
            tree = _tree(name, text)
    except SyntaxError as error:
        lines = text.split("\n")
        number = min(error.lineno or 1, len(lines))
        raise Unloadable(f"Syntax error on line {number}, {error.msg}{quoted(name, lines[number - 1])}") from None
    except (RuntimeError, MemoryError, ValueError):
        raise Unloadable("The code is nested too deeply for Python to compile.") from None
    linecache.cache[name] = (len(text), None, [line + "\n" for line in text.split("\n")], name)
    return Passage(name, text, tree)
