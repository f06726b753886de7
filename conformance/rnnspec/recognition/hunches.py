"""Tells which code is worth watching in a file where reading finds nothing recurrent."""

import ast
import re
from pathlib import Path

from rnnspec.calling.conventions import GRADIENTS_WORD
from rnnspec.loading.definitions import Place
from rnnspec.recognition.recurrence import Recurrence
from rnnspec.recognition.symbols import Symbol

NAMES_A_CELL = re.compile("rnn|gru|lstm|recurr|elman", re.I)
NAMES_AN_ACTIVATION = re.compile("tanh|sigm|relu|activat", re.I)


def may_be_a_cell(symbol: Symbol) -> bool:
    """It has a cell's kind of arithmetic, products and an activation, and it or its file is named after a cell."""
    if not symbol.definition or symbol.imported or symbol.calls_a_cell:
        return False
    text, recurrence = ast.unparse(symbol.definition.node), Recurrence()
    is_named = NAMES_A_CELL.search(text) or NAMES_A_CELL.search(Path(symbol.definition.file).name)
    multiplies = any(recurrence.findings(each).multiplies for each in recurrence.functions_in(symbol.definition))
    return bool(is_named and multiplies and NAMES_AN_ACTIVATION.search(text))


def backward_passes(symbol: Symbol) -> set[Place]:
    """Its functions that are named as one, and multiply."""
    recurrence = Recurrence()
    functions = recurrence.functions_in(symbol.definition) if symbol.definition and not symbol.imported else []
    named = [each for each in functions if GRADIENTS_WORD.search(each.name)]
    return {each.place for each in named if recurrence.findings(each).multiplies}
