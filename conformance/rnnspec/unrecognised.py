"""What to say of a target in which nothing was recognised."""

import re
from collections.abc import Mapping
from dataclasses import replace

from rnnspec.report import Result
from rnnspec.starters import adapter
from rnnspec.targets.conventions import forward_names

LOOKS_RECURRENT = re.compile("rnn|gru|lstm|cell|recurr|elman|bwd|bptt|backprop|step_back", re.I)
OBSTACLES = {
    # A fault whatever the code is meant to be. Another name may be set by a part of a script that never runs.
    re.compile(r"It raises NameError: name '(np|numpy|torch|nn|F|math)' is not defined.*", re.S): "fail",
    re.compile(r".*It needs the package .*", re.S): "error",
}
"""No adapter would get past these."""


def unrecognised(blank: Result, seen: Mapping[str, str]) -> Result:
    """`seen` has what each symbol did, and `blank` the symbol and variant that were asked for, if any."""
    likeliest = sorted(seen, key=lambda name: ("called " not in seen[name].lower(), not LOOKS_RECURRENT.search(name)))
    cells = [name for name in likeliest if LOOKS_RECURRENT.search(name) or re.search("step|forward", name, re.I)]
    for name in [blank.symbol] if blank.symbol else cells:
        for pattern, verdict in OBSTACLES.items():
            if found := pattern.search(seen.get(name, "")):
                return replace(blank, symbol=name, verdict=verdict, message=found[0])
    name = blank.symbol or next(iter(likeliest), "")
    hint = f"{name} {seen.get(name, '')}".lower()
    guess = next((f"{cell}-cell" for cell in ("lstm", "gru") if cell in hint), "two-bias-cell")
    return replace(
        blank,
        message=f"Nothing in it was recognised as {blank.variant or 'a recurrent cell'}.",
        observed=tuple(f"{each}: {seen[each]}" for each in likeliest[:3]),
        adapter=adapter(blank.variant or ("cell-backward" if forward_names(name) else guess), name),
    )
