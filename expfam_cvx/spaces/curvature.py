"""The Hessian of a smooth loss: in the margins, and in explicit features, factored for solving."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.threads import blas_threads
from expfam_cvx.spaces.layout import Layout
from expfam_cvx.spaces.space import Space


@dataclass(frozen=True, eq=False)
class Covariance:
    """The Hessian of the log-partition function, at each row's class probabilities p, (m, k)."""

    layout: Layout
    weights: Floats
    p: Floats

    def between_classes(self) -> Floats:
        """(m, k, k): the Hessian in each row's scores, off its diagonal."""
        return -self.weights[:, None, None] * self.p[:, :, None] * self.p[:, None, :]

    def times(self, margins: Floats) -> Floats:
        """How much the multipliers fall at a change of the margins."""
        wide = self.layout.widen(margins)
        wide -= np.take_along_axis(wide, self.p.argmax(axis=1)[:, None], axis=1)
        wide -= np.sum(self.p * wide, axis=1, keepdims=True)
        return np.take_along_axis(self.weights[:, None] * self.p * wide, self.layout.rivals, axis=1)


@dataclass(frozen=True, eq=False)
class Diagonal:
    """The Hessian of a loss that has a term for each margin."""

    layout: Layout
    values: Floats

    def between_classes(self) -> Floats:
        own = np.eye(self.layout.n_classes)[self.layout.own]
        half = -own[:, :, None] * self.layout.widen(self.values)[:, None, :]
        return half + half.mT

    def times(self, margins: Floats) -> Floats:
        return self.values * margins


class Curvature:
    """precision I + G' D G, where G maps (theta, b) to margins and D is the loss's Hessian."""

    def __init__(self, space: Space, in_margins: Covariance | Diagonal, precision: float) -> None:
        assert space.features is not None
        self.space, self.fall = space, in_margins.times
        layout, k, blocks = space.layout, space.layout.n_classes, in_margins.between_classes()
        # The diagonal as a sum of the rest, since p - p^2 cancels when p is near 1.
        blocks[:, range(k), range(k)] = 0
        blocks[:, range(k), range(k)] = -blocks.sum(axis=2)
        hessian, cross = layout.hessian(space.features, blocks)
        hessian[np.diag_indices_from(hessian)] += precision
        # One intercept stays fixed: that of the class with the most curvature.
        among_b = blocks.sum(axis=0)
        self.b_axes = np.delete(np.eye(k), among_b.diagonal().argmax(), axis=1)
        self.b_axes = self.b_axes[:, : k * space.has_intercept]
        cross = cross @ self.b_axes
        self.matrix = np.block([[hessian, cross], [cross.T, self.b_axes.T @ among_b @ self.b_axes]])
        self._root = shifted_cholesky(self.matrix, self.matrix.diagonal(), 1e-15)

    def solve(self, for_theta: Floats, for_b: Floats) -> tuple[Floats, Floats]:
        """The (theta, b) that this matrix maps to (for_theta, for_b)."""
        axes = self.space.layout.axes
        right = np.concatenate([(for_theta @ axes).ravel(), for_b @ self.b_axes])
        found = scipy.linalg.cho_solve((self._root, False), right, check_finite=False)
        theta, b = np.split(found, [len(for_theta) * axes.shape[1]])
        return theta.reshape(len(for_theta), -1) @ axes.T, self.b_axes @ b


def shifted_cholesky(matrix: Floats, scale: Floats, shift: float) -> Floats:
    """Upper triangular R with R'R = matrix + s diag(scale), for the first s >= shift that works.

    Only the upper triangle of `matrix` is read.
    """
    scale = np.maximum(scale, 1e-120)
    while True:
        shifted = matrix.copy(order="F")
        shifted[np.diag_indices_from(shifted)] += shift * scale
        with blas_threads(1 + len(matrix) // 1200):
            root, failed = scipy.linalg.lapack.dpotrf(shifted, overwrite_a=True)
        if not failed:
            return root
        if shift > 1:
            raise FloatingPointError("the curvature is not finite")
        shift *= 30
