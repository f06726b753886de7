"""Measures false alarms and missed faults over many seeds, at the default effort.

python conformance/benchmarks/power.py [correct] [faulty] [gated_correct] [gated_faulty] [torch]
"""

import sys
from collections import Counter
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from collection import CORRECT, FAULTY, gated_backward, modules
from rnnspec.cases.abilities import OPTION_RULES
from rnnspec.diagnosis.causes import Finding
from rnnspec.judging.settings import Settings
from rnnspec.running.checking import results_of

SEEDS = range(20)


def correct(specimens=CORRECT, seeds=SEEDS[:2]):
    cases, alarms = Counter(), []
    for specimen in specimens:
        for seed in seeds:
            for result in results_of(specimen.function, Settings(specimen.variant, seed=seed)):
                cases[specimen.variant] += result.cases
                alarms += [(specimen.name, seed)] * (result.verdict != "pass")
    print(f"{len(specimens)} correct, {cases.total():,} cases: {dict(cases)}. False alarms: {alarms}")
    return alarms


def broken(specimen, seed, rules=None):
    results = results_of(specimen.function, Settings(specimen.variant, seed=seed, rules=rules))
    return [rule.id for result in results for rule in result.broken]


def faulty(specimens=FAULTY):
    missed = []
    # Only verdicts count here. Each rule has its own cases, so a fault that breaks a rule alone breaks the whole suite.
    with mock.patch("rnnspec.diagnosis.verdicts._explain", return_value=Finding()):
        for specimen in specimens:
            first = broken(specimen, 0)
            rules = (*first[:2], *OPTION_RULES * bool({"activations", "combined-options"} & {*first[:2]}))
            missed += [
                (specimen.name, seed) for seed in SEEDS if not (broken(specimen, seed, rules) or broken(specimen, seed))
            ]
    print(f"{len(specimens)} faulty implementations on {len(SEEDS)} seeds. Missed: {missed}")
    return missed


def gated_correct():
    return correct(gated_backward.CORRECT, SEEDS[:4]) + correct(modules.CORRECT)


def gated_faulty():
    return faulty(gated_backward.FAULTY + modules.FAULTY)


def torch():
    from rnnspec_impls.frameworks import torch_nn

    cases, alarms = 0, []
    for seed, dtype in enumerate(("float32", "float64")):
        for result in results_of(torch_nn, Settings(dtype=dtype, seed=seed)):
            cases += result.cases
            alarms += [(result.symbol, dtype, seed)] * (result.verdict != "pass")
    print(f"torch's six modules in two precisions, a seed each, {cases:,} cases. False alarms: {alarms}")
    return alarms


if __name__ == "__main__":
    parts = (correct, faulty, gated_correct, gated_faulty, torch)
    found = [part() for part in parts if part.__name__ in sys.argv[1:] or not sys.argv[1:]]
    sys.exit(any(found))
