"""Follows the values through a function, without running it, and notes the recurrent arithmetic that it meets."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import reduce

from rnnspec.loading.definitions import Definition
from rnnspec.recognition import flows
from rnnspec.recognition.flows import Flow, Loop, either
from rnnspec.recognition.operations import Operation, operation_of

DEEPEST_CALL = 3
MOST_CALLS = 40
"""How far, and how often, the reading of one function follows its calls."""
MAY_BE_A_CELL = re.compile(
    r"(?!.*(train|update|optim))(.*(cell|step|rnn|gru|lstm|model|net|forward|coder|layer).*|fn?)"
)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)


class Does(Enum):
    STEP = auto()
    """It makes a new state, or a step's gradients."""
    LOOP = auto()
    """It carries a state through arithmetic of its own."""
    LOOP_AROUND_CELL = auto()
    CALLS = auto()
    """It calls recurrent code."""


OWN = {Does.STEP, Does.LOOP, Does.LOOP_AROUND_CELL}
"""What makes code recurrent in its own right."""


@dataclass
class Findings:
    does: set[Does] = field(default_factory=set)
    called: set[Definition] = field(default_factory=set)
    slopes: Counter[frozenset[str]] = field(default_factory=Counter)
    """How many products each gradient goes into."""
    multiplies: bool = False
    calls_followed: int = 0


@dataclass
class Reader:
    definition: Definition
    recall: Callable[[Definition], Findings]
    """What another function does, when it is read on its own."""
    variables: dict[str, Flow] = field(default_factory=dict)
    found: Findings = field(default_factory=Findings)
    loops: list[Loop] = field(default_factory=list)
    depth: int = 0
    leaving: list[Flow] = field(default_factory=list)
    """What it returns, and what it stores where its caller can see it."""

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.store(target, _accumulated(value, target, node.value))
            case ast.AnnAssign(value=ast.expr() as value_node):
                self.store(node.target, self.value(value_node))
            case ast.AugAssign():
                total = ast.BinOp(node.target, node.op, node.value)
                self.store(node.target, _accumulated(self.value(total), node.target, total))
            case ast.Return(value=ast.expr() as value_node):
                self.leaving.append(self.value(value_node))
            case ast.Expr():
                self.value(node.value)
            case ast.For() | ast.AsyncFor():
                self.loop(node, node.target, node.iter, lambda: self.block(node.body))
            case ast.While():
                self.loop(node, None, None, lambda: self.block(node.body))
            case ast.If():
                self.branches(node.body, node.orelse)
            case ast.Match():
                self.branches(*(case.body for case in node.cases))
            case ast.With():
                self.block(node.body)
            case ast.Try():
                self.branches(node.body + node.orelse, *(handler.body for handler in node.handlers))
                self.block(node.finalbody)

    def branches(self, *blocks: list[ast.stmt]) -> None:
        before, outcomes = self.variables, []
        for statements in blocks:
            self.variables = dict(before)
            self.block(statements)
            outcomes.append(self.variables)
        names = {name for outcome in outcomes for name in outcome}
        self.variables = {name: either(*{each[name] for each in outcomes if name in each}) for name in names}

    def loop(self, node: ast.AST, target: ast.expr | None, items: ast.expr | None, body: Callable[[], None]) -> None:
        """One round is read. A variable is a state if its old value is fed back into it, together with a new input."""
        loop, changed = id(node), _changed_in(node)
        for name in changed:
            old = self.variables.get(name) or Flow().renamed(name)
            # With no variable of its own, a loop counts its rounds in one of these.
            counts = {loop} if target is None else set()
            self.variables[name] = replace(
                old, carries=old.carries | {(loop, name)}, varies_with=old.varies_with | counts
            )
        if target and items:
            self.store(target, self.item_of(items, loop))
        called_before = self.found.does & {Does.CALLS}
        self.found.does -= called_before
        self.loops.append(loop)
        body()
        self.loops.pop()
        kind = Does.LOOP_AROUND_CELL if Does.CALLS in self.found.does else Does.LOOP
        self.found.does |= called_before
        for name in changed:
            new = self.variables[name]
            if (loop, name) in new.feeds_back and loop in new.varies_with:
                self.found.does.add(kind)

    def item_of(self, items: ast.expr, loop: Loop) -> Flow:
        if isinstance(items, ast.Call) and ast.unparse(items.func) in ("zip", "enumerate"):
            counters = [ast.Constant(0)] if ast.unparse(items.func) == "enumerate" else []
            return _tuple([self.item_of(each, loop) for each in (*counters, *items.args)])
        flow = self.value(items)
        if isinstance(items, ast.BinOp) and isinstance(items.op, ast.Add):
            flow = flows.joined(self.value(items.left), self.value(items.right))
        if isinstance(items, ast.Call) and "range" in ast.unparse(items):
            flow = Flow()
        return replace(flow, is_item=True, varies_with=flow.varies_with | {loop}, parts=())

    def store(self, target: ast.expr, flow: Flow) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for at, each in enumerate(target.elts):
                if len(flow.parts) == len(target.elts):
                    self.store(each, flow.parts[at])
                else:
                    self.store(each, flow.renamed(ast.unparse(each)) if flow.is_plain else replace(flow, parts=()))
            return
        name = _variable(target)
        if isinstance(target, ast.Subscript) and name in self.variables:
            flow = either(self.variables[name], flow)
        if flow.is_plain and isinstance(target, ast.Name):
            flow = replace(flow, direct=flow.direct | {name})
        self.variables[name] = flow
        if not isinstance(target, ast.Name) and name.partition(".")[0] in self.definition.parameters:
            self.leaving.append(flow)
            if isinstance(target, ast.Attribute) and flow.activated and name in flow.direct and flow.products:
                self.found.does.add(Does.STEP)

    def value(self, node: ast.AST) -> Flow:
        match node:
            case ast.Name():
                return self.variables.get(node.id) or self.outer(node.id)
            case ast.Attribute():
                return self.attribute(node)
            case ast.Subscript():
                return self.subscript(node)
            case ast.BinOp():
                return self.binary(node)
            case ast.Call():
                return self.call(node)
            case ast.Tuple() | ast.List():
                return _tuple([self.value(each) for each in node.elts])
            case ast.NamedExpr():
                self.store(node.target, flow := self.value(node.value))
                return flow
            case ast.Yield(value=ast.expr() as yielded) | ast.YieldFrom(value=ast.expr() as yielded):
                self.leaving.append(self.value(yielded))
            case ast.Lambda():
                return Flow(code=Definition(node, self.definition.file, self.definition.namespace, self.definition))
            case ast.IfExp():
                return either(self.value(node.body), self.value(node.orelse))
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self.comprehension(node, node.generators)
            case ast.UnaryOp() | ast.Starred() | ast.BoolOp() | ast.Dict() | ast.Slice():
                return either(Flow(), *map(self.value, ast.iter_child_nodes(node)))
        return Flow()

    def outer(self, name: str) -> Flow:
        return replace(Flow().renamed(name), code=self.definition.lookup(name))

    def comprehension(self, node: ast.AST, generators: list[ast.comprehension]) -> Flow:
        if not generators:
            return self.value(getattr(node, "elt", None) or getattr(node, "value", node))
        made: list[Flow] = []
        first, *rest = generators
        self.loop(node, first.target, first.iter, lambda: made.append(self.comprehension(node, rest)))
        return replace(made[0], parts=())

    def attribute(self, node: ast.Attribute) -> Flow:
        name = ast.unparse(node)
        if name in self.variables:
            return self.variables[name]
        owner = self.value(node.value)
        if operation_of(node.attr) is Operation.FRESH:
            return Flow()
        if node.attr in ("T", "mT", "data") or not owner.is_plain:
            return replace(owner, parts=(), code=None)
        if isinstance(owner.code, Definition) and owner.code.is_class:
            return replace(owner.renamed(name), code=_member(owner.code, node.attr))
        return replace(owner.renamed(name), code=self.definition.resolve(name))

    def subscript(self, node: ast.Subscript) -> Flow:
        if ast.unparse(node.value).endswith(("r_", "c_")) and isinstance(node.slice, ast.Tuple):
            return flows.joined(*map(self.value, node.slice.elts))
        whole, index = self.value(node.value), self.value(node.slice)
        if isinstance(node.slice, ast.Constant) and node.slice.value in range(len(whole.parts)):
            return whole.parts[int(str(node.slice.value))]
        if whole.is_plain and whole.sources and not whole.joined:
            whole = replace(whole.renamed(ast.unparse(node)), code=whole.code)
        is_item = bool(index.varies_with) and not any(isinstance(each, ast.Slice) for each in ast.walk(node.slice))
        return replace(whole, is_item=is_item, varies_with=whole.varies_with | index.varies_with, parts=())

    def binary(self, node: ast.BinOp) -> Flow:
        left, right = self.value(node.left), self.value(node.right)
        if isinstance(node.op, ast.MatMult):
            return self.product(left, right)
        if isinstance(node.op, ast.Mult):
            return flows.scaled(left, right)
        if isinstance(node.op, ast.Sub) and isinstance(node.left, ast.Constant) and node.left.value == 1:
            return replace(right, has_slope=True)
        return flows.added(left, right) if isinstance(node.op, ast.Add | ast.Sub) else flows.combined(left, right)

    def product(self, left: Flow, right: Flow) -> Flow:
        self.found.multiplies = True
        self.found.slopes.update({each.sources for each in (left, right) if each.has_slope})
        return flows.product(left, right)

    def call(self, node: ast.Call) -> Flow:
        callee, name = self.value(node.func), str(getattr(node.func, "attr", None) or getattr(node.func, "id", ""))
        given = [self.value(each) for each in node.args]
        named = {each.arg or "": self.value(each.value) for each in node.keywords}
        if isinstance(code := callee.code, Definition) and code.is_class:
            if (
                not isinstance(node.func, ast.Name)
                or node.func.id in self.variables
                or not self.definition.lookup(name)
            ):
                code = code.members.get("__call__") or code.members.get("forward") or code.members.get("call")
            else:
                return replace(Flow().renamed(f"{name}()"), code=code)
        if isinstance(code, Definition):
            return self.call_user_s(code, callee, given, named)
        operation = code if isinstance(code, Operation) else operation_of(name)
        if (
            name[:1].isupper()
            and operation
            and not isinstance(code, Operation)
            and "self." not in ast.unparse(node.func)
        ):
            return replace(Flow().renamed(f"{name}()"), code=operation)  # A layer is being made.
        if isinstance(node.func, ast.Attribute) and not self.is_namespace(node.func.value):
            given.insert(0, self.value(node.func.value))
        return self.call_library(node, operation, callee, given or [Flow()], either(Flow(), *given, *named.values()))

    def is_namespace(self, node: ast.expr) -> bool:
        """Whether `node.f(x)` is a function of x alone, as with `np` and `self`, and not a method of an array."""
        root = ast.unparse(node).partition(".")[0]
        if root == "self" or (root.isidentifier() and root not in self.variables):
            value = self.definition.namespace.get(root)
            return ast.unparse(node) == "self" or (root != "self" and not hasattr(value, "shape"))
        return False

    def call_library(
        self, node: ast.Call, operation: Operation | None, callee: Flow, given: list[Flow], everything: Flow
    ) -> Flow:
        arrays, text = [each for each in given if each.sources], ast.unparse(node.func)
        match operation:
            case Operation.PRODUCT if len(arrays) > 1:
                return reduce(flows.added, arrays[:-2], self.product(*arrays[-2:]))
            case Operation.LINEAR:
                weights = arrays[1] if arrays[1:] else callee.renamed(f"{text}()")
                return self.product(given[0], weights)
            case Operation.JOIN:
                return flows.joined(*given[0].parts or given)
            case Operation.ADD | Operation.SCALE:
                return reduce(flows.added if operation is Operation.ADD else flows.scaled, given)
            case Operation.SLOPE:
                return replace(everything, has_slope=True)
            case Operation.BOUNDED | Operation.RECTIFIER:
                return flows.activated(everything, bounded=operation is Operation.BOUNDED)
            case Operation.SUMMARY:
                is_dot_product = given[0].products and isinstance(next(iter(node.args), None), COMPREHENSIONS)
                return everything if is_dot_product else flows.summarised(everything)
            case Operation.FRESH:
                return Flow().renamed(f"{text}({node.lineno}, {node.col_offset})")
            case Operation.STORE if isinstance(node.func, ast.Attribute) and not self.is_namespace(node.func.value):
                self.store(ast.Subscript(node.func.value, ast.Constant(0)), everything)
                return Flow()
            case Operation.STORE:
                return flows.joined(*given)  # np.append
            case Operation.SCAN if any(self.is_recurrent(each.code) for each in given):
                self.found.does.add(Does.LOOP_AROUND_CELL)
            case Operation.CELL | Operation.LAYER:
                return self.call_recurrent(text, callee, everything, is_step=operation is Operation.CELL)
        if len(node.args) > 1 and MAY_BE_A_CELL.fullmatch(text.lower()):
            states = {each for each in flows.fed_back(everything, callee) if flows.is_named_as_state(each[1])}
            if states:
                self.found.does.add(Does.CALLS)
            return replace(everything, feeds_back=everything.feeds_back | states, code=None)
        is_chosen = not isinstance(node.func, ast.Name | ast.Attribute) or text in self.variables
        return flows.activated(everything, bounded=True) if is_chosen else replace(everything, code=None)

    def is_recurrent(self, code: object) -> bool:
        return isinstance(code, Definition) and bool(self.recall(code).does)

    def call_recurrent(self, text: str, callee: Flow, given: Flow, is_step: bool) -> Flow:
        """A step that gets a new input each round makes a recurrent loop, even one that forgets to carry the state."""
        self.found.does.add(Does.CALLS)
        if is_step and given.varies_with.intersection(self.loops) - callee.varies_with:
            self.found.does.add(Does.LOOP_AROUND_CELL)
        return replace(given.renamed(f"{text}()"), feeds_back=given.feeds_back | _states(flows.fed_back(given, callee)))

    def call_user_s(self, called: Definition, callee: Flow, given: list[Flow], named: dict[str, Flow]) -> Flow:
        everything, does = either(Flow(), *given, *named.values()), self.recall(called).does
        self.found.called |= {called, *self.recall(called).called}
        self.found.multiplies |= self.recall(called).multiplies
        follows = self.depth < DEEPEST_CALL and self.found.calls_followed < MOST_CALLS
        result = self.inlined(called, given, named) if follows else replace(everything, code=None)
        if not does:
            return result
        is_step = not does & {Does.LOOP, Does.LOOP_AROUND_CELL} and Does.STEP in does
        outcome = self.call_recurrent(called.name, callee, everything, is_step)
        if Does.STEP in does and not result.activated and (result.mixed or result.fused) and not result.parts:
            # It gives the sum before the activation, which its caller may finish.
            return replace(outcome, mixed=True, products=result.products)
        return replace(outcome, activated=result.activated)

    def inlined(self, called: Definition, given: list[Flow], named: dict[str, Flow]) -> Flow:
        inner = reader_of(called, self.recall)
        inner.depth, inner.found.calls_followed = self.depth + 1, self.found.calls_followed + 1
        if called.parent == self.definition:
            inner.variables = self.variables | inner.variables
        names = [name for name in called.parameters if name not in ("self", "cls")]
        inner.variables |= dict(zip(names, given)) | named
        inner.block(called.body)
        self.found.calls_followed = inner.found.calls_followed
        result = either(*inner.leaving or [Flow()])
        operation = operation_of(called.name)
        if operation in (Operation.BOUNDED, Operation.RECTIFIER):
            return flows.activated(either(Flow(), *given), bounded=operation is Operation.BOUNDED)
        return flows.summarised(result) if operation is Operation.SUMMARY else result


def reader_of(definition: Definition, recall: Callable[[Definition], Findings]) -> Reader:
    variables = {name: Flow().renamed(name) for name in definition.parameters}
    if definition.owner:
        variables["self"] = replace(Flow().renamed("self"), code=definition.owner)
    return Reader(definition, recall, variables)


def _tuple(parts: list[Flow]) -> Flow:
    return replace(either(Flow(), *parts), parts=tuple(parts))


def _states(variables: frozenset[tuple[Loop, str]]) -> frozenset[tuple[Loop, str]]:
    """A training loop also carries its weights around recurrent code."""
    return frozenset(each for each in variables if flows.is_named_as_state(each[1]))


def _variable(target: ast.expr) -> str:
    while isinstance(target, ast.Subscript | ast.Starred):
        target = target.value
    return ast.unparse(target)


def _changed_in(loop: ast.AST) -> set[str]:
    nodes = list(ast.walk(loop))
    stored = [each for each in nodes if isinstance(getattr(each, "ctx", None), ast.Store)]
    grown = [each.value for each in nodes if isinstance(each, ast.Attribute) and each.attr == "append"]
    return {_variable(each) for each in (*stored, *grown) if isinstance(each, ast.expr)} - {
        ast.unparse(each) for each in stored if isinstance(each, ast.Tuple | ast.List)
    }


def _accumulated(flow: Flow, target: ast.expr, value: ast.expr) -> Flow:
    """`W = W - step` updates weights, and makes no state of them."""
    name = _variable(target)
    match value:
        case ast.BinOp(op=ast.Add() | ast.Sub()) if ast.unparse(value.left) == ast.unparse(target):
            if not flows.is_named_as_state(name):
                return replace(flow, feeds_back=frozenset(each for each in flow.feeds_back if each[1] != name))
    return flow


def _member(kind: Definition, name: str) -> Definition | Operation | None:
    """A method, or what the class's methods put in an attribute."""
    if name in kind.members:
        return kind.members[name]
    for value in kind.assigned.get(name, ()):
        for made in (each for each in ast.walk(value) if isinstance(each, ast.Name | ast.Attribute)):
            text = ast.unparse(made)
            own, operation = kind.resolve(text), operation_of(text.rpartition(".")[2])
            if own or (operation and operation is not Operation.FRESH):
                return own or operation
    return None
