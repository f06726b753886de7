"""Train the `concat-cell` module to classify surnames, then watch its state change one letter at a time.

Run `python examples/surnames.py --help` for the options. It needs the `surnames` extra.
"""

import argparse
import zlib
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from surname_lists import Names, faker_names, folder_names, normalize
from torch import Tensor, nn

from rnnspec_impls.torch import RNN

HIDDEN_SIZE = 128
BATCH_SIZE = 128


@dataclass(frozen=True)
class Prediction:
    """What the model makes of one prefix, and the hidden vector after reading it."""

    prefix: str
    category: str
    probability: float
    hidden: NDArray[np.float64]


class Classifier:
    """An `RNN`, with the letters that it reads and the categories that it chooses among."""

    def __init__(self, names: Names) -> None:
        self.categories = list(names)
        self.alphabet = sorted({letter for group in names.values() for name in group for letter in name})
        self.rnn = RNN(len(self.alphabet), HIDDEN_SIZE, len(self.categories))

    def encode(self, names: list[str]) -> Tensor:
        """Return one-hot letters (T, N, D). Padding, and letters outside the alphabet, are all zeros."""
        steps = max(map(len, names))
        codes = torch.tensor([[ord(letter) for letter in name] + [-1] * (steps - len(name)) for name in names])
        return (codes.T[..., None] == torch.tensor([ord(letter) for letter in self.alphabet])).float()

    def score(self, names: list[str]) -> Tensor:
        """Read each name from a zero state, and return the log-probabilities (N, O) at its last letter."""
        hidden, outputs = torch.zeros(len(names), HIDDEN_SIZE), []
        for x in self.encode(names):
            y, hidden = self.rnn(x, hidden)
            outputs.append(y)
        return torch.stack(outputs)[[len(name) - 1 for name in names], range(len(names))]

    def predict_hidden(self, name: str, implementation: str = "torch") -> list[Prediction]:
        """Read `name` from a zero state with the "pure", "numpy" or "torch" cell. Return one prediction a prefix."""
        letters = normalize(name)
        if not set(letters) & set(self.alphabet):
            raise ValueError(f"no letter of {name!r} occurs in the training names")
        concat_cell = import_module(f"rnnspec_impls.{implementation}").concat_cell
        weights = [weight.detach().double().numpy() for weight in self.rnn.parameters()]
        hidden, predictions = np.zeros((1, HIDDEN_SIZE)), []
        for t, x in enumerate(self.encode([letters]).numpy(), start=1):
            y, hidden = map(np.asarray, concat_cell(x, hidden, *weights))
            predictions.append(Prediction(letters[:t].title(), self.categories[y.argmax()], np.exp(y.max()), hidden[0]))
        return predictions


def hold_out(names: Names) -> tuple[Names, Names]:
    """Set about a fifth aside. The spelling decides, so a name listed in two categories is never on both sides."""
    held = {name for group in names.values() for name in group if zlib.crc32(name.encode()) % 5 == 0}
    training = {category: [name for name in group if name not in held] for category, group in names.items()}
    if bare := [category for category, group in training.items() if not group]:
        raise ValueError(f"too few names in {', '.join(bare)}: none is left to train on once a fifth is held out")
    return training, {category: [name for name in group if name in held] for category, group in names.items()}


def train(names: Names, steps: int, seed: int = 0) -> Classifier:
    """Fit a classifier by backpropagation through time, from the prediction at each name's last letter."""
    torch.manual_seed(seed)
    rng, classifier, groups = np.random.default_rng(seed), Classifier(names), list(names.values())
    optimizer = torch.optim.AdamW(classifier.rnn.parameters(), lr=0.003, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in track(range(steps), "Training", console=Console(stderr=True)):
        # Drawing the category first keeps a long list from drowning a short one.
        labels = rng.integers(len(groups), size=BATCH_SIZE)
        batch = [groups[label][rng.integers(len(groups[label]))] for label in labels]
        loss = nn.functional.nll_loss(classifier.score(batch), torch.from_numpy(labels))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        # This cell has no tanh to bound its state, so one large update can make it explode.
        nn.utils.clip_grad_norm_(classifier.rnn.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    return classifier


@torch.no_grad()
def balanced_accuracy(classifier: Classifier, names: Names) -> float:
    """Return the share of a category's names that are classified correctly, averaged over those with any names."""
    return fmean(
        (classifier.score(group).argmax(dim=1) == classifier.categories.index(category)).double().mean().item()
        for category, group in names.items()
        if group
    )


def table(predictions: list[Prediction]) -> str:
    """Return a Markdown table with a row for each prefix, and the first few hidden units."""
    rows = [["Prefix", "Category", "Probability", "h[0]", "h[1]", "h[2]", "h[3]", "Norm of h"]]
    for p in predictions:
        numbers = [p.probability, *p.hidden[:4], np.linalg.norm(p.hidden)]
        rows.append([p.prefix, p.category, *[f"{number: .2f}" for number in numbers]])
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


HEAT_MAP_TITLE = "The hidden state after each prefix"


def refuse_to_overwrite(path: Path) -> None:
    """Let a heat map replace an earlier one, which has the title in its metadata, and no other file."""
    content = path.read_bytes() if path.is_file() else b""
    if content and HEAT_MAP_TITLE.encode() not in content:
        raise ValueError(f"{path} exists and is not a heat map from this script: move it, or choose another name")


def save_heat_map(predictions: list[Prediction], path: Path) -> None:
    """Draw a row for each prefix and a column for each hidden unit."""
    # Importing matplotlib is slow, and most runs draw nothing.
    from matplotlib.colors import CenteredNorm
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.2 + 0.3 * len(predictions)), dpi=150, layout="constrained")
    axes = figure.subplots()
    states = [p.hidden for p in predictions]
    image = axes.imshow(states, cmap="RdBu_r", norm=CenteredNorm(), aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(predictions)), [f"{p.prefix} → {p.category}" for p in predictions], parse_math=False)
    axes.set(xlabel="Hidden unit", title=HEAT_MAP_TITLE)
    figure.colorbar(image, label="Value", pad=0.02)
    has_metadata = path.suffix.lower() in (".png", ".svg", ".pdf")
    figure.savefig(path, metadata={"Title": HEAT_MAP_TITLE} if has_metadata else None)


def run(options: argparse.Namespace) -> None:
    """Train, then report the accuracy and the predictions for one name."""
    if not normalize(options.name):
        raise ValueError("the name is empty: give one with at least one letter")
    if options.steps < 1:
        raise ValueError(f"--steps is {options.steps}, but must be at least 1")
    if options.heat_map:
        # matplotlib would add the suffix, and write to a file other than the one that was looked at.
        options.heat_map = options.heat_map.with_suffix(options.heat_map.suffix or ".png")
        refuse_to_overwrite(options.heat_map)
    training, held_out = hold_out(folder_names(options.data) if options.data else faker_names())
    trained, tested = (sum(map(len, names.values())) for names in (training, held_out))
    print(f"{len(training)} categories, {trained} names to train on, {tested} held out", flush=True)
    classifier = train(training, options.steps, options.seed)
    if tested:
        accuracy = balanced_accuracy(classifier, held_out)
        print(f"Balanced accuracy on held-out names: {accuracy:.1%} (chance: {1 / len(training):.1%})")
    predictions = classifier.predict_hidden(options.name, options.implementation)
    print(f"\n{table(predictions)}")
    if options.heat_map:
        save_heat_map(predictions, options.heat_map)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description="Train a surname classifier, and show its state letter by letter.")
    parser.add_argument("name", nargs="?", default="Khalid", help="the name to read (default: %(default)s)")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="one .txt file a category (default: Faker's lists)")
    parser.add_argument("--heat-map", type=Path, metavar="IMAGE", help="draw the hidden states in this file")
    parser.add_argument("--implementation", choices=["pure", "numpy", "torch"], default="torch", help="reads the name")
    parser.add_argument("--steps", type=int, default=1000, help="batches to train on (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="for the weights and batches (default: %(default)s)")
    try:
        run(parser.parse_args(arguments))
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    # The matrices are too small to gain from threads, which stall whenever the machine is busy.
    torch.set_num_threads(1)
    main()
