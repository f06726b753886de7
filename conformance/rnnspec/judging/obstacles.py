"""Why a rule was not run."""

from enum import Enum


class Obstacle(Enum):
    """Each value is the note that a report gives."""

    # Another failure is in the way.
    BLOCKED = "the formula fails already"
    ENDED = "the check ended early"
    NO_NEAR_MISS = "it cannot be judged against a near miss"

    # The rule does not apply.
    OTHER_CELL = "it is for another kind of cell"
    CELL_WITHOUT_OPTION = "it is a cell without this option"
    NOT_A_MODULE = "it is not a plain torch module"
    NO_LISTS = "it does not take lists"
    FEW_OPTIONS = "fewer than two options pass"

    # The subject cannot be asked.
    NO_OPTION = "its binding has no such option"
    OTHER_SIZES = "they have sizes or arrays that it does not take"
    FIXED_ROWS = "it takes a fixed number of rows"
    ONE_ROW = "it takes one row at a time"
    FIXED_STEPS = "its number of steps is fixed"
    ZERO_STATE = "its state always starts at zero"
    HIDDEN_STATES = "it does not return every state"
    NO_FINAL_STATE = "it does not return its final state"
    EXTERNAL = "it cannot be seen from outside a process"
    NO_EVIDENCE = "no case that it can take is able to tell right from wrong"
