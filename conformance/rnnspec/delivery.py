"""Where a report goes: to the terminal, and to the files that were asked for."""

import argparse
import json
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rnnspec.planning import SUFFIXES
from rnnspec.report import Report
from rnnspec.reports import files, github, grades, junit, markdown, one_line, text
from rnnspec.reports.feedback import is_feedback
from rnnspec.settings import UsageError


@contextmanager
def progress() -> Iterator[Callable[[int, int, str], None]]:
    """A line on a terminal's standard error, once the run has taken a second."""
    started, shown = time.monotonic(), False

    def show(done: int, total: int, doing: str) -> None:
        nonlocal shown
        if sys.stderr.isatty() and (elapsed := time.monotonic() - started) > 1:
            shown, width = True, (os.get_terminal_size(2).columns or 80) - 1
            count = f"{done}/{total}  " if total > 1 else ""
            line = f"{count}{elapsed:.0f} s  {one_line(doing)}"
            print("\r" + line[:width].ljust(width), end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown:
            print("\r" + " " * ((os.get_terminal_size(2).columns or 80) - 1), end="\r", file=sys.stderr, flush=True)


def write_reports(report: Report, arguments: argparse.Namespace) -> None:
    views: dict[str, Callable[[Report], str]] = {
        "json": lambda report: json.dumps(report.to_dict(), indent=1) + "\n",
        "junit": junit.render,
        "markdown": markdown.render,
        "csv": grades.spreadsheet,
    }
    wanted = {getattr(arguments, name): view(report) for name, view in views.items() if getattr(arguments, name)}
    problems = []
    for name, content in grades.feedback(report).items() if arguments.feedback else ():
        if os.path.isfile(path := arguments.feedback / name) and not is_feedback(path):
            problems.append(UsageError(f"Feedback would overwrite {path}. Give --feedback a folder of its own."))
        else:
            wanted[path] = content
    for path, content in wanted.items():
        try:
            files.write(path, content)
        except UsageError as error:
            problems.append(error)
    if problems:
        raise problems[0]


def print_report(report: Report, arguments: argparse.Namespace, folders: bool) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    verbose = arguments.verbose
    shown = text.table(report, colour) if folders and not verbose else text.render(report, colour, verbose)
    if os.environ.get("GITHUB_ACTIONS") and ("::" in shown or "##[" in shown):
        # The runner obeys lines of output that look like commands, and these hold text from the user's code.
        token = secrets.token_hex(16)
        shown = f"::stop-commands::{token}\n{shown}\n::{token}::"
    print(shown)
    if arguments.annotate and (annotations := github.render(report)):
        print(annotations)


def refuse_clashes(arguments: argparse.Namespace) -> None:
    paths = [path for path in (arguments.json, arguments.junit, arguments.markdown, arguments.csv) if path]
    for path in paths:
        if str(path) == "-":
            raise UsageError("A report needs a file name, and - is not one.")
        if path.suffix in SUFFIXES or path.name == "pyproject.toml":
            raise UsageError(f"A report would overwrite {path}. Give the option a file name of its own.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise UsageError("Two reports have the same file name.")
    if arguments.workers is not None and arguments.workers < 1:
        raise UsageError("--workers must be 1 or more.")
