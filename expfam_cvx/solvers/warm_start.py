"""Carry a solution over to another problem on the same rows."""

from dataclasses import replace

from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point
from expfam_cvx.solution import Solution, point_of


def warm_point(problem: Problem, start: Solution) -> Point:
    """`start` in the coordinates of `problem`. It need not be feasible there."""
    if not isinstance(start, Solution):
        raise InputError(f"start must be a Solution, not {type(start).__name__}.")
    layout, old, new = problem.layout, start.problem.structure, problem.structure
    shape = (len(problem.X),) if layout.is_flat else (len(problem.X), layout.n_classes)
    if start.dual_alpha.shape != shape:
        raise InputError(
            f"start has multipliers of shape {start.dual_alpha.shape}, but this problem's have "
            f"shape {shape}. It must solve a problem on the same rows and classes."
        )
    theta = start.theta if _has_same_features(problem, start) else None
    point = point_of(replace(start, problem=problem, theta=theta))
    assert new is not None
    point = replace(point, b=point.b * problem.intercept, rho=point.rho * (new.total is not None))
    if old and old.has_slacks and new.has_slacks and new.total is None:
        # In proportion to the caps, so that what was on its bound still is.
        growth = (new.row_cap or new.entry_cap or 1) / (old.row_cap or old.entry_cap or 1)
        point = replace(point, a=growth * point.a)
    return point


def _has_same_features(problem: Problem, start: Solution) -> bool:
    features = problem.space.features
    if features is None or start.theta is None or start.problem.kernel != problem.kernel:
        return False
    return start.theta.size == features.shape[1] * problem.layout.mixing.shape[1]
