"""The command line's arguments. It imports little, so that a check can start its launcher at once."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from pkgutil import resolve_name

from rnnspec.running.nursery import Nursery
from rnnspec.standard.choices import DTYPES, PROFILES, UsageError
from rnnspec.views.escaping import one_line

CHECK = "check_command:check"


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *rest: object, **keywords: object) -> None:
        from importlib import metadata

        print(f"rnnspec {metadata.version('rnnspec')}")
        parser.exit()


def _check_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a registered name, file.py, file.py:symbol, notebook.ipynb, package.module:symbol, a folder or a zip; "
        "by default, the targets in [tool.rnnspec]",
    )
    add("--variant", metavar="NAME", help="hold the targets to this variant")
    add("--dtype", metavar="NAME", help=f"demand a precision: {', '.join(DTYPES)} (by default, float32 or better)")
    add("--seed", type=int, metavar="N", help="choose other cases (default 0)")
    add("--profile", metavar="NAME", help=f"how many cases: {', '.join(PROFILES)}")
    add(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="time allowed for each call (default 30; with --like, less for a fast solution)",
    )
    add("--activation-error", type=float, metavar="E", help="an absolute error allowed in tanh and sigmoid")
    add("--require", action="append", metavar="RULE", help="fail if this rule cannot run; may be repeated")
    add("--command", metavar="COMMAND", help="check a program that speaks the protocol")
    add("--like", metavar="SOLUTION", help="mark a class's folder or zip against this file or folder")
    add("--single", action="store_true", help="with --like: the folder or zip is one submission, not a class")
    add(
        "--points",
        action="append",
        default=[],
        metavar="NAME=N",
        help="what a function is worth (default 1); may be repeated",
    )
    add("--workers", type=int, metavar="N", help="targets checked at once (default: one for each core)")
    add("--json", type=Path, metavar="FILE", help="write the report as JSON")
    add("--junit", type=Path, metavar="FILE", help="write the report as JUnit XML")
    add("--markdown", type=Path, metavar="FILE", help="write a summary in Markdown")
    add("--csv", type=Path, metavar="FILE", help="write a row for each submission")
    add("--feedback", type=Path, metavar="DIR", help="write each submission's own report")
    add("--gradescope", type=Path, metavar="FILE", help="write a submission's points as Gradescope's results.json")
    add("--annotate", action="store_true", help="also print annotations for GitHub Actions")
    add("-v", "--verbose", action="store_true", help="print every binding, note, snippet and rule not run")


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="rnnspec", description="An executable standard for recurrent cells.")
    main.add_argument("--version", action=_Version, nargs=0, help="show the version number and exit")
    commands = main.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: str, text: str, takes_spec: bool = False) -> argparse.ArgumentParser:
        """`run` names a module of this folder, and a function in it."""
        added = commands.add_parser(name, help=text, description=text[0].upper() + text[1:] + ".")
        added.set_defaults(run=run, spec=None)
        if takes_spec:
            added.add_argument("--spec", metavar="PAGE", help="a page with your own cell. Its Python is run")
        return added

    about_check = "check implementations. This runs their code, and keeps it from changing your files"
    _check_arguments(command("check", CHECK, about_check, takes_spec=True))
    command("list", "listings:print_lists", "list the variants, registered implementations and rules", takes_spec=True)
    command("explain", "listings:print_rule", "print a rule").add_argument("rule", metavar="RULE")

    add = command("new", "listings:print_starter", "print a starter file", takes_spec=True).add_argument
    add("variant", metavar="VARIANT", help="a variant, or `page` for a page on which to define your own cell")
    add("--cell", metavar="NAME", help="the cell of a layer or a backward pass, such as lstm")

    add = command(
        "vectors", "vectors:write_vectors", "write test vectors that need no Python", takes_spec=True
    ).add_argument
    add("--variant", metavar="NAME", help="only this variant")
    add("--out", type=Path, default=Path("vectors"), metavar="DIR", help="the folder to write to (default: vectors)")
    add("--dtype", default="float32", metavar="NAME", help="the precision to accept (default: float32)")
    add("--seed", type=int, default=0, metavar="N", help="choose other cases (default 0)")
    add(
        "--activation-error", type=float, default=0.0, metavar="E", help="an absolute error allowed in tanh and sigmoid"
    )
    add("--fixed", action="append", default=[], metavar="SIZES", help="sizes that cannot vary, such as N=1,D=8,H=16")
    add(
        "--largest",
        action="append",
        default=[],
        metavar="SIZES",
        help="the largest sizes to use (H=130 unless given, which keeps the files small)",
    )
    add("--zeros", action="append", default=[], metavar="ARRAYS", help="inputs that are always zero, such as h0,c0")
    add(
        "--option",
        action="append",
        default=[],
        metavar="RULE",
        help="also cover this option, or `all`; may be repeated",
    )
    add("--reset", default="after", choices=("after", "before"), help="where a GRU applies its reset gate")

    add = command(
        "matrix", "matrix:write_matrix", "check the installed frameworks, and write the results as data"
    ).add_argument
    add("frameworks", nargs="*", metavar="NAME", help="only these; the others in the file are kept")
    add(
        "--out", type=Path, default=Path("matrix.json"), metavar="FILE", help="the file to write (default: matrix.json)"
    )
    return main


def _run(arguments: argparse.Namespace) -> int:
    with ExitStack() as stack:
        if arguments.run == CHECK:
            # Its launcher imports the checker while this process imports the rest.
            arguments.nursery = stack.enter_context(closing(Nursery(Path())))
        from rnnspec.standard import pages

        stack.enter_context(pages.including(arguments.spec))
        status: int = resolve_name(f"rnnspec.views.{arguments.run}")(arguments)
        return status


def main(words: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    arguments = parser().parse_args(words)
    # A cancelled CI job is then tidied up after, as Ctrl-C is.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        status = _run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except (UsageError, OSError) as error:
        print(f"rnnspec: {one_line(str(error))}", file=sys.stderr)
        return 2
