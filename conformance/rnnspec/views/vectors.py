"""`rnnspec vectors`: a few cases with the accepted interval of each output, for programs that have no Python."""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import PRECISIONS, Array
from rnnspec.calling.command import options_of
from rnnspec.calling.layers import calls_of, layout_of
from rnnspec.calling.layouts import Layout
from rnnspec.cases import option_cases, regimes
from rnnspec.cases.abilities import OPTION_RULES, Abilities, Interface
from rnnspec.cases.gates import counting
from rnnspec.cases.makers import CaseMaker, padded
from rnnspec.cases.regimes import ORDINARY, SPARSE
from rnnspec.diagnosis.collection import near_misses
from rnnspec.diagnosis.near_misses import Altered, altered
from rnnspec.judging.rules import RULES
from rnnspec.judging.settings import Settings
from rnnspec.standard import pages
from rnnspec.standard.case import Case
from rnnspec.standard.catalogue import cells, cells_of
from rnnspec.standard.choices import UsageError, one_of
from rnnspec.standard.operands import Operands
from rnnspec.standard.options import Options
from rnnspec.standard.variants import MEANINGLESS, variant
from rnnspec.views import files, ownership
from rnnspec.views.api import report_of

MOST = 50
WIDEST = 130
TRIES = 4
"""Calls drawn for each place in the file. The one that exposes most is kept."""


@dataclass(frozen=True)
class Vector:
    rule: str
    case: Case
    exposes: list[str]


@dataclass(frozen=True)
class Place:
    """Room in the file for `count` of a case's calls."""

    rule: str
    case: Case
    purpose: str | None = None
    """The fault that it is there for, if that is not a near miss of the formula."""
    count: int = 1


def _places(maker: CaseMaker) -> Iterator[Place]:
    """The most needed first."""
    interface = maker.subject
    rules = [rule for rule in interface.variant.rules if not RULES[rule].obstacle(maker)]
    yield Place("formula", maker.case([ORDINARY], TRIES))
    for sizes in (dict.fromkeys("TNDHO", 3), dict.fromkeys("TNDHO", 1)):
        yield Place("output-shape", maker.case([ORDINARY], TRIES, sizes))
    for regime in regimes.HUGE[1:3]:
        yield Place("saturation" if "saturation" in rules else "large-logits", maker.case([regime], TRIES), "Overflow.")
    for size in interface.variant.largest:
        if size in maker.case([ORDINARY], 1).sizes and (largest := maker.largest(size)) > max(8, maker.smallest(size)):
            why = f"A fault that appears only at large {size}, up to {largest}."
            long = [regimes.LOSSLESS, regimes.CONTRACTIVE, regimes.LATCHING]
            long += counting(interface.variant.cell, interface.options)
            for regime in {"T": long, "H": [SPARSE]}.get(size, [SPARSE, ORDINARY]):
                sizes = {"T": 2, "N": 2, "D": 2, "H": 3, size: min(largest, 300)}
                yield Place("long-sequence" if size == "T" else "any-size", maker.case([regime], 1, sizes), why)
    for rule in [rule for rule in OPTION_RULES if rule in rules]:
        maker.supported.append(rule)
        for chosen in option_cases.choices(rule, interface, maker.supported)[: 1 + (rule == "activations")]:
            case = maker.case([option_cases.STRONG], TRIES, {"T": 3, "N": 4}, **chosen)
            yield Place(rule, padded(case, "input", np.nan))
    if "combined-options" in interface.variant.rules and len(maker.supported) > 1:
        for case in islice(RULES["combined-options"].cases(maker), 3):
            yield Place("combined-options", case)
    if "integer-inputs" in rules:
        for roles in (["state"], ["input"], ["input", "state", "weights", "recurrent", "bias"]):
            case = maker.case([ORDINARY], TRIES, integers=True)
            whole = case.changed({name: np.rint(1.4 * case.arrays[name]) + 0.0 for name in case.named(*roles)})
            yield Place("integer-inputs", whole, "Integers in the input are mishandled.")
    for rule in ("round-final-only", "last-reaches-first", "one-step", "linear-in-upstream", "contributions-add"):
        if rule in rules:
            yield Place(rule, next(RULES[rule].cases(maker)))
    kinds = [*regimes.VARIED[1:], *regimes.HUGE[::3]]
    yield Place("formula", maker.case(kinds, TRIES, {"T": 2, "N": 5, "H": 6}), count=len(kinds))


class _Exposer:
    """Finds the near misses that cases expose. Each one's formula is derived once."""

    def __init__(self, maker: CaseMaker) -> None:
        self.maker = maker
        self.known: dict[tuple[Options, Operands], list[Altered]] = {}

    def _near_misses(self, case: Case) -> list[Altered]:
        subject, key = self.maker.subject, (case.options, case.operands)
        if key not in self.known:
            misses = near_misses(subject.variant, case, subject.options)
            self.known[key] = [altered(subject.variant, miss) for miss in misses]
        return self.known[key]

    def exposed(self, case: Case) -> list[list[str]]:
        """For each call, the near misses whose balls lie clear of the formula's."""
        spec, precision = self.maker.subject.variant, self.maker.precision
        found: list[list[str]] = [[] for _ in range(len(case))]
        saved = spec.saved(case, precision)
        truth = spec.expected(case, precision, saved, exact=False)
        for each in self._near_misses(case):
            try:
                near = each.expected(case, precision, saved)
                apart = [
                    np.abs(near[name].mid - ball.mid) > ball.radius + near[name].radius for name, ball in truth.items()
                ]
            except MEANINGLESS:
                continue
            for index in np.flatnonzero(np.any([each.reshape(len(case), -1).any(1) for each in apart], 0)):
                found[index].append(each.miss.cause)
        return found


def _chosen(maker: CaseMaker) -> Iterator[Vector]:
    covered, exposer = set[str](), _Exposer(maker)
    for place in _places(maker):
        case = place.case
        found = [[place.purpose]] * len(case) if place.purpose else exposer.exposed(case)
        for calls in np.array_split(np.arange(len(case)), place.count):
            best = max(calls, key=lambda index: (len(set(found[index]) - covered), len(found[index])))
            covered.update(found[best])
            yield Vector(place.rule, case.call(best), list(dict.fromkeys(found[best])))


def _listed(values: Array, digits: int, integers: bool) -> Any:
    def number(value: float) -> Any:
        return "NaN" if value != value else int(value) if whole or not value else float(f"{value:.{digits}g}")

    whole = integers and bool((values == np.rint(values)).all())
    return np.frompyfunc(number, 1, 1)(values).tolist()


def _interval(ball: Ball, layout: Layout, name: str, digits: int) -> dict[str, Any]:
    mid, radius = (layout.apply({name: part[0]}) for part in (ball.mid, ball.radius))
    # Widened by what printing the ends can lose.
    radius = np.nan_to_num(radius + 10.0 ** (1 - digits) * (np.abs(mid) + radius), nan=3e38, posinf=3e38)
    return {"low": _listed(mid - radius, digits, False), "high": _listed(mid + radius, digits, False)}


def _entry(maker: CaseMaker, vector: Vector, faults: dict[str, int]) -> dict[str, Any]:
    spec, case, digits = maker.subject.variant, vector.case, 17 if maker.precision.name == "float64" else 9
    saved = spec.saved(case, maker.precision)
    balls = spec.expected(case, maker.precision, saved, exact=False)
    inputs = next(calls_of(case.changed(saved)))
    return {
        "rule": vector.rule,
        "sizes": dict(case.sizes),
        "options": options_of(case.options, maker.subject),
        "inputs": {name: _listed(values, digits, case.options.integers) for name, values in inputs.items()},
        "outputs": {name: _interval(ball, layout_of(name, case.options), name, digits) for name, ball in balls.items()},
        "exposes": sorted(faults.setdefault(cause, len(faults)) for cause in vector.exposes),
    }


def vectors(interface: Interface, settings: Settings) -> dict[str, Any]:
    precision = replace(PRECISIONS[settings.dtype or "float32"], activation_error=settings.activation_error)
    maker, faults = CaseMaker(interface, precision, settings.seed), dict[str, int]()
    with np.errstate(all="ignore"):
        cases = [_entry(maker, vector, faults) for vector in islice(_chosen(maker), MOST)]
    made = {"precision": precision.name, "activation_error": settings.activation_error, "seed": settings.seed}
    made["versions"] = report_of([], settings).versions
    return {"schema": 1, "variant": interface.variant.name, **made, "faults": list(faults), "cases": cases}


def _sizes(given: list[str]) -> dict[str, int]:
    text = ",".join(given)
    items = [re.fullmatch(r"\s*([TNDHO])\s*=\s*([1-9]\d{0,2})\s*", item) for item in text.split(",") if item.strip()]
    if not all(items):
        raise UsageError(f"Sizes are written like N=1,D=8,H=16, each from 1 to 999, not {text!r}.")
    return {item[1]: int(item[2]) for item in items if item}


def _path(folder: Path, name: str, cell: str) -> Path:
    return folder / (f"{name}.json" if cell == cells_of(name)[0] else f"{name}-{cell}.json")


def write_vectors(arguments: argparse.Namespace) -> int:
    settings = Settings(arguments.variant, arguments.dtype, arguments.seed, activation_error=arguments.activation_error)
    options = OPTION_RULES if "all" in arguments.option else tuple(arguments.option)
    zeros = tuple(filter(None, map(str.strip, ",".join(arguments.zeros).split(","))))
    names = [settings.variant] if settings.variant else list(pages.variants())
    for rule in options:
        one_of("option", rule, OPTION_RULES)
        if rule in arguments.option and not any(rule in pages.variants()[name].rules for name in names):
            raise UsageError(f"{settings.variant} has no option {rule}.")
    every = [variant(name, cell) for name in names for cell in cells_of(name)]
    arrays = dict.fromkeys(array for each in every for array in each.named("state", "memory", "bias"))
    for array, _, gates in (zero.partition(":") for zero in zeros):
        one_of("array", array, arrays)
        for gate in gates:
            one_of("gate", gate, "".join(cell.gates for cell in cells().values()))
    fixed, largest = _sizes(arguments.fixed), _sizes(arguments.largest)
    if clash := [size for size in fixed if fixed[size] > largest.get(size, fixed[size])]:
        raise UsageError(f"--fixed makes {clash[0]} larger than --largest allows.")
    abilities = Abilities((), options, zeros=zeros, fixed=fixed, largest={"H": WIDEST} | largest, lists=True)
    own = [page.cell for page in pages.own()]
    planned = {
        _path(arguments.out, name, cell): (name, cell)
        for name in names
        for cell in cells_of(name)
        if cell in own or not own
    }
    if not planned:
        raise UsageError(f"{settings.variant} has nothing to do with the cell on that page.")
    for path in planned:
        ownership.refuse_to_overwrite(path, ownership.VECTORS)
    for path, (name, cell) in planned.items():
        content = vectors(
            Interface(variant(name, cell), Options(cell=cell, reset=arguments.reset), abilities), settings
        )
        head = json.dumps({key: value for key, value in content.items() if key != "cases"}, indent=1)[:-2]
        lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in content["cases"])
        files.write(path, f'{head},\n "cases": [\n{lines}\n]}}\n')
        print(f"{path}: {len(content['cases'])} cases, exposing {len(content['faults'])} faults")
    return 0
