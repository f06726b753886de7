"""Checks of shapes and options, shared by the three implementations. None of their arithmetic is here.

A layout names the axes of an array, as in "N D". An axis may also be a multiple ("3H") or a sum ("D+H") of sizes
that earlier arguments have fixed.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, wraps
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar

Shape = tuple[int, ...]
Units = Sequence[Sequence[Mapping[str, Any]]]
Result = TypeVar("Result")

GATES = {"rnn": 1, "gru": 3, "lstm": 4}
RESETS = ("after", "before")
DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
ACTIVATIONS = ("tanh", "sigmoid", "relu")


def shape_of(name: str, value: Any) -> Shape:
    """Return the shape of an array or of nested lists of numbers."""
    if hasattr(value, "shape"):
        return tuple(value.shape)
    if isinstance(value, Real):
        return ()
    if not isinstance(value, list | tuple):
        raise ValueError(f"{name}: got {type(value).__name__}, expected numbers in nested lists or an array")
    if set(map(type, value)) <= {int, float}:
        return (len(value),)
    shapes = [shape_of(f"{name}[{i}]", item) for i, item in enumerate(value)]
    for i, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(f"{name} is ragged: got shape {shape} at {name}[{i}], expected {shapes[0]} like {name}[0]")
    return (len(value), *shapes[0])


def axis_size(axis: str, sizes: Mapping[str, int]) -> int | str:
    """Return the size of an axis such as "H", "3H" or "D+H", or its name while that is unknown."""
    terms = axis.split("+")
    if any(term[-1] not in sizes for term in terms):
        return axis
    return sum(int(term[:-1] or 1) * sizes[term[-1]] for term in terms)


@lru_cache(maxsize=256)
def match(*arguments: tuple[str, str, Shape], **sizes: int) -> Mapping[str, int]:
    """Check each (name, layout, shape) in turn, given any known `sizes`, and return the size of each letter."""
    for name, layout, shape in arguments:
        axes = layout.split()
        if len(shape) == len(axes):
            sizes = {axis: size for axis, size in zip(axes, shape) if len(axis) == 1 and size} | sizes
        expected = tuple(axis_size(axis, sizes) for axis in axes)
        if shape != expected:
            wanted = " = ".join(dict.fromkeys(str(form).replace("'", "") for form in (tuple(axes), expected)))
            raise ValueError(f"{name}{' is empty' if 0 in shape else ''}: got shape {shape}, expected {wanted}")
    return sizes


def checked(
    convert: Callable[..., Sequence[Any]], /, **layouts: str
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Make a decorator that checks arguments against `layouts`, then hands them over as `convert` returns them."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        signature = inspect.signature(function)

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Result:
            given = signature.bind(*args, **kwargs).arguments
            match(*[(name, layout, shape_of(name, given[name])) for name, layout in layouts.items()])
            given.update(zip(layouts, convert(*[given[name] for name in layouts])))
            return function(**given)

        return call

    return decorate


def check_option(name: str, value: object, choices: Sequence[object]) -> None:
    """Raise `ValueError` unless `value` is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name}: got {value!r}, expected {' or '.join(map(repr, choices))}")


class Direction(NamedTuple):
    """One pass of a layer over the sequence."""

    reverse: bool
    activations: Sequence[str]


def check_layer_options(
    cell: str,
    nonlinearity: str,
    reset: str,
    direction: str,
    clip: float | None,
    activations: Sequence[Sequence[str]] | None,
) -> list[Direction]:
    """Check the options of `layer`, refusing any that would have no effect, and return its directions."""
    check_option("cell", cell, tuple(GATES))
    check_option("direction", direction, tuple(DIRECTIONS))
    check_option(f"nonlinearity of cell {cell!r}", nonlinearity, ("tanh", "relu") if cell == "rnn" else ("tanh",))
    check_option(f"reset of cell {cell!r}", reset, RESETS if cell == "gru" else ("after",))
    if clip is not None and not (isinstance(clip, Real) and clip > 0):
        raise ValueError(f"clip: got {clip!r}, expected a positive number")
    reverses = DIRECTIONS[direction]
    default = {"rnn": [nonlinearity], "gru": ["sigmoid", "tanh"], "lstm": ["sigmoid", "tanh", "tanh"]}[cell]
    if activations is None:
        return [Direction(reverse, default) for reverse in reverses]
    check_option("nonlinearity beside activations", nonlinearity, ("tanh",))
    example = [default] * len(reverses)
    if list_lengths(activations) != list_lengths(example):
        raise ValueError(f"activations: got {activations!r}, expected one list a direction, like {example}")
    for names in activations:
        for name in names:
            check_option("activations", name, ACTIVATIONS)
    return [Direction(reverse, names) for reverse, names in zip(reverses, activations)]


def list_lengths(lists: object) -> list[int]:
    """Return the length of each list in a list, counting anything that is not a list as empty."""
    if not isinstance(lists, (list, tuple)):
        return []
    return [len(item) if isinstance(item, (list, tuple)) else 0 for item in lists]


def check_layer_shapes(
    x: Any, units: Units, cell: str, directions: int, lengths: Sequence[int] | None, batch_first: bool
) -> None:
    """Check the arrays of `layer` against one another."""
    counts = list_lengths(units)
    if set(counts) != {directions}:
        raise ValueError(f"units: got {counts} units a layer, expected {[directions] * (len(counts) or 1)}")
    arguments = [("x", "N T D" if batch_first else "T N D", shape_of("x", x))]
    for depth, level in enumerate(units):
        for side, unit in enumerate(level):
            keys = tuple(unit) if isinstance(unit, Mapping) else ()
            for key, name, layout in unit_layouts(cell, directions, depth, side, keys):
                arguments.append((name, layout, shape_of(name, unit[key])))
    if lengths is not None:
        arguments.append(("lengths", "N", shape_of("lengths", lengths)))
    steps = match(*arguments)["T"]
    if lengths is not None and not all(isinstance(n, Integral) and 1 <= n <= steps for n in lengths):
        raise ValueError(f"lengths: got {lengths!r}, expected integers from 1 to T = {steps}")


@lru_cache(maxsize=256)
def unit_layouts(
    cell: str, directions: int, depth: int, side: int, keys: tuple[str, ...]
) -> Sequence[tuple[str, str, str]]:
    """Check the keys of `units[depth][side]`, and return each array's key, full name and layout."""
    rows, below = (f"{count}H" if count > 1 else "H" for count in (GATES[cell], directions))
    # weight_hh comes first because its columns fix H.
    layouts = {"weight_hh": f"{rows} H", "weight_ih": f"{rows} {below if depth else 'D'}"}
    biases = {"bias_ih": rows, "bias_hh": rows}
    state = {"h0": "N H", "c0": "N H"} if cell == "lstm" else {"h0": "N H"}
    for optional in (biases, state):
        if optional.keys() & keys:
            layouts |= optional
    if layouts.keys() != set(keys):
        raise ValueError(f"units[{depth}][{side}]: got keys {list(keys)}, expected a dict of {list(layouts)}")
    return [(key, f"units[{depth}][{side}][{key!r}]", layout) for key, layout in layouts.items()]
