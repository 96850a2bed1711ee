"""The picture of a verdict: the stated classifier over the optimum."""

from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.display_facts import margin_width
from expfam_cvx.analysis.verify import Verdict
from expfam_cvx.analysis.verify.slips import slip_words
from expfam_cvx.errors import InputError
from expfam_cvx.plot import style
from expfam_cvx.plot.annotations import RowNumbers, label_points, row_texts
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.plane import View, dimensions, leads_at, scatter_plainly
from expfam_cvx.plot.slacks import draw_slacks, lines_to_the_margin
from expfam_cvx.plot.style import BOUNDARY, INK, MARGIN, Key, colour, key
from expfam_cvx.problem import posed
from expfam_cvx.solution import Solution, predictor_of

STATED: dict[str, Any] = {"color": colour(8), "linewidth": 3, "linestyle": "-."}
STATED_MARGIN: dict[str, Any] = {"color": colour(8), "linewidth": 1.8, "linestyle": ":"}


def answer(
    verdict: Verdict,
    ax: Axes | None = None,
    *,
    row_numbers: RowNumbers = False,
    count_from: int | None = None,
    slacks: bool = False,
    **look: Unpack[Look],
) -> Axes:
    """The stated boundary and its margins, over those of the nearest optimum.

    With one feature it draws both scores along the line. Otherwise it plots each point's stated
    margin against its optimal one. The options are those of `regions`.
    """
    style.require(verdict, Verdict, "answer")
    problem = verdict.problem
    stated = verdict._stated
    optimum = verdict._optimum
    if stated is None or optimum is None:
        raise InputError(
            "The answer describes no classifier to draw. Give theta (--theta) or dual_alpha "
            "(--dual-alpha). Where those are only a part of what a statement predicts, draw its "
            "solution."
        )
    is_plane = dimensions(problem) == 2 and not problem.objective.regression
    if slacks and not (is_plane and margin_width(optimum)):
        raise InputError("An answer's slacks are drawn in the plane, under a known margin.")
    texts = row_texts(problem, row_numbers, count_from, look)
    canvas = Canvas(ax, look)
    if is_plane:
        points, names, keys = _in_the_plane(canvas, stated, optimum, slacks)
    elif dimensions(problem) == 1 and posed(problem).layout.n_classes == 2:
        points, names, keys = _along_a_line(canvas, stated, optimum)
    else:
        points, names, keys = _row_by_row(canvas.ax, stated, optimum)
    keys = [*scatter_plainly(canvas.ax, problem, points), *keys]
    label_points(canvas.ax, points, texts)
    outcome = "The answer is " + ("optimal" if verdict.optimal else "not optimal")
    if verdict.slips:
        outcome += f": {'; '.join(slip_words(slip, problem) for slip in verdict.slips)}"
    return canvas.finish(f"{style.caption(problem)}\n{outcome}", names[0], names[1], keys)


Drawn = tuple[Floats, tuple[str, ...], list[Key]]
"""Where the rows go, the axes' names, and the keys of what has been drawn."""


def _in_the_plane(canvas: Canvas, stated: Solution, optimum: Solution, slacks: bool) -> Drawn:
    ax = canvas.ax
    view = View.of(optimum.problem, canvas.limits)
    best = leads_at(optimum, view.inputs)
    theirs = leads_at(stated, view.inputs)

    def level_curves(name: str, field: Floats, level: float, line: dict[str, Any]) -> Key:
        plural = {f"{option}s": value for option, value in line.items()}
        curves = [view.contour(ax, lead, [level], **plural) for lead in field.T]
        return key(name, "" if any(curves) else "\n(out of view)", **line)

    view.divide(ax, best)
    keys = [key("optimal boundary", **BOUNDARY)]
    width = margin_width(optimum)
    if width:
        keys.append(level_curves("optimal margin", best, width, MARGIN))
    # Two classes share one boundary, whose dashes would fill in if it were drawn twice.
    distinct = theirs[:, :1] if theirs.shape[1] == 2 else theirs
    keys.append(level_curves("stated boundary", distinct, 0, STATED))
    if width:
        asked = stated.rho or width
        keys.append(level_curves("stated margin", theirs, asked, STATED_MARGIN))
        if slacks:
            keys += draw_slacks(ax, lines_to_the_margin(stated, view, theirs, asked))
    view.frame(ax)
    return view.points, view.names, keys


def _along_a_line(canvas: Canvas, stated: Solution, optimum: Solution) -> Drawn:
    ax = canvas.ax
    problem = optimum.problem
    view = View.of(problem, canvas.limits)
    targets = posed(problem).sample.targets
    keys = []
    for name, solution, line in (("optimum", optimum, BOUNDARY), ("stated", stated, STATED)):
        scores = predictor_of(solution).decisions(view.inputs)
        scores = scores if scores.ndim == 1 else np.diff(scores)
        keys.append(Key(ax.plot(view.ticks[0], scores, **line)[0], name))
    if targets is None:
        ax.axhline(0, color=INK, linewidth=0.6)
        if width := margin_width(optimum):
            ax.axhline(-width, **MARGIN)
            keys.append(Key(ax.axhline(width, **MARGIN), "margin"))
    view.frame(ax)
    heights = np.zeros(len(view.points)) if targets is None else targets
    name = "score" if targets is None else canvas.notation.target
    return np.column_stack([view.points, heights]), (view.names[0], name), keys


def _row_by_row(ax: Axes, stated: Solution, optimum: Solution) -> Drawn:
    problem = optimum.problem
    name = "score" if optimum.classes is None else "margin"
    points = np.column_stack(
        [each.log_odds_ratio[posed(problem).rows] for each in (optimum, stated)]
    )
    ends = [points.min(), points.max()]
    keys = [Key(ax.plot(ends, ends, **BOUNDARY)[0], "equal")]
    return points, (f"optimal {name}", f"stated {name}"), keys
