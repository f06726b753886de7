"""Marks a class: one job for each submission, and the results under the names that the teacher knows."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from rnnspec.judging.results import Result
from rnnspec.loading.archives import is_zip
from rnnspec.loading.errors import Unloadable
from rnnspec.loading.listing import CODE, start_of
from rnnspec.running import planning
from rnnspec.running.feedback_files import is_feedback
from rnnspec.running.gathering import Gathered, Submission, gather
from rnnspec.running.jobs import Job
from rnnspec.running.places import Place
from rnnspec.running.solutions import Solution
from rnnspec.running.staging import Stage, staging
from rnnspec.running.students import definitions_in
from rnnspec.running.supervisor import Supervisor
from rnnspec.standard.choices import UsageError

COURSE_FILE = re.compile(r"(?i:readme|licen[cs]e|requirements|index)(\.\w+)?|.*\.(csv|json|xml|toml|npy|npz|pt|pkl)")
"""In a class's folder, these are the course's notes and data, or our own reports."""
DATA_FILE = re.compile(rb"""['"](?:\./)?([\w-]+\.(?!py|ipynb|pdf)\w+|[\w-]+(?=/))""")
"""A file, or a folder, that code names in a string."""


class Holds(Enum):
    """What a target is."""

    A_CLASS = auto()
    ONE_SUBMISSION = auto()
    EITHER = auto()
    """It is one submission, unless it shows signs of a class."""


def _is_copy(path: Path, original: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and not path.samefile(original) and start_of(path) == start_of(original)
    return False


def _supplied(submission: Submission, solution: Solution) -> set[str]:
    """Those of the solution's names that its text defines."""
    return {name for file in submission.files for name in definitions_in(start_of(file))} & solution.names


def _is_a_class(gathered: Gathered, solution: Solution) -> bool:
    if any(each.is_named or is_zip(each.name) for each in gathered.submissions):
        return True
    suppliers = Counter(name for each in gathered.submissions for name in _supplied(each, solution))
    return any(count > 1 for count in suppliers.values())


def _is_the_teacher_s(submission: Submission, solution: Solution) -> bool:
    place = Place(str(submission.path), Path())
    return any(place.contains(Place(str(file), Path())) for file in solution.files) or is_feedback(submission.path)


def _jobs(typed: str, gathered: Gathered, solution: Solution) -> Iterator[tuple[Job, Submission]]:
    code = [*solution.files, *(file for each in gathered.submissions for file in each.files)]
    code = [file for file in code if file.name.lower().endswith(CODE)]
    imported = planning.imported_by(code)
    data = {name.decode() for file in code for name in DATA_FILE.findall(start_of(file))}
    beside_solution = [solution.folder, *(file.parent for file in solution.files)]
    for submission in gathered.submissions:
        path = submission.path
        if _is_the_teacher_s(submission, solution):
            continue
        is_copy = any(_is_copy(path, folder / path.name) for folder in beside_solution)
        is_course_s = is_copy or COURSE_FILE.fullmatch(path.name) or path.name in data
        may_be_no_work = bool(submission.name) and not submission.is_named
        job = Job(
            (Path(typed) / submission.name).as_posix(),
            "submission",
            planning.absolute(*submission.files),
            roots=tuple(dict.fromkeys(planning.absolute(*submission.roots, gathered.folder, *beside_solution))),
            like=tuple(solution.tasks),
            solution=planning.absolute(*solution.files),
            optional=may_be_no_work and bool(is_course_s or planning.supports(path, imported)),
            names_a_task=bool(_supplied(submission, solution)),
            losses=tuple(submission.losses),
            home=str(path) if submission.is_staged and os.path.isdir(path) else None,
        )
        yield job, submission


def _with_notes(results: list[Result], submission: Submission) -> list[Result]:
    """What concerns the whole submission is said once, with its first result."""
    if not results:
        return []
    first, *rest = results
    untold = [loss for loss in submission.losses if all(loss != result.message for result in results)]
    for note in reversed([*submission.notes, *untold]):
        first = first.flagged(note)
    return [first, *rest]


@dataclass(frozen=True)
class Marking:
    supervisor: Supervisor
    solution: Solution
    holds: Holds = Holds.A_CLASS
    workers: int | None = None
    tell: Callable[[str], None] = lambda notice: None
    """Hears what gets no row, and advice."""

    def results(self, targets: Sequence[str]) -> list[Result]:
        with staging(self.supervisor.folder, self.supervisor.scratch) as stage:
            return [stage.hidden_in(result) for target in targets for result in self._results_of(target, stage)]

    def _gathered(self, target: str, stage: Stage) -> Gathered:
        source = Path(os.path.abspath(self.supervisor.folder / target))
        if not os.path.exists(source):
            raise UsageError(f"There is no folder or zip {target!r}.")

        def gathered(single: bool) -> Gathered:
            try:
                return gather(source, stage, self.solution.names, self.supervisor.progress, single)
            except Unloadable as error:
                raise UsageError(f"{target}: {error}") from None

        if self.holds is Holds.ONE_SUBMISSION:
            return gathered(single=True)
        as_class = gathered(single=False)
        if _is_a_class(as_class, self.solution):
            return as_class
        if self.holds is Holds.EITHER:
            return gathered(single=True)
        if sum(bool(_supplied(each, self.solution)) for each in as_class.submissions) > 1:
            self.tell(f"No two files in {target} define the same function. If it is one student's work, add --single.")
        return as_class

    def _results_of(self, target: str, stage: Stage) -> list[Result]:
        planned = list(_jobs(target, self._gathered(target, stage), self.solution))
        outcomes = self.supervisor.all([job for job, _ in planned], self.workers)
        results, without_row = [], []
        for (job, submission), outcome in zip(planned, outcomes):
            results += _with_notes(outcome.results, submission)
            if not outcome.results:
                without_row.append(job.target)
        if without_row:
            self.tell(f"Taken for the course's files, and given no row: {', '.join(without_row)}.")
        return results or [Result(target, None, self.supervisor.settings.variant, "error", message=planning.NOTHING)]
