"""An executable standard for recurrent cells."""

from rnnspec.api import assert_conforms, check
from rnnspec.pytest_suite import suite
from rnnspec.report import Counterexample, Report, Result, RuleResult

__all__ = ["Counterexample", "Report", "Result", "RuleResult", "assert_conforms", "check", "suite"]
