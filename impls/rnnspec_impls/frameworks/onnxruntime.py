"""ONNX Runtime's RNN, GRU and LSTM operators, on its CPU provider."""

import os

# Read once, as the library starts (its Privacy.md).
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
import onnxruntime.backend
from onnx import ModelProto

from . import declares
from .onnx_backend import Prepared, adapt

__all__ = ["layer"]

FATAL = 4


class _Backend:
    def prepare(self, model: ModelProto) -> Prepared:
        options = onnxruntime.SessionOptions()
        # Each cached session would otherwise keep a thread pool of its own.
        options.intra_op_num_threads = 1
        # Errors are raised, and need not be printed as well.
        options.log_severity_level = FATAL
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        prepared: Prepared = onnxruntime.backend.prepare(session)
        return prepared


layer = declares(dtypes=["float32", "float16"], packages=["onnxruntime"])(adapt(_Backend()))
