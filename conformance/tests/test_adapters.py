"""What the adapters share."""

import os
import sys
from unittest.mock import Mock

from rnnspec_impls.frameworks import declares
from rnnspec_impls.frameworks.onnx_backend import adapt


def test_declares_adds_to_what_is_declared():
    layer = declares(packages=["mine"])(adapt(Mock()))
    assert layer.rnnspec == {"dtypes": ["float32"], "packages": ["mine"]}
    assert declares(dtypes=["float16"])(layer).rnnspec == {"dtypes": ["float16"], "packages": ["mine"]}


def test_a_back_end_on_onnx_runtime_has_its_telemetry_turned_off(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", runtime := Mock())
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    adapt(Mock())
    runtime.disable_telemetry_events.assert_called_once_with()
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
