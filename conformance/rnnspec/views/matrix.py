"""`rnnspec matrix`: the installed frameworks against cells, options and precisions."""

import argparse
import json
import re
from concurrent.futures import ThreadPoolExecutor
from importlib import resources, util
from pathlib import Path
from typing import Any

from rnnspec.judging.results import Result, reason
from rnnspec.judging.settings import Settings
from rnnspec.loading import registry
from rnnspec.running import seals
from rnnspec.running.checking import check_targets
from rnnspec.running.supervisor import Supervisor
from rnnspec.standard.choices import UsageError, one_of
from rnnspec.views import files, ownership
from rnnspec.views.api import report_of
from rnnspec.views.delivery import progress
from rnnspec.views.escaping import one_line

FRAMEWORKS = {
    "torch-nn": "torch",
    "onnxruntime": "onnxruntime",
    "onnx-reference": "onnx",
    "openvino": "openvino",
    "keras": "keras",
    "flax": "flax",
    "mlx": "mlx",
}
"""Each registered name, and the package that shows it to be installed."""
OTHER_DTYPES = ("float64", "float16", "bfloat16")
AT_OTHER_DTYPES = ("formula", "saturation", "omitted-biases")
ADAPTER_IMPORT = re.compile(r"^from (?:rnnspec_impls\.frameworks)?\.(\w*) import (?:\([^)]*\)|.*)\n", re.M)


def standalone(code: str, included: set[str] | None = None) -> str:
    """`code`, with the adapter's source in place of its import, so that it needs the framework alone."""
    done = set() if included is None else included

    def source(found: re.Match[str]) -> str:
        if found[1] in done:
            return ""
        done.add(found[1])
        file = resources.files("rnnspec_impls.frameworks") / f"{found[1] or '__init__'}.py"
        return standalone(file.read_text(encoding="utf-8"), done) + "\n"

    return ADAPTER_IMPORT.sub(source, code)


def _results(name: str, show: Any) -> list[tuple[str, Result]]:
    def at(dtype: str, **more: Any) -> list[tuple[str, Result]]:
        with Supervisor(Settings(dtype=dtype, **more), show) as supervisor:
            results = check_targets(supervisor, [name])
        return [(dtype, result) for result in results if result.offers_precision]

    with ThreadPoolExecutor(1) as pool:
        others = [pool.submit(at, dtype, rules=AT_OTHER_DTYPES, profile="quick") for dtype in OTHER_DTYPES]
        return at("float32") + [each for future in others for each in future.result()]


def _write_script(folder: Path, stem: str, code: str) -> Path:
    """Under the first name that costs nobody a file, or their edits to an earlier script."""
    path, number = folder / f"{stem}.py", 1
    while not ownership.may_write(path, ownership.SEALED):
        number += 1
        path = folder / f"{stem}-{number}.py"
    files.write(path, seals.sealed(code))
    return path


def _row(name: str, dtype: str, result: Result, passes_in_float32: set[str], scripts: Path) -> dict[str, Any]:
    statuses = {rule.id: rule.status for rule in result.rules}
    failures = []
    for rule in result.rules:
        # An option that works in float32 is supported, so an error at another precision is a failure.
        if rule.status == "fail" or (rule.status == "unsupported" and rule.id in passes_in_float32):
            statuses[rule.id] = "fail"
            failures.append({"rule": rule.id, "message": rule.note, "script": None})
            if (example := rule.counterexample) and example.snippet:
                stem = re.sub(r"\W+", "-", f"{name}-{result.symbol}-{dtype}-{rule.id}")
                script = _write_script(scripts, stem, standalone(example.snippet))
                failures[-1] |= {"message": example.message, "script": f"{scripts.name}/{script.name}"}
    verdict = "fail" if failures else result.verdict
    found = {
        "symbol": result.symbol,
        "variant": result.variant,
        "dtype": dtype,
        "verdict": verdict,
        "cases": result.cases,
    }
    return found | {"diagnosis": result.diagnosis or result.message, "rules": statuses, "failures": failures}


def _earlier(path: Path) -> dict[str, Any]:
    ownership.refuse_to_overwrite(path, ownership.MATRIX)
    return dict(json.loads(path.read_bytes())["frameworks"]) if ownership.holds_text(path) else {}


def write_matrix(arguments: argparse.Namespace) -> int:
    for name in arguments.frameworks:
        one_of("framework", name, FRAMEWORKS)
    installed = [name for name, package in FRAMEWORKS.items() if util.find_spec(package)]
    wanted = arguments.frameworks or installed or ["torch-nn"]
    for name in wanted:
        if name not in installed:
            raise UsageError(f"{name} is not installed. {registry.how_to_install(name)}")
    frameworks, status = _earlier(arguments.out), 0
    scripts = arguments.out.with_name(arguments.out.stem + "-scripts")
    for name in wanted:
        with progress() as show:
            results = _results(name, show)
        if errors := [result for _, result in results if result.verdict == "error"]:
            print(f"{name}: error. {one_line(reason(errors[0]))}")
            status = 2
            continue
        passing = {
            each.symbol: {rule.id for rule in each.rules if rule.status == "pass"}
            for dtype, each in results
            if dtype == "float32"
        }
        rows = [_row(name, dtype, result, passing.get(result.symbol, set()), scripts) for dtype, result in results]
        versions = {key: value for _, result in results for key, value in result.versions.items()}
        frameworks[name] = {"versions": versions | report_of([], Settings()).versions, "seed": 0, "results": rows}
        broken = sorted({failure["rule"] for row in rows for failure in row["failures"]})
        outcome = f"breaks {', '.join(broken)}" if broken else "passes"
        print(f"{name}: {sum(row['cases'] for row in rows):,} cases; {outcome}")
        files.write(arguments.out, json.dumps({"schema": 1, "frameworks": frameworks}, indent=1) + "\n")
    return status
