"""Writes a failure out for a person."""

from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import is_tensor, leaves
from rnnspec.calling.subjects import Arguments, Subject, evaluate
from rnnspec.cases.failures import Broken
from rnnspec.judging.results import Counterexample
from rnnspec.judging.snippets import LISTED, arguments_of, code_for, snippet
from rnnspec.judging.trials import Trial
from rnnspec.loading.errors import exception_text
from rnnspec.standard.case import Case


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


def _inputs(arguments: Arguments, case: Case, trial: Trial) -> dict[str, str]:
    shown: dict[str, str] = {}
    for name, value in arguments.items():
        shown |= {name + path: _shown(leaf) for path, leaf in leaves(value, value) or [("", value)]}
    options = case.options.differences(trial.subject.options)
    # This convention may have been settled since the case was made, and it is no argument.
    options.pop("clip_cell", None)
    return shown | {name: repr(value) for name, value in options.items()}


def _exception(broken: Broken, error: BaseException, arguments: Arguments) -> str:
    shapes = (f"{name}{path} {leaf.shape}" for name, each in arguments.items() for path, leaf in leaves(each, each))
    return f"{broken.message}\n{exception_text(error)}\nShapes: {', '.join(shapes)}".strip()


def _unchanged(trial: Trial, case: Case, changed: str) -> list[str]:
    arguments = arguments_of(trial, case)
    value = arguments[changed] if changed in arguments else evaluate(changed, arguments)
    held = changed + ".data" * is_tensor(trial.subject.converter(case, trial.precision)(value))
    return [f"assert np.array_equal({held}, {code_for(value, trial, case, True)}), 'the argument was changed'"]


def _difference(subject: Subject, case: Case, output: str, ball: Ball, got: Array) -> tuple[str, str, list[str]]:
    """What was expected and what came, in the subject's layout, and the lines that assert it."""
    place, layout = next(each for each in subject.places(case).items() if subject.output_of(each[1]) == output)
    parts = (ball.mid, ball.radius, got, ball.excludes(got))
    mid, radius, values, wrong = (evaluate(layout, {**case.sizes, output: part}) for part in parts)
    distance = np.where(wrong, np.nan_to_num(np.abs(values - mid), nan=np.inf), -1)
    at = tuple(map(int, np.unravel_index(distance.argmax(), mid.shape)))
    digits = 8 if distance.max() > 1e-6 * max(1, abs(mid[at])) else 17
    name = output if mid.size <= 6 else f"{output}{list(at)}"
    shown = [_numbers((each if mid.size <= 6 else each[at]).tolist(), digits) for each in (mid, values)]
    element, centre, slack = place + "".join(f"[{index}]" for index in at), float(mid[at]), float(radius[at])
    if case.named("upstream") and subject.abilities.autograd:
        # The module's layout may not be the spec's, and a sum does not depend on that.
        element, centre, slack = f"{place}.abs().sum()", float(np.abs(mid).sum()), float(radius.sum())
    told = f"f'expected {centre:.{digits}g}, got {{got}}'"
    check = [f"got = float({element})", f"assert abs(got - {centre!r}) <= {slack:.3g}, {told}"]
    return f"{name} = {shown[0]} ± {radius[at]:.1g}", f"{name} = {shown[1]}", check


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
        slots = trial.subject.reader(case).slots
        check = [f"assert np.shape({place}) == {positions.shape}, np.shape({place})" for place, *_, positions in slots]
    code = snippet(trial, broken, case, imports, check)
    return Counterexample(message, _inputs(arguments, case, trial), expected, got, code)
