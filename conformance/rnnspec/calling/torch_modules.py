"""Classes with the interfaces of torch.nn's recurrent cells and layers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rnnspec.calling.calls import Build, Call, CallMethod, Passing, Step, Store, Variables
from rnnspec.calling.cells import gates_of, initial_states, layer_outputs, unit_parameters
from rnnspec.calling.conventions import TORCH_CELLS
from rnnspec.calling.declarations import declaration_of
from rnnspec.calling.layers import layout_of, passed_arrays
from rnnspec.calling.layouts import Constant, Layout, Named, Size, Stacked, TupleOf
from rnnspec.calling.places import CELL, RESULT, Place
from rnnspec.calling.python_code import PythonCode
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.signatures import is_module, parameters
from rnnspec.cases.abilities import OPTION_RULES, Abilities
from rnnspec.loading.errors import Unloadable, is_deliberate
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.standard.case import Case
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

USUAL = {"num_layers": 1, "bidirectional": False, "batch_first": False, "nonlinearity": "tanh", "bias": True}


class TorchCell(PythonSubject):
    """A class that is built and called as `torch.nn.RNNCell`, `GRUCell` and `LSTMCell` are, with their options."""

    def __init__(self, plain: PythonSubject) -> None:
        super().__init__(plain.symbol, plain.target, plain.binding, plain.heartbeat, plain.demanded)
        self.abilities = replace(self.abilities, options=("relu", "omitted-state", "omitted-biases"))

    def describe_call(self, case: Case) -> Call:
        options, passed = case.options, passed_arrays(case)
        built = dict(self.binding.built)
        if options.nonlinearity != self.options.nonlinearity:
            built["nonlinearity"] = Constant(options.nonlinearity)
        if options.omit_biases:
            built["bias"] = Constant(False)
        sets = {place: layout for place, layout in self.binding.sets.items() if layout.arrays[0] in passed}
        takes = {name: layout for name, layout in self.binding.takes.items() if layout.arrays[0] in passed}
        return self._call_through(replace(self.binding, built=built, sets=sets, takes=takes), case)


class CopyParameter(Store):
    """A layer's parameters may be views of one buffer, so they stay where they are."""

    def run(self, variables: Variables) -> None:
        parameter = variables.cell.get_parameter(self.place.path)
        parameter.data.copy_(variables.arguments[self.argument])
        variables.arguments[self.argument] = parameter

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return [f"{self.place}.data.copy_({literals[self.argument]})"]


@dataclass(frozen=True)
class Pack(Step):
    lengths: tuple[int, ...]
    batch_first: bool

    def run(self, variables: Variables) -> None:
        from torch.nn.utils.rnn import pack_padded_sequence

        x = variables.arguments["x"]
        variables.arguments["x"] = pack_padded_sequence(x, list(self.lengths), self.batch_first, enforce_sorted=False)

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        passed = f"x, {list(self.lengths)}, {self.batch_first}, enforce_sorted=False"
        return [f"x = torch.nn.utils.rnn.pack_padded_sequence({passed})"]


@dataclass(frozen=True)
class Unpack(Step):
    steps: int
    batch_first: bool

    def run(self, variables: Variables) -> None:
        from torch.nn.utils.rnn import pad_packed_sequence

        y, final = variables.result
        variables.result = pad_packed_sequence(y, self.batch_first, total_length=self.steps)[0], final

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        passed = f"y, {self.batch_first}, total_length={self.steps}"
        return ["y, final = result", f"result = torch.nn.utils.rnn.pad_packed_sequence({passed})[0], final"]


class TorchLayer(PythonCode):
    """A class that is built and called as `torch.nn.RNN`, `GRU` and `LSTM` are."""

    def __init__(self, symbol: str, code: Any, cell: str, heartbeat: Heartbeat) -> None:
        self.target, self.container, self.demanded = code, "tensors", True
        self.declared = declaration_of(code)
        self.defaults, overrides = _defaults(code, cell, heartbeat)
        options = Options(cell=cell, batch_first=self.defaults["batch_first"] and "batch_first" not in overrides)
        abilities = Abilities(layer_outputs(cell), OPTION_RULES, packages=("torch",))
        description = f"{symbol}(D, H, ...)(x, hx) -> y, h_n; torch.nn's layers, tensors"
        super().__init__(variant("layer", cell), options, abilities, symbol, description, heartbeat)

    def refuses(self, error: BaseException | None, rule: str = "") -> bool:
        """An option with a keyword can be refused by lacking it, so an accident under one is a fault."""
        ignored = "has no attribute `weight_" in str(error)
        return error is not None and not ignored and (rule in ("lengths", "omitted-state") or is_deliberate(error))

    def describe_call(self, case: Case) -> Call:
        options = case.options
        weights = _weights(case)
        inputs = {"x": layout_of("x", options)}
        if not options.omit_state:
            inputs["hx"] = _initial_states(options)
        sizes = {"input_size": Size("D"), "hidden_size": Size("H")}

        steps = [self._building(tuple(sizes), options)]
        steps += [CopyParameter(str(place), place, in_module=True) for place in weights]
        calling = CallMethod("__call__", Passing(tuple(inputs)))
        if options.lengths:
            steps += [Pack(options.lengths, options.batch_first), calling, Unpack(case.sizes["T"], options.batch_first)]
        else:
            steps.append(calling)
        arguments = {**sizes, **inputs, **{str(place): layout for place, layout in weights.items()}}
        return Call(arguments, tuple(steps), self._outputs(options), records_graph=False)

    def _building(self, sizes: tuple[str, ...], options: Options) -> Step:
        if options.direction == "reverse" or options.reset == "before" or options.clip or options.activations:
            return NoSuchOption()
        chosen = {
            "num_layers": options.layers,
            "bidirectional": options.directions == 2,
            "batch_first": options.batch_first,
            "nonlinearity": options.nonlinearity,
            "bias": not options.omit_biases,
        }
        keywords = {name: value for name, value in chosen.items() if value != self.defaults[name]}
        return Build(self.symbol, self.target, Passing(sizes, options=keywords), reusable=True)

    def _outputs(self, options: Options) -> dict[Place, Layout]:
        y, *finals = self.abilities.outputs
        outputs = {RESULT.at(0): layout_of(y, options)}
        if len(finals) == 1:
            return outputs | {RESULT.at(1): Named(finals[0])}
        return outputs | {RESULT.at(1).at(at): Named(name) for at, name in enumerate(finals)}


class NoSuchOption(Step):
    MESSAGE = "torch.nn's layers have no such option"

    def run(self, variables: Variables) -> None:
        raise NotImplementedError(self.MESSAGE)

    def lines(self, literals: Mapping[str, str], dtype: str) -> list[str]:
        return [f"raise NotImplementedError({self.MESSAGE!r})"]


def _weights(case: Case) -> dict[Place, Layout]:
    """By torch's names, which number the first layer too."""
    passed = passed_arrays(case)
    weights: dict[Place, Layout] = {}
    for level, suffixes in enumerate(case.options.suffixes):
        for suffix, direction in zip(suffixes, ("", "_reverse")):
            for name in unit_parameters(case.options.cell):
                if name + suffix in passed:
                    weights[CELL.attribute(f"{name}_l{level}{direction}")] = Named(name + suffix)
    return weights


def _initial_states(options: Options) -> Layout:
    suffixes = [suffix for level in options.suffixes for suffix in level]
    states = [Stacked(tuple(Named(name + suffix) for suffix in suffixes)) for name in initial_states(options.cell)]
    return states[0] if len(states) == 1 else TupleOf(tuple(states))


def _is_batch_first(layer: Any, cell: str, heartbeat: Heartbeat) -> bool:
    """Whether it takes 2 rows of 3 steps, and not the other way round."""
    import torch

    def takes(*shape: int) -> bool:
        states = tuple(torch.zeros(1, 2, 1) for _ in initial_states(cell))
        with suppress(Exception):
            heartbeat.enter(layer, torch.zeros(*shape, 2), states if len(states) > 1 else states[0])
            return True
        return False

    return takes(2, 3) and not takes(3, 2)


def _defaults(code: Any, cell: str, heartbeat: Heartbeat) -> tuple[dict[str, Any], list[str]]:
    """A class's own default for each option, and the keywords that bring it back to torch's."""
    layer, stated = heartbeat.enter(code, 2, 1), {each.name: each.default for each in parameters(code)}
    found = {name: stated.get(name, getattr(layer, name, usual)) for name, usual in USUAL.items()}
    defaults = {name: value if type(value) is type(USUAL[name]) else USUAL[name] for name, value in found.items()}
    if "batch_first" not in stated and not hasattr(layer, "batch_first"):
        defaults["batch_first"] = _is_batch_first(layer, cell, heartbeat)
    unusual = [name for name in USUAL if defaults[name] != USUAL[name]]
    for overrides in (unusual, [name for name in unusual if name != "batch_first"]):
        with suppress(Exception):
            heartbeat.enter(partial(code, 2, 1, **{name: USUAL[name] for name in overrides}))
            return defaults, overrides
    fixed = ", ".join(f"{name}={defaults[name]!r}" for name in overrides)
    raise Unloadable(f"It fixes {fixed}. A class like torch.nn's layers must also run as one plain forward layer.")


def torch_cell(code: Any, heartbeat: Heartbeat) -> str | None:
    """The cell of a class that has torch.nn.RNN's interface."""
    if not is_module(code):
        return None
    try:
        rows, _ = heartbeat.enter(code, 2, 1).get_parameter("weight_ih_l0").shape
    except Exception:
        return None
    return next((cell for cell in TORCH_CELLS if len(gates_of(cell)) == rows), None)
