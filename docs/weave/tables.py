"""Tables made from data: the known conventions, and the framework matrix."""

import ast
import json
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent
from typing import Any

from rnnspec.calling.conventions import Row, rows
from rnnspec.cases.abilities import OPTION_RULES

ROOT = Path(__file__).parents[2]
MARKS = {"pass": "✓", "fail": "✗"}


def _table(head: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (head, ["---"] * len(head), *rows))


def conventions() -> str:
    def known_by(row: Row) -> str:
        attributes = ", ".join(dict.fromkeys(f"`{place.words[0]}`" for place in row.binding.sets))
        return f"`{row.name}({', '.join(row.binding.takes)})`" if row.name else f"A class with {attributes}"

    lines = [(row.binding.family.value, known_by(row), row.binding.variant) for row in rows()]
    return _table(["Convention", "Known by", "Variant"], map(list, dict.fromkeys(lines)))


def _mark(statuses: list[tuple[str, str]]) -> str:
    """`statuses` has a cell's name and how it did."""
    for status in ("fail", "pass"):
        if cells := [cell for cell, each in statuses if each == status]:
            mark = MARKS[status] + (f" {', '.join(cells)}" if len(cells) < len(statuses) else "")
            return f"**{mark}**" if status == "fail" else mark
    return "–"


def matrix() -> str:
    """It holds no links, since MkDocs and Zensical resolve those in a block's output differently."""
    frameworks = json.loads((ROOT / "docs" / "matrix.json").read_text())["frameworks"]

    def marks(dtype: str, rules: Any) -> list[str]:
        found = []
        for framework in frameworks.values():
            statuses = []
            for row in framework["results"]:
                ran = [status for rule, status in row["rules"].items() if rules(rule) and status != "skipped"]
                if row["variant"] == "layer" and row["dtype"] == dtype and ran:
                    cell = row["symbol"].removeprefix("layer[").removesuffix("]").upper()
                    statuses.append((cell, "fail" if "fail" in ran else "pass" if "pass" in ran else "unsupported"))
            found.append(_mark(statuses))
        return found

    rows = [
        [
            "Version",
            *(next(iter(framework["versions"].values())).partition("+")[0] for framework in frameworks.values()),
        ]
    ]
    rows.append(["float32, no options", *marks("float32", lambda rule: rule not in OPTION_RULES)])
    for option in (*OPTION_RULES, "combined-options"):
        rows.append([f"`{option}`", *marks("float32", option.__eq__)])
    rows += [[dtype, *marks(dtype, bool)] for dtype in ("float64", "float16", "bfloat16")]
    return _table(["", *frameworks], rows)


def deviations() -> str:
    blocks = []
    for path in sorted((ROOT / "impls" / "deviations").glob("*/*.py")):
        code = path.read_text(encoding="utf-8")
        summary = (ast.get_docstring(ast.parse(code)) or "").splitlines()[0]
        script = indent(f"```python\n{code}```", "    ")
        blocks.append(f'??? failure "{summary}"\n\n    `{path.relative_to(ROOT).as_posix()}`\n\n{script}\n')
    return "\n".join(blocks)
