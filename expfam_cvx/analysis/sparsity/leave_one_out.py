"""The leave-one-out error, and its bound by the number of support vectors."""

from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Indices, frozen
from expfam_cvx.analysis.mistakes import errors_of, held_out, lone_rows, row_margins, weighted_share
from expfam_cvx.analysis.parameter import setting
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Solution


def leave_one_out_bound(solution: Solution) -> float | None:
    """The share of the weight on support vectors, where that is a bound."""
    if not _has_bound(solution.problem):
        return None
    return weighted_share(solution.problem, _at_risk(solution))


def left_out(solution: Solution, n_jobs: int | None) -> dict[str, Any]:
    """The fields of a `Sparsity` that come from a fit without each row in turn."""
    problem, lone = solution.problem, lone_rows(solution.problem)
    if problem.y is None and not problem.loss.knows_boundary:
        raise InputError(f"{problem.objective!r} has no known boundary, so no row is a mistake.")
    margins = row_margins(solution, np.arange(len(problem.data)))
    errors, rows = errors_of(solution, margins), np.setdiff1d(_at_risk(solution), lone)
    refitted = held_out(problem, [setting(problem, {})], rows[:, None], n_jobs, solution)
    margins[rows], errors[rows] = (values[0, rows] for values in refitted)
    margins[lone], errors[lone] = -np.inf, 1
    wrong = problem.rows[errors[problem.rows] > 0]
    return {
        "leave_one_out_margins": frozen(margins),
        "leave_one_out_mistakes": None if problem.objective.regression else wrong,
        "leave_one_out_error": float(np.average(errors[problem.rows], weights=problem.weights)),
    }


def _at_risk(solution: Solution) -> Indices:
    """Without any other row the solution stays optimal, and that row is clear of the margin."""
    problem = solution.problem
    if problem.loss.is_likelihood or not _has_bound(problem):
        return problem.rows
    return np.union1d(solution.support, lone_rows(problem))


def _has_bound(problem: Problem) -> bool:
    """Dropping a row must leave the others' terms as they are, which under nu it does not."""
    structure = problem.float_objective.structure
    is_known = problem.loss.is_closed_form and problem.sample.targets is None
    return is_known and structure(1) == structure(2)
