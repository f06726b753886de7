"""An executable standard for recurrent cells."""

from rnnspec.api import check
from rnnspec.pytest_suite import suite
from rnnspec.report import Counterexample, Report, Result, RuleResult

__all__ = ["Counterexample", "Report", "Result", "RuleResult", "check", "suite"]
