"""ONNX's RNN, GRU and LSTM operators as OpenVINO imports them and runs them on the CPU."""

import os
from collections.abc import Sequence

# Importing the package sends an event and writes to the home folder, unless this is set.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import openvino
from onnx import ModelProto

from . import declares
from .layout import Array
from .onnx_backend import adapt

__all__ = ["layer"]

CORE = openvino.Core()
# By default OpenVINO lowers float32 to a 16-bit type on processors that have one.
SETTINGS = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_NUM_THREADS": 1}


class _Compiled:
    """The `Backend` interface, which OpenVINO's wheel does not come with."""

    def __init__(self, model: ModelProto) -> None:
        self.compiled = CORE.compile_model(CORE.read_model(model.SerializeToString()), "CPU", SETTINGS)

    @classmethod
    def prepare(cls, model: ModelProto) -> "_Compiled":
        return cls(model)

    def run(self, inputs: list[Array]) -> Sequence[Array]:
        # OpenVINO's binding does not know NumPy's bfloat16, so arrays cross it as bytes of a stated type.
        tensors = [
            openvino.Tensor(array.view(np.uint8).copy(), port.shape, port.element_type)
            for array, port in zip(inputs, self.compiled.inputs)
        ]
        return [result.view(inputs[0].dtype) for result in self.compiled(tensors).to_tuple()]


# float64 is accepted too, but computed in float32.
layer = declares(dtypes=["float32", "float16", "bfloat16"], compiles=True, packages=["openvino"])(adapt(_Compiled))
