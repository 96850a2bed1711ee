"""Work on a large kernel matrix in tiles of rows."""

from collections.abc import Callable

import numpy as np

from expfam_cvx.arrays import Floats

TILE_ENTRIES = 2**18


def in_row_tiles(compute: Callable[[slice], Floats], n_rows: int, n_columns: int) -> Floats:
    """Stack `compute(rows)` over tiles of an n_rows x n_columns matrix."""
    height = max(16, TILE_ENTRIES // max(n_columns, 1))
    tiles = [slice(start, start + height) for start in range(0, n_rows, height)]
    return np.concatenate([compute(rows) for rows in tiles])
