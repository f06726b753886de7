"""Subjects that take a layer's options: functions in the full form, and modules with torch.nn.RNN's interface."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from rnnspec.cases import Case
from rnnspec.options import GATES, Options
from rnnspec.precisions import Array, Precision
from rnnspec.targets import containers
from rnnspec.targets.bindings import Binding, Bound, abilities_of, conventions_in, declarations, is_module, parameters
from rnnspec.targets.pulse import Pulse
from rnnspec.targets.subjects import OPTION_RULES, Abilities, Arguments, Subject
from rnnspec.variants import variant

FULL_FORM = ["x", "units"]
KEYWORDS = ("nonlinearity", "reset", "direction", "lengths", "batch_first", "clip", "activations")
UNIT = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "h0", "c0")


def outputs_of(cell: str) -> tuple[str, ...]:
    return ("y", "h_n", "c_n") if cell == "lstm" else ("y", "h_n")


def layout_of(name: str, options: Options) -> str:
    return f"{name}.swapaxes(0, 1)" if options.batch_first and name == "y" else name


def calls_of(case: Case) -> Iterator[dict[str, Array]]:
    """Each call's arrays, as its options have them travel."""
    options = case.options
    omitted = case.named(*["state", "memory"] * options.omit_state, *["bias"] * options.omit_biases)
    arrays = {name: array for name, array in case.arrays.items() if name not in omitted}
    if options.batch_first:
        arrays["x"] = arrays["x"].swapaxes(1, 2)
    return (dict(zip(arrays, values)) for values in zip(*arrays.values()))


def keywords_of(options: Options, base: Options) -> dict[str, Any]:
    def listed(value: Any) -> Any:
        return [listed(item) for item in value] if isinstance(value, tuple) else value

    return {name: listed(value) for name, value in options.differences(base).items() if name in KEYWORDS}


class FullLayer(Subject):
    """`layer(x, units, *, cell, ...) -> (y, h_n, c_n)`."""

    def __init__(self, symbol: str, code: Any, cell: str, container: str, pulse: Pulse, demanded: bool) -> None:
        declared = declarations(code)
        zeros = tuple(declared.get("zeros", {}).get(cell, ()))
        abilities = abilities_of(code, outputs=outputs_of(cell), options=OPTION_RULES, zeros=zeros)
        options = Options(cell=cell, **conventions_in(declared))
        description = f"{symbol}(x, units, cell={cell!r}, ...) -> y, h_n, c_n; the full form, {container}"
        super().__init__(variant("layer"), options, abilities, f"{symbol}[{cell}]", description, pulse)
        self.function, self.target, self.container, self.demanded = symbol, code, container, demanded

    def dtype(self, precision: Precision) -> str:
        follows = self.demanded or self.container == "tensors" or precision.name in self.abilities.dtypes
        return precision.name if follows else "float64"

    def converter(self, case: Case, precision: Precision) -> Callable[[Array], Any]:
        return containers.converter(self.container, self.dtype(precision), integers=False)

    def arguments(self, case: Case, saved: Mapping[str, Array], precision: Precision) -> Iterator[Arguments]:
        for arrays in calls_of(case):
            units = [
                [{name: arrays[name + suffix] for name in UNIT if name + suffix in arrays} for suffix in level]
                for level in case.options.suffixes
            ]
            yield {"x": arrays["x"], "units": units}

    def _keywords(self, case: Case) -> dict[str, Any]:
        return {"cell": case.options.cell, **keywords_of(case.options, self.options)}

    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any:
        return self.target(arguments["x"], arguments["units"], **self._keywords(case))

    def places(self, case: Case) -> dict[str, str]:
        return {f"result[{at}]": layout_of(name, case.options) for at, name in enumerate(self.abilities.outputs)}

    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        keywords = ", ".join(f"{name}={value!r}" for name, value in self._keywords(case).items())
        return [
            *(f"{name} = {code}" for name, code in arguments.items()),
            f"result = {self.function}(x, units, {keywords})",
        ]


class TorchLayer(Subject):
    """A class that is built and called as `torch.nn.RNN`, `GRU` and `LSTM` are. It is driven by the snippet's code."""

    def __init__(self, symbol: str, code: Any, cell: str, pulse: Pulse) -> None:
        abilities = Abilities(outputs_of(cell), OPTION_RULES, autograd=cell == "rnn", packages=("torch",))
        description = f"{symbol}(D, H, ...)(x, hx) -> y, h_n; torch.nn's layers, tensors"
        super().__init__(variant("layer"), Options(cell=cell), abilities, symbol, description, pulse)
        self.target = code
        sets = {f"{name}_l0": name for name in UNIT[:4]}
        built = dict(zip(self._size_names(), "DH"))
        binding = Binding("layer", "", {"x": "x", "hx": "h0[None]"}, {"result[0]": "y"}, built, sets, "__call__")
        self.plain = Bound(symbol, code, replace(binding, container="tensors"), pulse, demanded=True)
        self.built: tuple[str, Any] = ("", None)

    def _size_names(self) -> list[str]:
        return [each.name for each in parameters(self.target)][:2] or ["input_size", "hidden_size"]

    def converter(self, case: Case, precision: Precision) -> Callable[[Array], Any]:
        return self.plain.converter(case, precision)

    def arguments(self, case: Case, saved: Mapping[str, Array], precision: Precision) -> Iterator[Arguments]:
        if case.named("upstream"):
            yield from self.plain.arguments(case, saved, precision)
            return
        suffixes = [(level, suffix) for level, names in enumerate(case.options.suffixes) for suffix in names]
        for arrays in calls_of(case):
            weights = {
                f"{name}_l{level}{'_reverse' * suffix.endswith('_reverse')}": arrays[name + suffix]
                for level, suffix in suffixes
                for name in UNIT[:4]
                if name + suffix in arrays
            }
            states = {name: [arrays[name + suffix] for _, suffix in suffixes] for name in UNIT[4:] if name in arrays}
            yield {"x": arrays["x"], "weights": weights, **{name: np.array(each) for name, each in states.items()}}

    def _building(self, case: Case, precision: Precision) -> str:
        options = case.options
        lacking = {"direction": "reverse", "reset": "before"}.items() & options.differences(self.options).items()
        if lacking or options.clip or options.activations:
            raise NotImplementedError("torch.nn's layers have no such option")
        chosen = {
            "num_layers": options.layers > 1 and options.layers,
            "bidirectional": options.directions == 2,
            "batch_first": options.batch_first,
            "nonlinearity": options.nonlinearity != "tanh" and options.nonlinearity,
        }
        keywords = "".join(f", {name}={value!r}" for name, value in chosen.items() if value)
        keywords += ", bias=False" * options.omit_biases
        return f"({case.sizes['D']}, {case.sizes['H']}{keywords}).eval().to(torch.{precision.name})"

    def _calling(self, case: Case) -> list[str]:
        options = case.options
        state = "" if options.omit_state else ", (h0, c0)" if options.cell == "lstm" else ", h0"
        lines = ["for name, value in weights.items():", "    cell.get_parameter(name).data.copy_(value)"]
        if not options.lengths:
            return [*lines, f"result = cell(x{state})"]
        first, steps = options.batch_first, case.sizes["T"]
        return [
            *lines,
            f"x = torch.nn.utils.rnn.pack_padded_sequence(x, {list(options.lengths)}, {first}, enforce_sorted=False)",
            f"y, final = cell(x{state})",
            f"result = torch.nn.utils.rnn.pad_packed_sequence(y, {first}, total_length={steps})[0], final",
        ]

    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any:
        import torch

        if case.named("upstream"):
            return self.plain.call(arguments, case, precision)
        building = self._building(case, precision)
        if self.built[0] != building:
            self.built = building, eval("target" + building, {"target": self.target, "torch": torch})
        names = {**arguments, "cell": self.built[1], "torch": torch}
        with torch.no_grad():
            exec(_compiled("\n".join(self._calling(case))), names)
        return names["result"]

    def places(self, case: Case) -> Mapping[str, str]:
        if case.named("upstream"):
            return self.plain.places(case)
        finals = {"result[1][0]": "h_n", "result[1][1]": "c_n"} if self.options.cell == "lstm" else {"result[1]": "h_n"}
        return {"result[0]": layout_of("y", case.options), **finals}

    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        if case.named("upstream"):
            return self.plain.code(arguments, case, precision)
        built = f"cell = {self.symbol}{self._building(case, precision)}"
        return [*(f"{name} = {code}" for name, code in arguments.items()), built, *self._calling(case)]


@lru_cache(64)
def _compiled(lines: str) -> Any:
    return compile(lines, "<binding>", "exec")


def torch_cell(code: Any, pulse: Pulse) -> str | None:
    """The cell of a class that has torch.nn.RNN's interface."""
    if not is_module(code):
        return None
    try:
        rows, _ = pulse.enter(code, 2, 1).get_parameter("weight_ih_l0").shape
    except Exception:
        return None
    return next((cell for cell, gates in GATES.items() if len(gates) == rows), None)
