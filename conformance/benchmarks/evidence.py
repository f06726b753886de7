"""Count the faults that four suites catch, and their false alarms, on the same implementations.

Run `python conformance/benchmarks/evidence.py [PART...]` with the `benchmarks` extra installed, on Linux or macOS.
It prints Markdown, and exits with 1 if a mutant passes rnnspec without an entry in `equivalent_mutants.toml`, or an
entry there matches no such mutant.
"""

import argparse
import resource
import sys
import time
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

import entrants
import mutants
import psutil
import suite_onnx
import suite_plain
import suite_published
import suite_rnnspec
from entrants import FULL_LAYER, Entrant

from rnnspec.running.examination import quietly

SUITES: dict[str, Callable[[Entrant], bool | None]] = {
    "Published cases": suite_published.judge,
    "ONNX's cases": suite_onnx.judge,
    "Plain suite": suite_plain.judge,
    "rnnspec": suite_rnnspec.judge,
}
EQUIVALENT = Path(__file__).with_name("equivalent_mutants.toml")
SPARE_MEMORY = 2**30
VERDICTS: dict[tuple[str, str], bool | None] = {}
"""By entrant and suite, since two parts share the planted faults."""


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    rejected: dict[str, bool | None]
    """By suite. None where the suite has no case for it."""


def measure(make: Callable[[], list[Entrant]], suites: tuple[str, ...] = tuple(SUITES)) -> list[Row]:
    with quietly():
        for suite in suites:
            new = [each for each in make() if (each.name, suite) not in VERDICTS]
            VERDICTS.update({(each.name, suite): SUITES[suite](each) for each in new})
    return [Row(each.name, each.form, {suite: VERDICTS[each.name, suite] for suite in suites}) for each in make()]


def count(rows: list[Row], suite: str) -> str:
    verdicts = [row.rejected[suite] for row in rows if row.rejected[suite] is not None]
    return f"{verdicts.count(True)} of {len(verdicts)}" if verdicts else "not applicable"


def by_group(rows: list[Row]) -> dict[str, list[Row]]:
    groups = {row.group: [each for each in rows if each.group == row.group] for row in rows}
    common = [row for row in rows if None not in row.rejected.values()]
    return groups | {"**All that apply**": rows, "**Common to all four**": common}


def table(title: str, groups: dict[str, list[Row]], suites: Sequence[str] = tuple(SUITES)) -> None:
    print(f"\n## {title}\n\n| | {' | '.join(suites)} |\n|---|{'---:|' * len(suites)}")
    for name, rows in groups.items():
        print(f"| {name} | {' | '.join(count(rows, suite) for suite in suites)} |")


def listing(title: str, names: Iterable[str]) -> None:
    if lines := [f"- `{name}`" for name in names]:
        print(f"\n{title}:\n", *lines, sep="\n")


def faults() -> None:
    rows = measure(entrants.faulty)
    table("Hand-written faults caught", by_group(rows))
    listing("Missed by rnnspec", (row.name for row in rows if not row.rejected["rnnspec"]))


def false_alarms() -> None:
    rows = measure(entrants.correct)
    table("False alarms on correct implementations", by_group(rows))
    exact = entrants.exact()
    alarms = ", ".join(f"{suite} {count([row for row in rows if row.name in exact], suite)}" for suite in SUITES)
    print(f"\nAmong those that are not rounded and keep float64 throughout: {alarms}.")


def layers() -> None:
    suites = ("ONNX's cases", "rnnspec")
    groups = {
        "Faults planted in the full-form layer": measure(entrants.planted, suites),
        "Wrong orders of LSTM gates": measure(partial(entrants.gate_orders, "lstm"), suites),
        "Wrong orders of GRU gates": measure(partial(entrants.gate_orders, "gru"), suites),
    }
    everything = [row for rows in groups.values() for row in rows]
    table(f"ONNX's {len(suite_onnx.cases())} cases against rnnspec", groups | {"**All**": everything}, suites)


def rnnspec_on(functions: list[Entrant], quick: bool) -> str:
    found = set()
    for each in functions:
        found.add(suite_rnnspec.outcome(each, quick))
        if "fail" in found:
            break
    return next(outcome for outcome in ("fail", "unsupported", "pass") if outcome in found)


def try_mutant(mutant: mutants.Mutant, equivalent: bool) -> tuple[Row, bool]:
    """A suite catches a mutant by rejecting any function that it affects. Also tells if rnnspec listed a refusal."""
    functions = mutants.entrants(mutant)
    # Only on the layer is default effort too slow to spend on every mutant.
    quick = all(each.form == FULL_LAYER for each in functions)
    outcome = rnnspec_on(functions, quick)
    if outcome == "pass" and quick and not equivalent:
        outcome = rnnspec_on(functions, quick=False)
    rejected: dict[str, bool | None] = {"rnnspec": outcome == "fail"}
    for suite in SUITES.keys() - rejected.keys():
        verdicts = (verdict for verdict in map(SUITES[suite], functions) if verdict is not None)
        first = next(verdicts, None)
        rejected[suite] = None if first is None else first or any(verdicts)
    return Row(mutant.name, f"{mutant.package}/{mutant.module}.py", rejected), outcome == "unsupported"


def mutated() -> None:
    reasons = tomllib.loads(EQUIVALENT.read_text(encoding="utf-8"))["equivalent"]
    equivalent = {name for each in reasons for name in each["mutants"]}
    if sys.platform == "linux":
        # A mutant that asks for a huge list then raises, and does not take the machine with it.
        limit = psutil.Process().memory_info().vms + SPARE_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))
    with quietly():
        tried = [try_mutant(mutant, mutant.name in equivalent) for mutant in mutants.generate()]
    rows = [row for row, _ in tried]
    table("Mutants caught, equivalent ones left out", by_group([row for row in rows if row.name not in equivalent]))
    same = [row for row in rows if row.name in equivalent]
    table("False alarms on equivalent mutants", {"All that apply": same})
    print(
        f"\ncosmic-ray made {len(rows)} mutants. Each was tried on the functions and cells that it can affect. "
        f"A call that raises, or takes over {mutants.SECONDS_A_CALL} s, is a failed case. "
        "Those of layers.py met rnnspec's quick profile, whose cases are not a subset of the default's, and then "
        "default effort if they passed it cleanly and are not listed as equivalent. The rest met default effort."
    )
    refused = {row.name for row, refusal in tried if refusal}
    survivors = {row.name for row in rows if not row.rejected["rnnspec"]}
    listing(f"Passed rnnspec, which listed what they broke as unsupported ({len(refused)})", sorted(refused))
    listing("Passed rnnspec cleanly, and not listed as equivalent", sorted(survivors - refused - equivalent))
    listing("Listed as equivalent, but rejected or no longer made", sorted(equivalent - survivors))
    if survivors != equivalent:
        sys.exit(f"The surviving mutants differ from {EQUIVALENT.name}.")


PARTS = {"faults": faults, "false-alarms": false_alarms, "layers": layers, "mutants": mutated}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    chosen = parser.parse_args().parts or PARTS
    if unknown := [part for part in chosen if part not in PARTS]:
        parser.error(f"unknown part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    packages = ("rnnspec", "numpy", "hypothesis", "onnx", "cosmic-ray")
    print(", ".join(f"{name} {metadata.version(name)}" for name in packages) + ".")
    print("rnnspec runs at default effort unless a table says otherwise, and stops at the first broken rule.")
    for part in (part for part in PARTS if part in chosen):
        start = time.process_time()
        PARTS[part]()
        print(f"{part}: {time.process_time() - start:.0f} s of CPU", file=sys.stderr)


if __name__ == "__main__":
    main()
