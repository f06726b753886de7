"""Turns what was read and compared into results."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rnnspec.judging.results import Counterexample, Result, RuleResult
from rnnspec.loading.definitions import TOP_LEVEL, Place, place_of
from rnnspec.recording.graph import Node, ancestors, latest
from rnnspec.recording.sites import Site, Spot
from rnnspec.watching import naming
from rnnspec.watching.blame import blame
from rnnspec.watching.comparison import Outcome, Unjudgeable
from rnnspec.watching.forward import Reading
from rnnspec.watching.lessons import Claim, Lesson
from rnnspec.watching.mistakes import Fit
from rnnspec.watching.pointing import own_lines

FORWARD, BACKWARD = "layer", "layer-backward"
DEPARTS = "It is not one of the standard's cells. If that is meant, write its formula on a page and pass --spec PAGE."
UNREAD = "It carries a state through a matrix, but one step of it could not be read as a formula."
MAY_BE_MEANT = "If that is meant, check the step by itself, or through an adapter."
NOT_TRIED = "other sizes, extreme values, and what is made of the states"
BADNESS = {"pass": 0, "error": 1, "fail": 2}


@dataclass(frozen=True)
class Finding:
    result: Result
    place: Place
    """Of the function that the result is named after."""
    covers: frozenset[Place]
    """The functions whose arithmetic went into it."""
    is_of_gradients: bool = False

    def changed(self, **fields: object) -> "Finding":
        return replace(self, result=replace(self.result, **fields))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Objection:
    """Why code whose step is right still cannot pass."""

    cause: str
    broken_rule: str | None = None
    """None if it may be meant, which makes it an error and not a failure."""


def _places(nodes: Iterable[Node]) -> frozenset[Place]:
    return frozenset(place for site in {node.site for node in nodes} for place in site.places)


def _passed(result: Result) -> Result:
    return replace(result, verdict="pass", cases=1, rules=(RuleResult("formula", "pass", 1),))


def _failed(result: Result, cause: str, rule: str = "formula") -> Result:
    broken = RuleResult(rule, "fail", 1, counterexample=Counterexample(cause))
    return replace(result, verdict="fail", cases=1, diagnosis=cause, rules=(broken,))


def _titles(claims: Sequence[Claim], lesson: Lesson) -> dict[Claim, str]:
    """The variable that holds each gradient, unless several pass through the same one."""
    own = {claim: claim.called or naming.plain_variable_of(latest(lesson.gradient(claim).node)) for claim in claims}
    counts = Counter(own.values())
    return {claim: name if name and counts[name] == 1 else f"d({claim.name})" for claim, name in own.items()}


@dataclass
class Reporter:
    target: str
    owed: Collection[Place]
    """The functions that do recurrent arithmetic. A result is named after one of them, and not after a helper."""
    binding: str

    def _home(self, site: Site) -> Spot:
        return next((spot for spot in site.spots if place_of(spot.code) in self.owed), site.spots[0])

    def _blank(self, home: Spot) -> Result:
        name = home.code.co_qualname.replace(".<locals>", "").replace("<module>", TOP_LEVEL)
        file, in_notebook, _ = home.file.partition(", cell ")
        line = home.line if name == TOP_LEVEL else home.code.co_firstlineno
        return Result(
            self.target, name, None, "error", file=file, line=None if in_notebook else line, binding=self.binding
        )

    def forward(self, reading: Reading, lesson: Lesson, is_belied: bool = False) -> Finding:
        """A departure that is a known mistake was not meant, if the backward pass belies it."""
        home, match = self._home(reading.loop.series[0].site), reading.match
        result = self._blank(home)
        held = replace(result, variant=FORWARD, title=match.standard.title, cell=match.standard.cell.name)
        if match.fit is Fit.RIGHT:
            result = replace(_passed(held), uncovered=("gradients", NOT_TRIED))
        elif match.cause and (match.fit is Fit.WRONG or is_belied):
            lines = (reading.line,) if reading.line else ()
            result = replace(_failed(held, match.cause, match.rule), faulty_lines=lines)
            result = result if lines else replace(result, formulas=reading.formulas)
        else:
            observed = (f"Beside the standard: {match.cause}",) if match.cause else ()
            message = DEPARTS if reading.unit else UNREAD
            result = replace(result, message=message, observed=observed, formulas=reading.formulas, marked=False)
        covers = _places(reading.loop.own & lesson.in_cell) | reading.loop.series[0].site.places
        return Finding(result, place_of(home.code), covers)

    def objected(self, objection: Objection, reading: Reading, lesson: Lesson) -> Finding:
        """It is named after the function that was called, and not after the cell inside that."""
        spots, standard = reading.loop.series[0].site.spots, reading.standard
        home = next((spot for spot in reversed(spots) if place_of(spot.code) in self.owed), spots[-1])
        result = replace(self._blank(home), variant=FORWARD, title=standard.title, cell=standard.cell.name)
        if objection.broken_rule:
            result = _failed(result, objection.cause, objection.broken_rule)
        else:
            result = replace(result, message=f"{objection.cause} {MAY_BE_MEANT}", marked=False)
        return replace(self.forward(reading, lesson), result=result, place=place_of(home.code))

    def gradients(
        self, outcome: Outcome | Unjudgeable, lesson: Lesson, readings: Sequence[Reading], names: Mapping[Node, str]
    ) -> Finding:
        carries = [loop.site for loop in lesson.loops if loop.products[0] in lesson.claimed]
        products = [node.site for node in lesson.nodes if node.is_product and node in lesson.claimed]
        home = self._home([*carries, *reversed(products), lesson.claims[0].result.site][0])
        standard = next((each.standard for each in readings if each.fit is not Fit.DEPARTS), None)
        title = f"gradients of {standard.title if standard else 'its own forward pass'}"
        result = replace(
            self._blank(home), variant=BACKWARD, title=title, cell=standard.cell.name if standard else None
        )
        if isinstance(outcome, Unjudgeable):
            result = replace(result, message=f"Its gradients could not be judged. {outcome}", marked=False)
        else:
            result = self._compared(result, outcome, lesson, names)
        return Finding(result, place_of(home.code), _places(lesson.claimed), is_of_gradients=True)

    def wrong_update(self, update: Node, cause: str) -> Finding:
        home = self._home(update.site)
        result = replace(_failed(self._blank(home), cause), variant=BACKWARD, title="the update of the weights")
        covers = _places(ancestors([update]))
        return Finding(
            replace(result, faulty_lines=own_lines(update)), place_of(home.code), covers, is_of_gradients=True
        )

    def _compared(self, result: Result, outcome: Outcome, lesson: Lesson, names: Mapping[Node, str]) -> Result:
        titles = _titles(outcome.claims, lesson)
        wrong, right = (tuple(dict.fromkeys(map(titles.__getitem__, each))) for each in (outcome.faulty, outcome.right))
        if wrong:
            found = blame(outcome, names)
            return replace(_failed(result, found.cause), faulty_lines=found.lines, wrong=wrong, right=right)
        cut = outcome.comparison.truncation
        notes: tuple[str, ...] = (f"Truncated: {cut.cut.value.format(cut.steps)}.",) if cut else ()
        if (loss := outcome.comparison.loss).name:
            notes += (f"They are the gradients of {loss.name}. No such loss was seen in the code.",)
        return replace(_passed(result), notes=notes, right=right, uncovered=("other sizes and extreme values",))

    def findings(self, readings: Sequence[Reading], lesson: Lesson, gradients: Finding | None) -> Iterator[Finding]:
        """A backward pass that disagrees with a wrong forward pass may well be right, so it is not blamed."""
        verdict = gradients.result.verdict if gradients else "error"
        found = [self.forward(reading, lesson, is_belied=verdict == "fail") for reading in readings]
        slipped = [each for each in found if each.result.verdict == "fail"]
        if gradients and verdict == "fail" and slipped:
            seen = "Its gradients do not agree with this forward pass. Mend this first, and check again."
            yield replace(slipped[0].changed(observed=(seen,)), covers=slipped[0].covers | gradients.covers)
            gradients = None
        for finding in found:
            yield finding if verdict == "error" else finding.changed(uncovered=finding.result.uncovered[1:])
        if gradients:
            yield gradients


def _joined(forward: Finding, gradients: Finding) -> Finding:
    """Of one function that does both."""
    match forward.result.verdict, gradients.result.verdict:
        case "pass", "pass":
            return gradients.changed(title=f"{forward.result.title} and its gradients", uncovered=(NOT_TRIED,))
        case "error", "pass":
            seen = "Its gradients are right for the formula that it computes."
            return forward.changed(observed=(*forward.result.observed, seen))
        case "error", "fail":
            return gradients.changed(formulas=forward.result.formulas)
    return max(forward, gradients, key=lambda each: BADNESS[each.result.verdict])


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One for each function: its worst."""
    groups: dict[tuple[str | None, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.result.file, finding.result.symbol), []).append(finding)
    chosen = []
    for group in groups.values():
        worst = {each.is_of_gradients: each for each in sorted(group, key=lambda each: BADNESS[each.result.verdict])}
        one = _joined(worst[False], worst[True]) if len(worst) == 2 else worst.popitem()[1]
        chosen.append(replace(one, covers=frozenset().union(*(each.covers for each in group))))
    return chosen
