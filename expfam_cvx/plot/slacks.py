"""The margin, and the segment to it from each row that falls short."""

from collections.abc import Callable

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.plot.plane import View, support_kinds
from expfam_cvx.plot.style import Keys, colour, key
from expfam_cvx.solution import Solution

NEGLIGIBLE = 1e-6
"""A slack below this share of the scores' range is rounding, and far shorter than a pixel."""


def width_of(solution: Solution) -> float:
    """The margin that is asked of a label, or the tube around a target; 0 if none is known.

    A statement names neither, but shows it where all its free support vectors lie at one level.
    """
    problem, loss = solution.problem, solution.problem.loss
    if problem.y is None:
        return 0
    targets = problem.sample.targets
    if loss.is_closed_form:
        return loss.tube if targets is not None else solution.rho or loss.threshold
    kinds, margins = support_kinds(solution), solution.log_odds_ratio[problem.rows]
    levels = margins if targets is None else np.abs(targets - margins)
    free, tiny = levels[kinds.get("free", [])], NEGLIGIBLE * np.abs(margins).max()
    is_shown = len(free) >= (1 if np.any(kinds.get("bound", False)) else 2) and np.ptp(free) <= tiny
    return float(free.mean()) if is_shown and free.min() > tiny else 0


def segments(ax: Axes, starts: Floats, ends: Floats, name: str = "slack") -> Keys:
    if not len(starts):
        return []
    lines = np.stack([starts, ends], axis=1)
    ax.add_collection(LineCollection(list(lines), colors=colour(5), linewidths=2), autolim=False)
    return [key(name, color=colour(5), linewidth=2)]


def segments_in_the_plane(ax: Axes, view: View, ends: Floats, is_short: Mask) -> Keys:
    drawn = is_short & np.isfinite(ends).all(axis=1)
    keys = segments(ax, view.points[drawn], ends[drawn])
    if lost := is_short.sum() - drawn.sum():
        return [*keys, key("slack, but no margin\nin view", f" ({lost:,})", linestyle="")]
    return keys


def ends_on_the_margin(
    view: View, surplus_at: Callable[[Floats], Floats], field: Floats, own: Indices
) -> tuple[Floats, Mask]:
    """Where each row meets its margin, and whether it falls short of it.

    `surplus_at(inputs)` has a column for each class, which is 0 on that class's margin, and
    `field` is its value on the view's grid.

    A straight margin is met at the foot of the perpendicular, in view or not. A curved one is met
    at its nearest point in view, and a row whose margin is nowhere in view gets NaN.
    """

    def own_surplus(at: Floats) -> Floats:
        return surplus_at(at)[np.arange(len(at)), own]

    starts = view.inputs_of(view.points)
    surplus, tiny = own_surplus(starts), NEGLIGIBLE * np.ptp(field)
    step = (view.high - view.low) / view.scales / view.grid
    slopes = (
        np.column_stack([own_surplus(starts + move) - surplus for move in np.diag(step)]) / step
    )
    squares = np.sum(slopes**2, axis=1, keepdims=True)
    ends = starts - surplus[:, None] * slopes / np.where(squares > tiny**2, squares, np.inf)
    is_curved = np.abs(own_surplus(ends)) > tiny
    for at in np.unique(own[is_curved]):
        x, y = view.ticks
        curves = contour_generator(x, y, view.on_grid(field[:, at])).lines(0)
        margin, rows = view.inputs_of(np.vstack([np.empty((0, 2)), *curves])), own == at
        rows &= is_curved
        ends[rows] = margin[KDTree(margin).query(starts[rows])[1]] if curves else np.nan
    return ends * view.scales + view.means, surplus < -tiny
