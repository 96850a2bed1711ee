"""A convex quadratic program in fractions, and the checks of its optimum, or that it has none.

    minimise    x'Px / 2 + q'x
    subject to  Ax <= b, with equality in some rows;   x is free, or else 0 <= x <= caps

The *unknowns* are x and then a multiplier for each row of A, which is free for an equation and
otherwise not negative. Each unknown has a *gradient*: Px + q + A' multipliers for x, and the slack
b - Ax for a multiplier. The Karush-Kuhn-Tucker conditions then read alike for them all:

    each unknown is within its bounds,
    its gradient is >= 0 if it could rise, and <= 0 if it could fall.

As P is positive semidefinite, they prove that x is optimal (Boyd and Vandenberghe, Convex
Optimization, section 5.5.3). Nothing is rounded, so there is no tolerance, and it does not matter
how the unknowns were found. The numbers may be of any ordered field: on the germs of
solvers/exact/germs.py, the same checks prove formulas in a letter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from expfam_cvx._support.arrays import Mask
from expfam_cvx.errors import NotCertifiedError

Numbers = NDArray[Any]
"""An array of whole numbers and FLINT's `fmpq`. Generic code also takes germs, balls or floats."""


@dataclass(frozen=True, eq=False)
class QuadraticProgram:
    """Whoever builds one vouches that P is symmetric and positive semidefinite."""

    curved: Callable[[Numbers], Numbers]
    """x -> Px. The check needs no matrix P, so it need not share one with a search."""
    q: Numbers
    A: Numbers
    b: Numbers
    is_equation: Mask
    is_x_free: bool = False
    caps: Numbers | None = None

    @property
    def is_free(self) -> Mask:
        """The unknowns that may have either sign."""
        return np.append(np.full(len(self.q), self.is_x_free), self.is_equation)

    def split(self, unknowns: Numbers) -> tuple[Numbers, Numbers]:
        """x and the multipliers."""
        return unknowns[: len(self.q)], unknowns[len(self.q) :]

    def value(self, x: Numbers, curved: Numbers) -> Any:
        """The objective, given Px."""
        return (curved / 2 + self.q) @ x

    def gradients(self, unknowns: Numbers, curved: Numbers) -> Numbers:
        """That of each unknown, given Px."""
        x, multipliers = self.split(unknowns)
        of_x = curved + self.q + self._times(multipliers, is_transposed=True)
        return np.append(of_x, self._slacks(x))

    def can_rise(self, unknowns: Numbers) -> Mask:
        can_rise = np.ones(len(unknowns), dtype=bool)
        if self.caps is not None:
            can_rise[: len(self.q)] = self.split(unknowns)[0] < self.caps
        return can_rise

    def can_fall(self, unknowns: Numbers) -> Mask:
        can_fall = self.is_free
        can_fall[~can_fall] = unknowns[~can_fall] > 0
        return can_fall

    def is_feasible(self, x: Numbers) -> bool:
        slacks = self._slacks(x)
        return bool(
            (self.is_x_free or (x >= 0).all())
            and (self.caps is None or (x <= self.caps).all())
            and (slacks >= 0).all()
            and (slacks[self.is_equation] == 0).all()
        )

    def proved_value(self, unknowns: Numbers) -> Any:
        """The optimal value, once the conditions are seen to hold exactly."""
        x, multipliers = self.split(unknowns)
        curved = self.curved(x)
        gradients = self.gradients(unknowns, curved)
        holds = (
            self.is_feasible(x)
            and (multipliers[~self.is_equation] >= 0).all()
            and (gradients[self.can_rise(unknowns)] >= 0).all()
            and (gradients[self.can_fall(unknowns)] <= 0).all()
        )
        if not holds:
            raise NotCertifiedError("The exact answer failed its proof. Please report this fault.")
        return self.value(x, curved)

    def require_ray(self, ray: Numbers) -> None:
        """Check a direction of the unknowns that is said to show that there is no optimum."""
        direction, weights = self.split(ray)
        if not (self._falls_along(direction) or self._is_refuted_by(weights)):
            raise NotCertifiedError("The exact refusal failed its proof. Please report this fault.")

    def _falls_along(self, direction: Numbers) -> bool:
        """Whether x can go that way for ever, while the objective falls in a line."""
        rates = self._times(direction)
        return bool(
            (self.is_x_free or (direction >= 0).all())
            and (self.caps is None or (direction <= 0).all())
            and (rates <= 0).all()
            and (rates[self.is_equation] == 0).all()
            and (self.curved(direction) == 0).all()
            and self.q @ direction < 0
        )

    def _is_refuted_by(self, weights: Numbers) -> bool:
        """Farkas: whether no x within its bounds meets this weighted sum of the constraints."""
        if (weights[~self.is_equation] < 0).any():
            return False
        slopes = self._times(weights, is_transposed=True)
        if self.caps is not None:
            return bool(weights @ self.b < np.minimum(slopes, 0) @ self.caps)
        is_bounded = (slopes == 0).all() if self.is_x_free else (slopes >= 0).all()
        return bool(is_bounded and weights @ self.b < 0)

    def _slacks(self, x: Numbers) -> Numbers:
        return self.b - self._times(x)

    def _times(self, vector: Numbers, is_transposed: bool = False) -> Numbers:
        """Av or A'v. FLINT is far quicker than NumPy, but has only fractions."""
        if self._matrix is None or not _is_rational(vector):
            return (self.A.T if is_transposed else self.A).astype(object) @ vector
        matrix = self._matrix.transpose() if is_transposed else self._matrix
        product = matrix * fmpq_mat(len(vector), 1, vector.tolist())
        return np.array(product.entries(), dtype=object)

    @cached_property
    def _matrix(self) -> fmpq_mat | None:
        if not _is_rational(self.A):
            return None
        return fmpq_mat(len(self.b), len(self.q), self.A.ravel().tolist())


def _is_rational(table: Numbers) -> bool:
    return set(map(type, table.ravel().tolist())) <= {int, fmpq}
