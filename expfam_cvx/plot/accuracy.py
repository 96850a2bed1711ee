"""Pictures of how near solvers and methods come to the optimum."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from expfam_cvx.analysis.compare import Comparison
from expfam_cvx.plot import style
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.style import FONT, GREY, Key, colour, line_style
from expfam_cvx.topics.methods import METHODS, Trace

FLOOR = 1e-16
"""A logarithmic axis has no zero, so anything smaller is drawn here."""


def forms(comparison: Comparison, ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """The error of each form on each solver, with its verdict and its time."""
    style.require(comparison, Comparison, "forms")
    canvas = Canvas(ax, look)
    rows = comparison.rows
    ax = canvas.ax
    places = np.arange(len(rows))
    size = min(FONT - 1, 230 / len(rows))
    gaps = np.maximum([row.gap for row in rows], FLOOR)
    distances = np.maximum([row.value_distance for row in rows], FLOOR)
    (own,) = ax.plot(gaps, places, "o", color=colour(0), markersize=8)
    hollow: dict[str, Any] = {"markerfacecolor": "none", "markeredgewidth": 2, "markersize": 9}
    (far,) = ax.plot(distances, places, "D", color=colour(5), **hollow)
    largest = max(error for error in (*gaps, *distances, 1e-6) if np.isfinite(error))
    ax.set(xscale="log", xlim=(FLOOR / 4, 4 * largest), ylim=(len(rows) - 0.5, -0.5))
    ax.grid(axis="y", color=GREY, linewidth=0.5)
    keys = [Key(own, "its own gap"), Key(far, "value's distance from optimum")]
    name = "relative error (1e-16 stands for that or less)"
    canvas.finish(style.caption(comparison.problem), name, "", keys, place="below")
    names = [", ".join(filter(None, (style.clipped(row.form), row.solver))) for row in rows]
    ax.set_yticks(places, names, fontsize=size, parse_math=False)
    for place, row in enumerate(rows):
        ax.annotate(
            f"{row.verdict}, {row.seconds:.2g} s" if row.seconds > 0 else row.verdict,
            (1.02, place),
            xycoords=("axes fraction", "data"),
            va="center",
            fontsize=size,
            fontweight="normal" if row.verdict == "agrees" else "bold",
        )
    return ax


def traces(runs: Trace | Iterable[Trace], ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """Each method's distance from the certified optimum, iteration by iteration."""
    listed = style.one_or_more(runs, Trace, "traces")
    canvas = Canvas(ax, look)
    keys = []
    ax = canvas.ax
    for at, run in enumerate(listed):
        dots = style.dots_for(len(run.distance))
        (line,) = ax.plot(np.maximum(run.distance, FLOOR), marker=dots, **line_style(at))
        keys.append(Key(line, METHODS[run.method]))
    ax.set_yscale("log")
    ax.xaxis.set_major_locator(style.whole_ticks())
    captions = {style.caption(run.solution.problem) for run in listed}
    title = captions.pop() if len(captions) == 1 else "Convergence"
    letter = canvas.notation.theta_of(listed[0].solution.problem)
    distance = f"distance of {letter} from the optimum"
    return canvas.finish(title, "iteration", distance, keys)
