"""`rnnspec check`: from arguments and configuration to a printed and written report."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rnnspec.judging.settings import Settings
from rnnspec.loading.archives import is_zip
from rnnspec.running.checking import check_targets
from rnnspec.running.classes import Holds, Marking
from rnnspec.running.solutions import checked_solution
from rnnspec.running.supervisor import Supervisor
from rnnspec.standard.choices import UsageError
from rnnspec.views import gate, points
from rnnspec.views.api import report_of, unmet, unused
from rnnspec.views.delivery import print_report, progress, refuse_clashes, write_reports
from rnnspec.views.escaping import one_line


def _holds(arguments: argparse.Namespace, targets: Sequence[str]) -> Holds:
    """Gradescope marks one submission at a time, and always calls its folder `submission`."""
    if arguments.single or (arguments.gradescope and [Path(each).name for each in targets] == ["submission"]):
        return Holds.ONE_SUBMISSION
    return Holds.EITHER if arguments.gradescope else Holds.A_CLASS


def check(arguments: argparse.Namespace) -> int:
    refuse_clashes(arguments)
    for option in ("gradescope", "points", "single"):
        if getattr(arguments, option) and not arguments.like:
            raise UsageError(f"--{option} needs --like, since the solution says what is to be marked.")
    weights = points.weights(arguments.points)
    config = gate.read_config()
    bare = not arguments.targets and not arguments.command
    targets, command = (config.targets, config.command) if bare else (arguments.targets, arguments.command)
    if not targets and not command:
        raise UsageError("Nothing to check. Name a target, such as a file, or list targets in [tool.rnnspec].")
    given = {name: getattr(arguments, name) for name in (key.replace("-", "_") for key in gate.SETTINGS)}
    settings = Settings(**config.settings | {name: value for name, value in given.items() if value is not None})
    required = tuple(dict.fromkeys([*config.settings.get("require", ()), *settings.require]))
    settings = replace(settings, require=required, known=tuple(entry.rule for entry in config.known))
    base = config.folder if bare else Path()
    like = os.path.abspath(arguments.like) if bare and arguments.like else arguments.like
    notices: list[str] = []
    timeout_is_chosen = arguments.timeout is not None or "timeout" in config.settings
    with progress() as show, Supervisor(settings, show, base, timeout_is_chosen, arguments.nursery) as supervisor:
        if like:
            solution = checked_solution(supervisor, like, targets, config.ignored, notices.append)
            worth = points.worth_of(solution.columns, weights)
            marking = Marking(supervisor, solution, _holds(arguments, targets), arguments.workers, notices.append)
            results = marking.results(targets) + (check_targets(supervisor, [], command) if command else [])
        else:
            worth, results = {}, check_targets(supervisor, targets, command, arguments.workers, ignored=config.ignored)
    if arguments.feedback:
        # A folder made ready for feedback, inside the class's folder, is nobody's submission.
        written = os.path.abspath(arguments.feedback)
        results = [each for each in results if each.file or os.path.abspath(base / each.target) != written] or results
    results += unmet(results, settings.require) + unused(results, settings.spec if bare else arguments.spec)
    report = report_of(
        gate.apply(config, results, base, None if bare else [*targets, *filter(None, [command])]), settings
    )
    report = replace(report, worth=worth)
    several = len({each.target for each in results}) > 1
    folders = several and any(os.path.isdir(base / target) or is_zip(target) for target in targets)
    if arguments.gradescope and several:
        notices.append(f"{arguments.gradescope} holds several submissions. For Gradescope itself, add --single.")
    try:
        write_reports(report, arguments)
    finally:
        print_report(report, arguments, folders)
        for notice in notices:
            print(f"rnnspec: {one_line(notice)}", file=sys.stderr)
    return report.exit_status
