"""What the supervising process and its child tell each other."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from rnnspec.judging.results import Result

JOB, OUTCOME, HEARTBEAT = "job.json", "outcome.json", "heartbeat"
"""Files in the job's own temporary folder."""


@dataclass(frozen=True)
class Task:
    """A function, class or method of a solution, with all that it fixes for a submission's."""

    name: str
    parameters: list[str]
    variant: str | None = None
    binding: list[Any] | None = None
    declared: dict[str, Any] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    """The rules of the options that it offers."""
    columns: list[str] = field(default_factory=list)
    """Its results' names: a layer has one for each cell."""
    places: list[list[Any]] = field(default_factory=list)
    """Its file and line."""
    unmarked: str | None = None
    """Why it cannot be judged, if it cannot."""
    watched: str | None = None
    """If no binding fits it: where it was watched, `program` or `calls`."""
    cell: str | None = None
    title: str | None = None
    """What watching found it to be."""


@dataclass(frozen=True)
class Job:
    target: str
    kind: str
    """`file`, `module`, `command` or `submission`."""
    where: tuple[str, ...] = ()
    """Paths, or the module's name."""
    symbol: str | None = None
    roots: tuple[str, ...] = ()
    """Further folders in which to look for what the code imports."""
    folder: str | None = None
    """The folder that is being checked, if this file is one of several."""
    ignored: tuple[str, ...] = ()
    """Patterns for the symbols to leave out."""
    like: tuple[Task, ...] = ()
    solution: tuple[str, ...] = ()
    """The solution's files, which a submission must not read."""
    losses: tuple[str, ...] = ()
    """Why some of a submission's code may be absent."""
    home: str | None = None
    """The folder that its snippets are run from, if not the user's working folder."""
    optional: bool = False
    """It may be a test or a helper file: if it holds no cell, it gets no result."""
    names_a_task: bool = False
    """Its text defines one of the solution's names, so it is a submission even if it cannot be read."""
    dry: bool = False
    network: bool = False
    """The target has declared that it needs the network."""
    patient: tuple[str, ...] = ()
    """The slow top-level statements that a cell has turned out to need."""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return replace(cls(**data), like=tuple(Task(**task) for task in data["like"]))


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    tasks: list[Task] = field(default_factory=list)
    """What the target would ask of a submission, as a solution."""
    again: Job | None = None
    """The job must start afresh, as this."""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        results, tasks = map(Result.from_dict, data["results"]), (Task(**task) for task in data["tasks"])
        return cls(list(results), list(tasks), data["again"] and Job.from_dict(data["again"]))
