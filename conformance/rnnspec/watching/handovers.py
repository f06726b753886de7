"""What a backward call was given and what it gave back: its upstream gradients, and the gradients that it claims."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, product

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.recording.graph import Node, ancestors, latest
from rnnspec.recording.holders import Attribute, Path, Scope, name_of, names_in
from rnnspec.recording.tape import Tape
from rnnspec.watching.elements import Element, curve_of
from rnnspec.watching.lessons import Claim
from rnnspec.watching.losses import Loss, Origin
from rnnspec.watching.naming import plain_variable_of
from rnnspec.watching.replay import Replay

MOST_UPSTREAMS, MOST_CHOICES, MOST_PAIRINGS = 4, 8, 32
GRADIENT_S_WORDS = re.compile(
    r"^(dL_?d?|d_?|g_|grads?_?|gradients?_?|delta_?|nabla_?)|_?(grads?|gradients?|diff|delta)$"
)
Pairs = list[tuple[Node, Node]]
"""Outputs, each with its upstream gradient."""


def _squeezed(node: Node) -> tuple[int, ...]:
    return tuple(size for size in node.shape if size > 1)


def _series(held: Mapping[Path, Node]) -> list[list[Node]]:
    """Each array alone, the nearest to the surface first, and then each list of arrays and each stack of steps."""
    lists: dict[Path, list[Node]] = defaultdict(list)
    for path, node in sorted(held.items(), key=lambda item: item[0][-1] if _is_an_item(item[0]) else 0):
        lists[path[:-1]] += [node] if _is_an_item(path) else []
    rows = [nodes for nodes in lists.values() if _is_a_row(nodes)]
    in_a_row = {node for nodes in rows for node in nodes[:-1]}
    stacks = [list(node.sources) for node in held.values() if _is_a_row(node.sources)]
    alone = [*(node for node in held.values() if node not in in_a_row), *(stack[-1] for stack in stacks)]
    return [[node] for node in dict.fromkeys(alone)] + rows + stacks


def _is_an_item(path: Path) -> bool:
    return bool(path) and isinstance(path[-1], int) and path[-1] >= 0


def _is_a_row(nodes: Sequence[Node]) -> bool:
    return len(nodes) > 2 and len(set(map(_squeezed, nodes))) == 1


def _logits(node: Node) -> Node:
    """What a softmax or a sigmoid was taken of, or else the node itself."""
    curve = curve_of(Element(node, 0)) if node.function else None
    if curve and curve.activation == "sigmoid":
        return curve.of.node if curve.of.node.shape == node.shape else node
    if node.function not in (np.divide, np.log):
        return node
    before = ancestors([node], lambda each: not each.is_product and each.is_computed and each.function is not np.tanh)
    powers = max(
        (each for each in before if each.function is np.exp and each.shape == node.shape),
        key=lambda each: each.index,
        default=None,
    )
    return powers.operands[0] if powers else node


def _seeds(pairs: Pairs, at_logits: bool, replay: Replay) -> dict[Node, Array]:
    seeds: dict[Node, Array] = {}
    for output, upstream in pairs:
        gradient = replay.value(upstream).reshape(output.shape)
        values = [replay.value(each) for each in output.sources]
        for at, source in enumerate(output.sources):
            share = output.operation.pull(at, gradient, values, gradient) if output.is_gather else gradient
            target = _logits(source) if at_logits else source
            assert share is not None
            seeds[target] = seeds[target] + share if target in seeds else share
    return seeds


def _pairings(upstream: list[Node], used: Collection[Node], outputs: list[list[Node]], tape: Tape) -> Iterator[Pairs]:
    """A list may be one too long, like the states with the initial one. An array may hold the steps of a list."""
    rows = [upstream]
    if len(upstream) > 2:
        rows += [rest for end, rest in ((upstream[-1], upstream[:-1]), (upstream[0], upstream[1:])) if end not in used]
    for axis in range(min(2, len(upstream[0].shape) - 1)) if len(upstream) == 1 else ():
        steps = np.moveaxis(tape.labels(upstream[0]), axis, 0)
        rows += [list(map(tape.gather, steps))] if len(steps) in map(len, outputs) and len(steps) > 2 else []
    for row, output in product(rows, outputs):
        if list(map(_squeezed, output)) == list(map(_squeezed, row)):
            yield list(zip(output, row))


def _unlikelihood(chosen: Sequence[tuple[int, Pairs]]) -> tuple[int, int]:
    """The first outputs are the likeliest. One may have two gradients: from above, and from the next step."""
    return max((rank for rank, _ in chosen), default=0), -len({pairs[0][0] for _, pairs in chosen})


def given_losses(
    upstreams: Sequence[Mapping[Path, Node]], used: Collection[Node], outputs: Mapping[Path, Node], tape: Tape
) -> Iterator[Loss]:
    """Each way to take a backward call's invented arguments for the gradients of the forward call's outputs."""
    rows = [row for held in upstreams for row in ([list(held.values())] if len(held) > 2 else _series(held))]
    rows = [row for row in rows if any(source in used for node in row for source in node.sources)]
    offered = _series(outputs)
    choices = [list(islice(_pairings(row, used, offered, tape), MOST_CHOICES)) for row in rows]
    ranked = product(*(list(enumerate(each)) for each in choices[:MOST_UPSTREAMS] if each))
    for chosen in [[pairs for _, pairs in each] for each in sorted(ranked, key=_unlikelihood) if each][:MOST_PAIRINGS]:
        pairs = [pair for each in chosen for pair in each]
        given = tuple(upstream for _, upstream in pairs)
        yield Loss(Origin.GIVEN, partial(_seeds, pairs, False), upstreams=given)
        if any(_logits(output.sources[-1]) is not output.sources[-1] for output, _ in pairs):
            yield Loss(Origin.GIVEN, partial(_seeds, pairs, True), upstreams=given)


def _last_word(path: Path) -> str:
    return next((step for step in reversed(path) if isinstance(step, str)), "")


def _is_named_after(gradient: str, array: str) -> bool:
    stems = (gradient, GRADIENT_S_WORDS.sub("", gradient, 1), gradient[1:], gradient.removeprefix("dL_"))
    return bool(array) and array.replace("_", "").lower() in (stem.replace("_", "").lower() for stem in stems)


def _called(gradient: Node, path: Path) -> tuple[str | None, str]:
    """The code's name for a gradient, and the last word of that."""
    if not _last_word(path) or (isinstance(path[-1], int) and len(path) < 3):
        variable = plain_variable_of(latest(gradient))
        return variable, variable or ""
    if isinstance(path[0], Attribute | Scope):
        return name_of(path), _last_word(path)
    return _last_word(path) if len(path) == 1 else None, _last_word(path)


def given_claims(arrays: Mapping[Path, Node], results: Mapping[Path, Node], stored: Mapping[Path, Node]) -> list[Claim]:
    """A gradient that is named after an array claims to be that one's. Any other may be that of any of its shape."""
    claims, names = [], names_in(arrays)
    words = {node: _last_word(path) for path, node in reversed(list(arrays.items()))}
    shown: dict[Node, Path] = {}
    for path, gradient in [*results.items(), *stored.items()]:
        shown.setdefault(gradient, path)
    for gradient, path in shown.items():
        called, word = _called(gradient, path)
        alike = [node for node in names if _squeezed(node) == _squeezed(gradient)]
        named = [node for node in alike if _is_named_after(word, words[node])]
        holds_a_name = any(
            words[node] != word and (node in named or (len(words[node]) > 1 and words[node] in word)) for node in alike
        )
        is_called_one = any(GRADIENT_S_WORDS.search(step) for step in path if isinstance(step, str))
        for node in (named or alike) if gradient in results.values() or holds_a_name or is_called_one else ():
            called = None if word == words[node] and len(path) == 1 else called
            claims.append(Claim(names[node], node, gradient, False, called, is_guess=len(named) != 1))
    return claims
