"""The leave-one-out error, and its bound by the number of support vectors.

The bound is a theorem about one fixed kernel, so every fit here keeps the solution's own, with the
scaling of its columns.
"""

from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Indices, frozen
from expfam_cvx.analysis.mistakes import Measure, RowErrors, judged_rows, weighted_share
from expfam_cvx.analysis.parameter import setting
from expfam_cvx.analysis.refitting import held_out, lone_rows, refuse_unknown_rows, unknown_rows
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.solution import Solution


def leave_one_out_bound(solution: Solution) -> float | None:
    """The share of the weight on support vectors, where that is a bound."""
    if not _has_bound(solution.problem):
        return None
    return weighted_share(solution.problem, _at_risk(solution))


def left_out(solution: Solution, error: RowErrors | None, n_jobs: int | None) -> dict[str, Any]:
    """The fields of a `Sparsity` that come from a fit without each row in turn."""
    problem = solution.problem
    lone = unknown_rows(problem)
    # A row that is not at risk is judged by the solution itself.
    found = np.array(judged_rows(solution, np.arange(len(problem.data))))
    inner = posed(problem)
    if error is not None:
        refuse_unknown_rows(problem)  # such a row is a mistake, but has no scores for `error`
        found[:, inner.rows] = judged_rows(solution, inner.rows, error)
    rows = np.setdiff1d(_at_risk(solution), lone)
    as_it_is = [setting(problem, {})]
    refitted = held_out(problem, as_it_is, rows[:, None], error, n_jobs, solution, keep_kernel=True)
    found[:, rows] = [values[0, rows] for values in refitted]
    margins, usual, errors = found
    margins[lone] = -np.inf
    usual[lone] = errors[lone] = 1
    wrong = inner.rows[usual[inner.rows] > 0]
    return {
        "leave_one_out_margins": frozen(margins),
        "leave_one_out_mistakes": wrong if Measure.of(problem) is Measure.MISTAKES else None,
        "leave_one_out_error": float(np.average(errors[inner.rows], weights=inner.weights)),
    }


def _at_risk(solution: Solution) -> Indices:
    """Without any other row the solution stays optimal, and that row is clear of the margin."""
    problem = solution.problem
    inner = posed(problem)
    if not _has_bound(problem):
        return inner.rows
    is_used = inner.loss.is_active(inner_entries(problem, solution.dual_alpha)).any(axis=1)
    # A class that loses its last row keeps an intercept that nothing holds up.
    lone = lone_rows(problem) if problem.intercept else unknown_rows(problem)
    return np.union1d(inner.rows[is_used], lone)


def _has_bound(problem: Problem) -> bool:
    """Dropping a row must leave the others' terms as they are, which under nu it does not.

    Nor need it in a user's primal. Its structure was confirmed on these rows, and on no others.
    """
    inner = posed(problem)
    structure = inner.objective.structure  # of the rows' total weight
    is_known = (
        is_trusted(problem.objective) and inner.loss.is_closed_form and inner.sample.targets is None
    )
    return is_known and structure(1) == structure(2)
