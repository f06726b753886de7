"""`rnnspec.check` and `rnnspec.assert_conforms`."""

import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.running.checking import results_of
from rnnspec.standard import pages
from rnnspec.views.report import Report


def report_of(results: Sequence[Result], settings: Settings) -> Report:
    versions = {name: metadata.version(name) for name in ("rnnspec", "numpy", "hypothesis")}
    chosen = {name: value for name, value in asdict(settings).items() if name not in ("rules", "known")}
    chosen |= {"require": list(settings.require), "spec": settings.spec and Path(settings.spec).name}
    return Report(tuple(results), chosen, {**versions, "python": platform.python_version()})


def unmet(results: Sequence[Result], required: Sequence[str]) -> list[Result]:
    """An error for each required rule that applies to nothing that was checked."""
    ran = {rule.id for result in results for rule in result.rules if rule.status in ("pass", "fail")}
    message = "This rule is required, and applies to nothing that was checked."
    return [Result(rule, None, None, "error", message=message) for rule in dict.fromkeys(required) if rule not in ran]


def unused(results: Sequence[Result], spec: str | None) -> list[Result]:
    """An error if all is well only because nothing was held to the user's own page."""
    if not spec or any(result.verdict != "pass" for result in results):
        return []
    page = pages.own_page(spec)
    if any(result.cell == page.cell for result in results):
        return []
    message = f"Nothing was recognised as this page's cell. For a starter, run: rnnspec new {page.name} --spec PAGE"
    return [Result(Path(spec).name, None, page.name, "error", message=message)]


def check(
    target: Any,
    *,
    example: tuple[Any, ...] | None = None,
    variant: str | None = None,
    dtype: str | None = None,
    seed: int = 0,
    profile: str = "default",
    activation_error: float = 0.0,
    require: Sequence[str] = (),
    timeout: float = 30.0,
    spec: str | PathLike[str] | None = None,
) -> Report:
    """Check an implementation against the standard.

    Args:
        target: A function, class or module, which is run in this process; or any target that the command line takes,
            which is run in a child process.
        example: The arguments of one call that works, such as `(x, h)`, for code that rnnspec finds no way to call.
            For a class or an instance, they are those of its forward method.
        variant: The variant to hold it to. By default that is recognised.
        dtype: The precision to demand. By default it must meet float32.
        seed: Chooses the cases.
        profile: `quick`, `default` or `thorough`.
        activation_error: An absolute error allowed in tanh and sigmoid.
        require: Rules that must run, such as `lengths`. Otherwise an unsupported option is only listed.
        timeout: Seconds allowed for each call, in a child process.
        spec: A page with [your own cell](own-cells.md). Its Python is run.

    Returns:
        The report. It is true if everything passed, prints as the command line does, and displays in a notebook.
    """
    page = None if spec is None else str(spec)
    settings = Settings(variant, dtype, seed, profile, timeout, activation_error, tuple(require), page)
    results = results_of(target, settings, example=example)
    return report_of(results + unmet(results, require) + unused(results, settings.spec), settings)


def assert_conforms(target: Any, **settings: Any) -> Report:
    """Check an implementation, and raise unless it passes. Use it in a test, or in a notebook that is graded.

    Args:
        target: Anything that `rnnspec.check` takes.
        **settings: As for `rnnspec.check`.

    Returns:
        The report of a pass.

    Raises:
        AssertionError: With the printed report, for any other verdict.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line, not this one.
    report = check(target, **settings)
    if not report:
        raise AssertionError(str(report))
    return report
