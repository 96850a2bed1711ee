"""Pictures of what one solution decides."""

from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.display_facts import (
    NEGLIGIBLE,
    diagonal_share,
    follows_targets,
    has_boundary,
    has_decision,
    has_free_rho,
    has_probabilities,
    margin_width,
    predicted_scores,
    row_states,
    why_no_predictions,
)
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.analysis.quantities import has_dual_alpha, radius, signs
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Linear
from expfam_cvx.plot import style
from expfam_cvx.plot.annotations import RowNumbers, label_once, label_points, row_texts
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.fits import fit
from expfam_cvx.plot.plane import (
    View,
    centre_of,
    dimensions,
    leads,
    leads_at,
    scatter_further,
    scatter_support,
    state_name,
)
from expfam_cvx.plot.slacks import draw_slacks, lines_to_the_margin
from expfam_cvx.plot.style import (
    BOUNDARY,
    GREY,
    INK,
    MARGIN,
    PALE_GREY,
    STAR,
    Key,
    Keys,
    colour,
    key,
    title_of,
)
from expfam_cvx.predictor import probabilities_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.solution import Solution, predictor_of
from expfam_cvx.solvers.exact import ExactSolution

PROBABILITY_LEVELS = [0.6, 0.75, 0.9, 0.99]
LEVEL_CURVES = 10
"""Of a score that has no boundary."""
BARS = 40
"""Across a histogram."""
_BAR_LOOKS: dict[str, dict[str, Any]] = {
    "bound": {"facecolor": colour(1), "hatch": "///"},
    "free": {"facecolor": colour(0)},
    "support": {"facecolor": colour(4)},
    "inactive": {"facecolor": PALE_GREY},
}


def regions(
    solution: Solution | ExactSolution,
    ax: Axes | None = None,
    *,
    row_numbers: RowNumbers = False,
    count_from: int | None = None,
    slacks: bool = False,
    **look: Unpack[Look],
) -> Axes:
    """The decision regions with their margins, or the novelty boundary, and the support vectors.

    With one feature it draws the scores along the line, and with more than two, `margins`. For
    a regression it draws the fit with its tube, and with more than one feature, the residuals.

    Args:
        row_numbers: True to number every point, or the indices in X of those to number.
        count_from: the number of the first point. By default it is 1, and for the lecture 0.
        slacks: join each point that has a slack to its margin.
    """
    solution = style.as_solution(solution, "regions")
    problem = solution.problem
    texts = row_texts(problem, row_numbers, count_from, look)
    if slacks and not _has_edge(solution):
        raise InputError(f"{problem.objective!r} has no known margin, so no slacks can be drawn.")
    if problem.objective.regression:
        return fit(solution, Canvas(ax, look), texts, slacks)
    if dimensions(problem) is None:
        _refuse_marks(texts or slacks)
        return margins(solution, ax, **look)
    canvas = Canvas(ax, look)
    picture = _scores_on_a_line if dimensions(problem) == 1 else _regions_in_the_plane
    return picture(solution, canvas, texts, slacks)


def _regions_in_the_plane(
    solution: Solution, canvas: Canvas, texts: dict[int, str], slacks: bool
) -> Axes:
    ax = canvas.ax
    problem = solution.problem
    view = View.of(problem, canvas.limits)
    width = margin_width(solution)
    field = leads_at(solution, view.inputs)
    keys = [*scatter_support(canvas, solution, view.points), *scatter_further(ax, solution, view)]
    if has_boundary(problem):
        view.divide(ax, field)
        keys.append(key("boundary", **BOUNDARY))
    else:
        levels = np.linspace(field.min(), field.max(), LEVEL_CURVES).tolist()
        view.contour(ax, field[:, 0], levels, colors=GREY, linestyles="-")
        keys.append(key("level curves of f", color=GREY))
    if width:
        for lead in field.T:
            view.contour(ax, lead, [width], colors=INK, linewidths=1.2, linestyles="--")
        keys.append(key("margin", f" of {width:.3g}", **MARGIN))
    if slacks:
        keys += draw_slacks(ax, lines_to_the_margin(solution, view, field, width))
    if problem.y is None and has_boundary(problem):
        keys += _normal_keys(ax, solution, view)
    view.frame(ax)
    label_points(ax, view.points, texts)
    return canvas.finish(title_of(solution), view.names[0], view.names[1], keys)


def _normal_keys(ax: Axes, solution: Solution, view: View) -> Keys:
    """The key of the region that is not novel. A ball's centre is drawn, if it is in the plane."""
    patch = Patch(color=colour(0), alpha=0.16)
    if not is_ball(solution.problem):
        return [Key(patch, "normal: f ≥ ρ" if _is_of_f(solution.problem) else "normal: score ≥ 0")]
    keys = [Key(patch, "normal: in the ball", f"\nof radius R = {radius(solution):.3g}")]
    if (centre := centre_of(solution)) is not None:
        keys.append(Key(ax.plot(*(centre * view.scales + view.means), **STAR)[0], "centre c"))
    return keys


def _scores_on_a_line(
    solution: Solution, canvas: Canvas, texts: dict[int, str], slacks: bool
) -> Axes:
    ax = canvas.ax
    problem = solution.problem
    rows = posed(problem).rows
    view = View.of(problem, canvas.limits)
    width = margin_width(solution)
    predictor = predictor_of(solution)
    scores = predictor.decisions(view.inputs)
    if scores.ndim == 2:
        _curves(ax, view, leads(scores))
        heights = solution.log_odds_ratio[rows]
        sides = np.ones(len(rows))
        name = "lead over the closest rival"
    else:
        ax.plot(view.ticks[0], scores, color=GREY, linewidth=2.5)
        heights = predictor.decisions(problem.X[rows])
        sides = signs(problem)
        name = _score_name(problem, "f(x)")
    points = np.column_stack([view.points, heights])
    keys = [*scatter_support(canvas, solution, points), *scatter_further(ax, solution, view)]
    if has_boundary(problem):
        keys.append(Key(ax.axhline(0, **BOUNDARY), "boundary"))
    if width:
        lines = [ax.axhline(side * width, **MARGIN) for side in np.unique(sides)]
        keys.append(Key(lines[0], "margin", f" of {width:.3g}"))
    if slacks:
        short = width - sides * heights > NEGLIGIBLE * np.ptp(scores)
        ends = np.column_stack([view.points, sides * width])
        keys += draw_slacks(ax, np.stack([points, ends], axis=1)[short])
    view.frame(ax)
    label_points(ax, points, texts)
    return canvas.finish(title_of(solution), view.names[0], name, keys)


def probabilities(
    solution: Solution | ExactSolution,
    ax: Axes | None = None,
    *,
    row_numbers: RowNumbers = False,
    count_from: int | None = None,
    **look: Unpack[Look],
) -> Axes:
    """Contours of the likeliest class's probability, for a likelihood objective.

    With one feature it draws each class's curve, and with more than two, a histogram.
    """
    solution = style.as_solution(solution, "probabilities")
    problem = solution.problem
    inner = posed(problem)
    if not has_probabilities(problem):
        raise InputError(f"{problem.objective!r} gives no probabilities. Draw it with regions.")
    texts = row_texts(problem, row_numbers, count_from, look)
    canvas = Canvas(ax, look)
    chances = probabilities_of(predictor_of(solution).decisions(problem.data))
    own = chances[inner.rows, inner.layout.own]
    if dimensions(problem) is None:
        _refuse_marks(texts)
        return probability_histogram(canvas, title_of(solution), own)
    view = View.of(problem, canvas.limits)
    scores = predictor_of(solution).decisions(view.inputs)
    view.frame(canvas.ax)
    if dimensions(problem) == 2:
        return _probability_contours(solution, view, scores, canvas, texts)
    _curves(canvas.ax, view, probabilities_of(scores))
    points = np.column_stack([view.points, own])
    keys = scatter_support(canvas, solution, points)
    label_points(canvas.ax, points, texts)
    return canvas.finish(title_of(solution), view.names[0], "p(class | x)", keys)


def _probability_contours(
    solution: Solution, view: View, scores: Floats, canvas: Canvas, texts: dict[int, str]
) -> Axes:
    ax = canvas.ax
    contours = []
    for at, p in enumerate(probabilities_of(scores).T):
        for level in PROBABILITY_LEVELS:
            view.shade(ax, p, level, colour(at), 0.09)
        if curves := view.contour(ax, p, PROBABILITY_LEVELS, colors=INK, linewidths=0.7):
            contours.append(curves)
    label_once(ax, view, contours)
    for lead in leads(scores).T:
        view.contour(ax, lead, [0], colors=INK, linewidths=2)
    keys = [
        *scatter_support(canvas, solution, view.points),
        key("boundary", **BOUNDARY),
        key("probability of the\nlikeliest class", linewidth=0.7),
    ]
    label_points(ax, view.points, texts)
    return canvas.finish(title_of(solution), view.names[0], view.names[1], keys)


def margins(
    solution: Solution | ExactSolution, ax: Axes | None = None, **look: Unpack[Look]
) -> Axes:
    """A histogram of each training point's margin over its closest rival, or of its residual."""
    solution = style.as_solution(solution, "margins")
    canvas = Canvas(ax, look)
    ax = canvas.ax
    values, quantity = _row_values(solution)
    width = margin_width(solution)
    edges, step = _bins(values, width)
    has_states = has_dual_alpha(solution.problem)
    states = row_states(solution) if has_states else {"support": np.ones(len(values), bool)}
    below = np.zeros(len(edges) - 1)
    keys = []
    for state in _BAR_LOOKS:
        if state in states and states[state].any():
            counts = np.histogram(values[states[state]], edges)[0]
            bars: dict[str, Any] = {"edgecolor": INK, "linewidth": 0.5} | _BAR_LOOKS[state]
            ax.bar(edges[:-1], counts, step, below, align="edge", **bars)
            if has_states:
                name = state_name(solution, state, canvas.notation)
                keys.append(Key(Patch(**bars), name, f" ({counts.sum():,})"))
            below = below + counts
    ax.set_ylim(0, 1.06 * below.max())
    if has_boundary(solution.problem):
        keys.append(Key(ax.axvline(0, zorder=0, **BOUNDARY), "boundary"))
    if width:
        edge = "tube" if solution.problem.objective.regression else "margin"
        keys.append(Key(ax.axvline(width, zorder=0, **MARGIN), edge, f" of {width:.3g}"))
    ax.yaxis.set_major_locator(style.whole_ticks())
    return canvas.finish(title_of(solution), quantity, "training points", keys)


def _row_values(solution: Solution) -> tuple[Floats, str]:
    """The one number that says most about each row, and its name."""
    problem = solution.problem
    inner = posed(problem)
    if reason := why_no_predictions(problem):
        raise InputError(reason)
    if problem.y is None:
        name = _score_name(problem, "f")
        if has_boundary(problem):
            name += " (below 0 is novel)"
        return predictor_of(solution).decisions(problem.data[inner.rows]), name
    if inner.sample.targets is None:
        return solution.log_odds_ratio[inner.rows], "margin over the closest rival class"
    values = predicted_scores(solution)[inner.rows]
    if follows_targets(solution):
        return np.abs(inner.sample.targets - values), "size of the residual"
    return values, "prediction" if has_decision(problem) else "score f(x)"


def _is_of_f(problem: Problem) -> bool:
    """Whether `decision_function` is f, less any rho."""
    return not (has_decision(problem) or diagonal_share(problem))


def _score_name(problem: Problem, f: str) -> str:
    """That of `decision_function`, for two classes or for novelty."""
    if is_ball(problem):
        return "R² − ‖x − c‖²" if problem.kernel == Linear() else "R² − ‖φ(x) − c‖²"
    if not _is_of_f(problem):
        return "score"
    has_rho = problem.y is None and (has_boundary(problem) or has_free_rho(problem))
    return f"{f} − ρ" if has_rho else f


def _bins(values: Floats, width: float) -> tuple[Floats, float]:
    """The edges of the bars, and their step. The margin is at the middle of a bar."""
    step = np.ptp([*values, 0, width]) / BARS or 1
    if width > step:  # 0 is then between two bars, so that no bar mixes errors with other rows
        step = width / (np.floor(width / step) + 0.5)
    first, last = np.rint((np.array([values.min(), values.max()]) - width) / step)
    return width + step * (np.arange(first, last + 2) - 0.5), step


def probability_histogram(canvas: Canvas, title: str, p: Floats) -> Axes:
    """A histogram of the probability that each training row's own label has."""
    bins = np.linspace(0, 1, BARS + 1).tolist()
    canvas.ax.hist(p, bins, edgecolor=INK, linewidth=0.5, **_BAR_LOOKS["support"])
    canvas.ax.yaxis.set_major_locator(style.whole_ticks())
    return canvas.finish(title, "probability of the point's own label", "training points")


def _has_edge(solution: Solution) -> bool:
    """Whether there is a line that a slack could be drawn to."""
    problem = solution.problem
    if problem.y is None:
        return has_boundary(problem)
    return has_residuals(problem) or bool(margin_width(solution))


def _refuse_marks(asked: object) -> None:
    if asked:
        raise InputError(
            "Numbered points and slacks need one or two numeric features: this is a histogram."
        )


def _curves(ax: Axes, view: View, curves: Floats) -> None:
    """A curve for each class along the one feature."""
    for at in range(curves.shape[1]):
        ax.plot(view.ticks[0], curves[:, at], color=colour(at), linewidth=2)
