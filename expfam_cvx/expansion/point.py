"""An answer in the solvers' coordinates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.expansion.basis import Factor
from expfam_cvx.expansion.sample import Sample
from expfam_cvx.expansion.space import Space


@dataclass(frozen=True, eq=False)
class Point:
    """A primal and a dual point of a `Space`."""

    a: Floats
    """The multipliers of the margins. Where scores count too, a last column has the own score's."""
    alpha: Floats
    """The kernel expansion's coefficients, with a row for each pattern."""
    theta: Floats
    b: Floats
    rho: float = 0.0
    """The variable threshold, or 0 where there is none."""
    pair: tuple[Floats, Floats] | None = None
    """For a statement, all variables and multipliers of the cone program that it came from."""
    further: tuple[Point, ...] = ()
    """Those of a statement's further functions, each in its own space."""

    @property
    def functions(self) -> tuple[Point, ...]:
        return self, *self.further

    @classmethod
    def zero(cls, space: Space, shape: tuple[int, int]) -> Point:
        """With multipliers of this shape."""
        return cls.from_multipliers(space, np.zeros(shape), 1, np.zeros(space.layout.n_classes))

    @classmethod
    def from_multipliers(
        cls, space: Space, a: Floats, scale: float, b: Floats, rho: float = 0.0
    ) -> Point:
        """The point whose theta is scale v(a)."""
        alpha = space.alpha(scale * a)
        return cls(a, alpha, space.expand(alpha), b, rho)

    @classmethod
    def from_theta(
        cls, sample: Sample, a: Floats, theta: Floats, b: Floats, rho: float = 0.0
    ) -> Point:
        """The point with this theta, and its minimum-norm expansion."""
        coefficients = theta
        if sample.space.features is not None:
            coefficients = Factor(sample.raw_features).theta(theta)
        return cls(a, coefficients @ np.linalg.pinv(sample.space.layout.mixing), theta, b, rho)

    @property
    def thresholds(self) -> Floats:
        """The k intercepts, and then rho."""
        return np.append(self.b, self.rho)

    def stretched(self, factor: float) -> Point:
        """The same point with every margin multiplied by `factor`."""
        return replace(
            self, alpha=factor * self.alpha, theta=factor * self.theta, b=factor * self.b
        )
