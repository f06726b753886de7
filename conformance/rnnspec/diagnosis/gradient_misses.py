"""Near misses of one step's gradients. Each is a slip in the chain rule, at one or more links of the formula."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, permutations

from rnnspec.arithmetic import functions, gradients
from rnnspec.arithmetic.expressions import (
    ADD,
    ARRAY,
    MULTIPLY,
    NUMBER,
    PRODUCT,
    SUBTRACT,
    TRANSPOSE,
    Expression,
    Formula,
    applied,
)
from rnnspec.arithmetic.functions import sigmoid, tanh
from rnnspec.arithmetic.gradients import SIGMOID_SLOPE, TANH_SLOPE, Link, Shares, share_of
from rnnspec.diagnosis import odd_operations as odd
from rnnspec.diagnosis.formula_misses import KINDS, capital, terms_of
from rnnspec.diagnosis.near_misses import NearMiss, Tag, in_cell
from rnnspec.standard.cells import Cell
from rnnspec.standard.options import Options

Place = tuple[Expression, int]
"""An expression of the forward formula, and one of its operands."""
Slip = Callable[[Link, Formula], Expression | None]
"""What is passed back along a link, in place of the right share."""
Slope = Callable[[Expression, Expression], Expression]
"""From an activation's value and its argument."""


def _tanh_slope(value: Expression) -> Expression:
    return applied(TANH_SLOPE, value)


def _sigmoid_slope(value: Expression) -> Expression:
    return applied(SIGMOID_SLOPE, value)


RIGHT_SLOPES = {"tanh": "`1 - {y}**2`", "sigmoid": "`{y} * (1 - {y})`"}
SLOPE_AT = {"tanh": _tanh_slope, "sigmoid": _sigmoid_slope}
WRONG_SLOPES: dict[str, dict[str, Slope]] = {
    "tanh": {
        "`1 - {z}**2`, from before tanh": lambda y, z: _tanh_slope(z),
        "`1 - {y}`": lambda y, z: 1 - y,
        "`(1 - {y})**2`": lambda y, z: (1 - y) ** 2,
        "`1 + {y}**2`": lambda y, z: 2 - _tanh_slope(y),
        "`{y}**2 - 1`": lambda y, z: -_tanh_slope(y),
        "a sigmoid's, `{y} * (1 - {y})`": lambda y, z: _sigmoid_slope(y),
        "`{y}`, the value itself": lambda y, z: y,
        "`tanh({y})`": lambda y, z: tanh(y),
    },
    "sigmoid": {
        "`{z} * (1 - {z})`, from before the sigmoid": lambda y, z: _sigmoid_slope(z),
        "`1 - {y}`": lambda y, z: 1 - y,
        "`{y}`, the value itself": lambda y, z: y,
        "tanh's, `1 - {y}**2`": lambda y, z: _tanh_slope(y),
        "`{y} * (1 + {y})`": lambda y, z: y * (1 + y),
        "`sigmoid({y})`": lambda y, z: sigmoid(y),
    },
}


def _found(expression: Expression, formula: Formula) -> Expression:
    """Its counterpart in a formula that was traced with other options. Raises LookupError if it has none."""
    return {each.key: each for each in formula.order}[expression.key]


def _nothing(link: Link, formula: Formula) -> None:
    return None


def _unchanged(link: Link, formula: Formula) -> Expression:
    return link.upstream


def _negated(link: Link, formula: Formula) -> Expression | None:
    return share_of(Link(link.expression, link.index, -link.upstream))


def _with_slope(slope: Slope, link: Link, formula: Formula) -> Expression:
    return link.upstream * slope(link.expression, link.operand)


def _times(factor: Expression, change: Callable[[Expression], Expression], link: Link, formula: Formula) -> Expression:
    return link.upstream * change(_found(factor, formula))


def _same(expression: Expression) -> Expression:
    return expression


def _slipping(places: Iterable[Place], slip: Slip, formula: Formula) -> Shares:
    keys = {(expression.key, index) for expression, index in places}
    return lambda link: slip(link, formula) if (link.expression.key, link.index) in keys else share_of(link)


def _miss(cause: str, places: Sequence[Place], slip: Slip, rule: str = "formula", *tags: Tag) -> NearMiss:
    return NearMiss(cause, rule, tags, in_cell(shares=lambda cell, formula: _slipping(places, slip, formula)))


@dataclass
class _Slips:
    cell: Cell
    formula: Formula

    @cached_property
    def places(self) -> list[Place]:
        every = [(each, index) for each in reversed(self.formula.order) for index in range(len(each.operands))]
        return [(each, index) for each, index in every if each.operands[index].operation is not NUMBER]

    @cached_property
    def values(self) -> list[Expression]:
        """Those that a backward pass has at hand, and might take for one another."""
        states = [each.name for each in self.cell.states]
        wanted = [each for each in self.formula.order if each.operation is not ARRAY or each.constants[0] in states]
        return [each for each in wanted if self.formula.name_of(each) or each.operation in KINDS]

    def said(self, expression: Expression) -> str:
        return f"`{self.formula.text(expression)}`"

    def of_slopes(self, sites: list[Expression], subject: str) -> Iterator[NearMiss]:
        """`sites` are activations of one kind."""
        kind, places = KINDS[sites[0].operation], [(site, 0) for site in sites]
        y, z = (self.formula.name_of(each) for each in (sites[0], sites[0].operands[0]))
        names = {"y": y or self.formula.text(sites[0]), "z": z or "z"} if len(sites) == 1 else {"y": "y", "z": "z"}
        right, slope_at = RIGHT_SLOPES[kind].format(**names), SLOPE_AT[kind]
        cause = f"The slope of {subject} is missing: the gradient should be multiplied by {right}."
        yield _miss(cause, places, _unchanged)
        again = {"tanh": tanh, "sigmoid": sigmoid}[kind]
        cause = (
            f"{kind} is applied twice: the slope of {subject} is taken at `{kind}({names['y']})`, and not as {right}."
        )
        yield _miss(cause, places, partial(_with_slope, lambda y, z: slope_at(again(y))), "formula", Tag.SLOPE_OF_A_SUM)
        for wrong, slope in WRONG_SLOPES[kind].items():
            cause = f"The slope of {subject} is taken as {wrong.format(**names)}; it should be {right}."
            yield _miss(cause, places, partial(_with_slope, slope))
        yield _miss(
            f"The slope of {subject} is applied twice.", places, partial(_with_slope, lambda y, z: slope_at(y) ** 2)
        )
        cause = f"The slope of {subject} is taken at the upstream gradient; it should be {right}."
        yield _miss(cause, places, lambda link, formula: link.upstream * slope_at(link.upstream))
        cause = f"The upstream gradient is not used at {subject}."
        yield _miss(cause, places, lambda link, formula: slope_at(link.expression), "linear-in-upstream")

    def of_slope_elsewhere(self, site: Expression, subject: str) -> Iterator[NearMiss]:
        kind, (argument,) = KINDS[site.operation], site.operands
        for other in (each for each in self.values if each not in (site, argument)):
            cause = f"The slope of {subject} is taken at {self.said(other)}; it belongs at "
            yield _miss(f"{cause}{self.said(site)}.", [(site, 0)], partial(_times, other, SLOPE_AT[kind]))
            if other.operation not in KINDS:
                slip = partial(_times, other, lambda value: SLOPE_AT[kind](site.of(value)))
                yield _miss(f"{cause}{self.said(argument)}.", [(site, 0)], slip)

    def of_activations(self) -> Iterator[NearMiss]:
        sites = [each for each in self.formula.order if each.operation in KINDS]
        for site in sites:
            kind = KINDS[site.operation]
            subject = (
                kind
                if len(sites) == 1
                else f"{kind} in {self.said(site)}"
                if site in self.formula.names
                else self.said(site)
            )
            yield from self.of_slopes([site], subject)
            yield from self.of_slope_elsewhere(site, subject)
        for operation, kind in KINDS.items():
            if len(alike := [site for site in sites if site.operation is operation]) > 1:
                yield from self.of_slopes(alike, f"every {kind}")

    def of_paths(self) -> Iterator[NearMiss]:
        """A value that is used twice gets the sum of two gradients."""
        uses = Counter([*(each.operands[index] for each, index in self.places), *self.formula.results])
        paths = [(each, index) for each, index in self.places if each.operation is not functions.BLOCK]
        paths = [(each, index) for each, index in paths if uses[each.operands[index]] > 1]
        for expression, index in paths:
            operand = self.said(expression.operands[index])
            cause = f"The gradient of {operand} misses the path through {self.said(expression)}."
            yield _miss(cause, [(expression, index)], _nothing, "formula", Tag.CUT_FROM_GRAPH)
        for expression, index in self.places:
            if expression.operation in (*KINDS, MULTIPLY, ADD, SUBTRACT, PRODUCT):
                path = f"The path from {self.said(expression)} back to {self.said(expression.operands[index])}"
                cause = f"{path} is missing."
                yield _miss(cause, [(expression, index)], _nothing, "formula", Tag.CUT_FROM_GRAPH)
                yield _miss(f"{path} has the wrong sign.", [(expression, index)], _negated)
        for expression, index in paths:
            yield from self.of_partial_paths(expression.operands[index], (expression, index))

    def of_partial_paths(self, value: Expression, path: Place) -> Iterator[NearMiss]:
        """Some of what a value is made from get only a part of its gradient."""
        products = [term for term in terms_of(value, self.formula) if term.operation is MULTIPLY]
        places = [(product, index) for product in products for index in (0, 1)]
        for chosen in (each for count in range(1, min(len(places), 4)) for each in combinations(places, count)):
            factors = ", ".join(self.said(product.operands[index]) for product, index in chosen)
            for lacks_path in (True, False):
                which = (
                    f"misses the path through {self.said(path[0])}"
                    if lacks_path
                    else f"has only the path through {self.said(path[0])}"
                )
                cause = f"On its way to {factors}, the gradient of {self.said(value)} {which}."
                yield NearMiss(cause, edit=in_cell(shares=partial(_partly, path, chosen, lacks_path)))

    def of_factors(self) -> Iterator[NearMiss]:
        for place in self.places:
            product, index = place
            if product.operation is not MULTIPLY:
                continue
            other = product.operands[1 - index]
            subject, right = f"the gradient of {self.said(product.operands[index])}", self.said(other)
            yield _miss(f"{capital(subject)} is not scaled by {right}.", [place], _unchanged)
            for value in (each for each in self.values if each is not other):
                cause = f"{capital(subject)} is scaled by {self.said(value)}; it should be by {right}."
                yield _miss(cause, [place], partial(_times, value, _same))
            for bias in (each.name for each in self.cell.with_role("bias") if other.operation not in KINDS):
                if any(each.constants == (bias,) for each in Formula((other,)).order):
                    cause = f"{capital(subject)} is scaled by {right} without `{bias}`."
                    yield _miss(cause, [place], partial(_times, other, partial(_without, bias)))
            for gate in (each for each in self.values if each.operation is functions.SIGMOID):
                cause = f"{capital(subject)} is scaled by `1 - {self.formula.text(gate)}`; it should be by {right}."
                yield _miss(cause, [place], partial(_times, gate, lambda value: 1 - value))
            for state in (each for each in self.values if each.operation is ARRAY or each in self.formula.results):
                cause = f"{capital(subject)} is scaled by `tanh({self.formula.text(state)})`; it should be by {right}."
                yield _miss(cause, [place], partial(_times, state, tanh))

    def of_blocks(self, matrix: str, products: list[Expression]) -> Iterator[NearMiss]:
        """The way back through a matrix has a path for each gate."""
        gates, places = self.cell.gates, [(each, 0) for each in products]
        subject = f"the gradient of {self.said(products[0].operands[0])}"
        for chosen in (each for count in range(1, len(gates)) for each in combinations(range(len(gates)), count)):
            blocks = f"`{'`, `'.join(gates[at] for at in chosen)}` block{'s' * (len(chosen) > 1)} of {matrix}"
            cause = f"{capital(subject)} misses the path through the {blocks}."
            yield _miss(cause, places, partial(_in_blocks, chosen, len(gates), _nothing))
            if len(chosen) == 1:
                transposed = partial(_through_transpose, len(gates))
                cause = f"The {blocks} is transposed the wrong way in {subject}."
                yield _miss(cause, places, partial(_in_blocks, chosen, len(gates), transposed))

    def of_products(self) -> Iterator[NearMiss]:
        products = [each for each in self.formula.order if each.operation is PRODUCT]
        by_matrix: dict[str, list[Expression]] = {}
        for product in products:
            factor = product.operands[1]
            by_matrix.setdefault(self.said(factor.operands[0] if factor.operation is TRANSPOSE else factor), []).append(
                product
            )
        for matrix, using in by_matrix.items():
            vector = using[0].operands[0]
            cause = f"{matrix} is transposed the wrong way in the gradient of {self.said(vector)}."
            yield _miss(cause, [(each, 0) for each in using], partial(_through_transpose, len(self.cell.gates)))
            yield from self.of_blocks(matrix, using)
            for product in using:
                for value in (each for each in self.values if each is not product.operands[0]):
                    right = self.said(product.operands[0])
                    cause = f"{self.said(value)} is used in the gradient of {matrix}; {right} belongs there."
                    yield _miss(cause, [(product, 1)], partial(_from_other_vector, value))
        weights = [(each, 1) for each in products]
        cause = "A transpose is missing in the product that gives a weight's gradient."
        yield _miss(cause, weights, lambda link, formula: (link.upstream @ link.other).T)
        rows = {
            0: "Only the first row of the batch contributes; every row should be added.",
            -1: "Only the last row of the batch contributes, as when `=` stands for `+=`.",
        }
        for row, cause in rows.items():
            edit = partial(_only_row, row)
            yield NearMiss(cause, "contributions-add", edit=in_cell(edit_gradients=partial(Formula.edited, edit=edit)))


def _through_transpose(blocks: int, link: Link, formula: Formula) -> Expression:
    return link.upstream @ applied(odd.BLOCKS_TRANSPOSED, link.other.T, constants=(blocks,))


def _in_blocks(chosen: tuple[int, ...], count: int, slip: Slip, link: Link, formula: Formula) -> Expression | None:
    """The slip is made in the chosen blocks alone."""

    def only(blocks: tuple[int, ...]) -> Link:
        return Link(link.expression, link.index, applied(odd.SOME_BLOCKS, link.upstream, constants=(blocks, count)))

    right, wrong = share_of(only(tuple(at for at in range(count) if at not in chosen))), slip(only(chosen), formula)
    return right if right is None or wrong is None else right + wrong


def _without(name: str, value: Expression) -> Expression:
    return Formula((value,)).edited(lambda old, new: 0 * new if old.constants == (name,) else new).results[0]


def _from_other_vector(value: Expression, link: Link, formula: Formula) -> Expression:
    return _found(value, formula).T @ link.upstream


def _only_row(row: int, old: Expression, new: Expression) -> Expression:
    """In each sum over the rows of the batch."""
    is_total = old.operation is gradients.TOTAL and old.constants == (gradients.ROWS,)
    if is_total or (old.operation is PRODUCT and old.operands[0].operation is TRANSPOSE):
        return new.of(*new.operands[:-1], applied(odd.ONE_ROW, new.operands[-1], constants=(row,)))
    return new


def _partly(path: Place, chosen: Sequence[Place], lacks_path: bool, cell: Cell, formula: Formula) -> Shares:
    """The chosen links get what they would without this path, or else only what comes by it."""
    without: dict[tuple[Expression, int], Expression | None] = {}
    cut = _slipping([path], _nothing, formula)

    def noting(link: Link) -> Expression | None:
        without[link.expression, link.index] = share = cut(link)
        return share

    def slip(link: Link, formula: Formula) -> Expression | None:
        rest, whole = without.get((link.expression, link.index)), share_of(link)
        return rest if lacks_path else whole if rest is None or whole is None else whole - rest

    cell.differentiated(formula, noting)
    return _slipping(chosen, slip, formula)


def _of_gate_order(cell: Cell, given: str) -> Iterator[NearMiss]:
    def reorder(blocks: Sequence[int], old: Expression, new: Expression) -> Expression:
        is_of_gates = old.operation is functions.JOIN and len(old.operands) == len(blocks)
        return new.of(*(new.operands[at] for at in blocks)) if is_of_gates else new

    for joined in list(permutations(given))[1:]:
        blocks = [cell.gates.index(joined[given.index(gate)]) for gate in cell.gates]
        cause = f"The gates' gradients are joined in the order {', '.join(joined)}; it should be {', '.join(given)}."
        yield NearMiss(cause, edit=in_cell(edit_gradients=partial(Formula.edited, edit=partial(reorder, blocks))))


def of_cell(cell: Cell, options: Options, gate_order: str) -> Iterator[NearMiss]:
    slips = _Slips(cell, cell.formula(options))
    yield from slips.of_activations()
    yield from slips.of_products()
    yield from slips.of_paths()
    yield from slips.of_factors()
    yield from _of_gate_order(cell, gate_order)
