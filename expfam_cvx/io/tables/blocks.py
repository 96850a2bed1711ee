"""Hand on a file's sparse features whole, without a column for each."""

import math
from typing import Any

import numpy as np
import pandas as pd

from expfam_cvx._support.arrays import Indices
from expfam_cvx._support.limits import allowance
from expfam_cvx._support.sparse import dense, is_worth_keeping
from expfam_cvx.io.tables.table import CELL_BYTES, Block

MOST_COLUMNS = 1000
"""Beyond so many, columns are not looked at one by one for identifiers."""


def is_large(block: Block | None) -> bool:
    """Whether to keep it whole. A number that is not finite has to be reported with its place."""
    if block is None or not np.isfinite(block.rows.data).all():
        return False
    return len(block.names) > MOST_COLUMNS or is_worth_keeping(block.rows)


def features(block: Block, sparse: bool | None, index: Indices) -> tuple[Any, Any]:
    """A dataset's `X` and `table`."""
    if sparse is None:  # while an array fits, any format gives one
        sparse = CELL_BYTES * math.prod(block.rows.shape) > allowance()
    if sparse and is_worth_keeping(block.rows):
        return block.rows, block.rows
    X = dense(block.rows)
    return X, pd.DataFrame(X, index, list(block.names))
