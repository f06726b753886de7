"""Compares what a unit computes with a standard cell, whatever its weights are called."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import permutations

from rnnspec.recording.graph import Node, in_order
from rnnspec.watching.terms import Applied, Atom, Drive, Factors, Function, Offset, Recall, State, States, Sum, atoms_in

Roles = Mapping[Atom, Atom]
"""For each of the standard's weights and states: the code's."""
Term = tuple[Factors, float]


def _is_bias(atom: Atom) -> bool:
    return isinstance(atom, Offset) and not atom.is_entry


def is_input(atom: Atom) -> bool:
    return isinstance(atom, Drive) or (isinstance(atom, Offset) and atom.is_entry)


def _is_weighted(factors: Factors) -> bool:
    return any(isinstance(atom, Drive | Recall | Offset) for atom in factors)


def _others(factors: Factors, kind: type[Atom] | tuple[type[Atom], ...]) -> Factors:
    """Without one atom of this kind."""
    at = next(at for at, atom in enumerate(factors) if isinstance(atom, kind))
    return factors[:at] + factors[at + 1 :]


@lru_cache(4096)
def _parts(total: Sum) -> tuple[list[Term], list[Factors]]:
    """Its terms without the biases, where several inputs count as one, and what each bias is multiplied by.

    A weight takes in any positive number that multiplies it.
    """
    is_a_sum_of_weights = any(len(factors) == 1 and _is_weighted(factors) for factors in total.terms)
    kept: list[Term] = []
    biased: list[Factors] = []
    driven: set[tuple[bool, frozenset[Atom]]] = set()
    for factors, coefficient in total.terms.items():
        is_a_peephole = any(isinstance(atom, State) for atom in factors)
        if (any(map(_is_bias, factors)) and not is_a_peephole) or (not factors and is_a_sum_of_weights):
            biased.append(_others(factors, Offset) if factors else ())
            continue
        if any(isinstance(atom, Drive | Offset) for atom in factors):
            if (rest := (any(map(is_input, factors)), frozenset(_others(factors, (Drive, Offset))))) in driven:
                continue
            driven.add(rest)
        kept.append((factors, coefficient / abs(coefficient) if _is_weighted(factors) else coefficient))
    return kept, biased


def kind(atom: Atom) -> Hashable:
    """What is left of it when weights lose their names."""
    if isinstance(atom, Applied):
        return atom.label if isinstance(atom, Function) else Recall, *map(form, atom.arguments)
    return (Drive if is_input(atom) else type(atom)).__name__


def _term_form(factors: Factors, coefficient: float = 1.0) -> Hashable:
    return frozenset(Counter(map(kind, factors)).items()), coefficient


@lru_cache(4096)
def form(total: Sum) -> Hashable:
    return frozenset(Counter(_term_form(*term) for term in _parts(total)[0]).items())


def _pair(own: Atom, standard: Atom, roles: Roles) -> Iterator[Roles]:
    if kind(own) != kind(standard):
        return
    if not isinstance(own, Function):
        if roles.get(standard, own) != own:
            return
        roles = {**roles, standard: own}
    if isinstance(own, Applied) and isinstance(standard, Applied):
        yield from _pair_sums(list(zip(own.arguments, standard.arguments)), roles)
    else:
        yield roles


def _pair_factors(own: Factors, standard: Factors, roles: Roles) -> Iterator[Roles]:
    if not standard:
        yield roles
    for at, atom in enumerate(own):
        for more in _pair(atom, standard[0], roles):
            yield from _pair_factors(own[:at] + own[at + 1 :], standard[1:], more)


def _pair_terms(own: Sequence[Term], standard: Sequence[Term], roles: Roles) -> Iterator[Roles]:
    if not standard:
        yield roles
    for at, term in enumerate(own):
        if _term_form(*term) == _term_form(*standard[0]):
            for more in _pair_factors(term[0], standard[0][0], roles):
                yield from _pair_terms([*own[:at], *own[at + 1 :]], standard[1:], more)


def _biases_fit(own: Sum, standard: Sum) -> bool:
    """A bias may be left out, but may stand only where the standard has one."""
    return {_term_form(each) for each in _parts(own)[1]} <= {_term_form(each) for each in _parts(standard)[1]}


def _pair_sums(pairs: Sequence[tuple[Sum, Sum]], roles: Roles) -> Iterator[Roles]:
    if not pairs:
        yield roles
        return
    own, standard = pairs[0]
    if form(own) == form(standard) and _biases_fit(own, standard):
        for more in _pair_terms(_parts(own)[0], _parts(standard)[0], roles):
            yield from _pair_sums(pairs[1:], more)


def _in_use(states: States) -> list[State]:
    """The first, and those that it depends on."""
    used = list(states)[:1]
    for state in used:
        read = set(states[state].atoms())
        used += [other for other in states if other in read and other not in used]
    return used


def roles(own: States, standard: States) -> Roles | None:
    """None if the two differ. Several of the standard's weights may be one of the code's."""
    if form(next(iter(own.values()))) != form(next(iter(standard.values()))):
        return None
    (first, *others), wanted = own, _in_use(standard)
    for order in permutations(others) if len(own) == len(wanted) else ():
        states = list(zip((first, *order), wanted))
        known: Roles = {theirs: ours for ours, theirs in states}
        for found in _pair_sums([(own[ours], standard[theirs]) for ours, theirs in states], known):
            return found
    return None


def differing_node(own: States, standard: States) -> Node | None:
    """The earliest place at which a state's formula differs, if there is one such place."""
    pairs = list(zip(own.values(), standard.values()))
    nodes = [_difference(*pair) for pair in pairs if form(pair[0]) != form(pair[1])]
    if not nodes:
        # All that differs is which state is kept, or where a bias stands.
        inner = (each for atom in atoms_in(own) if isinstance(atom, Function) for each in atom.arguments)
        sums = [*own.values(), *inner]
        keeping = [each for each in sums if any(isinstance(atom, State) for term in each.terms for atom in term)]
        nodes = [each.node for each in keeping or own.values()]
    return next(iter(in_order(filter(None, nodes))), None)


def _difference(own: Sum, standard: Sum) -> Node | None:
    """The smallest part of the code's sum that holds all that differs."""
    ours, theirs = ([atom for factors, _ in _parts(each)[0] for atom in factors] for each in (own, standard))
    extra, missing = _unpaired(ours, theirs), _unpaired(theirs, ours)
    if len(set(map(kind, missing))) != 1 or not isinstance(other := missing[0], Applied):
        return own.node
    if any(kind(atom) in map(kind, other.arguments[0].atoms()) for atom in extra if isinstance(atom, Recall)):
        # A gate's sum stands without its activation. If all the gates have one product, its line is not known.
        recalls = [atom.node.site for atom in own.atoms() if isinstance(atom, Recall) and atom.node]
        bare = next(atom.node for atom in extra if isinstance(atom, Recall))
        return bare if bare and recalls.count(bare.site) == 1 else None
    if len(set(map(kind, extra))) != 1 or not isinstance(one := extra[0], Applied) or not one.arguments:
        return own.node
    is_of_a_state = all(isinstance(atom, State) for atom in one.arguments[0].atoms())
    if is_of_a_state or (isinstance(one, Function) and one.label != other.label):
        return one.node
    return _difference(one.arguments[0], other.arguments[0])


def _unpaired(atoms: Sequence[Atom], others: Sequence[Atom]) -> list[Atom]:
    left, found = Counter(map(kind, others)), []
    for atom in atoms:
        left[kind(atom)] -= 1
        found += [atom] if left[kind(atom)] < 0 else []
    return found
