"""What stands under a result's heading, in every view: a few short paragraphs, and more for those who ask."""

import textwrap
from collections.abc import Iterable, Iterator

from rnnspec.judging.results import Counterexample, Result, RuleResult
from rnnspec.views.escaping import one_line, printable

WIDTH = 110
MOST_LINES_OF_INPUT = 2
"""Of a longer input, only the arrays that are not zero are shown."""
LONGEST_CODE = 200
"""In characters, of a quoted line."""


def _packed(items: Iterable[str], gap: str) -> list[str]:
    """As many to a line as fit."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1] + gap + item) <= WIDTH - 2:
            lines[-1] += gap + item
        else:
            lines.append(item)
    return lines


def _rules_by_note(result: Result, status: str) -> dict[str | None, str]:
    grouped: dict[str | None, list[str]] = {}
    for rule in result.rules:
        if rule.status == status:
            grouped.setdefault(rule.note, []).append(rule.id)
    return {note: ", ".join(rules) for note, rules in grouped.items()}


def limits(result: Result) -> list[str]:
    """A line on what a pass or a known failure does not cover, and one for each way in which options were refused."""
    lines = []
    if result.uncovered and (result.verdict == "pass" or result.excused):
        lines.append(f"Not covered: {'; '.join(result.uncovered)}.")
    for refusal, rules in _rules_by_note(result, "unsupported").items():
        lines.append(f"Unsupported: {rules} ({refusal}).")
    return [one_line(line) for line in lines]


def _unexcused(result: Result) -> list[RuleResult]:
    return [rule for rule in result.broken if rule.known is None]


def _is_long(example: Counterexample) -> bool:
    return len("".join(_inputs(example, whole=False))) > MOST_LINES_OF_INPUT * WIDTH


def _counterexamples(result: Result) -> dict[str, Counterexample]:
    """Of each rule that is broken, the most telling first. Where one cause explains all, a short one tells more."""
    if result.verdict == "unfinished":
        return {}
    examples = [(rule.id, rule.counterexample) for rule in _unexcused(result) if rule.counterexample]
    if result.diagnosis:
        examples.sort(key=lambda each: _is_long(each[1]))
    return dict(examples)


def _cause(result: Result, example: Counterexample | None) -> Iterator[str]:
    headline = result.message if result.excused else result.diagnosis or result.message
    if headline:
        yield headline
    if example and example.message != headline and not (headline and example.expected):
        yield example.message
    if _unexcused(result) or result.verdict == "error":
        yield from result.observed


def _faulty_lines(result: Result) -> Iterator[str]:
    for line in result.faulty_lines:
        code = " ".join(part.strip() for part in line.text.strip().split("\n"))
        if len(code) > LONGEST_CODE:
            code = code[:LONGEST_CODE] + "…"
        yield one_line(f"{line.place}   {code}").rstrip()


def _inputs(example: Counterexample, whole: bool) -> list[str]:
    assignments = {name: one_line(f"{name} = {value}") for name, value in example.inputs.items()}
    lines = _packed(assignments.values(), "   ")
    if whole or len(lines) <= MOST_LINES_OF_INPUT or not example.zeros:
        return lines
    others = [text for name, text in assignments.items() if name not in example.zeros]
    return _packed([*others, "(every other array is zero)" if others else "Every array is zero."], "   ")


def _numbers(example: Counterexample, whole: bool) -> list[str]:
    lines = _inputs(example, whole)
    if example.expected:
        lines += [f"expected  {example.expected}", f"got       {example.got}"]
    return lines


def _wrong_and_right(result: Result, verbose: bool) -> list[str]:
    """The user's own names stand in for the rule's, unless there are several rules to tell apart."""
    failing = _unexcused(result) if result.verdict == "fail" else []
    items = []
    if result.wrong:
        items.append(f"Wrong: {', '.join(result.wrong)}")
    if result.right:
        items.append(f"Right: {', '.join(result.right)}")
    if failing and (verbose or len(failing) > 1 or not result.wrong):
        items.append(f"Broken: {', '.join(rule.id for rule in failing)}")
    if failing:
        items.append(f"rnnspec explain {failing[0].id}")
    notes = [f"{rule.id} is {rule.note}." for rule in failing if rule.note]
    return _packed(map(one_line, items), "     ") + notes


def _known_failures(result: Result) -> Iterator[str]:
    yield from (f"Known failure of {rule.id}: {rule.known}" for rule in result.broken if rule.known is not None)
    yield from (f"{rule.id} now passes. Remove its known failure: {rule.known}" for rule in result.stale)


def _what_limits_it(result: Result) -> Iterator[str]:
    if result.activation_error and result.largest_error is not None:
        yield (
            f"Activation error allowed: {result.activation_error:g}. "
            f"Largest error measured in an output: {result.largest_error:.2g}."
        )
    yield from result.notes
    yield from limits(result)


def _code(introduction: str, code: str) -> list[str]:
    return [introduction, "", textwrap.indent(code.rstrip(), "    ")]


def _main_paragraphs(result: Result, verbose: bool) -> Iterator[list[str]]:
    example = next(iter(_counterexamples(result).values()), None)
    yield list(_cause(result, example))
    yield list(_faulty_lines(result))
    if result.verdict in ("error", "fail"):
        yield list(result.formulas)
    if example:
        yield _numbers(example, whole=verbose)
    yield [*_wrong_and_right(result, verbose), *_known_failures(result), *_what_limits_it(result)]
    if result.adapter:
        yield ["To check it anyway, give the arguments of one call that works: rnnspec.check(obj, example=(x, h))"]
        yield _code("Or add this adapter to the file and correct it:", result.adapter)


def _how_it_was_checked(result: Result) -> Iterator[str]:
    if result.binding:
        yield f"Binding: {result.binding}"
    for why, rules in _rules_by_note(result, "skipped").items():
        yield from textwrap.wrap(f"Not run, as {why}: {rules}.", WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _further_paragraphs(result: Result) -> Iterator[list[str]]:
    yield list(_how_it_was_checked(result))
    examples = list(_counterexamples(result).items())
    for rule, example in examples[1:]:
        yield [f"{rule}: {example.message}", *_numbers(example, whole=True)]
    for _, example in examples[:1]:
        if example.snippet:
            yield _code("To reproduce it without rnnspec:", example.snippet)


def _lines(result: Result, paragraphs: Iterable[list[str]]) -> list[str]:
    between = "\n" if result.verdict == "pass" else "\n\n"
    text = between.join("\n".join(paragraph) for paragraph in paragraphs if paragraph)
    return printable(text).rstrip().split("\n") if text else []


def further_details(result: Result) -> list[str]:
    """The binding, the rules not run, each other rule's counterexample, and the snippet."""
    return _lines(result, _further_paragraphs(result))


def details(result: Result, verbose: bool = False) -> list[str]:
    """The cause, the faulty line and a small input. `verbose` adds the further details."""
    further = _further_paragraphs(result) if verbose else ()
    return _lines(result, [*_main_paragraphs(result, verbose), *further])
