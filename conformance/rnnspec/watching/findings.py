"""Turns what was recorded into results."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rnnspec.judging.results import Counterexample, Result, RuleResult
from rnnspec.loading.definitions import Place, place_of
from rnnspec.recording.graph import Node
from rnnspec.recording.holders import Path, name_of
from rnnspec.recording.sites import Site, Spot
from rnnspec.watching.blame import blame
from rnnspec.watching.comparison import Outcome, Unjudgeable
from rnnspec.watching.forward import Fit, Reading
from rnnspec.watching.lessons import Lesson

TOP_LEVEL = "<top level>"
FORWARD, BACKWARD = "layer", "layer-backward"
DEPARTS = "It is not one of the standard's cells. If that is meant, write its formula on a page and pass --spec PAGE."
UNREAD = "It carries a state through a matrix, but one step of it could not be read as a formula."
NOT_TRIED = "other sizes, extreme values, and what is made of the states"


@dataclass(frozen=True)
class Finding:
    result: Result
    place: Place
    """Of the function that the result is named after."""
    covers: frozenset[Place]
    """The functions whose arithmetic went into it."""
    is_of_gradients: bool = False


def names_in(held: Mapping[Path, Node]) -> dict[Node, str]:
    """The shortest for each, without the variable that holds a model."""
    names: dict[Node, str] = {}
    for path in sorted(held, key=len, reverse=True):
        names[held[path]] = name_of(path)
    return names


def _places(nodes: Iterable[Node]) -> frozenset[Place]:
    return frozenset(place for site in {node.site for node in nodes} for place in site.places)


@dataclass
class Reporter:
    target: str
    owed: Collection[Place]
    """The functions that do recurrent arithmetic. A result is named after one of them, and not after a helper."""
    binding: str

    def _home(self, site: Site) -> Spot:
        return next((spot for spot in site.spots if place_of(spot.code) in self.owed), site.spots[0])

    def _blank(self, home: Spot, variant: str, reading: Reading | None) -> Result:
        name = home.code.co_qualname.replace(".<locals>", "").replace("<module>", TOP_LEVEL)
        file, in_notebook, _ = home.file.partition(", cell ")
        line = None if in_notebook else home.line if name == TOP_LEVEL else home.code.co_firstlineno
        cell = reading.standard.cell.name if reading and reading.fit is not Fit.DEPARTS else None
        return Result(self.target, name, variant, "error", file=file, line=line, cell=cell, binding=self.binding)

    def forward(self, reading: Reading, lesson: Lesson) -> Finding:
        home = self._home(reading.loop.series[0].site)
        result = replace(self._blank(home, FORWARD, reading), title=reading.standard.title, formulas=reading.formulas)
        if reading.fit is Fit.RIGHT:
            result = replace(_passed(result), uncovered=("gradients", NOT_TRIED))
        elif reading.fit is Fit.WRONG:
            result = _failed_forward(result, reading)
        else:
            observed = (f"Beside the standard: {reading.cause}",) if reading.cause else ()
            result = replace(
                result,
                variant=None,
                title=None,
                message=DEPARTS if reading.unit else UNREAD,
                observed=observed,
                marked=False,
            )
        return Finding(
            result, place_of(home.code), _places(reading.loop.own & lesson.in_cell) | reading.loop.series[0].site.places
        )

    def gradients(
        self, outcome: Outcome | Unjudgeable, lesson: Lesson, readings: Sequence[Reading], names: Mapping[Node, str]
    ) -> Finding:
        carries = [loop.site for loop in lesson.loops if loop.products[-1] in lesson.claimed]
        products = [node.site for node in lesson.nodes if node.is_product and node in lesson.claimed]
        home = self._home((carries or products[::-1] or [lesson.claims[0].result.site])[0])
        reading = max(readings, key=lambda each: each.fit is Fit.RIGHT, default=None)
        subject = reading.standard.title if reading and reading.fit is not Fit.DEPARTS else "its own forward pass"
        result = replace(self._blank(home, BACKWARD, reading), title=f"gradients of {subject}")
        if isinstance(outcome, Unjudgeable):
            result = replace(result, message=f"Its gradients could not be judged. {outcome}", marked=False)
        elif outcome.faulty:
            found = blame(outcome, names)
            wrong, right = (
                tuple(dict.fromkeys(claim.title for claim in each)) for each in (outcome.faulty, outcome.right)
            )
            result = replace(_failed(result, found.cause), faulty_lines=found.lines, wrong=wrong, right=right)
        else:
            cut = outcome.comparison.truncation
            notes = (f"Truncated: {cut.cut.value.format(cut.steps)}.",) if cut else ()
            right = tuple(dict.fromkeys(claim.title for claim in outcome.right))
            result = replace(_passed(result), notes=notes, right=right, uncovered=("other sizes and extreme values",))
        return Finding(result, place_of(home.code), _places(lesson.claimed), is_of_gradients=True)

    def findings(self, readings: Sequence[Reading], lesson: Lesson, gradients: Finding | None) -> Iterator[Finding]:
        """A backward pass that is wrong only beside a forward pass that has slipped is not blamed for that."""
        slipped = None
        for reading in readings:
            finding = self.forward(reading, lesson)
            if gradients and gradients.result.verdict == "fail" and reading.cause:
                slipped = finding = replace(
                    finding,
                    result=_failed_forward(
                        replace(
                            finding.result, variant=FORWARD, title=reading.standard.title, message=None, marked=True
                        ),
                        reading,
                    ),
                )
            elif gradients and gradients.result.verdict != "error":
                finding = replace(finding, result=replace(finding.result, uncovered=finding.result.uncovered[1:]))
            yield finding
        if gradients and slipped:
            lines = " and ".join(f"line {each.line}" for each in gradients.result.faulty_lines)
            seen = f"Its gradients are not those of this forward pass{f' either, from {lines} on' if lines else ''}."
            yield replace(
                slipped, result=replace(slipped.result, observed=(seen,)), covers=slipped.covers | gradients.covers
            )
        elif gradients:
            yield gradients


def _passed(result: Result) -> Result:
    return replace(result, verdict="pass", cases=1, rules=(RuleResult("formula", "pass", 1),))


def _failed(result: Result, cause: str, rule: str = "formula") -> Result:
    broken = RuleResult(rule, "fail", 1, counterexample=Counterexample(cause))
    return replace(result, verdict="fail", cases=1, diagnosis=cause, rules=(broken,))


def _failed_forward(result: Result, reading: Reading) -> Result:
    lines = (reading.line,) if reading.line else ()
    return replace(_failed(result, str(reading.cause), reading.rule), faulty_lines=lines, observed=())


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One for each function: its worst, and of two that are as bad the later."""
    rank = {"fail": 2, "error": 1, "pass": 0}
    chosen: dict[tuple[str, str | None], Finding] = {}
    for finding in findings:
        key = (finding.place[0].partition(", cell ")[0], finding.result.symbol)
        other = chosen.get(key, finding)
        worst = max(finding, other, key=lambda each: (rank[each.result.verdict], each.is_of_gradients))
        result = worst.result
        if result.verdict == "pass" and finding.is_of_gradients != other.is_of_gradients:
            forward = (other if finding.is_of_gradients else finding).result
            result = replace(result, title=f"{forward.title} and its gradients", uncovered=(NOT_TRIED,))
        elif result.verdict == "error" and finding.is_of_gradients and finding.result.verdict == "pass":
            result = replace(
                result, observed=(*result.observed, "Its gradients are right for the formula that it computes.")
            )
        chosen[key] = replace(worst, result=result, covers=finding.covers | other.covers)
    return list(chosen.values())
