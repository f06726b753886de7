"""Runs a program until it has made one training step, and judges that."""

import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from rnnspec.judging.settings import Settings
from rnnspec.loading import sources
from rnnspec.loading.definitions import Place
from rnnspec.loading.loader import Loaded, Loader
from rnnspec.loading.setbacks import Setback
from rnnspec.loading.statements import Statement
from rnnspec.recording.graph import ancestors, descendants
from rnnspec.recording.holders import names_in
from rnnspec.recording.recorder import MOST_NODES, Episode, Recorder, recording
from rnnspec.recording.rewriting import rewritten
from rnnspec.watching.comparison import Outcome, check
from rnnspec.watching.findings import Finding, Reporter
from rnnspec.watching.forward import read_cells
from rnnspec.watching.handovers import given_claims, given_losses
from rnnspec.watching.lessons import Lesson
from rnnspec.watching.losses import Loss
from rnnspec.watching.scenes import is_of_zeros_and_ones
from rnnspec.watching.updates import applied_claims, wrong_update

WATCHED = "its first training step was watched"
SHARE_OF_TIMEOUT = 0.8
"""The recording stops itself before the supervisor would take it for a hang."""
LATER_NODES = 40_000
"""How much more is recorded after a training step, in the hope of the functions that have not run yet."""


class _Runner(Loader):
    """Runs the user's files afresh and rewritten, the first as the main program, and hurries nothing."""

    def __init__(self, first: Loader, recorder: Recorder) -> None:
        super().__init__(first.heartbeat, first.roots)
        self.start, self.usual_path, self.recorder = first.start, first.usual_path, recorder
        self.problems: list[Setback] = []

    def name_for(self, stem: str, path: Path, package: ModuleType | None) -> str:
        return "__main__" if path == self.target else super().name_for(stem, path, package)

    def may_be_slow(self, statement: Statement, phase: str) -> bool:
        return True

    def run_passages(self, passages: list[sources.Passage], loaded: Loaded) -> None:
        super().run_passages([replace(each, tree=rewritten(each.tree)) for each in passages], loaded)

    def run(self, statement: Statement, loaded: Loaded) -> Setback | None:
        setback = None if self.recorder.is_over else super().run(statement, loaded)
        if self.recorder.is_over:
            return None
        self.problems += [setback] if setback else []
        return setback


@dataclass(frozen=True)
class Watch:
    findings: list[Finding]
    trouble: str | None
    """Why the program did not get further."""


def _record(path: Path, loader: Loader, wanted: Collection[Place], seconds: float) -> tuple[Recorder, str | None]:
    own = [loaded.module for loaded in loader.loaded.values()]
    names = [name for name, module in sys.modules.items() if module in own or name == "__main__"]
    modules = {name: sys.modules.pop(name) for name in names}
    with recording(seconds) as recorder:

        def go_on_for_the_rest() -> None:
            recorder.most_nodes = len(recorder.tape.nodes) + LATER_NODES
            # The top level may hold more loops after this one.
            if recorder.sites.reached.issuperset(wanted) and all(line for _, line in wanted):
                recorder.stop()

        recorder.on_episode = go_on_for_the_rest
        runner = _Runner(loader, recorder)
        try:
            runner.load(path)
        finally:
            sys.meta_path.remove(runner)
            sys.modules.update(modules)
        recorder.end_episode()
    if recorder.limit and not recorder.trained_once:
        limits = {"time": f"{seconds:g} seconds (see --timeout)", "size": f"{MOST_NODES:,} operations on arrays"}
        return (
            recorder,
            f"It had not made a training step when it was stopped, at the limit of {limits[recorder.limit]}.",
        )
    return recorder, f"The program did not get that far. {runner.problems[0].error}" if runner.problems else None


def _unapplied(lesson: Lesson, episode: Episode) -> tuple[Lesson, list[Loss]]:
    """A demo may work out its gradients and only print them. Their names then say whose they are."""
    carried = descendants([loop.products[0] for loop in lesson.loops], lesson.tape.nodes[: lesson.end])
    gradients = {
        path: node
        for path, node in episode.after.items()
        if node in lesson.live and lesson.in_cell.isdisjoint(node.sources)
    }
    passes = ancestors(loop.products[-1] for loop in lesson.loops)
    weights = {path: node for path, node in episode.before.items() if node in passes and not node.is_computed}
    gradients = {path: node for path, node in gradients.items() if path not in weights}
    claims = [claim for claim in given_claims(weights, {}, gradients) if not claim.is_guess]
    matrices = {cell.matrix.original for cell in lesson.cells}
    if not any(claim.of.original in matrices and claim.result in carried for claim in claims):
        return lesson, []
    earlier = ancestors(claim.result for claim in claims)
    drawn = [claim.of for claim in claims]
    lesson = replace(
        lesson, weights=[*lesson.weights, *drawn], claims=claims, kept=set(filter(is_of_zeros_and_ones, drawn))
    )
    outputs = {path: node for path, node in episode.after.items() if node in lesson.live and node not in carried}
    late = earlier - ancestors(outputs.values()) - lesson.active
    upstreams = [{(): node} for node in dict.fromkeys(episode.after.values()) if not late.isdisjoint(node.sources)]
    return lesson, [loss for upstream in upstreams for loss in given_losses([upstream], earlier, outputs, lesson.tape)]


def _judge(episode: Episode, recorder: Recorder, reporter: Reporter, seed: int) -> Iterator[Finding]:
    lesson, names = Lesson.of(recorder, episode), names_in(episode.before)
    applied = [] if episode.by_autograd else applied_claims(lesson, episode.before, episode.after)
    lesson = replace(lesson, weights=[*lesson.weights, *(each.of for each in applied)], claims=applied)
    given: list[Loss] = []
    readings = read_cells(lesson, names, {claim.of: claim.name for claim in applied if lesson.uses[claim.of] < 2})
    if not applied and not episode.by_autograd:
        lesson, given = _unapplied(lesson, episode)
    outcome = check(lesson, seed, given) if lesson.claims else None
    # A call that is found for the backward pass may show more than a demo's own does.
    is_judged = outcome and (applied or (isinstance(outcome, Outcome) and outcome.right))
    gradients = reporter.gradients(outcome, lesson, readings, names) if outcome and is_judged else None
    if (mistake := wrong_update(lesson, episode, names)) and not (gradients and gradients.result.verdict == "fail"):
        gradients = reporter.wrong_update(*mistake)
    return reporter.findings(readings, lesson, gradients)


def watch(
    path: Path, loader: Loader, target: str, owed: Collection[Place], wanted: Collection[Place], settings: Settings
) -> Watch:
    """`owed` are the functions that do recurrent arithmetic, and `wanted` those of them that have no verdict yet."""
    heartbeat = loader.heartbeat
    heartbeat.begin("watching its first training step")
    recorder, trouble = _record(path, loader, wanted, settings.timeout * SHARE_OF_TIMEOUT)
    heartbeat.begin("judging its first training step")
    reporter = Reporter(target, owed, WATCHED)
    episodes = [episode for episode in recorder.episodes if episode.cells]
    return Watch([each for episode in episodes for each in _judge(episode, recorder, reporter, settings.seed)], trouble)
