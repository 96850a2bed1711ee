"""The arrays of a model file, which are checked as they are read."""

import re

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels, frozen
from expfam_cvx._support.sparse import SparseRows, Table, is_sparse
from expfam_cvx.errors import InputError

Arrays = dict[str, Labels]

SPARSE_ARRAYS = ("X_data", "X_indices", "X_indptr", "X_shape")
"""A sparse X, in the compressed sparse row format. They take the place of X, from version 2 on."""
ARRAYS = (
    *("X", *SPARSE_ARRAYS, "coding", "intercept", "theta"),
    *("y", "sample_weight", "primal_alpha", "dual_alpha"),  # only with the data
    *("classes", "coefficients"),  # only without
)
MEMBER = re.compile(rf"((term_\d+/)?({'|'.join(ARRAYS)})|extra_\d+)\.npy")
"""The members of an archive that are read as arrays."""


def rows_to_arrays(X: Table) -> Arrays:
    if not is_sparse(X):
        return {"X": X}
    parts = X.data, X.indices, X.indptr, np.array(X.shape, np.int64)
    return dict(zip(SPARSE_ARRAYS, parts, strict=True))


def rows_from_arrays(arrays: Arrays) -> Table:
    """The numbers in them are still to be checked, as a caller's X is."""
    if not arrays.keys() & SPARSE_ARRAYS:
        return arrays["X"]
    data, indices, indptr, shape = (arrays[name] for name in SPARSE_ARRAYS)
    for name in SPARSE_ARRAYS[1:]:
        if arrays[name].dtype.kind != "i" or arrays[name].ndim != 1:
            raise InputError(f"{name} is not a list of whole numbers.")
    if len(shape) != 2 or indptr[-1:].tolist() != [len(data)]:
        raise InputError("The parts of its sparse X do not fit together.")
    return SparseRows((data, indices, indptr), shape=tuple(shape))


def floats(arrays: Arrays, name: str, shape: tuple[int | None, ...]) -> Floats:
    array = arrays[name]
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but its problem needs {shape}.")
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise InputError(f"{name} holds something other than finite numbers.")
    return frozen(array.astype(np.float64))
