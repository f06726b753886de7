"""Writes a failure out for a person, and as a snippet that shows it without rnnspec."""

from typing import Any

import numpy as np

from rnnspec.cases import Case
from rnnspec.precisions import Array
from rnnspec.report import Counterexample
from rnnspec.targets.containers import Fields, is_tensor, leaves
from rnnspec.targets.errors import exception_text
from rnnspec.targets.subjects import Arguments, evaluate
from rnnspec.trials import Broken, Trial

LISTED = 36
"""Larger arrays are shown by their entries that are not zero."""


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
    return shown | {name: repr(value) for name, value in case.options.differences(trial.subject.options).items()}


def _literal(values: Array) -> str:
    places = np.flatnonzero(values)
    if values.size > LISTED and len(places) < values.size / 4:
        code = f"np.bincount({places.tolist()}, {values.flat[places].tolist()}, {values.size}).reshape{values.shape}"
        code = code if len(places) else f"np.zeros({values.shape})"
    else:
        code = f"np.array({values.tolist()})"
    return code.replace("nan", "np.nan").replace("inf", "np.inf")


def _code(value: Any, trial: Trial, case: Case, exact: bool) -> str:
    if isinstance(value, dict):
        entries = "{" + ", ".join(f"{key!r}: {_code(item, trial, case, exact)}" for key, item in value.items()) + "}"
        return f"types.SimpleNamespace(**{entries})" if isinstance(value, Fields) else entries
    if isinstance(value, list | tuple):
        items = ", ".join(_code(item, trial, case, exact) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items},)"
    if not isinstance(value, np.ndarray):
        return repr(value)
    passed = trial.subject.converter(case, trial.precision)(value)
    code = _literal(value) if exact or np.count_nonzero(value) <= 200 else f"np.random.uniform(-1, 1, {value.shape})"
    if is_tensor(passed):
        return f"torch.tensor({code}, dtype={passed.dtype})"
    if isinstance(passed, list):
        return repr(passed) if value.size <= LISTED and np.isfinite(value).all() else f"{code}.tolist()"
    return code if passed.dtype == np.float64 else f"{code}.astype({passed.dtype.name!r})"


def _arguments(trial: Trial, case: Case) -> Arguments:
    return next(trial.subject.arguments(case, trial.saved(case), trial.precision))


def _call(trial: Trial, case: Case, exact: bool) -> list[str]:
    arguments = {name: _code(value, trial, case, exact) for name, value in _arguments(trial, case).items()}
    return trial.subject.code(arguments, case, trial.precision)


def _snippet(trial: Trial, broken: Broken, case: Case, imports: list[str], check: list[str]) -> str:
    calls = [line for earlier in broken.before for line in _call(trial, earlier, True)]
    calls += _call(trial, case, broken.got is not None)
    for later in broken.after:
        calls += ["kept = result", *_call(trial, later, True), "result = kept"]
    body = "\n".join([*calls, *check])
    needs = {"np.": "numpy as np", "torch.": "torch", "types.": "types", "'bfloat16'": "ml_dtypes"}
    return (
        "\n".join([*(f"import {module}" for sign, module in needs.items() if sign in body), *imports, "", body]) + "\n"
    )


def describe(trial: Trial, broken: Broken, imports: list[str]) -> Counterexample:
    """`imports` are the lines that bring the implementation into scope."""
    subject, case = trial.subject, broken.case.call(broken.index)
    arguments = _arguments(trial, case)
    message, expected, got, check = broken.message, None, None, []
    tensors = is_tensor(subject.converter(case, trial.precision)(np.zeros(1)))
    if broken.error is not None:
        shapes = (f"{name}{path} {leaf.shape}" for name, each in arguments.items() for path, leaf in leaves(each, each))
        message = f"{message}\n{exception_text(broken.error)}\nShapes: {', '.join(shapes)}".strip()
    elif broken.changed:
        original = _code(
            arguments[broken.changed] if broken.changed in arguments else evaluate(broken.changed, arguments),
            trial,
            case,
            True,
        )
        check = [f"assert np.array_equal({broken.changed}{'.data' * tensors}, {original}), 'the argument was changed'"]
    elif broken.output and broken.expected is not None and broken.got is not None:
        place, layout = next(
            each for each in subject.places(case).items() if subject.output_of(each[1]) == broken.output
        )
        parts = (broken.expected.mid, broken.expected.radius, broken.got, broken.expected.excludes(broken.got))
        mid, radius, values, wrong = (evaluate(layout, {**case.sizes, broken.output: part}) for part in parts)
        distance = np.where(wrong, np.nan_to_num(np.abs(values - mid), nan=np.inf), -1)
        at = tuple(map(int, np.unravel_index(distance.argmax(), mid.shape)))
        digits = 8 if distance.max() > 1e-6 * max(1, abs(mid[at])) else 17
        name = broken.output if mid.size <= 6 else f"{broken.output}{list(at)}"
        shown = [_numbers((each if mid.size <= 6 else each[at]).tolist(), digits) for each in (mid, values)]
        expected, got = f"{name} = {shown[0]} ± {radius[at]:.1g}", f"{name} = {shown[1]}"
        element = f"float({place}{''.join(f'[{index}]' for index in at)})"
        told = f"f'expected {mid[at]:.{digits}g}, got {{got}}'"
        check = [f"got = {element}", f"assert abs(got - {float(mid[at])!r}) <= {float(radius[at]):.3g}, {told}"]
        if case.named("upstream") and subject.abilities.autograd:
            # The module's layout may not be the spec's, and a sum does not depend on that.
            total, slack = float(np.abs(mid).sum()), float(radius.sum())
            check = [f"got = float({place}.abs().sum())", f"assert abs(got - {total!r}) <= {slack:.3g}, got"]
    elif broken.kind != "fatal":
        slots = subject.reader(case).slots
        check = [f"assert np.shape({place}) == {positions.shape}, np.shape({place})" for place, *_, positions in slots]
    snippet = _snippet(trial, broken, case, imports, check)
    return Counterexample(message, _inputs(arguments, case, trial), expected, got, snippet)
