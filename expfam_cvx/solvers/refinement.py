"""Take an approximate answer to the optimum's last digits.

No solver returns exact zeros. So each kind of loss has an exact method that starts from the
solver's answer: the active-set method for a hinge, Newton's method for a smooth loss, and
sequential quadratic programming for a statement. What is then left is rounding. Where that spoils
the proof, a few nearby points are tried, and the one with the best certificate is kept.
"""

from dataclasses import replace

import numpy as np

from expfam_cvx.certificate import Certificate
from expfam_cvx.cones.balancing import Balanced
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.cones.substitution import Substituted
from expfam_cvx.expansion import Point
from expfam_cvx.losses import ClosedForm, Hinge, Loss, Smooth, StatementLoss
from expfam_cvx.losses.kkt import WorkingSet
from expfam_cvx.solvers.certifying import Judge
from expfam_cvx.solvers.conic.lifting import lifted
from expfam_cvx.solvers.conic.sequential_quadratic import polish
from expfam_cvx.solvers.hinge.active_set import descend
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.smooth.newton import newton

GOOD_ENOUGH = 1e-12
"""A gap that is not worth another try: a thousandth of what a certificate allows."""
ON_BOUND = 1e-6
"""A solver's multiplier this close to a bound starts on it. A wrong guess costs one step."""
STRETCHES = 1, 3, 12, 48
"""In typical roundings of a margin. They grow fast, since each try costs a certificate."""
WORTH_A_STRETCH = 0.75
"""A stretch moves theta off v(a), so it must bring the error down to this share."""
INWARD = 1e-4
"""On the edge of a domain, as of x^2 / y at 0, rounding can make a value infinite. This share of
the way back to the solver's interior point costs as little of that point's small gap."""


def refine(loss: Loss, start: Point, monitor: Monitor, judge: Judge) -> Point:
    """Where the exact method for this kind of loss leads from `start`."""
    if isinstance(loss, Hinge):
        a = loss.dual_set.snap(start.a, ON_BOUND)
        if not a.any():
            a = loss.dual_set.corner()
        return tidy(loss, descend(loss, a, start.thresholds, monitor), judge)
    if isinstance(loss, Smooth):
        return refine_smooth(loss, start, monitor, judge)
    assert isinstance(loss, StatementLoss)
    as_written = Balanced.as_written(loss.tied.program)
    return refine_pair(as_written, lifted(loss, start), monitor, judge, is_last=False)


def refine_smooth(
    loss: Smooth, start: Point, monitor: Monitor, judge: Judge, is_by_gram: bool = False
) -> Point:
    """Newton's method: in the loss's own basis, or on the Gram matrix of its features."""
    if level := _level_fit(loss, judge):
        return level
    # A failed solver's answer can be worse than none, where the loss has no curvature.
    if start.theta.any() or start.b.any():
        start = min(start, loss.origin(), key=loss.primal)
    if not is_by_gram:
        point = newton(loss, start.theta, start.b, monitor)
    else:
        by_gram = loss.by_gram()
        point = newton(by_gram, by_gram.space.expand(start.alpha), start.b, monitor)
        point = replace(point, theta=loss.space.expand(point.alpha))
    return _zero_or(loss, _with_absent_classes(loss, point), judge)


def refine_pair(
    scaled: Balanced | Substituted, start: Pair, monitor: Monitor, judge: Judge, is_last: bool
) -> Point:
    """A statement's optimum, from a pair of its cone program in some other terms."""

    def expired() -> bool:
        return monitor.expired

    optimum = polish(scaled.program, start, expired, is_last)
    point = judge.point_near(scaled.leave(optimum), expired)
    if np.isinf(judge(point).primal_value) and not scaled.program.is_quadratic:
        inside = Pair(optimum.x + INWARD * (start.x - optimum.x), optimum.z)
        return judge.point_near(scaled.leave(inside), expired)
    return point


def tidy(loss: Hinge, optimum: Point, judge: Judge) -> Point:
    """A hinge's optimum, once what is only rounding in theta is dealt with."""
    if level := _level_fit(loss, judge):
        return level
    optimum = _with_absent_classes(loss, optimum)
    point = _clear_of_hinges(loss, optimum, judge)
    is_lost = judge(point).status == "uncertified"
    if (is_lost or loss.space.v_vanishes(optimum.a)) and optimum.theta.any():
        zero = _without_theta(loss, optimum)
        if judge(zero).status == "certified" and (is_lost or judge(zero).gap <= GOOD_ENOUGH):
            return zero
    return point


def _with_absent_classes(loss: ClosedForm, optimum: Point) -> Point:
    """A class with no point has any low intercept, wherever a solver left it. Take the highest.

    Nothing balances a multiplier against it, so what is there is rounding.
    """
    layout = loss.layout
    if not loss.space.has_intercept or all(layout.is_present):
        return optimum
    a = optimum.a * layout.is_present[layout.rivals]
    surplus = loss.bare_surplus(optimum.theta)
    thresholds = WorkingSet.at(loss, a).centred(surplus, optimum.thresholds)
    return replace(optimum, a=a, b=thresholds[:-1], rho=float(thresholds[-1]))


def _without_theta(loss: Hinge, point: Point) -> Point:
    """With a variable rho, theta = 0 takes rho and b with it."""
    zero = replace(point.stretched(0), b=point.b * (point.rho == 0))
    return replace(zero, rho=loss.best_rho(zero))


def _zero_or(loss: Smooth, optimum: Point, judge: Judge) -> Point:
    """If a smooth loss's optimum is theta = 0, Newton's method only comes near it."""
    space = loss.space
    a = loss.multipliers(space.layout.intercept_margins(optimum.b))
    # The first test spares most answers a product with the Gram matrix.
    if not (np.allclose(a, optimum.a, rtol=ON_BOUND, atol=0) and space.v_vanishes(a)):
        return optimum
    zero = replace(optimum, theta=np.zeros_like(optimum.theta))
    if space.features is None:  # the coefficients are then what predicts
        zero = replace(zero, alpha=np.zeros_like(optimum.alpha))
    return zero if is_good_enough(judge(zero)) else optimum


def _level_fit(loss: ClosedForm, judge: Judge) -> Point | None:
    """A flat function that fits exactly has true zeros, which an iteration would only near."""
    level = loss.level_fit()
    return level if level and judge(level).status == "certified" else None


def _clear_of_hinges(loss: Hinge, optimum: Point, judge: Judge) -> Point:
    """Stretch theta by a few roundings, if a large C would magnify them in the slacks."""
    threshold = loss.asked_margin(optimum)
    if threshold <= 0 or is_good_enough(judge(optimum)):
        return optimum
    space = loss.space
    at_origin = space.at_origin(optimum.theta, optimum.b)  # it has the user's last digit
    noises = space.noise(optimum.theta, np.append(optimum.b, at_origin))
    noise = noises[optimum.a.any(axis=1)].max(initial=0)
    best = optimum
    for roundings in STRETCHES:
        proof = judge(best)
        if is_good_enough(proof):
            break
        stretched = optimum.stretched(1 + roundings * noise / threshold)
        halfway = (proof.primal_value + proof.dual_value) / 2
        if proof.status == "certified" and loss.primal(stretched) > halfway:
            continue  # it cannot close even half of the gap
        if judge(stretched).error < WORTH_A_STRETCH * proof.error:
            best = stretched
    return best


def is_good_enough(certificate: Certificate) -> bool:
    return certificate.status == "certified" and certificate.gap <= GOOD_ENOUGH
