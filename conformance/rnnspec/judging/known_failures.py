"""An entry in a list of known failures, and what it excuses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rnnspec.judging.results import Result
from rnnspec.standard import pages
from rnnspec.standard.choices import UsageError, one_of

REQUIRED_KEYS = ("target", "rule", "reason")


@dataclass(frozen=True)
class KnownFailure:
    target: str
    """A target, a file in one, or one of its results by name, such as `cell.py:rnn_forward`."""
    rule: str
    reason: str
    cause: str | None = None
    """Text that the diagnosis must contain."""

    def is_broken_in(self, result: Result) -> bool:
        return any(rule.id == self.rule for rule in result.broken)

    def objection(self, result: Result) -> str | None:
        """Why this entry does not excuse its rule in `result`, if it does not."""
        if result.inexcusable:
            return result.inexcusable
        if self.cause and self.cause not in (result.diagnosis or ""):
            return f"it is for the cause {self.cause!r}, which the diagnosis does not contain"
        return None


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def known_failure(entry: Any) -> KnownFailure:
    for key in entry if isinstance(entry, dict) else ():
        one_of("key of a known failure,", key, (*REQUIRED_KEYS, "cause"))
    if not isinstance(entry, dict) or not all(_is_text(entry.get(key)) for key in REQUIRED_KEYS):
        raise UsageError(f"Each known failure needs a target, a rule and a reason, all strings; one is {entry!r}.")
    if "cause" in entry and not _is_text(entry["cause"]):
        raise UsageError(f"The cause of a known failure must be text from its diagnosis, not {entry['cause']!r}.")
    one_of("rule", entry["rule"], pages.rules())
    return KnownFailure(**entry)


def marked(result: Result, entries: Sequence[KnownFailure]) -> Result:
    """`result`, with each entry's reason on its rule, or else a note that says why the entry does not excuse it."""
    rules, objections = [], []
    for rule in result.rules:
        listed = [entry for entry in entries if entry.rule == rule.id]
        if rule.status == "fail":
            excusing = [entry for entry in listed if not entry.objection(result)]
            if listed and not excusing:
                objections.append(f"A known failure does not excuse it: {listed[0].objection(result)}.")
            listed = excusing
        elif rule.against_near_miss:
            listed = []  # It has not passed against the formula, so its entry is not stale.
        rules.append(replace(rule, known=listed[0].reason) if listed else rule)
    return replace(result, rules=tuple(rules), notes=(*result.notes, *dict.fromkeys(objections)))
