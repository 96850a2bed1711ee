"""The segment from each row that has a slack to the margin that it falls short of."""

from collections.abc import Callable

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.plot.plane import GRID, View
from expfam_cvx.plot.style import Keys, colour, key

NEGLIGIBLE = 1e-6
"""A slack below this share of the scores' range is rounding, and far shorter than a pixel."""


def segments(ax: Axes, starts: Floats, ends: Floats, name: str = "slack") -> Keys:
    if not len(starts):
        return []
    lines = np.stack([starts, ends], axis=1)
    ax.add_collection(LineCollection(list(lines), colors=colour(5), linewidths=2), autolim=False)
    return [key(name, color=colour(5), linewidth=2)]


def segments_in_the_plane(
    ax: Axes, view: View, surplus_at: Callable[[Floats], Floats], own: Indices
) -> Keys:
    """`surplus_at(inputs)` has a column for each class, which is 0 on that class's margin.

    A straight margin is met at the foot of the perpendicular, in view or not. A curved one is met
    at its nearest point in view, and a row whose margin is nowhere in view gets no segment.
    """

    def own_surplus(at: Floats) -> Floats:
        return surplus_at(at)[np.arange(len(at)), own]

    field, starts = surplus_at(view.inputs), view.inputs_of(view.points)
    surplus, tiny = own_surplus(starts), NEGLIGIBLE * np.ptp(field)
    step = (view.high - view.low) / view.scales / GRID
    slopes = (
        np.column_stack([own_surplus(starts + move) - surplus for move in np.diag(step)]) / step
    )
    squares = np.sum(slopes**2, axis=1, keepdims=True)
    ends = starts - surplus[:, None] * slopes / np.where(squares > tiny**2, squares, np.inf)
    is_curved = np.abs(own_surplus(ends)) > tiny
    for at in np.unique(own[is_curved]):
        x, y = view.ticks
        curves = contour_generator(x, y, field[:, at].reshape(GRID, GRID)).lines(0)
        margin, rows = view.inputs_of(np.vstack([np.empty((0, 2)), *curves])), own == at
        rows &= is_curved
        ends[rows] = margin[KDTree(margin).query(starts[rows])[1]] if curves else np.nan
    drawn = (surplus < -tiny) & np.isfinite(ends).all(axis=1)
    keys = segments(ax, view.points[drawn], ends[drawn] * view.scales + view.means)
    if lost := np.sum(surplus < -tiny) - drawn.sum():
        return [*keys, key("slack, but no margin\nin view", f" ({lost:,})", linestyle="")]
    return keys
