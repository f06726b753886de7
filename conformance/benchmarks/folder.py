"""Times `rnnspec check --like` on a class's submissions, and verifies every row."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

RIGHT = """import numpy as np

def rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):
    return np.tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh)
"""
NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": each} for each in ("%matplotlib inline", RIGHT)]})


def starting_with(line: str) -> str:
    return RIGHT.replace("    return", f"    {line}\n    return")


# In every 100: how many, the end of the name, the code, the verdict, and something that the row's notes say.
MIXED = [
    (30, ".py", RIGHT, "pass", ""),
    (10, ".py", RIGHT + "\nimport not_installed\nnot_installed.train(rnn_cell_forward)\n", "pass", ""),
    (8, ".ipynb", NOTEBOOK, "pass", ""),
    (6, "/src/cell.py", RIGHT, "pass", ""),
    (4, ".py", RIGHT.replace("rnn_cell_forward", "step"), "pass", "Renamed"),
    (8, ".py", RIGHT.replace("weight_hh.T", "weight_hh"), "fail", "transpose"),
    (6, ".py", RIGHT.replace(" + bias_hh", ""), "fail", "bias_hh"),
    (6, ".py", RIGHT.replace("bias_ih + ", "bias_ih) + np.tanh("), "fail", "separately"),
    (3, ".py", RIGHT.replace("import numpy as np", ""), "fail", "NameError"),
    (3, ".py", starting_with("while True: pass"), "fail", "hangs"),
    (2, ".py", starting_with("import ctypes; ctypes.string_at(0)"), "fail", "crashes"),
    (2, ".py", starting_with("raise SystemExit"), "fail", "exits"),
    (2, ".py", starting_with("input()"), "fail", "EOFError"),
    (4, ".py", starting_with("raise NotImplementedError"), "unfinished", "NotImplementedError"),
    (2, ".py", "print('to do')", "unfinished", "missing"),
    (3, ".py", RIGHT.replace("):", ")"), "error", "Syntax error"),
    (1, ".py", "", "error", "empty"),
]
NUMPY = [
    (70, ".py", RIGHT, "pass", ""),
    (10, ".py", RIGHT.replace("weight_hh.T", "weight_hh"), "fail", "transpose"),
    (10, ".py", RIGHT.replace(" + bias_hh", ""), "fail", "bias_hh"),
    (10, ".py", RIGHT.replace("bias_ih + ", "bias_ih) + np.tanh("), "fail", "separately"),
]
TORCH = [
    (share, ending, code.replace("import numpy as np", "import torch").replace("np.", "torch."), verdict, note)
    for share, ending, code, verdict, note in NUMPY
]
CLASSES = {"mixed": MIXED, "numpy": NUMPY, "torch": TORCH}
"""The first kind in each is the solution."""


def write_class(folder: Path, kinds: list, count: int) -> dict[str, tuple[str, str]]:
    """What each submission's row must say."""
    hundred = [kind for share, *kind in kinds for _ in range(share)]
    expected = {}
    for number in range(count):
        # 37 and 100 share no factor, so each kind keeps its share and is spread through the class.
        ending, code, verdict, note = hundred[number * 37 % 100]
        name = f"student{number:04}{ending}"
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code)
        expected[f"{folder.name}/{name.partition('/')[0]}"] = verdict, note
    return expected


def processor_time() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main(count: int, kinds: list, python: str) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = write_class(folder / "class", kinds, count)
        (folder / "solution.py").write_text(kinds[0][2])
        words = [python, "-m", "rnnspec", "check", "class", "--like", "solution.py", "--csv", "grades.csv"]
        started = time.perf_counter()
        subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
        with open(folder / "grades.csv", encoding="utf-8-sig", newline="") as file:
            rows = {row["submission"]: (row["verdict"], row["notes"]) for row in csv.DictReader(file)}
    got = dict.fromkeys(expected, ("", "")) | rows
    right = {name for name, (verdict, note) in expected.items() if got[name][0] == verdict and note in got[name][1]}
    wrong = sorted({*expected, *rows} - right)
    for name in wrong:
        print(f"{name}: expected {expected.get(name)}, got {rows.get(name)}")
    verdicts = ", ".join(f"{number} {verdict}" for verdict, number in Counter(row[0] for row in rows.values()).items())
    times = f"{seconds:.1f} s ({processor_time():.1f} s of processor time)"
    print(f"{count} submissions in {times}; {len(right)} rows right ({verdicts})")
    return int(bool(wrong))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=100)
    parser.add_argument("kind", choices=CLASSES, nargs="?", default="mixed")
    parser.add_argument(
        "--python", default=sys.executable, help="one that has another version of rnnspec, to time that"
    )
    given = parser.parse_args()
    raise SystemExit(main(given.count, CLASSES[given.kind], given.python))
