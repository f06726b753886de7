"""What must hold of a subject on a case. Each property returns, or raises `Broken`."""

from dataclasses import replace

import numpy as np

from rnnspec.arithmetic.balls import Ball, on_grid
from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import leaves, to_array
from rnnspec.calling.subjects import Unreadable
from rnnspec.cases.failures import Broken
from rnnspec.judging.trials import Trial, mismatch
from rnnspec.standard.case import Case, select
from rnnspec.standard.variants import Outputs


def matches(trial: Trial, case: Case) -> None:
    trial.matches(case)


def has_shapes(trial: Trial, case: Case) -> None:
    outputs = trial.run(case)
    trial.count(case, trial.balls(case, outputs))


def _attempt(trial: Trial, case: Case) -> tuple[Outputs, dict[str, Ball]]:
    outputs = trial.run(case)
    balls = trial.balls(case, outputs)
    trial.count(case, balls)
    return outputs, balls


def in_range(trial: Trial, case: Case) -> None:
    outputs, balls = _attempt(trial, case)
    if (name := trial.variant.outputs("")[0].name) in balls:
        limit = 1 + 3 * (trial.precision.allowance + trial.precision.activation_error)
        if (wrong := np.abs(outputs[name]) > limit).any():
            raise mismatch(
                "property", f"{name} leaves the range −1 to 1.", case, name, outputs[name], balls[name], wrong
            )


def has_four_decimals(trial: Trial, case: Case) -> None:
    outputs, balls = _attempt(trial, case)
    for name, ball in balls.items():
        if (wrong := ~on_grid(outputs[name], 1e-4) & np.isfinite(outputs[name])).any():
            raise mismatch("property", f"{name} has more than 4 decimals.", case, name, outputs[name], ball, wrong)


def not_rounded(trial: Trial, case: Case) -> None:
    outputs, balls = _attempt(trial, case)
    for name, ball in balls.items():
        values = outputs[name]
        for step in (1e-1, 1e-2, 1e-3, 1e-4, 1e-5):
            wrong = ball.excludes(values) & (np.abs(values - ball.mid) <= step + ball.radius) & (np.abs(values) != 1)
            if wrong.any() and values.any() and on_grid(values, step).all():
                raise mismatch(
                    "property", f"{name} is rounded to multiples of {step:g}.", case, name, values, ball, wrong
                )


def _rows_agree(trial: Trial, case: Case, other: Case, message: str) -> None:
    """The last row is the same in both cases. Two right answers for it may differ, so one must also be wrong."""
    found: list[tuple[Case, Outputs, dict[str, Ball]]] = []
    stopped = []
    for each in (case, other):
        try:
            found.append((each, *_attempt(trial, each)))
        except Broken as broken:
            if broken.kind == "fatal":
                raise
            stopped.append(broken)
    if stopped:
        raise replace(stopped[0], kind="property") if found else stopped[0]
    for name in found[0][2]:
        operand = trial.variant.operand(name)
        if "N" not in operand.shape:
            continue
        rows = [
            [select(part, operand, each, "N", [each.sizes["N"] - 1]) for part in (outputs[name], balls[name].radius)]
            for each, outputs, balls in found
        ]
        differ = np.abs(rows[0][0] - rows[1][0]) > rows[0][1] + rows[1][1]
        for each, outputs, balls in found:
            wrong = select(balls[name].excludes(outputs[name]), operand, each, "N", [each.sizes["N"] - 1])
            if (differ & wrong).any():
                raise mismatch("property", message, each, name, outputs[name], balls[name], differ & wrong)


def row_alone_agrees(trial: Trial, case: Case) -> None:
    alone = case.keep("N", [case.sizes["N"] - 1])
    _rows_agree(trial, case, alone, "The last row gives one result alone and another in a batch.")


def other_rows_do_not_matter(trial: Trial, case: Case) -> None:
    arrays = {}
    for operand in case.operands:
        if "N" in operand.shape:
            arrays[operand.name] = values = case.arrays[operand.name].copy()
            values[..., :-1, :] *= -2
    _rows_agree(trial, case, case.changed(arrays), "The last row's result changes when only the other rows do.")


def leaves_inputs(trial: Trial, case: Case) -> None:
    convert = trial.subject.converter(case, trial.precision)
    for index, (arrays, passed, _) in enumerate(trial.calls(case, trial.saved(case))):
        for name, like in arrays.items():
            if name in getattr(trial.subject, "stored", ()):
                continue
            try:
                now = leaves(passed[name], like)
                changed = [
                    path
                    for (path, value), (_, original) in zip(now, leaves(like, like))
                    if not np.array_equal(to_array(value), to_array(convert(original)))
                ]
            except (LookupError, TypeError, ValueError):
                changed = [""]
            if changed:
                where = name + changed[0]
                raise Broken("property", f"The call changes its argument `{where}`.", case, index, changed=where)
    trial.count(case, trial.variant.expected(case, trial.precision, trial.saved(case)))


def _another(case: Case) -> Case:
    """Other numbers in the same shapes."""
    return case.changed({name: -2 * array for name, array in case.arrays.items()})


def keeps_results(trial: Trial, case: Case) -> None:
    reader = trial.subject.reader(case)
    for index in range(len(case)):
        first = case.call(index)
        outputs, balls = _attempt(trial, first)
        _, _, result = next(trial.calls(first, trial.saved(first)))
        before = reader.assemble([reader.read(result)])
        trial.run(_another(first))
        message = "A later call overwrites the result of an earlier one."
        try:
            after = reader.assemble([reader.read(result)])
        except Unreadable:
            raise Broken("property", message, first, 0, after=(_another(first),)) from None
        for name, ball in balls.items():
            if not np.array_equal(before[name], after[name], equal_nan=True):
                changed = np.ones(outputs[name].shape, bool)
                raise replace(
                    mismatch("property", message, first, name, after[name], ball, changed), after=(_another(first),)
                )


def has_no_history(trial: Trial, case: Case) -> None:
    message = "The result depends on earlier calls."
    for index in range(len(case)):
        first, second = case.call(index), _another(case.call(index))
        calls = [(each, *_attempt(trial, each)) for each in (first, second, first)]
        for name, ball in calls[0][2].items():
            differ = np.abs(calls[0][1][name] - calls[2][1][name]) > ball.radius + calls[2][2][name].radius
            for _, outputs, balls in (calls[2], calls[0]):
                if (wrong := differ & balls[name].excludes(outputs[name])).any():
                    broken = mismatch("property", message, first, name, outputs[name], balls[name], wrong)
                    raise replace(broken, before=(first, second))
        _, outputs, balls = calls[1]
        for name, ball in balls.items():
            if (wrong := ball.excludes(outputs[name])).any() and _is_stale(trial, first, second, outputs):
                raise replace(mismatch("property", message, second, name, outputs[name], ball, wrong), before=(first,))


def _is_stale(trial: Trial, first: Case, second: Case, outputs: Outputs) -> bool:
    """Whether the second call's outputs are right for some of the first call's arrays."""
    groups = [[name] for name in first.arrays] + [first.named("bias"), first.named("weights", "recurrent")]
    for names in [*groups, groups[-1] + groups[-2], list(first.arrays)]:
        balls = trial.balls(second.changed({name: first.arrays[name] for name in names}), outputs)
        if not any(ball.excludes(outputs[name]).any() for name, ball in balls.items()):
            return True
    return False


def continues(trial: Trial, case: Case) -> None:
    """The second half of the steps, started from the final states of the first half."""
    steps = range(case.sizes["T"])
    head, tail = case.keep("T", steps[: (len(steps) + 1) // 2]), case.keep("T", steps[-max(1, len(steps) // 2) :])
    outputs = trial.run(head)
    trial.judge(head, outputs, trial.balls(head, outputs))
    finals: dict[str, Array] = {"h0": outputs["h_n"][:, 0] if "h_n" in outputs else outputs["y"][:, -1]}
    finals |= {"c0": outputs["c_n"][:, 0]} if "c_n" in outputs else {}
    trial.matches(tail.changed({name: trial.precision.round(values) for name, values in finals.items()}))
