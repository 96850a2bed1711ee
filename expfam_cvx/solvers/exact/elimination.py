"""Products and Gaussian elimination for matrices of germs, which FLINT does not have.

The matrices are small and mostly zero, so only the entries that are not zero are touched.
"""

import numpy as np
from flint import fmpq

from expfam_cvx._support.arrays import Indices
from expfam_cvx.certificate.exact_kkt import Numbers
from expfam_cvx.solvers.exact.germs import finite, plain, searching, watch


def sparse_product(left: Numbers, right: Numbers) -> Numbers:
    product = np.full((len(left), right.shape[1]), fmpq(0))
    with searching(left, right):  # just above a place, only what is always zero is left out
        for column, row in zip(left.T, right, strict=True):
            columns = np.flatnonzero(row)
            rows = np.flatnonzero(column) if len(columns) else columns
            product[rows[:, None], columns] += column[rows, None] * row[columns]
    return plain(product)


def reduced_rows(table: Numbers) -> tuple[Numbers, Indices]:
    """The non-zero rows of the reduced row echelon form, and the columns of its pivots.

    They keep their rank up to the next root of the pivots' product, which is a minor of the table.
    """
    table = plain(table + fmpq(0))
    pivots: list[int] = []
    minor = fmpq(1)
    with searching(table):
        for column in range(table.shape[1]):
            rank = len(pivots)
            candidates: list[int] = (rank + np.flatnonzero(table[rank:, column])).tolist()
            if candidates:
                sparsest = min(candidates, key=lambda row: np.count_nonzero(table[row]))
                table[[rank, sparsest]] = table[[sparsest, rank]]
                minor *= table[rank, column]
                _eliminate(table, rank, column)
                pivots.append(column)
    watch(minor)
    return finite(table[: len(pivots)]), np.array(pivots, dtype=np.intp)


def has_no_negative_pivot(symmetric: Numbers) -> bool:
    """Whether it is positive semidefinite, as its Schur complements then are too."""
    table = symmetric + fmpq(0)
    while len(table):
        pivot = table[0, 0]
        row = table[0, 1:]
        if pivot < 0 or (pivot == 0 and row.any()):
            return False
        table = table[1:, 1:] - (np.outer(row, row / pivot) if pivot else 0)
    return True


def _eliminate(table: Numbers, row: int, column: int) -> None:
    columns = np.flatnonzero(table[row])
    table[row, columns] = plain(table[row, columns] / table[row, column])
    rows = np.flatnonzero(table[:, column])
    rows = rows[rows != row, None]
    table[rows, columns] = plain(table[rows, columns] - table[rows, column] * table[row, columns])
