"""Newton's method with a line search, for any smooth convex function.

Problem: find the function's minimum. The caller proposes each step, with the function's slope along
it. Minus that slope at the start is the *decrement*: near the minimum, twice what is left to gain.

Invariant: a step is taken only if it starts downhill, and it ends near where the slope turns, or
sooner if that is far. No value of the function is ever used, since differences of values lose their
digits before slopes do.

Termination: far from the minimum each step gains a fixed amount, and near it each one squares the
decrement. It stops when that is below the value's last digit, or when it no longer falls as it
should, so that only rounding is left. The steps are also limited in number.

Source: Boyd and Vandenberghe, Convex Optimization (2004), section 9.5.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from expfam_cvx._support.arrays import Floats
from expfam_cvx.solvers.monitor import Monitor

MOST_ITERATIONS = 200
"""Some ten are usual. A search that runs on is judged by its certificate, like any other."""
NO_DECREMENT = 1e-17
"""A relative decrement, which is twice the value's excess, that is below the value's last digit."""
QUADRATIC_DECREMENT, LEAST_GAIN = 1e-11, 4
"""Below it every step squares the decrement, so one that gains less has met rounding."""
FLAT_SLOPE = 0.01
"""The full step is taken if it leaves this share of the slope: the strong Wolfe condition."""
LONGEST_STEP = 8
"""In an exponential tail Newton's step is too short. Along a ray, no step is long enough."""
LENGTH_ACCURACY = 1e-12
"""The slope of a squared hinge has kinks, which a rough search would step back and forth over."""
LEAST_SIZE = 1e-300
"""It stands for the size of a function that is zero, so that 0 / 0 is no decrement."""

Parts = tuple[Floats, ...]


@dataclass(frozen=True)
class Step:
    """A Newton step in each part of the unknowns."""

    parts: Parts
    slope: Callable[[float], float]
    """The derivative at any length of the step. Unlike the value, it keeps its digits."""
    size: float
    """What the decrement is measured against."""
    is_final: bool = True
    """False while the function is an easier one, which leads up to the real one."""
    accuracy: float = LENGTH_ACCURACY
    """Of the line search."""
    last_decrement: float = NO_DECREMENT
    """A step with a decrement this small is the last."""


def damped_newton(
    start: Parts,
    propose: Callable[[Parts, float], Step],
    monitor: Monitor,
    most_iterations: int = MOST_ITERATIONS,
) -> Parts:
    """The minimum. `propose` gives the step at a point, knowing the last relative decrement."""
    point = start
    last = np.inf
    for _ in range(most_iterations):
        step = propose(point, last)
        descent = -step.slope(0)
        decrement = descent / max(float(step.size), LEAST_SIZE)
        is_downhill = 0 < descent < np.inf
        if is_downhill:
            length = _line_search(step.slope, descent, step.accuracy)
            point = tuple(
                part + length * move for part, move in zip(point, step.parts, strict=True)
            )
        monitor.report("Newton", max(decrement, 0) / 2)
        is_stalled = last / LEAST_GAIN < decrement < QUADRATIC_DECREMENT
        is_converged = not is_downhill or decrement <= step.last_decrement or is_stalled
        if monitor.expired or (is_converged and step.is_final):
            break
        last = decrement if step.is_final else np.inf  # an easier function's says nothing
    return point


def _line_search(slope: Callable[[float], float], descent: float, accuracy: float) -> float:
    """Where the slope, which starts at -descent, crosses zero. Near the optimum that is 1."""
    slope = cache(slope)
    if abs(slope(1.0)) <= FLAT_SLOPE * descent:
        return 1.0
    # Bracket the crossing between a length and its half.
    length = 1.0
    while slope(length) < 0:
        if length >= LONGEST_STEP:
            return length
        length *= 2
    while slope(length / 2) > 0:
        length /= 2
    # A slope that is mostly rounding may never settle. Any length in the bracket will then do.
    try:
        return float(scipy.optimize.brentq(slope, length / 2, length, xtol=accuracy * length))
    except (RuntimeError, ValueError):
        return length / 2
