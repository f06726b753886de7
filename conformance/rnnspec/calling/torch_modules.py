"""Classes with the interfaces of torch.nn's recurrent cells and layers."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling.bindings import Binding, is_module, parameters
from rnnspec.calling.layers import UNIT, calls_of, layout_of, outputs_of
from rnnspec.calling.python_subjects import PythonSubject
from rnnspec.calling.subjects import Arguments, Subject
from rnnspec.cases.abilities import OPTION_RULES, Abilities
from rnnspec.loading.errors import Unloadable, is_deliberate
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.standard.case import Case
from rnnspec.standard.catalogue import gate_orders
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

USUAL = {"num_layers": 1, "bidirectional": False, "batch_first": False, "nonlinearity": "tanh", "bias": True}


class TorchCell(PythonSubject):
    """A class that is built and called as `torch.nn.RNNCell`, `GRUCell` and `LSTMCell` are, with their options."""

    def __init__(self, plain: PythonSubject) -> None:
        super().__init__(plain.symbol, plain.target, plain.binding, plain.heartbeat, plain.demanded)
        self.abilities = replace(self.abilities, options=("relu", "omitted-state", "omitted-biases"))
        self.by_options = {self.options: plain}

    def _with(self, options: Options) -> PythonSubject:
        if options not in self.by_options:
            built, sets, takes = dict(self.binding.built), dict(self.binding.sets), dict(self.binding.takes)
            if options.nonlinearity != self.options.nonlinearity:
                built["nonlinearity"] = repr(options.nonlinearity)
            if options.omit_biases:
                built["bias"] = "False"
                del sets["bias_ih"], sets["bias_hh"]
            if options.omit_state:
                takes.popitem()
            binding = replace(self.binding, built=built, sets=sets, takes=takes)
            self.by_options[options] = PythonSubject(self.symbol, self.target, binding, self.heartbeat, self.demanded)
        return self.by_options[options]

    def arguments(self, case: Case, saved: Mapping[str, Array], precision: Precision) -> Iterator[Arguments]:
        return self._with(case.options).arguments(case, saved, precision)

    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any:
        return self._with(case.options).call(arguments, case, precision)

    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        return self._with(case.options).code(arguments, case, precision)


class TorchLayer(Subject):
    """A class that is built and called as `torch.nn.RNN`, `GRU` and `LSTM` are. It is driven by the snippet's code."""

    def __init__(self, symbol: str, code: Any, cell: str, heartbeat: Heartbeat) -> None:
        abilities = Abilities(outputs_of(cell), OPTION_RULES, autograd=cell == "rnn", packages=("torch",))
        description = f"{symbol}(D, H, ...)(x, hx) -> y, h_n; torch.nn's layers, tensors"
        self.target = code
        self.defaults, overrides = _defaults(code, heartbeat)
        options = Options(cell=cell, batch_first=self.defaults["batch_first"] and "batch_first" not in overrides)
        super().__init__(variant("layer", cell), options, abilities, symbol, description, heartbeat)
        sets = {f"{name}_l0": name for name in UNIT[:4]}
        built = dict(zip(self._size_names(), "DH")) | {name: repr(USUAL[name]) for name in overrides}
        y = layout_of("y", options)
        binding = Binding(
            "layer", "", {"x": y.replace("y", "x"), "hx": "h0[None]"}, {"result[0]": y}, built, sets, "__call__"
        )
        self.plain = PythonSubject(symbol, code, replace(binding, container="tensors"), heartbeat, demanded=True)
        self.built: tuple[str, Any] = ("", None)

    def _size_names(self) -> list[str]:
        return [each.name for each in parameters(self.target)][:2] or ["input_size", "hidden_size"]

    def refuses(self, error: BaseException | None, rule: str = "") -> bool:
        """An option with a keyword can be refused by lacking it, so an accident under one is a fault."""
        ignored = "has no attribute `weight_" in str(error)
        return error is not None and not ignored and (rule in ("lengths", "omitted-state") or is_deliberate(error))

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
            "num_layers": options.layers,
            "bidirectional": options.directions == 2,
            "batch_first": options.batch_first,
            "nonlinearity": options.nonlinearity,
            "bias": not options.omit_biases,
        }
        keywords = "".join(f", {name}={value!r}" for name, value in chosen.items() if value != self.defaults[name])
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


def _is_batch_first(cell: Any, heartbeat: Heartbeat) -> bool:
    """Whether it takes 2 rows of 3 steps, and not the other way round."""
    import torch

    def takes(*shape: int) -> bool:
        h = torch.zeros(1, 2, 1)
        with suppress(Exception):
            heartbeat.enter(
                cell, torch.zeros(*shape, 2), (h, h) if len(cell.weight_ih_l0) == len(gate_orders()["lstm"]) else h
            )
            return True
        return False

    return takes(2, 3) and not takes(3, 2)


def _defaults(code: Any, heartbeat: Heartbeat) -> tuple[dict[str, Any], list[str]]:
    """A class's own default for each option, and the keywords that bring it back to torch's."""
    cell, stated = heartbeat.enter(code, 2, 1), {each.name: each.default for each in parameters(code)}
    found = {name: stated.get(name, getattr(cell, name, usual)) for name, usual in USUAL.items()}
    defaults = {name: value if type(value) is type(USUAL[name]) else USUAL[name] for name, value in found.items()}
    if "batch_first" not in stated and not hasattr(cell, "batch_first"):
        defaults["batch_first"] = _is_batch_first(cell, heartbeat)
    unusual = [name for name in USUAL if defaults[name] != USUAL[name]]
    for overrides in (unusual, [name for name in unusual if name != "batch_first"]):
        with suppress(Exception):
            heartbeat.enter(partial(code, 2, 1, **{name: USUAL[name] for name in overrides}))
            return defaults, overrides
    fixed = ", ".join(f"{name}={defaults[name]!r}" for name in overrides)
    raise Unloadable(f"It fixes {fixed}. A class like torch.nn's layers must also run as one plain forward layer.")


@lru_cache(64)
def _compiled(lines: str) -> Any:
    return compile(lines, "<binding>", "exec")


def torch_cell(code: Any, heartbeat: Heartbeat) -> str | None:
    """The cell of a class that has torch.nn.RNN's interface."""
    if not is_module(code):
        return None
    try:
        rows, _ = heartbeat.enter(code, 2, 1).get_parameter("weight_ih_l0").shape
    except Exception:
        return None
    return next((cell for cell, gates in gate_orders().items() if len(gates) == rows), None)
