"""Every rule, on every implementation."""

import pytest
import torch

import rnnspec
from rnnspec.cases.abilities import OPTION_RULES
from rnnspec.judging.settings import Settings
from rnnspec.running.checking import results_of
from rnnspec.standard import pages

REQUIRED = (*OPTION_RULES[2:-2], "combined-options", "chunks")

test_pure = rnnspec.suite("pure", profile="quick", require=REQUIRED)
test_numpy = rnnspec.suite("numpy", profile="quick", require=REQUIRED)
test_torch = rnnspec.suite("torch", profile="quick", require=REQUIRED)


@pytest.mark.parametrize("name", ["pure", "numpy", "torch"])
def test_each_implementation_covers_every_variant(name):
    module = __import__(f"rnnspec_impls.{name}", fromlist=["__all__"])
    results = results_of(module, Settings(), dry=True)
    assert {result.variant for result in results} == set(pages.variants())


def test_torch_cell_wrapped_in_a_function():
    def wrapped(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
        cell = torch.nn.RNNCell(x.shape[1], h_prev.shape[1], dtype=torch.float32)
        weights = {"weight_ih": weight_ih, "weight_hh": weight_hh, "bias_ih": bias_ih, "bias_hh": bias_hh}
        cell.load_state_dict({name: torch.as_tensor(value) for name, value in weights.items()})
        return cell(torch.as_tensor(x).float(), torch.as_tensor(h_prev).float())

    (result,) = rnnspec.check(wrapped).results
    assert (result.verdict, result.variant, result.precision) == ("pass", "two-bias-cell", "float32")
    assert result.cases >= 2000
