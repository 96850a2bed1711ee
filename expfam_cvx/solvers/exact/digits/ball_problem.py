"""A typed problem whose kernel is evaluated in balls, at whatever the working precision is."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb_mat, ctx

from expfam_cvx._support.arrays import Indices
from expfam_cvx._support.sparse import first_equal_rows
from expfam_cvx.errors import KernelError
from expfam_cvx.kernels import balls
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.arithmetic import Numbers, as_fmpqs
from expfam_cvx.solvers.exact.digits.ball_algebra import Unproved, is_definite
from expfam_cvx.solvers.exact.rational_problem import (
    NOT_SEMIDEFINITE,
    RationalProblem,
    has_rational_kernel,
    rational_gram,
)
from expfam_cvx.solvers.exact.typed_problem import TypedProblem


class _Evaluated(NamedTuple):
    """K at one precision, as an array and as FLINT's matrix."""

    bits: int
    gram: Numbers
    matrix: arb_mat


class BallProblem(TypedProblem):
    """The data stay exact, and K is evaluated again whenever the precision has changed."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.is_rational = has_rational_kernel(problem)
        self._is_psd = posed(problem).base_kernel.is_psd
        self._evaluated: _Evaluated | None = None

    @cached_property
    def firsts(self) -> Indices:
        """For each pattern, the first one that is the same point."""
        return first_equal_rows(self._table(self.rows))

    @property
    def gram(self) -> Numbers:
        return self._at_this_precision().gram

    def in_fractions(self) -> RationalProblem:
        twin = RationalProblem(self.problem)
        vars(twin).update(weights=self.weights, kernel=self.kernel, points=self.points)
        return twin

    def kernel_at(self, left: Numbers, right: Numbers) -> Numbers:
        if self.kernel is not None and balls.is_standard(self.kernel):
            return balls.gram_entries(self.kernel, left, right)
        if self.kernel is None:
            return self.product(balls.as_balls(left), balls.as_balls(right).T)
        return balls.as_balls(rational_gram(self.kernel, left, right))

    def product(self, left: Numbers, right: Numbers) -> Numbers:
        return balls.product(left, right)

    def outputs(self, coefficients: Numbers) -> Numbers:
        """Copies of a point are added up first, so that what cancels does so exactly."""
        gathered = np.zeros_like(coefficients)
        np.add.at(gathered, self.firsts, coefficients)
        return balls.entries(self._at_this_precision().matrix * balls.as_matrix(gathered))

    def theta(self, alpha: Numbers) -> Numbers | None:
        return ball_theta(self, alpha)

    def indicators(self) -> Numbers:
        """Features that say only which point a pattern is. Whatever cancels here does so in phi."""
        return (self.firsts[:, None] == self._distinct).astype(int).astype(object)

    def is_definite(self) -> bool | None:
        """Whether the distinct patterns are proved independent."""
        distinct = self._distinct
        return not len(distinct) or is_definite(self.gram[np.ix_(distinct, distinct)])

    @cached_property
    def _distinct(self) -> Indices:
        """One of each pattern, but for the origin if phi is zero there."""
        distinct = np.unique(self.firsts)
        origin = 0 * (self.points[:1, :1] if self.is_precomputed else self.points[:1])
        is_null = self.kernel_at(origin, origin)[0, 0] == 0
        return distinct[self.points[distinct].any(axis=1)] if is_null else distinct

    def _at_this_precision(self) -> _Evaluated:
        if self._evaluated is None or self._evaluated.bits != ctx.prec:
            gram = self.kernel_at(self.points, self.points)
            self._evaluated = _Evaluated(ctx.prec, gram, balls.as_matrix(gram))
            if not self._is_psd:
                self._require_semidefinite()
        return self._evaluated

    def _require_semidefinite(self) -> None:
        assert self.kernel is not None
        verdict = self.is_definite() if balls.is_standard(self.kernel) else None
        if verdict is False:
            raise KernelError(NOT_SEMIDEFINITE)
        if verdict is None:
            if not self.is_rational:
                raise Unproved
            _ = self.in_fractions().gram  # which refuses what is not semidefinite
        self._is_psd = True


def ball_theta(data: TypedProblem, alpha: Numbers) -> Numbers | None:
    """theta, which may hold square roots. The rest is computed in the arithmetic of `data`."""
    coefficients = alpha @ data.mixing
    if data.kernel is None:
        return data.product(as_fmpqs(data.points).T, coefficients)
    if data.monomials is None:
        return None
    points = as_fmpqs(data.points)
    terms = data.monomials_at(balls.as_balls(points) if isinstance(data, BallProblem) else points)
    if data.problem.intercept:
        # The coefficients then sum to zero, so a constant feature has a weight of exactly 0.
        is_constant = (points == points[0]).all(axis=0)
        terms[:, [is_constant[list(term.columns)].all() for term in data.monomials]] = 0
    roots = np.array([balls.root(term.square) for term in data.monomials])
    return data.product(terms.T, coefficients) * roots[:, None]
