"""Pictures of an estimated density."""

from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from expfam_cvx._support.arrays import Floats
from expfam_cvx.plot import style
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.plane import crowding
from expfam_cvx.plot.style import GREY, INK, PALE_GREY, Key, colour, key
from expfam_cvx.problem.notation import numbered
from expfam_cvx.topics.density import Density

MOST_OUTCOMES = 64
"""Of a finite set of vectors, that get a bar each."""
MOST_NAMED_OUTCOMES = 16
_SAMPLE: dict[str, Any] = {"facecolor": PALE_GREY, "edgecolor": GREY}


def density(result: Density, ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """The density over its sample. In more than two dimensions, the sample's log densities."""
    style.require(result, Density, "density")
    canvas = Canvas(ax, look)
    ax = canvas.ax
    bounds = result.domain.bounds
    used = result.sample_weight > 0
    sample = result.sample[used]
    shares = result.sample_weight[used] / result.sample_weight.sum()
    prior = "maximum likelihood" if result.sigma2 is None else f"MAP with σ² = {result.sigma2:.3g}"
    title = f"Density of {len(sample):,} points, by {prior}"
    if bounds is None and (sample.shape[1] == 1 or len(result.grid) <= MOST_OUTCOMES):
        return _outcomes(result, sample, shares, canvas, title)
    if bounds is None or sample.shape[1] > 2:
        ax.hist(result.log_pdf(sample), 30, weights=shares, facecolor=colour(4), edgecolor=INK)
        return canvas.finish(title, "log p(x) at the sample's points", "share of the sample")
    ticks = np.linspace(bounds[0], bounds[1], 600 if sample.shape[1] == 1 else 150).T
    names = result._names or numbered("x", sample.shape[1])
    p = result.pdf(np.column_stack([axis.ravel() for axis in np.meshgrid(*ticks)]))
    if sample.shape[1] == 1:
        bins = int(np.clip(2 * len(sample) ** 0.5, 5, 60))
        ax.hist(sample[:, 0], bins, weights=shares, density=True, **_SAMPLE)
        (curve,) = ax.plot(ticks[0], p, **style.line_style(0))
        ax.set_xlim(*bounds[:, 0])
        keys = [Key(curve, "estimate"), Key(Patch(color=PALE_GREY), "sample")]
        return canvas.finish(title, names[0], "p(x)", keys)
    levels = ax.contourf(*ticks, p.reshape(ticks.shape[1], -1), 8, cmap="Blues")
    size = 30 * crowding(len(sample))
    ax.scatter(
        sample[:, 0], sample[:, 1], size, facecolors=colour(1), edgecolors=INK, linewidths=0.4
    )
    style.colour_bar(ax, levels, "p(x)")
    return canvas.finish(title, names[0], names[1])


def _outcomes(result: Density, sample: Floats, shares: Floats, canvas: Canvas, title: str) -> Axes:
    """On a finite set, each outcome's probability beside its share of the sample."""
    ax = canvas.ax
    outcomes = result.grid
    place = {tuple(outcome): at for at, outcome in enumerate(outcomes.tolist())}
    seen = np.bincount([place[tuple(row)] for row in sample.tolist()], shares, len(outcomes))
    x = outcomes[:, 0] if outcomes.shape[1] == 1 else np.arange(len(outcomes))
    ax.bar(x, seen, 0.8 * np.diff(np.sort(x)).min(initial=np.ptp(x) or 1), **_SAMPLE)
    ax.plot(x, result.pdf(outcomes), "o", color=colour(0), markersize=9 * crowding(len(x)))
    if outcomes.shape[1] > 1 and len(x) <= MOST_NAMED_OUTCOMES:
        names = [", ".join(f"{value:g}" for value in outcome) for outcome in outcomes]
        ax.set_xticks(x, names, rotation=45, ha="right")
    keys = [key("estimate", marker="o", color=colour(0)), Key(Patch(color=PALE_GREY), "sample")]
    return canvas.finish(title, "outcome", "probability", keys)
