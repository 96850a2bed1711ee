"""A solved problem: its coefficients, its proof, and its predictions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from expfam_cvx._support.arrays import EPS, Floats, Indices, Labels, frozen, ordinary_largest
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import as_labels, listing
from expfam_cvx._support.sparse import SparseRows, dense, is_sparse
from expfam_cvx.certificate import Certificate, expansion_error, proved
from expfam_cvx.errors import InputError
from expfam_cvx.kernels.objects import OnObjects
from expfam_cvx.kernels.tiles import strips
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import (
    inner_entries,
    inner_intercept,
    public_entries,
    public_intercept,
    public_theta,
    to_rows,
)
from expfam_cvx.problem.geometry import Geometry, geometry, squared_lengths
from expfam_cvx.problem.preprocessing import new_rows
from expfam_cvx.spaces import Point

THRESHOLD_ROUNDING = 1e-12
"""The share of a threshold by which a margin that was solved to meet it may miss."""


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
    _pair: tuple[Floats, Floats] | None = None

    @classmethod
    def at(
        cls, problem: Problem, point: Point, certificate: Certificate, attempts: tuple[Attempt, ...]
    ) -> Solution:
        """A point, in the user's conventions."""
        loss, explicit = problem.loss, problem.space.features is not None
        rho, has_rho = point.rho + loss.threshold, problem.y is None or loss.has_rho
        return cls(
            problem=problem,
            primal_alpha=frozen(to_rows(problem, point.alpha) + 0.0),
            dual_alpha=frozen(public_entries(problem, point.a) + 0.0),
            intercept=public_intercept(problem, point.theta, point.b),
            rho=float(rho) if has_rho else None,
            theta=frozen(public_theta(problem, point.theta) + 0.0) if explicit else None,
            certificate=certificate,
            attempts=attempts,
            _pair=point.pair,
        )

    @property
    def value(self) -> float:
        return self.certificate.primal_value

    @cached_property
    def expansion_error(self) -> float:
        """The error of the answer when `primal_alpha` stands for theta. Its terms may cancel."""
        if self.theta is None:
            return self.certificate.error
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
        scores = scores_at(self, self.problem.data)
        y = self.problem.y
        return frozen(scores if y is None or self.classes is None else self._margins(scores, y))

    @property
    def log_odds_ratio(self) -> Floats:
        """log R: each training row's margin over its closest rival."""
        return self._least(self.margins, self.problem.y)

    def log_odds_ratio_at(self, X: Any, y: Any) -> Floats:
        """log R of any labelled rows. It is positive just where the label wins outright."""
        if self.classes is None:
            raise InputError(
                f"{name_of(self.problem.objective)} has no classes. Use decision_function."
            )
        scores = self.decision_function(X)
        labels = as_labels(y, len(scores))
        if unknown := sorted(set(labels.tolist()) - set(self.classes.tolist())):
            raise InputError(f"y has {unknown[0]!r}, but the classes are {listing(self.classes)}.")
        return self._least(self._margins(scores, labels), labels)

    @property
    def slacks(self) -> Floats | None:
        """xi: one for each row, or for each entry where rivals do not share one.

        None for a likelihood, and for a statement, whose slacks are its own variables.
        """
        problem, loss, margins = self.problem, self.problem.loss, self.margins
        if margins.ndim == 2:
            margins = np.where(self._is_own(problem.y), np.inf, margins)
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
        return decisions_at(self, prepared(self.problem, X))

    def predict(self, X: Any) -> Labels:
        """The best class of each row, or its target. For novelty, +1 is normal and -1 novel."""
        return labels_of(self, self.decision_function(X))

    def predict_proba(self, X: Any) -> Floats:
        """p(y | x), with a column for each of `classes`."""
        if not self.problem.loss.is_likelihood:
            raise InputError(
                f"{name_of(self.problem.objective)} is not a likelihood by its structure, so it "
                "gives no probabilities. Use MAP or MaxLikelihood, or call decision_function."
            )
        return probabilities_of(self.decision_function(X))

    def __repr__(self) -> str:
        return (
            f"<Solution of {self.problem.objective!r}: "
            f"value {proved(self.value, self.certificate)}, "
            f"{len(self.support)} of {len(self.problem.data)} rows in the support>"
        )

    def _is_own(self, labels: Any) -> Any:
        return labels[:, None] == self.classes

    def _margins(self, scores: Floats, labels: Labels) -> Floats:
        is_own = self._is_own(labels)
        if scores.ndim == 1:
            margins = np.where(is_own[:, 1], scores, -scores)
        else:
            margins = np.sum(scores * is_own, axis=1, keepdims=True) - scores
        margins[~is_own.any(axis=1)] = np.nan  # a label that only rows of weight 0 have
        return margins + 0.0

    def _least(self, margins: Floats, labels: Labels | None) -> Floats:
        if margins.ndim == 1:
            return margins
        return np.where(self._is_own(labels), np.inf, margins).min(axis=1)

    @cached_property
    def _geometry(self) -> Geometry:
        problem, space, theta = self.problem, self.problem.space, point_of(self).theta
        asked = self.rho if self.rho is not None else problem.loss.threshold or 1
        products = theta.T @ space.basis.pairing(theta)
        squares = squared_lengths(products, getattr(problem.layout, "code", None))
        # A theta of zero comes out as rounding, which would be a boundary at a vast distance.
        terms = np.abs(self.primal_alpha).sum() * space.sizes.max()
        dust = (64 * EPS * terms) ** 2 if self.theta is not None else EPS * terms**2 / len(theta)
        squares[squares <= dust] = 0
        boundary = asked if problem.y is None else 0
        margins = np.where(abs(self.margins - boundary) <= self._resolution, boundary, self.margins)
        return geometry(problem, squares, margins, asked, math.sqrt)

    @cached_property
    def _resolution(self) -> float:
        """Margins closer than this to their threshold are on it."""
        point, space = point_of(self), self.problem.space
        noise = space.noise(point.theta, np.abs(point.b) + np.abs(space.offset(point.theta)))
        targets = self.problem.sample.targets
        asked = abs(self.rho or 0) if targets is None else ordinary_largest(targets) / 64
        return float(64 * ordinary_largest(noise) + THRESHOLD_ROUNDING * asked)


def point_of(solution: Solution) -> Point:
    """The inverse of `Solution.at`."""
    problem = solution.problem
    alpha = solution.primal_alpha[problem.rows].reshape(-1, len(problem.layout.mixing))
    if solution.theta is None:
        theta = problem.space.expand(alpha)
    else:
        theta = solution.theta.reshape(len(solution.theta), -1)
    rho = 0.0 if solution.rho is None else solution.rho - problem.loss.threshold
    b = inner_intercept(problem, theta, solution.intercept)
    return Point(inner_entries(problem, solution.dual_alpha), alpha, theta, b, rho, solution._pair)


def scores_at(solution: Solution, X: Floats) -> Floats:
    """Scores of rows that are already in the coordinates of `problem.X`."""
    problem = solution.problem
    layout, kernel = problem.layout, problem.base_kernel
    if is_sparse(problem.data):
        X = X if isinstance(X, SparseRows) else SparseRows(X)
    elif is_sparse(X):  # the model is dense, so these are too, a strip at a time
        return np.concatenate([scores_at(solution, dense(X[rows])) for rows in strips(*X.shape)])
    if solution.theta is not None:
        theta = solution.theta.reshape(len(solution.theta), -1)
        outputs = kernel.features(layout.patterns(X)) @ theta
    else:
        coefficients = solution.primal_alpha.reshape(-1, len(layout.mixing)) @ layout.mixing
        used = np.abs(coefficients).sum(axis=1) + kernel.is_precomputed > 0
        used[0] = True  # theta = 0 still needs a shape
        outputs = kernel.times(
            layout.patterns(X), layout.patterns(problem.data)[used], coefficients[used]
        )
    return (outputs[:, 0] if layout.is_flat else layout.scores(outputs)) + solution.intercept


def decisions_at(solution: Solution, X: Floats) -> Floats:
    """`decision_function`, for rows that are already in the coordinates of `problem.X`."""
    if reason := solution.problem.loss.why_no_scores:
        raise InputError(reason)
    with np.errstate(over="ignore", invalid="ignore"):
        scores = scores_at(solution, X)
    for row in np.argwhere(~np.isfinite(scores))[:1, 0]:
        raise InputError(f"Row {row} of X is too large: its scores overflow float64.")
    if solution.problem.y is None:
        excess = solution.problem.loss.normality(scores, solution.rho or 0, X)
        return np.where(np.abs(excess) <= solution._resolution, 0.0, excess)
    return scores


def labels_of(solution: Solution, decisions: Floats) -> Labels:
    """The predictions that go with values of `decision_function`. A tie goes to the first class."""
    problem = solution.problem
    if problem.y is None:
        if reason := problem.loss.why_no_boundary:
            raise InputError(reason)
        return np.where(decisions >= 0, 1, -1)
    if solution.classes is None:
        return decisions
    best = (decisions > 0).astype(int) if decisions.ndim == 1 else decisions.argmax(axis=1)
    return solution.classes[best]


def probabilities_of(decisions: Floats) -> Floats:
    """The sigmoid or the softmax of values of `decision_function`."""
    return softmax(np.outer(decisions, [0, 1]) if decisions.ndim == 1 else decisions, axis=1)


def prepared(problem: Problem, X: Any) -> Floats:
    """A caller's new rows, in the coordinates of `problem.X`."""
    if problem.preprocessing:
        return problem.preprocessing.apply(X)
    if isinstance(problem.kernel, OnObjects):
        return problem.kernel.rows(X)
    why = ", one for each training row" if problem.base_kernel.is_precomputed else ""
    return new_rows(X, problem.data.shape[1], problem.feature_names, why)
