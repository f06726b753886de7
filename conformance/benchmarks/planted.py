"""Checks right programs with one line changed, and with legitimate rewrites.

usage: planted.py [FOLDER [ID...]]      FOLDER holds the programs and their `edits.toml`
"""

import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import rnnspec
from rnnspec.judging.results import Result, reason

PROGRAMS = Path(__file__).parents[1] / "tests" / "programs"


@dataclass(frozen=True)
class Edit:
    id: str
    text: str
    """The whole program."""
    line: int | None = None
    """That of the fault, if it is one."""


def edits_in(folder: Path) -> Iterator[Edit]:
    listed = tomllib.loads((folder / "edits.toml").read_text())
    for path in sorted(folder.glob("*.py")):
        yield Edit(path.stem, path.read_text())
    for fault in listed["fault"]:
        text = (folder / fault["program"]).read_text()
        yield Edit(
            fault["id"], text.replace(fault["old"], fault["new"]), text.partition(fault["old"])[0].count("\n") + 1
        )
    for rewrite in listed["rewrite"]:
        text = (folder / rewrite["program"]).read_text()
        for old, new in rewrite["edits"]:
            text = text.replace(old, new)
        yield Edit(rewrite["id"], text)


def check(edits: list[Edit], folder: Path) -> dict[Edit, list[Result]]:
    for number, edit in enumerate(edits):
        (folder / f"program_{number}.py").write_text(edit.text)
    results = rnnspec.check(folder).results
    return {
        edit: [each for each in results if Path(each.target).stem == f"program_{number}"]
        for number, edit in enumerate(edits)
    }


def lines_of(results: list[Result]) -> set[int]:
    return {line.line for result in results for line in result.faulty_lines}


def main(folder: str = str(PROGRAMS), *chosen: str) -> None:
    edits = [edit for edit in edits_in(Path(folder)) if not chosen or edit.id in chosen]
    with tempfile.TemporaryDirectory() as scratch:
        found = check(edits, Path(scratch))
    caught = {edit for edit, results in found.items() if any(each.verdict == "fail" for each in results)}
    placed = {edit for edit in caught if lines_of(found[edit]) == {edit.line}}
    passed = {edit for edit, results in found.items() if all(each.verdict == "pass" for each in results)}
    for edit, results in found.items():
        if edit not in (placed if edit.line else passed):
            reasons = [f"{each.verdict} {each.symbol}: {reason(each)}" for each in results if each.verdict != "pass"]
            print(f"{edit.id} (line {edit.line}, named {sorted(lines_of(results))}): {' | '.join(reasons) or 'pass'}")
    faults, right = {edit for edit in edits if edit.line}, {edit for edit in edits if not edit.line}
    misplaced = {edit for edit in caught & faults if lines_of(found[edit]) and edit.line not in lines_of(found[edit])}
    print(f"Of {len(faults)} faults, {len(caught & faults)} fail, {len(placed)} at exactly their line.")
    print(f"{len(misplaced)} name only other lines.")
    print(f"Of {len(right)} right programs and rewrites, {len(passed & right)} pass and {len(caught & right)} fail.")


if __name__ == "__main__":
    main(*sys.argv[1:])
