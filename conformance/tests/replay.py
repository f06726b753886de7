"""Replays exported vectors on a function. It knows the file format, and nothing of rnnspec."""

import inspect
import json

import numpy as np

UNIT = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "h0", "c0")


def _call(function, variant, case):
    lists = variant.startswith("rounded")
    inputs = {name: values if lists else np.array(values, float) for name, values in case["inputs"].items()}
    names, options = list(inspect.signature(function).parameters), dict(case["options"])
    if names[1] != "units":
        return function(
            *[inputs[name] for name in names if name in inputs], **{k: options[k] for k in names if k in options}
        )
    levels = [""] + [f"_l{level}" for level in range(1, options.pop("layers", 1))]
    ways = ["", "_reverse"] if options.get("direction") == "bidirectional" else [""]
    units = [
        [{name: inputs[name + level + way] for name in UNIT if name + level + way in inputs} for way in ways]
        for level in levels
    ]
    return function(inputs["x"], units, **options)


def accepts(function, path):
    vectors = json.loads(path.read_text())
    for case in vectors["cases"]:
        try:
            with np.errstate(all="ignore"):
                result = _call(function, vectors["variant"], case)
            for got, interval in zip(result if isinstance(result, tuple) else [result], case["outputs"].values()):
                got, low, high = np.asarray(got).astype(float), np.array(interval["low"]), np.array(interval["high"])
                if got.shape != low.shape or not ((low <= got) & (got <= high)).all():
                    return False
        except Exception:
            return False
    return True
