"""The proof that classes are not separable, as a picture."""

from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial import ConvexHull, QhullError

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.analysis.display_facts import read_witness
from expfam_cvx.errors import InputError, NotSeparableError
from expfam_cvx.kernels import Linear
from expfam_cvx.plot import style
from expfam_cvx.plot.annotations import label_points
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.plane import IDLE_SIZE, View, class_keys, crowding, dimensions, scatter
from expfam_cvx.plot.style import DARK_GREY, INK, STAR, Key, colour, key
from expfam_cvx.problem import Problem, posed

MOST_NAMED_ROWS = 25
"""Along an axis."""
MOST_LABELLED_ROWS = 12
"""That have room for upright text."""
CONTRADICTION = "a weighted sum of the constraints, with those on the marked points, reads 0 ≤ −1"


def overlap(error: NotSeparableError, ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """The witness that `error` holds.

    For two linear features it is a point that two hulls share, or without an intercept the
    origin in one hull. Where no such drawing is a proof, it shows the witness's points and weights.
    """
    style.require(error, NotSeparableError, "overlap")
    problem = error.problem
    if problem is None or error.witness is None:
        raise InputError("The error holds no witness to draw.")
    weights, involved = read_witness(problem, error.witness)
    canvas = Canvas(ax, look)
    is_plane = dimensions(problem) == 2
    points = "the marked points" if is_plane else f"these {np.count_nonzero(weights)} points"
    claim = f"for any {canvas.notation.theta}, the margins of {points} have a weighted mean of 0"
    if not len(involved):
        claim = CONTRADICTION
    if not is_plane:
        return _weights_by_row(problem, weights, canvas, claim)
    return _in_the_plane(problem, weights, involved, canvas, claim)


def _in_the_plane(
    problem: Problem, weights: Floats, involved: Indices, canvas: Canvas, claim: str
) -> Axes:
    """Where hulls can show the proof, their claim takes the place of the general one."""
    ax = canvas.ax
    inner = posed(problem)
    own = inner.layout.own
    view = View.of(problem, canvas.limits)
    shown = np.ones(len(own), dtype=bool)
    meeting = None
    if problem.kernel == Linear() and len(involved) == 2 and problem.intercept:
        claim = "the hulls of two classes share a point"
        meeting = weights @ view.points
        for at in involved:
            _hull(ax, view.points[own == at], colour(at), alpha=0.16)
            _hull(ax, view.points[(own == at) & (weights > 0)], colour(at), alpha=0, linewidth=2.5)
    elif problem.kernel == Linear() and len(involved) == 2:
        claim = "the hull of the signed points y x holds the origin"
        meeting = np.zeros(2)
        shown = np.isin(own, involved)
        signed = problem.X[inner.rows] * np.where(own == involved[0], -1, 1)[:, None]
        view = View.around(signed, tuple(f"y × {name}" for name in view.names), 0, 1, canvas.limits)
        _hull(ax, signed[shown], DARK_GREY, alpha=0.16)
        _hull(ax, signed[weights > 0], INK, alpha=0, linewidth=2)
    elif problem.kernel == Linear():
        for at in involved:
            _hull(ax, view.points[own == at], colour(at), alpha=0.1)
    used = weights > 0
    scatter(ax, problem, view.points, shown & ~used, s=IDLE_SIZE * crowding(len(own)), linewidths=0)
    sizes = 70 + 130 * weights / weights.max()
    scatter(ax, problem, view.points, used, s=sizes, edgecolors=INK, zorder=4)
    proof = key("point of the proof,\nand its weight", marker="o", mfc="white")
    keys = [*class_keys(problem), proof]
    if meeting is not None:
        keys.append(Key(ax.plot(*meeting, **STAR)[0], "weighted mean"))
    view.frame(ax)
    if used.sum() <= MOST_LABELLED_ROWS:
        texts = {
            at: f"{canvas.notation.points([inner.rows[at]])}: {weights[at]:.2g}"
            for at in np.flatnonzero(used).tolist()
        }
        label_points(ax, view.points, texts, "\n")
    return canvas.finish(_title(problem, claim), view.names[0], view.names[1], keys)


def corners(points: Floats) -> Floats:
    """Those of the convex hull, in order."""
    try:
        return points[ConvexHull(points).vertices]
    except QhullError:  # the points are on one line, so its ends are the hull
        return np.unique(points, axis=0)[[0, -1]]


def _hull(ax: Axes, points: Floats, tint: str, alpha: float, linewidth: float = 0.8) -> None:
    ax.fill(*corners(points).T, facecolor=(tint, alpha), edgecolor=tint, linewidth=linewidth)


def _weights_by_row(problem: Problem, weights: Floats, canvas: Canvas, claim: str) -> Axes:
    ax = canvas.ax
    used = np.flatnonzero(weights)
    inner = posed(problem)
    used = used[np.lexsort((-weights[used], inner.layout.own[used]))]
    points = np.zeros((len(weights), 2))
    points[used] = np.column_stack([np.arange(len(used)), weights[used]])
    ax.vlines(points[used, 0], 0, weights[used], [colour(at) for at in inner.layout.own[used]])
    scatter(ax, problem, points, weights > 0, s=140 * crowding(len(used)), edgecolors=INK)
    rows = inner.rows[used] if len(used) <= MOST_NAMED_ROWS else inner.rows[:0]
    named = rows + canvas.notation.first
    ax.set_xticks(
        range(len(named)), map(str, named), rotation=90 if len(named) > MOST_LABELLED_ROWS else 0
    )
    ax.set(xlim=(-0.7, len(used) - 0.3), ylim=(0, 1.1 * weights.max()))
    names = (canvas.notation.point, "weight in the proof")
    return canvas.finish(_title(problem, claim), *names, class_keys(problem))


def _title(problem: Problem, claim: str) -> str:
    fault = "Infeasible" if claim == CONTRADICTION else "Not separable"
    return f"{fault} with {style.setting(problem)}:\n{claim}"
