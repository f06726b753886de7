"""ONNX's reference evaluator accepts `activations` in GRU and LSTM, and always uses sigmoid and tanh.

The schemas (`onnx.defs.get_schema("GRU")` and `"LSTM"`) give their equations in terms of that attribute's functions,
and list Relu among those that are not optional. Here the input of every gate is 2. Seen in onnx 1.24.0.
"""

import sys

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

gate = 1 / (1 + np.exp(-2))
CASES = [("GRU", 3, ["Sigmoid", "Relu"], (1 - gate) * 2), ("LSTM", 4, ["Sigmoid", "Relu", "Relu"], gate * gate * 2)]

agree = []
for operator, gates, activations, expected in CASES:
    node = helper.make_node(operator, ["X", "W", "R"], ["Y"], hidden_size=1, activations=activations)
    weight = np.ones((1, gates, 1), np.float32)
    (got,) = ReferenceEvaluator(node).run(None, {"X": np.float32([[[2]]]), "W": weight, "R": weight})
    print(f"{operator}: expected {expected:.4f}, got {got.item():.4f}")
    agree.append(np.allclose(got, expected))
sys.exit(not all(agree))
