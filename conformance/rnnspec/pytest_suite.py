"""`rnnspec.suite`: a check as pytest items."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from rnnspec import pages
from rnnspec.checking import results_of
from rnnspec.report import Result
from rnnspec.reports.text import details
from rnnspec.settings import Settings, UsageError, one_of


def suite(target: Any, *, known_failures: Mapping[str, str] | None = None, **settings: Any) -> Callable[..., None]:
    """Make a test function with one pytest item for each rule: `test_cell = rnnspec.suite(my_cell)`.

    Args:
        target: Anything that `rnnspec.check` takes.
        known_failures: A reason for each rule that is expected to fail. One that passes fails the item, as stale.
        **settings: As for `rnnspec.check`.
    """
    import pytest

    known: Mapping[str, str] = known_failures or {}
    for rule in known:
        one_of("rule", rule, pages.rules())
    chosen = Settings(**settings)
    planned = results_of(target, chosen, dry=True)
    unused = {*known, *chosen.require} - {rule.id for result in planned for rule in result.rules}
    if unused and all(result.rules for result in planned):
        raise UsageError(f"These rules are named, and the target does not have them: {', '.join(sorted(unused))}.")

    @cache
    def results() -> Sequence[Result]:
        return results_of(target, chosen)

    items = []
    for result in planned:
        prefix = f"{result.name}-" if len(planned) > 1 else ""
        for rule_id in [rule.id for rule in result.rules] or ["recognised"]:
            items.append(pytest.param(result.name, rule_id, id=prefix + rule_id))

    def test(name: str, rule: str) -> None:
        result = next((each for each in results() if each.name == name), results()[0])
        outcome = next((each for each in result.rules if each.id == rule), None)
        if outcome is None or result.verdict == "error":
            pytest.fail("\n".join(details(result)), pytrace=False)
        if outcome.status == "fail":
            if rule in known:
                pytest.xfail(known[outcome.id])
            pytest.fail("\n".join(details(replace(result, rules=(outcome,)))), pytrace=False)
        if outcome.status != "pass":
            pytest.skip(f"{outcome.status}: {outcome.note}")
        if rule in known and not any(each.id == rule for other in results() for each in other.broken):
            pytest.fail(f"{rule} now passes, so its known failure is stale: {known[outcome.id]}", pytrace=False)

    parametrised: Callable[..., None] = pytest.mark.parametrize(("name", "rule"), items)(test)
    return staticmethod(parametrised)  # So that it can also stand in a test class.
