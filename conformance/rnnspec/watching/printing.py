"""Writes out what a unit computes, in the code's own names."""

from collections.abc import Mapping

from rnnspec.watching.naming import variable_of
from rnnspec.watching.terms import Atom, Drive, Factors, Function, Recall, State, Sum

SYMBOLS = {"divide": "{} / {}", "power": "{} ** {}", "square": "{} ** 2", "greater": "{} > {}", "less": "{} < {}"}
LONGEST = 160


def plain_name(name: str) -> str:
    """`hs[t]` is `hs`, and `cache['h'][t]` is `cache['h']`."""
    head, bracket, rest = name.rpartition("[")
    return plain_name(head) if bracket and rest[0] not in "'\"" else name


class _Printer:
    def __init__(self, states: Mapping[State, Sum]) -> None:
        self.new = {total: plain_name(state.name) for state, total in states.items()}
        self.lines: dict[Atom | Sum, str] = {}

    def define(self, key: Atom | Sum, name: str, text: str) -> str:
        self.lines.setdefault(key, f"{name} = {text}")
        return name

    def atom(self, atom: Atom) -> str:
        if isinstance(atom, State):
            return f"old({plain_name(atom.name)})"
        if isinstance(atom, Drive):
            return f"{atom.name} @ input"
        if isinstance(atom, Recall):
            return f"{atom.name} @ {self.bracketed(atom.arguments[0])}"
        if not isinstance(atom, Function):
            return atom.name
        if atom.name in SYMBOLS:
            text = f"({SYMBOLS[atom.name].format(*map(self.bracketed, atom.arguments))})"
        else:
            text = f"{atom.name}({', '.join(map(self.named, atom.arguments)) or '…'})"
        name = plain_name(variable_of(atom.node) or "") if atom.node else ""
        return self.define(atom, name, text) if name and name not in self.new.values() else text

    def bracketed(self, total: Sum) -> str:
        text = self.named(total)
        return f"({text})" if " " in text and text[0] != "(" else text

    def named(self, total: Sum) -> str:
        return self.define(total, self.new[total], self.sum(total)) if total in self.new else self.sum(total)

    def term(self, factors: Factors, coefficient: float) -> str:
        parts = [
            f"({self.atom(atom)})" if factors[1:] and isinstance(atom, Drive | Recall) else self.atom(atom)
            for atom in factors
        ]
        number = [f"{abs(coefficient):g}"] if abs(coefficient) != 1 or not parts else []
        return f"{'-' if coefficient < 0 else '+'} {' * '.join(number + parts)}"

    def sum(self, total: Sum) -> str:
        return " ".join(self.term(*term) for term in total.terms.items()).removeprefix("+ ") or "0"


def lines(states: Mapping[State, Sum]) -> list[str]:
    printer = _Printer(states)
    for total in states.values():
        printer.named(total)
    return [line if len(line) <= LONGEST else line[: LONGEST - 1] + "…" for line in printer.lines.values()]
