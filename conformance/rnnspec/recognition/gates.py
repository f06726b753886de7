"""Finds the slots that each hold part of a gated cell's array, such as `W_r`, `W_z` and `W_h`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from rnnspec.calling.conventions import GATE_SPELLINGS
from rnnspec.recognition.slots import Slot
from rnnspec.standard.case import SIZES

Group = dict[str, Slot]


def _named_alike(slot: Slot, left: dict[str, Slot], cell: str) -> Iterator[Group]:
    """`slot` as the first gate, with those whose names differ from its own only in the gate."""
    (lead, spellings), *others = GATE_SPELLINGS[cell].items()
    for found in (each for word in spellings for each in re.finditer(word, slot.name, re.I)):
        members = {lead: slot}
        head, tail = slot.name[: found.start()], slot.name[found.end() :]
        for gate, words in others:
            names = [head + each + tail for word in words for each in (word, word.upper())]
            if "" in words:
                names.append((head + tail).rstrip("_"))
            free = [left[name] for name in names if name in left and left[name] not in members.values()]
            if free:
                members[gate] = free[0]
        yield members


def _with_any_candidate(slot: Slot, left: dict[str, Slot], cell: str) -> Iterator[Group]:
    """The candidate goes by many names. Take the nearest among the slots that could hold it."""
    *gates, candidate = GATE_SPELLINGS[cell]
    for members in (each for each in _named_alike(slot, left, cell) if list(each) == gates):
        alike = [each for each in left.values() if (each.kind, each.shape) == (slot.kind, slot.shape)]
        if free := [each for each in alike if each not in members.values()]:
            yield members | {candidate: max(free, key=lambda each: SequenceMatcher(a=slot.name, b=each.name).ratio())}


def _packed_pair(slot: Slot, left: dict[str, Slot], cell: str) -> Iterator[Group]:
    """Two gates in one array, and the candidate in another that is half as tall."""
    *gates, candidate = GATE_SPELLINGS[cell]
    if len(gates) == 2 and slot.shape and 2 * SIZES["H"] in slot.shape:
        half = tuple(SIZES["H"] if length == 2 * SIZES["H"] else length for length in slot.shape)
        for each in left.values():
            if (each.kind, each.shape) == (slot.kind, half):
                yield {"".join(gates): slot, candidate: each}


def paired_by_position(slots: list[Slot]) -> Iterator[list[Slot]]:
    """`slots` as a GRU's that packs its two gates, and takes its candidate apart. A parameter has no shape to tell."""
    *gates, candidate = GATE_SPELLINGS["gru"]
    matrices, biases = ([slot for slot in slots if slot.kind == kind] for kind in ("matrix", "bias"))
    if len(matrices) not in (2, 4) or len(biases) not in (0, 2, 4) or any(slot.shape for slot in slots):
        return
    rest = [slot for slot in slots if slot.kind not in ("matrix", "bias")]
    halves = [pair for same in (matrices, biases) for pair in zip(same, same[len(same) // 2 :])]
    neighbours = [pair for same in (matrices, biases) for pair in zip(same[::2], same[1::2])]
    for pairs in [halves] if halves == neighbours else [halves, neighbours]:
        yield [*rest, *(replace(both, gates={"".join(gates): both, candidate: one}) for both, one in pairs)]


def gated(slots: list[Slot], cell: str) -> list[Slot] | None:
    """`slots`, with each set that makes up one array made one; None if there is no such set."""
    left, groups = {slot.name: slot for slot in slots}, []
    for find in (_named_alike, _with_any_candidate, _packed_pair):
        for slot in slots:
            whole = (each for each in find(slot, left, cell) if len("".join(each)) == len(GATE_SPELLINGS[cell]))
            if slot.name in left and (members := next(whole, None)):
                groups.append(replace(slot, gates=members))
                left = {name: each for name, each in left.items() if each not in members.values()}
    return [*left.values(), *groups] if groups else None
