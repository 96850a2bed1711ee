"""Newton's method for every smooth loss. It moves theta itself, and the multipliers follow."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.optimize

from expfam_cvx._support.arrays import Floats
from expfam_cvx.losses import Smooth
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.newton_step import direct_step, is_direct, iterative_step, sketch
from expfam_cvx.spaces import Curvature, Point, Space


def newton(loss: Smooth, theta: Floats, b: Floats, monitor: Monitor) -> Point:
    """The optimum, from any theta and intercepts."""
    space, scale = loss.space, loss.scale
    if scale is None or is_direct(space):
        white = space.whitened
        theta, b = white.leave(*_iterate(loss, white.space, None, *white.enter(theta, b), monitor))
    else:
        theta, b = _iterate(loss, space, sketch(space), theta, b, monitor)
    margins, noise = space.margins(theta, b), 16 * space.noise(theta, b)
    a = loss.multipliers(margins)
    if not (loss.is_likelihood or loss.is_signed):  # on the margin, rounding alone makes no support
        a[loss.multipliers(margins + noise) == 0] = 0
    if scale is None:
        return Point.from_theta(loss.sample, a, theta, b)
    point = Point.from_multipliers(space, a, scale, b)
    if space.features is not None:
        return replace(point, theta=theta)
    # Newton's own coefficients have more digits than those from the margins.
    more = (theta - point.theta) @ np.linalg.pinv(space.layout.mixing)
    alpha = point.alpha + more * (loss.is_likelihood | loss.is_signed | (point.alpha != 0))
    return replace(point, alpha=alpha, theta=space.expand(alpha))


def has_maximum(loss: Smooth, space: Space, monitor: Monitor) -> bool:
    """Whether Newton's method soon stops, without a prior, where every direction is well curved.

    Along a ray of separation the curvature dies away instead. The features must be orthogonal.
    """
    assert space.features is not None
    theta = np.zeros((space.features.shape[1], space.layout.mixing.shape[1]))
    b = np.zeros(space.layout.n_classes)
    at_zero = Curvature(space, loss.hessian(space.margins(theta)), 0).matrix
    theta, b = _iterate(loss, space, None, theta, b, monitor, most_iterations=15)
    margins, sizes = space.margins(theta, b), np.sqrt(at_zero.diagonal())
    curvature = Curvature(space, loss.hessian(margins), 0)
    if not sizes.all() or np.linalg.eigvalsh(curvature.matrix / sizes / sizes[:, None])[0] < 1e-6:
        return False
    step = direct_step(curvature, loss.multipliers(margins), 0 * theta)
    return bool(np.abs(space.margins(*step)).max() < 1e-6)


def _iterate(
    loss: Smooth,
    space: Space,
    rough: Space | None,
    theta: Floats,
    b: Floats,
    monitor: Monitor,
    most_iterations: int = 200,
) -> tuple[Floats, Floats]:
    """Damped Newton steps: solved directly, or by conjugate gradients with `rough` as a guide."""
    target, last = 1 / loss.scale if loss.scale else 0.0, np.inf
    # From zero, a weak prior makes the iterative step cancel badly, so the prior is eased off.
    precision = target
    if rough is not None and not theta.any():
        precision = space.basis.diagonal.max() * (loss.structure.slope or 1) / 1e4
    for _ in range(most_iterations):
        precision = max(precision / 10, target)
        margins = space.margins(theta, b)
        paired, a = space.basis.pairing(theta), loss.multipliers(margins)
        curvature = Curvature(rough or space, loss.hessian(margins), precision)
        if rough is None:
            step, b_step = direct_step(curvature, a, precision * theta)
        else:
            accuracy = min(0.1, np.sqrt(last))
            step, b_step = iterative_step(space, curvature, a, theta, precision, accuracy, monitor)
        change = space.margins(step, b_step)
        prior = precision * np.array([np.vdot(paired, step), space.squared_norm(step)])
        slope = _slope(loss, margins, change, prior)
        decrement = -slope(0) / max(loss.size(a, precision * np.vdot(paired, theta)), 1e-300)
        length = _step_length(slope) if decrement > 0 else 0
        theta, b = theta + length * step, b + length * b_step
        monitor.report("Newton", max(decrement, 0) / 2)
        # Near the optimum each step squares the decrement, until rounding stops it.
        converged = not decrement > 1e-17 or last / 4 < decrement < 1e-11
        if monitor.expired or (converged and precision == target):
            break
        last = decrement if precision == target else np.inf
    return theta, b


def _slope(
    loss: Smooth, margins: Floats, change: Floats, prior: Floats
) -> Callable[[float], float]:
    """The objective's derivative along a step. Unlike its value, it keeps its digits to the end."""

    def slope(length: float) -> float:
        a = loss.multipliers(margins + length * change)
        return float(prior[0] + length * prior[1] - np.vdot(a, change))

    return slope


def _step_length(slope: Callable[[float], float]) -> float:
    """Where the slope crosses zero, which near the optimum is 1."""
    if abs(slope(1)) <= 0.01 * abs(slope(0)):
        return 1.0
    length = 1.0
    while slope(length) < 0:
        if length >= 8:
            return length
        length *= 2
    while slope(length / 2) > 0:
        length /= 2
    return float(scipy.optimize.brentq(slope, length / 2, length, xtol=1e-12 * length))
