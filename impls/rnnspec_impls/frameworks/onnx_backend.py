"""The standard's `layer` on any runtime with ONNX's `Backend` interface."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from . import declares
from .layout import STATES, Activations, Array, Outputs, Unit, Units, gates

ORDER = {"rnn": "h", "gru": "zrn", "lstm": "iofg"}


class Prepared(Protocol):
    def run(self, inputs: list[Array], /) -> Sequence[Array]: ...


class Backend(Protocol):
    def prepare(self, model: ModelProto, /) -> Prepared: ...


class Graph(NamedTuple):
    """Everything that a model depends on. The weights are inputs, so that one model serves many values."""

    cell: str
    depth: int
    dtype: np.dtype[Any]
    shapes: tuple[tuple[str, tuple[int, ...]], ...]
    attributes: tuple[tuple[str, Any], ...]


def _silence_telemetry() -> None:
    """Any back end may be built on ONNX Runtime, which reads a variable as it starts, and on Windows needs a call."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if disable := getattr(sys.modules.get("onnxruntime"), "disable_telemetry_events", None):
        disable()


def adapt(backend: Backend) -> Callable[..., Outputs]:
    """A `layer` function that runs on `backend`: any object or module with `prepare(model).run(inputs)`.

    It declares float32 alone. Apply `declares` to the result to say more.
    """
    _silence_telemetry()

    @lru_cache(maxsize=256)
    def prepare(graph: Graph) -> Prepared:
        prepared = backend.prepare(_model(graph))
        _silence_telemetry()  # Again, for a back end that imports its runtime only now.
        return prepared

    @declares(dtypes=["float32"])
    def layer(
        x: Array,
        units: Units,
        *,
        cell: str = "rnn",
        nonlinearity: str = "tanh",
        reset: str = "after",
        direction: str = "forward",
        lengths: Sequence[int] | None = None,
        batch_first: bool = False,
        clip: float | None = None,
        activations: Activations | None = None,
    ) -> Outputs:
        if activations is None and nonlinearity != "tanh":
            activations = [[nonlinearity]] * len(units[0])
        attributes = {
            "hidden_size": units[0][0]["weight_hh"].shape[1],
            "direction": direction,
            "layout": 1 if batch_first else None,
            "linear_before_reset": 1 if cell == "gru" and reset == "after" else None,
            "clip": None if clip is None else float(clip),
            "activations": activations and tuple(name.capitalize() for names in activations for name in names),
        }
        # With `layout` set, ONNX's states are batch-first too.
        state_axis = int(batch_first)
        inputs = {"X0": x} if lengths is None else {"X0": x, "lengths": np.array(lengths, np.int32)}
        for level, directions in enumerate(units):
            inputs |= {f"{name}{level}": array for name, array in _node_inputs(directions, cell, state_axis).items()}

        shapes = tuple((name, array.shape) for name, array in inputs.items())
        prepared = prepare(Graph(cell, len(units), x.dtype, shapes, tuple(attributes.items())))
        y, *finals = prepared.run([np.ascontiguousarray(array) for array in inputs.values()])
        finals = [np.moveaxis(final, state_axis, 0) for final in finals]
        if cell == "lstm":
            return y, np.concatenate(finals[::2]), np.concatenate(finals[1::2])
        return y, np.concatenate(finals), None

    return layer


def _node_inputs(directions: Sequence[Unit], cell: str, state_axis: int) -> dict[str, Array]:
    def stacked(name: str) -> Array:
        return np.stack([gates(unit[name], cell, ORDER[cell]) for unit in directions])

    inputs = {"W": stacked("weight_ih"), "R": stacked("weight_hh")}
    if "bias_ih" in directions[0]:
        inputs["B"] = np.concatenate([stacked("bias_ih"), stacked("bias_hh")], axis=1)
    if "h0" in directions[0]:
        inputs |= {f"{name}_": np.stack([unit[name] for unit in directions], state_axis) for name in STATES[cell]}
    return inputs


def _model(graph: Graph) -> ModelProto:
    shapes, attributes = dict(graph.shapes), dict(graph.attributes)
    element = helper.np_dtype_to_tensor_dtype(graph.dtype)
    first, second, _ = shapes["X0"]
    directions, _, hidden = shapes["R0"]
    batch_first = attributes["layout"] == 1

    nodes = []
    results = {f"X{graph.depth}": (first, second, directions * hidden)}
    for level in range(graph.depth):
        optional = [f"B{level}", "lengths", *(f"{name}_{level}" for name in STATES[graph.cell])]
        names = [f"X{level}", f"W{level}", f"R{level}", *(name if name in shapes else "" for name in optional)]
        while not names[-1]:
            names.pop()
        finals = [f"{name[0]}_n{level}" for name in STATES[graph.cell]]
        results |= dict.fromkeys(finals, (first, directions, hidden) if batch_first else (directions, second, hidden))
        y = f"Y{level}"
        nodes.append(helper.make_node(graph.cell.upper(), names, [y, *finals], **attributes))
        if not batch_first:
            nodes.append(helper.make_node("Transpose", [y], [y := f"{y}_transposed"], perm=[0, 2, 1, 3]))
        nodes.append(helper.make_node("Reshape", [y, "joined"], [f"X{level + 1}"]))

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT32 if name == "lengths" else element, shape)
        for name, shape in shapes.items()
    ]
    outputs = [helper.make_tensor_value_info(name, element, shape) for name, shape in results.items()]
    joined = numpy_helper.from_array(np.array([first, second, directions * hidden], np.int64), "joined")
    # The oldest operator set that can say it, so that older runtimes can be checked: 14 has `layout`, 22 bfloat16.
    opset = helper.make_opsetid("", 22 if element == TensorProto.BFLOAT16 else 14)
    return helper.make_model_gen_version(
        helper.make_graph(nodes, "layer", inputs, outputs, [joined]), opset_imports=[opset]
    )
