"""Decides which functions do recurrent arithmetic, and so are owed a result."""

import ast
import re
from dataclasses import dataclass, field

from rnnspec.calling.conventions import GRADIENTS_WORD, forward_names
from rnnspec.loading.definitions import Definition
from rnnspec.recognition import flows
from rnnspec.recognition.flows import Flow
from rnnspec.recognition.reading import OWN, Does, Findings, reader_of

PRODUCTS_OF_A_CELL_S_GRADIENT = 3
"""The gradient of a cell's sum goes into four products, and that of a dense layer's into two."""
CELL_S_NAME = re.compile(r"(_|rnn|gru|lstm|cell|step|forward|layer|vanilla|simple|plain|my)+", re.I)
WHOLE_CELL = re.compile(r"(_|cell|step|pass|through|time|rnn|gru|lstm|compute|calculate|get|truncated)*", re.I)


def is_stub(function: Definition) -> bool:
    def does_nothing(statement: ast.stmt) -> bool:
        match statement:
            case ast.Pass() | ast.Raise() | ast.Expr(value=ast.Constant()):
                return True
            case ast.Return(value=None | ast.Constant(value=None)):
                return True
        return False

    return not function.is_class and all(map(does_nothing, function.body))


def _is_meant_as_a_cell(function: Definition, results: list[Flow]) -> bool:
    """A cell that has lost its state's term no longer looks like one, but it still takes an input and a state."""
    names = frozenset(function.parameters)
    if not flows.has_a_cell_s_names(Flow(names, names)) or is_stub(function):
        return False
    is_named = not function.owner and CELL_S_NAME.fullmatch(function.name) and len(names) > 2
    return bool(results and is_named) or any(each.is_gate and each.products for each in results)


@dataclass
class Recurrence:
    """Remembers what it has read."""

    read: dict[Definition, Findings] = field(default_factory=dict)

    def findings(self, function: Definition) -> Findings:
        if function not in self.read:
            self.read[function] = Findings()  # For a function that calls itself.
            reader = reader_of(function, self.findings)
            reader.block(function.body)
            found = self.read[function] = reader.found
            is_gradient = max(found.slopes.values(), default=0) >= PRODUCTS_OF_A_CELL_S_GRADIENT
            if is_gradient or any(map(flows.is_state, reader.leaving)):
                found.does.add(Does.STEP)
            if not found.does and _is_meant_as_a_cell(function, reader.leaving):
                found.does.add(Does.STEP)
            if not found.does and found.multiplies and self._has_recurrent_forward(function):
                found.does.add(Does.STEP)
            if not reader.leaving and (function.name.startswith("test") or not function.parameters):
                found.does.discard(Does.LOOP_AROUND_CELL)  # A demo or a test, which nothing else can use.
        return self.read[function]

    def _has_recurrent_forward(self, backward: Definition) -> bool:
        if not GRADIENTS_WORD.search(backward.name):
            return False
        if backward.parent and backward.parent.is_class:
            is_of_cell = WHOLE_CELL.fullmatch(GRADIENTS_WORD.sub("", backward.name))
            forwards = list(backward.parent.members.values()) if is_of_cell else []
        else:
            forwards = list(filter(None, map(backward.lookup, forward_names(backward.name))))
        return any(self.findings(each).does & OWN for each in forwards if each != backward and not each.is_class)

    def functions_in(self, definition: Definition) -> list[Definition]:
        """A function or a class's methods, inherited ones too, with the functions nested in them."""
        outermost = definition.members.values() if definition.is_class else [definition]
        return [each for function in outermost for each in function.descendants() if not each.is_class]

    def recurrent_in(self, definition: Definition) -> list[Definition]:
        return [each for each in self.functions_in(definition) if self.findings(each).does & OWN]

    def calls_a_cell(self, definition: Definition) -> bool:
        return any(self.findings(each).does for each in self.functions_in(definition))
