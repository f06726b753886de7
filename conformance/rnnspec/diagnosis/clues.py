"""What can be said about a failure short of its cause."""

import dis
import traceback
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rnnspec.calling.containers import is_tensor
from rnnspec.cases.failures import Broken
from rnnspec.cases.makers import CaseMaker
from rnnspec.diagnosis.evidence import fresh, gather, outside
from rnnspec.diagnosis.sentences import in_own_names, which_gradients
from rnnspec.judging.trials import Trial
from rnnspec.standard.case import Case, Sizes

UNEQUAL = {"T": 3, "N": 4, "D": 2, "H": 5, "O": 6}


@dataclass(frozen=True)
class Region:
    """The sizes at which a subject is wrong, when it is right at others."""

    clue: str
    condition: str
    sizes: Sizes


def region(trial: Trial, maker: CaseMaker, shrunk: Case) -> Region | None:
    def fails(**sizes: int) -> bool:
        return trial.attempt(fresh(maker, shrunk, {**usual, **sizes})) is not None

    usual = {size: UNEQUAL[size] for size in shrunk.sizes}
    small = {size: value for size, value in shrunk.sizes.items() if value > 2}
    if maker.sparing or (fails() and (not small or fails(**dict.fromkeys(small, 2)))):
        return None
    if not fails() and fails(D=5) and fails(D=2, H=2) and not fails(D=6):
        return Region("It is wrong when D = H, and right when they differ.", "When D = H", {**usual, "D": 5})
    for size, value in shrunk.sizes.items():
        if value > maker.smallest(size) and fails(**{size: value}) and not fails(**{size: value - 1}):
            later = all(fails(**{size: min(more, maker.largest(size))}) for more in (value + 1, value + 3))
            word = "from" if later else "at"
            clue = f"It is right up to {size} = {value - 1}, and wrong {word} {value}."
            return Region(clue, f"{word.capitalize()} {size} = {value}", {**usual, size: value})
    if ones := [size for size in usual if not fails() and fails(**{size: 1})]:
        listed = " or ".join(f"{size} = 1" for size in ones)
        return Region(f"It is wrong at {listed}, and right at larger sizes.", f"At {listed}", {**usual, ones[0]: 1})
    return None


def _global_arrays(error: BaseException) -> dict[str, tuple[int, ...]]:
    """The shapes of those that the failing lines read. In a notebook, an earlier demo may have left them behind."""
    found = {}
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] in ("rnnspec", "numpy", "torch"):
            continue
        for each in dis.get_instructions(frame.f_code):
            if each.opname == "LOAD_GLOBAL" and each.positions and each.positions.lineno == line:
                value = frame.f_globals.get(each.argval)
                if value is not None and (isinstance(value, np.ndarray) or is_tensor(value)) and value.shape:
                    found[each.argval] = tuple(value.shape)
    return found


def clues(trial: Trial, maker: CaseMaker, original: Broken, shrunk: Broken) -> Iterator[str]:
    if shrunk.error and (arrays := _global_arrays(shrunk.error)):
        listed = ", ".join(f"`{name}` {shape}" for name, shape in arrays.items())
        yield f"The failing line reads global arrays, which do not come from its arguments: {listed}."
    raises = original.kind == "raise" and trial.attempt(fresh(maker, shrunk.case, UNEQUAL))
    if raises and not trial.attempt(fresh(maker, shrunk.case, dict.fromkeys(UNEQUAL, 3))):
        yield "It is right when all sizes are equal, and raises when they differ."
    if shrunk.case.options.lengths and np.isnan(shrunk.case.arrays["x"]).any():
        yield "What the padding holds reaches the result."
    if original.kind == "value" and original.case.named("upstream"):
        found = set(outside(trial, trial.variant, gather(trial, [original.case])))
        wrong = [name for name in trial.variant.named("output") if name in found]
        if 0 < len(wrong) < len(trial.variant.cell.operands):
            yield in_own_names(which_gradients(trial.variant, wrong), trial.subject.names)
    if original.got is not None and original.expected is not None:
        error = np.abs(original.got - original.expected.mid)[original.expected.excludes(original.got)]
        if error.size and error.max() < 0.02:
            yield f"The error is small: {error.max():.2g} on the first failing input, before that was shrunk."
            if not trial.precision.activation_error and original.case.named("recurrent"):
                yield "If the activations are approximate on purpose, declare that with --activation-error."
