"""What can be said about a failure whose cause has no name."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rnnspec.cases import Case, Sizes
from rnnspec.inputs import Source
from rnnspec.regimes import CONTRACTIVE, LOSSLESS, ORDINARY, SPARSE
from rnnspec.trials import Broken, Trial


def clues(trial: Trial, source: Source, original: Broken, shrunk: Broken) -> Iterator[str]:
    trial, source = replace(trial, judged=set()), replace(source, quick=True)
    source.start("clues")
    if original.kind != "property" and not source.sparing:
        yield from _sizes(trial, source, shrunk.case)
    if original.got is not None and original.expected is not None:
        error = np.abs(original.got - original.expected.mid)[original.expected.excludes(original.got)]
        if error.size and np.isfinite(error).all():
            yield f"On the first failing input, {original.output} is off by up to {error.max():.2g}."
            if error.max() < 0.02 and not trial.precision.activation_error and original.case.named("recurrent"):
                yield "If the activations are approximate on purpose, declare that with --activation-error."


def _sizes(trial: Trial, source: Source, case: Case) -> Iterator[str]:
    options = case.options.differences(trial.subject.options)
    part = next((operand.part for operand in case.operands if operand.role == "upstream"), "")

    def fails(sizes: Sizes) -> bool:
        kinds = [ORDINARY, SPARSE] if sizes.get("T", 1) < 9 else [ORDINARY, CONTRACTIVE, LOSSLESS]
        return trial.attempt(source.case(kinds, 8, sizes, part, **options)) is not None

    if not fails(case.sizes):
        return
    ordinary = {size: max(value, 3) for size, value in case.sizes.items()}
    if not fails(ordinary):
        ones = [size for size, value in case.sizes.items() if value < 3 and fails({**ordinary, size: value})]
        if ones:
            yield f"It is right at larger sizes, and wrong at {' or '.join(f'{s} = {case.sizes[s]}' for s in ones)}."
        elif fails({**ordinary, "D": 2}) and len(set(case.sizes.values())) > 1:
            yield "It is right when all sizes are equal, and wrong when they differ."
        return
    for size, value in case.sizes.items():
        if value > max(2, source.smallest(size)) and not any(fails({**ordinary, size: n}) for n in (value - 1, 2)):
            later = all(fails({**ordinary, size: min(n, source.largest(size))}) for n in (value + 1, value + 3))
            yield f"It is right up to {size} = {value - 1}, and wrong {'from' if later else 'at'} {value}."
