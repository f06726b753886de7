"""How a layer's options travel, and functions in the full form, which take them all."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling import containers
from rnnspec.calling.bindings import abilities_of, as_if_read, conventions_in, declarations, parameter_names
from rnnspec.calling.subjects import Arguments, Subject
from rnnspec.cases.abilities import OPTION_RULES
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.standard.case import Case
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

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
    chosen = {name: value for name, value in options.differences(base).items() if name in KEYWORDS}
    return as_if_read(chosen)


class FullLayer(Subject):
    """`layer(x, units, *, cell, ...) -> (y, h_n, c_n)`."""

    def __init__(self, symbol: str, code: Any, cell: str, container: str, heartbeat: Heartbeat, demanded: bool) -> None:
        declared = declarations(code)
        zeros = tuple(declared.get("zeros", {}).get(cell, ()))
        abilities = abilities_of(code, outputs=outputs_of(cell), options=OPTION_RULES, zeros=zeros)
        options = Options(cell=cell, **conventions_in(declared))
        description = f"{symbol}(x, units, cell={cell!r}, ...) -> y, h_n, c_n; the full form, {container}"
        super().__init__(variant("layer", cell), options, abilities, f"{symbol}[{cell}]", description, heartbeat)
        self.takes_reset = cell == "gru" and "reset" in parameter_names(code)[0]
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
        always = {"cell": case.options.cell} | ({"reset": case.options.reset} if self.takes_reset else {})
        return as_if_read(always) | keywords_of(case.options, self.options)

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
