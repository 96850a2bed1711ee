"""The primal and the dual of regression. Below, c_i = w_i / noise, and v = sum a_i phi(x_i)."""

from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np
import scipy.linalg

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.certificate import Certificate
from expfam_cvx.spaces import Basis, Features
from expfam_cvx.spaces.curvature import shifted_cholesky
from expfam_cvx.spaces.gram import require_gram_memory
from expfam_cvx.topics.smooth import bracket, penalties, share, theta_at


@dataclass(frozen=True, eq=False)
class Primal:
    """minimise  |theta|^2 / (2 sigma2) + sum c_i (t_i - f(x_i))^2 / 2"""

    raw_basis: Basis
    raw_t: Floats
    c: Floats
    sigma2: float | None
    has_intercept: bool

    def statement(self, u: cp.Variable) -> cp.Problem:
        misfit = cp.sum_squares(cp.multiply(np.sqrt(self.c), self.t - self.features @ u)) / 2
        prior = cp.sum_squares(u) / (2 * self.sigma2) if self.sigma2 else 0
        return cp.Problem(cp.Minimize(prior + misfit))

    @property
    def size(self) -> int:
        return self.features.shape[1]

    @property
    def is_large(self) -> bool:
        return self.features.size > 50_000

    def gradient(self, u: Floats) -> Floats:
        return u / (self.sigma2 or np.inf) - self._multipliers(u) @ self.features

    def newton_step(self, u: Floats, gradient: Floats) -> Floats:
        return -scipy.linalg.cho_solve((self._root, False), gradient)

    def point(self, u: Floats) -> tuple[Floats, Floats]:
        """theta and the multipliers."""
        a = self._multipliers(u)
        return theta_at(self.basis.factor, u, (self.sigma2 or 0) * a), a

    def certify(self, u: Floats) -> Certificate:
        theta, a = self.point(u)
        if self.sigma2 is None:  # then v = 0 is a constraint, which a Newton step meets
            a = self._multipliers(u + self.newton_step(u, self.gradient(u)))
        return self.certificate_at(theta, a)

    def certificate_at(self, theta: Floats, a: Floats) -> Certificate:
        basis, c, theta = self.basis, self.c, theta[:, None]
        residuals = self._centred(self.t - basis.outputs(theta)[:, 0])
        feasible = c * self._centred(a / c)
        primal, dual = c @ residuals**2 / 2, feasible @ (self.t - feasible / c / 2)
        v, moved = basis.expand(feasible[:, None]), share(np.abs(feasible - a).max(), abs(a).max())
        noise = np.linalg.norm(feasible * (basis.noise(theta)[:, 0] + EPS * np.abs(self.t)))
        if self.sigma2 is None:
            dual -= abs(np.vdot(theta, v))  # what rounding leaves of v, at its multiplier's price
            missed = share(np.linalg.norm(v), np.abs(c * self.t) @ np.sqrt(basis.diagonal))
            scale = c @ self.t**2 / 2  # the value at theta = 0, since a perfect fit has none
            return bracket(primal, dual, noise=noise, stationarity=missed, scale=scale, moved=moved)
        own, pulled, apart = penalties(basis, theta, self.sigma2 * v, self.sigma2)
        missed = share(apart, own) ** 0.5
        return bracket(
            primal + own,
            dual - pulled,
            noise=noise,
            stationarity=missed,
            moved=moved,
            mismatch=apart,
        )

    def intercept(self, theta: Floats) -> float:
        residuals = self.raw_t - self.raw_basis.outputs(theta[:, None])[:, 0]
        return float(np.average(residuals, weights=self.c)) if self.has_intercept else 0.0

    @cached_property
    def t(self) -> Floats:
        return self._centred(self.raw_t)

    @cached_property
    def basis(self) -> Basis:
        """Explicit features are centred at once, so that an offset in them costs no digits."""
        raw = self.raw_basis
        if isinstance(raw, Features):
            return Features(self._centred(raw.matrix), raw.column_sizes)
        return raw

    @cached_property
    def features(self) -> Floats:
        """phi in an orthonormal basis."""
        return self._centred(self.basis.factor.matrix)

    def _centred(self, values: Floats) -> Floats:
        """The best intercept takes the weighted mean away."""
        if not self.has_intercept:
            return values
        shifted = values - values[0]  # exactly zero where all are equal
        return shifted - np.average(shifted, axis=0, weights=self.c)

    def _multipliers(self, u: Floats) -> Floats:
        return self.c * (self.t - self.features @ u)

    @cached_property
    def _root(self) -> Floats:
        hessian = (self.features.T * self.c) @ self.features
        hessian += np.eye(self.size) / (self.sigma2 or np.inf)
        return shifted_cholesky(hessian, hessian.diagonal(), 1e-17)


@dataclass(frozen=True, eq=False)
class Dual:
    """maximise  sum a_i t_i - sum a_i^2 / (2 c_i) - sigma2 |v|^2 / 2"""

    primal: Primal

    def statement(self, a: cp.Variable) -> cp.Problem:
        t, c, v = self.primal.t, self.primal.c, self.primal.features.T @ a
        reward = t @ a - cp.sum_squares(a / np.sqrt(c)) / 2
        return cp.Problem(cp.Maximize(reward - self._sigma2 * cp.sum_squares(v) / 2))

    @property
    def size(self) -> int:
        return len(self.primal.t)

    @property
    def is_large(self) -> bool:
        return self.primal.is_large

    def gradient(self, a: Floats) -> Floats:
        features = self.primal.features
        return a / self.primal.c + self._sigma2 * features @ (a @ features) - self.primal.t

    def newton_step(self, a: Floats, gradient: Floats) -> Floats:
        return -scipy.linalg.cho_solve((self._root, False), gradient)

    def point(self, a: Floats) -> tuple[Floats, Floats]:
        return self.primal.basis.expand(self._sigma2 * a[:, None])[:, 0], a

    def certify(self, a: Floats) -> Certificate:
        return self.primal.certificate_at(*self.point(a))

    @property
    def _sigma2(self) -> float:
        assert self.primal.sigma2 is not None
        return self.primal.sigma2

    @cached_property
    def _root(self) -> Floats:
        require_gram_memory(self.size)
        features = self.primal.features
        hessian = self._sigma2 * features @ features.T + np.diag(1 / self.primal.c)
        return shifted_cholesky(hessian, hessian.diagonal(), 1e-17)
