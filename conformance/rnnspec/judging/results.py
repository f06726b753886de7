"""What a check found, as plain data. `reports/schema.json` describes the same thing as JSON."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any


@dataclass(frozen=True)
class Counterexample:
    """The smallest input found that breaks a rule."""

    message: str
    """What went wrong, in a sentence or a few lines."""
    inputs: dict[str, str] = field(default_factory=dict)
    """Each argument as the implementation received it, written out for a person."""
    expected: str | None = None
    got: str | None = None
    snippet: str | None = None
    """Code that shows the failure without rnnspec."""
    zeros: tuple[str, ...] = ()
    """Those of the inputs that hold nothing but zeros."""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Counterexample:
        return replace(cls(**data), zeros=tuple(data.get("zeros", ())))


@dataclass(frozen=True)
class SourceLine:
    """A line of the user's code."""

    file: str
    """An absolute path, or `path, cell 3` for a notebook."""
    line: int
    """Counted from 1, in the file or in the notebook's cell."""
    text: str

    @property
    def path(self) -> str:
        """The file, without a notebook's cell."""
        return re.sub(r", cell \d+$", "", self.file)

    @property
    def in_notebook(self) -> bool:
        return self.path != self.file

    @property
    def place(self) -> str:
        """As a report gives it: `train.py:31`, or `train.ipynb, cell 3, line 5`."""
        name = PurePath(self.file).name
        return f"{name}, line {self.line}" if self.in_notebook else f"{name}:{self.line}"


@dataclass(frozen=True)
class RuleResult:
    """How one rule went."""

    id: str
    status: str
    """`pass`, `fail`, `unsupported` (the implementation refused the option) or `skipped`."""
    cases: int = 0
    note: str | None = None
    """Why the rule did not run, or why some of its cases were refused."""
    counterexample: Counterexample | None = None
    known: str | None = None
    """The reason given for listing this as a known failure. With the status `pass`, the entry is stale."""
    against_near_miss: bool = False
    """It was judged with a known failure's near miss in the formula's place."""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> RuleResult:
        example = data.get("counterexample")
        return replace(cls(**data), counterexample=Counterexample.from_dict(example) if example else None)


@dataclass(frozen=True)
class Result:
    """The verdict on one symbol of one target."""

    target: str
    symbol: str | None
    variant: str | None
    verdict: str
    """`pass`, `fail`, `unfinished` or `error`."""
    precision: str | None = None
    cases: int = 0
    diagnosis: str | None = None
    """The confirmed cause."""
    observed: tuple[str, ...] = ()
    """Lesser clues."""
    rules: tuple[RuleResult, ...] = ()
    """A failing result's most telling rule comes first."""
    message: str | None = None
    """Why the verdict is `error` or `unfinished`, or why the code failed before any rule could run."""
    adapter: str | None = None
    """Code to fill in, for a target that was not recognised."""
    binding: str | None = None
    """How the implementation was called and read."""
    notes: tuple[str, ...] = ()
    """What limits the verdict: outputs left unjudged, declared limits, a renamed symbol."""
    file: str | None = None
    line: int | None = None
    activation_error: float | None = None
    """The allowance that the user declared."""
    largest_error: float | None = None
    """The largest error of any output, measured when there is such an allowance."""
    versions: dict[str, str] = field(default_factory=dict)
    """Of the packages that the implementation declares."""
    uncovered: tuple[str, ...] = ()
    """What the verdict says nothing about, each in a few words, such as `gradients`."""
    marked: bool = True
    """False for recurrent code that ran, and that rnnspec has no way to judge. The verdict is then `error`."""
    inexcusable: str | None = None
    """Why a known failure cannot excuse it, where one names a rule that it breaks."""
    cell: str | None = None
    """The cell that it was held to: `rnn`, `gru`, `lstm` or your own."""
    flags: tuple[str, ...] = ()
    """Those of the notes that a teacher must see in a submission's row."""
    standard_binding: bool = False
    """It was called as the standard or torch lays down, so its binding goes without saying."""
    offers_precision: bool = True
    """False if it declares that it lacks the precision that was demanded. The verdict is then `error`."""
    title: str | None = None
    """What was judged, in words, such as `gradients of a plain RNN`. It is shown in place of the variant."""
    faulty_lines: tuple[SourceLine, ...] = ()
    """Where the fault is. Only lines that were confirmed."""
    wrong: tuple[str, ...] = ()
    """The gradients or outputs that are wrong, in the user's own names."""
    right: tuple[str, ...] = ()
    """Those that are right."""
    formulas: tuple[str, ...] = ()
    """Preformatted lines that set the formula computed beside the nearest standard one."""

    @property
    def name(self) -> str:
        """The target and the symbol together, as printed."""
        named = self.symbol is None or f":{self.target}".endswith(":" + self.symbol.partition("[")[0])
        cell = "".join((self.symbol or "").partition("[")[1:])
        return self.target + cell if named else f"{self.target}:{self.symbol}"

    @property
    def kind(self) -> str | None:
        """What it was judged as."""
        return self.title or self.variant

    @property
    def location(self) -> tuple[str | None, int | None]:
        """The file and line to point at: the fault's if that is known. A notebook has no line that an editor finds."""
        if not self.faulty_lines:
            return self.file, self.line
        first = self.faulty_lines[0]
        return first.path, None if first.in_notebook else first.line

    @property
    def broken(self) -> list[RuleResult]:
        """The rules that failed."""
        return [rule for rule in self.rules if rule.status == "fail"]

    @property
    def stale(self) -> list[RuleResult]:
        """The rules that are listed as known failures, and passed."""
        return [rule for rule in self.rules if rule.status == "pass" and rule.known is not None]

    @property
    def excused(self) -> bool:
        """It fails, but only in ways that are listed as known."""
        return self.verdict == "fail" and bool(self.broken) and all(rule.known is not None for rule in self.broken)

    def flagged(self, note: str) -> Result:
        return replace(self, notes=(note, *self.notes), flags=(note, *self.flags))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Result:
        rules = tuple(map(RuleResult.from_dict, data["rules"]))
        lists = ("observed", "notes", "uncovered", "flags", "wrong", "right", "formulas")
        listed: dict[str, Any] = {name: tuple(data.get(name, ())) for name in lists}
        faulty_lines = tuple(SourceLine(**line) for line in data.get("faulty_lines", ()))
        return replace(cls(**data), rules=rules, faulty_lines=faulty_lines, **listed)


def _symptom(result: Result) -> str:
    """What can be said of a failure that has no known cause."""
    if not result.broken:
        return ""
    first = result.broken[0]
    example = next((rule.counterexample for rule in result.broken if rule.counterexample), None)
    seen = example.message if example else first.note
    return f"{first.id}: {seen}" if seen else f"It breaks {first.id}."


def reason(result: Result) -> str:
    """Why it did not pass, in a line. The faulty line's place comes first, since a table may cut the end."""
    parts = [f"The known failure of {rule.id} is stale." for rule in result.stale]
    if result.faulty_lines:
        parts.append(" and ".join(line.place for line in result.faulty_lines) + ":")
    parts.append(result.diagnosis or result.message or _symptom(result))
    if result.wrong:
        parts.append(f"Wrong: {', '.join(result.wrong)}.")
    if result.verdict == "error":
        parts += [*result.observed, "; ".join(line for line in result.formulas if line.strip())]
    return " ".join(" ".join(parts).split())
