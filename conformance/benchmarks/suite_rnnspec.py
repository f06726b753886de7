"""rnnspec's verdict, without the shrinking and diagnosis that follow it."""

from entrants import FULL_LAYER, Entrant

from rnnspec.judging.rules import RULES
from rnnspec.judging.runs import start
from rnnspec.judging.settings import Settings
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.recognition import Candidate, recognise
from rnnspec.running.examination import quietly

# A rule's cases do not depend on when it runs, so the costly ones can wait.
ORDER = sorted(RULES, key=lambda rule: rule in ("any-size", "long-sequence"))


def outcome(entrant: Entrant, quick: bool = False) -> str:
    """`fail` at the first broken rule; else `unsupported` if it refused a cell or an option; else `pass`."""
    settings = Settings(entrant.variant)
    with quietly():
        subjects = recognise(Candidate(entrant.function.__name__, entrant.function, settings, Heartbeat()), named=True)
        runs = [start(each, settings, "float32", quick) for each in subjects if each.options.cell in entrant.cells]
        for rule in ORDER:
            for run in runs:
                if rule in run.trial.variant.rules:
                    run.everything([rule])
                    if run.failures:
                        return "fail"
    refused_cell = entrant.form == FULL_LAYER and len(runs) < len(entrant.cells)
    return "unsupported" if refused_cell or any(run.refusals for run in runs) else "pass"


def judge(entrant: Entrant) -> bool:
    return outcome(entrant) == "fail"
