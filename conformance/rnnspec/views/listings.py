"""The commands that only print: `list`, `explain` and `new`."""

import argparse
import re

from rnnspec.loading import registry
from rnnspec.standard import pages
from rnnspec.standard.choices import one_of
from rnnspec.views.escaping import printable


def print_lists(arguments: argparse.Namespace) -> int:
    print("Variants")
    for page in pages.variants().values():
        print(f"  {page.name:17} {printable(page.summary)}")
    print("\nImplementations, by name\n  " + printable(", ".join(registry.registered())))
    print("\nRules")
    for rule in pages.rules().values():
        print(f"  {rule.id:23}{rule.text.partition('. ')[0].splitlines()[0].rstrip('.')}.")
    return 0


def print_rule(arguments: argparse.Namespace) -> int:
    one_of("rule", arguments.rule, pages.rules())
    rule = pages.rules()[arguments.rule]
    variants = ", ".join(page.name for page in pages.variants().values() if rule.id in page.rules)
    text = re.sub(r"\[([^]]+)\]\([^)]*\.md[^)]*\)", r"\1", rule.text)
    print(f"{rule.id}\n\n{text}\n\nApplies to: {variants}\nStated in: spec/{rule.page}.md#{rule.id}")
    return 0


def print_starter(arguments: argparse.Namespace) -> int:
    from rnnspec.standard import catalogue, starters

    one_of("variant", arguments.variant, [*pages.variants(), "page"])
    if arguments.variant == "page":
        print(starters.page(), end="")
        return 0
    cells = catalogue.cells_of(arguments.variant)
    cell = arguments.cell or cells[-1 if arguments.spec else 0]
    one_of("cell", cell, cells)
    code = starters.starter(arguments.variant, cell)
    print(printable(f'"""Fill this in, then run `rnnspec check` on the file."""\n\n\n{code}'), end="")
    return 0
