"""A solved problem: its coefficients, its proof, and its predictions."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices, Labels, Mask, frozen, ordinary_largest
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.named import Named
from expfam_cvx.certificate import Certificate, proved
from expfam_cvx.certificate.resolution import UNSEEN
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Point, Sample
from expfam_cvx.predictor import (
    NO_ROWS,
    Expansion,
    FittedFunction,
    Outline,
    Predictor,
    StatedDecision,
    least_margins,
    margins_of,
)
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import (
    inner_entries,
    inner_intercept,
    public_entries,
    public_intercept,
    public_theta,
    to_rows,
)
from expfam_cvx.problem.geometry import Geometry, geometry, squared_lengths

NATIVE = "native"
"""The name under which the package's own methods are asked for and reported."""
THRESHOLD_ROUNDING = 1e-12
"""The share of a threshold by which a margin that was solved to meet it may miss."""
NO_VARIABLES = Named("variable")
NO_MULTIPLIERS = Named("constraint")


@dataclass(frozen=True)
class Attempt:
    """One try of one solver: why it was chosen, and what came of it."""

    solver: str
    form: str
    reason: str
    outcome: str
    seconds: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Tabular):
    """An answer to `problem`. Arrays have a row for each of the caller's rows."""

    problem: Problem
    primal_alpha: Floats
    """(m,): f = K @ primal_alpha + intercept. (m, k): K @ primal_alpha @ c @ c.T + intercept."""
    dual_alpha: Floats
    """The multipliers of the margins: (m,), or (m, k) with 0 in each row's own class.

    If a statement uses `model.scores`, that place holds the multiplier of the row's common level.
    """
    intercept: Floats | float
    rho: float | None
    theta: Floats | None
    certificate: Certificate
    attempts: tuple[Attempt, ...]
    """Every try in order. The last is the one that produced this answer."""
    variables: Named = field(default_factory=lambda: NO_VARIABLES)
    """Those that a statement made, by name."""
    multipliers: Named = field(default_factory=lambda: NO_MULTIPLIERS)
    """Those of a statement's named constraints, with cvxpy's signs."""
    functions: tuple[FittedFunction, ...] = ()
    """If a statement uses `at` or `function`: the model's own, and then each further one."""
    _pair: tuple[Floats, Floats] | None = None
    _point: Point | None = None
    """Where there are `functions`, the whole answer, of which the arrays above are a part."""
    _digest: str | None = None
    """That of a statement with points or a decision. A copy of the solution reads it anew."""

    @property
    def value(self) -> float:
        return self.certificate.primal_value

    @cached_property
    def expansion_error(self) -> float:
        """The error of the answer when `primal_alpha` stands for theta. Its terms may cancel."""
        if self.theta is None:
            return self.certificate.error
        from expfam_cvx.solvers.certifying import expansion_error

        return expansion_error(self.problem, point_of(self), self.intercept)

    @property
    def form(self) -> str:
        return self.attempts[-1].form

    @property
    def solver(self) -> str:
        return self.attempts[-1].solver

    @property
    def classes(self) -> Labels | None:
        return self.problem.classes

    @property
    def support(self) -> Indices:
        """The rows with a non-zero multiplier, in order."""
        return np.flatnonzero(self.dual_alpha.reshape(len(self.dual_alpha), -1).any(axis=1))

    @cached_property
    def margins(self) -> Floats:
        """M on the training rows, shaped like `dual_alpha`. Without classes it is f(x_i)."""
        predictor = predictor_of(self)
        if self.classes is None:
            return frozen(predictor.scores(self.problem.data))
        find = predictor.decisions if predictor.decision else predictor.scores
        return frozen(margins_of(find(self.problem.data), self._is_own))

    @property
    def log_odds_ratio(self) -> Floats:
        """log R: each training row's margin over its closest rival."""
        return self.margins if self.classes is None else least_margins(self.margins, self._is_own)

    def log_odds_ratio_at(self, X: Any, y: Any) -> Floats:
        """log R of any labelled rows. It is positive just where the label wins outright."""
        return predictor_of(self).log_odds_ratio_at(X, y)

    @property
    def slacks(self) -> Floats | None:
        """xi: one for each row, or for each entry where rivals do not share one.

        None for a likelihood, and for a statement, whose slacks are its own variables.
        """
        problem = self.problem
        loss = posed(self.problem).loss
        margins = self.margins
        if margins.ndim == 2:
            margins = np.where(self._is_own, np.inf, margins)
        rho = loss.threshold if self.rho is None else self.rho
        slacks = loss.slacks(margins, rho, problem.data, problem.y)
        return None if slacks is None else np.where(slacks <= self._resolution, 0.0, slacks)

    @property
    def norm(self) -> float:
        """|theta|, in the kernel's feature space."""
        return self._geometry.norm

    @property
    def geometric_margin(self) -> float | None:
        """How far the margin lies from the boundary, for two classes: 1/|theta|, or rho/|theta|.

        For novelty, how far the boundary lies from the origin. None if it is no hyperplane.
        """
        return self._geometry.geometric_margin

    @property
    def distances(self) -> Floats | None:
        """Like `margins`, but as distances from the boundary, negative on its wrong side."""
        return self._geometry.distances

    def decision_function(self, X: Any) -> Floats:
        """Scores, (n,) or (n, k). For novelty f - rho, which is exactly 0 on the boundary."""
        return predictor_of(self).decision_function(X)

    def predict(self, X: Any) -> Labels:
        """The best class of each row, or its target. For novelty, +1 is normal and -1 novel."""
        return predictor_of(self).predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """p(y | x), with a column for each of `classes`."""
        return predictor_of(self).predict_proba(X)

    def __repr__(self) -> str:
        value = proved(self.value, self.certificate)
        return f"<Solution of {self.problem.objective!r}: value {value}{support_clause(self)}>"

    @property
    def _is_own(self) -> Mask:
        """Each training row's class, marked among all the classes."""
        assert self.problem.y is not None
        return self.problem.y[:, None] == self.classes

    @cached_property
    def _geometry(self) -> Geometry:
        problem = self.problem
        space = posed(problem).loss.space
        point = point_of(self)
        theta = point.theta
        asked = self.rho if self.rho is not None else posed(problem).loss.threshold or 1
        products = theta.T @ space.basis.pairing(theta)
        squares = squared_lengths(products, getattr(posed(problem).layout, "code", None))
        # A theta of zero comes out as rounding, which would be a boundary at a vast distance.
        terms = np.abs(point.alpha).sum() * space.sizes.max()
        dust = (UNSEEN * EPS * terms) ** 2
        if self.theta is None:  # the square itself is then a sum that cancels
            dust = EPS * terms**2 / len(theta)
        squares[squares <= dust] = 0
        boundary = asked if problem.y is None else 0
        margins = np.where(abs(self.margins - boundary) <= self._resolution, boundary, self.margins)
        return geometry(problem, squares, margins, asked, math.sqrt)

    @cached_property
    def _resolution(self) -> float:
        """Margins closer than this to their threshold are on it."""
        point = point_of(self)
        space = posed(self.problem).loss.space
        noise = space.noise(point.theta, np.abs(point.b) + np.abs(space.offset(point.theta)))
        targets = posed(self.problem).sample.targets
        asked = abs(self.rho or 0) if targets is None else ordinary_largest(targets) / UNSEEN
        return float(UNSEEN * ordinary_largest(noise) + THRESHOLD_ROUNDING * asked)


def is_exact(result: object) -> TypeGuard[Any]:
    """Whether it is an `ExactSolution`, whose class would bring the whole exact solver with it."""
    return hasattr(type(result), "to_solution")


def in_floats(result: Any) -> Any:
    """An exact solution as a `Solution`, and anything else as it is."""
    return result.to_solution() if is_exact(result) else result


def support_clause(solution: Any) -> str:
    """For the repr of a solution, in floats or exact."""
    count = len(solution.support)
    if solution.functions and not count:  # then the rows may matter to other functions than f
        return ""
    return f", {count} of {len(solution.problem.data)} points in the support"


def solution_at(
    problem: Problem, point: Point, certificate: Certificate, attempts: tuple[Attempt, ...]
) -> Solution:
    """A point, in the user's conventions."""
    loss = posed(problem).loss
    explicit = loss.space.features is not None
    rho = point.rho + loss.threshold
    has_rho = problem.y is None or loss.has_rho
    solution = Solution(
        problem=problem,
        primal_alpha=frozen(to_rows(problem, point.alpha) + 0.0),  # adding 0.0 turns -0.0 into 0.0
        dual_alpha=frozen(public_entries(problem, point.a) + 0.0),
        intercept=public_intercept(problem, point.theta, point.b),
        rho=float(rho) if has_rho else None,
        theta=frozen(public_theta(problem, point.theta) + 0.0) if explicit else None,
        certificate=certificate,
        attempts=attempts,
        _pair=point.pair,
    )
    if point.pair is not None:
        tied = posed(problem).statement_loss.tied
        variables, multipliers = tied.canonical.named(tied.own_part(Pair(*point.pair)))
        solution = replace(solution, variables=variables, multipliers=multipliers)
    if loss.is_extended:
        solution = replace(solution, functions=fitted_functions(problem, point), _point=point)
    if loss.is_extended or loss.has_decision:
        solution = replace(solution, _digest=posed(problem).statement_loss.canonical.digest)
    return solution


def predictor_of(solution: Solution | Predictor) -> Predictor:
    """The fitted function. It is not kept, since it has a copy of the support's rows."""
    if isinstance(solution, Predictor):  # a model that was stored without its data
        return solution
    problem = solution.problem
    loss = posed(problem).loss
    if solution.functions:
        expansion = solution.functions[0]._predictor.expansion
    else:
        expansion = _expansion(loss.sample, solution.theta, solution.primal_alpha)
    predictor = Predictor(
        outline=Outline.of(problem),
        layout=loss.layout.part(NO_ROWS),
        expansion=expansion,
        intercept=solution.intercept,
        rho=solution.rho,
        normality=loss.normality,
        resolution=solution._resolution if problem.y is None else 0.0,
        is_likelihood=loss.is_likelihood,
        why_no_scores=loss.why_no_scores,
        why_no_boundary=loss.why_no_boundary,
    )
    return (
        replace(predictor, decision=_decision(solution, predictor))
        if loss.has_decision
        else predictor
    )


def _decision(solution: Solution, plain: Predictor) -> StatedDecision:
    """A statement's `decision=`, at this solution's numbers."""
    loss = posed(solution.problem).statement_loss
    canonical = loss.canonical
    assert canonical.decision is not None
    values = loss.values_at(point_of(solution))
    for name, variable in canonical.named_variables.items():
        values[id(variable)] = solution.variables[name]
    predictors = plain, *(each._predictor for each in solution.functions[1:])
    return StatedDecision(canonical.decision, values, predictors)


def fitted_functions(problem: Problem, point: Point) -> tuple[FittedFunction, ...]:
    """Those of a statement, at a point."""
    first, *further = posed(problem).statement_loss.functions
    outline = Outline.of(problem)
    outlines = [outline, *(outline.of_function(function.sample) for function in further)]
    samples = [function.sample for function in (first, *further)]
    return tuple(map(_fitted, outlines, samples, point.functions))


def _fitted(outline: Outline, sample: Sample, point: Point) -> FittedFunction:
    space = sample.space
    layout = space.layout
    # Every row of X keeps its place, as in `primal_alpha`, so one of weight 0 has no coefficient.
    alpha = np.zeros((len(sample.X), point.alpha.size // len(sample.rows)))
    alpha[sample.rows] = point.alpha.reshape(len(sample.rows), -1) + 0.0
    theta = None if space.features is None else point.theta + 0.0
    b = space.at_origin(point.theta, point.b) + 0.0
    intercept = float(b[1] - b[0]) if layout.is_flat else frozen(b)
    expansion = _expansion(sample, theta, alpha)
    predictor = Predictor.of_scores(outline, layout.part(NO_ROWS), expansion, intercept)
    if theta is not None:
        theta = frozen(theta[:, 0] if layout.mixing.shape == (1, 1) else theta)
    alpha = frozen(alpha[:, 0] if layout.is_flat else alpha)
    norm = space.squared_norm(point.theta) ** 0.5
    return FittedFunction(frozen(sample.X), alpha, theta, norm, predictor)


def _expansion(sample: Sample, theta: Floats | None, alpha: Floats) -> Expansion:
    """By the weights of explicit features, or else by the coefficients of all the rows of X."""
    if theta is not None:
        return Expansion(sample.kernel, theta.reshape(len(theta), -1))
    layout = sample.space.layout
    coefficients = alpha.reshape(-1, len(layout.mixing)) @ layout.mixing
    return Expansion.over(sample.kernel, layout.patterns(sample.X), coefficients)


def point_of(solution: Solution) -> Point:
    """The inverse of `solution_at`."""
    digest = solution._digest
    if digest and digest != posed(solution.problem).statement_loss.canonical.digest:
        raise InputError(
            "This solution is a copy, and its statement now has other points or another decision "
            "than when it was solved. Solve it again. To keep a fit, use save."
        )
    if solution._point is not None:
        return solution._point
    problem = solution.problem
    inner = posed(problem)
    alpha = solution.primal_alpha[inner.rows].reshape(-1, len(inner.layout.mixing))
    if solution.theta is None:
        theta = inner.space.expand(alpha)
    else:
        theta = solution.theta.reshape(len(solution.theta), -1)
    rho = 0.0 if solution.rho is None else solution.rho - inner.loss.threshold
    b = inner_intercept(problem, theta, solution.intercept)
    return Point(inner_entries(problem, solution.dual_alpha), alpha, theta, b, rho, solution._pair)
