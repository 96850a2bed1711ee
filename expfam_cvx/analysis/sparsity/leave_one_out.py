"""The leave-one-out error, and its bound by the number of support vectors."""

import numpy as np

from expfam_cvx._support.arrays import Indices
from expfam_cvx.analysis.mistakes import held_out_mistakes, lone_rows, weighted_share
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Solution


def leave_one_out_bound(solution: Solution) -> float | None:
    """The share of the weight on support vectors, where that is a bound."""
    if not _has_bound(solution.problem):
        return None
    return weighted_share(solution.problem, _at_risk(solution))


def leave_one_out_mistakes(solution: Solution, n_jobs: int | None) -> Indices:
    """The rows that a fit without them gets wrong."""
    problem = solution.problem
    lone = lone_rows(problem)
    parts = np.setdiff1d(_at_risk(solution), lone)[:, None]
    wrong = held_out_mistakes(problem, [problem.objective], parts, n_jobs, solution)
    return np.union1d(np.flatnonzero(wrong), lone)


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
