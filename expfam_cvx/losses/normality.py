"""How normal a point is, for novelty detection."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import Table
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Kernel
from expfam_cvx.objectives import DualStructure


@dataclass(frozen=True, eq=False)
class Normality:
    """The decision function gain (f(x) - rho - weight k(x, x)). Only a ball has the last term."""

    kernel: Kernel
    gain: float = 1
    weight: float = 0
    known: Floats | None = None
    """For a ball under a precomputed kernel, the training rows: no other's k(x, x) is known."""

    @classmethod
    def of(cls, structure: DualStructure, kernel: Kernel, training_rows: Table) -> Self:
        known = training_rows if structure.diagonal and kernel.is_precomputed else None
        return cls(kernel, structure.gain, structure.diagonal, known)

    def __call__(self, scores: Floats, rho: float, X: Table) -> Floats:
        return self.gain * (scores - rho - (self.weight * self._diagonal(X) if self.weight else 0))

    def _diagonal(self, X: Table) -> Floats:
        if self.known is None:
            return self.kernel.diagonal(X)
        own = self.kernel.gram(self.known, self.known).diagonal()
        values = {row.tobytes(): value for row, value in zip(self.known, own, strict=True)}
        if any(row.tobytes() not in values for row in X):
            raise InputError(
                "A new point's score needs k(x, x), which a precomputed row does not hold. Pass "
                "the kernel as a function; or, if k(x, x) is constant, use OneClass."
            )
        return np.array([values[row.tobytes()] for row in X])
