"""Choose the method for a large hinge in explicit features, by the shape of their table."""

from dataclasses import replace

from expfam_cvx.kernels import Linear
from expfam_cvx.losses import Hinge
from expfam_cvx.losses.kkt import WorkingSet
from expfam_cvx.solvers.large.augmented_lagrangian import augmented_lagrangian
from expfam_cvx.solvers.large.coordinate_descent import coordinate_descent
from expfam_cvx.solvers.large.shrinking import solve_by_shrinking
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.active_set import descend
from expfam_cvx.solvers.refine.refinement import Found, polish
from expfam_cvx.spaces import Gram, Point, Space
from expfam_cvx.spaces.choice import is_wide

MOST_UNKNOWNS = 1000
"""Entries of theta. Each of some dozens of Newton steps factors a matrix of this order."""


def solve_in_features(loss: Hinge, start: Point, monitor: Monitor) -> Found | None:
    """The optimum and its certificate. None leaves the problem to the methods for any kernel."""
    space = loss.space
    assert space.features is not None
    has_newton = None in (loss.structure.row_cap, loss.structure.entry_cap)
    if space.is_sparse:
        point, is_done = coordinate_descent(loss, start, monitor)
        if not is_done and has_newton and not monitor.expired:
            point = augmented_lagrangian(loss, point, monitor)
        found = polish(loss, _centred(loss, point))
        if monitor.expired or found[1].status == "certified":
            return found
        return _through_gram(loss, point, monitor)
    if is_wide(space):
        found = _through_gram(loss, start, monitor)
    elif has_newton and space.features.shape[1] * space.layout.axes.shape[1] <= MOST_UNKNOWNS:
        point = augmented_lagrangian(loss, start, monitor)
        found = polish(loss, descend(loss, point.a, point.thresholds, monitor))
    else:
        return None
    return found if found[1].status == "certified" or monitor.expired else None


def _through_gram(loss: Hinge, start: Point, monitor: Monitor) -> Found:
    """Solve on the features' inner products, so that nothing is as long as theta."""
    space, features, matrix = loss.space, loss.space.features, None
    assert features is not None
    if not space.is_sparse:  # it is smaller than the features
        matrix = features @ features.T
    by_gram = Space(Gram(Linear(), features, matrix), space.layout, space.has_intercept)
    twin = Hinge(replace(loss.sample, space=by_gram), loss.structure)
    point = solve_by_shrinking(twin, replace(start, theta=by_gram.expand(start.alpha)), monitor)[1]
    return polish(loss, replace(point, theta=space.expand(point.alpha)))


def _centred(loss: Hinge, point: Point) -> Point:
    """With exactly balanced multipliers, and b and rho in the middle of what those leave open."""
    if not (loss.space.has_intercept or loss.has_rho):
        return point
    a, surplus = loss.dual_set.restore(point.a), loss.space.margins(point.theta) - loss.linear
    thresholds = WorkingSet.at(loss, a).thresholds(surplus, point.thresholds)
    alpha = loss.space.alpha((loss.scale or 1) * a)
    return Point(a, alpha, point.theta, thresholds[:-1], float(thresholds[-1]))
