"""Losses with a gradient: the log-likelihood, and squared slacks."""

from abc import abstractmethod

import numpy as np
from scipy.special import entr, logsumexp, softmax, xlog1py

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx.losses.closed_form import ClosedForm
from expfam_cvx.losses.kkt import Demands
from expfam_cvx.losses.optima import OptimalSet
from expfam_cvx.spaces import Covariance, Curvature, Diagonal, Point, Space
from expfam_cvx.spaces.choice import spanning_features


class Smooth(ClosedForm):
    """The margins decide the multipliers, which are therefore unique."""

    @abstractmethod
    def multipliers(self, margins: Floats) -> Floats:
        """Minus the gradient."""

    @abstractmethod
    def hessian(self, margins: Floats) -> Covariance | Diagonal:
        """The Hessian in the margins."""

    @abstractmethod
    def size(self, a: Floats, prior: float) -> float:
        """What a Newton decrement is measured against. `prior` is |theta|^2 / scale."""

    @abstractmethod
    def _hessian_at(self, a: Floats) -> Covariance | Diagonal:
        """The Hessian at the margins that have these multipliers."""

    def optima(self, point: Point) -> OptimalSet:
        return OptimalSet(self, point)

    def feasible(self, a: Floats) -> Floats:
        """Without a prior, v = 0 is a constraint too. Newton's method meets it, or else a = 0."""
        dual_set, a = self.dual_set, self.dual_set.restore(a)
        if self.scale is not None:
            return a
        white = self.space.whitened.space
        for _ in range(6 * self._sees_every_feature()):
            if dual_set.is_balanced(a) and white.v_vanishes(a):
                return a
            curvature = Curvature(white, self._hessian_at(a), 0)
            step = curvature.solve(white.v(a), dual_set.excess(a)[:-1])
            a = dual_set.clip(a - curvature.fall(white.margins(*step)))
        return np.zeros_like(a)

    def _sees_every_feature(self) -> bool:
        """A factor drops what is below its rounding, and without a prior nothing is too small."""
        kernel, space, patterns = self.sample.kernel, self.space, self.sample.patterns
        if not kernel.is_psd or (space.features is not None and not kernel.span_ignores_shifts):
            return True  # the matrix, or the features, are all that is known
        if (features := spanning_features(kernel, patterns)) is None:
            return space.basis.factor.matrix.shape[1] >= len(np.unique(patterns + 0.0, axis=0))
        whole = Space.explicit(features, self.layout, space.has_intercept)
        return space.whitened.inner.matrix.shape[1] >= whole.whitened.inner.matrix.shape[1]


class Entropy(Smooth):
    """The negative log-likelihood. A multiplier is the weighted probability of a wrong label."""

    is_likelihood = True

    def value(self, surplus: Floats) -> float:
        return float(self.weights @ logsumexp(self.layout.widen(-surplus), axis=1))

    def conjugate(self, a: Floats) -> float:
        p = a / self.weights[:, None]
        rivals = np.minimum(p.sum(axis=1), 1)
        return float(self.weights @ (entr(p).sum(axis=1) - xlog1py(1 - rivals, -rivals)))

    def multipliers(self, margins: Floats) -> Floats:
        p = self.hessian(margins).p
        return self.weights[:, None] * np.take_along_axis(p, self.layout.rivals, axis=1)

    def hessian(self, margins: Floats) -> Covariance:
        return Covariance(self.layout, self.weights, softmax(self.layout.widen(-margins), axis=1))

    @property
    def steepness(self) -> Floats:
        return self.weights[:, None] / 2

    def size(self, a: Floats, prior: float) -> float:
        return float(a.sum())

    def is_bound(self, a: Floats) -> Mask | None:
        return None  # a probability is never 0 or 1, though float64 may round it so

    def demands(self, a: Floats, rounding: float = 0) -> Demands | None:
        return None

    def slacks(self, margins: Floats, rho: float, X: Floats, y: Floats | None) -> Floats | None:
        return None

    def _hessian_at(self, a: Floats) -> Covariance:
        weights = self.weights
        p = self.layout.widen(a, np.maximum(weights - a.sum(axis=1), 0)) / weights[:, None]
        return Covariance(self.layout, weights, p)


class Squares(Smooth):
    """Squared shortfalls. Under a cap they turn linear, as in Huber's loss."""

    @property
    def steepness(self) -> Floats:
        return (self.structure.slope or 0) * self.weights[:, None]

    def value(self, surplus: Floats) -> float:
        a = self.dual_set.clip(-self.steepness * surplus)
        return float(-np.vdot(a, surplus + a / self.steepness / 2)) + 0.0

    def conjugate(self, a: Floats) -> float:
        return float(np.vdot(a, self.linear - a / self.steepness / 2))

    def multipliers(self, margins: Floats) -> Floats:
        return self.dual_set.clip(self.steepness * (self.linear - margins))

    def hessian(self, margins: Floats) -> Diagonal:
        return self._hessian_at(self.multipliers(margins))

    def size(self, a: Floats, prior: float) -> float:
        return float(np.vdot(a, a / self.steepness)) + prior

    def _hessian_at(self, a: Floats) -> Diagonal:
        is_curved = self.dual_set.is_free(a) | (self.is_signed & (a == 0))
        return Diagonal(self.layout, self.steepness * is_curved)

    def _floor(self, point: Point, a: Floats) -> float:
        """A perfect fit is measured against no fit at all. With a prior, only a constant is one."""
        is_flat = self.space.has_intercept and self.is_signed and not np.ptp(self.linear)
        if self.scale is None or is_flat:
            return self.value(np.zeros(self.shape) - self.linear)
        return 0.0
