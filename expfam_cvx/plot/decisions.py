"""Pictures of what one solution decides."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.exact import ExactSolution
from expfam_cvx.errors import InputError
from expfam_cvx.plot import style
from expfam_cvx.plot.contour_labels import label_once
from expfam_cvx.plot.plane import (
    KIND_NAMES,
    View,
    dimensions,
    scatter_support,
    support_kinds,
)
from expfam_cvx.plot.style import GREY, INK, Keys, colour, key
from expfam_cvx.solution import Solution, decisions_at, probabilities_of

PROBABILITY_LEVELS = [0.6, 0.75, 0.9, 0.99]
_BOUNDARY: dict[str, Any] = {"color": INK, "linewidth": 2}
_MARGIN: dict[str, Any] = {"color": INK, "linewidth": 1.2, "linestyle": "--"}
_BARS: dict[str, dict[str, Any]] = {
    "bound": {"facecolor": colour(1), "hatch": "///"},
    "free": {"facecolor": colour(0)},
    "support": {"facecolor": colour(4)},
    "inactive": {"facecolor": "#DDDDDD"},
}


def regions(solution: Solution | ExactSolution, ax: Axes | None = None) -> Axes:
    """The decision regions with their margins, or the novelty boundary, and the support vectors.

    With one feature it draws the scores along the line, and with more than two, `margins`.
    """
    solution = style.as_solution(solution, "regions")
    problem, ax = solution.problem, style.given_or_new(ax)
    if dimensions(problem) is None:
        return margins(solution, ax)
    view = View.of(problem)
    if dimensions(problem) == 1:
        return _scores_on_a_line(solution, view, ax)
    leads, width = _leads(solution, decisions_at(solution, view.inputs)), _margin(solution)
    keys = [*scatter_support(ax, solution, view.points), key("boundary", **_BOUNDARY)]
    for at, lead in enumerate(leads.T):
        view.shade(ax, lead, 0, colour(at), 0.16)
        view.contour(ax, lead, [0], colors=INK, linewidths=2)
        if width:
            view.contour(ax, lead, [width], colors=INK, linewidths=1.2, linestyles="--")
    if width:
        keys.append(key(f"margin of {width:.3g}", **_MARGIN))
    if problem.classes is None:
        keys.append((Patch(color=colour(0), alpha=0.16), "normal: f ≥ ρ"))
    view.frame(ax)
    return style.finish(ax, _title(solution), view.names[0], view.names[1], keys)


def probabilities(solution: Solution | ExactSolution, ax: Axes | None = None) -> Axes:
    """Contours of the likeliest class's probability, for a likelihood objective.

    With one feature it draws each class's curve, and with more than two, a histogram.
    """
    solution = style.as_solution(solution, "probabilities")
    problem = solution.problem
    if not is_likelihood(solution):
        raise InputError(f"{problem.objective!r} gives no probabilities. Draw it with regions.")
    ax = style.given_or_new(ax)
    if dimensions(problem) is None:
        p = probabilities_of(decisions_at(solution, problem.X))[problem.rows, problem.layout.own]
        ax.hist(p, np.linspace(0, 1, 41).tolist(), edgecolor=INK, linewidth=0.5, **_BARS["support"])
        return _finish_histogram(solution, ax, "probability of the row's own label", [])
    view = View.of(problem)
    scores = decisions_at(solution, view.inputs)
    if dimensions(problem) == 1:
        p = probabilities_of(decisions_at(solution, problem.X[problem.rows]))
        own = p[np.arange(len(p)), problem.layout.own]
        keys = _curves(solution, view, ax, probabilities_of(scores), own)
        return style.finish(ax, _title(solution), view.names[0], "p(class | x)", keys)
    contours = []
    for at, p in enumerate(probabilities_of(scores).T):
        for level in PROBABILITY_LEVELS:
            view.shade(ax, p, level, colour(at), 0.09)
        if curves := view.contour(ax, p, PROBABILITY_LEVELS, colors=INK, linewidths=0.7):
            contours.append(curves)
    label_once(ax, view, contours)
    for lead in _leads(solution, scores).T:
        view.contour(ax, lead, [0], colors=INK, linewidths=2)
    keys = [
        *scatter_support(ax, solution, view.points),
        key("boundary", **_BOUNDARY),
        key("probability of the\nlikeliest class", linewidth=0.7),
    ]
    view.frame(ax)
    return style.finish(ax, _title(solution), view.names[0], view.names[1], keys)


def margins(solution: Solution | ExactSolution, ax: Axes | None = None) -> Axes:
    """A histogram of each training row's margin over its closest rival, in any dimension."""
    solution = style.as_solution(solution, "margins")
    problem, ax = solution.problem, style.given_or_new(ax)
    values, width = solution.log_odds_ratio[problem.rows], _margin(solution)
    name = "margin over the closest rival class"
    if problem.classes is None:
        values, name = decisions_at(solution, problem.X)[problem.rows], "f − ρ (below 0 is novel)"
    step = np.ptp([*values, 0, width]) / 40 or 1
    if width > step:  # 0 is then between two bars, so that no bar mixes errors with other rows
        step = width / (np.floor(width / step) + 0.5)
    first, last = np.rint((np.array([values.min(), values.max()]) - width) / step)
    edges = width + step * (np.arange(first, last + 2) - 0.5)  # the margin is a bar's middle
    kinds, below = support_kinds(solution), np.zeros(len(edges) - 1)
    keys: list[tuple[Artist, str]] = []
    for kind in (kind for kind in _BARS if kind in kinds and kinds[kind].any()):
        counts = np.histogram(values[kinds[kind]], edges)[0]
        look: dict[str, Any] = {"edgecolor": INK, "linewidth": 0.5} | _BARS[kind]
        ax.bar(edges[:-1], counts, step, below, align="edge", **look)
        keys.append((Patch(**look), f"{KIND_NAMES[kind]} ({counts.sum():,})"))
        below = below + counts
    ax.set_ylim(0, 1.06 * below.max())
    keys.append((ax.axvline(0, zorder=0, **_BOUNDARY), "boundary"))
    if width:
        keys.append((ax.axvline(width, zorder=0, **_MARGIN), f"margin of {width:.3g}"))
    return _finish_histogram(solution, ax, name, keys)


def is_likelihood(solution: Solution) -> bool:
    return bool(solution.problem.structure and solution.problem.structure.entropy)


def _finish_histogram(solution: Solution, ax: Axes, name: str, keys: Keys) -> Axes:
    ax.yaxis.set_major_locator(style.whole_ticks())
    return style.finish(ax, _title(solution), name, "training rows", keys)


def _scores_on_a_line(solution: Solution, view: View, ax: Axes) -> Axes:
    problem, scores = solution.problem, decisions_at(solution, view.inputs)
    heights, width = decisions_at(solution, problem.X[problem.rows]), _margin(solution)
    if scores.ndim == 2:
        heights = solution.log_odds_ratio[problem.rows]
        keys = list(_curves(solution, view, ax, _leads(solution, scores), heights))
        name, levels = "lead over the closest rival", [width]
    else:
        keys = list(scatter_support(ax, solution, np.column_stack([view.points, heights])))
        ax.plot(view.ticks[0], scores, color=GREY, linewidth=2.5)
        name, levels = "f(x) − ρ" if problem.classes is None else "f(x)", [width, -width]
        view.frame(ax)
    keys.append((ax.axhline(0, **_BOUNDARY), "boundary"))
    if width:
        lines = [ax.axhline(level, **_MARGIN) for level in levels]
        keys.append((lines[0], f"margin of {width:.3g}"))
    return style.finish(ax, _title(solution), view.names[0], name, keys)


def _curves(solution: Solution, view: View, ax: Axes, curves: Floats, heights: Floats) -> Keys:
    """A curve for each class along the one feature, with its training rows on it."""
    for at in range(curves.shape[1]):
        ax.plot(view.ticks[0], curves[:, at], color=colour(at), linewidth=2)
    view.frame(ax)
    return scatter_support(ax, solution, np.column_stack([view.points, heights]))


def _leads(solution: Solution, scores: Floats) -> Floats:
    """By how much each class beats its best rival. For novelty, the one column f - rho."""
    if scores.ndim == 1:
        return np.outer(scores, [1] if solution.classes is None else [-1, 1])
    second, best = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
    return scores - np.where(scores == best, second, best)


def _margin(solution: Solution) -> float:
    """The margin that the objective asks of a label; 0 if it asks for none."""
    structure = solution.problem.structure
    if solution.classes is None:
        return 0
    return solution.rho or (structure.linear if structure else 0)


def _title(solution: Solution) -> str:
    doubt = " (uncertified)" * (solution.certificate.status == "uncertified")
    return style.caption(solution.problem) + doubt
