"""Explicit features that are mostly zero. They are never centred, which would fill them in."""

from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.clock import checkpoint
from expfam_cvx._support.rounding import UNIT, Enclosure
from expfam_cvx._support.sparse import (
    SparseRows,
    Table,
    dense,
    inner_products,
    n_roundings,
    squared_norms,
    with_values,
)
from expfam_cvx.expansion.basis import VANISHING_ROUNDINGS, Factor
from expfam_cvx.expansion.features import Features, operations_to_factor


class SparseFeatures(Features):
    """A zero is no term of a sum, so rounding goes by the entries that a row or column has."""

    matrix: Table

    def __init__(self, matrix: SparseRows, roundings: int = 0) -> None:
        self.matrix = matrix
        self.roundings = roundings
        is_positive = matrix.data.min(initial=0) == 0  # as counts and frequencies are
        self._magnitudes = matrix if is_positive else with_values(matrix, np.abs(matrix.data))

    @cached_property
    def squares(self) -> Table:
        return with_values(self.matrix, self.matrix.data**2)

    @cached_property
    def column_sizes(self) -> Floats:
        return np.sqrt(self.squares.sum(axis=0))

    @cached_property
    def diagonal(self) -> Floats:
        return squared_norms(self.matrix)

    @cached_property
    def factor(self) -> Factor:
        """Of the columns that are in use, which are few under hashing or a large vocabulary."""
        used = np.union1d(0, self.matrix.indices)
        checkpoint(operations_to_factor(len(self.matrix), len(used)))  # even the copy takes long
        found = Features(dense(self.matrix[:, used])).factor
        axes = np.zeros((self.matrix.shape[1], found.matrix.shape[1]))
        axes[used] = found.axes
        return Factor(found.matrix, axes)

    def part(self, patterns: Indices, budget: int, rough: bool) -> "SparseFeatures":
        is_whole = len(patterns) == len(self.matrix)
        return self if is_whole else SparseFeatures(self.matrix[patterns], self.roundings)

    def expand(self, coefficients: Floats) -> Floats:
        return self._transposed @ coefficients

    def outputs(self, theta: Floats) -> Floats:
        return self.matrix @ theta

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return inner_products(self.matrix[rows], self.matrix[columns])

    def error(self, theta: Floats) -> Floats:
        additions = np.diff(self.matrix.indptr)[:, None]
        return (additions + 1 + self.roundings) * UNIT * (self._magnitudes @ np.abs(theta))

    def enclosed(self, theta: Floats, patterns: Indices) -> Enclosure:
        return self._in_long_floats(self.matrix[patterns], theta)

    def expanded(self, coefficients: Floats, is_split: bool) -> Enclosure:
        if is_split:
            return self._in_long_floats(SparseRows(self._transposed), coefficients)
        additions = np.count_nonzero(coefficients.any(axis=1))
        sizes = self._magnitudes.T @ np.abs(coefficients)
        return Enclosure(self.expand(coefficients), (additions + 1 + self.roundings) * UNIT * sizes)

    def effect(self, errors: Floats, is_transposed: bool = False) -> Floats:
        return (self._magnitudes.T if is_transposed else self._magnitudes) @ errors

    def vanishes(
        self, coefficients: Floats, sizes: Floats, roundings: float = VANISHING_ROUNDINGS
    ) -> bool:
        rounding = EPS * roundings * (self._magnitudes.T @ sizes)
        return bool(np.all(np.abs(self.expand(coefficients)) <= rounding[:, None]))

    @cached_property
    def _transposed(self) -> Table:
        return self.matrix.T

    def _in_long_floats(self, rows: SparseRows, factor: Floats) -> Enclosure:
        """rows @ factor, summed in the platform's widest float."""
        wide = with_values(rows, rows.data.astype(np.longdouble))
        sizes = with_values(rows, np.abs(rows.data)) @ np.abs(factor)
        error = (n_roundings(wide) + 1 + self.roundings) * UNIT * sizes
        return Enclosure(np.asarray(wide @ factor, dtype=float), error)
