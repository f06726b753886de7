"""ONNX's reference evaluator accepts `sequence_lens` in RNN, GRU and LSTM, and ignores it.

Each operator's schema (`onnx.defs.get_schema("RNN")`, and likewise for the others) defines that input as the length of
each sequence in the batch. So a sequence of length 1 must end in the same state whether or not padding follows it.
Seen in onnx 1.24.0.
"""

import sys

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

agree = []
for operator, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items():
    node = helper.make_node(operator, ["X", "W", "R", "", "sequence_lens"], ["Y", "Y_h"], hidden_size=1)
    weight = np.ones((1, gates, 1), np.float32)
    inputs = {"W": weight, "R": weight, "sequence_lens": np.int32([1])}
    _, expected = ReferenceEvaluator(node).run(None, inputs | {"X": np.float32([[[1]]])})
    _, got = ReferenceEvaluator(node).run(None, inputs | {"X": np.float32([[[1]], [[-5]]])})
    print(f"{operator}: expected {expected.item():.4f}, got {got.item():.4f}")
    agree.append(np.allclose(got, expected))
sys.exit(not all(agree))
