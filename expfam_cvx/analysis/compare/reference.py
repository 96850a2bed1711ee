"""The optimum that every statement is held against, and what it leaves open."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import Floats, middle_row
from expfam_cvx._support.sparse import Table
from expfam_cvx.analysis.compare import residuals
from expfam_cvx.analysis.compare.predicted import steps
from expfam_cvx.analysis.compare.ridge import MOST_FOR_A_RIDGE, RIDGE, ridge_sensitivity
from expfam_cvx.analysis.optima import optima_of
from expfam_cvx.analysis.quantities import has_own_function, samples_of
from expfam_cvx.certificate.resolution import resolutions, row_sizes
from expfam_cvx.errors import ExpfamError, InputError, NotCertifiedError
from expfam_cvx.expansion import Point, Space
from expfam_cvx.formulations import formulate
from expfam_cvx.losses import Loss, StatementLoss
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import all_intercepts
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.solution import Solution, point_of, predictor_of
from expfam_cvx.solvers.read_back import read_point
from expfam_cvx.solvers.solving import solve
from expfam_cvx.trained_model import score_scales

SUMMED_TO = 1e-14
"""The share of an objective's terms that evaluating it in float64 may lose."""
CLOSE = 1e-3
"""Within this share of its own size, a solver's number is recognised as the optimum's."""


@dataclass(frozen=True, eq=False)
class Reference:
    """lower <= the optimum <= upper, and a point that attains it to within their difference."""

    problem: Problem
    point: Point
    lower: float
    upper: float
    solution: Solution | None = None
    """The same point, if it is certified."""
    rounding: float = 0.0
    """How far float64 may have moved either end."""
    tolerance: float = 0.0
    """The share of `size` by which the statement that is held against it may miss."""
    is_for_a_ridge: bool = False
    """Whether that is the default, which excuses only what looks like a ridge."""

    @property
    def is_certified(self) -> bool:
        return self.solution is not None

    @property
    def loss(self) -> Loss:
        return posed(self.problem).loss

    @property
    def error(self) -> float:
        return abs(self.upper - self.lower) + self.rounding + SUMMED_TO * self.size

    @property
    def size(self) -> float:
        """What relative errors are measured against: the problem's own scale at an optimum of 0."""
        size = max(abs(self.lower), abs(self.upper))
        natural = float(np.sum(np.abs(self.point.a) * self.loss.space.sizes[:, :1])) ** 2
        is_zero = -SUMMED_TO * natural <= self.lower <= 0
        return (max(size, natural) if is_zero else size) or 1.0

    @property
    def fitted_share(self) -> float:
        """The share of `size` that is left without what far targets pay, whatever the fit."""
        loss = self.loss
        point = self.point
        if loss.sample.targets is None or not point.a.any():
            return 1.0
        sizes = row_sizes(loss, point)
        scores = self.loss.space.margins(point.theta, point.b) - middle_row(loss.sample.targets)
        fitted = np.maximum(np.abs(scores), sizes.min())
        return float(np.vdot(np.abs(point.a), fitted) / (np.vdot(np.abs(point.a), sizes) or 1))

    @property
    def scale(self) -> float | None:
        """The prior's variance. theta is within sqrt(2 scale e) of the optimum at an error of e."""
        return None if self.loss.scale is None else self.loss.scale / self.loss.gain

    def allowing(self, tolerance: float | None) -> "Reference":
        """The same optimum with a tolerance: by default, that of the customary ridge."""
        if tolerance is None:
            share = RIDGE * ridge_sensitivity(self.problem, self.point) / self.size
            return replace(self, tolerance=min(share, MOST_FOR_A_RIDGE), is_for_a_ridge=True)
        return replace(self, tolerance=float(tolerance), is_for_a_ridge=False)

    def for_a_dual(self, value: float) -> "Reference":
        """A missing constraint raises a dual's value. A ridge lowers it, but for the ball's."""
        is_raised = value > self.upper and not is_ball(self.problem)
        return self.allowing(0) if self.is_for_a_ridge and is_raised else self

    @property
    def close(self) -> float:
        """`CLOSE`, or what the tolerance allows: the value is of second order in theta."""
        return max(CLOSE, self.tolerance**0.5)

    @property
    def length(self) -> float:
        """How long a right statement's variables are, whichever form it has."""
        length = 0.0
        for sample, point in zip(samples_of(self.problem), self.point.functions, strict=True):
            space = sample.space
            parts = point.a, point.alpha, point.b, space.margins(point.theta, point.b)
            length += space.squared_norm(point.theta) ** 0.5 + sum(map(np.linalg.norm, parts))
        return float(length)

    def scores(self, theta: Floats, b: Floats | float = 0) -> Floats:
        """The (m, k) scores of the rows, without the points of `at`."""
        return self.loss.space.scores(theta, b)[: len(posed(self.problem).rows)]

    def distance(self, value: float) -> float:
        """How far a value lies outside the bracket."""
        return max(self.lower - value, value - self.upper, 0.0)

    def cost_of(self, theta: Floats) -> float:
        """The least that a theta's distance from this one adds to the objective, by the prior."""
        if not self.scale:
            return 0.0
        return self.loss.space.squared_norm(theta - self.point.theta) / (2 * self.scale)

    def has_scores(self, scores: Floats, any_intercept: bool = False) -> bool:
        """Whether some optimum gives the rows these (m, k) scores, each to within its own size.

        With `any_intercept`, only theta's part in them counts.
        """
        problem = self.problem
        point = self.point
        inner = posed(problem)
        change = scores - self.scores(point.theta, point.b)
        shift = np.zeros(change.shape[1])  # the part of the change that intercepts can take up
        if problem.intercept:
            shift = np.median(change - change.mean(axis=1, keepdims=True), axis=0)
        if not any_intercept:
            public = shift[1] - shift[0] if inner.layout.is_flat else shift
            shift = all_intercepts(problem, np.clip(public, *self._intercept_moves).squeeze())
        return bool(np.all(np.abs(inner.layout.margins(change - shift)) <= self.closeness))

    def predictions(self, points: Table) -> tuple[Floats, Floats]:
        """The `steps` of what is predicted at prepared points, and how near another's must be."""
        assert self.solution is not None
        found = steps(predictor_of(self.solution).decisions(points))
        sizes = np.abs(found - middle_row(found) if self.problem.objective.regression else found)
        usual, noise = score_scales(self.solution)
        return found, self.close * (sizes + usual) + noise

    @cached_property
    def closeness(self) -> Floats:
        """How near another's margins must be. A far target is no reason to be lenient."""
        loss = self.loss
        point = self.point
        margins = np.abs(self.loss.space.margins(point.theta, point.b))
        sizes = row_sizes(loss, point)
        found = self.close * (np.minimum(margins, sizes) + sizes.min()) + resolutions(loss, point)
        return found[: len(posed(self.problem).rows)]

    @cached_property
    def _intercept_moves(self) -> tuple[Floats, Floats]:
        """How far each public intercept is known to be free to fall, and to rise."""
        try:
            falls, rises = optima_of(self.loss, self.point).threshold_reach()
        except ExpfamError:  # as for a statement with cones
            return np.zeros(1), np.zeros(1)
        return falls[:-1], rises[:-1]


def find_reference(problem: Problem, seconds: float) -> tuple[Reference, Solution]:
    """The certified optimum, or for an objective that has none, the best answer to its primal."""
    solution = solve(problem)
    problem = solution.problem
    certificate = solution.certificate
    if certificate.status != "uncertified":
        ends = certificate.dual_value, certificate.primal_value
        rounding = certificate.rounding * max(map(abs, ends))
        return Reference(problem, point_of(solution), *ends, solution, rounding), solution
    statement = formulate(problem)
    candidates = []
    for solver in residuals.solvers_for(statement.cvxpy_problem):
        outcome = residuals.run(statement.cvxpy_problem, solver, seconds)
        if np.isfinite(outcome.error):
            ends = outcome.value - outcome.error, outcome.value + outcome.error
            candidates.append(Reference(problem, read_point(statement), *ends))
    if not candidates:
        raise NotCertifiedError("No solver could solve the objective's primal. Standardise X.")
    return min(candidates, key=lambda candidate: candidate.error), solution


def open_choices(reference: Reference, solved: Collection[str]) -> tuple[str, ...]:
    """A sentence for each. `solved` names the statements that a cvxpy solver has answered."""
    notes = []
    if "representer" in solved:
        notes += _open_coefficients(reference.loss)
    if not (solved and reference.is_certified):
        return tuple(notes)
    try:
        optima = optima_of(reference.loss, reference.point)
        varies = optima.face.varies[: len(posed(reference.problem).rows)]
    except InputError:  # the set of optima of this kind of statement is not known
        return tuple(notes)
    if varies.any():
        notes.append("α is not unique: other multipliers give the same scores.")
    fall, rise = optima.threshold_reach()
    widths = rise - fall
    of_intercept = widths[:-1].max() if has_own_function(reference.problem) else 0
    threshold = ("R²", 2 * widths[-1]) if is_ball(reference.problem) else ("ρ", widths[-1])
    for name, width in (("The intercept", of_intercept), threshold):
        if width > 0:
            notes.append(f"{name} is not unique: it has a range of {width:.3g} at no cost.")
    return tuple(notes)


def embedded(theta: Floats, source: Space, target: Space) -> Floats:
    """The same function, in a space that has further points after those of `source`."""
    n_further = len(target.basis.diagonal) - len(source.basis.diagonal)
    if source.features is not None or not n_further:
        return theta
    return target.basis.expand(np.pad(theta, [(0, n_further), (0, 0)]))


def _open_coefficients(loss: Loss) -> list[str]:
    samples = {0: loss.sample}
    if isinstance(loss, StatementLoss):
        samples = {
            number: usage.sample.of_data if usage.uses("alpha") else usage.sample
            for number, usage in enumerate(loss.canonical.functions)
            if usage.is_used
        }
    notes = []
    for number, sample in samples.items():
        basis = sample.space.basis
        if sample.space.features is None:
            rank = int(np.count_nonzero(basis.factor.matrix.any(axis=0)))
        else:
            rank = int(np.linalg.matrix_rank(sample.raw_features))
        if rank < len(basis.diagonal):
            beta = f"β of further function {number}" if number else "β"
            gram = "K, with the points of at(Z)," if sample.grown_from else "K"
            notes.append(
                f"The representer form's {beta} is not unique: {gram} has numerical rank {rank}."
            )
    return notes
