"""Reads one call: of a library's function, of the user's own, or of something that is known only when it runs."""

from __future__ import annotations

import ast
import inspect
import re
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING

from rnnspec.loading.definitions import Definition
from rnnspec.recognition import flows
from rnnspec.recognition.findings import LOOPS, Does, Findings
from rnnspec.recognition.flows import Flow, either
from rnnspec.recognition.operations import Operation, operation_of

if TYPE_CHECKING:
    from rnnspec.recognition.reading import Reader

MAY_BE_A_CELL = re.compile(r".*(cell|step|rnn|gru|lstm|model|net|forward|coder|layer).*|fn?")
IS_NO_CELL = re.compile(r"train|update|sched|\b(opt|env)|optim")
NAMED_AS_A_STEP = re.compile("cell|step")
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
ACTIVATIONS = (Operation.BOUNDED, Operation.RECTIFIER)


@dataclass(frozen=True)
class Call:
    node: ast.Call
    callee: Flow
    given: list[Flow]
    named: dict[str, Flow]

    @property
    def text(self) -> str:
        """What is called, such as `np.tanh`."""
        return ast.unparse(self.node.func)

    @property
    def name(self) -> str:
        """The last word of that, such as `tanh`."""
        match self.node.func:
            case ast.Name(id=name) | ast.Attribute(attr=name):
                return name
        return ""

    @property
    def arguments(self) -> list[Flow]:
        return [*self.given, *self.named.values()]

    @property
    def everything(self) -> Flow:
        return either(Flow(), *self.arguments)


def result_of(node: ast.Call, reader: Reader) -> Flow:
    callee = reader.value(node.func)
    given = [reader.value(each) for each in node.args]
    named = {each.arg or "": reader.value(each.value) for each in node.keywords}
    call, code = Call(node, callee, given, named), callee.code

    if isinstance(code, Definition) and code.is_class:
        if call.text not in reader.variables and reader.definition.resolve(call.text):
            return flows.named(f"{call.name}()", code)  # An instance is being made.
        code = code.members.get("__call__") or code.members.get("forward") or code.members.get("call")
    if isinstance(code, Definition):
        return _of_user_s(code, call, reader)

    if isinstance(code, Operation):
        return _of_library(code, call, reader)
    operation = operation_of(call.name)
    if operation and call.name[:1].isupper() and not call.text.startswith(f"{reader.receiver}."):
        return flows.named(f"{call.name}()", operation)  # A layer is being made.
    result = _of_library(operation, call, reader)
    for keyword in node.keywords:
        if keyword.arg == "out":
            reader.store_into(keyword.value, result)
    return result


def _array_of_method(call: Call, reader: Reader) -> ast.expr | None:
    """The `a` of `a.f(x)`. None where f is a function of x alone, as in `np.f(x)` and `self.f(x)`."""
    if not isinstance(call.node.func, ast.Attribute):
        return None
    owner = call.node.func.value
    text = ast.unparse(owner)
    root = text.partition(".")[0]
    if root == reader.receiver:
        return None if text == root else owner
    is_global = root.isidentifier() and root not in reader.variables
    # A lazy module would import its package if it were asked for an attribute.
    is_module = is_global and inspect.getattr_static(reader.definition.namespace.get(root), "shape", None) is None
    return None if is_module else owner


def _of_library(operation: Operation | None, call: Call, reader: Reader) -> Flow:
    if array := _array_of_method(call, reader):
        call = replace(call, given=[reader.value(array), *call.given])
    given, everything = call.given or [Flow()], call.everything
    arrays = [each for each in given if each.sources]
    match operation:
        case Operation.PRODUCT if len(arrays) > 1:
            *addends, left, right = arrays
            return reduce(flows.added, addends, reader.product(left, right))
        case Operation.LINEAR:
            weights = arrays[1] if len(arrays) > 1 else call.callee.renamed(f"{call.text}()")
            return reader.product(given[0], weights)
        case Operation.JOIN:
            return flows.joined(*given[0].parts or given)
        case Operation.ADD:
            return reduce(flows.added, given)
        case Operation.SCALE:
            return reduce(flows.scaled, given)
        case Operation.SLOPE:
            return replace(everything, has_slope=True)
        case Operation.BOUNDED | Operation.RECTIFIER:
            return flows.activated(everything, bounded=operation is Operation.BOUNDED)
        case Operation.SOFTMAX:
            return flows.normalised(everything)
        case Operation.SUMMARY:
            is_over_items = isinstance(next(iter(call.node.args), None), COMPREHENSIONS)
            is_dot_product = is_over_items and given[0].products
            return everything if is_dot_product else flows.summarised(everything)
        case Operation.FRESH:
            return flows.named(f"{call.text}({call.node.lineno}, {call.node.col_offset})")
        case Operation.STORE if array:
            reader.store_into(array, everything)
            return Flow()
        case Operation.STORE:
            return flows.joined(*given)  # np.append
        case Operation.MAP if any(each.is_step for each in _functions_given(call, reader)):
            reader.found.does.add(Does.LOOP_AROUND_CELL)
        case Operation.SCAN if any(each.does for each in _functions_given(call, reader)):
            reader.found.does.add(Does.LOOP_AROUND_CELL)
        case Operation.PARTIAL if isinstance(given[0].code, Definition) and not _functions_given(call, reader)[1:]:
            return replace(everything, code=given[0].code)
        case Operation.CELL | Operation.LAYER:
            return _of_recurrent(call, reader, is_step=operation is Operation.CELL)
    return _of_unknown(call, reader)


def _of_unknown(call: Call, reader: Reader) -> Flow:
    """Only the names say whether it is a cell. Another function that is chosen at run time may be an activation."""
    everything = replace(call.everything, code=None)
    text = call.text.lower()
    if len(call.node.args) > 1 and MAY_BE_A_CELL.fullmatch(text) and not IS_NO_CELL.search(text):
        states = flows.states_among(flows.fed_back(everything, call.callee))
        if not states:
            return everything
        reader.note_call(is_step=bool(NAMED_AS_A_STEP.search(text)))
        return replace(everything, feeds_back=everything.feeds_back | states, from_recurrent_call=True)
    is_chosen = not call.name or call.text in reader.variables
    return flows.activated(everything, bounded=True) if is_chosen else everything


def _functions_given(call: Call, reader: Reader) -> list[Findings]:
    """What each of the user's functions among the arguments does."""
    return [reader.recall(each.code) for each in call.arguments if isinstance(each.code, Definition)]


def _of_recurrent(call: Call, reader: Reader, is_step: bool) -> Flow:
    """A step that gets a new input each round makes a recurrent loop, even one that forgets to carry the state."""
    reader.note_call(is_step)
    given = call.everything
    loops_with_new_input = given.varies_with.intersection(reader.loops) - call.callee.varies_with
    if is_step and loops_with_new_input:
        reader.found.does.add(Does.LOOP_AROUND_CELL)
    states = flows.states_among(flows.fed_back(given, call.callee))
    result = given.renamed(f"{call.text}()")
    return replace(result, feeds_back=given.feeds_back | states, from_recurrent_call=True, from_step=is_step)


def _of_user_s(called: Definition, call: Call, reader: Reader) -> Flow:
    found, its = reader.found, reader.recall(called)
    found.called |= {called, *its.called}
    found.multiplies |= its.multiplies
    result = _followed(called, call, reader)
    if not its.does:
        return result
    if its.does & LOOPS and any(each.does for each in _functions_given(call, reader)):
        found.does.add(Does.LOOP_AROUND_CELL)  # It is a scan of the user's own.
    outcome = _of_recurrent(call, reader, its.is_step)
    is_sum = (result.mixed or result.fused) and not result.activated and not result.parts
    if Does.STEP in its.does and is_sum:
        # It gives the sum before the activation, which its caller may finish.
        return replace(outcome, mixed=True, products=result.products)
    # It may be a helper that gives one gate.
    return replace(outcome, activated=result.activated, is_gate=result.is_gate)


def _followed(called: Definition, call: Call, reader: Reader) -> Flow:
    """What the function returns for these arguments. A name such as `sigmoid` says more than its arithmetic."""
    operation = operation_of(called.name)
    if operation in ACTIVATIONS:
        return flows.activated(either(Flow(), *call.given), bounded=operation is Operation.BOUNDED)
    result = reader.follow(called, call.given, call.named) or replace(call.everything, code=None)
    if operation is Operation.SOFTMAX:
        return flows.normalised(result)
    return flows.summarised(result) if operation is Operation.SUMMARY else result
