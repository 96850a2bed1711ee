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


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array`, made read-only. Of a sparse one, that is its numbers."""
    (array if isinstance(array, np.ndarray) else array.data).flags.writeable = False
    return array
