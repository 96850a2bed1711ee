"""Text in a picture, where it hides least: beside training points, and on contours."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet
from matplotlib.patheffects import withStroke
from scipy.spatial import KDTree

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import check_count
from expfam_cvx.errors import InputError
from expfam_cvx.plot.canvas import Look, notation_of
from expfam_cvx.plot.plane import SHAPE, View
from expfam_cvx.plot.style import FONT, INK
from expfam_cvx.problem import Problem, posed

MOST_NUMBERED_ROWS = 200
_CORNERS = np.array([[1, 1], [-1, 1], [1, -1], [-1, -1]])
_LETTER = np.array([0.02, 0.06])
"""About the size of a letter, as shares of the width and the height of the axes."""
_LEVEL_WIDTH = 0.1
"""About the width of a contour's label, over the height of the view."""

RowNumbers = bool | Iterable[int]


def row_texts(
    problem: Problem, chosen: RowNumbers, count_from: int | None, look: Look
) -> dict[int, str]:
    """The number of each chosen row, by its place among the rows of positive weight."""
    if count_from is None:
        count_from = notation_of(look).first
    check_count("count_from", count_from, least=0)
    inner = posed(problem)
    if isinstance(chosen, bool | np.bool_):
        chosen = inner.rows.tolist() if chosen else []
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        raise InputError(f"row_numbers must be True or a list of rows, not {chosen!r}.")
    rows = list(chosen)
    if len(rows) > MOST_NUMBERED_ROWS:
        raise InputError(
            f"{len(rows):,} numbers would hide the picture. Leave them out, or in Python list "
            f"{MOST_NUMBERED_ROWS} at most, as in row_numbers=solution.support."
        )
    for row in rows:
        check_count("Each of row_numbers", row, least=0)
        if row not in inner.rows:
            raise InputError(f"There is no row {row} of positive weight, counting from 0.")
    return {int(np.searchsorted(inner.rows, row)): str(row + count_from) for row in sorted(rows)}


def label_points(ax: Axes, points: Floats, texts: Mapping[int, str], joint: str = ", ") -> None:
    """Write `texts[at]` beside `points[at]`, once the limits are set. Equal points share one."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    shared: dict[tuple[float, float], list[str]] = {}
    for at, text in texts.items():
        shared.setdefault(tuple(points[at]), []).append(text)
    taken = (points - low) / (high - low)
    for place, parts in shared.items():
        lines = joint.join(parts).split("\n")
        size = _LETTER * [1 + max(map(len, lines)), len(lines)]
        spot = (place - low) / (high - low)
        corner, middle = _clearest_corner(spot, size, taken)
        taken = np.vstack([taken, middle])
        look: dict[str, Any] = {
            "ha": "left" if corner[0] > 0 else "right",
            "va": "bottom" if corner[1] > 0 else "top",
            "path_effects": [withStroke(linewidth=3, foreground="white")],
            "xytext": 6 * corner,
            "textcoords": "offset points",
        }
        ax.annotate("\n".join(lines), place, fontsize=FONT, color=INK, zorder=6, **look)


def _clearest_corner(spot: Floats, size: Floats, taken: Floats) -> tuple[Floats, Floats]:
    """The direction from `spot` in which a text hides least, and the text's middle there."""
    middles = spot + 0.6 * size * _CORNERS
    distances = np.abs((middles[:, None] - taken) / size).max(axis=2)  # in units of the text
    crowd = (1.5 - distances).clip(0).sum(axis=1)
    is_outside = (np.abs(spot + 1.1 * size * _CORNERS - 0.5) > 0.5).any(axis=1)
    best = np.argmin((crowd + is_outside).round(6))  # so that rounding breaks no tie
    return _CORNERS[best], middles[best]


def label_once(ax: Axes, view: View, contours: Sequence[ContourSet]) -> None:
    """A label avoids the edges and other labels, then training points, and then other levels."""
    curves: dict[float, list[Floats]] = {}
    for contour in contours:
        for level, pieces in zip(np.asarray(contour.levels), contour.allsegs, strict=True):
            curves.setdefault(level, []).extend(pieces)
    corner = np.array([SHAPE, 1])
    unit = (view.high - view.low) / corner
    places = {level: (np.vstack(pieces) - view.low) / unit for level, pieces in curves.items()}
    points = (view.points - view.low) / unit
    labels = np.empty((0, 2))
    for level, at in places.items():
        others = np.vstack([points, *(place for key, place in places.items() if key != level)])
        to_edge = np.minimum(at, corner - at).min(axis=1)
        overlap = np.maximum(_LEVEL_WIDTH - np.minimum(2 * to_edge, KDTree(labels).query(at)[0]), 0)
        covered = np.maximum(0.7 * _LEVEL_WIDTH - KDTree(points).query(at)[0], 0)
        best = at[np.lexsort((-KDTree(others).query(at)[0], covered, overlap))[0]]
        labels = np.vstack([labels, best])
        x, y = view.low + best * unit
        text = ax.text(x, y, f"{level:g}", ha="center", va="center", color=INK, fontsize=FONT - 2)
        text.set(zorder=5, path_effects=[withStroke(linewidth=3, foreground="white")])
