"""A quadratic dual to the working precision: search, prove, and settle ties in fractions."""

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import first_equal_rows
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import public_theta
from expfam_cvx.solution import NATIVE
from expfam_cvx.solvers.exact.digits.ball_algebra import Unproved, middles
from expfam_cvx.solvers.exact.digits.ball_pivoting import BallSystem
from expfam_cvx.solvers.exact.digits.ball_problem import BallProblem, ball_theta
from expfam_cvx.solvers.exact.digits.enclosure import enclosed
from expfam_cvx.solvers.exact.exact_solution import Fields, quadratic_fields
from expfam_cvx.solvers.exact.float_guesses import dual_guess, float_start
from expfam_cvx.solvers.exact.parametric_pivoting import MIDWAY, NoSolution, solve_from
from expfam_cvx.solvers.exact.program_pivoting import complementarity_data
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_optima import dual_optimum


class QuadraticDual:
    """Copies of a row are solved as one row, and share its multipliers by their weights.

    They would make the Hessian singular, which no precision could tell from nearly singular.
    """

    def __init__(self, problem: Problem) -> None:
        inner = posed(problem)
        data = BallProblem(problem)
        targets = inner.sample.targets
        labels = inner.layout.own if targets is None else targets
        firsts = first_equal_rows(np.column_stack([problem.X[inner.rows], labels]))
        totals = 0 * data.weights
        np.add.at(totals, firsts, data.weights)
        self._rows = inner.rows
        self._firsts = inner.rows[firsts]
        self._shares = data.weights / totals[firsts]
        self.data = data if totals.all() else data.with_weights(totals)

        # The native method is slow to find its way from a corner, where a total makes it start.
        solver = None if inner.loss.total else NATIVE
        self._start, self._refusal = float_start(self.data.problem, solver)
        self._guess: Floats | None = None
        # At theta = 0 the rows are tied, which fractions settle quickly from the native's vertex.
        self._is_tied = data.is_rational and self._start.a.any() and not self._start.theta.any()
        if self._is_tied and solver != NATIVE:
            self._start, self._refusal = float_start(self.data.problem, NATIVE)

    def in_balls(self) -> Fields:
        """Each call starts from the face that the last one found."""
        if self._is_tied:
            raise Unproved(np.arange(len(self._start.a)))
        dual = RationalDual(self.data)
        data = complementarity_data(dual.one_sided)
        data[0] = middles(data[0])
        try:
            last = solve_from(BallSystem(dual, data[2] > 0), self._guessed(dual), data)
        except NoSolution:
            self._require_optimum()
            raise Unproved from None
        self._guess = np.where(last.held.any(axis=0), last.held[1], MIDWAY)
        z, thresholds = dual.split(last.z[:, 0])
        return self._shared(quadratic_fields(dual, *enclosed(dual, z, thresholds)))

    def in_fractions(self) -> Fields:
        """For a rational kernel. This always ends, and leaves no tie open."""
        dual = RationalDual(self.data.in_fractions())
        z, thresholds, value = dual_optimum(dual, self._guessed(dual), self._refusal)
        fields = quadratic_fields(dual, z, thresholds, value)
        theta = ball_theta(dual.data, dual.alpha(z))  # Decimals can show its square roots
        fields["theta"] = None if theta is None else public_theta(dual.data.problem, theta)
        return self._shared(fields)

    def _guessed(self, dual: RationalDual) -> Floats:
        return dual_guess(dual, self._start) if self._guess is None else self._guess

    def _require_optimum(self) -> None:
        """Raise the error for a problem with no optimum, if fractions confirm that."""
        data = self.data.in_fractions()
        if not self.data.is_rational:  # what cancels among the points cancels for any kernel
            indicators = self.data.indicators()
            vars(data).update(gram=data.product(indicators, indicators.T))
        dual = RationalDual(data)
        dual_optimum(dual, dual_guess(dual, self._start), self._refusal)

    def _shared(self, fields: Fields) -> Fields:
        for name in ("primal_alpha", "dual_alpha"):
            fields[name][self._rows] = (fields[name][self._firsts].T * self._shares).T
        for name in ("margins", "slacks"):
            fields[name][self._rows] = fields[name][self._firsts]
        return fields
