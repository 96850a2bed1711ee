"""Carry a solution over to another problem on the same rows."""

import math
from dataclasses import replace

from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Point
from expfam_cvx.losses import Hinge, Loss
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, point_of
from expfam_cvx.trained_model import require_data


def warm_point(problem: Problem, start: Solution) -> Point:
    """`start` in the coordinates of `problem`. It need not be feasible there."""
    require_data(start, "a warm start")
    if not isinstance(start, Solution):
        raise InputError(f"start must be a Solution, not {type(start).__name__}.")
    layout = posed(problem).layout
    old = posed(start.problem).loss
    new = posed(problem).loss
    shape = (len(problem.data),) if layout.is_flat else (len(problem.data), layout.n_classes)
    if start.dual_alpha.shape != shape:
        raise InputError(
            f"start has multipliers of shape {start.dual_alpha.shape}, but this problem's have "
            f"shape {shape}. It must solve a problem on the same rows and classes."
        )
    theta = start.theta if _has_same_features(problem, start) else None
    point = point_of(replace(start, problem=problem, theta=theta, _point=None, _digest=None))
    point = replace(point, b=point.b * problem.intercept, rho=point.rho * new.has_rho)
    before = _cap(old)
    after = _cap(new)
    if math.isfinite(before + after) and not new.has_rho:
        # In proportion to the caps, so that what was on its bound still is.
        point = replace(point, a=after / before * point.a)
    return point


def _cap(loss: Loss) -> float:
    """The cap of a row of weight 1."""
    if isinstance(loss, Hinge):
        return loss.row_price or loss.entry_price or math.inf
    return math.inf


def _has_same_features(problem: Problem, start: Solution) -> bool:
    features = posed(problem).space.features
    if features is None or start.theta is None or start.problem.kernel != problem.kernel:
        return False
    return start.theta.size == features.shape[1] * posed(problem).layout.mixing.shape[1]
