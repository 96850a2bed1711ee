"""An answer in the solvers' coordinates, and its translation to and from the user's."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.problem import Problem
from expfam_cvx.spaces import Factor


@dataclass(frozen=True, eq=False)
class Point:
    """A primal and a dual point of `problem.space`."""

    a: Floats
    """The multipliers, shaped like the margins."""
    alpha: Floats
    """The kernel expansion's coefficients, with a row for each pattern."""
    theta: Floats
    b: Floats
    rho: float = 0.0
    """The variable threshold, or 0 where there is none."""

    @classmethod
    def from_multipliers(
        cls, problem: Problem, a: Floats, scale: float, b: Floats, rho: float = 0.0
    ) -> Point:
        """The point whose theta is scale v(a)."""
        alpha = problem.space.alpha(scale * a)
        return cls(a, alpha, problem.space.expand(alpha), b, rho)

    @classmethod
    def from_theta(
        cls, problem: Problem, a: Floats, theta: Floats, b: Floats, rho: float = 0.0
    ) -> Point:
        """The point with this theta, and its minimum-norm expansion."""
        coefficients = theta
        if problem.space.features is not None:
            coefficients = Factor(raw_features(problem)).theta(theta)
        return cls(a, coefficients @ np.linalg.pinv(problem.layout.mixing), theta, b, rho)

    def stretched(self, factor: float) -> Point:
        """The same point with every margin multiplied by `factor`."""
        return replace(
            self, alpha=factor * self.alpha, theta=factor * self.theta, b=factor * self.b
        )


def raw_features(problem: Problem) -> Floats:
    """The explicit features before centring."""
    return problem.base_kernel.features(problem.patterns)


def to_rows(problem: Problem, values: Floats) -> Floats:
    """A value for each row (or pattern) of positive weight, placed among zeros for the others."""
    values = values.reshape(len(problem.rows), -1)
    placed = np.zeros((len(problem.X), values.shape[1]), dtype=values.dtype)
    placed[problem.rows] = values
    return placed[:, 0] if problem.layout.is_flat else placed


def public_entries(problem: Problem, entries: Floats) -> Floats:
    """An array shaped like the margins, reshaped like `dual_alpha`."""
    layout = problem.layout
    return to_rows(problem, entries if layout.is_flat else layout.widen(entries))


def inner_entries(problem: Problem, public: Floats) -> Floats:
    """The inverse of `public_entries`."""
    layout, values = problem.layout, public[problem.rows]
    return values[:, None] if layout.is_flat else np.take_along_axis(values, layout.rivals, axis=1)


def public_theta(problem: Problem, theta: Floats) -> Floats:
    """Explicit weights as users see them: flat, unless the coding gives them columns."""
    return theta[:, 0] if problem.coding is None or problem.layout.is_flat else theta


def public_intercept(problem: Problem, theta: Floats, b: Floats) -> Floats | float:
    """The intercept at the origin: a number, or one for each class that sum to zero."""
    at_origin = (b - problem.space.offset(theta)) * problem.intercept
    if problem.layout.is_flat:
        return float(at_origin[1] - at_origin[0]) + 0.0
    return at_origin - at_origin.mean() + 0.0


def inner_intercept(problem: Problem, theta: Floats, intercept: Floats | float) -> Floats:
    """The inverse of `public_intercept`."""
    at_origin = intercept * np.array([-0.5, 0.5]) if problem.layout.is_flat else intercept
    return at_origin + problem.space.offset(theta)
