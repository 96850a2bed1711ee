"""The changes d of some multipliers that leave theta as it is: v(d) = 0.

A QR or a Cholesky factorisation with pivoting reveals the rank, and leaves a triangle [R S]. The
null space is then spanned by the columns of [-inv(R) S; I], in the order of the pivots (G. Golub
and C. Van Loan, "Matrix Computations", section 5.4). The hard part is to say which pivots are
rounding, so `cancelling` avoids the Gram matrix, which squares the condition, wherever it can.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.sparse import first_equal_rows
from expfam_cvx.analysis.optima.polytope import Sparse
from expfam_cvx.expansion import CodedLayout, Features, Sample, Space

ENTRY_NOISE = 16 * EPS
"""The rounding of a feature that has been computed, centred and scaled to a size of 1. Tuned."""
LEAST_NOISE = 1e-11
"""What a triangular solve is taken to add to a basis's coefficients."""
MOST_NOISE = 1e-7
"""Dropping larger coefficients than this would show in the answers."""
CLEAR_PIVOT = 64
"""A pivot of a Gram matrix counts only if it is this many times its likely rounding. Tuned."""


@dataclass(frozen=True, eq=False)
class NullSpace:
    """All d = basis @ d[independent]: a basis in echelon form, which keeps it sparse."""

    basis: Sparse
    independent: Indices
    noise: float
    """The error of the basis's coefficients. Smaller ones have been dropped."""

    @classmethod
    def of(cls, matrix: Floats, noise: float = ENTRY_NOISE) -> "NullSpace":
        """The null space of a matrix whose entries, of size 1 or so, are good to `noise`."""
        if not matrix.size:
            return cls._from_triangle(matrix[:0], np.arange(matrix.shape[1]), noise)
        root, order = scipy.linalg.qr(matrix, mode="r", pivoting=True)
        pivots = np.abs(root.diagonal())
        cut = noise * np.sqrt(sum(matrix.shape)) * max(pivots[0], 1)
        pivots = pivots[pivots > cut]
        return cls._from_triangle(root[: len(pivots)], order, cut / pivots.min(initial=1))

    @classmethod
    def of_gram(cls, gram: Floats) -> "NullSpace":
        """The null space of a positive semidefinite matrix whose diagonal is at most 1."""
        cut = gram_noise(len(gram))
        root, order, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=cut)
        pivots = root.diagonal()[:rank] ** 2
        pivots = pivots[pivots > cut]
        noise = cut / CLEAR_PIVOT / pivots.min(initial=1)
        return cls._from_triangle(root[: len(pivots)], order - 1, noise)

    @classmethod
    def of_sparse(cls, matrix: Sparse) -> "NullSpace":
        """The null space of equations that are mostly short, and each of a size of its own."""
        equations = matrix.tocsr()
        kept = np.arange(matrix.shape[1])
        # An equation with one term left fixes it. That settles all but the rows on the margin.
        while (is_single := np.diff(equations.indptr) == 1).any():
            others = np.setdiff1d(np.arange(len(kept)), equations[is_single].indices)
            kept = kept[others]
            equations = equations[:, others]
        dense = equations[np.diff(equations.indptr) > 0].toarray()
        rest = cls.of(dense / np.abs(dense).max(axis=1, keepdims=True, initial=0))
        placing = sp.eye_array(matrix.shape[1], format="csr")[:, kept]
        return cls(placing @ rest.basis, kept[rest.independent], rest.noise)

    @property
    def moving(self) -> Mask:
        """The coordinates that are not zero throughout."""
        return abs(self.basis).sum(axis=1) > 0

    @property
    def equations(self) -> Sparse:
        """Independent equations that describe the space in its moving coordinates."""
        identity = sp.eye_array(self.basis.shape[0], format="csr")
        dependent = self.moving
        dependent[self.independent] = False
        return (identity - self.basis @ identity[self.independent])[dependent][:, self.moving]

    def within(self, equations: Sparse) -> "NullSpace":
        """The part that also meets some equations with small whole coefficients."""
        reduced = _pruned(equations @ self.basis, self.noise)
        inner = NullSpace.of(reduced[abs(reduced).sum(axis=1) > 0].toarray(), self.noise)
        basis = _pruned(self.basis @ inner.basis, inner.noise)
        return NullSpace(basis, self.independent[inner.independent], inner.noise)

    @classmethod
    def _from_triangle(cls, root: Floats, order: Indices, noise: float) -> "NullSpace":
        rank = len(root)
        noise = float(np.clip(noise, LEAST_NOISE, MOST_NOISE))
        dependent = -scipy.linalg.solve_triangular(root[:, :rank], root[:, rank:])
        stacked = sp.vstack([sp.csr_array(dependent), sp.eye_array(len(order) - rank)], "csr")
        return cls(_pruned(stacked[np.argsort(order)], noise), order[rank:], noise)


def cancelling(sample: Sample, entries: Indices) -> NullSpace:
    """The changes of some flat entries that have v(d) = 0, by the surest means at hand."""
    space = sample.space
    if not len(entries):
        return NullSpace.of(np.zeros((0, 0)))
    if isinstance(space.basis, Features) and not space.is_sparse:
        # Each feature is measured against its size in these rows, and that of its centring.
        features = sample.raw_features
        by_row = features.reshape(space.layout.shape[0], -1, features.shape[1])
        sizes = np.abs(by_row[entries // space.layout.shape[1]]).max(axis=(0, 1))
        if space.mean is not None:
            sizes += np.abs(space.mean).max(axis=0)
        units = np.where(sizes > 0, sizes, 1) * np.abs(space.layout.mixing).max()
        return NullSpace.of(space.layout.design(space.basis.matrix / units, entries).T)
    if sample.kernel.is_strictly_pd:
        return _within_equal_points(sample, entries)
    return NullSpace.of_gram(unit_gram(space, entries))


def unit_gram(space: Space, entries: Indices) -> Floats:
    """The dual's Hessian on some entries, in units of the longest of their features."""
    require_memory(
        3 * 8 * len(entries) ** 2,
        f"The Gram matrix of {len(entries):,} multipliers on the margin",
        "Use fewer points.",
    )
    return space.gram(entries) / (space.sizes.flat[entries].max() ** 2 or 1)


def gram_noise(size: int) -> float:
    """A Cholesky pivot of a `unit_gram` that is no larger than this is rounding."""
    return CLEAR_PIVOT * (size * EPS + ENTRY_NOISE)


def _within_equal_points(sample: Sample, entries: Indices) -> NullSpace:
    """Distinct points have independent features, however singular K looks in float64.

    So only the codes of the labels can cancel, and only among the entries of one point.
    """
    layout = sample.space.layout
    assert isinstance(layout, CodedLayout)
    rows, row_of = np.unique(entries // layout.shape[1], return_inverse=True)
    point = first_equal_rows(sample.X[sample.rows[rows]])[row_of]
    suspect = np.bincount(point)[point] > 1
    if layout.axes.shape[1] == layout.shape[1]:  # the entries of one row are independent
        suspect = np.isin(point, point[point != row_of])
    identity = sp.eye_array(len(entries), format="csc")
    bases = [identity[:, :0]]
    independent = [entries[:0]]
    for label in np.unique(point[suspect]):
        members = np.flatnonzero(point == label)
        codes = layout.incidence(entries[members]) @ layout.code
        part = NullSpace.of(codes.T / np.abs(layout.code).max())
        if len(part.independent):
            bases.append(identity[:, members] @ part.basis)
            independent.append(members[part.independent])
    return NullSpace(sp.hstack(bases, "csr"), np.concatenate(independent), LEAST_NOISE)


def _pruned(matrix: Sparse, noise: float) -> Sparse:
    matrix = sp.csr_array(matrix)
    matrix.data[np.abs(matrix.data) <= noise] = 0
    matrix.eliminate_zeros()
    return matrix
