"""OpenVINO runs both directions of a bidirectional ONNX RNN, GRU or LSTM with the forward one's activations.

ONNX's schemas (`onnx.defs.get_schema("RNN")`, and likewise for the others) give each direction its own `activations`.
OpenVINO lists all three operators as supported, with no limitation (src/frontends/onnx/docs/supported_ops.md in its
repository), and imports the model without complaint. Here the input of every gate is 2. Seen in OpenVINO 2026.5.1.
"""

import os
import sys

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import openvino
from onnx import TensorProto, helper, numpy_helper

gate = 1 / (1 + np.exp(-2))
CASES = [
    ("RNN", 1, ["Tanh"], ["Relu"], 2),
    ("GRU", 3, ["Sigmoid", "Tanh"], ["Sigmoid", "Relu"], (1 - gate) * 2),
    ("LSTM", 4, ["Sigmoid", "Tanh", "Tanh"], ["Sigmoid", "Relu", "Relu"], gate * gate * 2),
]

core = openvino.Core()
agree = []
for operator, gates, forward, reverse, expected in CASES:
    node = helper.make_node(
        operator, ["X", "W", "R"], ["Y"], hidden_size=1, direction="bidirectional", activations=forward + reverse
    )
    graph = helper.make_graph(
        [node],
        "layer",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [1, 1, 1])],
        [helper.make_tensor_value_info("Y", TensorProto.FLOAT, [1, 2, 1, 1])],
        [numpy_helper.from_array(np.ones((2, gates, 1), np.float32), name) for name in "WR"],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)])
    compiled = core.compile_model(
        core.read_model(model.SerializeToString()), "CPU", {"EXECUTION_MODE_HINT": "ACCURACY"}
    )
    got = compiled([np.float32([[[2]]])])[0][0, 1].item()
    print(f"{operator}, reverse direction: expected {expected:.4f}, got {got:.4f}")
    agree.append(np.allclose(got, expected))
sys.exit(not all(agree))
