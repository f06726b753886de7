"""A function or class, called through a binding."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling import autograd, containers
from rnnspec.calling.bindings import (
    Binding,
    abilities_of,
    as_if_read,
    conventions_in,
    declarations,
    invoke,
    is_module,
    keyword_only,
    method_of,
    parameters,
)
from rnnspec.calling.subjects import VOCABULARY, Arguments, Subject, compiled, evaluate
from rnnspec.cases.abilities import CONVENTIONS
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.standard.case import SIZES, Case
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

MOST_HELD = 50


class PythonSubject(Subject):
    """A function or class, called through a binding."""

    def __init__(
        self,
        symbol: str,
        code: Any,
        binding: Binding,
        heartbeat: Heartbeat,
        demanded: bool,
        forward: PythonSubject | None = None,
    ) -> None:
        """With `demanded`, the user asked for a dtype. `forward` makes the private cache that a backward pass takes."""
        spec = variant(binding.variant, binding.cell)
        options = Options(**{**binding.options, **conventions_in(declarations(code))})
        self.target, self.binding, self.forward, self.demanded = code, binding, forward, demanded
        self.method = binding.method or ""
        own = {name: layout for name, layout in binding.layouts.items() if name not in binding.from_forward}
        self.layouts: dict[str, str] = (forward.layouts if forward else {}) | own
        used = binding.used | (forward.binding.used if forward else set())
        given = [name for layout in binding.gives.values() if layout for name in compiled(layout).co_names]
        hidden = spec.named("bias") if used & set(spec.named("saved")) else []
        reset = next((each.default for each in parameters(code) if each.name == "reset"), None)
        if offers_reset := options.cell == "gru" and reset in CONVENTIONS["reset"]:
            options = replace(options, reset=str(reset))
        abilities = abilities_of(
            code,
            outputs=tuple(name for name in spec.named("output") if name in given),
            options=("reset",) if offers_reset else (),
            parts=("readout",) if "weight_out" in used else (),
            zeros=tuple(
                operand.name
                for operand in spec.inputs(options, ["readout"] if "weight_out" in used else [])
                if operand.name not in {*used, *hidden}
            ),
            fixed={"N": 1} if binding.single else {},
            lists=binding.container == "lists",
            packages=("torch",) if is_module(code) else (),
            autograd=is_module(code)
            and bool(binding.sets)
            and options.cell == "rnn"
            and spec.named("output")[0] in given,
        )
        super().__init__(spec, options, abilities, symbol, binding.describe(symbol), heartbeat, self._own_names())
        self.by_keyword = keyword_only(method_of(code, binding.method))
        states = set(spec.named("state", "memory"))
        self.stored = [f"cell.{path}" for path, layout in binding.sets.items() if states & {*compiled(layout).co_names}]
        """Attributes in which the object keeps its state. They are read back, and follow what it returns."""
        self.instance: tuple[Any, Any] = (None, None)

    def _own_names(self) -> dict[str, str]:
        names: dict[str, list[str]] = {}
        for own, layout in self.layouts.items():
            for key, item in entries(own.removeprefix("cell."), layout):
                for name in compiled(item).co_names:
                    names.setdefault(name, []).append(key)
        owners = [own[0] for name, own in names.items() if name in self.binding.used and name not in VOCABULARY]
        return {name: own[0] for name, own in names.items() if len(own) == 1 and owners.count(own[0]) <= 1}

    def dtype(self, precision: Precision) -> str:
        follows = self.demanded or self.binding.container == "tensors" or precision.name in self.abilities.dtypes
        return self.binding.dtype or (precision.name if follows else "float64")

    def converter(self, case: Case, precision: Precision) -> Callable[[Array], Any]:
        return containers.converter(self.binding.container, self.dtype(precision), case.options.integers)

    def arguments(self, case: Case, saved: Mapping[str, Array], precision: Precision) -> Iterator[Arguments]:
        arrays = {**case.arrays, **saved}
        layouts = dict(self.layouts)
        if upstream := self._upstream(case):
            layouts["upstream"] = upstream[1]
        everything = compiled("{" + ", ".join(f"{name!r}: {layout}" for name, layout in layouts.items()) + "}")
        # Code may insist on a readout that this variant does not judge, or a size that it does not have.
        unjudged = {"weight_out": np.zeros((SIZES["O"], case.sizes["H"])), "bias_out": np.zeros(SIZES["O"])}
        names = {**VOCABULARY, **unjudged, **SIZES, **case.sizes}
        for values in zip(*arrays.values()):
            names.update(zip(arrays, values))
            yield eval(everything, names)

    def _upstream(self, case: Case) -> tuple[str, str] | None:
        """For autograd: the place of the output that the upstream gradient belongs to, and that gradient's layout."""
        for name in case.named("upstream") if self.binding.method else ():
            output = name.removeprefix("grad_")
            for place, layout in self.binding.gives.items():
                if layout and self.output_of(layout) == output:
                    return place, autograd.renamed(layout, output, name)
        return None

    def _keywords(self, case: Case) -> dict[str, str]:
        return as_if_read({"reset": case.options.reset}) if "reset" in self.abilities.options else {}

    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any:
        if self.forward:
            made = self.forward.call(arguments, case, precision)
            given = {
                name: evaluate(layout, {"from_forward": [None] if made is None else made})
                for name, layout in self.binding.from_forward.items()
            }
            gradients = self._invoke(self.target, arguments | given, case)
            return gradients and (gradients, made)
        if not self.binding.method:
            return self._invoke(self.target, arguments, case)
        cell = self._instance(arguments, case, precision)
        held = {path: _assign(cell, path, arguments[f"cell.{path}"]) for path in self.binding.sets}
        method = getattr(cell, self.binding.method)
        if upstream := self._upstream(case):
            passed = {**arguments, **{f"cell.{path}": value for path, value in held.items()}}
            return autograd.gradients(lambda: self._invoke(method, arguments, case), upstream[0], self, passed, case)
        result = self._invoke(method, arguments, case)
        return (result, *(eval(compiled(path), {"cell": cell}) for path in self.stored)) if self.stored else result

    def _invoke(self, function: Any, arguments: Arguments, case: Case) -> Any:
        return invoke(
            function, {name: arguments[name] for name in self.binding.takes}, self.by_keyword, **self._keywords(case)
        )

    def _instance(self, arguments: Arguments, case: Case, precision: Precision) -> Any:
        key = (dict(case.sizes), precision.name)
        built = dict(zip(self.binding.built, (arguments[name] for name in self.binding.layouts)))
        # An object that is not told its state may keep it, so each call gets a new one.
        keeps_state = any(name in self.abilities.zeros for name in self.variant.named("state"))
        if self.instance[0] != key or keeps_state or not all(isinstance(value, int) for value in built.values()):
            self.instance = key, self.target(**built)
            if is_module(self.target):
                self.instance[1].eval().to(self.converter(case, precision)(np.zeros(1)).dtype)
        return self.instance[1]

    def places(self, case: Case) -> dict[str, str]:
        places = {place: layout for place, layout in self.binding.gives.items() if layout}
        if self.forward:
            places = {place.replace("result", "result[0]"): layout for place, layout in places.items()}
            if "y" in self.forward.abilities.outputs:
                place, layout = next(iter(self.forward.places(case).items()))
                places[place.replace("result", "result[1]")] = layout
        if self._upstream(case):
            return {f"result[{name!r}]": name for name in autograd.wanted(self)}
        return places

    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        def call(function: str, binding: Binding) -> str:
            passed = [f"{name}={name}" if name in self.by_keyword else name for name in binding.takes]
            keywords = [f"{name}={value!r}" for name, value in self._keywords(case).items()]
            return f"{function}({', '.join([*passed, *keywords])})"

        lines = [f"{name} = {code}" for name, code in arguments.items() if not name.startswith("cell.")]
        if self.forward:
            lines.append(f"from_forward = {call(self.forward.symbol, self.forward.binding)}")
            lines += [f"{name} = {layout}" for name, layout in self.binding.from_forward.items()]
            return [*lines, f"result = {call(self.symbol, self.binding)}, from_forward"]
        if not self.binding.method:
            return [*lines, f"result = {call(self.symbol, self.binding)}"]
        built = ", ".join(f"{name}={own}" for name, own in zip(self.binding.built, self.binding.layouts))
        ready = f".eval().to(torch.{self.dtype(precision)})" if is_module(self.target) else ""
        lines.append(f"cell = {self.symbol}({built}){ready}")
        for path in self.binding.sets:
            lines.append(f"cell.{path}{'.data' if ready else ''} = {arguments[f'cell.{path}']}")
        last = f"result = {call(f'cell.{self.binding.method}', self.binding)}"
        last += "".join(f", {path}" for path in self.stored)
        upstream = self._upstream(case)
        return lines + (autograd.code(last, upstream[0], self) if upstream else [last])


def entries(name: str, layout: str) -> list[tuple[str, str]]:
    """The arrays that a parameter holds, by name: its keys if it is a dict."""
    if "{" not in layout:
        return [(name, layout)]
    table = ast.parse(layout.removeprefix("Fields"), mode="eval").body
    assert isinstance(table, ast.Dict)
    return [(ast.literal_eval(key), ast.unparse(value)) for key, value in zip(table.keys, table.values) if key]


def _assign(cell: Any, path: str, value: Any) -> Any:
    """Put `value` in an attribute, and return what the attribute then holds."""
    held = eval(compiled(f"cell.{path}"), {"cell": cell})
    if containers.is_tensor(held) and containers.is_tensor(value):
        held.data = value
        return held
    exec(_assignment(path), {"cell": cell, "value": value})
    if isinstance(held, np.ndarray):
        _repoint(getattr(cell, "__dict__", {}), held, value)
    return value


def _repoint(attributes: dict[str, Any], old: Array, new: Any) -> None:
    """An object may hold its arrays a second time, in a list for its optimiser, say."""
    for name, each in attributes.items():
        if type(each) in (list, tuple) and len(each) < MOST_HELD and any(item is old for item in each):
            attributes[name] = type(each)(new if item is old else item for item in each)
        elif type(each) is dict and len(each) < MOST_HELD:
            each.update({key: new for key, item in each.items() if item is old})


@cache
def _assignment(path: str) -> Any:
    return compile(f"cell.{path} = value", "<binding>", "exec")
