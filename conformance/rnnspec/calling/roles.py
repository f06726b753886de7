"""Tells when a binding goes against what the code's own names say."""

import re

from rnnspec.calling.bindings import Binding

OF_INPUT = r"(?!.*(rec|hh|h2h)).*(x|ih|i2h|in(p|_|$)).*"
OF_STATE = r"(?!.*(x|ih|i2h|in(p|_|$))).*(h|aa|rec).*"
PAIRS = [
    ({"weight_ih", "Wx", "Wxh"}, OF_INPUT, {"weight_hh", "Wh", "Whh"}, OF_STATE),
    ({"bias_ih"}, OF_INPUT, {"bias_hh"}, OF_STATE),
    ({"x"}, r"x_?t?|inputs?", {"h_prev", "hidden"}, r"(prev_?)?(h|hidden|state)(_?(prev|0|t|state))?"),
    ({"h_prev", "h0"}, r"(prev_?)?h(_?(prev|0|t|x))?", {"c_prev", "c0"}, r"(prev_?)?c(_?(prev|0|t|x))?"),
]
"""Two arrays that code can mix up and still run: the standard's names for each, and what people call it."""


def _holders(binding: Binding, arrays: set[str], other: set[str]) -> list[str]:
    """The code's names for one of `arrays`, where it does not come joined to the other."""
    contents = {name: set(layout.arrays) for name, layout in binding.entries()}
    return [name for name, inside in contents.items() if inside & arrays and not inside & other]


def say(names: list[str], pattern: str) -> bool:
    words = [re.sub(r"weights?|bias|kernel|params?", "", name.lower()) for name in names]
    return bool(words) and all(re.fullmatch(pattern, word) for word in words)


def contradiction(binding: Binding) -> str | None:
    """One odd name means little. Two that have changed places mean a fault."""
    for first, called_first, second, called_second in PAIRS:
        firsts, seconds = _holders(binding, first, second), _holders(binding, second, first)
        if say(firsts, called_second) and say(seconds, called_first):
            return f"It gives the formula only if `{firsts[0]}` and `{seconds[0]}` change places, against their names."
    return None
