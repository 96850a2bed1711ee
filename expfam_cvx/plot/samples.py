"""The data alone: the picture of a question, with nothing of its answer."""

from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MultipleLocator

from expfam_cvx.errors import InputError
from expfam_cvx.plot import style
from expfam_cvx.plot.annotations import RowNumbers, label_points, row_texts
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.plane import View, dimensions, scatter_plainly
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution

MOST_RULED_UNITS = 24


def data(
    problem: Problem | Solution | ExactSolution,
    ax: Axes | None = None,
    *,
    row_numbers: RowNumbers = False,
    count_from: int | None = None,
    **look: Unpack[Look],
) -> Axes:
    """The training points, framed as in `regions`. Small whole numbers get squared paper."""
    problem = problem.problem if isinstance(problem, Solution | ExactSolution) else problem
    style.require(problem, Problem, "data")
    if dimensions(problem) is None:
        raise InputError(
            "The data alone can be drawn only for one or two numeric features. Choose two of them."
        )
    texts = row_texts(problem, row_numbers, count_from, look)
    canvas = Canvas(ax, look)
    ax = canvas.ax
    view = View.of(problem, canvas.limits)
    points = view.points
    names = view.names
    view.frame(ax)
    targets = posed(problem).sample.targets
    if targets is not None and dimensions(problem) == 1:
        points = np.column_stack([points, targets])
        names = (*names, canvas.notation.target)
    elif dimensions(problem) == 1:
        points = np.column_stack([points, np.zeros(len(points))])
        names = (*names, "")
        ax.axhline(0, color=style.GREY, zorder=0)
        ax.set(ylim=(-1, 1), yticks=[])
        ax.spines["left"].set_visible(False)
    _rule_paper(ax, view)
    keys = scatter_plainly(ax, problem, points)
    if targets is not None and dimensions(problem) == 2:
        dots = ax.collections[-1]
        keys = []
        dots.set(array=targets, facecolor=None)
        style.colour_bar(ax, dots, canvas.notation.target)
    canvas.finish(f"{len(points):,} training points", names[0], names[1], keys)
    label_points(ax, points, texts)
    return ax


def _rule_paper(ax: Axes, view: View) -> None:
    """So that a student can read off coordinates that are small whole numbers."""
    if np.all(view.points % 1 == 0) and np.all(view.high - view.low <= MOST_RULED_UNITS):
        for axis in (ax.xaxis, ax.yaxis)[: len(view.low)]:
            axis.set_major_locator(MultipleLocator(1))
        ax.grid(color=style.GREY, linewidth=0.6)
        ax.set_axisbelow(True)
