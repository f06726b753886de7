"""Runs a subject on a case, and compares what comes back with the formula's balls."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling.containers import mapped
from rnnspec.calling.subjects import Arguments, Subject, Unfinished, Unreadable
from rnnspec.cases.failures import Broken
from rnnspec.loading.heartbeat import JUDGING, Fatal
from rnnspec.standard.case import Case
from rnnspec.standard.variants import Outputs, Variant

NARROW = 0.1
"""A ball is evidence only if its radius is below this, relative to its midpoint where that is above 1."""


@dataclass
class Trial:
    subject: Subject
    variant: Variant
    precision: Precision
    judged: set[float] = field(default_factory=set)
    """A checksum of each input on which a ball was narrow."""
    largest_error: float = 0.0

    def calls(self, case: Case, saved: Outputs) -> Iterator[tuple[Arguments, Arguments, Any]]:
        """Make each call, and yield its arguments as arrays, its arguments as passed, and its result."""
        subject, precision = self.subject, self.precision
        convert = subject.converter(case, precision)
        for index, arrays in enumerate(subject.arguments(case, saved, precision)):
            passed = mapped(arrays, convert)
            try:
                result = subject.heartbeat.enter(subject.call, passed, case, precision, doing=JUDGING)
            except Fatal as error:
                raise Broken("fatal", str(error), case, index, error.__cause__) from None
            except Exception as error:
                raise Broken("raise", "", case, index, error) from None
            yield arrays, passed, result

    def saved(self, case: Case) -> dict[str, Array]:
        return self.subject.variant.saved(case, self.precision)

    def run(self, case: Case) -> dict[str, Array]:
        saved, reader, reads = self.saved(case), self.subject.reader(case), []
        for index, (_, _, result) in enumerate(self.calls(case, saved)):
            try:
                reads.append(reader.read(result))
            except Unfinished as error:
                raise Broken("stub", str(error), case, index, gave_others=error.gave_others) from None
            except Unreadable as error:
                raise Broken("shape", str(error), case, index) from None
        return saved | reader.assemble(reads)

    def balls(self, case: Case, outputs: Outputs, exact: bool = True) -> dict[str, Ball]:
        expected = self.variant.expected(case, self.precision, outputs, exact)
        return {name: ball for name, ball in expected.items() if name in outputs}

    def judge(self, case: Case, outputs: Outputs, balls: dict[str, Ball]) -> None:
        self.count(case, balls)
        for name, ball in balls.items():
            if (wrong := ball.excludes(outputs[name])).any():
                raise mismatch("value", f"{name} differs from the formula.", case, name, outputs[name], ball, wrong)
            if self.precision.activation_error:
                errors = np.abs(outputs[name] - ball.mid)[(ball.radius < NARROW) & (np.abs(ball.mid) <= 1)]
                self.largest_error = errors.max(initial=self.largest_error)

    def count(self, case: Case, balls: dict[str, Ball]) -> None:
        narrow = np.zeros(len(case), bool)
        for ball in balls.values():
            narrow |= (ball.radius < NARROW * np.maximum(np.abs(ball.mid), 1)).reshape(len(case), -1).any(1)
        flat = np.concatenate([array.reshape(len(case), -1)[:, :64] for array in case.arrays.values()], 1)
        checksums = np.nansum(flat * np.sqrt(np.arange(2, flat.shape[1] + 2)), 1)
        self.judged.update(checksums[narrow].tolist())

    def observe(self, case: Case) -> tuple[Outputs, dict[str, Ball]]:
        """The outputs and their balls, counted but not yet compared."""
        outputs = self.run(case)
        balls = self.balls(case, outputs)
        self.count(case, balls)
        return outputs, balls

    def matches(self, case: Case) -> None:
        outputs = self.run(case)
        self.judge(case, outputs, self.balls(case, outputs))

    def attempt(self, case: Case) -> Broken | None:
        """How `case` fails to match, if it does. Only a fatal failure is raised."""
        try:
            self.matches(case)
        except Broken as broken:
            if broken.kind == "fatal":
                raise
            return broken
        return None


def mismatch(kind: str, message: str, case: Case, name: str, values: Array, ball: Ball, wrong: Array) -> Broken:
    index = int(wrong.reshape(len(case), -1).any(1).argmax())
    return Broken(kind, message, case, index, output=name, got=values[index], expected=ball[index])
