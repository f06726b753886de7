"""ONNX's reference evaluator accepts `clip` in RNN, GRU and LSTM, and ignores it.

Each operator's schema (`onnx.defs.get_schema("RNN")`, and likewise for the others) says that `clip` bounds the input of
the activations. Here every such input is 2 and the bound is 0.5. Seen in onnx 1.24.0.
"""

import sys

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

gate, candidate = 1 / (1 + np.exp(-0.5)), np.tanh(0.5)
CASES = [("RNN", 1, candidate), ("GRU", 3, (1 - gate) * candidate), ("LSTM", 4, gate * np.tanh(gate * candidate))]

agree = []
for operator, gates, expected in CASES:
    node = helper.make_node(operator, ["X", "W", "R"], ["Y"], hidden_size=1, clip=0.5)
    weight = np.ones((1, gates, 1), np.float32)
    (got,) = ReferenceEvaluator(node).run(None, {"X": np.float32([[[2]]]), "W": weight, "R": weight})
    print(f"{operator}: expected {expected:.4f}, got {got.item():.4f}")
    agree.append(np.allclose(got, expected))
sys.exit(not all(agree))
