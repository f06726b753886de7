"""The command line: its reference, and what it prints."""

import argparse
import shlex
import subprocess
import sys
from textwrap import fill

from rnnspec.views.cli import parser


def transcript(line: str, status: int) -> str:
    """Run an `rnnspec` command. The build fails unless it exits with `status`."""
    done = subprocess.run([sys.executable, "-m", *shlex.split(line)], capture_output=True, encoding="utf-8")
    if done.returncode != status:
        raise RuntimeError(f"{line} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return f"```{{.text .terminal}}\n$ {line}\n{done.stdout.rstrip()}\n```"


def _row(action: argparse.Action) -> str:
    value = "" if action.nargs == 0 else action.metavar or "{" + ",".join(action.choices or ()) + "}"
    return f"| `{' '.join([', '.join(action.option_strings), str(value)]).strip()}` | {action.help} |"


def reference() -> str:
    (commands,) = (action for action in parser()._actions if isinstance(action, argparse._SubParsersAction))
    lines = []
    for name, command in commands.choices.items():
        usage = fill(" ".join(command.format_usage().split()[1:]), 90, break_on_hyphens=False, subsequent_indent="    ")
        lines += [f"## {name}", "", command.description, "", "```text", usage, "```", ""]
        if rows := [_row(action) for action in command._actions if action.help and action.dest != "help"]:
            lines += ["| Argument | Meaning |", "|---|---|", *rows, ""]
    return "\n".join(lines)
