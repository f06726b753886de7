"""Tells when a watched cell goes against what the code's own names say."""

import re
from collections.abc import Iterable, Mapping

from rnnspec.calling import roles
from rnnspec.recording.graph import Node
from rnnspec.watching.findings import Objection
from rnnspec.watching.forward import Reading
from rnnspec.watching.matching import is_input
from rnnspec.watching.terms import Function, Offset, Recall, atoms_in
from rnnspec.watching.units import Unit

A_CELL_S_BIAS = re.compile(r"(b|bias)(_?(h|a|hh|ih|hidden))?|hidden_bias", re.I)


def _last_word(name: str) -> str:
    """Of a path such as `params['W']`. A layer's `weight` says less than the layer's name."""
    words = [word for word in re.findall(r"[^\W\d]\w*", name) if word not in ("weight", "T")]
    return str(words[-1]) if words else name


def _swapped_matrices(unit: Unit) -> Objection | None:
    atoms = atoms_in(unit.states)
    of_input = [atom.name for atom in atoms if is_input(atom)]
    of_state = [atom.name for atom in atoms if isinstance(atom, Recall)]
    input_words, state_words = list(map(_last_word, of_input)), list(map(_last_word, of_state))
    if roles.say(input_words, roles.OF_STATE) and roles.say(state_words, roles.OF_INPUT):
        return Objection(f"`{of_input[0]}` multiplies the input and `{of_state[0]}` the state, against their names.")
    return None


def _missing_bias(unit: Unit, unused: Mapping[Node, str]) -> Objection | None:
    if any(isinstance(atom, Offset) and not atom.is_entry for atom in atoms_in(unit.states)):
        return None
    for node, name in unused.items():
        if A_CELL_S_BIAS.fullmatch(_last_word(name)) and node.size > 1 and node.size in unit.product.shape:
            return Objection(f"`{name}` is missing from the sum.", "formula")
    return None


def _subtracted_bias(unit: Unit) -> Objection | None:
    sums = [total for atom in atoms_in(unit.states) if isinstance(atom, Function) for total in atom.arguments]
    for factors, coefficient in (term for total in sums for term in total.terms.items()):
        if coefficient < 0 and len(factors) == 1 and A_CELL_S_BIAS.fullmatch(_last_word(factors[0].name)):
            return Objection(f"`{factors[0].name}` is subtracted, and a bias is added.")
    return None


def objection_to(readings: Iterable[Reading], unused: Mapping[Node, str]) -> Objection | None:
    """`unused` has the name of each array that the code holds and never reads."""
    for unit in filter(None, (each.unit for each in readings)):
        if objection := _swapped_matrices(unit) or _missing_bias(unit, unused) or _subtracted_bias(unit):
            return objection
    return None
