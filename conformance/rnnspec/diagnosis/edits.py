"""Near misses that are edits of the formulas' text: those on the pages, and those generated from the formulas."""

import ast
import inspect
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations
from types import FunctionType
from typing import Any

import numpy as np

from rnnspec.arithmetic import balls
from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import PRECISIONS, Array
from rnnspec.standard import formulas, pages
from rnnspec.standard.pages import Edit

ANOTHER_ACTIVATION = "activation"
"""Stands in an edit's `rule` where it replaces an activation."""
SUBSTITUTES = {
    "tanh": {
        "a sigmoid": "logistic({})",
        "ReLU": "relu({})",
        "a hard tanh, which clamps to ±1": "clamp({}, -1, 1)",
        "softsign, `z / (1 + |z|)`": "softsign({})",
        "arctan": "arctan({})",
        "tanh applied twice": "tanh(tanh({}))",
        "tanh of half its argument, as from `2 * sigmoid(z) - 1`": "tanh(0.5 * ({}))",
        "tanh of twice its argument": "tanh(2 * ({}))",
        "missing": "({})",
    },
    "sigmoid": {
        "tanh": "tanh({})",
        "ReLU": "relu({})",
        "a hard sigmoid": "clamp(0.5 - -0.2 * ({}), 0, 1)",
        "a hard sigmoid with slope 1/6": "clamp(0.5 - -1 / 6 * ({}), 0, 1)",
        "a sigmoid of minus its argument": "sigmoid(-({}))",
        "missing": "({})",
    },
}


def _gentle(function: Callable[[Array], Array], z: Ball) -> Ball:
    """For a function whose slope is at most 1."""
    return Ball(z.precision, function(z.mid), z.radius + z.precision.allowance)


def _significant(ball: Ball, digits: int) -> Ball:
    step = 10.0 ** (np.floor(np.log10(ball.reach + 1e-300)) + 1 - digits)
    low, high = (np.rint((ball.mid + sign * ball.radius) / step) * step for sign in (-1, 1))
    return Ball(ball.precision, (low + high) / 2, (high - low) / 2 + 4 * ball.precision.u * ball.reach)


def _in_place(step: Callable[[Ball], Ball], h: Ball) -> Ball:
    """Each unit is written back before the next one is computed."""
    for unit in range(h.mid.shape[-1]):
        old, new = balls.split(h, h.mid.shape[-1]), balls.split(step(h), h.mid.shape[-1])
        h = balls.join(*old[:unit], new[unit], *old[unit + 1 :])
    return h


def _running(ball: Ball, axis: int) -> Ball:
    mid, error, mass, terms = (part.cumsum(axis) for part in (ball.mid, ball.error, *ball.as_sum))
    return Ball(ball.precision, mid, error, (mass, terms))


def _over_all(function: Callable[[Ball], Ball], ball: Ball) -> Ball:
    flat = function(ball.rearranged(lambda values: values.reshape(*values.shape[:-2], 1, -1)))
    return flat.rearranged(lambda values: values.reshape(ball.mid.shape))


def narrowed(ball: Ball, dtype: str) -> Ball:
    """Every rounding of a value in the ball to a 16-bit type."""
    low, high = ((ball.mid + sign * ball.radius).astype(PRECISIONS[dtype].dtype).astype(float) for sign in (-1, 1))
    return Ball(ball.precision, (low + high) / 2, (high - low) / 2)


def _row(ball: Ball, index: int) -> Ball:
    return ball.rearranged(lambda values: values * (np.arange(values.shape[-2]) == index % values.shape[-2])[:, None])


EXTRA = {
    "softsign": partial(_gentle, lambda z: z / (1 + np.abs(z))),
    "arctan": partial(_gentle, np.arctan),
    "logistic": balls.sigmoid,
    "narrowed": narrowed,
    "significant": _significant,
    "in_place": _in_place,
    "running": _running,
    "over_all": _over_all,
    "row": _row,
}
"""What edits may use besides the formulas' own names."""


@cache
def _sources() -> dict[str, str]:
    text = inspect.getsource(formulas)
    lines = text.splitlines(keepends=True)
    functions = (node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
    return {node.name: "".join(lines[node.lineno - 1 : node.end_lineno]) for node in functions}


@cache
def edited(edit: Edit) -> dict[str, Any]:
    """The formulas, with `edit` made."""
    names: dict[str, Any] = vars(formulas) | EXTRA
    for name in _sources():
        names[name] = FunctionType(names[name].__code__, names, name, names[name].__defaults__)
    exec(_sources()[edit.function].replace(edit.right, edit.written), names)
    return names


@cache
def _reached(function: str) -> tuple[str, ...]:
    called = [node.id for node in ast.walk(ast.parse(_sources()[function])) if isinstance(node, ast.Name)]
    further = (name for each in called if each in _sources() and each != function for name in _reached(each))
    return tuple(dict.fromkeys([function, *further]))


@cache
def edits_of(functions: tuple[str, ...], cell: str) -> list[Edit]:
    """The edits of `functions` and of all that they call, the pages' own first."""
    other_cells = {"two_bias_cell", "gru_cell", "lstm_cell"} - {"two_bias_cell" if cell == "rnn" else f"{cell}_cell"}
    reached = [name for each in functions for name in _reached(each) if name not in other_cells]
    listed = [edit for page in pages.variants().values() for edit in page.edits if edit.function in reached]
    return listed + [edit for name in dict.fromkeys(reached) for edit in _generated(name)]


def _terms(node: ast.expr) -> list[ast.expr]:
    adds = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
    return [*_terms(node.left), *_terms(node.right)] if adds and isinstance(node, ast.BinOp) else [node]


def _phrase(*terms: ast.expr) -> str:
    def one(term: ast.expr) -> str:
        if isinstance(term, ast.BinOp) and isinstance(term.op, ast.MatMult):
            left, right = (ast.unparse(side).removesuffix(".T") for side in (term.left, term.right))
            return f"the product of `{left}` and `{right}`"
        return f"`{ast.unparse(term)}`"

    return " plus ".join(map(one, terms))


def _sum(terms: list[ast.expr]) -> str:
    return " + ".join(map(ast.unparse, terms))


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _generated(function: str) -> Iterator[Edit]:
    nodes = list(ast.walk(ast.parse(_sources()[function])))
    calls = [node for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)]
    sites = [call for call in calls if ast.unparse(call.func) in ("tanh", "tanh_out", "sigmoid")]
    inner = {id(node.left) for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)}
    sums = [node for node in nodes if isinstance(node, ast.BinOp) and len(_terms(node)) > 1 and id(node) not in inner]
    changes = [change for each in sums for change in _term_changes(each)]
    changes += [change for site in sites for change in _activation_changes(site, alone=len(sites) == 1)]
    changes += [change for call in calls if ast.unparse(call.func) == "rounded" for change in _rounding_changes(call)]
    yield from (Edit(function, *change) for change in changes)
    for kind in SUBSTITUTES if len(sites) > 1 else ():
        for name, code in SUBSTITUTES[kind].items():
            written = f"\n    {kind} = {'tanh_out = ' * (kind == 'tanh')}lambda z, {kind}={kind}: {code.format('z')}\n"
            head = _sources()[function].partition(":\n")[0][-12:] + ":"
            yield Edit(function, head + "\n", head + written, ANOTHER_ACTIVATION, f"Every {kind} is {name}.")


Change = tuple[str, str, str, str]


def _term_changes(total: ast.expr) -> Iterator[Change]:
    terms, text = _terms(total), ast.unparse(total)
    contributions = [terms[:2], terms[2:]] if len(terms) == 4 else []
    for chosen in [[term] for term in terms] + contributions:
        rest, code, phrase = [each for each in terms if each not in chosen], _sum(chosen), _capital(_phrase(*chosen))
        yield text, f"{_sum(rest)} + 0 * ({code})", "formula", f"{phrase} is missing from the sum."
        yield text, f"{text} + {code}", "formula", f"{phrase} is counted twice."
        yield text, f"{_sum(rest)} - ({code})", "formula", f"{phrase} is subtracted; it should be added."
        yield (
            text,
            f"({_sum(rest)}) * ({code})",
            "formula",
            f"{phrase} multiplies the rest of the sum; it should be added.",
        )


def _activation_changes(site: ast.Call, alone: bool) -> Iterator[Change]:
    text, own, argument = ast.unparse(site), ast.unparse(site.func), ast.unparse(site.args[0])
    kind, terms = own.removesuffix("_out"), _terms(site.args[0])
    subject = "The activation" if alone else f"The activation in `{kind}({argument})`"
    for name, code in SUBSTITUTES[kind].items():
        yield text, code.format(argument), ANOTHER_ACTIVATION, f"{subject} is {name}; it should be {kind}."
    for count in range(1, len(terms)):
        for moved in combinations(terms, count):
            rest, phrase = [term for term in terms if term not in moved], _phrase(*moved)
            inside = f"{own}({_sum(rest)})"
            cause = f"{_capital(phrase)} is added after {kind}; it belongs inside."
            yield text, f"({inside} + {_sum(list(moved))})", "sum-before-tanh", cause
            cause = f"{kind} is applied to each contribution separately; it belongs on their sum."
            yield text, f"({inside} + {own}({_sum(list(moved))}))", "sum-before-tanh", cause
            cause = f"{kind} is also applied to {phrase}, before the sum; it belongs on the whole sum only."
            yield text, f"{own}({_sum(rest)} + {own}({_sum(list(moved))}))", "sum-before-tanh", cause
    if not alone:
        return
    if len(terms) == 4:
        cause = "The input's and the state's contributions are multiplied; they should be added."
        yield text, f"{own}(({_sum(terms[:2])}) * ({_sum(terms[2:])}))", "sum-before-tanh", cause
    for axis, what in ((-2, "row"), (-1, "unit")):
        cause = f"The sum is not reset: it carries over from one {what} to the next."
        yield text, f"{own}(running({argument}, {axis}))", "formula", cause
    for limit in (1, 2, 3, 4, 5, 6):
        yield (
            text,
            f"{own}(clamp({argument}, -{limit}, {limit}))",
            "formula",
            f"The sum is clamped to ±{limit} before {kind}.",
        )
    for dtype in ("float16", "bfloat16"):
        yield text, f"narrowed({text}, {dtype!r})", "formula", f"Precision is lost: the state is held in {dtype}."
        yield (
            text,
            f"{own}(narrowed({argument}, {dtype!r}))",
            "formula",
            f"Precision is lost: the sum is held in {dtype}.",
        )
    yield text, f"{own}(rounded({argument}, 4))", "formula", f"The sum is rounded to 4 decimals before {kind}."
    products = [
        f"rounded({ast.unparse(term)}, 4)" if isinstance(term, ast.BinOp) else ast.unparse(term) for term in terms
    ]
    yield (
        text,
        f"{own}({' + '.join(products)})",
        "formula",
        "The products are rounded to 4 decimals before they are added.",
    )


def _rounding_changes(call: ast.Call) -> Iterator[Change]:
    text, value = ast.unparse(call), ast.unparse(call.args[0])
    for decimals in (0, 1, 2, 3, 5, 6):
        cause = f"The result is rounded to {decimals} decimals; it should be 4."
        yield text, f"rounded({value}, {decimals})", "four-decimals", cause
    yield text, value, "four-decimals", "The result is not rounded; it should have 4 decimals."
    for way, name in (("trunc", "cut off"), ("floor", "rounded down"), ("ceil", "rounded up")):
        cause = f"The result is {name} at 4 decimals; it should be rounded to the nearest."
        yield text, f"rounded({value}, 4, np.{way})", "formula", cause
    yield (
        text,
        f"significant({value}, 4)",
        "four-decimals",
        "The result has 4 significant digits; it should have 4 decimals.",
    )
    cause = "Negative results are rounded the wrong way, as by `int(value + 0.5)`."
    yield text, f"rounded({value}, 4, lambda each: np.trunc(each + 0.5))", "formula", cause
    cause = "The result is rounded to 5 decimals and then to 4; it should be rounded once."
    yield text, f"rounded(rounded({value}, 5), 4)", "formula", cause
