"""Sparse rows, and the few operations on a table that differ between them and an array."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.limits import require_memory

SMALL_CELLS = 2**20
"""A table of up to so many cells is held as an array, so that it is solved just as one is."""
DENSE_SHARE = 0.1
"""From this share of non-zero cells on, BLAS on an array is the faster, and memory is alike."""
VECTORS_HELD = 12
"""About so many arrays of theta's size exist at once in a solve and its proof."""

Table = Any
"""An array with a row for each point, or `SparseRows`."""


class SparseRows(scipy.sparse.csr_array):  # type: ignore[misc]
    """A CSR array that has a length, and that NumPy's functions read as a dense one if it fits."""

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        if np.dtype(dtype).hasobject:  # SciPy stacks its blocks in such an array, each as one cell
            cell = np.empty((), object)
            cell[()] = self
            return cell
        return np.asarray(dense(self), dtype)

    @cached_property
    def by_column(self) -> Any:
        """The transpose as CSR, which every product with other rows would otherwise build."""
        return self.T.tocsr()

    @cached_property
    def by_use(self) -> tuple[Indices, Floats, Any]:
        """`by_column` in two parts: the common columns and their array, and the rest as CSR."""
        is_common = np.diff(self.by_column.indptr) > DENSE_SHARE * len(self)
        is_common &= self.dtype == float  # BLAS has no wider float
        rest = scipy.sparse.diags_array(1.0 * ~is_common, format="csr") @ self.by_column
        return np.flatnonzero(is_common), self.by_column[is_common].toarray(), rest


def is_sparse(table: object) -> bool:
    return not isinstance(table, np.ndarray) and bool(scipy.sparse.issparse(table))


def is_worth_keeping(table: Table) -> bool:
    """Whether a table is so large and so empty that it is better held as sparse rows."""
    cells = math.prod(table.shape)
    if cells <= SMALL_CELLS:
        return False
    return bool((table.nnz if is_sparse(table) else np.count_nonzero(table)) < DENSE_SHARE * cells)


def dense(table: Table, name: str = "X") -> Floats:
    """The table as an array, or a `TooLargeError`."""
    if not is_sparse(table):
        return table
    require_memory(
        3 * 8 * math.prod(table.shape),  # with room for two working copies
        f"This step works on a dense copy of {name}, and that",
        "Select fewer rows or columns.",
    )
    return table.toarray()


def some_rows(table: Table, rows: Indices) -> Table:
    """table[rows] for sorted rows. All of a sparse table is itself, which nothing writes to."""
    return table if is_sparse(table) and len(rows) == len(table) else table[rows]


def with_values(rows: SparseRows, values: Floats) -> SparseRows:
    """The same pattern of entries, with other numbers in it."""
    return SparseRows((values, rows.indices, rows.indptr), shape=rows.shape)


def side_by_side(*tables: Table) -> Table:
    if not any(map(is_sparse, tables)):
        return np.hstack(tables)
    return SparseRows(scipy.sparse.hstack([SparseRows(table) for table in tables], format="csr"))


def one_below_another(first: Table, second: Floats) -> Table:
    """It is sparse if the first is."""
    if not is_sparse(first):
        return np.vstack([first, second])
    return SparseRows(scipy.sparse.vstack([first, SparseRows(second)], format="csr"))


def used_columns(table: Table) -> Floats:
    """The table as an array. A sparse one loses its empty columns, but for the first."""
    return dense(table[:, np.union1d(0, table.indices)]) if is_sparse(table) else table


def inner_products(A: Table, B: Table) -> Floats:
    """A @ B.T, as an array."""
    if not (is_sparse(A) and is_sparse(B)):
        return A @ B.T
    common, array, rest = B.by_use  # a few common words make most of the terms
    products = np.asarray((A @ rest).toarray(), dtype=float)
    return products + A[:, common].toarray() @ array if len(common) else products


def squared_norms(table: Table) -> Floats:
    if not is_sparse(table):
        return np.einsum("ij,ij->i", table, table)
    return np.asarray(with_values(table, table.data**2).sum(axis=1), dtype=float)


def column_maxima(table: Table) -> Floats:
    """The largest size of an entry in each column."""
    if not is_sparse(table):
        return np.maximum(table.max(axis=0), -table.min(axis=0))
    sizes = np.zeros(table.shape[1])
    np.maximum.at(sizes, table.indices, np.abs(table.data))
    return sizes


def are_equal(A: Table, B: Table) -> bool:
    if A.shape != B.shape:
        return False
    if not (is_sparse(A) or is_sparse(B)):
        return np.array_equal(A, B)
    return not (SparseRows(A) - SparseRows(B)).nnz


def n_roundings(table: Table) -> float:
    """How many roundings of float64 an inner product of its rows has been through, at most."""
    if not is_sparse(table):
        return table.shape[1]
    return 1 + float(np.diff(table.indptr).max(initial=0) * np.finfo(table.dtype).eps / EPS)


def first_equal_rows(rows: Table) -> Indices:
    """For each row, the first that equals it. Sparse entries must be sorted, with no zero kept."""
    if is_sparse(rows):
        ends = zip(rows.indptr[:-1].tolist(), rows.indptr[1:].tolist(), strict=True)
        keys = (rows.indices[i:j].tobytes() + rows.data[i:j].tobytes() for i, j in ends)
    else:
        keys = (row.tobytes() for row in rows + 0.0)  # the sum turns -0.0 into 0.0
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(key, row) for row, key in enumerate(keys)], dtype=np.intp)


def least_operations_to_factor(matrix: Any, n_last: int = 200) -> float:
    """Eliminating a row pairs all its entries. The few densest rows go last, at little cost."""
    counts = np.sort(np.diff(scipy.sparse.csr_array(matrix).indptr))
    return float(np.sum(counts[:-n_last] ** 2.0))
