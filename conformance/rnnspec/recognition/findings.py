"""What the reading of one function finds."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto

from rnnspec.loading.definitions import Definition
from rnnspec.recognition.flows import Product


class Does(Enum):
    STEP = auto()
    """It makes a new state, or a step's gradients."""
    LOOP = auto()
    """It carries a state through arithmetic of its own."""
    LOOP_AROUND_CELL = auto()
    LOOP_AROUND_MODEL = auto()
    """It carries a state around a whole layer, or around something unknown, as a training loop does."""
    CALLS = auto()
    """It calls recurrent code."""


LOOPS = {Does.LOOP, Does.LOOP_AROUND_CELL}
OWN = {Does.STEP, *LOOPS}
"""What makes code recurrent in its own right."""
Gradient = tuple[frozenset[str], frozenset[Product]]
"""A gradient is told from others by its sources and its products."""


@dataclass
class Findings:
    does: set[Does] = field(default_factory=set)
    called: set[Definition] = field(default_factory=set)
    slopes: Counter[Gradient] = field(default_factory=Counter)
    """How many products each gradient goes into."""
    multiplies: bool = False
    passes_a_step_on: bool = False
    """It returns the state that a cell gave it."""

    @property
    def is_step(self) -> bool:
        """Whether a call of it advances a state by one step."""
        return not self.does & LOOPS and (Does.STEP in self.does or self.passes_a_step_on)
