"""Numbers made fit to read: without rounding's dust, and with as many digits as they need."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, ordinary_largest
from expfam_cvx._support.sparse import column_maxima
from expfam_cvx.analysis.hints import Interval, open_thresholds
from expfam_cvx.problem import posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.report.document import (
    cell_text,
)
from expfam_cvx.solution import Solution

if TYPE_CHECKING:
    from expfam_cvx.solvers.exact import ExactSolution

MOST_DIGITS = 12
"""Of a numerator or a denominator that is set on a page."""
MOST_IN_A_LINE = 12
"""Numbers of an array that is given among the facts."""

LEFT_OF_ZERO = 64 * EPS
"""What the sums behind a score leave of a zero, as a share of the largest margin."""


def is_readable(values: Any) -> bool:
    """Whether fractions, or their roots, are short enough to set on a page."""
    parts = (getattr(v, "square", v) for v in np.ravel(values) if not isinstance(v, float))
    return all(max(abs(v.numerator), v.denominator) < 10**MOST_DIGITS for v in parts)


def legible(values: Any) -> Any:
    """An array of any numbers, with floats in place of fractions that are too long to read."""
    # A root is told by its square, as in `is_readable`.
    exact = [each for each in values.flat if isinstance(getattr(each, "square", each), Fraction)]
    return values if is_readable(exact) else values.astype(float)


def threshold_intervals(solution: Solution | ExactSolution) -> dict[str, Interval]:
    """`open_thresholds`, with a ball's "radius" in place of its "rho"."""
    intervals = open_thresholds(solution)
    if not (is_ball(solution.problem) and "rho" in intervals):
        return intervals

    norm: Any = solution.norm

    def radius_at(rho: Any) -> Any:
        """From R^2 = |c|^2 - 2 rho."""
        if isinstance(rho, Fraction):
            from expfam_cvx.solvers.exact.roots import root

            return root(max(norm**2 - 2 * rho, Fraction(0)))
        return max(float(norm) ** 2 - 2 * rho, 0) ** 0.5

    low, high = intervals.pop("rho")
    return intervals | {"radius": Interval(radius_at(high), radius_at(low))}


def interval_text(interval: Interval) -> str:
    low, high = (ends if np.ndim(interval.low) else ends[0] for ends in end_texts(interval))
    return f"from {cell_text(low)} to {cell_text(high)}"


def end_texts(interval: Interval) -> tuple[list[str], list[str]]:
    """The low and the high end of each entry, with enough digits to tell them apart."""
    lows = []
    highs = []
    for low, high in zip(np.ravel(interval.low), np.ravel(interval.high), strict=True):
        ends = (low, high) if is_readable([low, high]) else (float(low), float(high))
        is_narrow = low != high and cell_text(ends[0]) == cell_text(ends[1])
        texts = [cell_text(end, ".15g" if is_narrow else ".6g").replace("inf", "∞") for end in ends]
        lows.append(texts[0])
        highs.append(texts[1])
    return lows, highs


def undusted(margins: Floats) -> Floats:
    """For display: 0 for a margin that is only the rounding of the others."""
    sizes = np.abs(margins)
    return np.where(sizes <= LEFT_OF_ZERO * sizes[np.isfinite(sizes)].max(initial=0), 0, margins)


def without_dust(solution: Solution) -> Solution:
    """For display: 0 for a weight or an intercept whose part in every score is only rounding."""
    inner = posed(solution.problem)
    dust = LEFT_OF_ZERO * ordinary_largest(solution.margins[inner.rows])
    theta = solution.theta
    if theta is not None:
        largest_parts = (np.abs(theta).T * column_maxima(inner.sample.raw_basis.matrix)).T
        theta = np.where(largest_parts > dust, theta, 0)
    intercept: Any = solution.intercept * (np.abs(solution.intercept) > dust)
    is_clean = np.array_equal(intercept, solution.intercept) and np.all(theta == solution.theta)
    return solution if is_clean else replace(solution, theta=theta, intercept=intercept)
