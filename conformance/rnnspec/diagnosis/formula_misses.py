"""Near misses that are edits of a cell's formula: those on its page, and those made from its sums and activations."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations

import numpy as np

from rnnspec.arithmetic import functions
from rnnspec.arithmetic.expressions import (
    ADD,
    ARRAY,
    MULTIPLY,
    PRODUCT,
    SUBTRACT,
    TRANSPOSE,
    Expression,
    Formula,
    applied,
    array,
)
from rnnspec.arithmetic.functions import clamp, exp, log_softmax, relu, rounded, sigmoid, tanh
from rnnspec.diagnosis import odd_operations as odd
from rnnspec.diagnosis.near_misses import NearMiss, Tag, in_cell
from rnnspec.standard.cells import Cell
from rnnspec.standard.options import Options
from rnnspec.standard.tracing import traced
from rnnspec.standard.variants import READOUT_ARRAYS

Change = Callable[[Expression], Expression]
SUBSTITUTES: dict[str, dict[str, Change]] = {
    "tanh": {
        "a sigmoid": sigmoid,
        "ReLU": relu,
        "a hard tanh, which clamps to ±1": lambda z: clamp(z, -1, 1),
        "softsign, `z / (1 + |z|)`": partial(applied, odd.SOFTSIGN),
        "arctan": partial(applied, odd.ARCTAN),
        "tanh applied twice": lambda z: tanh(tanh(z)),
        "tanh of half its argument, as from `2 * sigmoid(z) - 1`": lambda z: tanh(z / 2),
        "tanh of twice its argument": lambda z: tanh(2 * z),
        "missing": lambda z: z,
    },
    "sigmoid": {
        "tanh": tanh,
        "ReLU": relu,
        "a hard sigmoid": lambda z: clamp(0.5 + 0.2 * z, 0, 1),
        "a hard sigmoid with slope 1/6": lambda z: clamp(0.5 + z / 6, 0, 1),
        "a sigmoid of minus its argument": lambda z: sigmoid(-z),
        "missing": lambda z: z,
    },
}
KINDS = {functions.TANH: "tanh", functions.SIGMOID: "sigmoid"}
ACTIVATION = (Tag.ANOTHER_ACTIVATION,)


def terms_of(total: Expression, formula: Formula) -> list[Expression]:
    """A term that has a name of its own stays whole."""
    if total.operation is not ADD:
        return [total]
    return [term for each in total.operands for term in ([each] if formula.name_of(each) else terms_of(each, formula))]


def _sum(terms: Sequence[Expression]) -> Expression:
    return reduce(operator.add, terms)


def capital(text: str) -> str:
    return text[0].upper() + text[1:]


@dataclass(frozen=True)
class _Editor:
    """Makes the near misses of one formula. Each finds its place again when other options are traced."""

    formula: Formula

    def miss(
        self, cause: str, changes: Mapping[Expression, Change], rule: str = "formula", tags: tuple[Tag, ...] = ()
    ) -> NearMiss:
        by_key = {expression.key: change for expression, change in changes.items()}

        def edit(old: Expression, new: Expression) -> Expression:
            return by_key[old.key](new) if old.key in by_key else new

        return NearMiss(cause, rule, tags, in_cell(edit=lambda formula: formula.edited(edit)))

    def regrouped(self, total: Expression, chosen: Sequence[int], make: Callable[..., Expression]) -> Change:
        """`make` is given a sum's other terms, and then its chosen ones."""
        terms = terms_of(total, self.formula)

        def leaves(old: Expression, new: Expression) -> list[Expression]:
            pairs = zip(old.operands, new.operands)
            return [new] if old in terms else [leaf for each in pairs for leaf in leaves(*each)]

        def change(new: Expression) -> Expression:
            now = leaves(total, new)
            return make(
                _sum([each for at, each in enumerate(now) if at not in chosen]), _sum([now[at] for at in chosen])
            )

        return change

    def phrase(self, terms: Sequence[Expression]) -> str:
        def one(term: Expression) -> str:
            if term.operation is not PRODUCT or self.formula.name_of(term):
                return f"`{self.formula.text(term)}`"
            left, right = (each.operands[0] if each.operation is TRANSPOSE else each for each in term.operands)
            return f"the product of `{self.formula.text(left)}` and `{self.formula.text(right)}`"

        return " plus ".join(map(one, terms))

    def of_sum(self, total: Expression) -> Iterator[NearMiss]:
        terms = terms_of(total, self.formula)
        contributions = [(0, 1), (2, 3)] if len(terms) == 4 else []
        mistakes: dict[str, Callable[[Expression, Expression], Expression]] = {
            "is missing from the sum.": lambda rest, own: rest + 0 * own,
            "is counted twice.": lambda rest, own: rest + own + own,
            "is subtracted; it should be added.": operator.sub,
            "multiplies the rest of the sum; it should be added.": operator.mul,
        }
        for chosen in [*((at,) for at in range(len(terms))), *contributions]:
            subject = capital(self.phrase([terms[at] for at in chosen]))
            for predicate, make in mistakes.items():
                yield self.miss(f"{subject} {predicate}", {total: self.regrouped(total, chosen, make)})

    def of_scaling(self, product: Expression) -> Iterator[NearMiss]:
        """Of a gate, or 1 minus a gate, times what it scales."""
        text = self.formula.definition(product)
        for at, factor in enumerate(product.operands):
            gate = factor.operands[1] if factor.operation is SUBTRACT else factor
            if gate.operation is functions.SIGMOID:
                name = self.formula.text(factor)
                yield self.miss(f"`{name}` has no effect in `{text}`.", {product: partial(_with_factor, at, _one)})
                cause = f"`{name}` is the wrong way round in `{text}`: 1 minus it is used."
                yield self.miss(cause, {product: partial(_with_factor, at, _complement)})
        yield self.miss(f"The factors of `{text}` are added.", {product: lambda new: _sum(new.operands)})

    def of_activation(self, site: Expression, alone: bool) -> Iterator[NearMiss]:
        kind, (argument,) = KINDS[site.operation], site.operands
        subject = "The activation" if alone else f"The activation in `{self.formula.definition(site)}`"
        for name, substitute in SUBSTITUTES[kind].items():
            yield self.miss(f"{subject} is {name}; it should be {kind}.", {site: _around(substitute)}, tags=ACTIVATION)
        terms, own = [] if self.formula.name_of(argument) and not alone else terms_of(argument, self.formula), site.of
        for moved in (each for count in range(1, len(terms)) for each in combinations(range(len(terms)), count)):
            phrase = self.phrase([terms[at] for at in moved])
            mistakes: dict[str, Callable[[Expression, Expression], Expression]] = {
                f"{capital(phrase)} is added after {kind}; it belongs inside.": lambda rest, out: own(rest) + out,
                f"{kind} is applied to each contribution separately; it belongs on their sum.": (
                    lambda rest, out: own(rest) + own(out)
                ),
                f"{kind} is also applied to {phrase}, before the sum; it belongs on the whole sum only.": (
                    lambda rest, out: own(rest + own(out))
                ),
            }
            for cause, make in mistakes.items():
                yield self.miss(cause, {site: _around(self.regrouped(argument, moved, make))}, "sum-before-tanh")

    def of_only_activation(self, site: Expression) -> Iterator[NearMiss]:
        kind, (total,) = KINDS[site.operation], site.operands
        terms = terms_of(total, self.formula)
        if len(terms) == 4:
            cause = "The input's and the state's contributions are multiplied; they should be added."
            yield self.miss(cause, {total: self.regrouped(total, (2, 3), operator.mul)}, "sum-before-tanh")
        for axis, what in ((-2, "row"), (-1, "unit")):
            cause = f"The sum is not reset: it carries over from one {what} to the next."
            yield self.miss(cause, {total: partial(applied, odd.RUNNING_TOTAL, constants=(axis,))})
        for limit in (1, 2, 3, 4, 5, 6):
            cause = f"The sum is clamped to ±{limit} before {kind}."
            yield self.miss(cause, {total: partial(clamp, low=-limit, high=limit)})
        for dtype in odd.HALVES:
            narrow = partial(applied, odd.NARROWED, constants=(dtype,))
            yield self.miss(f"Precision is lost: the state is held in {dtype}.", {site: narrow})
            yield self.miss(f"Precision is lost: the sum is held in {dtype}.", {total: narrow})
        to_4 = partial(rounded, decimals=4)
        yield self.miss(f"The sum is rounded to 4 decimals before {kind}.", {total: to_4})
        products = [term for term in terms if term.operation is PRODUCT]
        yield self.miss("The products are rounded to 4 decimals before they are added.", dict.fromkeys(products, to_4))
        for state in [each.operands[0] for each in products[1:2] if each.operands[0].operation is ARRAY]:
            cause = "The state is updated in place: later units read the new values of earlier ones."
            yield self.miss(cause, {site: partial(odd.in_place, state)})

    def of_all_activations(self, sites: list[Expression]) -> Iterator[NearMiss]:
        other = {"tanh": _around(sigmoid), "sigmoid": _around(tanh)}
        if len({site.operation for site in sites}) > 1:
            cause = "The activations are exchanged: tanh stands for each sigmoid, and a sigmoid for each tanh."
            yield self.miss(cause, {site: other[KINDS[site.operation]] for site in sites}, tags=ACTIVATION)
        for kind, substitutes in SUBSTITUTES.items():
            for name, substitute in substitutes.items():
                changes = {site: _around(substitute) for site in sites if KINDS[site.operation] == kind}
                yield self.miss(f"Every {kind} is {name}.", changes, tags=ACTIVATION)
        for pair in combinations(sites, 2):
            if pair[0].operation is not pair[1].operation:
                first, second = (self.formula.definition(site) for site in pair)
                cause = f"The activations in `{first}` and `{second}` are exchanged."
                yield self.miss(cause, {site: other[KINDS[site.operation]] for site in pair}, tags=ACTIVATION)
        # An LSTM's gates may share one wrong choice, and its candidate the opposite one, while tanh(c) is right.
        inner = [site for site in sites if site.operands[0] not in self.formula.results]
        if 2 < len(inner) < len(sites):
            cause = "The activations of the gates and the candidate are exchanged: tanh and the sigmoid change places."
            yield self.miss(cause, {site: other[KINDS[site.operation]] for site in inner}, tags=ACTIVATION)

    def of_other_activation(self, site: Expression) -> Iterator[NearMiss]:
        others: dict[str, Change] = {"tanh": tanh, "a sigmoid": sigmoid, "ReLU": relu, "missing": lambda z: z}
        for name, other in others.items():
            cause = f"The activation in `{self.formula.definition(site)}` is {name}."
            yield self.miss(cause, {site: _around(other)}, tags=ACTIVATION)

    def of_join(self, site: Expression) -> Iterator[NearMiss]:
        cause = f"The parts of `{self.formula.definition(site)}` are joined in the opposite order."
        yield self.miss(cause, {site: lambda joined: joined.of(*joined.operands[::-1])}, tags=(Tag.ORIENTATION,))

    def of_rounding(self, site: Expression) -> Iterator[NearMiss]:
        def miss(cause: str, change: Change, rule: str = "formula") -> NearMiss:
            return self.miss(cause, {site: _around(change)}, rule, (Tag.OF_THE_RESULT,))

        def rounding(way: Callable[..., object]) -> Change:
            return partial(applied, functions.ROUNDED, constants=(4, way))

        for decimals in (0, 1, 2, 3, 5, 6):
            cause = f"The result is rounded to {decimals} decimals; it should be 4."
            yield miss(cause, partial(rounded, decimals=decimals), "four-decimals")
        yield miss("The result is not rounded; it should have 4 decimals.", lambda value: value, "four-decimals")
        for way, name in ((np.trunc, "cut off"), (np.floor, "rounded down"), (np.ceil, "rounded up")):
            yield miss(f"The result is {name} at 4 decimals; it should be rounded to the nearest.", rounding(way))
        cause = "The result has 4 significant digits; it should have 4 decimals."
        yield miss(cause, partial(applied, odd.SIGNIFICANT, constants=(4,)), "four-decimals")
        cause = "Negative results are rounded the wrong way, as by `int(value + 0.5)`."
        yield miss(cause, rounding(lambda values: np.trunc(values + 0.5)))
        cause = "The result is rounded to 5 decimals and then to 4; it should be rounded once."
        yield miss(cause, lambda value: rounded(rounded(value, 5), 4))

    def of_softmax(self, site: Expression) -> Iterator[NearMiss]:
        cause = "The log-softmax is taken over the whole batch at once; it belongs over each row's classes."
        yield self.miss(cause, {site: _around(partial(applied, odd.LOG_SOFTMAX_OF_ALL))}, "log-probabilities")


def _around(change: Change) -> Change:
    """In the place of a function: this, of the same argument."""
    return lambda call: change(call.operands[0])


def _one(factor: Expression) -> Expression:
    return 1 + 0 * factor


def _complement(factor: Expression) -> Expression:
    return 1 - factor


def _with_factor(at: int, change: Change, product: Expression) -> Expression:
    return change(product.operands[at]) * product.operands[1 - at]


def of_cell(cell: Cell, options: Options) -> Iterator[NearMiss]:
    for mistake in cell.page.mistakes:
        yield NearMiss(mistake.cause, mistake.rule, edit=in_cell(mistake=mistake))
    formula = cell.formula(replace(options, nonlinearity="tanh", activations=None, clip=None))
    editor, expressions = _Editor(formula), list(formula.expressions())
    in_a_sum = {term for each in expressions if each.operation is ADD for term in each.operands}
    sites = [each for each in expressions if each.operation in KINDS]
    for total in (each for each in expressions if each.operation is ADD):
        if total not in in_a_sum or formula.name_of(total):
            yield from editor.of_sum(total)
    for site in sites:
        yield from editor.of_activation(site, alone=len(sites) == 1)
    yield from editor.of_only_activation(sites[0]) if len(sites) == 1 else editor.of_all_activations(sites)
    makers = {
        MULTIPLY: editor.of_scaling,
        **dict.fromkeys((functions.RELU, functions.SOFTPLUS, functions.EXP), editor.of_other_activation),
        functions.JOIN: editor.of_join,
        functions.ROUNDED: editor.of_rounding,
        functions.LOG_SOFTMAX: editor.of_softmax,
    }
    for expression in expressions:
        if expression.operation in makers:
            yield from makers[expression.operation](expression)
    for old, new in zip(cell.states, formula.results):
        if users := [each for each in expressions if new in each.operands]:
            cause = f"The old state `{old.name}` is used where the new one, `{formula.text(new)}`, belongs."
            yield editor.miss(cause, {each: partial(_reading, old.name, each.operands.index(new)) for each in users})


def _reading(name: str, index: int, expression: Expression) -> Expression:
    return expression.of(*(array(name) if at == index else each for at, each in enumerate(expression.operands)))


def of_readout() -> Iterator[NearMiss]:
    def miss(cause: str, results: Callable[[Expression], tuple[Expression, Expression]]) -> NearMiss:
        def readout(state: Expression, weight_out: Expression, bias_out: Expression) -> tuple[Expression, ...]:
            logits = state @ weight_out.T + bias_out
            return logits, *results(logits)

        return NearMiss(cause, edit=lambda variant: replace(variant, readout=traced(readout, *READOUT_ARRAYS)))

    def both(logarithms: Expression) -> tuple[Expression, Expression]:
        return exp(logarithms), logarithms

    cause = "The readout's softmax is taken over the batch; it belongs over the classes."
    yield miss(cause, lambda logits: both(log_softmax(logits.T).T))
    yield miss("The readout returns logits; the softmax is missing.", lambda logits: (logits, logits))
    cause = "The readout returns probabilities; their logarithms are expected."
    yield miss(cause, lambda logits: (exp(log_softmax(logits)), exp(log_softmax(logits))))
    cause = "The readout's softmax is taken over the whole batch at once; it belongs over each row's classes."
    yield miss(cause, lambda logits: both(applied(odd.LOG_SOFTMAX_OF_ALL, logits)))
