"""The array types of the package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Labels = NDArray[Any]

EPS = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)
FAR = 1e3
"""A row this many times the typical one would take three digits from a shared tolerance."""


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array`, made read-only. Of a sparse one, that is its numbers."""
    (array if isinstance(array, np.ndarray) else array.data).setflags(write=False)
    return array


def typical(values: Floats) -> Floats:
    """The middle size in each column, which far values do not move. Zeros are passed over.

    Of two middle sizes it is the smaller. It is 0 for a column of zeros.
    """
    ranked = np.sort(np.abs(values), axis=0)
    places = -1 - (values != 0).sum(axis=0) // 2
    return ranked[places] if values.ndim == 1 else ranked[places, np.arange(len(places))]


def ordinary_largest(values: Floats) -> float:
    """The largest size, unless that is of a far row: at most `FAR` times the typical one."""
    return float(min(np.abs(values).max(), FAR * typical(values.ravel())))


def middle_row(table: Floats) -> Floats:
    """Each column's lower median, which is one of its own values."""
    return np.sort(table, axis=0)[(len(table) - 1) // 2]
