"""The RNN, GRU and LSTM operators of ONNX's own reference evaluator."""

from collections.abc import Sequence
from typing import cast

from onnx import ModelProto
from onnx.reference import ReferenceEvaluator

from . import declares
from .layout import Array
from .onnx_backend import adapt

__all__ = ["layer"]


class _Evaluator:
    """The `Backend` interface, which the evaluator does not come with."""

    def __init__(self, model: ModelProto) -> None:
        self.evaluator = ReferenceEvaluator(model)

    @classmethod
    def prepare(cls, model: ModelProto) -> "_Evaluator":
        return cls(model)

    def run(self, inputs: list[Array]) -> Sequence[Array]:
        return cast(list[Array], self.evaluator.run(None, dict(zip(self.evaluator.input_names, inputs))))


layer = declares(dtypes=["float64", "float32", "float16", "bfloat16"], packages=["onnx"])(adapt(_Evaluator))
