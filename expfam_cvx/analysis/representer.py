"""Whether the kernel expansion, `primal_alpha`, is the decision function.

The representer theorem says so if an objective sees theta only through its norm and the training
scores. One that names single weights, as a 1-norm does, may leave the span of the training rows.
One that uses `at` has terms for its points too, and one with `decision=` predicts by that instead.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_cvx._support.sparse import column_maxima
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, point_of

if TYPE_CHECKING:
    from expfam_cvx.solvers.exact import ExactSolution


def follows_multipliers(problem: Problem) -> bool:
    """Whether the multipliers give the expansion, so that only support vectors are in it."""
    loss = posed(problem).loss
    if loss.has_decision or loss.sample.grown_from:
        return False
    return loss.is_closed_form or loss.scale is not None


def is_expansion(solution: Solution | ExactSolution) -> bool:
    """Whether `primal_alpha` gives the scores at any point, and not just at the training rows."""
    return not posed(solution.problem).loss.has_decision and gives_f(solution)


def gives_f(solution: Solution | ExactSolution) -> bool:
    """Whether it gives the model's own function at any point, whatever is then decided.

    In floats it may also fail because its terms cancel. A closed form's `expansion_error` tells
    of that, and here it counts for statements.
    """
    if posed(solution.problem).loss.is_closed_form:
        return True
    if solution.theta is not None:
        return _adds_up_to_theta(solution)
    n_rows = len(solution.primal_alpha)
    return not (solution.functions and solution.functions[0].alpha[n_rows:].any())


def _adds_up_to_theta(solution: Solution | ExactSolution) -> bool:
    problem = solution.problem
    if not isinstance(solution, Solution):
        return _does_exactly(solution)
    loss = posed(problem).loss
    theta = point_of(solution).theta
    features = loss.sample.raw_basis
    alpha = _by_pattern(solution)
    of_points = np.zeros((len(features.diagonal) - len(alpha), alpha.shape[1]))
    miss = features.expand(np.vstack([alpha, of_points]) @ loss.layout.mixing) - theta
    reach = column_maxima(features.matrix)
    reach[reach == 0] = reach.max() or 1  # a new point may have a feature that no row had
    largest = max(np.max(reach @ np.abs(theta)), np.max(np.abs(solution.intercept)))
    if loss.scale is not None:  # only rounding is in doubt, and theta may be nothing else
        largest = max(largest, 1)
    return bool(np.max(reach @ np.abs(miss)) <= LIMITED_GAP * largest)


def _does_exactly(solution: ExactSolution) -> bool:
    from expfam_cvx.solvers.exact.arithmetic import as_fmpqs, as_fractions, product
    from expfam_cvx.solvers.exact.exact_solution import in_fractions
    from expfam_cvx.solvers.exact.rational_problem import RationalProblem

    solution = in_fractions(solution) or solution
    data = RationalProblem(solution.problem, posed(solution.problem).loss.sample)
    alpha = as_fmpqs(_by_pattern(solution))
    assert data.features is not None
    expanded = as_fractions(product(data.features[: len(alpha)].T, alpha @ data.mixing))
    return np.array_equal(expanded.ravel(), np.asarray(solution.theta).ravel())


def _by_pattern(solution: Solution | ExactSolution) -> Any:
    inner = posed(solution.problem)
    return solution.primal_alpha[inner.rows].reshape(-1, len(inner.layout.mixing))
