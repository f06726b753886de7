"""Times rnnspec against the plain suite, and each variant through each interface. Whole processes, best of a few.

python conformance/benchmarks/speed.py [plain] [memory] [interfaces] [--cpu]

--cpu counts the processor time of all processes in place of the time that passes. Use it on a busy machine.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from rnnspec.standard import pages, variants

HERE = Path(__file__).resolve().parent
CELL = "import numpy as np\n\ndef rnn_cell_forward(x, h_prev, weight_ih, weight_hh, bias_ih, bias_hh):\n    return {}\n"
CELLS = {
    "right": "np.tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh.T + bias_hh)",
    "transposed": "np.tanh(x @ weight_ih.T + bias_ih + h_prev @ weight_hh + bias_hh)",
    "tanh of each": "np.tanh(x @ weight_ih.T + bias_ih) + np.tanh(h_prev @ weight_hh.T + bias_hh)",
}
CHECK = [sys.executable, "-m", "rnnspec", "check"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "_hypothesis_pytestplugin"]
# CI=true would give the plain suite Hypothesis's settings for CI in place of its defaults.
# Without bytecode, which an installed package has, both sides would compile their sources on every run.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("CI", "PYTHONDONTWRITEBYTECODE")}
# Whatever other plugins are installed would be charged to pytest.
ENVIRONMENT["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"


def clock():
    if "--cpu" not in sys.argv:
        return time.perf_counter()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(words, folder, status=0):
    shutil.rmtree(folder / ".hypothesis" / "examples", ignore_errors=True)
    started = clock()
    ran = subprocess.run(words, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert ran.returncode == status, ran.stdout + ran.stderr
    return clock() - started


def cases(folder):
    return sum(result["cases"] for result in json.loads((folder / "out.json").read_text())["results"])


def plain(folder):
    shutil.copy(HERE / "plain_suite.py", folder / "test_plain.py")
    print(
        "| Cell | Plain suite | rnnspec | Time, as a share | Cases | Cases a second, as a multiple |\n"
        + "|---" * 6
        + "|"
    )
    for name, body in CELLS.items():
        (folder / "cell.py").write_text(CELL.format(body))
        status = int(name != "right")
        commands = ([*PYTEST, "test_plain.py"], [*CHECK, "cell.py", "--json", "out.json"])
        theirs, ours = map(min, zip(*([seconds(words, folder, status) for words in commands] for _ in range(5))))
        rate = f"{cases(folder):,} | {cases(folder) / ours / (400 / theirs):.1f}" if not status else " | "
        print(f"| {name} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} | {rate} |")


def memory_of(process):
    """Where the system can tell, a page that several processes share is divided among them."""
    used = process.memory_full_info()
    return getattr(used, "pss", used.rss)


def memory(folder):
    (folder / "cell.py").write_text(CELL.format(CELLS["right"]))
    print("| Profile | Cases | Time | Peak memory, all processes |\n" + "|---" * 4 + "|")
    for profile in ("quick", "default", "thorough"):
        started, peak = time.perf_counter(), 0
        words = [*CHECK, "cell.py", "--profile", profile, "--json", "out.json"]
        process = psutil.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                peak = max(peak, sum(map(memory_of, [process, *process.children(recursive=True)])))
            except psutil.Error:
                continue
            time.sleep(0.005)
        print(f"| {profile} | {cases(folder):,} | {time.perf_counter() - started:.2f} s | {peak / 1e6:.0f} MB |")


def interfaces(folder):
    program = shutil.copytree(HERE.parents[1] / "impls" / "c", folder / "c") / "rnn"
    subprocess.run(["make", "-s", "-C", program.parent], check=True)
    greeting = subprocess.run([program], input="", capture_output=True, text=True).stdout
    print("| Variant | Command line | Python | pytest | Protocol, C |\n" + "|---" * 5 + "|")
    for variant in pages.variants():
        name = "layer" if variant == "layer" else variants.variant(variant).signature.name
        start = f"import rnnspec\nfrom rnnspec_impls.numpy import {name}\n"
        cells = []
        for interface in ("cli", "python", "pytest", "protocol"):
            times = []
            for profile in ("quick", "default"):
                (folder / "test_it.py").write_text(f"{start}test = rnnspec.suite({name}, profile={profile!r})\n")
                words = {
                    "cli": [*CHECK, f"numpy:{name}", "--profile", profile],
                    "python": [sys.executable, "-c", f"{start}assert rnnspec.check({name}, profile={profile!r})"],
                    "pytest": [*PYTEST, "test_it.py"],
                    "protocol": [*CHECK, "--command", str(program), "--variant", variant, "--profile", profile],
                }[interface]
                if interface != "protocol" or variant in json.loads(greeting)["variants"]:
                    times.append(f"{seconds(words, folder):.1f}")
            cells.append(" / ".join(times))
        print(f"| `{variant}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    parts = (plain, memory, interfaces)
    for part in [each for each in parts if each.__name__ in sys.argv] or parts:
        with tempfile.TemporaryDirectory() as name:
            part(Path(name))
        print()
