"""`rnnspec.suite`: a check as pytest items."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NoReturn

from rnnspec.judging.known_failures import KnownFailure, known_failure, marked
from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.running.checking import results_of
from rnnspec.standard.choices import UsageError
from rnnspec.views.api import unmet, unused
from rnnspec.views.explanation import details

WITHOUT_RULES = "recognised"
"""The one item of code whose rules are not known before it runs."""


def _entry(rule: str, given: str | Mapping[str, str]) -> KnownFailure:
    keys = dict(given) if isinstance(given, Mapping) else {"reason": given}
    return known_failure({**keys, "target": "the suite's target", "rule": rule})


def suite(
    target: Any, *, known_failures: Mapping[str, str | Mapping[str, str]] | None = None, **settings: Any
) -> Callable[..., None]:
    """Make a test function with one pytest item for each rule: `test_cell = rnnspec.suite(my_cell)`.

    With `pytest -v`, a failure also shows its binding and a snippet.

    Args:
        target: Anything that `rnnspec.check` takes.
        known_failures: For each rule that is expected to fail, a reason, or a dict with a `reason` and a `cause` that
            the diagnosis must contain. A rule that passes fails its item, as stale.
        **settings: As for `rnnspec.check`.
    """
    import pytest

    known = {rule: _entry(rule, given) for rule, given in (known_failures or {}).items()}
    chosen = Settings(**settings, known=tuple(known))
    planned = results_of(target, chosen, dry=True)
    for error in unused(planned, chosen.spec):
        raise UsageError(f"{error.target}: {error.message}")
    absent = {*known, *chosen.require} - {rule.id for result in planned for rule in result.rules}
    if absent and all(result.rules for result in planned):
        raise UsageError(f"These rules are named, and the target does not have them: {', '.join(sorted(absent))}.")

    @cache
    def results() -> Sequence[Result]:
        return [marked(result, list(known.values())) for result in results_of(target, chosen)]

    items = []
    for result in planned:
        prefix = f"{result.name}-" if len(planned) > 1 else ""
        for rule_id in [rule.id for rule in result.rules] or [WITHOUT_RULES]:
            items.append(pytest.param(result.name, rule_id, id=prefix + rule_id))

    def unplanned() -> list[Result]:
        """Results that only running the code brought to light, and that have no item to fail."""
        names = {result.name for result in planned}
        return [each for each in results() if each.name not in names and each.verdict != "pass" and not each.excused]

    def test(name: str, rule: str, pytestconfig: pytest.Config) -> None:
        def fail(result: Result) -> NoReturn:
            pytest.fail("\n".join(details(result, verbose=pytestconfig.option.verbose > 0)), pytrace=False)

        if (name, rule) == items[0].values and unplanned():
            fail(unplanned()[0])
        # Code that turns out to run inside another subject has no result of its own, and shares that one's.
        result = next((each for each in results() if each.name == name), results()[0])
        outcome = next((each for each in result.rules if each.id == rule), None)
        if result.verdict == "pass" and (result.name != name or rule == WITHOUT_RULES):
            return
        if outcome is None or result.verdict == "error":
            fail(result)
        if outcome.status == "fail":
            if outcome.known is not None:
                pytest.xfail(outcome.known)
            fail(replace(result, rules=(outcome,)))
        if rule in chosen.require and (errors := unmet(results(), [rule])):
            pytest.fail(str(errors[0].message), pytrace=False)
        if outcome.status != "pass":
            pytest.skip(f"{outcome.status}: {outcome.note}")
        if outcome in result.stale and not any(known[rule].is_broken_in(other) for other in results()):
            pytest.fail(f"{rule} now passes, so its known failure is stale: {outcome.known}", pytrace=False)

    parametrised: Callable[..., None] = pytest.mark.parametrize(("name", "rule"), items)(test)
    return staticmethod(parametrised)  # So that it can also stand in a test class.
