"""Take an approximate answer to the optimum, to the last digits, and certify it."""

from dataclasses import replace

from expfam_cvx.certificate import Certificate
from expfam_cvx.losses import General, Hinge, Loss, Smooth
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.active_set import descend
from expfam_cvx.solvers.refine.newton import newton
from expfam_cvx.spaces import Point

Found = tuple[Point, Certificate]

GOOD_ENOUGH = 1e-12
"""An error that is not worth another try."""
ON_BOUND = 1e-6
"""A solver's multiplier this close to a bound starts on it."""


def refine(loss: Loss, start: Point, monitor: Monitor) -> Found:
    """Where the method for this kind of loss leads from `start`, and the certificate."""
    if isinstance(loss, General):
        point, bracket = loss.optimum(start, lambda: monitor.expired)
        return point, Certificate.of(bracket)
    if isinstance(loss, Smooth):
        # A failed solver's answer can be worse than none, where the loss has no curvature.
        start = min(start, loss.origin(), key=loss.primal)
        return _judged(loss, newton(loss, start.theta, start.b, monitor))
    assert isinstance(loss, Hinge)
    a = loss.dual_set.snap(start.a, ON_BOUND)
    a = a if a.any() else loss.dual_set.corner()
    return polish(loss, descend(loss, a, start.thresholds, monitor))


def polish(loss: Hinge, point: Point) -> Found:
    """Certify a hinge's optimum, once what is only rounding in theta is dealt with."""
    found = _clear_of_hinges(loss, point)
    is_lost = found[1].status == "uncertified"
    if point.theta.any() and (is_lost or loss.space.v_vanishes(point.a)):
        # With a variable rho, theta = 0 takes rho and b with it.
        zero = replace(point.stretched(0), b=point.b * (point.rho == 0))
        zero, certificate = _judged(loss, replace(zero, rho=loss.best_rho(zero)))
        if certificate.error <= GOOD_ENOUGH or (is_lost and certificate.status == "certified"):
            return zero, certificate
    return found


def _clear_of_hinges(loss: Hinge, point: Point) -> Found:
    """Stretch theta by a few roundings, if a large C would magnify them in the slacks."""
    best, threshold = _judged(loss, point), loss.threshold + point.rho
    if threshold <= 0:
        return best
    noise = loss.space.noise(point.theta, point.b)[point.a.any(axis=1)].max(initial=0)
    for roundings in (3, 12, 48):
        if best[1].error <= GOOD_ENOUGH:
            break
        stretched = _judged(loss, point.stretched(1 + roundings * noise / threshold))
        if stretched[1].error < best[1].error / 2:
            best = stretched
    return best


def _judged(loss: Loss, point: Point) -> Found:
    return point, Certificate.of(loss.bracket(point))
