"""The picture of a counterexample: its points, and both answers over them."""

from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import counted
from expfam_cvx.analysis.contrast import digits_apart
from expfam_cvx.analysis.counterexample import Counterexample
from expfam_cvx.errors import InputError
from expfam_cvx.plot import style
from expfam_cvx.plot.annotations import label_points
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.plane import View, class_keys, groups, leads, scatter
from expfam_cvx.plot.style import GREY, INK, Key, colour, key
from expfam_cvx.problem import Problem
from expfam_cvx.problem.notation import Notation, feature_labels

LINES: tuple[dict[str, Any], ...] = (
    {"color": INK, "linewidth": 5, "linestyle": "-", "alpha": 0.35},
    {"color": colour(8), "linewidth": 2, "linestyle": "--"},
)
"""The second is thin, so that both are seen where they coincide."""
POINT_SIZE = 110
STAR: dict[str, Any] = {"marker": "*", "markersize": 16, "color": colour(5), "linestyle": ""}
RULE: dict[str, Any] = {"color": colour(5), "linestyle": ":", "linewidth": 2}
FLAT = 1e-12
"""Scores that are all smaller are zero but for rounding, which the axis must not magnify."""


def difference(result: Counterexample, ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """Both boundaries in the plane, or both scores along one feature, or else point by point."""
    if result.a is None or result.b is None:
        raise InputError("No counterexample was found, so there is nothing to draw.")
    both = result.a, result.b
    problem = result._setting
    canvas = Canvas(ax, look)
    ax = canvas.ax
    notation = canvas.notation
    X = problem.X
    disputed = X[:0] if result.point is None else result.point[None]
    is_regression = problem.objective.regression
    is_plane = X.shape[1] == 2 and not is_regression
    if is_plane or X.shape[1] == 1:
        names = tuple(feature_labels(problem))
        view = View.around(np.vstack([X, disputed]), names, 0, 1, canvas.limits)
        inputs = view.inputs
        places = X
    else:
        numbers = np.arange(float(len(X))) + notation.first
        view = View.around(numbers[:, None], (notation.point,), 0, 1, canvas.limits)
        ax.xaxis.set_major_locator(style.whole_ticks())
        inputs = X
        places = view.points
        disputed = X[:0]
    digits = digits_apart(float(result.a.value or 0), float(result.b.value or 0), least=4)
    keys = list(class_keys(problem))
    for optimum, line in zip(both, LINES, strict=True):
        value = (
            "no optimum" if optimum.value is None else f"value {float(optimum.value):.{digits}g}"
        )
        if optimum._has_scores:
            value += f"; v({notation.multiplier}) is drawn" if optimum.is_dual else ""
            value += _draw(ax, view, inputs, optimum._predictor.decisions(inputs), line)
        look_of_key = line if optimum._has_scores else {"linestyle": ""}
        keys.append(key(style.clipped(optimum.name, 40), f"\n{value}", **look_of_key))
    if not is_plane:
        ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        heights: Any = problem.y if is_regression else np.zeros(len(X))
        places = np.column_stack([places, heights])
        if np.abs([*ax.dataLim.intervaly, *places[:, 1]]).max() < FLAT:
            ax.set_ylim(-1, 1)
    for point in disputed:
        mark = ax.plot(*point, **STAR)[0] if is_plane else ax.axvline(point[0], **RULE)
        keys.append(Key(mark, "where they disagree"))
    _scatter_nested(ax, problem, places)
    view.frame(ax)
    label_points(ax, places, _point_texts(problem, notation))
    if is_plane:
        height = view.names[1]
    elif is_regression:
        height = f"{notation.target}, and prediction"
    else:
        height = "each class's score, in its colour" if len(groups(problem)[1]) > 2 else "score"
    title = f"They differ on {counted(len(X), 'point')}: {style.setting(problem)}"
    return canvas.finish(title, view.names[0], height, keys)


def _draw(ax: Axes, view: View, inputs: Floats, scores: Floats, line: dict[str, Any]) -> str:
    """One answer, and any remark for its key."""
    if len(view.low) == 2:
        plural = {name + "s" * (name != "alpha"): value for name, value in line.items()}
        fields = scores[None] if scores.ndim == 1 else leads(scores).T
        curves = [view.contour(ax, field, [0], **plural) for field in fields]
        return "" if any(curves) else "\n(no boundary in view)"
    along = view.points[:, 0] if len(inputs) == len(view.points) else view.ticks[0]
    for at, curve in enumerate(scores.reshape(len(along), -1).T):
        tint: dict[str, Any] = {"color": colour(at)} if scores.ndim == 2 else {}
        ax.plot(along, curve, marker=style.dots_for(len(along)), **line | tint)
    return ""


def _scatter_nested(ax: Axes, problem: Problem, places: Floats) -> None:
    """Points of several classes often coincide. The later classes then lie inside the earlier."""
    own = groups(problem)[0]
    is_under = np.all(places[:, None] == places, axis=2) & (own[:, None] < own)
    sizes = POINT_SIZE * (1 + is_under.sum(axis=1)) ** 2
    scatter(ax, problem, places, np.ones(len(own), dtype=bool), s=sizes, edgecolors=INK)


def _point_texts(problem: Problem, notation: Notation) -> dict[int, str]:
    return {
        row: notation.points([row]) + (f" ({notation.weight} = {weight:g})" if weight > 1 else "")
        for row, weight in enumerate(problem.sample_weight)
    }
