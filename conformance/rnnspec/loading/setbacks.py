"""Remembers the top-level statements that did not finish, and tells whether some code depends on one."""

import ast
import inspect
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from rnnspec.loading.definitions import definition_of, value_of
from rnnspec.loading.errors import Unloadable
from rnnspec.loading.statements import Statement, names_in

MUTATES = re.compile(
    r"append|extend|insert|add|update|pop\w*|remove|clear|sort|reverse|fill|(set|load|register)\w*|\w*[^_]_"
)
"""The methods that change their object. torch's end in an underscore."""
ANY_NAME = "*"
WHOLE = ""
MOST_ITEMS = 200
Namespace = Mapping[str, Any]
Change = tuple[Any, str]
"""An object and its attribute, a module's namespace and a name in it, or an object and WHOLE."""


@dataclass(frozen=True)
class Setback:
    error: Unloadable
    hurried: str | None = None
    """If it was only stopped for being slow: the statement, as the heartbeat names it."""


class Lost(ImportError):
    """Raised for a name that a module lacks because of a setback."""

    def __init__(self, setback: Setback) -> None:
        super().__init__(str(setback.error))
        self.setback = setback


def _holder(value: Any) -> Any:
    return vars(value) if isinstance(value, ModuleType) else value


def _object(node: ast.AST, names: Namespace) -> Any:
    """What an expression stands for; for an item of a container, the container."""
    while isinstance(node, ast.Subscript):
        node = node.value
    if isinstance(node, ast.Attribute):
        owner = _object(node.value, names)
        return inspect.getattr_static(owner, node.attr, owner)
    return names.get(node.id) if isinstance(node, ast.Name) else None


def _changes(nodes: Iterable[ast.AST], names: Namespace, depth: int = 4) -> Iterator[Change]:
    """The objects that these nodes store into, themselves or through the user's functions that they call."""
    for node in nodes:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                yield _holder(_object(node.value, names)), node.attr
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.AugAssign():
                yield _object(getattr(node, "target", node), names), WHOLE
            case ast.Call(func=ast.Name(id="setattr"), args=[owner, ast.Constant(value=str(name)), _]):
                yield _holder(_object(owner, names)), name
            case ast.Call():
                if isinstance(node.func, ast.Attribute) and MUTATES.fullmatch(node.func.attr):
                    yield _object(node.func.value, names), WHOLE
                yield from _changes_of_call(node, names, depth - 1) if depth else ()


def _changes_of_call(call: ast.Call, names: Namespace, depth: int) -> Iterator[Change]:
    called = definition_of(_object(call.func, names))
    if not called or called.is_class:
        return
    nodes, given = list(called.nodes()), [_object(each, names) for each in call.args]
    if called.owner and isinstance(call.func, ast.Attribute):
        given.insert(0, _object(call.func.value, names))
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own = dict.fromkeys([*called.parameters, *assigned - shared]) | dict(zip(called.parameters, given))
    own |= {each.arg: _object(each.value, names) for each in call.keywords if each.arg}
    yield from ((called.namespace, name) for name in shared & assigned)
    yield from _changes(nodes, ChainMap(own, dict(called.namespace)), depth)


def _is_data(value: Any) -> bool:
    return not isinstance(value, ModuleType | int | float | str | tuple | None)


def _parts(value: Any) -> Iterable[Any]:
    """The objects that code can reach from this one, apart from a function's globals."""
    if isinstance(value, dict):
        return islice(value.values(), MOST_ITEMS)
    if isinstance(value, list | tuple):
        return value[:MOST_ITEMS]
    if isinstance(value, FunctionType):
        return [*(value.__defaults__ or ()), *inspect.getclosurevars(value).nonlocals.values()]
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__] if definition_of(value) else ()
    return [type(value), *getattr(value, "__dict__", {}).values()] if definition_of(type(value)) else ()


@dataclass
class Setbacks:
    spoiled: dict[tuple[int, str], tuple[Any, Setback]] = field(default_factory=dict)
    """What a setback left unmade or half changed. The object is kept, so that its id stays its own."""

    def at(self, holder: Any, name: str) -> Setback | None:
        return self.spoiled.get((id(holder), name), (None, None))[1]

    def spoil(self, holder: Any, name: str, setback: Setback) -> None:
        self.spoiled[id(holder), name] = holder, setback

    def record(self, statement: Statement, namespace: Namespace, setback: Setback | None) -> None:
        """A statement has been run. Its work is spoiled if it had a setback, or used something spoiled."""
        if not setback and not self.spoiled:
            return
        if not (setback := setback or self._inherited(statement, namespace)):
            for name in statement.binds:
                self.spoiled.pop((id(namespace), name), None)
            return
        for name in [ANY_NAME] if statement.is_star_import else statement.binds:
            self.spoil(namespace, name, setback)
        for holder, name in _changes(statement.running, namespace):
            if _is_data(holder):
                self.spoil(holder, name, setback)

    def _inherited(self, statement: Statement, namespace: Namespace) -> Setback | None:
        if isinstance(statement.node, ast.ImportFrom):
            (alias,) = statement.node.names
            value = namespace.get(alias.asname or alias.name)
            sources = [each for (_, name), each in self.spoiled.items() if name == alias.name]
            return next((why for holder, why in sources if _binds(holder, alias.name, value)), None)
        read = [node.id for node in statement.running if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
        read += [name for name in statement.binds if isinstance(statement.node, ast.AugAssign)]
        called = [_object(node.func, namespace) for node in statement.running if isinstance(node, ast.Call)]
        functions = {each.__code__: each.__globals__ for each in called if isinstance(each, FunctionType)}
        return self._used(read, statement.code.co_names, namespace) or self.behind(functions)

    def behind(self, ran: Mapping[CodeType, Namespace], *objects: Any) -> Setback | None:
        """The setback that spoiled something which this code reads, or which these objects hold."""
        if not self.spoiled:
            return None
        attributes = {name for code in ran for name in code.co_names}
        found = (self._used(names_in(code, ("LOAD_GLOBAL",)), attributes, names) for code, names in ran.items())
        return next(filter(None, found), None) or self._held(objects, attributes)

    def _used(self, names: Iterable[str], attributes: Iterable[str], namespace: Namespace) -> Setback | None:
        # A name that was never bound raises when it is needed, and `cause_of` then finds why.
        bound = [name for name in names if name in namespace]
        stale = next(filter(None, (self.at(namespace, name) for name in bound)), None)
        return stale or self._held([namespace[name] for name in bound], attributes)

    def _held(self, objects: Iterable[Any], attributes: Iterable[str]) -> Setback | None:
        waiting, seen = list(objects), {}
        while waiting:
            if id(value := waiting.pop()) in seen:
                continue
            seen[id(value)] = value
            if isinstance(value, ModuleType):
                present = [name for name in attributes if name in vars(value)]
                names, parts = present, [value_of(name, vars(value)) for name in present]
            else:
                names, parts = [WHOLE, *attributes], list(_parts(value))
            if found := next(filter(None, (self.at(_holder(value), name) for name in names)), None):
                return found
            waiting += parts
        return None

    def cause_of(self, error: BaseException) -> Setback | None:
        """The setback that left unbound the name which this error is about."""
        if isinstance(error, Lost):
            return error.setback
        if not isinstance(error, NameError) or not (trace := error.__traceback__):
            return None
        while trace.tb_next:
            trace = trace.tb_next
        namespace = trace.tb_frame.f_globals
        return self.at(namespace, str(error.name)) or self.at(namespace, ANY_NAME)


def _binds(holder: Any, name: str, value: Any) -> bool:
    return isinstance(holder, dict) and name in holder and holder[name] is value
