"""Take an approximate answer to the optimum, to the last digits, and certify it."""

from dataclasses import replace

import numpy as np

from expfam_cvx.certificate import Certificate, DualSet, certify
from expfam_cvx.certificate.gap import primal_value
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.active_set import descend
from expfam_cvx.solvers.refine.newton import newton

GOOD_ENOUGH = 1e-12


def origin(problem: Problem) -> Point:
    """theta = 0."""
    zeros = np.zeros(problem.layout.shape)
    return Point.from_multipliers(problem, zeros, 1, np.zeros(problem.layout.n_classes))


def refine(problem: Problem, start: Point, monitor: Monitor) -> tuple[Point, Certificate]:
    """Where Newton's or the active-set method leads from `start`, and the certificate."""
    dual_set = DualSet(problem)
    if dual_set.structure.entropy:
        # A failed solver's answer can be worse than none, where the likelihood has no curvature.
        start = min(start, origin(problem), key=lambda point: primal_value(problem, point))
        point = newton(problem, start.theta, start.b, monitor)
        return point, certify(problem, point)
    a = dual_set.snap(start.a, 1e-6) if start.a.max() > 0 else dual_set.corner()
    return polish(problem, descend(problem, a, np.append(start.b, start.rho), monitor))


def polish(problem: Problem, point: Point) -> tuple[Point, Certificate]:
    """Certify a quadratic problem's optimum, once what is only rounding in theta is dealt with."""
    found = _clear_of_hinges(problem, point)
    is_lost = found[1].status == "uncertified"
    if point.theta.any() and (is_lost or problem.space.v_vanishes(point.a)):
        # With a variable rho, theta = 0 takes rho and b with it.
        zero = replace(point.stretched(0), b=point.b * (point.rho == 0), rho=0.0)
        certificate = certify(problem, zero)
        if certificate.error <= GOOD_ENOUGH or (is_lost and certificate.status == "certified"):
            return zero, certificate
    return found


def _clear_of_hinges(problem: Problem, point: Point) -> tuple[Point, Certificate]:
    """Stretch theta by a few roundings, if a large C would magnify them in the slacks."""
    best = point, certify(problem, point)
    assert problem.structure is not None
    threshold = problem.structure.linear + point.rho
    if threshold <= 0:
        return best
    noise = problem.space.noise(point.theta, point.b)[point.a.any(axis=1)].max(initial=0)
    for roundings in (3, 12, 48):
        if best[1].error <= GOOD_ENOUGH:
            break
        stretched = point.stretched(1 + roundings * noise / threshold)
        certificate = certify(problem, stretched)
        if certificate.error < best[1].error / 2:
            best = stretched, certificate
    return best
