"""The errors for code that got no verdict: what was seen of it, and an adapter to start from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rnnspec.judging.results import Result
from rnnspec.loading.definitions import Definition
from rnnspec.recognition.adapters import adapter_for
from rnnspec.recognition.symbols import Symbol
from rnnspec.running.examination import Examination, Examined

UNJUDGED = "It does recurrent arithmetic, and could not be judged."
STUB = "It is a stub."
NEVER_RAN = "It did not run in any call that was judged."


def what_was_seen(examined: Examined, troubles: Sequence[str]) -> tuple[str, ...]:
    """That guessed calls failed says little beside a missing file or an exception."""
    if troubles and not examined.is_doubted:
        return tuple(troubles)
    return (examined.seen or NEVER_RAN, *troubles)


def whole(examination: Examination, examined: Examined, name: str, troubles: Sequence[str] = ()) -> Result:
    """Of a symbol, or of a method that was tried by itself. `troubles` are what stood in the way of watching it."""
    symbol = examined.symbol
    message = UNJUDGED if symbol.recurrent else "It was not recognised as a recurrent cell."
    observed = what_was_seen(examined, troubles)
    adapter = None if examined.method else adapter_for(symbol, examination.settings.variant)
    blank = examination.error(message, name)
    return replace(blank, observed=observed, adapter=adapter, file=symbol.file, line=symbol.line, marked=False)


def part(
    examination: Examination, symbol: Symbol, name: str, function: Definition, observed: Iterable[str] = ()
) -> Result:
    """Of a method or an inner function, when the rest of its symbol has a result."""
    line = function.place[1] if symbol.line else None
    blank = examination.error(UNJUDGED, name)
    return replace(blank, observed=tuple(observed) or (NEVER_RAN,), file=symbol.file, line=line, marked=False)


def stub(examination: Examination, examined: Examined) -> Result:
    result = examination.error(STUB, examined.name, "unfinished")
    return replace(result, file=examined.symbol.file, line=examined.symbol.line)


def nothing(examination: Examination, likeliest: Symbol | None, observed: Iterable[str]) -> Result:
    asked = examination.settings.variant
    blank = examination.error(f"Nothing in it was recognised as {asked or 'a recurrent cell'}.")
    return replace(blank, observed=tuple(observed), adapter=adapter_for(likeliest, asked))
