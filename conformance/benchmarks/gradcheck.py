"""Counts the faults in gated gradients that `torch.autograd.gradcheck` catches, and those that rnnspec does.

python conformance/benchmarks/gradcheck.py
"""

import inspect
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import rnnspec
from collection import gated_backward, modules
from rnnspec_impls.torch import gru_cell, lstm_cell

T, N, D, H = 3, 2, 3, 4
EVERY_OPTION = {"num_layers": 3, "bidirectional": True, "batch_first": True}


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def with_backward(specimen, is_lstm, options):
    """A right forward pass, whose backward pass is the specimen."""

    def step(x, states, weights):
        return lstm_cell(x, *states, *weights) if is_lstm else (gru_cell(x, *states, *weights, **options),)

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, *rest):
            ctx.save_for_backward(x, *rest)
            states, weights = rest[:-4], rest[-4:]
            if specimen.variant == "cell-backward":
                return step(x, states, weights)
            every = [states := step(each, states, weights) for each in x]
            return torch.stack([each[0] for each in every]), *states[1:]

        @staticmethod
        def backward(ctx, *upstreams):
            arrays = [each.detach().numpy().copy() for each in (*upstreams, *ctx.saved_tensors)]
            return tuple(torch.tensor(each.copy()).double() for each in specimen.function(*arrays, **options))

    return Function.apply


def trials_of_function(specimen):
    is_lstm = "reset" not in inspect.signature(specimen.function).parameters
    rows, steps = (4 if is_lstm else 3) * H, [T] if specimen.variant == "layer-backward" else []
    states = [random(N, H) for _ in range(2 if is_lstm else 1)]
    inputs = (random(*steps, N, D), *states, random(rows, D), random(rows, H), random(rows), random(rows))
    for options in [{}] if is_lstm else [{"reset": "after"}, {"reset": "before"}]:
        yield with_backward(specimen, is_lstm, options), inputs


def trials_of_module(specimen):
    is_layer = specimen.variant == "layer"
    for options in [{}, EVERY_OPTION] if is_layer else [{}]:
        module = specimen.function(D, H, **options).double()
        names, parameters = zip(*module.named_parameters())
        count = 2 if len(parameters[0]) == 4 * H else 1
        states = [random(6 if options else 1, N, H) if is_layer else random(N, H) for _ in range(count)]
        x = random(N, T, D) if options else random(T, N, D) if is_layer else random(N, D)

        def run(x, *rest, module=module, names=names, count=count):
            state = rest[:count] if count > 1 else rest[0]
            result = torch.func.functional_call(module, dict(zip(names, rest[count:])), (x, state))
            return torch.cat([each.flatten() for each in torch.utils._pytree.tree_leaves(result)])

        yield run, (x, *states, *parameters)


def gradcheck_rejects(specimen):
    torch.manual_seed(0)
    trials = trials_of_module if isinstance(specimen.function, type) else trials_of_function
    return not all(torch.autograd.gradcheck(*each, raise_exception=False) for each in trials(specimen))


def main():
    torch.set_num_threads(1)
    for title, specimens in (
        ("Faulty backward functions", gated_backward.FAULTY),
        ("Faulty torch modules", modules.FAULTY),
        ("Correct", gated_backward.CORRECT + modules.CORRECT),
    ):
        started = time.process_time()
        passed = [each.name for each in specimens if not gradcheck_rejects(each)]
        middle = time.process_time()
        reports = [rnnspec.check(each.function, variant=each.variant) for each in specimens]
        named = sum(any(result.diagnosis for result in report.results) for report in reports)
        print(f"{title}: {len(specimens)}")
        print(f"  gradcheck rejects {len(specimens) - len(passed)}, in {middle - started:.0f} s. It passes: {passed}")
        seconds = time.process_time() - middle
        print(f"  rnnspec rejects {sum(not each for each in reports)}, with a cause for {named}, in {seconds:.0f} s")


if __name__ == "__main__":
    main()
