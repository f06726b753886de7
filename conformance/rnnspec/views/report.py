"""The results of a check, together."""

from dataclasses import asdict, dataclass, field
from typing import Any

from rnnspec.judging.results import Result


@dataclass(frozen=True, repr=False)
class Report:
    """The results of a check. It is true if the check passed."""

    results: tuple[Result, ...]
    settings: dict[str, Any]
    versions: dict[str, str]
    worth: dict[str, float] = field(default_factory=dict)
    """With a solution: the points that each of its functions is worth."""

    @property
    def exit_status(self) -> int:
        """As the command line's: 0 if all is well, 1 for a failure, 2 for an error."""
        failing = ("fail", "unfinished")
        if any(result.stale or (result.verdict in failing and not result.excused) for result in self.results):
            return 1
        return 2 if not self.results or any(result.verdict == "error" for result in self.results) else 0

    @property
    def ok(self) -> bool:
        """Whether the exit status is 0."""
        return self.exit_status == 0

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """What `--json` writes."""
        return {"schema": 1, **asdict(self)}

    def text(self, verbose: bool = False) -> str:
        """The report as the command line prints it.

        Args:
            verbose: As `--verbose`: add the binding, each broken rule's counterexample and a snippet.
        """
        from rnnspec.views.text import render

        return render(self, verbose=verbose)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from rnnspec.views.html import render

        return render(self)
