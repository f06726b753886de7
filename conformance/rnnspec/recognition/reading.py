"""Follows the values through a function, without running it, and notes the recurrent arithmetic that it meets."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from rnnspec.loading.definitions import Definition
from rnnspec.recognition import calls, flows
from rnnspec.recognition.findings import Does, Findings
from rnnspec.recognition.flows import Flow, Loop, either
from rnnspec.recognition.operations import Operation, operation_of

DEEPEST_CALL = 3
MOST_CALLS = 40
"""How far, and how often, the reading of one function follows its calls."""


@dataclass
class Reader:
    definition: Definition
    recall: Callable[[Definition], Findings]
    """What another function does, when it is read on its own."""
    depth: int = 0
    calls_followed: int = 0
    variables: dict[str, Flow] = field(default_factory=dict)
    found: Findings = field(default_factory=Findings)
    loops: dict[Loop, Does] = field(default_factory=dict)
    """The loops that it is in, each with what it would be if it carried a state."""
    leaving: list[Flow] = field(default_factory=list)
    """What it returns, and what it stores where its caller can see it."""
    shared: set[str] = field(default_factory=set)
    """The names that it declares global or nonlocal."""

    def __post_init__(self) -> None:
        self.variables = {name: flows.named(name) for name in self.definition.parameters}
        if self.receiver:
            self.variables[self.receiver] = flows.named(self.receiver, self.definition.owner)

    @cached_property
    def receiver(self) -> str | None:
        """What a method calls its instance: `self`, as a rule."""
        method = method_around(self.definition)
        decorators = map(ast.unparse, getattr(method.node, "decorator_list", ()))
        if not method.owner or "staticmethod" in decorators:
            return None
        return next(iter(method.parameters), None)

    def follow(self, called: Definition, given: list[Flow], named: dict[str, Flow]) -> Flow | None:
        """What a function returns for these arguments. None if calls have been followed far enough."""
        if self.depth >= DEEPEST_CALL or self.calls_followed >= MOST_CALLS:
            return None
        inner = Reader(called, self.recall, self.depth + 1, self.calls_followed + 1)
        if called.parent == self.definition:
            inner.variables = self.variables | inner.variables
        names = [name for name in called.parameters if name != inner.receiver]
        inner.variables |= dict(zip(names, given)) | named
        inner.block(called.body)
        self.calls_followed = inner.calls_followed
        return either(*inner.leaving or [Flow()])

    def note_call(self, is_step: bool) -> None:
        """Of recurrent code."""
        self.found.does.add(Does.CALLS)
        for loop, kind in self.loops.items():
            if kind is not Does.LOOP_AROUND_CELL:
                self.loops[loop] = Does.LOOP_AROUND_CELL if is_step else Does.LOOP_AROUND_MODEL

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
            case ast.Global() | ast.Nonlocal():
                self.shared.update(node.names)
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
        """Reads one round. A variable is a state if it is fed back into itself, with a new input or by a cell."""
        loop = id(target or node)  # One comprehension may hold several loops.
        changed = _changed_in(node)
        for name in changed:
            old = self.variables.get(name) or flows.named(name)
            # With no variable of its own, a loop counts its rounds in one of these.
            counts = {loop} if target is None else set()
            self.variables[name] = replace(
                old, carries=old.carries | {(loop, name)}, varies_with=old.varies_with | counts
            )
        if target and items:
            self.store(target, self.item_of(items, loop))
        self.loops[loop] = Does.LOOP
        body()
        kind = self.loops.pop(loop)
        for name in changed:
            new = self.variables[name]
            is_a_cell_s = flows.is_state(new) or new.from_step  # A loop that samples has no input from outside.
            if (loop, name) in new.feeds_back and (loop in new.varies_with or is_a_cell_s):
                self.found.does.add(kind)

    def item_of(self, items: ast.expr, loop: Loop) -> Flow:
        if isinstance(items, ast.Call) and ast.unparse(items.func) in ("zip", "enumerate"):
            counters = [ast.Constant(0)] if ast.unparse(items.func) == "enumerate" else []
            return flows.as_tuple([self.item_of(each, loop) for each in (*counters, *items.args)])
        flow = self.value(items)
        if isinstance(items, ast.BinOp) and isinstance(items.op, ast.Add):
            flow = flows.joined(self.value(items.left), self.value(items.right))
        if isinstance(items, ast.Call) and "range" in ast.unparse(items):
            flow = Flow()
        return replace(flow, is_item=True, varies_with=flow.varies_with | {loop}, parts=())

    def store(self, target: ast.expr, flow: Flow) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            self.unpack(target.elts, flow)
            return
        name = _variable(target)
        if isinstance(target, ast.Subscript) and name in self.variables:
            if flow.is_plain and any(each.startswith(f"{name}[") for each in flow.sources):
                # An array with one element nudged, as for a numerical gradient, is no new input.
                flow = replace(flow, varies_with=frozenset())
            flow = either(self.variables[name], flow)
        if flow.is_plain and isinstance(target, ast.Name):
            flow = replace(flow, direct=flow.direct | {name})
        self.variables[name] = flow
        is_in_an_argument = not isinstance(target, ast.Name) and name.partition(".")[0] in self.definition.parameters
        if is_in_an_argument or name in self.shared:
            self.leaving.append(flow)
            is_made_from_itself = flow.activated and flow.products and name in flow.direct
            if isinstance(target, ast.Attribute) and is_made_from_itself:
                self.found.does.add(Does.STEP)

    def store_into(self, container: ast.expr, flow: Flow) -> None:
        self.store(ast.Subscript(container, ast.Constant(0)), flow)

    def unpack(self, targets: list[ast.expr], flow: Flow) -> None:
        for at, target in enumerate(targets):
            if len(flow.parts) == len(targets):
                part = flow.parts[at]
            elif flow.is_plain:
                part = flow.renamed(ast.unparse(target))
            else:
                part = replace(flow, parts=())
            self.store(target, part)

    def value(self, node: ast.AST) -> Flow:
        match node:
            case ast.Name():
                return self.variables.get(node.id) or flows.named(node.id, self.definition.lookup(node.id))
            case ast.Attribute():
                return self.attribute(node)
            case ast.Subscript():
                return self.subscript(node)
            case ast.BinOp():
                return self.binary(node)
            case ast.Call():
                return calls.result_of(node, self)
            case ast.Tuple() | ast.List():
                return flows.as_tuple([self.value(each) for each in node.elts])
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
        if ast.unparse(node.value).startswith("super(") and self.definition.owner:
            bases = self.definition.owner.lineage[1:]
            owner = flows.named("super()", next(iter(bases), None))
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
        match node:
            case ast.BinOp(op=ast.MatMult()):
                return self.product(left, right)
            case ast.BinOp(op=ast.Mult()):
                return flows.scaled(left, right)
            case ast.BinOp(op=ast.Add()):
                return flows.added(left, right)
            case ast.BinOp(op=ast.Sub(), left=ast.Constant(value=1)):
                return replace(right, has_slope=True)
            case ast.BinOp(op=ast.Sub()):
                return flows.subtracted(left, right)
        return flows.combined(left, right)

    def product(self, left: Flow, right: Flow) -> Flow:
        self.found.multiplies = True
        self.found.slopes.update({(each.sources, each.products) for each in (left, right) if each.has_slope})
        return flows.product(left, right)


def method_around(function: Definition) -> Definition:
    """The method, or the top-level function, that a function is or is nested in."""
    while function.parent and function.parent.parent and not function.parent.is_class:
        function = function.parent
    return function


def _variable(target: ast.expr) -> str:
    while isinstance(target, ast.Subscript | ast.Starred):
        target = target.value
    return ast.unparse(target)


def _changed_in(loop: ast.AST) -> set[str]:
    nodes = list(ast.walk(loop))
    stored = [each for each in nodes if isinstance(getattr(each, "ctx", None), ast.Store)]
    grown = [each.value for each in nodes if isinstance(each, ast.Attribute) and each.attr == "append"]
    single = [each for each in stored if not isinstance(each, ast.Tuple | ast.List)]
    return {_variable(each) for each in (*single, *grown) if isinstance(each, ast.expr)}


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
