"""What a page may add about a solution, where its reader might expect another answer.

A row may be on the margin and have no multiplier, an intercept may be missing, or the thresholds
and the multipliers may be only one choice of many. Nobody asked, so a hint never raises an error
or a warning. Where it cannot be sure, it makes no claim.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Indices, Mask
from expfam_cvx._support.rounding import BREAKDOWNS
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.display_facts import function_roles, idle_parts
from expfam_cvx.analysis.optima import Varying, optima_of, stated_optima, with_true_optima
from expfam_cvx.analysis.optima.optimal_set import margin_rooms
from expfam_cvx.analysis.quantities import has_dual_alpha, unknowns
from expfam_cvx.analysis.refitting import solve_after
from expfam_cvx.analysis.sparsity.inspection import sparsity
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.certificate.resolution import resolution
from expfam_cvx.errors import ExpfamError
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, absent_classes, posed
from expfam_cvx.solution import Solution, point_of

if TYPE_CHECKING:
    from expfam_cvx.solvers.exact import ExactSolution

MOST_RESOLVED_ROWS = 500
"""Up to here, a hint may cost a solve of its own."""
CANCELLED = 1e-12
"""An end that is this share of the move that led to it is what rounding left of a zero."""


def idle_margin_rows(solution: Solution) -> Indices:
    """The rows that lie on the margin and have no multiplier: complementarity is not strict."""
    inner = posed(solution.problem)
    loss = inner.loss
    if loss.multipliers(np.zeros(loss.shape)) is not None:
        return np.zeros(0, dtype=int)  # a loss with a gradient has only one set of multipliers
    point = point_of(solution)
    rooms = margin_rooms(loss, point)
    if rooms is None:
        is_reached = _movable_rows(solution)
    else:
        is_reached = np.any(rooms < resolution(loss, point), axis=(0, 2))
    return np.setdiff1d(inner.rows[is_reached], solution.support)


def _movable_rows(solution: Solution) -> Mask:
    """A statement names no margin, but a row that has a multiplier in some optimum is on it."""
    inner = posed(solution.problem)
    is_movable = np.zeros(len(inner.rows), dtype=bool)
    if _is_small(solution.problem) and has_dual_alpha(solution.problem):
        with quietly(), suppress(ExpfamError):  # as for a statement with cones
            is_movable |= optima_of(inner.loss, point_of(solution)).row_face.varies.any(axis=1)
    return is_movable


def wants_intercept(problem: Problem, solution: Solution | None) -> bool:
    """Whether a free intercept would lower the optimum. False also where that is costly to tell."""
    # With a class that has no point, it would only rule that class out.
    if problem.intercept or problem.y is None or len(absent_classes(problem)):
        return False
    if solution is None and not _is_small(problem):
        return False
    with quietly(), suppress(ExpfamError):
        solution = solution or solve_after(None, problem)
        # The optimum's slope in an intercept is the imbalance of the multipliers.
        loss = posed(problem).loss
        a = point_of(solution).a
        imbalance = loss.layout.spread(a).sum(axis=0)
        is_balanced = np.abs(imbalance).max() <= LIMITED_GAP * np.abs(a).sum()
        if loss.is_closed_form and (is_balanced or not _is_small(problem)):
            return not is_balanced
        if not _is_small(problem):  # a statement's `dual_alpha` need not be its whole pull
            return False
        if _has_unique_multipliers(solution):
            return True
        # Other optimal multipliers may balance.
        freed = solve_after(None, problem.replace(intercept=True))
        return solution.value - freed.value > LIMITED_GAP * abs(freed.value)
    return False


def _has_unique_multipliers(solution: Solution) -> bool:
    """False also where that is not known."""
    if is_trusted(solution.problem.objective):
        with suppress(ExpfamError, *BREAKDOWNS):
            return optima_of(posed(solution.problem).loss, point_of(solution)).face.is_unique
    return False


def _is_small(problem: Problem) -> bool:
    """A statement's further points count as rows."""
    n_points = sum(role.n_points for role in function_roles(problem))
    return len(posed(problem).rows) + n_points <= MOST_RESOLVED_ROWS


class Interval(NamedTuple):
    """Over all optima. Several classes have an array at each end, and an end may be infinite."""

    low: Any
    high: Any


def open_thresholds(solution: Solution | ExactSolution) -> dict[str, Interval]:
    """Those of "intercept" and "rho" that are known to vary. Fractions have ends in fractions."""
    problem = solution.problem
    names = {"intercept", "rho"} - idle_parts(problem)
    if unknowns(problem).isdisjoint(names):
        return {}
    with quietly(), suppress(ExpfamError, *BREAKDOWNS):  # then a page makes no claim
        ends = _ends(solution)
        if ends is not None:
            intercept = ends[0] if posed(problem).layout.is_flat else ends[:-1].T
            found = {"intercept": Interval(*intercept), "rho": Interval(*ends[-1])}
            return {
                name: each
                for name, each in found.items()
                if name in names and np.any(each.low != each.high)
            }
    return {}


def is_left_to_sparsity(problem: Problem) -> bool:
    """Whether the ranges can be known, but only by linear programs too large for a report."""
    return not _is_small(problem) and not _has_fixed_theta(problem) and _has_known_optima(problem)


def _ends(solution: Solution | ExactSolution) -> Any:
    """A row (least, greatest) for each intercept and for rho, or None if they are not known."""
    problem = solution.problem
    if not _has_known_optima(problem):
        return None
    if not isinstance(solution, Solution) and not solution.digits:
        from expfam_cvx.solvers.exact.ranges import exact_ends

        return exact_ends(solution)
    if is_left_to_sparsity(problem):
        return None
    if not isinstance(solution, Solution):
        solution = solve_after(None, problem)
    if solution.certificate.status == "uncertified":
        return None
    solution = with_true_optima(solution)
    optima = optima_of(posed(solution.problem).loss, point_of(solution), strict=True)
    changes = np.column_stack(optima.threshold_ranges())
    ends = np.append(solution.intercept, solution.rho or 0)[:, None] + changes
    return np.where(np.abs(ends) < CANCELLED * np.abs(changes), 0, ends)


def _has_fixed_theta(problem: Problem) -> bool:
    return is_trusted(problem.objective) and posed(problem).loss.scale is not None


def _has_known_optima(problem: Problem) -> bool:
    """A statement with cones has none, whatever its structure claims."""
    if is_trusted(problem.objective):
        return True
    canonical = posed(problem).statement_loss.canonical
    return canonical.is_quadratic


def has_other_multipliers(solution: Solution | ExactSolution) -> bool:
    """False also where float64 cannot tell, so that a page makes no claim."""
    with quietly(), suppress(ExpfamError):
        found = solution if isinstance(solution, Solution) else solve_after(None, solution.problem)
        return not sparsity(found).unique
    return False


def other_stated_multipliers(solution: Solution | ExactSolution) -> tuple[Varying, bool]:
    """Those of a user's primal that are known to vary, and whether the rows' are known not to."""
    problem = solution.problem
    if not is_trusted(problem.objective) and _is_small(problem) and _has_known_optima(problem):
        with quietly(), suppress(ExpfamError, *BREAKDOWNS):
            found = solution if isinstance(solution, Solution) else solve_after(None, problem)
            if found.certificate.status != "uncertified":
                optima = stated_optima(found)
                are_rows_unique = has_dual_alpha(problem) and optima.row_face.is_unique
                return optima.multipliers.varying, are_rows_unique
    return Varying(), False
