"""An executable standard for recurrent cells."""

from rnnspec.judging.results import Counterexample, Result, RuleResult, SourceLine
from rnnspec.views.api import assert_conforms, check
from rnnspec.views.pytest_suite import suite
from rnnspec.views.report import Report

__all__ = ["Counterexample", "Report", "Result", "RuleResult", "SourceLine", "assert_conforms", "check", "suite"]
