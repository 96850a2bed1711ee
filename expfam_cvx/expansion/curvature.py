"""The Hessian of a smooth loss: in the margins, and in explicit features, factored for solving."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import blas, lapack

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.clock import checkpoint
from expfam_cvx._support.sparse import dense
from expfam_cvx._support.threads import blas_threads
from expfam_cvx.expansion.layout import Layout, class_pairs, of_pairs
from expfam_cvx.expansion.space import Space

LEAST_SHIFT = 1e-15
"""A few roundings of the diagonal, by which a semidefinite matrix may have become indefinite."""
LEAST_SCALE = 1e-120
"""For a diagonal entry of zero. The step along it is then long, but does not overflow."""
SHIFT_GROWTH = 30
"""After a failure the shift grows so much, which covers its whole range in a dozen tries."""
ROWS_FOR_A_LIMIT = 100
"""Limiting the threads of BLAS takes longer than factoring a matrix of up to so many rows."""
ROWS_PER_THREAD = 1200
"""A factorisation gets a further thread for each so many rows. This is merely tuned."""


class Hessian(Protocol):
    """A loss's second derivative in the margins."""

    def by_pairs(self) -> Floats:
        """Each row's quadratic form is sum w (s_c - s_d)^2 in its scores, over the pairs c < d.

        These are the w. Unlike the matrix's diagonal, such as p - p^2, they never cancel.
        """

    def times(self, margins: Floats) -> Floats:
        """How much the multipliers fall at a change of the margins."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """The Hessian of the log-partition function, at each row's class probabilities p, (m, k)."""

    layout: Layout
    weights: Floats
    p: Floats

    def by_pairs(self) -> Floats:
        p = np.ascontiguousarray(self.p.T)
        return np.vstack([self.weights * p[c] * p[c + 1 :] for c in range(len(p) - 1)]).T

    def times(self, margins: Floats) -> Floats:
        if self.layout.n_classes == 2:
            return self._variances * margins
        wide = self.layout.widen(margins)
        # Measured from the likeliest class, the mean is a sum of small terms and does not cancel.
        wide -= wide.take(self._likeliest)
        wide -= np.einsum("ij,ij->i", self.p, wide)[:, None]
        return self.layout.narrow(self.weights[:, None] * self.p * wide)

    @cached_property
    def _variances(self) -> Floats:
        return self.by_pairs()

    @cached_property
    def _likeliest(self) -> Indices:
        return (np.arange(len(self.p)) * self.p.shape[1] + self.p.argmax(axis=1))[:, None]


@dataclass(frozen=True, eq=False)
class Diagonal:
    """The Hessian of a loss that has a term for each margin."""

    layout: Layout
    values: Floats

    def by_pairs(self) -> Floats:
        k = self.layout.n_classes
        own = self.layout.own[:, None]
        if k == 2:
            return self.values
        pairs = np.zeros((len(own), k * (k - 1) // 2))
        place = np.zeros((k, k), np.intp)  # of each pair of classes, among all the pairs
        place[class_pairs(k)] = np.arange(pairs.shape[1])
        np.put_along_axis(pairs, (place + place.T)[own, self.layout.rivals], self.values, axis=1)
        return pairs

    def times(self, margins: Floats) -> Floats:
        return self.values * margins


class Curvature:
    """precision I + G' D G, where G maps (theta, b) to margins and D is the loss's Hessian.

    `damping` is a precision for the intercepts, which limits their steps where D has no curvature.
    """

    def __init__(
        self, space: Space, in_margins: Hessian, precision: float, damping: float = 0
    ) -> None:
        assert space.features is not None
        self.space = space
        self.fall = in_margins.times
        k = space.layout.n_classes
        pairs = in_margins.by_pairs()
        checkpoint(pairs.size * space.features.shape[1] ** 2 / 2 if pairs.all() else 0)
        hessian, cross = space.layout.hessian(dense(space.features), pairs)
        hessian[np.diag_indices_from(hessian)] += precision
        among_b = of_pairs(pairs.sum(axis=0) + damping, k)
        self.b_axes = moving_intercepts(among_b) if space.has_intercept else np.zeros((k, 0))
        cross = cross @ self.b_axes
        self.matrix = np.block([[hessian, cross], [cross.T, self.b_axes.T @ among_b @ self.b_axes]])
        self._root = shifted_cholesky(self.matrix.T, self.matrix.diagonal())  # LAPACK's order

    def solve(self, for_theta: Floats, for_b: Floats) -> tuple[Floats, Floats]:
        """The (theta, b) that this matrix maps to (for_theta, for_b)."""
        axes = self.space.layout.axes
        right = np.concatenate([(for_theta @ axes).ravel(), for_b @ self.b_axes])
        # LAPACK's own solve is made for many right sides, and takes thrice as long for one.
        found = blas.dtrsv(self._root, blas.dtrsv(self._root, right, trans=1))
        theta, b = np.split(found, [len(for_theta) * axes.shape[1]])
        return theta.reshape(len(for_theta), -1) @ axes.T, self.b_axes @ b


def moving_intercepts(hessian: Floats) -> Floats:
    """Axes for all but one, which stays fixed: that of the class with the most curvature."""
    return np.delete(np.eye(len(hessian)), hessian.diagonal().argmax(), axis=1)


def shifted_cholesky(matrix: Floats, scale: Floats, shift: float = LEAST_SHIFT) -> Floats:
    """Upper triangular R with R'R = matrix + s diag(scale), for the first s >= shift that works.

    Only the upper triangle of `matrix` is read.
    """
    scale = np.maximum(scale, LEAST_SCALE)
    n_threads = 1 + len(matrix) // ROWS_PER_THREAD
    while True:
        checkpoint(len(matrix) ** 3 / 3)
        shifted = matrix.copy(order="F")
        shifted[np.diag_indices_from(shifted)] += shift * scale
        with blas_threads(n_threads) if len(matrix) > ROWS_FOR_A_LIMIT else nullcontext():
            root, failed = lapack.dpotrf(shifted, overwrite_a=True)
        if not failed:
            return root
        if shift > 1:
            raise FloatingPointError("the curvature is not finite")
        shift *= SHIFT_GROWTH
