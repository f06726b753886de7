"""The derived gradients are torch's, for every cell and with every option, and their balls are narrow."""

import numpy as np
import pytest
import torch

from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.cases.abilities import Abilities, Interface
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import ORDINARY
from rnnspec.standard import catalogue
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant
from rnnspec_impls import torch as implementation

FLOAT32 = PRECISIONS["float32"]
EVERYTHING = {"layers": 3, "direction": "bidirectional", "lengths": ()}
OPTIONS = [{}, {"direction": "reverse", "lengths": ()}, {"clip": 0.5}, EVERYTHING]
PARTICULAR = [("rnn", {"nonlinearity": "relu"}), ("gru", {"reset": "before"})]


def by_autograd(case, cell):
    tensors = {
        name: torch.tensor(array[0], dtype=torch.float32, requires_grad=True) for name, array in case.arrays.items()
    }
    of_unit = [each.name for each in variant("layer", cell).operands if each.part == "unit"]
    units = [[{name: tensors[name + side] for name in of_unit} for side in level] for level in case.options.suffixes]
    options = case.options.differences(Options())
    options.pop("layers", None)
    outputs = zip(("y", "h_n", "c_n"), implementation.layer(tensors["x"], units, **options))
    sum((output * tensors[f"grad_{name}"]).sum() for name, output in outputs if output is not None).backward()
    return {f"grad_{name}": each.grad.numpy() for name, each in tensors.items() if not name.startswith("grad_")}


@pytest.mark.parametrize(("cell", "options"), [*((c, o) for c in catalogue.cells() for o in OPTIONS), *PARTICULAR])
def test_a_layer_s_gradients_are_torch_s(cell, options):
    layer = variant("layer", cell)
    maker = CaseMaker(Interface(layer, Options(cell=cell), Abilities(())), FLOAT32, 0)
    case = maker.case([ORDINARY], 1, {"T": 3, "N": 4, "D": 2, "H": 3}, "gradients", **options)
    balls = layer.expected(case, FLOAT32, {})
    for name, gradient in by_autograd(case, cell).items():
        assert not balls[name].excludes(gradient[None]).any(), name
        if np.abs(gradient).max() > 0.1:
            assert balls[name].excludes(1.02 * gradient[None]).any(), name
