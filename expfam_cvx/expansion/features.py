"""A basis of explicit features. It never forms K, which would lose up to half the digits."""

from functools import cached_property

import numpy as np
import scipy.linalg

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.clock import checkpoint
from expfam_cvx._support.rounding import UNIT, Enclosure, SplitFactor
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.expansion.basis import CUT_ROUNDINGS, VANISHING_ROUNDINGS, Factor
from expfam_cvx.kernels.tiles import strips

SHARED_SIDE, SHARED_ENTRIES = 256, 2**19
"""Threads share a product if both sides of its table are so long, and take so many entries each.

The strips of a narrower table lie in the same lines of the cache. Tuned.
"""


class Features:
    """A row of features for each pattern."""

    def __init__(
        self,
        matrix: Floats,
        column_sizes: Floats | None = None,
        magnitudes: Floats | None = None,
        roundings: int = 0,
    ) -> None:
        """Rounding is relative to `column_sizes` and `magnitudes`, as they were uncentred.

        Each entry has been through `roundings` of its magnitude, and then the one of centring.
        """
        self.matrix = matrix
        self.roundings = roundings
        if column_sizes is not None:
            self.column_sizes = column_sizes
        if magnitudes is not None:
            self._magnitudes = magnitudes

    @cached_property
    def column_sizes(self) -> Floats:
        return np.linalg.norm(self.matrix, axis=0)

    @cached_property
    def _magnitudes(self) -> Floats:
        return np.abs(self.matrix)

    @cached_property
    def diagonal(self) -> Floats:
        return np.einsum("ij,ij->i", self.matrix, self.matrix)

    @cached_property
    def factor(self) -> Factor:
        """The principal axes. The rank is judged with every column at one size."""
        n_patterns, n_features = self.matrix.shape
        sizes = np.where(self.column_sizes > 0, self.column_sizes, 1)
        values, axes = _principal_axes(self.matrix / sizes)
        # The roundings of the entries move a singular value by about their root sum of squares.
        cut = CUT_ROUNDINGS * EPS * np.sqrt(n_patterns + n_features) * max(values[0], 1)
        rank = int(np.sum(values > cut))
        if rank == 0:
            return Factor(np.zeros((n_patterns, 1)), np.zeros((n_features, 1)))
        span = np.eye(n_features) if rank == n_features else _orthonormal(axes[:, :rank], sizes)
        axes = span @ _principal_axes(self.matrix @ span)[1]
        return Factor(self.matrix @ axes, axes)

    def part(self, patterns: Indices, budget: int, rough: bool) -> "Features":
        if len(patterns) == len(self.matrix):
            return self
        sizes = self.column_sizes * (len(patterns) / len(self.matrix)) ** 0.5
        return Features(self.matrix[patterns], sizes, self._magnitudes[patterns], self.roundings)

    def expand(self, coefficients: Floats) -> Floats:
        return _times_few_columns(self.matrix.T, coefficients)

    def outputs(self, theta: Floats) -> Floats:
        return _times_few_columns(self.matrix, theta)

    def pairing(self, theta: Floats) -> Floats:
        return theta

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self.matrix[rows] @ self.matrix[columns].T

    def slack(self, additions: int) -> Floats:
        """A bound on the error of each entry as a term of a sum, with its own."""
        if not self.roundings:
            return (additions + 1) * UNIT * np.abs(self.matrix)
        return UNIT * ((additions + 1) * np.abs(self.matrix) + self.roundings * self._magnitudes)

    def _slack_times(self, additions: int, factor: Floats, is_transposed: bool = False) -> Floats:
        """`slack` @ |factor|. Exact features need no new table for that."""
        table = self.slack(additions) if self.roundings else self._magnitudes
        product = (table.T if is_transposed else table) @ np.abs(factor)
        return product if self.roundings else (additions + 1) * UNIT * product

    def error(self, theta: Floats) -> Floats:
        return self._slack_times(len(theta), theta)

    def enclosed(self, theta: Floats, patterns: Indices) -> Enclosure:
        value, error = SplitFactor(theta).times(self.matrix[patterns])
        return Enclosure(value, error + self._slack_times(0, theta)[patterns])

    def expanded(self, coefficients: Floats, is_split: bool) -> Enclosure:
        """`expand` with a bound on its error; if `is_split`, with nearly exact sums."""
        used = np.flatnonzero(coefficients.any(axis=1))
        error = self._slack_times(0 if is_split else len(used), coefficients, is_transposed=True)
        if not is_split:
            return Enclosure(self.expand(coefficients), error)
        found = SplitFactor(coefficients[used]).times(self.matrix[used].T)
        return Enclosure(found.value, found.error + error)

    def effect(self, errors: Floats, is_transposed: bool = False) -> Floats:
        """The most that errors in theta move `outputs`; or those in coefficients, `expand`."""
        sizes = np.abs(self.matrix) if self.roundings else self._magnitudes
        return (sizes.T if is_transposed else sizes) @ errors

    def noise(self, theta: Floats) -> Floats:
        return EPS * max(self.roundings**0.5 / 2, 1) * (self._magnitudes @ np.abs(theta))

    def vanishes(
        self, coefficients: Floats, sizes: Floats, roundings: float = VANISHING_ROUNDINGS
    ) -> bool:
        centring = self.column_sizes / len(self.matrix) ** 0.5 * sizes.max()
        rounding = EPS * (roundings * (sizes @ self._magnitudes) + 4 * centring)
        return bool(np.all(np.abs(self.expand(coefficients)) <= rounding[:, None]))


def operations_to_factor(*shape: int) -> int:
    """Of a singular value decomposition."""
    return (2 * max(shape) + 10 * min(shape)) * min(shape) ** 2


def _times_few_columns(matrix: Floats, columns: Floats) -> Floats:
    """matrix @ columns, which BLAS finds twice as fast as the product of their transposes."""
    if min(matrix.shape) < SHARED_SIDE:
        return np.ascontiguousarray((columns.T @ matrix.T).T)
    product = np.empty((len(matrix), *columns.shape[1:]))

    def work(rows: slice) -> None:
        product[rows] = (columns.T @ matrix[rows].T).T

    n_rows, n_columns = matrix.shape
    in_parallel(work, strips(n_rows, n_columns, least_rows=1 + SHARED_ENTRIES // n_columns))
    return product


def _principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    checkpoint(operations_to_factor(*matrix.shape))
    if len(matrix) > 2 * matrix.shape[1]:  # R has the same axes, and no long left vectors
        matrix = np.asarray(np.linalg.qr(matrix, "r"))
    _, values, axes = np.linalg.svd(matrix, False)
    return values, axes.T


def _orthonormal(axes: Floats, sizes: Floats) -> Floats:
    """An orthonormal basis of diag(sizes) @ axes. Small rows go last, to keep their digits."""
    order = np.argsort(-sizes)
    basis = scipy.linalg.qr((sizes[:, None] * axes)[order], mode="economic", pivoting=True)[0]
    return basis[np.argsort(order)]
