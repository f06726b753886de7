"""Runs a test under Hypothesis's `@given`, so that what it finds depends on the seed alone."""

import random
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache

import hypothesis
import numpy as np
from hypothesis import Phase

from rnnspec.cases.recipes import Example, Recipe
from rnnspec.cases.strategies import Plan


class _Falsified(Exception):
    """Tells Hypothesis that an example fails."""


@cache
def _settings(draws: int, shrinks: bool) -> hypothesis.settings:
    """Each is stated, so that none comes from the user's profile."""
    return hypothesis.settings(
        backend="hypothesis",
        database=None,
        deadline=None,
        derandomize=False,
        max_examples=draws,
        phases=[Phase.generate, Phase.shrink] if shrinks else [Phase.generate],
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )


@contextmanager
def _as_outside(seed: int, recursion_limit: int) -> Iterator[None]:
    """Hypothesis raises the recursion limit, and gives each example the same random numbers. Either can hide faults."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    raised = sys.getrecursionlimit()
    sys.setrecursionlimit(recursion_limit)
    try:
        yield
    finally:
        sys.setrecursionlimit(raised)


def _given(test: Callable[[Example], None], plan: Plan, seed: int, shrinks: bool) -> Callable[[], None]:
    def rule(recipe: Recipe) -> None:
        test(recipe)

    decorated = hypothesis.seed(seed)(_settings(plan.draws, shrinks)(hypothesis.given(plan.strategy)(rule)))
    # There is no database. Without a key for one, Hypothesis would read and tokenise this file to make one.
    vars(decorated)["_hypothesis_internal_database_key"] = None
    return decorated


def search(plan: Plan, fails: Callable[[Example], bool], seed: int, shrinks: bool = False) -> Example | None:
    """The first example of the plan that fails, or with `shrinks` the smallest that Hypothesis can find.

    Hypothesis repeats examples, but `fails` is asked once about each. So code that is random or keeps a state does not
    look flaky, and code that has hung is not called again.
    """
    answers: dict[Example, bool] = {}
    failing: list[Example] = []
    recursion_limit = sys.getrecursionlimit()

    def answer(example: Example) -> bool:
        if example not in answers:
            with _as_outside(seed + len(answers), recursion_limit):
                answers[example] = fails(example)
        return answers[example]

    def test(example: Example) -> None:
        if answer(example):
            failing.append(example)
            raise _Falsified

    # These are neither drawn nor shrunk. As its `@example`s, Hypothesis would take longer to write them out than we
    # do to try them.
    for example in plan.examples:
        if answer(example):
            return example
    if not plan.draws:
        return None
    if hypothesis.currently_in_test_context():
        # The user's own test is running, and Hypothesis refuses to apply @given in the thread of another.
        with ThreadPoolExecutor(1) as thread:
            run = thread.submit(_given, test, plan, seed, shrinks).result()
    else:
        run = _given(test, plan, seed, shrinks)
    with suppress(_Falsified):
        run()
    # Hypothesis ends by repeating the example that it settles on.
    return failing[-1] if failing else None


def drawn(plan: Plan, seed: int) -> list[Recipe]:
    """The recipes that `search` draws when none fails."""
    found: list[Recipe] = []

    def note(example: Example) -> bool:
        assert isinstance(example, Recipe)
        found.append(example)
        return False

    search(Plan([], plan.strategy, plan.draws), note, seed)
    return found
