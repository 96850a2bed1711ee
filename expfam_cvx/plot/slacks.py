"""The segment from each row that falls short, to its margin or its tube."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.analysis.display_facts import NEGLIGIBLE
from expfam_cvx.plot.plane import View, groups, leads_at
from expfam_cvx.plot.style import Keys, colour, key
from expfam_cvx.solution import Solution, predictor_of


def draw_slacks(ax: Axes, lines: Floats, name: str = "slack") -> Keys:
    """`lines` has a start and an end for each row. One that ends in NaN is only counted."""
    drawn = lines[np.isfinite(lines).all(axis=(1, 2))]
    keys = []
    if len(drawn):
        ax.add_collection(
            LineCollection(list(drawn), colors=colour(5), linewidths=2), autolim=False
        )
        keys.append(key(name, color=colour(5), linewidth=2))
    if lost := len(lines) - len(drawn):
        keys.append(key("slack, but no margin\nin view", f" ({lost:,})", linestyle=""))
    return keys


def lines_to_the_tube(points: Floats, middle: Floats, width: float, span: float) -> Floats:
    """Straight up or down, from each point outside it. `span` is the range of the targets."""
    ends = np.column_stack([points[:, 0], points[:, 1].clip(middle - width, middle + width)])
    return np.stack([points, ends], axis=1)[np.abs(points - ends)[:, 1] > NEGLIGIBLE * span]


def lines_to_the_margin(solution: Solution, view: View, field: Floats, width: float) -> Floats:
    """From each row that leads by less than `width`. `field` has the leads on the view's grid.

    A straight margin is met at the foot of the perpendicular, in view or not. A curved one is met
    at its nearest point in view, and a row whose margin is nowhere in view gets NaN.
    """
    predictor = predictor_of(solution)

    def own_surplus(at: Floats, own: Indices) -> Floats:
        return leads_at(predictor, at)[np.arange(len(at)), own] - width

    own = groups(solution.problem)[0]
    surplus = own_surplus(view.inputs_of(view.points), own)
    tiny = NEGLIGIBLE * np.ptp(field)
    is_short = surplus < -tiny
    if not is_short.any():
        return np.empty((0, 2, 2))
    own = own[is_short]
    surplus = surplus[is_short]
    starts = view.inputs_of(view.points[is_short])
    # One Newton step, from differences across a cell of the grid, reaches a straight margin.
    step = (view.high - view.low) / view.scales / view.grid
    moved = own_surplus(np.vstack([starts + move for move in np.diag(step)]), np.tile(own, 2))
    slopes = (moved.reshape(2, -1) - surplus).T / step
    squares = np.sum(slopes**2, axis=1, keepdims=True)
    ends = starts - surplus[:, None] * slopes / np.where(squares > tiny**2, squares, np.inf)
    is_curved = np.abs(own_surplus(ends, own)) > tiny
    for at in np.unique(own[is_curved]):
        curves = view.contours(field[:, at]).lines(width)
        margin = view.inputs_of(np.vstack([np.empty((0, 2)), *curves]))
        rows = is_curved & (own == at)
        ends[rows] = margin[KDTree(margin).query(starts[rows])[1]] if curves else np.nan
    return np.stack([view.points[is_short], ends * view.scales + view.means], axis=1)
