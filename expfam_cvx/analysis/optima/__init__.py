"""The set of all optima of a problem, worked out from any one of them.

`optima_of` gives an `OptimalSet`, and is the one place that asks which kind of loss it has.

    optimal_set.py            what every such set answers
    optimal_face.py           the optimal multipliers: their search, and what is asked of them
    closed_form_optima.py     the conditions of a hinge, and the single optimum of a smooth loss
    twins.py                  a speed-up of the hinge's search, for rows that are alike
    statement_optima.py       the conditions of a quadratic or linear statement
    statement_multipliers.py  the faces of its rows and of its named constraints
    null_space.py             the changes that leave theta as it is
    polytope.py               linear programs over a set of changes
    segment.py                the same for changes along one line
"""

import contextlib
from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx.analysis.optima.closed_form_optima import (
    ClosedFormOptima,
    HingeOptima,
    LikelihoodOptima,
)
from expfam_cvx.analysis.optima.optimal_set import OptimalSet
from expfam_cvx.analysis.optima.statement_multipliers import Varying, row_functions
from expfam_cvx.analysis.optima.statement_optima import StatementOptima, without_room
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Point
from expfam_cvx.formulations.in_cvxpy import n_coefficients
from expfam_cvx.losses import ClosedForm, Entropy, Hinge, Loss, StatementLoss
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, posed, without_structure
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.solution import Solution, point_of, solution_at
from expfam_cvx.solvers.confirmation import MOST_CHECKED_COEFFICIENTS, stated_point

__all__ = [
    "OptimalSet",
    "Varying",
    "at_bounds",
    "functions_at_rows",
    "optima_of",
    "row_multipliers",
    "stated_optima",
    "varying_multipliers",
    "with_true_optima",
]


def optima_of(loss: Loss, point: Point, *, strict: bool = False) -> OptimalSet:
    """All optima, from one of them.

    A hinge and a statement refuse a point that is too rough to tell which constraints are tight.
    Squares need that only for their thresholds, and refuse it only if they are `strict`.
    """
    if isinstance(loss, Hinge):
        return HingeOptima(loss, point, strict=True)
    if isinstance(loss, Entropy):
        return LikelihoodOptima(loss, point, strict=False)
    if isinstance(loss, ClosedForm):
        return ClosedFormOptima(loss, point, strict)
    assert isinstance(loss, StatementLoss)
    return StatementOptima(loss, point)


def stated_optima(solution: Solution) -> StatementOptima:
    """Those of the primal as it is stated, even where its structure was solved."""
    inner = posed(solution.problem)
    point = stated_point(solution) if inner.loss.is_closed_form else point_of(solution)
    return StatementOptima(inner.statement_loss, point)


def varying_multipliers(solution: Solution, optima: OptimalSet) -> Varying | None:
    """Of a user's primal, whose rows' multipliers may be only sums. None if that is not known."""
    if isinstance(optima, StatementOptima):
        return optima.multipliers.varying
    if is_trusted(solution.problem.objective):
        return Varying()
    if _can_be_restated(solution.problem):
        with contextlib.suppress(InputError):  # as for numbers that are too rough
            return stated_optima(solution).multipliers.varying
    return None


def functions_at_rows(loss: Loss) -> list[int]:
    """The `row_functions` of a statement. Just for [0], the rows' multipliers are `dual_alpha`."""
    return row_functions(loss) if isinstance(loss, StatementLoss) else [0]


def row_multipliers(solution: Solution) -> Floats:
    """With a row for each row of positive weight, and `functions_at_rows` side by side."""
    inner = posed(solution.problem)
    places = functions_at_rows(inner.loss)
    if places == [0]:
        return inner_entries(solution.problem, solution.dual_alpha)
    m = len(inner.rows)
    functions = point_of(solution).functions
    return np.hstack([np.zeros((m, 0)), *(functions[at].a[:m] for at in places)])


def at_bounds(loss: Loss, a: Floats) -> Mask | None:
    """Which `row_multipliers` have no room to grow; None if that has no meaning, or is unknown."""
    if isinstance(loss, ClosedForm):
        return loss.is_bound(a)
    assert isinstance(loss, StatementLoss)
    return without_room(loss, a) if a.size and loss.canonical.is_quadratic else None


def with_true_optima(solution: Solution) -> Solution:
    """The same answer, with its structure set aside if the primal has another set of optima.

    `solve` confirms a structure at one optimum. A constraint that is idle there may cut off others.
    """
    problem = solution.problem
    inner = posed(problem)
    if is_trusted(problem.objective) or not inner.loss.is_closed_form:
        return solution
    if not _can_be_restated(problem):
        return solution
    with contextlib.suppress(InputError):  # numbers that are too rough are refused by the caller
        claimed = optima_of(inner.loss, point_of(solution))
        stated = stated_optima(solution)
        if not _are_alike(claimed, stated):
            as_stated = without_structure(problem)
            found = solution_at(as_stated, stated.point, solution.certificate, solution.attempts)
            return replace(found, variables=solution.variables, multipliers=solution.multipliers)
    return solution


def _can_be_restated(problem: Problem) -> bool:
    """Whether `stated_optima` are known, and cost about as little as the solve did."""
    is_small = n_coefficients(problem, "factored") <= MOST_CHECKED_COEFFICIENTS
    return is_small and posed(problem).statement_loss.canonical.is_quadratic


def _are_alike(first: OptimalSet, second: OptimalSet) -> bool:
    """Whether the same multipliers vary, and the thresholds can move as far."""
    if not np.array_equal(first.face.varies, second.face.varies):
        return False
    return np.allclose(first.threshold_reach(), second.threshold_reach(), atol=LIMITED_GAP)
