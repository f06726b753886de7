"""Layouts apply, print, undo and travel; declarations are validated."""

import json
import subprocess
import sys

import numpy as np
import pytest

from rnnspec.calling import conventions, notation, transport
from rnnspec.calling.declarations import declaration_of
from rnnspec.calling.layouts import Inverse
from rnnspec.calling.places import attribute_path
from rnnspec.loading.errors import Unloadable

ARRAYS = {"w": np.arange(6).reshape(3, 2), "u": np.arange(6, 9).reshape(3, 1), "b": np.array([7, 8, 9])}


def layout(text):
    return notation.named_layouts(f"it={text}", "rzn")["it"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("w.T", [[0, 2, 4], [1, 3, 5]]),
        ("w.swapaxes(0, 1)", [[0, 2, 4], [1, 3, 5]]),
        ("row(w)", [0, 1]),
        ("b[None]", [[7, 8, 9]]),
        ("gates(b, 'nr')[:, None]", [[9], [7]]),
        ("gates(join(u, w), 'z')", [[7, 2, 3]]),
    ],
)
def test_a_layout_applies_and_prints_itself(text, expected):
    assert layout(text).apply(ARRAYS).tolist() == expected
    assert str(layout(text)) == text


def test_a_gradient_is_laid_out_as_its_array():
    assert str(layout("gates(join(u, w), 'z').T").gradient) == "gates(join(grad_u, grad_w), 'z').T"


def test_arrays_that_come_joined_and_gate_by_gate_are_put_back():
    pieces = [layout(f"gates(join(u, w), {gate!r}).T") for gate in "nzr"]
    inverse = Inverse(pieces, {"w": (3, 2), "u": (3, 1)}, {})
    found = inverse.apply([[piece.apply(ARRAYS) for piece in pieces]])
    assert {name: array[0].tolist() for name, array in found.items()} == {name: ARRAYS[name].tolist() for name in "wu"}


def test_a_path_is_spelt_as_python_spells_it():
    assert str(attribute_path("layers.0.weight")) == "cell.layers[0].weight"


def test_every_convention_survives_json():
    bindings = [row.binding for row in conventions.rows()]
    assert [transport.from_json(json.loads(json.dumps(transport.to_json(each)))) for each in bindings] == bindings


@pytest.mark.parametrize(
    ("stated", "told"),
    [
        ({"inference": True}, "Did you mean 'inference_only'?"),
        ({"inference_only": "yes"}, "must be a bool"),
        ({"largest": {"H": "64"}}, "positive whole numbers"),
        ({"fixed": {"width": 3}}, "Unknown size"),
        ({"zeros": {"gru": "bias_hh"}}, "must map cells to lists"),
        ({"padding": "zeros"}, "Did you mean 'zero'?"),
    ],
)
def test_a_bad_declaration_says_why(stated, told):
    with pytest.raises(Unloadable) as raised:
        declaration_of(type("Code", (), {"rnnspec": stated}))
    assert told in str(raised.value)


def test_the_validator_is_imported_only_for_a_declaration():
    code = (
        "import sys; from rnnspec.calling.declarations import *; declaration_of(len); print('msgspec' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
