"""Reads a Python file or a notebook into syntax trees."""

import ast
import json
import keyword
import linecache
import re
import textwrap
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from rnnspec.targets.errors import Unloadable

LARGEST = {".ipynb": 100 * 2**20}
LARGEST_CODE = 2**20
MAGIC = re.compile(r"(\s*)(?:[%!?].*|[\w., ]+=\s*[%!].*|[\w.]+\?+\s*)")
IMPORTING_MAGIC = re.compile(r"%(pylab)\b|%run +(?:\./)?([A-Za-z_]\w*)\.py\b")
"""These bring in names as a star import does."""
PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun", "%%writefile")


def read(path: Path) -> list[tuple[str, ast.Module]]:
    """Each cell's name and tree. A plain file is one cell."""
    try:
        if not path.is_file():
            raise Unloadable("It is not a file that can be read." if path.exists() else "There is no such file.")
        if path.stat().st_size > (largest := LARGEST.get(path.suffix.lower(), LARGEST_CODE)):
            raise Unloadable(f"The file is larger than the limit of {largest >> 20} MB.")
        data = path.read_bytes()
    except OSError as error:
        raise Unloadable(f"The file cannot be read: {error.strerror}.") from None
    if b"\0" in data:
        raise Unloadable("The file is binary (an archive, perhaps) or saved as UTF-16; Python reads neither.")
    if path.suffix.lower() == ".ipynb" and data.strip():
        return _notebook(path, data)
    return [(str(path), _parse(str(path), _decoded(data)))]


def _decoded(data: bytes) -> str:
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise Unloadable(f"The file is not text in UTF-8 or in an encoding that it declares: {error}.") from None


def _notebook(path: Path, data: bytes) -> list[tuple[str, ast.Module]]:
    try:
        cells = enumerate(json.loads(data)["cells"], start=1)
        texts = {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise Unloadable(f"The file is not a Jupyter notebook of format 4: {error!r}.") from None
    if sum(map(len, texts.values())) > LARGEST_CODE:
        raise Unloadable(f"The notebook's code is larger than the limit of {LARGEST_CODE >> 20} MB.")
    found, broken, problems = [], dict[str, tuple[str, str]](), []
    for number, text in texts.items():
        if text.lstrip().startswith("%%") and not text.lstrip().startswith(PYTHON_CELL_MAGICS):
            continue
        name = f"{path}, cell {number}"
        try:
            found.append((name, _parse(name, textwrap.dedent(text))))
        except Unloadable as error:
            problems.append(f"In cell {number}: {error}")
            broken |= dict.fromkeys(_meant(text), (f"cell {number}", text))
    if problems and not any(tree.body for _, tree in found):
        raise Unloadable(problems[0])
    # A notebook runs with broken cells in it. What only they define raises their syntax error when it is needed.
    defined = {name for _, tree in found for node in tree.body for name in _bound(node)}
    lines = [
        f"{name} = compile({text!r}, {cell!r}, 'exec')"
        for name, (cell, text) in broken.items()
        if name not in defined and name.isidentifier() and not keyword.iskeyword(name)
    ]
    return [("<binding>", ast.parse("\n".join(lines))), *found]


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Assign):
        return [target.id for target in node.targets if isinstance(target, ast.Name)]
    return [node.name] if isinstance(node, ast.FunctionDef | ast.ClassDef) else []


def _meant(broken: str) -> list[str]:
    """The names that a cell would have bound, as far as its lines show one by one."""
    names = re.findall(r"^(?:def|class) +(\w+)", broken, re.M)
    for line in broken.splitlines():
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            names += [name for node in ast.parse(line).body for name in _bound(node)]
    return names


def _parse(name: str, text: str) -> ast.Module:
    lines = text.split("\n")
    linecache.cache[name] = (len(text), None, [line + "\n" for line in lines], name)
    for _ in range(200):
        try:
            tree = ast.parse("\n".join(lines), name)
            compile(tree, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            return tree
        except SyntaxError as error:
            problem, at = error, min(error.lineno or 1, len(lines)) - 1
            if not (magic := MAGIC.fullmatch(lines[at])):
                break
            end = next((last for last in range(at, len(lines)) if not lines[last].rstrip().endswith("\\")), at)
            source = IMPORTING_MAGIC.match(lines[at])
            instead = f"from {source[1] or source[2]} import *" if source else magic[1] + "pass"
            lines[at : end + 1] = [instead, *[""] * (end - at)]
        except (RecursionError, MemoryError, ValueError):
            raise Unloadable("The code is nested too deeply for Python to compile.") from None
    raise Unloadable(f"Syntax error on line {at + 1}, {problem.msg}: {lines[at].strip()[:120]}")
