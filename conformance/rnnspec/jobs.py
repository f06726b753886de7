"""What the supervising process and its child tell each other."""

from dataclasses import dataclass, field
from typing import Any

JOB, OUTCOME, PULSE, LOG = "job.json", "outcome.json", "pulse", "log"
"""Files in the job's own temporary folder."""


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
    like: list[dict[str, Any]] = field(default_factory=list)
    """A solution's symbols, for a submission."""
    solution: str = ""
    """The solution's file, which a submission must not import."""
    dry: bool = False
    network: bool = False
    """The target has declared that it needs the network."""
    optional: bool = False
    """It may be a course's helper file: if it holds no cell, it gets no result."""
