"""What a case asks for besides its arrays."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Options:
    cell: str = "rnn"
    nonlinearity: str = "tanh"
    reset: str = "after"
    direction: str = "forward"
    layers: int = 1
    lengths: tuple[int, ...] | None = None
    batch_first: bool = False
    clip: float | None = None
    activations: tuple[tuple[str, ...], ...] | None = None
    omit_state: bool = False
    omit_biases: bool = False
    integers: bool = False
    """Whole numbers are passed as Python integers."""

    # Conventions: a subject states them, and no rule varies them.
    update: str = "keeps-old"
    padding: str = "zero"
    state: str = "linear"
    """Of `concat-cell`. With `tanh` it is a plain cell, whose prediction is still made from the old state."""
    clip_cell: bool | None = None
    """None if the subject does not say. It is then tried as False, and failing that as True."""

    @property
    def directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    @property
    def suffixes(self) -> list[list[str]]:
        """What is appended to the names of each unit's arrays, by layer and direction."""
        levels = [f"_l{level}" if level else "" for level in range(self.layers)]
        return [[level + way for way in ("", "_reverse")[: self.directions]] for level in levels]

    def differences(self, base: "Options") -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value != getattr(base, name)}
