"""Keeps track of which recurrent functions have run in something that was judged or watched."""

from dataclasses import dataclass, field

from rnnspec.calling import conventions
from rnnspec.calling.signatures import parameter_names
from rnnspec.loading.definitions import Definition, Place
from rnnspec.recognition.symbols import Symbol
from rnnspec.running.examination import Examined


def _has_name_and_signature(symbol: Symbol) -> bool:
    names, required = parameter_names(symbol.code)
    return any(row.name == symbol.name for row in conventions.by_parameters(symbol.name, required, names))


@dataclass
class Reach:
    examined: list[Examined] = field(default_factory=list)
    watched: set[Place] = field(default_factory=set)

    def unbound(self, examined: Examined) -> list[Definition]:
        """The functions that it answers for, and that have run under no binding."""
        if examined.is_stopped:
            return examined.owed
        symbol = examined.symbol
        return [each for each in examined.owed if not any(other.has_run(each, symbol) for other in self.examined)]

    def missed(self, examined: Examined) -> list[Definition]:
        """Those of them that have not been watched either."""
        unbound = self.unbound(examined)
        return [each for each in unbound if each.place not in self.watched] if examined.symbol.is_watchable else unbound

    def is_only_a_part(self, examined: Examined) -> bool:
        """A helper that does part of a step is no cell, so it is not wrong when the whole step is right."""
        if not examined.is_plainly_wrong or not examined.own or _has_name_and_signature(examined.symbol):
            return False
        used = [each for each in examined.owed if each.place in examined.ran]
        return any(
            examined.own <= whole.ran and all(whole.has_run(each, examined.symbol) for each in used)
            for whole in self.examined
            if whole.passes and whole is not examined
        )
