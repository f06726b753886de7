"""The plots of the numerics page. Every number in them is measured while the site is built."""

import io
import re
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnnspec.arithmetic.balls import Ball
from rnnspec.arithmetic.precisions import PRECISIONS, Array
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant
from weave.drawing import figure

FLOAT32 = PRECISIONS["float32"]
BLUE, GREEN, ORANGE, RED = "#5c7cfa", "#12a579", "#e08a00", "#e5484d"
INK = "#010203"
"""Stands for the page's text colour, which the theme decides."""
STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "font.size": 11,
    "svg.hashsalt": "rnnspec",
}


def _blank() -> tuple[Figure, Axes]:
    plot = Figure(figsize=(6.4, 4.4), layout="constrained")
    return plot, plot.subplots()


def _inline(plot: Figure, name: str, caption: str) -> str:
    plot.axes[0].legend(loc="lower left", bbox_to_anchor=(-0.1, 1))
    text = io.StringIO()
    plot.savefig(text, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Its style element would apply to the whole page.
    svg = re.sub(r"\A.*?(?=<svg)|<style.*?</style>", "", text.getvalue(), flags=re.S).replace(INK, "currentColor")
    # Two plots on one page would otherwise share their ids.
    svg = re.sub(r' id="|href="#|url\(#', rf"\g<0>{name}-", svg)
    return figure(" ".join(svg.split()).replace("<svg", f'<svg role="img" aria-label="{caption}"', 1), caption)


def _uniform(random: np.random.Generator, scale: float, *shape: int) -> Array:
    return random.uniform(-scale, scale, shape).astype(np.float32)


def _exact(array: Array) -> Ball:
    return Ball.exact(FLOAT32, np.atleast_2d(array).astype(float))


def _ball(x: Array, h: Ball, W: Array, U: Array, b: Array, d: Array) -> Ball:
    exact = {"x": x, "weight_ih": W, "weight_hh": U, "bias_ih": b, "bias_hh": d}
    formula = variant("two-bias-cell").cell.formula(Options())
    return formula({"h_prev": h, **{name: _exact(array) for name, array in exact.items()}})[0]


def _step(x: Array, h: Array, W: Array, U: Array, b: Array, d: Array) -> Array:
    state: Array = np.tanh(x @ W.T + b + h @ U.T + d)
    return state


def _term_by_term(x: Array, h: Array, W: Array, U: Array, b: Array, d: Array) -> Array:
    terms = np.hstack([x, h])[:, None] * np.hstack([W, U])
    state: Array = 1 - 2 / (np.exp(2 * (terms.cumsum(-1)[..., -1] + b + d)) + 1)
    return state


@matplotlib.rc_context(STYLE)
def errors() -> str:
    random, widths = np.random.default_rng(0), [2**power for power in range(9)]
    rows = []
    for width in widths:
        x, h = _uniform(random, 2, 64, width), _uniform(random, 1, 64, width)
        W, U = _uniform(random, (3 / width) ** 0.5, 2, width, width)
        b, d = _uniform(random, 0.5, 2, width)
        ball = _ball(x, _exact(h), W, U, b, d)
        halved = _step(x, h, W.astype(np.float16), U.astype(np.float16), b, d)
        found = [np.abs(each - ball.mid) for each in (_step(x, h, W, U, b, d), _term_by_term(x, h, W, U, b, d), halved)]
        rows.append([ball.radius.max(), *(each.max() for each in found), (np.array(found[:2]) / ball.radius).max()])
    radius, usual, naive, faulty, share = np.array(rows).T
    plot, axes = _blank()
    axes.loglog(widths, faulty, "x:", color=RED, label="A fault: weights held in float16")
    axes.loglog(widths, radius, color=ORANGE, linewidth=2.5, label="The bound")
    axes.loglog(widths, naive, "s-", color=GREEN, label="Correct: added term by term, tanh from exp")
    axes.loglog(widths, usual, "o-", color=BLUE, label="Correct: NumPy's product and tanh")
    axes.set_xticks(widths, list(map(str, widths)))
    axes.tick_params("x", which="minor", bottom=False)
    axes.set(xlabel="Width, D = H", ylabel="Largest error or radius")
    caption = f"One float32 step on 64 rows, with dense weights and NumPy {np.__version__}. "
    return _inline(plot, "errors", caption + f"No correct output used more than {share.max():.0%} of its own radius.")


@matplotlib.rc_context(STYLE)
def long_sequence() -> str:
    random, steps, width, gain = np.random.default_rng(0), 200, 32, 3
    x, h0 = _uniform(random, 0.1, steps, 1, width), _uniform(random, 1, 1, width)
    W, U = (_uniform(random, scale * (3 / width) ** 0.5, width, width) for scale in (1, gain))
    b, d = _uniform(random, 0.1, 2, width)
    weights = W, U, b, d
    single, double, carried, rows = h0, h0.astype(float), _exact(h0), []
    for token in x:
        own, carried = _ball(token, _exact(single), *weights), _ball(token, carried, *weights)
        single, double = _step(token, single, *weights), _step(token.astype(float), double, *weights)
        rows.append([each.max() for each in (carried.radius, abs(single - double), own.radius, abs(single - own.mid))])
    wide, drift, narrow, error = np.array(rows).T
    plot, axes = _blank()
    t = np.arange(1, steps + 1)
    axes.semilogy(t, wide, "--", color=ORANGE, label="End to end: the radius, carried from the start")
    axes.semilogy(t, drift, color=RED, label="End to end: float32 against float64")
    axes.semilogy(t, narrow, color=ORANGE, linewidth=2.5, label="Step by step: the radius")
    axes.semilogy(t, error, color=BLUE, label="Step by step: the error")
    axes.set(xlabel="Step", ylabel="Largest error or radius")
    caption = (
        f"A correct float32 layer with {width} units and a recurrent gain of {gain}. It drifts by {drift.max():.1f} "
    )
    return _inline(plot, "sequence", caption + f"from float64, yet no single step errs by more than {error.max():.1e}.")
