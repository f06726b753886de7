"""How a layer's options travel, and functions in the full form, which take them all."""

from collections.abc import Iterator
from typing import Any

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.calls import Call, Passing, as_if_read, call_function
from rnnspec.calling.cells import has_option, initial_states, layer_outputs, unit_parameters
from rnnspec.calling.declarations import declaration_of
from rnnspec.calling.layouts import Layout, ListOf, Named, Swapped, dict_of
from rnnspec.calling.places import RESULT
from rnnspec.calling.python_code import PythonCode
from rnnspec.calling.signatures import parameter_names
from rnnspec.cases.abilities import OPTION_RULES, Abilities
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.standard.case import Case
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

FULL_FORM = ["x", "units"]
FULL_RESULT = ("y", "h_n", "c_n")
"""What the full form returns for the standard's own cells."""
KEYWORDS = ("nonlinearity", "reset", "direction", "lengths", "batch_first", "clip", "activations")


def layout_of(name: str, options: Options) -> Layout:
    """Of an input or an output, as the options have it travel."""
    return Swapped(Named(name)) if options.batch_first and name in ("x", "y") else Named(name)


def passed_arrays(case: Case) -> list[str]:
    omitted = []
    if case.options.omit_state:
        omitted += case.named("state", "memory")
    if case.options.omit_biases:
        omitted += case.named("bias")
    return [name for name in case.arrays if name not in omitted]


def calls_of(case: Case) -> Iterator[dict[str, Array]]:
    """Each call's arrays, as its options have them travel."""
    layouts = {name: layout_of(name, case.options) for name in passed_arrays(case)}
    for of_one_call in zip(*case.arrays.values()):
        values = dict(zip(case.arrays, of_one_call))
        yield {name: layout.apply(values) for name, layout in layouts.items()}


def keywords_of(options: Options, base: Options) -> dict[str, Any]:
    chosen = {name: value for name, value in options.differences(base).items() if name in KEYWORDS}
    return as_if_read(chosen)


class FullLayer(PythonCode):
    """`layer(x, units, *, cell, ...) -> (y, h_n, c_n)`."""

    def __init__(self, symbol: str, code: Any, cell: str, container: str, heartbeat: Heartbeat, demanded: bool) -> None:
        self.function_name, self.target, self.container, self.demanded = symbol, code, container, demanded
        self.declared = declaration_of(code)
        self.takes_reset = has_option(cell, "reset") and "reset" in parameter_names(code)[0]
        outputs = layer_outputs(cell)
        abilities = self.declared.applied_to(Abilities(outputs, OPTION_RULES, zeros=self.declared.zeros.get(cell, ())))
        options = Options(cell=cell, **self.declared.conventions)
        returned = ", ".join(FULL_RESULT if set(outputs) <= set(FULL_RESULT) else outputs)
        description = f"{symbol}(x, units, cell={cell!r}, ...) -> {returned}; the full form, {container}"
        super().__init__(variant("layer", cell), options, abilities, f"{symbol}[{cell}]", description, heartbeat)

    def describe_call(self, case: Case) -> Call:
        options, passed = case.options, passed_arrays(case)
        keys = [*unit_parameters(options.cell), *initial_states(options.cell)]

        def unit(suffix: str) -> Layout:
            return dict_of({key: Named(key + suffix) for key in keys if key + suffix in passed})

        units = ListOf(tuple(ListOf(tuple(map(unit, level))) for level in options.suffixes))
        keywords: dict[str, Any] = {"cell": options.cell}
        if self.takes_reset:
            keywords["reset"] = options.reset
        keywords |= keywords_of(options, self.options)
        step = call_function(self.function_name, self.target, Passing(tuple(FULL_FORM), options=keywords))
        outputs = {RESULT.at(at): layout_of(name, options) for at, name in enumerate(self.abilities.outputs)}
        return Call({"x": layout_of("x", options), "units": units}, (step,), outputs)
