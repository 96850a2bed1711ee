"""One label for each level of a family of contours, where there is most room for it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet
from matplotlib.patheffects import withStroke
from scipy.spatial import KDTree

from expfam_cvx._support.arrays import Floats
from expfam_cvx.plot.plane import SHAPE, View
from expfam_cvx.plot.style import FONT, INK

SIZE = 0.1
"""About the width of a label, over the height of the view."""


def label_once(ax: Axes, view: View, contours: Sequence[ContourSet]) -> None:
    """A label avoids the edges and other labels, then training points, and then other levels."""
    curves: dict[float, list[Floats]] = {}
    for contour in contours:
        for level, pieces in zip(np.asarray(contour.levels), contour.allsegs, strict=True):
            curves.setdefault(level, []).extend(pieces)
    corner = np.array([SHAPE, 1])
    unit = (view.high - view.low) / corner
    places = {level: (np.vstack(pieces) - view.low) / unit for level, pieces in curves.items()}
    points, labels = (view.points - view.low) / unit, np.empty((0, 2))
    for level, at in places.items():
        others = np.vstack([points, *(place for key, place in places.items() if key != level)])
        to_edge = np.minimum(at, corner - at).min(axis=1)
        overlap = np.maximum(SIZE - np.minimum(2 * to_edge, KDTree(labels).query(at)[0]), 0)
        covered = np.maximum(0.7 * SIZE - KDTree(points).query(at)[0], 0)
        best = at[np.lexsort((-KDTree(others).query(at)[0], covered, overlap))[0]]
        labels = np.vstack([labels, best])
        x, y = view.low + best * unit
        text = ax.text(x, y, f"{level:g}", ha="center", va="center", color=INK, fontsize=FONT - 2)
        text.set(zorder=5, path_effects=[withStroke(linewidth=3, foreground="white")])
