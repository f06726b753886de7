"""JUnit XML: a test suite for each result, and a test case for each rule."""

from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rnnspec.judging.results import Result, RuleResult, reason
from rnnspec.views.escaping import one_line, printable
from rnnspec.views.explanation import details, limits
from rnnspec.views.files import relative
from rnnspec.views.report import Report


def _case(suite: Element, result: Result, name: str) -> Element:
    return SubElement(suite, "testcase", classname=one_line(result.name), name=name, time="0")


def _rule(suite: Element, result: Result, rule: RuleResult) -> None:
    case, alone = _case(suite, result, rule.id), replace(result, rules=(rule,))
    if (rule.status == "fail" and rule.known is None) or alone.stale:
        SubElement(case, "failure", message=printable(reason(alone))).text = "\n".join(details(alone, verbose=True))
    elif rule.status != "pass":
        why = f"known failure: {rule.known}" if rule.status == "fail" else f"{rule.status}: {rule.note}"
        SubElement(case, "skipped", message=printable(why))


def _count(element: Element, **tags: str) -> None:
    for attribute, tag in tags.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))


def _suite(root: Element, result: Result, report: Report) -> None:
    suite = SubElement(root, "testsuite", name=one_line(result.name), time="0")
    # The schema allows a file only on a suite, and a line nowhere but among its properties.
    file, line = result.location
    if file:
        suite.set("file", one_line(relative(file)))
    properties = SubElement(suite, "properties")
    facts = {"line": line, "title": result.title, **report.settings, **report.versions, **result.versions}
    for name, value in facts.items():
        if value not in (None, []):
            SubElement(properties, "property", name=one_line(name), value=one_line(str(value)))
    for rule in result.rules:
        _rule(suite, result, rule)
    if result.verdict == "error" or (result.verdict != "pass" and not result.broken):
        tag = "error" if result.verdict == "error" else "failure"
        outcome = SubElement(_case(suite, result, "loads"), tag, message=printable(reason(result)))
        outcome.text = "\n".join(details(result))
    if lines := limits(result):
        SubElement(suite, "system-out").text = "\n".join(lines)
    _count(suite, tests="testcase", failures="failure", errors="error", skipped="skipped")


def render(report: Report) -> str:
    root = Element("testsuites", name="rnnspec")
    for result in report.results:
        _suite(root, result, report)
    _count(root, tests="testcase", failures="failure", errors="error")
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, "unicode") + "\n"
