"""Whether the kernel expansion, `primal_alpha`, is the decision function.

The representer theorem says so if an objective sees theta only through its norm and the training
scores. One that names single weights, as a 1-norm does, may leave the span of the training rows.
"""

import numpy as np

from expfam_cvx._support.sparse import column_maxima
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, point_of
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.arithmetic import as_fmpqs, as_fractions
from expfam_cvx.solvers.exact.rational_problem import RationalProblem


def follows_multipliers(problem: Problem) -> bool:
    """Whether the multipliers give the expansion, so that only support vectors are in it."""
    loss = posed(problem).loss
    return loss.is_closed_form or loss.scale is not None


def is_expansion(solution: Solution | ExactSolution) -> bool:
    """Whether `primal_alpha` gives the scores at any point, and not just at the training rows."""
    return not posed(solution.problem).loss.has_decision and gives_f(solution)


def gives_f(solution: Solution | ExactSolution) -> bool:
    """Whether it gives the model's own function at any point, whatever is then decided.

    In floats it may also fail because its terms cancel. A closed form's `expansion_error` tells
    of that, and here it counts for statements.
    """
    problem = solution.problem
    inner = posed(problem)
    if solution.theta is None or inner.loss.is_closed_form:
        return True
    if isinstance(solution, ExactSolution):
        return _is_exactly(exact(problem) if solution.digits else solution)
    point = point_of(solution)
    features = inner.sample.raw_basis
    miss = features.expand(point.alpha @ inner.layout.mixing) - point.theta
    reach = column_maxima(features.matrix)
    reach[reach == 0] = reach.max() or 1  # a new point may have a feature that no row had
    largest = max(np.max(reach @ np.abs(point.theta)), np.max(np.abs(solution.intercept)))
    if follows_multipliers(problem):  # only rounding is in doubt, and theta may be nothing else
        largest = max(largest, 1)
    return bool(np.max(reach @ np.abs(miss)) <= LIMITED_GAP * largest)


def _is_exactly(solution: ExactSolution) -> bool:
    data = RationalProblem(solution.problem)
    alpha = solution.primal_alpha[posed(solution.problem).rows].reshape(-1, len(data.mixing))
    expanded = as_fractions(data.theta(as_fmpqs(alpha)))
    return np.array_equal(expanded.ravel(), np.asarray(solution.theta).ravel())
