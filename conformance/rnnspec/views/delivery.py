"""Where a report goes: to the terminal, and to the files that were asked for."""

import argparse
import json
import os
import secrets
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rnnspec.loading.listing import CODE
from rnnspec.standard.choices import UsageError
from rnnspec.views import class_summary, feedback, files, github, grades, gradescope, junit, markdown, ownership, text
from rnnspec.views.escaping import one_line
from rnnspec.views.report import Report

KINDS = {
    "json": ownership.JSON_REPORT,
    "junit": ownership.JUNIT,
    "markdown": ownership.SUMMARY,
    "csv": ownership.MARKS,
    "gradescope": ownership.GRADESCOPE,
}
"""What each option writes."""


def _terminal_width() -> int | None:
    """The columns that a line on standard error can use, if that is a terminal."""
    # On Windows NUL claims to be a terminal, and then has no size.
    with suppress(OSError):
        if sys.stderr.isatty():
            return (os.get_terminal_size(2).columns or 80) - 1
    return None


@contextmanager
def progress() -> Iterator[Callable[[int, int, str], None]]:
    """A line on a terminal's standard error, once the run has taken a second."""
    started, shown = time.monotonic(), False

    def show(done: int, total: int, doing: str) -> None:
        nonlocal shown
        elapsed = time.monotonic() - started
        if elapsed > 1 and (width := _terminal_width()):
            shown = True
            count = f"{done}/{total}  " if total > 1 else ""
            line = f"{count}{elapsed:.0f} s  {one_line(doing)}"
            print("\r" + line[:width].ljust(width), end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown and (width := _terminal_width()):
            print("\r" + " " * width, end="\r", file=sys.stderr, flush=True)


def _report_paths(arguments: argparse.Namespace) -> dict[str, Path]:
    return {option: path for option in KINDS if (path := getattr(arguments, option))}


def _summary(report: Report, path: Path) -> str:
    taken = path.stat().st_size if files.is_step_summary(path) and path.exists() else 0
    if not taken:
        return markdown.render(report)
    # The step has written text already. A blank line keeps ours from joining its last paragraph.
    return "\n\n" + markdown.render(report, markdown.LARGEST - taken - 2)


def _json(report: Report) -> str:
    of_class = class_summary.as_data(report) if report.worth else {}
    return json.dumps(report.to_dict() | of_class, indent=1) + "\n"


def write_reports(report: Report, arguments: argparse.Namespace) -> None:
    """One that cannot be written costs no other."""
    views: dict[str, Callable[[], str]] = {
        "json": lambda: _json(report),
        "junit": lambda: junit.render(report),
        "markdown": lambda: _summary(report, arguments.markdown),
        "csv": lambda: grades.spreadsheet(report),
        "gradescope": lambda: gradescope.render(report),
    }
    problems = []
    for option, path in _report_paths(arguments).items():
        try:
            ownership.refuse_to_overwrite(path, KINDS[option])  # Again, as it may have been edited during the check.
            files.write(path, views[option]())
        except UsageError as error:
            problems.append(str(error))
    if arguments.feedback:
        problems += _write_feedback(report, arguments.feedback)
    if problems:
        raise UsageError(problems[0])


def _write_feedback(report: Report, folder: Path) -> list[str]:
    """The result is what went wrong."""
    problems, kept = [], []
    for name, content in grades.feedback(report).items():
        try:
            if not feedback.deliver(folder / name, content):
                kept.append(str(folder / name))
        except UsageError as error:
            problems.append(str(error))
    if kept:
        problems.append(
            f"New feedback would overwrite what someone may have written, so these are kept: {', '.join(kept)}. "
            "Move them, or give --feedback another folder."
        )
    return problems


def print_report(report: Report, arguments: argparse.Namespace, folders: bool) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    verbose = arguments.verbose
    shown = text.table(report, colour) if folders and not verbose else text.render(report, colour, verbose)
    if report.worth:
        shown += f"\n\n{class_summary.render(report)}"
    if os.environ.get("GITHUB_ACTIONS") and ("::" in shown or "##[" in shown):
        # The runner obeys lines of output that look like commands, and these hold text from the user's code.
        token = secrets.token_hex(16)
        shown = f"::stop-commands::{token}\n{shown}\n::{token}::"
    print(shown)
    if arguments.annotate and (annotations := github.render(report)):
        print(annotations)


def _spelling(path: Path) -> str:
    """The same for all names of one file, on macOS and Windows too, which ignore case."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def refuse_clashes(arguments: argparse.Namespace) -> None:
    """Before the check, so that nobody waits for a report that cannot be written."""
    paths = _report_paths(arguments)
    inputs = {
        _spelling(Path(typed)) for typed in [*arguments.targets, arguments.like] if typed and os.path.isfile(typed)
    }
    for option, path in paths.items():
        if str(path) == "-":
            raise UsageError("A report needs a file name, and - is not one.")
        # These are spared even when they are empty or absent.
        spelling = _spelling(path)
        if spelling in inputs or spelling.endswith(CODE) or Path(spelling).name == "pyproject.toml":
            raise UsageError(f"A report would overwrite {path}. Give the option a file name of its own.")
        ownership.refuse_to_overwrite(path, KINDS[option])
    if len(set(map(_spelling, paths.values()))) < len(paths):
        raise UsageError("Two reports have the same file name, or names that differ only in case.")
    if arguments.feedback and os.path.isfile(arguments.feedback):
        raise UsageError(f"--feedback takes a folder, and {arguments.feedback} is a file.")
    if arguments.workers is not None and arguments.workers < 1:
        raise UsageError("--workers must be 1 or more.")
