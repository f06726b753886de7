"""Writes out what a unit computes, in the code's own names or in a page's."""

from rnnspec.watching.naming import plain_variable_of
from rnnspec.watching.terms import Atom, Drive, Factors, Function, Recall, State, States, Sum

SYMBOLS = {"divide": "{} / {}", "power": "{} ** {}", "square": "{} ** 2", "greater": "{} > {}", "less": "{} < {}"}
LONGEST = 160


class _Printer:
    def __init__(self, states: States) -> None:
        self.new = {total: state.name for state, total in states.items()}
        self.lines: dict[Atom | Sum, str] = {}

    def define(self, key: Atom | Sum, name: str, text: str) -> str:
        self.lines.setdefault(key, f"{name} = {text}")
        return name

    def function(self, atom: Function) -> str:
        if atom.label in SYMBOLS:
            text = f"({SYMBOLS[str(atom.label)].format(*map(self.bracketed, atom.arguments))})"
        else:
            text = f"{atom.label}({', '.join(map(self.named, atom.arguments)) or '…'})"
        name = plain_variable_of(atom.node) if atom.node else atom.name
        return self.define(atom, name, text) if name and name not in self.new.values() else text

    def atom(self, atom: Atom) -> str:
        match atom:
            case State():
                return f"old({atom.name})"
            case Drive():
                return f"{atom.name} @ input"
            case Recall():
                return f"{atom.name} @ {self.bracketed(atom.arguments[0])}"
            case Function():
                return self.function(atom)
        return atom.name

    def bracketed(self, total: Sum) -> str:
        text = self.named(total)
        return f"({text})" if " " in text and text[0] != "(" else text

    def named(self, total: Sum) -> str:
        return self.define(total, self.new[total], self.sum(total)) if total in self.new else self.sum(total)

    def term(self, factors: Factors, coefficient: float) -> str:
        parts = [f"{abs(coefficient):g}"] if abs(coefficient) != 1 or not factors else []
        for atom in factors:
            needs_brackets = len(factors) > 1 and isinstance(atom, Drive | Recall)
            parts.append(f"({self.atom(atom)})" if needs_brackets else self.atom(atom))
        return f"{'-' if coefficient < 0 else '+'} {' * '.join(parts)}"

    def sum(self, total: Sum) -> str:
        return " ".join(self.term(*term) for term in total.terms.items()).removeprefix("+ ") or "0"


def lines(states: States) -> list[str]:
    printer = _Printer(states)
    for total in states.values():
        printer.named(total)
    return [line if len(line) <= LONGEST else line[: LONGEST - 1] + "…" for line in printer.lines.values()]
