"""`rnnspec check`: from arguments and configuration to a printed and written report."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from rnnspec.judging.settings import Settings
from rnnspec.running.checking import check_targets
from rnnspec.running.supervisor import Supervisor
from rnnspec.standard.choices import UsageError
from rnnspec.views import gate
from rnnspec.views.api import report_of, unmet, unused
from rnnspec.views.delivery import print_report, progress, refuse_clashes, write_reports
from rnnspec.views.escaping import one_line


def check(arguments: argparse.Namespace) -> int:
    refuse_clashes(arguments)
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
    with progress() as show, Supervisor(settings, show, base, timeout_is_chosen) as supervisor:
        results = check_targets(
            supervisor, targets, command, like, arguments.workers, tell=notices.append, ignored=config.ignored
        )
    if arguments.feedback:
        # A folder made ready for feedback, inside the class's folder, is nobody's submission.
        written = os.path.abspath(arguments.feedback)
        results = [each for each in results if each.file or os.path.abspath(base / each.target) != written] or results
    results += unmet(results, settings.require) + unused(results, settings.spec if bare else arguments.spec)
    report = report_of(
        gate.apply(config, results, base, None if bare else [*targets, *filter(None, [command])]), settings
    )
    folders = any(os.path.isdir(base / target) for target in targets) and len({each.target for each in results}) > 1
    try:
        write_reports(report, arguments)
    finally:
        print_report(report, arguments, folders)
        for notice in notices:
            print(f"rnnspec: {one_line(notice)}", file=sys.stderr)
    return report.exit_status
