"""Solve a large quadratic problem on the few rows that matter, until no other row objects.

A watch list is the support, and rows that violate their margins or nearly do. The first lists are
wide, and are solved roughly: by cheap updates, on kernel values in single precision. The last are
narrow, only grow, and are solved exactly.
"""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.certificate import DualSet
from expfam_cvx.formulations import best_rho
from expfam_cvx.losses.kkt import Pricing
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point
from expfam_cvx.solvers.large.decomposition import approach, draw, margin_size
from expfam_cvx.solvers.large.subproblems import moves_for
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.active_set import descend

BUDGET = 2**28
"""Bytes of the support vectors' columns of K that may be kept: for all rows, and for a list."""
MOST_FREE = 5000
"""With more free multipliers than this, cheap updates go on for as long as they make progress."""
MOST_ROUGH_LISTS = 20
COARSE, MEDIUM, FINE, FINEST = 0.3, 1e-3, 1e-6, 1e-12
"""The accuracy of the margins that cheap updates aim for, as the lists narrow."""


def solve_by_shrinking(problem: Problem, start: Point, monitor: Monitor) -> tuple[Problem, Point]:
    """The optimum, and a view of `problem` that still holds the kernel values to certify it."""
    everything = np.arange(len(problem.rows))
    point, violation = _roughly(problem.part(everything, BUDGET, rough=True), start, monitor)
    problem, rows = problem.part(everything, 0), everything[:0]
    is_used = point.a.any(axis=1)
    count = 1 + int(2 * np.sum(violation[~is_used] > 0) + np.sum(is_used) // 8)
    while count:
        rows = _widened(problem, point.a, violation, rows, min(count, 3 * len(rows) + 20_000) + 200)
        point = _exactly(problem, rows, point, monitor)
        violation = _violations(problem, point)
        bar = np.maximum(4 * problem.space.noise(point.theta, point.b)[:, 0], violation[rows].max())
        count = 0 if monitor.expired else 2 * int(np.sum(violation > bar))
    return problem, point


def _roughly(problem: Problem, start: Point, monitor: Monitor) -> tuple[Point, Floats]:
    """A point near the optimum, and each row's violation there."""
    dual_set, moves, m = DualSet(problem), moves_for(problem), len(problem.rows)
    a = dual_set.restore(start.a) if start.a.any() else dual_set.corner()
    point = _point(problem, a, np.append(start.b, 0))
    point = replace(point, rho=best_rho(problem, problem.space.margins(point.theta, point.b)))
    is_last = False
    for lists in range(MOST_ROUGH_LISTS + 1):
        gradient = _gradient(problem, point)
        thresholds = moves.thresholds(point.a, gradient, _thresholds(point))
        point = replace(point, b=thresholds[:-1], rho=thresholds[-1])
        violation = Pricing.at(dual_set, point.a).violations(gradient, thresholds)
        noise = problem.space.noise(point.theta, point.b).max()
        is_noisy = noise > margin_size(dual_set, gradient, thresholds) / 100
        if is_last or is_noisy or lists == MOST_ROUGH_LISTS or monitor.expired:
            break
        count = 1500 + 3 * int(point.a.any(axis=1).sum())
        rows = _widened(problem, point.a, violation, np.zeros(0, dtype=np.intp), count)
        part = problem if len(rows) > m / 4 else problem.part(rows, BUDGET // 2)
        rows = np.arange(m) if part is problem else rows
        is_last = part is problem or 2 * int(np.sum(violation > 0)) <= count
        a, accuracy = np.zeros_like(a), MEDIUM if is_last else COARSE
        a[rows], thresholds, _ = approach(part, point.a[rows], thresholds, accuracy, monitor)
        point = _point(problem, a, thresholds)
    return point, violation


def _exactly(problem: Problem, rows: Indices, start: Point, monitor: Monitor) -> Point:
    """The optimum if there were no other rows."""
    part = problem.part(rows, BUDGET)
    dual_set, a = DualSet(part), np.zeros_like(start.a)
    a[rows], thresholds, is_done = approach(part, start.a[rows], _thresholds(start), FINE, monitor)
    if dual_set.is_free(a[rows]).sum() > MOST_FREE:
        a[rows], thresholds, is_done = approach(part, a[rows], thresholds, FINEST, monitor)
        if is_done:
            return _point(problem, DualSet(problem).restore(a), thresholds)
    found = descend(part, a[rows], thresholds, monitor)
    a[rows] = found.a
    point = _point(problem, a, _thresholds(found))
    if not found.theta.any():
        return replace(point.stretched(0), b=found.b)
    return point if problem.space.features is None else replace(point, theta=found.theta)


def _widened(problem: Problem, a: Floats, violation: Floats, rows: Indices, count: int) -> Indices:
    """`rows`, the support, and `count` more."""
    chosen = a.sum(axis=1) > 0
    chosen[rows] = True
    chosen[draw(problem, a, violation, np.flatnonzero(~chosen), count)] = True
    return np.flatnonzero(chosen)


def _point(problem: Problem, a: Floats, thresholds: Floats) -> Point:
    assert problem.structure is not None
    scale = problem.structure.scale or 1
    return Point.from_multipliers(problem, a, scale, thresholds[:-1], float(thresholds[-1]))


def _thresholds(point: Point) -> Floats:
    return np.append(point.b, point.rho)


def _gradient(problem: Problem, point: Point) -> Floats:
    assert problem.structure is not None
    return problem.space.margins(point.theta) - problem.structure.linear


def _violations(problem: Problem, point: Point) -> Floats:
    pricing = Pricing.at(DualSet(problem), point.a)
    return pricing.violations(_gradient(problem, point), _thresholds(point))
