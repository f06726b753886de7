"""Writes a failure out for a person."""

from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import is_tensor, leaves, mapped
from rnnspec.calling.layouts import Layout
from rnnspec.calling.places import Key, Place
from rnnspec.calling.subjects import Arguments, Subject
from rnnspec.cases.failures import Broken
from rnnspec.judging.results import Counterexample
from rnnspec.judging.snippets import LISTED, arguments_of, code_for, snippet
from rnnspec.judging.trials import Trial
from rnnspec.loading.errors import exception_text
from rnnspec.standard.case import Case

Index = tuple[int, ...]
SHOWN_WHOLE = 6
"""Of a larger output, only the worst element is shown."""


def _numbers(values: Any, digits: int) -> str:
    if isinstance(values, list):
        return "[" + ", ".join(_numbers(item, digits) for item in values) + "]"
    return f"{values + 0.0:.{digits}g}"


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if value.size <= LISTED:
            return _numbers(value.tolist(), 8)
        places = np.argwhere(value)
        if len(places) > 6:
            return f"{len(places)} numbers that are not zero, in shape {value.shape}"
        entries = ", ".join(f"{place.tolist()} = {value[tuple(place)]:.8g}" for place in places)
        return f"zeros of shape {value.shape}" + (f" with {entries}" if entries else "")
    return repr(value)


def _passed(arguments: Arguments) -> dict[str, Any]:
    """Each array or size by itself, under the name and subscripts that lead to it."""
    return {
        name + path: leaf for name, value in arguments.items() for path, leaf in leaves(value, value) or [("", value)]
    }


def _zeros(arguments: Arguments) -> tuple[str, ...]:
    return tuple(name for name, each in _passed(arguments).items() if isinstance(each, np.ndarray) and not each.any())


def _inputs(arguments: Arguments, case: Case, trial: Trial) -> dict[str, str]:
    shown = {name: _shown(value) for name, value in _passed(arguments).items()}
    options = case.options.differences(trial.subject.options)
    # This convention may have been settled since the case was made, and it is no argument.
    options.pop("clip_cell", None)
    return shown | {name: repr(value) for name, value in options.items()}


def _exception(broken: Broken, error: BaseException, arguments: Arguments) -> str:
    shapes = (f"{name}{path} {leaf.shape}" for name, each in arguments.items() for path, leaf in leaves(each, each))
    return f"{broken.message}\n{exception_text(error)}\nShapes: {', '.join(shapes)}".strip()


def _unchanged(trial: Trial, case: Case, changed: str) -> list[str]:
    """`changed` is an argument's name, with the subscripts that lead to an array in it."""
    arguments = arguments_of(trial, case)
    value = (arguments | _passed(arguments))[changed]
    now = f"{changed}.data" if is_tensor(mapped(value, trial.subject.converter(case, trial.precision))) else changed
    return [f"assert np.array_equal({now}, {code_for(value, trial, case, True)}), 'the argument was changed'"]


def _worst_element(subject: Subject, case: Case, output: str, distance: Array) -> tuple[Place, Layout, Index]:
    """Where the result holds the element of `output` that is furthest out."""
    reader = subject.reader(case)
    others = {name: np.full(shape, -1.0) for name, shape in reader.output_shapes.items()}
    values = {**case.sizes, **others, output: distance}
    distances = {place: layout.apply(values) for place, layout in reader.layouts.items() if output in layout.arrays}
    place = max(distances, key=lambda each: distances[each].max())
    return place, reader.layouts[place], _argmax(distances[place])


def _argmax(values: Array) -> Index:
    return tuple(map(int, np.unravel_index(values.argmax(), values.shape)))


def _difference(subject: Subject, case: Case, output: str, ball: Ball, got: Array) -> tuple[str, str, list[str]]:
    """What was expected and what came, and the lines that assert it."""
    distance = np.where(ball.excludes(got), np.nan_to_num(np.abs(got - ball.mid), nan=np.inf), -1)
    place, layout, in_result = _worst_element(subject, case, output, distance)
    # An output that comes whole and alone is taken in the subject's layout, and any other in the spec's.
    is_whole = layout.arrays == (output,) and layout.apply({**case.sizes, output: got}).size == got.size
    if is_whole:
        mid, radius, values = (layout.apply({**case.sizes, output: part}) for part in (ball.mid, ball.radius, got))
        at = in_result
    else:
        mid, radius, values = ball.mid, ball.radius, got
        at = _argmax(distance)
        only_that = np.zeros(distance.shape)
        only_that[at] = 1
        place, _, in_result = _worst_element(subject, case, output, only_that)

    centre, slack = float(mid[at]), float(radius[at])
    digits = 8 if distance.max() > 1e-6 * max(1, abs(centre)) else 17
    own_name = subject.name_of_output(place, case)
    if mid.size <= SHOWN_WHOLE and (is_whole or not own_name):
        name, shown = own_name or output, (mid, values)
    else:
        name = f"{own_name}{list(in_result)}" if own_name else f"{output}{list(at)}"
        shown = mid[at], values[at]
    expected, came = (_numbers(each.tolist(), digits) for each in shown)
    element = place.then(*map(Key, in_result))
    told = f"f'expected {centre:.{digits}g}, got {{got}}'"
    check = [f"got = float({element})", f"assert abs(got - {centre!r}) <= {slack:.3g}, {told}"]
    return f"{name} = {expected} ± {slack:.1g}", f"{name} = {came}", check


def describe(trial: Trial, broken: Broken, imports: list[str]) -> Counterexample:
    """`imports` are the lines that bring the implementation into scope."""
    case = broken.case.call(broken.index)
    arguments = arguments_of(trial, case)
    message, expected, got, check = broken.message, None, None, []
    if broken.error is not None:
        message = _exception(broken, broken.error, arguments)
    elif broken.changed:
        check = _unchanged(trial, case, broken.changed)
    elif broken.output and broken.expected is not None and broken.got is not None:
        expected, got, check = _difference(trial.subject, case, broken.output, broken.expected, broken.got)
    elif broken.kind != "fatal":
        shapes = trial.subject.reader(case).shapes
        check = [f"assert np.shape({place}) == {shape}, np.shape({place})" for place, shape in shapes.items()]
    code = snippet(trial, broken, case, imports, check)
    return Counterexample(message, _inputs(arguments, case, trial), expected, got, code, _zeros(arguments))
