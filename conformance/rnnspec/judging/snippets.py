"""Writes the code that shows a failure without rnnspec."""

from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import Fields, is_jax_array, is_tensor
from rnnspec.calling.subjects import Arguments
from rnnspec.cases.failures import Broken
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case

LISTED = 36
"""Larger arrays are written by their entries that are not zero."""
LIBRARIES = {
    "np.": "numpy as np",
    "jnp.": "jax.numpy as jnp",
    "torch.": "torch",
    "types.": "types",
    "'bfloat16'": "ml_dtypes",
}
"""What a snippet imports, by the text that shows the need."""


def _literal(values: Array) -> str:
    places = np.flatnonzero(values)
    if values.size > LISTED and len(places) < values.size / 4:
        code = f"np.bincount({places.tolist()}, {values.flat[places].tolist()}, {values.size}).reshape{values.shape}"
        code = code if len(places) else f"np.zeros({values.shape})"
    else:
        code = f"np.array({values.tolist()})"
    return code.replace("nan", "np.nan").replace("inf", "np.inf")


def code_for(value: Any, trial: Trial, case: Case, exact: bool) -> str:
    if isinstance(value, dict):
        entries = "{" + ", ".join(f"{key!r}: {code_for(item, trial, case, exact)}" for key, item in value.items()) + "}"
        return f"types.SimpleNamespace(**{entries})" if isinstance(value, Fields) else entries
    if isinstance(value, list | tuple):
        items = ", ".join(code_for(item, trial, case, exact) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items},)"
    if not isinstance(value, np.ndarray):
        return repr(value)
    passed = trial.subject.converter(case, trial.precision)(value)
    code = _literal(value) if exact or np.count_nonzero(value) <= 200 else f"np.random.uniform(-1, 1, {value.shape})"
    if is_tensor(passed):
        return f"torch.tensor({code}, dtype={passed.dtype})"
    if is_jax_array(passed):
        return f"jnp.asarray({code}, {passed.dtype.name!r})"
    if isinstance(passed, list):
        return repr(passed) if value.size <= LISTED and np.isfinite(value).all() else f"{code}.tolist()"
    return code if passed.dtype == np.float64 else f"{code}.astype({passed.dtype.name!r})"


def arguments_of(trial: Trial, case: Case) -> Arguments:
    return next(trial.subject.arguments(case, trial.saved(case), trial.precision))


def _call(trial: Trial, case: Case, exact: bool) -> list[str]:
    arguments = {name: code_for(value, trial, case, exact) for name, value in arguments_of(trial, case).items()}
    return trial.subject.code(arguments, case, trial.precision)


def snippet(trial: Trial, broken: Broken, case: Case, imports: list[str], check: list[str]) -> str:
    calls = [line for earlier in broken.before for line in _call(trial, earlier, True)]
    calls += _call(trial, case, broken.got is not None)
    for later in broken.after:
        calls += ["kept = result", *_call(trial, later, True), "result = kept"]
    body = "\n".join([*calls, *check])
    libraries = [f"import {module}" for sign, module in LIBRARIES.items() if sign in body]
    return "\n".join([*libraries, *imports, "", body]) + "\n"
