"""The view of data that has one or two features, and the training points in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.analysis.display_facts import row_states
from expfam_cvx.analysis.quantities import further_points, has_dual_alpha, units
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import name_of
from expfam_cvx.plot.canvas import Canvas, Limits, inches_across
from expfam_cvx.plot.style import (
    DARK_GREY,
    GREY,
    INK,
    MOST_KEYS,
    Keys,
    clipped,
    colour,
    key,
    marker,
    state_names,
)
from expfam_cvx.predictor import Outline, Predictor
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import Notation, feature_labels
from expfam_cvx.solution import Solution, predictor_of

GRID = 240
"""Nodes along each axis, at which the scores are computed."""
SHAPE = 1.45
"""The width of a plane over its height."""
ROOM = 1.25
"""A view is so much wider than its points."""
IDLE_SIZE = 30
"""The area of the marker of a row that plays no part, in square points."""


def dimensions(problem: Problem) -> int | None:
    """1 or 2 if every point of that line or plane is an input that the model could be given."""
    has_categories = bool(problem.preprocessing and problem.preprocessing.categories)
    if posed(problem).base_kernel.is_precomputed or has_categories or problem.data.shape[1] > 2:
        return None
    return problem.data.shape[1]


@dataclass(frozen=True)
class View:
    """A box around the rows of positive weight. It is shown in the units of the user's file."""

    points: Floats
    low: Floats
    high: Floats
    names: tuple[str, ...]
    means: Floats
    scales: Floats
    is_to_scale: bool
    grid: int = GRID

    @classmethod
    def of(cls, problem: Problem, limits: Limits) -> "View":
        names = tuple(feature_labels(problem))
        means, scales = units(Outline.of(problem))
        return cls.around(
            problem.X[posed(problem).rows] * scales + means, names, means, scales, limits
        )

    @classmethod
    def around(
        cls, points: Floats, names: tuple[str, ...], means: Any, scales: Any, limits: Limits
    ) -> "View":
        """The box has any `limits` that the caller has set, and elsewhere fits the points."""
        middle = (points.max(axis=0) + points.min(axis=0)) / 2
        reach = np.ptp(points, axis=0) / 2
        reach = ROOM * np.where(reach > 0, reach, reach.max() or max(np.abs(middle).max(), 1))
        preset = [(at, ends) for at, ends in enumerate(limits[: len(reach)]) if ends]
        for at, (first, last) in preset:
            middle[at] = (first + last) / 2
            reach[at] = abs(last - first) / 2
        # A circle is drawn round, unless that would leave much of the picture empty.
        is_to_scale = len(reach) == 2 and 1 / 2 < reach[0] / reach[1] < 4
        if is_to_scale and not preset:
            reach = np.maximum(reach, reach[::-1] * [SHAPE, 1 / SHAPE])
        return cls(points, middle - reach, middle + reach, names, means, scales, is_to_scale)

    @property
    def ticks(self) -> Floats:
        """The grid's coordinates, with a row for each axis."""
        return np.linspace(self.low, self.high, self.grid).T

    @cached_property
    def _mesh(self) -> tuple[Floats, ...]:
        return tuple(np.meshgrid(*self.ticks))

    @property
    def inputs(self) -> Floats:
        """The grid's nodes, in the coordinates of `problem.X`."""
        return self.inputs_of(np.column_stack([axis.ravel() for axis in self._mesh]))

    def inputs_of(self, points: Floats) -> Floats:
        return (points - self.means) / self.scales

    def on_grid(self, values: Floats) -> Floats:
        return values.reshape(self.grid, self.grid)

    def contours(self, values: Floats) -> Any:
        """What gives the level curves as numbers, without drawing them."""
        x, y = self._mesh
        return contour_generator(x, y, self.on_grid(values))

    def frame(self, ax: Axes) -> None:
        ax.set_xlim(self.low[0], self.high[0])
        if len(self.low) == 2:
            ax.set_ylim(self.low[1], self.high[1])
        if self.is_to_scale:
            ax.set_aspect("equal", anchor="W")

    def contour(self, ax: Axes, values: Floats, levels: list[float], **style: Any) -> Any:
        """The curves at those of `levels` that `values` cross; None if they cross none."""
        crossed = [level for level in levels if values.min() < level < values.max()]
        if not crossed:
            return None
        return ax.contour(*self.ticks, self.on_grid(values), crossed, **style)

    def shade(self, ax: Axes, values: Floats, above: float, tint: str, alpha: float) -> None:
        if values.max() > above:
            levels = [above, above + 2 * (values.max() - above)]
            ax.contourf(*self.ticks, self.on_grid(values), levels, colors=tint, alpha=alpha)

    def divide(self, ax: Axes, leads: Floats) -> None:
        """Shade the region in which each column of `leads` is positive, and draw its boundary."""
        for at, lead in enumerate(leads.T):
            self.shade(ax, lead, 0, colour(at), 0.16)
            self.contour(ax, lead, [0], colors=INK, linewidths=2)


def leads(scores: Floats) -> Floats:
    """By how much each class beats its best rival."""
    if scores.ndim == 1:
        return np.outer(scores, [-1, 1])
    second, best = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
    return scores - np.where(scores == best, second, best)


def leads_at(solution: Solution | Predictor, inputs: Floats) -> Floats:
    """By how much each class beats its best rival. For novelty, the one column f - rho."""
    scores = predictor_of(solution).decisions(inputs)
    return scores[:, None] if solution.classes is None else leads(scores)


def groups(problem: Problem) -> tuple[Indices, list[str]]:
    """The class of each row of positive weight, and the classes' names."""
    if problem.classes is None:
        return np.zeros(len(posed(problem).rows), dtype=np.intp), ["training point"]
    prefix = "" if problem.classes.dtype.kind == "U" else "class "
    return posed(problem).layout.own, [prefix + clipped(name) for name in problem.classes]


def class_keys(problem: Problem) -> Keys:
    names = groups(problem)[1]
    keys = [key(name, color=colour(at), marker=marker(at)) for at, name in enumerate(names)]
    return keys if len(keys) <= MOST_KEYS - 5 else []  # the lines and states need keys too


def multipliers(solution: Solution) -> Floats:
    """The multiplier of each row of positive weight; or if it has several, their total size."""
    if not has_dual_alpha(solution.problem):
        raise InputError(
            f"{name_of(solution.problem.objective)} does not use model.f, so its points have no "
            "multipliers to draw. Draw its solution with regions, or its path with errors."
        )
    a = inner_entries(solution.problem, solution.dual_alpha)
    return a[:, 0] if a.shape[1] == 1 else np.abs(a).sum(axis=1)


def state_name(solution: Solution, state: str, notation: Notation) -> str:
    return state_names(notation, is_signed=multipliers(solution).min() < 0)[state]


def multiplier_name(problem: Problem, notation: Notation) -> str:
    """That of `multipliers`."""
    has_several = posed(problem).layout.shape[1] > 1
    return f"Σ {notation.multiplier}" if has_several else notation.multiplier


def centre_of(solution: Solution) -> Floats | None:
    """That of a ball which lies among the points themselves, in the coordinates of `problem.X`."""
    problem = solution.problem
    return solution.theta if is_ball(problem) and problem.kernel == Linear() else None


def crowding(count: int) -> float:
    """The factor by which markers shrink so that `count` of them can be told apart."""
    return float(np.clip((60 / count) ** 0.5, 0.12, 1))


def sized_by(amounts: Floats | Indices) -> Floats:
    """The area of each row's marker, which grows with its amount."""
    return crowding(len(amounts)) * (45 + 155 * amounts / (amounts.max() or 1))


def scatter(ax: Axes, problem: Problem, points: Floats, chosen: Mask, **style: Any) -> None:
    """The `chosen` rows in their classes' shapes, and in their colours unless `style` differs."""
    own = groups(problem)[0]
    sizes = np.broadcast_to(style.pop("s"), len(points))
    sizes = sizes * np.clip(inches_across(ax) / 6, 0.5, 1)  # smaller in a narrow panel
    for at in np.unique(own[chosen]):
        rows = chosen & (own == at)
        look: dict[str, Any] = {"facecolors": colour(at), "edgecolors": colour(at), "zorder": 3}
        ax.scatter(points[rows, 0], points[rows, 1], sizes[rows], marker=marker(at), **look | style)


def scatter_plainly(ax: Axes, problem: Problem, points: Floats) -> Keys:
    """The training rows, with nothing but their classes."""
    shrink = crowding(len(points))
    every = np.ones(len(points), dtype=bool)
    size = 110 * crowding(3 * len(points))
    scatter(ax, problem, points, every, s=size, edgecolors=INK, linewidths=0.6 * shrink)
    return class_keys(problem)


def scatter_further(ax: Axes, solution: Solution, view: View) -> Keys:
    """The points of `at` that are no training rows. Along one feature they lie on the curve."""
    problem = solution.problem
    inputs = further_points(problem)
    if not len(inputs):
        return []
    inputs = inputs[KDTree(problem.X[posed(problem).rows]).query(inputs)[0] > 0]
    points = inputs * view.scales + view.means
    is_seen = np.all((view.low <= points) & (points <= view.high), axis=1)
    if not is_seen.any():
        return []
    seen = points[is_seen]
    if len(view.low) == 1:
        scores = predictor_of(solution).decisions(inputs[is_seen])
        seen = np.column_stack([seen, scores if scores.ndim == 1 else leads(scores).max(axis=1)])
    shrink = crowding(len(seen))
    look: dict[str, Any] = {"marker": "x", "color": colour(8)}
    layer = 5 if len(seen) <= len(view.points) else 2.5  # a grid must not hide the rows
    ax.scatter(seen[:, 0], seen[:, 1], 45 * shrink, linewidths=1.8 * shrink, zorder=layer, **look)
    count = f"{len(seen):,}" if is_seen.all() else f"{len(seen):,} of {len(points):,} in view"
    return [key("point of at(Z)", f" ({count})", markeredgewidth=1.8, **look)]


def scatter_support(canvas: Canvas, solution: Solution, points: Floats) -> Keys:
    """The training rows, with support vectors marked free or bound and sized by alpha."""
    ax = canvas.ax
    problem = solution.problem
    if not has_dual_alpha(problem):
        return scatter_plainly(ax, problem, points)
    alpha = np.abs(multipliers(solution))
    shrink = crowding(len(points))
    keys = list(class_keys(problem))
    sizes = sized_by(alpha)
    outlined = {"s": sizes, "edgecolors": INK, "linewidths": shrink**0.5}
    looks: dict[str, dict[str, Any]] = {
        "inactive": {"s": IDLE_SIZE * shrink, "linewidths": 0},
        "support": outlined,
        "bound": outlined,
        "free": {"s": sizes, "facecolors": "white", "linewidths": 2.2 * shrink**0.5, "zorder": 4},
    }
    samples: dict[str, dict[str, Any]] = {
        "inactive": {"color": DARK_GREY, "markersize": 4},
        "free": {"markerfacecolor": "white", "markeredgewidth": 2, "color": DARK_GREY},
    }
    for state, rows in row_states(solution).items():
        if rows.any():
            scatter(ax, problem, points, rows, **looks[state])
            sample = samples.get(state, {"markerfacecolor": GREY})
            name = state_name(solution, state, canvas.notation)
            keys.append(key(name, f" ({rows.sum():,})", marker="o", **sample))
    name = multiplier_name(problem, canvas.notation)
    if multipliers(solution).min() < 0:
        name = f"|{name}|"
    return [*keys, key(f"size grows with {name}", f",\nup to {alpha.max():.3g}", linestyle="")]
