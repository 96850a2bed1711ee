"""The picture of a regression: its fit, its tube and its support vectors."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.display_facts import follows_targets, has_decision, margin_width
from expfam_cvx.plot.annotations import label_points
from expfam_cvx.plot.canvas import Canvas
from expfam_cvx.plot.plane import View, dimensions, scatter_further, scatter_support
from expfam_cvx.plot.slacks import draw_slacks, lines_to_the_tube
from expfam_cvx.plot.style import BOUNDARY, MARGIN, Key, colour, title_of
from expfam_cvx.problem import posed
from expfam_cvx.solution import Solution, predictor_of


def fit(solution: Solution, canvas: Canvas, texts: dict[int, str], slacks: bool) -> Axes:
    """Along one feature, the curve among the targets. With more, residuals by fitted value."""
    ax = canvas.ax
    problem = solution.problem
    width = margin_width(solution)
    fitted = predictor_of(solution).decisions(problem.data[posed(problem).rows])
    f = "prediction" if has_decision(problem) else "f(x)"
    score = f if has_decision(problem) else "score f(x)"
    target = canvas.notation.target
    targets = posed(problem).sample.targets
    assert targets is not None
    is_fit = follows_targets(solution)
    if not is_fit and dimensions(problem) != 1:
        return _targets_by_score(solution, canvas, texts, np.column_stack([fitted, targets]), score)
    if dimensions(problem) == 1:
        view = View.of(problem, canvas.limits)
        curve = predictor_of(solution).decisions(view.inputs)
        level = fitted
        points = np.column_stack([view.points, targets])
        names = (view.names[0], target if is_fit else f"{target}, and {score}")
        if canvas.limits[1] is None:  # beyond the data, a polynomial would dwarf them
            low = min(*targets, *fitted - width)
            high = max(*targets, *fitted + width)
            room = 0.12 * (high - low) or 1
            ax.set_ylim(low - room, high + room)
    else:
        names = (f if has_decision(problem) else "fitted value f(x)", f"residual: {target} − {f}")
        view = View.around(fitted[:, None], names, 0, 1, canvas.limits)
        curve = np.zeros(view.grid)
        level = np.zeros(len(fitted))
        points = np.column_stack([fitted, targets - fitted])
    x = view.ticks[0]
    keys = [*scatter_support(canvas, solution, points)]
    if dimensions(problem) == 1:
        keys += scatter_further(ax, solution, view)
    keys.append(Key(ax.plot(x, curve, **BOUNDARY)[0], "fit" if is_fit else f))
    if width:
        ax.fill_between(x, curve - width, curve + width, color=colour(1), alpha=0.2, linewidth=0)
        ax.plot(x, curve - width, x, curve + width, **MARGIN)
        keys.append(Key(Patch(color=colour(1), alpha=0.2), "tube", f" of ±{width:.3g}"))
    if slacks:
        lines = lines_to_the_tube(points, level, width, np.ptp(targets))
        keys += draw_slacks(ax, lines, "slack" if width else "residual")
    view.frame(ax)
    label_points(ax, points, texts)
    return canvas.finish(title_of(solution), *names, keys)


def _targets_by_score(
    solution: Solution, canvas: Canvas, texts: dict[int, str], points: Floats, score: str
) -> Axes:
    """This shows the link from f to the target, whatever it is."""
    names = (score, canvas.notation.target)
    keys = scatter_support(canvas, solution, points)
    View.around(points[:, :1], names, 0, 1, canvas.limits).frame(canvas.ax)
    label_points(canvas.ax, points, texts)
    return canvas.finish(title_of(solution), *names, keys)
