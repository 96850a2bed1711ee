"""Features that approximate a Gram matrix, by randomly pivoted Cholesky.

The problem is to find a thin F with K ≈ F F', from few columns of K. F is the Cholesky factor whose
pivots, the *landmarks*, are drawn in proportion to what is left of the diagonal of K - F F'. That
rest stays positive semidefinite, and is zero in the rows of the landmarks. Each batch takes at
least one pattern's rest to zero, so growing ends, at the rank that was asked for or that of K.

Source: Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky: practical approximation of a
kernel matrix with few entry evaluations" (2022). Here the landmarks are drawn in batches.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.clock import checkpoint
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.expansion.basis import VANISHING_ROUNDINGS, Basis
from expfam_cvx.kernels.tiles import strips

LEAST_CHANCE = 1e-300
"""A pattern without weight is drawn last, and its wait is still finite."""
BATCH = 128
"""Landmarks that are drawn at a time, so that the work is in matrix products."""
LEAST_PIVOT = 1e-2
"""A pivot far below the greatest, as a share of it, magnifies rounding in other rows."""


class Nystrom:
    """Every pattern's projection onto the span of some landmarks, to which more can be added."""

    def __init__(self, basis: Basis, least_pivot: float = LEAST_PIVOT) -> None:
        self._basis = basis
        self._left = basis.diagonal.copy()
        self._least = least_pivot
        self._rows = np.empty((0, len(self._left)))
        self._random = np.random.default_rng(0)

    @property
    def rank(self) -> int:
        return len(self._rows)

    @property
    def features(self) -> Floats:
        return self._rows.T if self.rank else np.zeros((len(self._left), 1))

    @property
    def is_exact(self) -> bool:
        """Whether the features give all of K, to rounding."""
        return not self._left.any()

    def grow(self, rank: int, weights: Floats | float = 1.0) -> None:
        """Add landmarks up to `rank`, each drawn by its weighted distance from the span so far."""
        count = self.rank
        rows = np.empty((max(rank, count), len(self._left)))
        rows[:count] = self._rows
        while count < rank and not self.is_exact:
            checkpoint()
            count += self._eliminate(self._draw(min(BATCH, rank - count), weights), rows, count)
        self._rows = rows[:count]

    def _eliminate(self, drawn: Indices, rows: Floats, count: int) -> int:
        """Write a row of F' after the first `count` for each sound pivot. Returns how many."""
        known = rows[:count, drawn]
        among = self._basis.block(drawn, drawn) - known.T @ known
        root, order, found, _ = lapack.dpstrf(among, tol=self._least * among.diagonal().max())
        order = order[:found] - 1  # LAPACK counts from 1
        if found:
            new = self._basis.block(drawn[order], np.arange(len(self._left)))
            of_pivots = known[:, order].T
            inverse = solve_triangular(root[:found, :found], np.eye(found), trans=1)

            def work(some: slice) -> None:
                unexplained = new[:, some] - of_pivots @ rows[:count, some]
                added = np.matmul(inverse, unexplained, rows[count : count + found, some])
                self._left[some] -= np.einsum("ij,ij->j", added, added)

            in_parallel(work, strips(len(self._left), found))
        self._left[drawn[order]] = 0
        self._left[drawn[among.diagonal() <= 0]] = 0
        self._left[self._left <= VANISHING_ROUNDINGS * EPS * self._basis.diagonal] = 0
        return found

    def _draw(self, count: int, weights: Floats | float) -> Indices:
        """Without replacement: the first to arrive, if each waits at the rate of its chance."""
        left = np.flatnonzero(self._left > self._least * self._left.max())
        if len(left) <= count:
            return left
        chances = np.maximum(self._left * weights, LEAST_CHANCE)[left]
        waits = self._random.exponential(size=len(left)) / chances
        return left[np.argpartition(waits, count)[:count]]
