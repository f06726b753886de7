"""Decides which functions do recurrent arithmetic, and so are owed a result."""

import ast
import re
from dataclasses import dataclass, field

from rnnspec.calling.conventions import GRADIENTS_WORD, forward_names
from rnnspec.loading.definitions import Definition
from rnnspec.recognition import flows
from rnnspec.recognition.findings import OWN, Does, Findings
from rnnspec.recognition.flows import Flow
from rnnspec.recognition.reading import Reader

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
    names = function.parameters
    if not flows.include_input_and_state(names) or is_stub(function):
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
            self.read[function] = self._findings(function)
        return self.read[function]

    def _findings(self, function: Definition) -> Findings:
        reader = Reader(function, self.findings)
        reader.block(function.body)
        found, results = reader.found, reader.leaving
        found.passes_a_step_on = any(each.from_step for each in results)

        if self._is_a_step(function, found, results):
            found.does.add(Does.STEP)
        if function in found.called and found.is_step:
            found.does.add(Does.LOOP_AROUND_CELL)  # It loops by calling itself.
        if Does.LOOP_AROUND_MODEL in found.does and any(each.from_recurrent_call for each in results):
            found.does.add(Does.LOOP_AROUND_CELL)  # It gives states or readouts, and not just a loss.

        # Nothing else can use a test or a demo. A test's own arithmetic is what it expects of a cell.
        if not results and function.name.startswith("test"):
            found.does -= OWN
        if not results and not function.parameters:
            found.does.discard(Does.LOOP_AROUND_CELL)
        return found

    def _is_a_step(self, function: Definition, found: Findings, results: list[Flow]) -> bool:
        is_gradient = max(found.slopes.values(), default=0) >= PRODUCTS_OF_A_CELL_S_GRADIENT
        if is_gradient or any(map(flows.is_state, results)):
            return True
        if found.does:
            return False
        return _is_meant_as_a_cell(function, results) or (found.multiplies and self._has_recurrent_forward(function))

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
