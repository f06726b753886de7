"""An executable standard for recurrent cells."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rnnspec.judging.results import Counterexample, Result, RuleResult, SourceLine
    from rnnspec.views.api import assert_conforms, check
    from rnnspec.views.pytest_suite import suite
    from rnnspec.views.report import Report

__all__ = ["Counterexample", "Report", "Result", "RuleResult", "SourceLine", "assert_conforms", "check", "suite"]
_HOMES = ("judging.results", "views.report", "views.api", "views.pytest_suite")


def __getattr__(name: str) -> object:
    """Each name is imported when it is first used, since every process of a check starts with this file."""
    for home in _HOMES if name in __all__ else ():
        if found := vars(import_module(f"rnnspec.{home}")).get(name):
            globals()[name] = found
            return found
    raise AttributeError(f"module 'rnnspec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
